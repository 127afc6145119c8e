"""What OpenTelemetry and Langfuse share: making a rollout from the spans of a trace."""
