"""Tells what a metric is from its name, however people spell it. All digits count alike."""

import re
from functools import lru_cache

from logdoctor.model.names import TRAINING_WORDS, VALIDATION_WORDS, MetricName, names_validation, words_of
from logdoctor.model.vocabulary import Role

_LOSS = frozenset(words_of("loss losses lost nll mse bce xent ce crossentropy"))
_FOREIGN_LOSS = ("损失", "損失", "손실", "pérdida")
_NOT_MEASURED = frozenset(
    words_of(
        "weight weights coef coeff coefficient lambda factor alpha beta gamma max min minimum maximum best lowest "
        "thresh threshold window interval freq frequency every type fn func init initial power decay warmup mult "
        "multiplier ratio count num number std var patience tolerance margin eps start steps epochs iters target prev "
        "previous delta diff change changed improved decreased increased ppl acc accuracy mask id size dim percent "
        "pct use nan inf smoothing packet estimated"
    )
)
_GRADIENT = frozenset(words_of("grad grads gradient gradients g"))
_BARE_NORMS = ("norm", "total norm", "global norm", "gn", "grdn", "grad", "梯度范数")
_STEP_TIME = re.compile(
    r"(?:(?:train|training|avg|average|mean) )*"
    r"(?:(?:step|iter|iteration|batch|it) (?:time|timing|cost|duration|avg)(?: in s)?"
    r"|(?:elapsed )?(?:time|s|sec|secs|seconds|ms) (?:per )?(?:step|iter|iteration|batch|it)"
    r"|time|took|dt)(?: m?s)?"
)
_THROUGHPUT = re.compile(r"/ ?s(?:ec)?\b|per[ _]?s(?:ec(?:ond)?)?(?![a-z])|throughput|(?<![a-z])[wtiuf]ps$")
_DATA_TIME = re.compile(r"(?:train )?(?:data|loader|dataloader|data load(?:ing)?|reader)(?: time| cost)?(?: m?s)?")
_ADVERSARIAL = frozenset(
    words_of("d g disc discriminator dis gen generator adv gan fake errd errg critic actor policy reward pg vf q qf td")
)


def is_loss(name: str) -> bool:
    """Whether this names a training or validation loss."""
    return role_of(name) in (Role.LOSS, Role.VAL_LOSS)


def is_data_time(name: str) -> bool:
    """Whether this names the time that a step waited for its data."""
    return bool(_DATA_TIME.fullmatch(" ".join(words_of(name))))


def is_adversarial(name: str) -> bool:
    """Whether this is a loss of a GAN or of reinforcement learning, which need not fall while all is well."""
    words = words_of(name)
    return not _ADVERSARIAL.isdisjoint(words) or words[-2:] == ["value", "loss"]


def role_of(name: str) -> Role:
    """Returns the role that the user gave to this metric, or else the one that its name suggests."""
    if isinstance(name, MetricName) and name.role:
        return Role.VAL_LOSS if name.validation and name.role is Role.LOSS else name.role
    return _role_by_words(name)


@lru_cache(maxsize=8192)
def _role_by_words(name: str) -> Role:
    """Returns the role of the first test that the name passes."""
    ordered = words_of(name)
    words, joined = set(ordered), " ".join(ordered)
    if _STEP_TIME.fullmatch(joined):
        return Role.STEP_TIME
    if _THROUGHPUT.search(name.lower()):
        return Role.OTHER if names_validation(name) else Role.THROUGHPUT
    if (words & _NOT_MEASURED and not _is_term_of_loss(ordered)) or "time" in words:
        return Role.OTHER
    if words & {"scale", "scaler", "lossscale"}:
        is_scaler = words & {"loss", "amp", "scaler", "lossscale", "fp"} or words & _GRADIENT
        return Role.LOSS_SCALE if is_scaler and "lr" not in words else Role.OTHER
    if words & {"gnorm", "gradnorm"} or joined in _BARE_NORMS or name.strip("|") == "g" != name:
        return Role.GRAD_NORM
    if "norm" in words and words & _GRADIENT:
        return Role.OTHER if words & {"clip", "param", "weight"} and "before" not in words else Role.GRAD_NORM
    if _names_loss(name, ordered):
        return Role.VAL_LOSS if names_validation(name) else Role.LOSS
    if words & {"lr", "lrate", "learningrate", "学习率"} or "learning rate" in joined or joined == "l r":
        return Role.LR
    return Role.OTHER


def _is_term_of_loss(words: list[str]) -> bool:
    """Whether a name that sounds like a setting is a term of a loss, as `loss_mask` is and `loss_weight` is not."""
    return "loss" in words and set(words) & _NOT_MEASURED <= {"mask", "id", "size", "dim", "margin", "var", "diff"}


def _names_loss(name: str, words: list[str]) -> bool:
    """Whether the name holds one of the usual words for a loss."""
    if "lost" in words and not set(words) & (TRAINING_WORDS | VALIDATION_WORDS):
        return False
    if not _LOSS.isdisjoint(words) or any(mark in name.lower() for mark in _FOREIGN_LOSS):
        return True
    # Image restoration code calls its terms `l_pix` and `l_g_gan`.
    if any(word.endswith("loss") and word != "gloss" for word in words) or re.fullmatch(r"[lL]_(?!r$)[a-z_]+", name):
        return True
    rest = [word for word in words if word not in VALIDATION_WORDS | TRAINING_WORDS | {"avg", "average", "mean"}]
    return rest in (["cost"], ["err", "d"], ["err", "g"], ["cross", "entropy"], ["objective"]) or name == "L"
