"""The logs of other systems, one module for each."""
