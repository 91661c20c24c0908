"""Advice for runs that fail without dying."""

from collections.abc import Iterator

from logdoctor.diagnosis.advice.context import Advice, Context, name_of
from logdoctor.model import wording
from logdoctor.model.findings import Finding, Trait


def for_slow_failure(finding: Finding, context: Context) -> Iterator[Advice]:
    traits = finding.traits
    if finding.rule == "validation-nan":
        yield Advice(
            "inspect-validation",
            "Evaluate one sample at a time to find the one that gives NaN: an empty one, or one with "
            "every label masked.",
        )
        if context.precision in ("fp16", "mixed"):
            yield Advice("leave-fp16", f"Evaluate in bf16 or fp32{context.option('bf16') or context.option('fp32')}.")
    elif finding.rule == "overfitting" and finding.onset:
        best = (
            name_of(context.checkpoint)
            if context.checkpoint
            else f"the checkpoint nearest {wording.place(finding.onset)}"
        )
        yield Advice("use-best-checkpoint", f"Use {best}, not the last one.")
        yield Advice("regularise", "Stop early on the validation loss, or add data, augmentation or weight decay.")
    elif finding.rule == "lr-schedule":
        length = "warm-up" if Trait.RATE_RISING in traits else "total"
        option = context.option("warmup") if Trait.RATE_RISING in traits else ""
        yield Advice(
            "fix-schedule", f"Check the schedule's {length} length{option} against the real number of optimizer steps."
        )
    elif finding.rule == "not-learning":
        if Trait.ZERO_LOSS in traits:
            yield Advice(
                "check-labels",
                "Check that the labels are not all masked or truncated away, and that there is more than one class.",
            )
        elif Trait.RATE_ZERO in traits:
            yield Advice(
                "fix-schedule", f"Set a learning rate above 0{context.option('lr')}, and check the schedule's length."
            )
        else:
            yield Advice(
                "check-optimizer",
                "Check that the optimizer holds the model's parameters, that they require grad, and that "
                "step() is called.",
            )
            yield Advice(
                "overfit-one-batch",
                "Train on a single batch: if its loss does not fall either, the fault is in the code or the rate.",
            )
    elif Trait.DATA_WAIT in traits:
        yield Advice("speed-up-loading", "Use more data loader workers, and copy the data to a local disk.")
    elif finding.rule == "slowdown":
        yield Advice(
            "find-slowdown",
            "Look for something that grows with each step, for other jobs on the machine, and for a throttled GPU.",
        )
