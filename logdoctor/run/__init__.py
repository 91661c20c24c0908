"""Runs a job, and writes a log that also says how it started and how it ended."""

from logdoctor.run.job import Ending, Job
from logdoctor.run.record import run_job

__all__ = ["Ending", "Job", "run_job"]
