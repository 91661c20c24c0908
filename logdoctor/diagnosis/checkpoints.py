"""Finds the last checkpoint that the log shows to precede the trouble."""

import re

from logdoctor.model.findings import Finding
from logdoctor.model.timeline import Attempt, Failure, Saved, Timeline
from logdoctor.model.vocabulary import Cause, FrameClue

_INNERMOST_FRAMES = 3
"""An error deeper below a loader than this is in the code that it calls, not in the file."""

_File = tuple[str | None, int | None]


def last_good_checkpoint(timeline: Timeline, trouble: Finding) -> Saved | None:
    """A later restart does not change the answer, so only attempts up to the troubled one count."""
    attempt = timeline.attempts[trouble.attempt - 1]
    cut = interrupted_saves(attempt)
    bad = {saved for saved in attempt.checkpoints if saved in cut or not _precedes(saved, trouble)}
    spoilt = {_file(saved) for saved in bad if saved.path}
    return _last(attempt, bad, spoilt) or _inherited(attempt, trouble, spoilt)


def _last(attempt: Attempt, bad: set[Saved], spoilt: set[_File]) -> Saved | None:
    return next((one for one in reversed(attempt.checkpoints) if one not in bad and _file(one) not in spoilt), None)


def _file(saved: Saved) -> _File:
    """A later save overwrites a file of the same name. A folder that is given with a step holds one file per step."""
    is_folder = saved.path is not None and "." not in saved.path.rpartition("/")[2] and saved.numbered
    return saved.path, saved.point.step if is_folder else None


def _is_only_an_ending(trouble: Finding) -> bool:
    """A crash or a kill, unlike a NaN, does no harm to the weights."""
    return trouble.is_ending and trouble.last_good == trouble.onset


def _precedes(saved: Saved, trouble: Finding) -> bool:
    if _is_only_an_ending(trouble) or (trouble.last_good and saved.point.precedes(trouble.last_good)):
        return True
    step, earliest = saved.point.step, trouble.earliest_step
    if earliest is None and trouble.last_good and trouble.last_good.step is not None:
        earliest = trouble.last_good.step + 1
    if step is None or earliest is None or step >= earliest:
        return False
    return trouble.onset is None or trouble.onset_estimated or not trouble.onset.precedes(saved.point)


def interrupted_saves(attempt: Attempt) -> set[Saved]:
    """The save that was under way when the attempt died, as each rank announced it."""
    failure, saves = attempt.ending.failure, attempt.checkpoints
    if failure is None:
        return set()
    # A save on the way out follows its cause, and may be confirmed later.
    earlier = [one for one in saves if one.point.source != failure.point.source or one.point.precedes(failure.point)]
    begun = [saved for saved in earlier if not saved.complete and not _has_training_after(saved, attempt)]
    if not begun or any(saved.complete and begun[-1].point.precedes(saved.point) for saved in saves):
        return set()
    died_saving = _died_saving(attempt, attempt.ending.raised or failure, begun[-1])
    return {saved for saved in begun if died_saving and _file(saved) == _file(begun[-1])}


def _has_training_after(saved: Saved, attempt: Attempt) -> bool:
    track = attempt.track or attempt.main
    if track is None or track.source != saved.point.source:
        return bool(track and saved.point.step is not None and track.step[-1] > saved.point.step)
    before = track.count_before(saved.point)
    # A bar is drawn once more at the step where it stopped.
    return before < len(track) and not (before and track.step[-1] == track.step[before - 1])


def _died_saving(attempt: Attempt, failure: Failure, last: Saved) -> bool:
    was_saving = any(FrameClue.SAVING_CHECKPOINT in frame.clues for frame in failure.frames)
    if was_saving or failure.cause is Cause.DISK_FULL or _confirms_saves(attempt, last):
        return True
    # With a line for every step, silence after the announcement means that no further step was taken.
    return not failure.frames and attempt.ending.kind == "killed" and (attempt.interval or 1) == 1


def _confirms_saves(attempt: Attempt, last: Saved) -> bool:
    """Whether the save before this one was both announced and confirmed."""
    earlier = [saved for saved in attempt.checkpoints if saved.point.precedes(last.point)][-2:]
    return [saved.complete for saved in earlier] == [False, True] and _shape(earlier[0]) == _shape(last)


def _shape(saved: Saved) -> str:
    return re.sub(r"\d+", "0", saved.path or "")


def _inherited(attempt: Attempt, trouble: Finding, spoilt: set[_File]) -> Saved | None:
    """What this attempt resumed from is good if finite values followed, or if the trouble lies elsewhere."""
    resumed = attempt.resumed
    worked = attempt.trained and (_is_only_an_ending(trouble) or trouble.last_good or trouble.onset_estimated)
    if resumed and resumed.path and _file(resumed) not in spoilt and worked and _precedes(resumed, trouble):
        return resumed
    if not _is_only_an_ending(trouble) or (attempt.trained and attempt.from_scratch):
        return None
    earlier = attempt.previous
    while earlier and not earlier.trained:
        earlier = earlier.previous
    if not earlier or not earlier.loss or len(earlier.loss.finite) < len(earlier.loss):
        return None
    bad = interrupted_saves(earlier)
    if resumed and _died_loading(attempt):
        bad |= {saved for saved in earlier.checkpoints if saved.path == resumed.path}
    return _last(earlier, bad, spoilt | {_file(saved) for saved in bad if saved.path})


def _died_loading(attempt: Attempt) -> bool:
    failure = attempt.ending.failure
    if failure is None or failure.cause is not Cause.ERROR or attempt.trained:
        return False
    return any(FrameClue.LOADING_CHECKPOINT in frame.clues for frame in failure.frames[-_INNERMOST_FRAMES:])
