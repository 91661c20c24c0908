"""What advice knows about the run, and the steps that several kinds of failure share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from logdoctor.model import wording
from logdoctor.model.findings import Advice, Finding, Trait
from logdoctor.model.timeline import Attempt, Saved


@dataclass(frozen=True)
class Context:
    attempt: Attempt
    options: Mapping[str, str]
    checkpoint: Saved | None
    safe_before: int | None
    """Checkpoints from before this step precede the trouble."""

    def option(self, key: str) -> str:
        return f" ({self.options[key]})" if key in self.options else ""

    @property
    def precision(self) -> str | None:
        stated = self.attempt.settings.get("precision")
        return "fp16" if self.attempt.skips or (self.attempt.has_scaler and stated is None) else stated


def name_of(saved: Saved) -> str:
    where = wording.place(saved.point) if saved.point[2:] != (None, None, None) else ""
    if saved.path is None:
        return f"the checkpoint of {where}" if where else "the last checkpoint"
    return (
        saved.path
        if not where or any(char.isdigit() for char in saved.path.rpartition("/")[2])
        else f"{saved.path} at {where}"
    )


def resume(finding: Finding, context: Context, suspect_later: bool) -> Iterator[Advice]:
    if finding.severity != "error":
        return
    if context.checkpoint and context.checkpoint.point.step == 0:
        return
    if context.checkpoint:
        later = (
            suspect_later and context.checkpoint not in context.attempt.checkpoints[-1:] and context.attempt.checkpoints
        )
        text = f"Resume from {name_of(context.checkpoint)}{context.option('resume')}."
        yield Advice("resume-from-checkpoint", text + (" Later ones may hold the fault." if later else ""))
    elif (
        suspect_later
        and Trait.AT_START not in finding.traits
        and not (context.attempt.from_scratch and context.attempt.started)
    ):
        when = "the trouble began" if context.safe_before is None else f"step {context.safe_before}{_epoch_of(context)}"
        if context.safe_before != 0:
            yield Advice(
                "resume-from-checkpoint",
                f"Resume from a checkpoint saved before {when}. Later ones may hold the fault.",
            )
    elif not suspect_later and context.attempt.trained:
        yield Advice(
            "resume-from-checkpoint",
            f"Resume from your latest checkpoint{context.option('resume')}; this log names none.",
        )


def _epoch_of(context: Context) -> str:
    track, last = context.attempt.track, context.attempt.last
    if not track or not track.per_epoch or not last or None in (last.step, last.epoch, last.batch, context.safe_before):
        return ""
    steps_back = (last.step or 0) - (context.safe_before or 0)
    epoch = int(last.epoch or 0) + ((last.batch or 0) - steps_back) // track.per_epoch
    every = context.attempt.settings.get("checkpoint interval", "")
    digits = "".join(filter(str.isdecimal, every))
    if every.startswith("epochs") and digits and int(digits) and epoch > 0:
        saved = (epoch - 1) // int(digits) * int(digits)
        return f", which is in epoch {epoch}: with a save every {digits} epochs, that is epoch {saved}"
    return f", which is in epoch {epoch}"


def inspect_data(finding: Finding) -> Advice:
    onset = finding.onset
    where = f"of {wording.place(onset)}" if onset and onset[2:] != (None, None, None) else "at which it happens"
    if onset and onset.step is not None and finding.earliest_step not in (None, onset.step):
        where = f"of steps {finding.earliest_step} to {onset.step}"
    return Advice("inspect-data", f"Replay the data {where}, and look for NaN, empty, all-zero or mislabelled samples.")
