"""The records that a spec's worlds start with: the user's own, and invented ones for the other resources."""
