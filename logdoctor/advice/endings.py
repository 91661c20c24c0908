"""Advice for memory, kills, crashes and hung ranks."""

from collections.abc import Iterator

from logdoctor.advice.context import Advice, Context, inspect_data, resume
from logdoctor.findings import Finding, Trait
from logdoctor.parsing.vocabulary import Cause
from logdoctor.rules._endings import describe_frame, own_frame

_HOST_MEMORY = (
    Advice("more-host-memory", "Give the job more RAM: SLURM's --mem, or the container's limit."),
    Advice("fewer-workers", "Use fewer DataLoader workers, or none: each one holds its own copy of the dataset."),
    Advice("find-leak", "If memory grows with each step, keep loss.item() and not the loss tensor."),
)
_OTHER_RANK = (
    Advice("check-silent-rank", "Read the log of the rank that did not report, and `dmesg` on its node."),
    Advice(
        "check-collectives",
        "Check that all ranks make the same collective calls, with the same number of batches. A longer timeout rarely helps.",
    ),
)
_BY_CAUSE: dict[Cause, tuple[Advice, ...]] = {
    Cause.HOST_MEMORY: _HOST_MEMORY,
    Cause.SIGKILL: _HOST_MEMORY,
    Cause.SHARED_MEMORY: (
        Advice("more-shared-memory", "Enlarge /dev/shm: docker run --shm-size=8g, or --ipc=host."),
        _HOST_MEMORY[1],
    ),
    Cause.DISK_FULL: (
        Advice("free-disk", "Free disk space or quota, and keep fewer checkpoints. Delete the half-written one."),
    ),
    Cause.DEVICE_ASSERT: (
        Advice(
            "check-indices", "Check that every label and token id is within the number of classes and the embedding."
        ),
        Advice("run-blocking", "Rerun with CUDA_LAUNCH_BLOCKING=1, or on the CPU, to get the true line."),
    ),
    Cause.HARDWARE: (
        Advice(
            "avoid-node",
            "Rerun on another node (sbatch --exclude), and report this one with the output of `nvidia-smi -q`.",
        ),
    ),
    Cause.NODE_FAILURE: (
        Advice("requeue", "Submit with --requeue, and resume from the latest checkpoint at start-up."),
    ),
    Cause.PREEMPTED: (Advice("requeue", "Submit with --requeue, and resume from the latest checkpoint at start-up."),),
    Cause.SEGFAULT: (
        Advice(
            "trace-native-crash",
            "Rerun with PYTHONFAULTHANDLER=1 to see where, and check that compiled extensions match the PyTorch and CUDA versions.",
        ),
    ),
    Cause.ABORT: (
        Advice("trace-native-crash", "Read the C++ error above the abort, or rerun with PYTHONFAULTHANDLER=1."),
    ),
    Cause.TIME_LIMIT: (
        Advice("more-time", "Ask for more time (sbatch --time), or save on a warning signal (--signal=USR1@300)."),
    ),
    Cause.HANGUP: (Advice("use-tmux", "Start it inside tmux or screen. nohup does not protect torchrun."),),
    Cause.PEER_TIMEOUT: _OTHER_RANK,
    Cause.PEER_LOST: _OTHER_RANK[:1],
    Cause.NAN: (
        Advice(
            "check-finite",
            "Assert torch.isfinite on the loss and the grad norm at each step, to catch the NaN where it starts.",
        ),
    ),
    Cause.DIVERGED: (Advice("lower-lr", "Lower the learning rate, or warm up for longer."),),
}
_JUST_RESUME = (
    Cause.TIME_LIMIT,
    Cause.PREEMPTED,
    Cause.NODE_FAILURE,
    Cause.CANCELLED,
    Cause.SIGTERM,
    Cause.HANGUP,
    Cause.INTERRUPT,
)


def for_ending(finding: Finding, context: Context) -> Iterator[Advice]:
    failure = context.attempt.ending.cause
    if failure is None or (finding.caused_by and not finding.is_ending and Trait.CRASH_LOOP not in finding.traits):
        return
    if Trait.POINTS_AT_DATA in finding.traits:
        yield inspect_data(finding)
    if Trait.CRASH_LOOP in finding.traits:
        yield Advice("stop-restarting", "Stop the restarts until this is fixed: each one fails the same way.")
    if failure.cause in _JUST_RESUME:
        yield from resume(finding, context, suspect_later=False)
    if failure.cause is Cause.GPU_MEMORY:
        yield from _for_gpu_memory(finding, context)
    elif failure.fix:
        yield Advice("fix-error", failure.fix)
    elif failure.cause in (Cause.ERROR, Cause.WRAPPER):
        frame = own_frame(failure)
        if failure.cut_off or failure.cause is Cause.WRAPPER:
            yield Advice(
                "find-error",
                "Find the exception itself: keep stderr with the log (2>&1), and read the failed rank's output.",
            )
        else:
            yield Advice(
                "fix-error",
                f"Start at {describe_frame(frame)}." if frame else f"Fix the {failure.exception or 'error'}.",
            )
    yield from _BY_CAUSE.get(failure.cause, ())
    if context.checkpoint:
        yield from resume(finding, context, suspect_later=False)


def _for_gpu_memory(finding: Finding, context: Context) -> Iterator[Advice]:
    if Trait.SHARED_GPU in finding.traits:
        yield Advice(
            "free-gpu",
            "Check `nvidia-smi` for other processes on that GPU, and that the ranks do not all load onto GPU 0.",
        )
    if Trait.HUGE_ALLOCATION in finding.traits:
        yield Advice(
            "check-shapes", "Print the shapes at that line: look for an unintended broadcast or a very long sequence."
        )
    if Trait.FRAGMENTED in finding.traits:
        yield Advice("defragment", "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.")
    yield Advice("smaller-batch", f"Use a smaller batch{context.option('batch')}.")
    if Trait.LATE in finding.traits:
        yield Advice("find-leak", "Cap the length of samples, and free tensors that are kept between steps or epochs.")
