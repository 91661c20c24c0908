"""Runs the command of `--on-failure`."""

import subprocess

from logdoctor.render.machine_readable import report_json
from logdoctor.report.finished import FinishedReport
from logdoctor.watch.view import View

_COMMAND_SECONDS = 300
_STDERR = 2
"""The command prints there, since stdout may be the trainer's text."""


def run_command(command: str, report: FinishedReport, view: View) -> None:
    """Runs the command in a shell with the JSON report on its stdin, and tells if it fails."""
    view.say("the failure is certain: running the --on-failure command", "red")
    stdin = report_json(report, indent=None).encode()
    try:
        code = subprocess.run(command, shell=True, input=stdin, stdout=_STDERR, timeout=_COMMAND_SECONDS).returncode
    except (OSError, subprocess.TimeoutExpired) as error:
        view.say(f"the --on-failure command failed: {type(error).__name__}", "red")
    else:
        if code:
            view.say(f"the --on-failure command exited with {code}", "red")
