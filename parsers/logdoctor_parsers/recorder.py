"""The lines that `logdoctor run` and its tracer add to a job's log. docs/run.md describes their fields.

[logdoctor] run started: time=2026-03-01T10:00:00+00:00 log=train.log command="python train.py"
[logdoctor] trace found: step=34 phase=forward operation=log file=train.py line=19 value=-inf reached=loss
[logdoctor] run ended: time=2026-03-01T11:30:00+00:00 signal=SIGKILL seconds=5400 peak_memory_mib=15820 oom_kills=1
"""

from collections.abc import Iterator

import numpy as np

from logdoctor.plugin import Cause, Finish, Marker, NonFinite, Parser, Pattern, Role, Rows, Start, Stop, Tables
from logdoctor_parsers._priority import Priority

_CUES = ("[logdoctor]",)
# These lines quote a command, a file or an error, none of which another parser should read.
_PRIORITY = Priority.HARMLESS + 1
_OUT_OF_MEMORY = Stop(Cause.HOST_MEMORY, "The kernel's count of out-of-memory kills rose while the job ran.")


def _found(name: str, reached: str, role: Role) -> Pattern:
    """Returns the pattern of the tracer's finding, for the kinds of harm that `reached` lists."""
    return Pattern(
        name,
        r"\[logdoctor\] trace found: (?:rank=(?P<rank>\d+) )?step=(?P<step>\d+) "
        rf"(?P<text>phase=.{{1,4000}} reached=(?:{reached}))\b",
        NonFinite(role=role),
        cues=_CUES,
        sample=f"[logdoctor] trace found: rank=1 step=34 phase=forward reached={reached.partition('|')[0]}",
        reads={"rank": 1, "step": 34, "text": f"phase=forward reached={reached.partition('|')[0]}"},
        priority=_PRIORITY,
    )


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields each closing line with what it means: a finish, a lack of memory, a signal or a bare exit code."""
    ended = tables["ended"]
    signals = np.array(ended.text("signal"), str)
    # Another process in the same cgroup may have been the one that was killed, so the job must have failed too.
    lacked_memory = (ended["oom_kills"] > 0) & ((signals == "SIGKILL") | ((signals == "") & (ended["code"] > 0)))
    yield ended.where(lacked_memory).drop("code", "signal").meaning(_OUT_OF_MEMORY)
    yield ended.where(~lacked_memory & (signals != "")).drop("code").meaning(Stop(Cause.SIGNAL))
    yield ended.where(~lacked_memory & (signals == "") & (ended["code"] > 0))
    yield ended.where((signals == "") & (ended["code"] == 0)).meaning(Finish())


PARSER = Parser(
    name="recorder",
    title="logdoctor run",
    shows="how the process ended, and with --trace-nan the operation that made the first NaN",
    hides="who sent a signal",
    patterns=(
        Pattern(
            "started",
            r"\[logdoctor\] run started: .*",
            Start(),
            cues=_CUES,
            sample='[logdoctor] run started: time=2026-03-01T10:00:00+00:00 command="python train.py --lr 0.1"',
            priority=_PRIORITY,
        ),
        Pattern(
            "ended",
            r"\[logdoctor\] run ended: time=\S+ (?:exit_code=(?P<code>\d+)(?: forwarded=(?P<signal>\w+))?"
            r"|signal=(?P<signal>\w+)(?: forwarded=\w+)?)(?: seconds=\d+)?(?: peak_memory_mib=\d+)?"
            r"(?: oom_kills=(?P<oom_kills>\d+))?",
            Stop(Cause.WRAPPER),
            cues=_CUES,
            sample="[logdoctor] run ended: time=2026-03-01T11:30:00+00:00 signal=SIGKILL seconds=5400 oom_kills=1",
            reads={"signal": "SIGKILL", "oom_kills": 1},
            priority=_PRIORITY,
        ),
        _found("in_forward_pass", "loss|exit", Role.LOSS),
        _found("in_gradients", "gradients|scaler", Role.GRAD_NORM),
        _found("in_weights", "weights", Role.OTHER),
        Pattern(
            "remark",
            r"\[logdoctor\] (?:run machine|trace (?:on|ended|stopped)|watch stopped): .*",
            Marker(),
            cues=_CUES,
            sample="[logdoctor] trace ended: last_step=200 steps_traced=200",
            priority=_PRIORITY,
        ),
    ),
    interpret=_interpret,
)
