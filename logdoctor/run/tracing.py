"""Puts the NaN tracer into a job's Python processes."""

import os
from collections.abc import Mapping
from pathlib import Path

INJECTED_FOLDER = Path(__file__).parent / "injected"
# Every line of the tracer starts with this.
TRACER_LINE_START = b"[logdoctor] trace "


def with_tracer(environment: Mapping[str, str], first_step: int) -> dict[str, str]:
    """Returns an environment in which every Python process that trains with torch is traced from a step on."""
    folders = [str(INJECTED_FOLDER), environment.get("PYTHONPATH")]
    return {
        **environment,
        "PYTHONPATH": os.pathsep.join(filter(None, folders)),
        "LOGDOCTOR_TRACE_FROM": str(first_step),
    }
