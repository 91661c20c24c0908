"""Finds the last checkpoint that the log shows to precede the trouble."""

import re

from logdoctor.findings import Finding
from logdoctor.parsing.vocabulary import Cause
from logdoctor.timeline.model import Attempt, Saved, Timeline

_SAVING = re.compile(r"(?i)save|serialization|dump")


def last_good_checkpoint(timeline: Timeline, trouble: Finding) -> Saved | None:
    """A later restart does not change the answer, so only attempts up to the troubled one count."""
    attempt = timeline.attempts[trouble.attempt - 1]
    good = [
        saved for saved in attempt.checkpoints if _precedes(saved, trouble) and not _was_interrupted(saved, attempt)
    ]
    spoilt = (
        {_file(saved) for saved in attempt.checkpoints if saved not in good and saved.path}
        if len(good) < len(attempt.checkpoints)
        else set()
    )
    for saved in reversed(good):
        if _file(saved) not in spoilt:
            return saved
    return _inherited(attempt, trouble, spoilt)


def _file(saved: Saved) -> tuple[str | None, int | None]:
    """A later save overwrites a file of the same name. A folder that is given with a step holds one file per step."""
    is_folder = saved.path is not None and "." not in saved.path.rpartition("/")[2] and saved.numbered
    return saved.path, saved.point.step if is_folder else None


def _precedes(saved: Saved, trouble: Finding) -> bool:
    if trouble.is_ending and trouble.last_good == trouble.onset:
        return True
    if trouble.last_good and saved.point.precedes(trouble.last_good):
        return True
    step, earliest = saved.point.step, trouble.earliest_step
    if earliest is None and trouble.last_good and trouble.last_good.step is not None:
        earliest = trouble.last_good.step + 1
    if step is None or earliest is None or step >= earliest:
        return False
    return trouble.onset is None or trouble.onset_estimated or not trouble.onset.precedes(saved.point)


def _was_interrupted(saved: Saved, attempt: Attempt) -> bool:
    failure = attempt.ending.cause
    if saved.complete or failure is None or failure.point.precedes(saved.point):
        return False
    if (
        attempt.main
        and attempt.main.count_before(saved.point._replace(step=None)) < len(attempt.main)
        and attempt.main.source == saved.point.source
    ):
        return False
    if any(
        other.complete and other.path == saved.path and saved.point.precedes(other.point)
        for other in attempt.checkpoints
    ):
        return False
    if failure.frames:
        return failure.cause is Cause.DISK_FULL or any(_SAVING.search(frame.function) for frame in failure.frames)
    is_last = saved is attempt.checkpoints[-1]
    return (
        is_last
        and attempt.ending.kind == "killed"
        and (attempt.interval or 1) == 1
        or (is_last and failure.cause is Cause.DISK_FULL)
    )


def _inherited(attempt: Attempt, trouble: Finding, spoilt: set[tuple[str | None, int | None]]) -> Saved | None:
    """What this attempt resumed from is good if finite values followed, or if the trouble lies elsewhere."""
    resumed = attempt.resumed
    if resumed and resumed.path and _file(resumed) not in spoilt and attempt.trained and _precedes(resumed, trouble):
        return resumed
    earlier = attempt.previous
    if (
        earlier
        and trouble.is_ending
        and trouble.last_good == trouble.onset
        and not (attempt.trained and attempt.from_scratch)
    ):
        while earlier and not earlier.trained:
            earlier = earlier.previous
        if earlier and earlier.loss and len(earlier.loss.finite) == len(earlier.loss):
            return next(
                (saved for saved in reversed(earlier.checkpoints) if not _was_interrupted(saved, earlier)), None
            )
    return None
