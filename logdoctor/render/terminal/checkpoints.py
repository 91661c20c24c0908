"""What `logdoctor checkpoints` prints."""

from collections.abc import Iterator, Sequence

from logdoctor.render.terminal.styled import Styled, columns, spaced, wrapped
from logdoctor.weights.check import CheckedSave, State, last_finite

_HEADINGS = ("Checkpoint", "Step", "State", "")


def checkpoints_text(checked: Sequence[CheckedSave], width: int) -> Iterator[Styled]:
    """Yields the answer, and then a row for each save."""
    rows = [
        (str(one.save.path), "" if one.save.step is None else str(one.save.step), one.state.value, _remark(one))
        for one in checked
    ]
    yield from spaced(wrapped(_answer(checked), width, style="bold"), columns([_HEADINGS, *rows], width))


def _answer(checked: Sequence[CheckedSave]) -> str:
    """Returns the sentence that says which save to use."""
    finite = sum(one.state is State.FINITE for one in checked)
    count = f"Finite: {finite} of {len(checked)}."
    last = last_finite(checked)
    # Steps in different folders may count different runs.
    if last is None or len({one.save.path.parent for one in checked}) > 1:
        return count
    return f"{count} The last finite checkpoint is {last.save.path}."


def _remark(checked: CheckedSave) -> str:
    """Returns what is wrong with a save, or nothing."""
    if not checked.tensors:
        return checked.reason or ""
    return f"{len(checked.tensors):,} of {checked.tensors_checked:,} tensors, such as {checked.tensors[0]}"
