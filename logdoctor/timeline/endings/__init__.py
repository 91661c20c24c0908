"""From traceback lines and stop messages to how an attempt ended: tracebacks, failures, survival, choice."""
