"""Tells you why a training run died, from its console log.

The public API is what this module and `logdoctor.plugin` export. Every other module is private.
"""

from typing import TYPE_CHECKING

from logdoctor.errors import InputError
from logdoctor.version import __version__

if TYPE_CHECKING:
    from logdoctor.api import Comparison, Report, compare, diagnose

__all__ = ["Comparison", "InputError", "Report", "__version__", "compare", "diagnose"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Loads the rest on first use, so that the command line can set things up before numpy is imported."""
        if name not in __all__:
            raise AttributeError(f"module 'logdoctor' has no attribute {name!r}")
        from logdoctor import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return __all__
