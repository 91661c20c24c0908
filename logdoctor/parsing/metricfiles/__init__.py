"""Files of metrics that a logger wrote beside the console log, each known by its content."""
