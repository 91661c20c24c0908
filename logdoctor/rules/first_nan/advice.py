"""What to try after a NaN: first what this log points to, then where to resume, then what helps in general."""

from collections.abc import Iterator

import numpy as np

from logdoctor.model.findings import Advice, Finding, FirstNan, Trait
from logdoctor.model.timeline import Attempt
from logdoctor.model.vocabulary import Role
from logdoctor.rules.common import tips
from logdoctor.rules.common.endings import describe_frame
from logdoctor.rules.common.running_statistics import CHECK_STATISTICS, spoilt_at
from logdoctor.rules.common.tips import Context
from logdoctor.rules.first_nan import traced
from logdoctor.rules.first_nan.clues import Clue, terms_that_went_first
from logdoctor.rules.first_nan.lead_up import Approach

_LARGEST_FP16 = 65504
_SINGULAR_AT_ZERO = {"Log", "Sqrt", "Rsqrt", "Div", "Pow", "Reciprocal", "Std", "Atan", "Norm", "LinalgVectorNorm"}
_CHECK_INPUTS = Advice(
    "check-inputs",
    "Check that the first batches and the initial weights are finite, with the library versions that the project pins.",
)
_CHECK_BOXES = Advice(
    "inspect-data",
    "Check the annotations for boxes with no width or height or outside the image, and for class ids out of range.",
)
_SAMPLE_MORE = Advice(
    "sample-more",
    "Sample at least two completions for each prompt: the spread of the rewards is NaN, as that of a single "
    "completion is, and the advantages are divided by it.",
)


def advise(finding: Finding, context: Context) -> Iterator[Advice]:
    """Yields what to try, best first. A fault with a known cause would recur, so that comes before resuming."""
    nan = finding.first_nan
    assert nan is not None
    resume = list(tips.resume_before_trouble(finding, context))
    if nan.origin:
        yield from [*traced.advice_on(nan.origin), *resume]
        return
    causes = list(_on_the_cause(finding, nan, context))
    if finding.until:
        yield from [*causes, *resume, tips.inspect_data(finding)]
    elif context.checkpoint or (context.safe_before is not None and not context.attempt.from_scratch):
        yield from [*causes, *resume, *_in_general(finding, context)]
    elif finding.last_good or context.safe_before is not None:  # there may be nothing to resume from
        yield from [*causes, *_in_general(finding, context), *resume]
    else:  # nothing shows that the run was ever well
        yield from [*causes, *_in_general(finding, context)]


def _on_the_cause(finding: Finding, nan: FirstNan, context: Context) -> Iterator[Advice]:
    """Yields the tips for which this log holds evidence."""
    traits = finding.traits
    if finding.until and spoilt_at(context.attempt):
        yield CHECK_STATISTICS
    if Clue.GROUP_OF_ONE in traits:
        yield _SAMPLE_MORE
    if Clue.CTC in traits and Approach.BUILD_UP not in traits:
        yield _check_lengths(context)
    if finding.until:
        return
    if traits & {Approach.BUILD_UP, Approach.RATE_RISING}:
        yield tips.lower_rate(finding, context, is_rising=Approach.RATE_RISING in traits)
    if Clue.OPERATION_NAMED in traits:
        yield _guard_the_operation(nan.metric, context)
    if context.uses_fp16 and tips.has_gpu_bad_at_fp16(context):
        yield tips.leave_fp16(context)
    if tips.is_about_a_critic(context.attempt, nan.metric):
        yield tips.BOUND_REWARDS
    elif Clue.ONE_TERM in traits and finding.onset and not traits & {Clue.CTC, Approach.BUILD_UP}:
        (term,) = terms_that_went_first(context.attempt, finding.onset)
        look = "check its targets, and keep any log, square root or divisor in it away from 0"
        yield Advice("inspect-term", f"Start with the term {term}: {look}.")


def _in_general(finding: Finding, context: Context) -> Iterator[Advice]:
    """Yields the tips that nothing in this log rules out."""
    traits = finding.traits
    if context.uses_fp16:
        yield tips.leave_fp16(context)
    elif context.precision is None and (sign := _sign_of_fp16(finding, context)):
        fix = f"If the run uses it, try bf16 or fp32{context.option('bf16', 'fp32')}."
        yield Advice("check-precision", f"{sign} {fix}")
    if not traits & {Approach.SUDDEN, Approach.BUILD_UP, Approach.RATE_RISING, Clue.OPERATION_NAMED}:
        yield from [*_commonest_causes(finding, context), tips.find_operation(context)]
        return
    if Approach.SUDDEN in traits:
        yield tips.inspect_data(finding)
    if Approach.BUILD_UP in traits:
        yield tips.clip(context)
    elif Clue.OPERATION_NAMED not in traits:
        yield tips.find_operation(context)
    if Trait.AT_START in traits and not finding.last_good:
        yield _CHECK_INPUTS
    if _rate_may_be_at_fault(finding, context):
        yield tips.lower_rate(finding, context)


def _commonest_causes(finding: Finding, context: Context) -> Iterator[Advice]:
    """Yields the fixes that most often cured a NaN in public threads, for a log that does not show how it came."""
    if Clue.DETECTOR in finding.traits:
        yield _CHECK_BOXES
    elif Trait.AT_START in finding.traits and not finding.last_good:
        yield _CHECK_INPUTS
    else:
        yield tips.inspect_data(finding)
    if context.precision is None:
        yield Advice("check-precision", f"If the run uses fp16, try bf16 or fp32{context.option('bf16', 'fp32')}.")
    if _rate_may_be_at_fault(finding, context):
        yield tips.lower_rate(finding, context)


def _rate_may_be_at_fault(finding: Finding, context: Context) -> bool:
    """Whether updates came before the NaN, and a blow-up would not have shown in the readings."""
    if Clue.OPERATION_NAMED in finding.traits or (Clue.IN_FIRST_STEPS in finding.traits and not finding.last_good):
        return False
    if not context.attempt.main or context.attempt.skips or _rate_stayed_zero(context.attempt):
        return False
    return Approach.SUDDEN not in finding.traits or context.attempt.interval != 1


def _rate_stayed_zero(attempt: Attempt) -> bool:
    """Whether a learning rate is logged, and is 0 at every reading."""
    rates = attempt.with_role(Role.LR)
    return bool(rates) and not any(rate.value.any() for rate in rates)


def _sign_of_fp16(finding: Finding, context: Context) -> str | None:
    """Returns what suggests fp16 in a log that does not state the precision, if anything does."""
    if tips.has_gpu_bad_at_fp16(context):
        return f"The {context.attempt.settings['GPU']} is known to give NaN in fp16."
    for norm in context.attempt.with_role(Role.GRAD_NORM):
        is_finite = np.isfinite(norm.value)
        if (~is_finite[:-1] & is_finite[1:]).any():
            return "Earlier grad norms overflowed and did no harm, as they do in fp16."
    if _rate_stayed_zero(context.attempt):
        return "The learning rate never left 0, as when every step overflows in fp16 and is skipped."
    loss = context.attempt.loss
    if loss and finding.last_good and np.isinf(loss.value).any() and (loss.finite.value < _LARGEST_FP16).all():
        return f"The loss became infinite without ever passing {_LARGEST_FP16}, where fp16 ends."
    return None


def _check_lengths(context: Context) -> Advice:
    why = "CTC is infinite for a sample whose transcript is longer than its output after subsampling"
    is_pytorch = context.attempt.settings.get("framework") in (None, "PyTorch")
    option = ", or pass zero_infinity=True to PyTorch's CTC loss" if is_pytorch else ""
    return Advice("check-lengths", f"{why}. Drop such samples{option}.")


def _guard_the_operation(node: str, context: Context) -> Advice:
    if node.partition("Backward")[0].rstrip("0123456789") in _SINGULAR_AT_ZERO:
        remedy = "keep its input away from 0 with a small epsilon or a clamp"
    else:
        remedy = "print the range of its inputs, since it may only be the first to meet a NaN or an overflow"
    failure = context.attempt.ending.failure
    if failure and failure.forward_call:
        return Advice("guard-operation", f"{node} comes from {describe_frame(failure.forward_call)}: {remedy}.")
    return Advice("guard-operation", f"Find the call behind {node} in the traceback of the forward pass, and {remedy}.")
