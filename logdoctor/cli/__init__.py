"""The command line. It parses arguments and prints; the work is done elsewhere."""

import os
import sys

from logdoctor.cli.app import app
from logdoctor.cli.common import ExitCode, complain
from logdoctor.errors import InputError


def main() -> None:
    try:
        app(prog_name="logdoctor")
    except InputError as error:
        complain(str(error))
        sys.exit(ExitCode.BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(ExitCode.INTERRUPTED)
    except Exception as error:
        if os.environ.get("LOGDOCTOR_DEBUG"):
            raise
        complain(f"internal error: {type(error).__name__}: {error}. LOGDOCTOR_DEBUG=1 shows the traceback.")
        sys.exit(ExitCode.INTERNAL_ERROR)
