"""Finished reports, for the tests of what reads them."""

from logdoctor.config import Config
from logdoctor.pipeline import read_run
from logdoctor.report.audience import Audience
from logdoctor.report.finished import FinishedReport
from logdoctor.report.sweep import SweepRun


def finished(*paths, audience=Audience.OTHERS, redact=True):
    return FinishedReport(read_run([str(path) for path in paths], Config()), audience, redact)


def sweep_run(path):
    return SweepRun.of(finished(path, audience=Audience.OWNER))
