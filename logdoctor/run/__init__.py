"""Runs a job, and writes a log that also says how it started and how it ended."""
