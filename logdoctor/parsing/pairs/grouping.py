"""Puts named values into rows."""

import re
from collections.abc import Iterator
from functools import lru_cache

from logdoctor.ingest.records import Span
from logdoctor.model.names import MetricName, names_training, names_validation
from logdoctor.model.vocabulary import LineFact, Role
from logdoctor.parsing.pairs.naming import name_value
from logdoctor.parsing.pairs.row import Count, Row
from logdoctor.parsing.pairs.tokens import PROSE_WORDS, Value, count_words, tokenise
from logdoctor.parsing.roles import role_of
from logdoctor.parsing.rows import Annotation, Aspect, ColumnKey, is_reserved

_BOTH_SPLITS = re.compile(r"(?i)(train(?:ing)?) ?/ ?(val\w*|test|dev)")
_IN_A_FORMULA = re.compile(r"[ ]?[*+/][ ]?[A-Za-z(]|[A-DF-Za-df-z]")  # 0.5 * loss, 2x
_IN_A_WORD = re.compile(r",\d|-[A-Za-z]| - [a-z_.]{1,37}$")  # 1,5 or 10-fold or 1 - loss
_ASSIGNMENT = re.compile(r"(?:# )?[\w.]+ = ")
_END_OF_STATEMENT = re.compile(r"[,;]?(?:$| #)")
_LONG_TIME_UNITS = ("min", "m", "h")
_TIME_UNITS = ("s", "ms", "sec", "secs", "seconds", *_LONG_TIME_UNITS)
# How far past the last number to look for words, and for signs of a sentence.
_LONGEST_TAIL, _LONGEST_REMARK = 400, 60


def read_pairs(text: str, start: int, stop: int) -> Iterator[Row]:
    """Yields at least one row, and a new one whenever a name repeats: a paste that lost its newlines holds many."""
    values, tail_start = tokenise(text, start, stop)
    row, validation, announced = Row(start), False, ""
    for value in values:
        lead, match = value.lead, value.match
        name, counter, announced = name_value(value, row, announced)
        if lead.validation is not None:
            validation = lead.validation
        readings = _readings(value, name, validation) if name and not counter and _stands_alone(value, stop) else {}
        if (counter and name in row.counters) or not row.readings.keys().isdisjoint(readings):
            yield row
            row = Row(value.name_span[0])
        row.stray_words += lead.stray_words
        row.is_prose |= lead.is_prose or text.startswith("?", match.end())
        if counter:
            row.counters[name] = Count(counter, match.span("number"), match.span("total") if match["total"] else None)
        elif readings:
            row.readings |= readings
            row.names.append(value.name_span)
            if value.lead_start == start and _is_assignment(value, stop):
                row.facts[LineFact.ASSIGNED] = match.span("number")
        elif value.number.isdigit() and not (value.unit or match["total"] or row.readings):
            row.facts[LineFact.UNNAMED] = match.span("number")
    _add_tail(row, text[tail_start : min(stop, tail_start + _LONGEST_TAIL)])
    yield row


def _add_tail(row: Row, tail: str) -> None:
    """Counts the words after the last number. After a clean line with a counter, a sentence is only a remark."""
    is_clean = row.counters and row.readings and not row.stray_words
    if not is_clean and not PROSE_WORDS.isdisjoint(tail[:_LONGEST_REMARK].lower().split()):
        row.is_prose = True
    row.stray_words += count_words(tail)


def _is_assignment(value: Value, stop: int) -> bool:
    """Whether it is printed as `name = value`, with at most a comment after it."""
    match = value.match
    return bool(_ASSIGNMENT.fullmatch(value.lead.text) and _END_OF_STATEMENT.match(match.string, match.end(), stop))


def _stands_alone(value: Value, stop: int) -> bool:
    """Whether the number is no part of a formula or a word."""
    text, end = value.match.string, value.match.end()
    if value.unit or value.match["mean"] or value.match["closing"]:
        return True
    if value.number.isdigit():
        return not _IN_A_FORMULA.match(text, end, stop) and not _IN_A_WORD.match(text, end, stop)
    # A lost newline glues the next line's first word to a decimal, as in `0.41Train`.
    return not _IN_A_FORMULA.match(text, end, stop) or text[end].isupper()


def _readings(value: Value, name: str, validation: bool) -> dict[ColumnKey, Span]:
    """Returns the columns that a value fills: its own, its mean's, or two for `train/val loss: 0.4/0.5`."""
    match = value.match
    if match["second"] and _BOTH_SPLITS.search(name):
        return {
            _BOTH_SPLITS.sub(r"\1", name): match.span("number"),
            _BOTH_SPLITS.sub(r"\2", name): match.span("second"),
        }
    column = _column_name(name, value.unit, validation)
    if match["mean"]:
        return {column: match.span("number"), Annotation(column, Aspect.MEAN): match.span("mean")}
    return {column: match.span("number")}


@lru_cache(maxsize=8192)
def _column_name(name: str, unit: str, validation: bool) -> str:
    """Returns the name that reports show. It is made longer where the unit shows that it alone would mislead."""
    role = role_of(name)
    if role is Role.STEP_TIME and unit == "ms" and "ms" not in name:
        name += " (ms)"
    elif role is Role.STEP_TIME and unit in _LONG_TIME_UNITS:
        name += " so far"
    elif role is Role.LOSS and unit in _TIME_UNITS:
        name += " time"
    if is_reserved(name):
        name = f"[{name}]"
    has_own_split = names_validation(name) or names_training(name) or role in (Role.LR, Role.GRAD_NORM)
    return MetricName(name, validation=True) if validation and not has_own_split else name
