"""The settings that a log reveals."""

from collections.abc import Iterable

from logdoctor.model.vocabulary import Setting
from logdoctor.timeline.events import Event

_PRECISIONS = ("fp16", "bf16", "mixed", "fp32")


def settings_of(events: Iterable[Event]) -> dict[str, str]:
    """Returns each setting's value: the last that a trainer announced, or else the first that was dumped."""
    announced: dict[str, list[str]] = {}
    dumped: dict[str, list[str]] = {}
    for event in events:
        if isinstance(means := event.means, Setting) and (value := (means.convert or str)(event.text("value"))):
            (dumped if means.dumped else announced).setdefault(means.name, []).append(value)
    settings = {name: values[0] for name, values in dumped.items()} | {name: v[-1] for name, v in announced.items()}
    if announced.get("precision", ["mixed"])[-1] == "mixed" and "precision" in settings:
        # `fp16=False` beside `bf16=True` is not fp32.
        told = [*announced.get("precision", ()), *dumped.get("precision", ())]
        settings["precision"] = next((precision for precision in _PRECISIONS if precision in told), told[0])
    return settings
