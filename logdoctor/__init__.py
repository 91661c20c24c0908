"""Tells you why a training run died, from its console log.

The public API is what this module and `logdoctor.plugin` export. Every other module is private.
"""

from logdoctor.errors import InputError
from logdoctor.report import Report, diagnose
from logdoctor.version import __version__

__all__ = ["InputError", "Report", "__version__", "diagnose"]
