"""torchrun, torch.distributed.launch and multiprocessing.spawn (PyTorch 1.6 to 2.13).

E0304 10:11:12.688000 4200 api.py:1002] failed (exitcode: -9) local_rank: 1 (pid: 4242) of binary: /usr/bin/python
"""

from collections.abc import Iterator

import numpy as np

from logdoctor.plugin import Cause, KnownError, Marker, Parser, Pattern, Rows, Start, Stop, Tables, merge


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Only the entry under "Root Cause" counts. The others are the launcher's own clean-up."""
    sections = merge(tables["root_cause"].assign(_is_root=1), tables["others"].assign(_is_root=0))
    codes, hosts = tables["entry_code"], tables["entry_host"]
    codes = codes.where(codes.before(sections, "_is_root") == 1)
    names = ["", *hosts.text("text")]
    index = np.nan_to_num(codes.before(hosts.assign(_number=np.arange(1.0, len(names))), "_number"))
    yield codes.assign(rank=codes.before(tables["entry_rank"], "_rank"), host=[names[int(i)] for i in index])


PARSER = Parser(
    name="torchrun",
    title="torchrun, spawn",
    shows="the rank and host that failed first, and its exit code",
    hides="why: that is in the rank's own traceback",
    patterns=(
        Pattern(
            "failed",
            r"failed \(exitcode: (?P<code>-?\d+)\) local_rank: (?P<rank>\d+)",
            Stop(Cause.WRAPPER),
            cues=("exitcode",),
            sample="failed (exitcode: -9) local_rank: 1 (pid: 4242) of binary: /usr/bin/python",
        ),
        Pattern(
            "root_cause",
            r"^Root Cause\b",
            Marker(),
            cues=("root cause",),
            sample="Root Cause (first observed failure):",
        ),
        Pattern("others", r"^(?:Other )?Failures:$", Marker(), cues=("failures:",), sample="Failures:"),
        Pattern("entry_host", r"^host : (?P<text>\S+)$", Marker(), cues=("host :",), sample="  host      : node1"),
        Pattern(
            "entry_rank",
            r"^rank ?: (?P<_rank>\d+) \(local_rank",
            Marker(),
            cues=("(local_rank",),
            sample="  rank : 1 (local_rank: 1)",
        ),
        Pattern(
            "entry_code",
            r"^exitcode ?: (?P<code>-?\d+) \(pid",
            Stop(Cause.WRAPPER),
            cues=("exitcode",),
            sample="  exitcode  : -9 (pid: 4242)",
        ),
        Pattern(
            "signalled",
            r"Received (?:Signals\.)?(?P<signal>\w+) death signal",
            Stop(Cause.SIGNAL),
            cues=("death signal",),
            sample="Received 1 death signal, shutting down workers",
        ),
        Pattern(
            "cleanup",
            r"Sending process \d+ closing signal|Killing subprocess \d+",
            Stop(Cause.WRAPPER),
            cues=("closing signal", "killing subprocess"),
            sample="Sending process 4241 closing signal SIGTERM",
        ),
        Pattern(
            "spawned",
            r"-- Process (?P<rank>\d+) terminated with the following error",
            Stop(Cause.WRAPPER),
            cues=("following error",),
            sample="-- Process 1 terminated with the following error:",
        ),
        Pattern(
            "restart",
            r"will restart worker group",
            Start(),
            cues=("will restart",),
            sample="Worker group FAILED. 2/3 attempts left; will restart worker group",
        ),
    ),
    errors=(
        KnownError(
            r"^SignalException.{0,60}got signal: (?P<signal>\d+)",
            Stop(Cause.SIGNAL),
            sample="SignalException: Process 4200 got signal: 15",
        ),
        KnownError(
            r"process (?P<rank>\d+) terminated with signal (?P<signal>\w+)|died with <Signals\.(?P<signal>\w+)",
            Stop(Cause.WRAPPER),
            sample="ProcessExitedException: process 1 terminated with signal SIGKILL",
            priority=2,
        ),
        KnownError(
            r"^(?:ChildFailedError|Process(?:Raised|Exited)Exception|CalledProcessError.{0,40}python)",
            Stop(Cause.WRAPPER),
            sample="ChildFailedError:",
            priority=1,
        ),
    ),
    interpret=_interpret,
)
