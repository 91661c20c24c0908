"""Advice for memory, kills, crashes and hung ranks."""

from collections.abc import Iterator

from logdoctor.diagnosis.advice.context import Advice, Context, inspect_data, resume
from logdoctor.model.findings import Finding, Trait
from logdoctor.model.timeline import Failure
from logdoctor.model.vocabulary import Cause
from logdoctor.rules._endings import describe_frame
from logdoctor.timeline.ending import FROM_OUTSIDE
from logdoctor.timeline.particulars import own_frame

_FEWER_WORKERS = Advice("fewer-workers", "Use fewer data loader workers, or none: each can copy the whole dataset.")
_HOST_MEMORY = (
    Advice("more-host-memory", "Give the job more RAM: SLURM's --mem, or the container's limit."),
    _FEWER_WORKERS,
    Advice("find-leak", "If memory grows with each step, keep loss.item() and not the loss tensor."),
)
_SILENT_RANK = Advice("check-silent-rank", "Read the log of the rank that did not report, and `dmesg` on its node.")
_REQUEUE = Advice("requeue", "Submit with --requeue, and resume from the latest checkpoint at start-up.")
_CHECK_SHAPES = Advice("check-shapes", "Print the sizes at that line: look for a stray broadcast or a very long input.")

_BY_CAUSE: dict[Cause, tuple[Advice, ...]] = {
    Cause.HOST_MEMORY: _HOST_MEMORY,
    Cause.SIGKILL: _HOST_MEMORY,
    Cause.SHARED_MEMORY: (
        Advice("more-shared-memory", "Enlarge /dev/shm: docker run --shm-size=8g, or --ipc=host."),
        _FEWER_WORKERS,
    ),
    Cause.DISK_FULL: (
        Advice("free-disk", "Free disk space or quota, and keep fewer checkpoints. Delete any half-written one."),
    ),
    Cause.DEVICE_ASSERT: (
        Advice("check-indices", "Check that each label and token id is below the number of classes or embeddings."),
        Advice("run-blocking", "Rerun with CUDA_LAUNCH_BLOCKING=1, or on the CPU, to get the true line."),
    ),
    Cause.HARDWARE: (
        Advice("avoid-node", "Rerun on another node (sbatch --exclude), and report this one with `nvidia-smi -q`."),
    ),
    Cause.NODE_FAILURE: (_REQUEUE,),
    Cause.PREEMPTED: (_REQUEUE,),
    Cause.SEGFAULT: (
        Advice("check-extensions", "Check that compiled extensions were built for these PyTorch and CUDA versions."),
    ),
    Cause.TIME_LIMIT: (
        Advice("more-time", "Ask for more time (sbatch --time), or save on a warning signal (--signal=USR1@300)."),
    ),
    Cause.HANGUP: (Advice("use-tmux", "Start it inside tmux or screen. nohup does not protect torchrun."),),
    Cause.PEER_TIMEOUT: (
        _SILENT_RANK,
        Advice(
            "check-collectives",
            "Check that all ranks make the same collective calls, with the same number of batches. "
            "A longer timeout rarely helps.",
        ),
    ),
    Cause.PEER_LOST: (_SILENT_RANK, Advice("debug-network", "If no rank shows an error, rerun with NCCL_DEBUG=INFO.")),
    Cause.NAN: (
        Advice("check-finite", "Assert that the loss and grad norm are finite, to catch a NaN where it starts."),
    ),
    Cause.DIVERGED: (Advice("lower-lr", "Lower the learning rate, or warm up for longer."),),
}
_BY_TRAIT = {
    Trait.CRASH_LOOP: Advice("stop-restarting", "Stop the restarts until this is fixed: each one fails the same way."),
    Trait.SHARED_GPU: Advice(
        "free-gpu", "Check `nvidia-smi` for other processes on that GPU, and that the ranks do not all load onto GPU 0."
    ),
    Trait.HUGE_ALLOCATION: _CHECK_SHAPES,
    Trait.FRAGMENTED: Advice("defragment", "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."),
}
_NOTHING_TO_FIX = FROM_OUTSIDE - {Cause.SIGKILL}


def for_ending(finding: Finding, context: Context) -> Iterator[Advice]:
    failure = context.attempt.ending.cause
    if failure is None or (finding.caused_by and not finding.is_ending and Trait.CRASH_LOOP not in finding.traits):
        return
    if Trait.POINTS_AT_DATA in finding.traits:
        yield inspect_data(finding)
    yield from (advice for trait, advice in _BY_TRAIT.items() if trait in finding.traits)
    can_resume = not context.attempt.ending.after_finish
    if can_resume and failure.cause in _NOTHING_TO_FIX:
        yield from resume(finding, context, suspect_later=False)
    yield from _for_failure(failure, finding, context)
    yield from _BY_CAUSE.get(failure.cause, ())
    if can_resume and context.checkpoint:
        yield from resume(finding, context, suspect_later=False)


def _for_failure(failure: Failure, finding: Finding, context: Context) -> Iterator[Advice]:
    frame = own_frame(failure)
    if failure.fix:
        yield Advice("fix-error", failure.fix)
    elif failure.cause is Cause.GPU_MEMORY:
        yield Advice("smaller-batch", f"Use a smaller batch{context.option('batch')}.")
        if Trait.LATE in finding.traits:
            yield Advice("find-leak", "Cap the length of samples, and free tensors kept between steps or epochs.")
    elif failure.cause in (Cause.SEGFAULT, Cause.ABORT) and not failure.frames:
        yield Advice("trace-native-crash", "Rerun with PYTHONFAULTHANDLER=1 to see which call it was.")
    elif failure.cause is Cause.WRAPPER or (failure.cause is Cause.ERROR and failure.cut_off):
        yield Advice("find-error", "Find the error itself: keep stderr with the log (2>&1), from every process.")
    elif failure.cause is Cause.ERROR:
        start = f"Start at {describe_frame(frame)}." if frame else f"Fix the {failure.exception or 'error'}."
        yield Advice("fix-error", start)
