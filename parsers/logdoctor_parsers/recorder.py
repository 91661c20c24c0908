"""The lines that `logdoctor run` and its tracer add to a job's log. docs/run.md describes their fields.

[logdoctor] run started: time=2026-03-01T10:00:00+00:00 log=train.log command="python train.py"
[logdoctor] trace found: step=34 phase=forward operation=log file=train.py line=19 value=-inf reached=loss
[logdoctor] run ended: time=2026-03-01T11:30:00+00:00 signal=SIGKILL seconds=5400 peak_memory_mib=15820 oom_kills=1
"""

from logdoctor.plugin import Cause, Finish, Marker, NonFinite, Parser, Pattern, Role, Start, Stop
from logdoctor_parsers._priority import Priority

_CUES = ("[logdoctor]",)
_ENDED = r"\[logdoctor\] run ended: time=\S+ "
_SAMPLE_END = "[logdoctor] run ended: time=2026-03-01T11:30:00+00:00"
# These lines quote a command, a file or an error, none of which another parser should read.
_PRIORITY = Priority.HARMLESS + 1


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
            "succeeded",
            rf"{_ENDED}exit_code=0 (?!forwarded=).*",
            Finish(),
            cues=_CUES,
            sample=f"{_SAMPLE_END} exit_code=0 seconds=5400",
            priority=_PRIORITY,
        ),
        Pattern(
            "out_of_memory",
            rf"{_ENDED}(?:signal=SIGKILL|exit_code=[1-9]\d*) seconds=\d+ peak_memory_mib=\d+ oom_kills=[1-9]\d*",
            Stop(Cause.HOST_MEMORY, "The kernel's count of out-of-memory kills rose while the job ran."),
            cues=_CUES,
            sample=f"{_SAMPLE_END} signal=SIGKILL seconds=5400 peak_memory_mib=15820 oom_kills=1",
            priority=_PRIORITY,
        ),
        Pattern(
            "signalled",
            rf"{_ENDED}(?:signal=|exit_code=\d+ forwarded=)(?P<signal>\w+).*",
            Stop(Cause.SIGNAL),
            cues=_CUES,
            sample=f"{_SAMPLE_END} signal=SIGTERM forwarded=SIGTERM seconds=5400",
            reads={"signal": "SIGTERM"},
            priority=_PRIORITY,
        ),
        Pattern(
            "failed",
            rf"{_ENDED}exit_code=(?P<code>\d+).*",
            Stop(Cause.WRAPPER),
            cues=_CUES,
            sample=f"{_SAMPLE_END} exit_code=3 seconds=5400",
            reads={"code": 3},
            priority=_PRIORITY,
        ),
        _found("in_forward_pass", "loss|exit", Role.LOSS),
        _found("in_gradients", "gradients|scaler", Role.GRAD_NORM),
        _found("in_weights", "weights", Role.OTHER),
        Pattern(
            "remark",
            r"\[logdoctor\] (?:run|trace|watch) \w+: .*",
            Marker(),
            cues=_CUES,
            sample="[logdoctor] trace ended: last_step=200 steps_traced=200",
            priority=_PRIORITY,
        ),
    ),
)
