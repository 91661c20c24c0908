"""Advice for NaN, collapse, explosion, divergence and spikes."""

import re
from collections.abc import Iterator

from logdoctor.diagnosis.advice.context import Advice, Context, inspect_data, resume
from logdoctor.model import wording
from logdoctor.model.findings import Finding, Trait

_BAD_AT_FP16 = re.compile(r"GTX ?16[356]0")
_SINGULAR_AT_ZERO = re.compile(r"^(?:Log\d*|R?[Ss]qrt|Div|Pow|Reciprocal|Std|Atan2|(?:LinalgVector)?Norm)Backward")


def for_numerics(finding: Finding, context: Context) -> Iterator[Advice]:
    traits = finding.traits
    if Trait.POINTS_AT_DATA in traits:
        yield inspect_data(finding)
    yield from resume(finding, context, suspect_later=True)
    if Trait.AFTER_RESUME in traits:
        yield Advice(
            "check-resume", "Check that the optimizer, schedule and loss scale were restored along with the weights."
        )
        yield from _leave_fp16(context, only_if_known=True)
    elif finding.rule == "loss-scale-collapse":
        yield from _leave_fp16(context, only_if_known=False, known=True)
        yield _find_the_operation(context)
        yield Advice("keep-scale-floor", "Do not set a minimum loss scale or patch the division: that hides the fault.")
    elif finding.rule == "first-nan":
        yield from _for_nan(finding, context)
    elif finding.rule == "loss-spike":
        yield inspect_data(finding)
        yield _clip(context)
    else:
        if Trait.AT_START in traits:
            yield Advice(
                "check-initialisation",
                "Print each loss term at step 0 to find the huge one, then check its initialisation and its labels.",
            )
        yield _lower_rate(context, Trait.RATE_RISING in traits)
        yield _clip(context)


def _for_nan(finding: Finding, context: Context) -> Iterator[Advice]:
    traits = finding.traits
    if finding.until:
        yield inspect_data(finding)
        return
    if Trait.BUILD_UP in traits:
        yield _lower_rate(context, rising=False)
    if Trait.OPERATION_NAMED in traits and finding.first_nan:
        yield _guard_the_operation(finding.first_nan.metric)
    yield from _leave_fp16(context, only_if_known=True)
    if Trait.SUDDEN in traits:
        yield inspect_data(finding)
    if Trait.BUILD_UP in traits:
        yield _clip(context)
    elif Trait.OPERATION_NAMED not in traits:
        yield _find_the_operation(context)
    if Trait.AT_START in traits and not finding.last_good:
        yield Advice(
            "check-inputs",
            "Check that the first batches and the initial weights are finite, with the library versions "
            "that the project pins.",
        )
    yield from _leave_fp16(context, only_if_known=False)
    if not traits & {Trait.SUDDEN, Trait.AT_START} and not context.attempt.skips:
        yield _lower_rate(context, rising=False)


def _leave_fp16(context: Context, only_if_known: bool, known: bool = False) -> Iterator[Advice]:
    if known or context.precision in ("fp16", "mixed"):
        gpu = context.attempt.settings.get("GPU", "")
        if _BAD_AT_FP16.search(gpu):
            yield Advice(
                "leave-fp16",
                f"Train in fp32{context.option('fp32')}. The {gpu} is known to give NaN in fp16, so that "
                "is the likely cause.",
            )
        elif "bf16" in context.options:
            yield Advice(
                "leave-fp16", f"Leave fp16 for bf16{context.option('bf16')}, or for fp32 if the GPU has no bf16."
            )
        else:
            yield Advice(
                "leave-fp16",
                f"Rerun that stretch in fp32{context.option('fp32')} to tell an fp16 overflow from a bad batch.",
            )
    elif context.precision is None and not only_if_known:
        yield Advice(
            "check-precision",
            "The log does not show the precision. If it is fp16, try bf16 or "
            f"fp32{context.option('bf16') or context.option('fp32')}.",
        )


def _lower_rate(context: Context, rising: bool) -> Advice:
    rate = context.attempt.settings.get("learning rate")
    try:
        target = (
            f", say from {wording.number(float(rate))} to {wording.number(float(rate) / 10)}"
            if rate and float(rate) and not rising
            else ""
        )
    except ValueError:
        target = ""
    text = (
        "Lower the peak learning rate to well below its value at the onset"
        if rising
        else f"Lower the learning rate{target}"
    )
    return Advice(
        "lower-lr",
        f"{text}{context.option('lr')}" + ("." if rising else f", or warm up for longer{context.option('warmup')}."),
    )


def _clip(context: Context) -> Advice:
    threshold = context.attempt.settings.get("clipping", "0")
    if re.fullmatch(r"[\d.]+", threshold) and threshold.count(".") < 2 and 0 < float(threshold) <= 10:
        return Advice(
            "skip-bad-steps",
            f"Clipping at {threshold} was not enough: also skip any step whose grad norm is far above the usual.",
        )
    return Advice("clip-gradients", f"Clip the gradients, if you do not yet; 1.0 is usual{context.option('clip')}.")


def _find_the_operation(context: Context) -> Advice:
    more = f" Log more with {context.options['log_more']}." if "log_more" in context.options else ""
    check = context.option("trace_nan") or " (in PyTorch, torch.autograd.set_detect_anomaly(True))"
    return Advice(
        "find-operation",
        f"Rerun it with NaN checks on{check} to name the operation; log, sqrt and division are the usual ones.{more}",
    )


def _guard_the_operation(operation: str) -> Advice:
    if _SINGULAR_AT_ZERO.search(operation):
        remedy = "keep its input away from 0 with a small epsilon or a clamp"
    else:
        remedy = "print the range of its inputs, since it may only be the first to meet a NaN or an overflow"
    return Advice(
        "guard-operation", f"Find the call behind {operation} in the traceback of the forward pass, and {remedy}."
    )
