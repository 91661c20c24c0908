"""The key facts of a report, in the same words for every page that shows them."""

from collections.abc import Iterator
from string import ascii_uppercase
from typing import NamedTuple

from logdoctor.model import wording
from logdoctor.report.schema import AttemptData, CheckpointData, FindingData, ReportData

_ENDINGS = {"finished": "finished", "killed": "killed", "open": "the log just stops", "exception": "an exception"}


class Fact(NamedTuple):
    label: str
    value: str
    note: str = ""


def key_facts(data: ReportData) -> list[Fact]:
    trouble = [*_first_nan(data), *_onset(data), *_checkpoint(data), *_lost(data)] if data["root_cause"] else []
    return [*trouble, *_extent(data), _ending(data)]


def root_finding(data: ReportData) -> FindingData | None:
    """An error outranks a warning of the same rule from an earlier attempt."""
    same = [f for f in data["findings"] if f["rule"] == data["root_cause"] and f["severity"] != "info"]
    return min(same, key=lambda finding: finding["severity"] != "error", default=None)


def story(data: ReportData) -> list[FindingData]:
    """The findings that the chain tells of."""
    root = root_finding(data)
    return [f for f in data["findings"] if root and f["attempt"] == root["attempt"] and f["severity"] != "info"]


def onset(data: ReportData) -> tuple[int, bool] | None:
    """The step, and whether it is an estimate, which can reach back before the root's first line."""
    root = root_finding(data)
    dated = [f for f in story(data) if f is root or (f["onset_estimated"] and f["severity"] == "error")]
    return min(((f["onset_step"], f["onset_estimated"]) for f in dated if f["onset_step"] is not None), default=None)


def step_text(step: int | None, estimated: bool = False) -> str:
    return "" if step is None else f"{'~' if estimated else ''}{step}"


def letter(index: int) -> str:
    """Moments are lettered, since steps, lines and advice already have numbers."""
    rounds, place = divmod(index, len(ascii_uppercase))
    return ascii_uppercase[place] + (str(rounds + 1) if rounds else "")


def checkpoint_place(saved: CheckpointData) -> str:
    if saved["step"] is not None:
        return f"step {saved['step']}"
    return "" if saved["epoch"] is None else f"epoch {saved['epoch']}"


def step_range(attempt: AttemptData) -> str:
    first, last, total = attempt["first_step"], attempt["last_step"], attempt["total_steps"]
    if last is None:
        return ""
    return (f"{last}" if first in (None, last) else f"{first}–{last}") + (f" of {total}" if total else "")


def ending_text(ending: str) -> str:
    return _ENDINGS.get(ending, ending)


def _first_nan(data: ReportData) -> Iterator[Fact]:
    if not (nan := data["first_nan"]):
        return
    step, earliest, note = nan["step"], nan["earliest_step"], f"{nan['metric']}, line {nan['line']}"
    if step is None:
        yield Fact("First NaN", f"line {nan['line']}", nan["metric"])
    elif earliest is None:
        yield Fact("First NaN", f"by step {step}", note)
    else:
        yield Fact("First NaN", f"step {step}" if earliest >= step else f"steps {earliest}–{step}", note)


def _onset(data: ReportData) -> Iterator[Fact]:
    root, began = root_finding(data), onset(data)
    if began:
        step, estimated = began
        by = "by " if root and data["first_nan"] and root["rule"] == "first-nan" and _is_vague(data) else ""
        if estimated:
            yield Fact("Onset", f"near step {step}", "an estimate")
        else:
            yield Fact("Onset", f"{by}step {step}", f"cause: {data['root_cause']}")
    elif data["chain"] and data["chain"][0]["estimated"]:
        yield Fact("Onset", "before this log", "an estimate")


def _is_vague(data: ReportData) -> bool:
    nan = data["first_nan"]
    return nan is not None and nan["earliest_step"] != nan["step"]


def _checkpoint(data: ReportData) -> Iterator[Fact]:
    if saved := data["last_good_checkpoint"]:
        yield Fact("Last good checkpoint", checkpoint_place(saved) or "saved", saved["path"] or "")
    else:
        yield Fact("Last good checkpoint", "none in this log")


def _lost(data: ReportData) -> Iterator[Fact]:
    if not (lost := data["lost"]) or not lost["steps"]:
        return
    about, steps = "about " if lost["estimated"] else "", wording.count(lost["steps"], "step")
    if lost["seconds"]:
        yield Fact("Time lost", about + wording.duration(lost["seconds"]), f"{steps} after the onset")
    else:
        yield Fact("Time lost", about + steps, "after the onset")


def _extent(data: ReportData) -> Iterator[Fact]:
    attempts = data["attempts"]
    if steps := step_range(attempts[-1]):
        label = "Only step shown" if attempts[-1]["first_step"] == attempts[-1]["last_step"] else "Steps shown"
        yield Fact(label, steps, f"in the last of {len(attempts)} attempts" if attempts[1:] else "")


def _ending(data: ReportData) -> Fact:
    ending = data["ending"]
    places = [
        f"{name} {value}" for name, value in (("rank", ending["rank"]), ("line", ending["line"])) if value is not None
    ]
    return Fact("Ending", ending["exception"] or ending_text(ending["kind"]), ", ".join(places))
