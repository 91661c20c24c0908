"""Events in order: attempts, series, skipped steps, checkpoints, settings and the ending."""
