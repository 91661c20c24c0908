"""The command line. It parses arguments and prints; the work is done elsewhere."""

import gc
import os
import sys

from logdoctor.watch.passthrough import pass_through

_INTERRUPTED = 130


def main() -> None:
    try:
        _load_and_run()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    finally:
        # Nothing that went wrong, from an import to a mistyped option, may break a trainer that writes to `watch -`.
        if sys.argv[1:2] == ["watch"] and "-" in sys.argv and not os.isatty(0):
            pass_through()


def _load_and_run() -> None:
    # Nothing here multiplies matrices, and starting a thread per core takes longer than diagnosing a short log.
    threads = os.environ.get("OPENBLAS_NUM_THREADS")
    os.environ["OPENBLAS_NUM_THREADS"] = threads or "1"
    # What the imports make lives to the end, so collecting garbage among it is time lost.
    gc.disable()
    from logdoctor.cli.app import run
    from logdoctor.parsing.registry import installed_parsers

    installed_parsers()
    gc.freeze()
    gc.enable()
    if threads is None:
        del os.environ["OPENBLAS_NUM_THREADS"]
    run()
