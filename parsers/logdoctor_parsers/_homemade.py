"""What the readers of home-made output share: roles that show in a column's values, where its name is not enough."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from logdoctor.plugin import Role, Rows, role_of

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_ERROR = re.compile(r"(?i)(?<![a-z])(?:err(?:or)?|rmse|mae)$")
_PERPLEXITY = re.compile(r"(?i)(?<![a-z])(?:ppl|perplexity)")
_VALIDATION = re.compile(r"(?i)(?<![a-z])(?:val|eval|test|dev(?![a-z]))")
_MAY_BE_UNDEFINED = re.compile(
    r"(?i)acc|prec|recall|score|auc|iou|corr|rew|return|best|m(?:in|ax)|time|eta\b|std|var|rat(?:e|io)|len|mem|/s"
    r"|(?<![a-z])(?:m?ap|ar|f|r|p|top)(?![a-z])|dice|sens|spec|kappa|pearson|spearman"
)
_LOSS_LIKE = re.compile(r"(?i)total|rec(?:on)?\b|recon|elbo|energy|crit|obj|reg\b|ppl|perplexity|(?<![a-z])kld?\b")
_ANY_TIME = re.compile(r"(?i)(?:train(?:ing)?[ _])?time(?: \(m?s\))?")
_NAMES_A_TOTAL = re.compile(r"(?i)(?:(?:train(?:ing)?|total|avg|average|mean|batch|step)[ _/.]?)*loss")


def any_of(rows: Rows, names: Iterable[str]) -> Mask:
    """True for the rows that have one of these fields."""
    found = np.zeros(len(rows), bool)
    for name in names:
        found |= rows.has(name)
    return found


def with_role(rows: Rows, *wanted: Role, roles: Mapping[str, Role] | None = None) -> Mask:
    """The rows that have a reading in one of these roles."""
    return any_of(rows, (name for name in rows.names if (roles or {}).get(name, role_of(name)) in wanted))


def implied_roles(rows: Rows) -> dict[str, Role]:
    """Returns the roles that values show and names do not, for rows that count steps or epochs."""
    losses = [name for name in rows.names if role_of(name) is Role.LOSS]
    has_total = any(_NAMES_A_TOTAL.fullmatch(name) for name in losses)
    # Beside losses that stay finite, a NaN is more often a score with nothing to count.
    stands_in = not losses
    roles: dict[str, Role] = {}
    for name in rows.names:
        if name.lower() == "scale":
            roles |= {name: Role.LOSS_SCALE} if _is_loss_scale(_values(rows, name)) else {}
        elif _ANY_TIME.fullmatch(name):
            roles |= {name: Role.OTHER} if _is_clock(_values(rows, name)) else {}
        elif not has_total and role_of(name) is Role.OTHER and not rows.is_validation(name):
            values = _values(rows, name)
            if not losses and _ERROR.search(name) and len(values) >= 3 and (values[np.isfinite(values)] % 1).any():
                roles[name] = Role.VAL_LOSS if _VALIDATION.search(name) else Role.LOSS
            elif _died(name, values) and (stands_in or _LOSS_LIKE.search(name)):
                roles[name] = Role.LOSS
    return roles


def _values(rows: Rows, name: str) -> Floats:
    """Returns a field's values in the rows that have it."""
    return rows[name][rows.has(name)]


def _is_clock(values: Floats) -> bool:
    """Whether a time nearly always rises, as the time since the start does and that of one step does not."""
    return bool(len(values) >= 5 and (values[1:] > values[:-1]).mean() > 0.85)


def _is_loss_scale(values: Floats) -> bool:
    """Whether most values are powers of two, and some are large."""
    scale = values[np.isfinite(values) & (values > 0)]
    return bool(len(scale) and scale.max() >= 128 and (np.abs(np.log2(scale) % 1 - 0.5) > 0.49).mean() > 0.5)


def _died(name: str, values: Floats) -> bool:
    """Whether a training value that should always be defined began finite and turned NaN for good."""
    if _VALIDATION.search(name) or (_MAY_BE_UNDEFINED.search(name) and not _PERPLEXITY.search(name)):
        return False
    finite = np.isfinite(values)
    return bool(finite[0] and np.isnan(values[-1]) and not (finite[1:] & ~finite[:-1]).any())
