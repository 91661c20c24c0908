"""Reads `name: value` pairs and counters out of free text. All digits count alike."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from logdoctor.ingest.records import Span
from logdoctor.parsing.roles import names_validation, role_of, words_of
from logdoctor.parsing.rows import MEAN, VALIDATION
from logdoctor.parsing.vocabulary import COUNTERS, NUMBER, TEXT_FIELDS, Role

_TENSOR_TAIL = r"(?:\]?(?:, \w{1,12}=[^,()]{1,60}){0,3}\))"
_TOKEN = re.compile(
    rf"""
    (?P<clock>\d{{2,4}}[-/]\d\d[-/]\d\d(?![\d/])|\d{{1,4}}:\d\d(?::\d\d(?:[.,]\d+)?)?(?![\d.])|\d+(?:\.\d+){{2,9}})
    | (?P<value>\d{{1,3}}(?:,\d{{3}})++(?![\d,]|\.\d+,\d)(?:\.\d+)?|{NUMBER})(?![\d_]|-[A-Za-z]|(?<=[A-Za-z])[-/][\w])
      (?:(?:[ ]?/[ ]?|[ ]of[ ])(?P<total>\d{{1,3}}(?:,\d{{3}})++|\d++)(?![.\d]\d))?
      (?:[ ]?(?P<unit>[A-Za-z]{{1,10}}/(?:s|sec|it|step|iter|batch)|ms|s|secs?|seconds|min|[KMGT]i?B|[kKMG%]
          |(?:steps|iterations|iters|batches|epochs|updates)(?=[,:]|[ ][a-z(]))(?![A-Za-z_]|[ ]?=|(?<=[ ][A-Z]):))?
      {_TENSOR_TAIL}?
      (?:[ ]?\([ ]?(?:tensor\()?(?P<mean>{NUMBER}){_TENSOR_TAIL}?\))?
    | (?P<word>[A-Za-z_][A-Za-z0-9_]*+(?:[-./@%]++[A-Za-z0-9_]++)*+)
    """,
    re.VERBOSE,
)
_SEPARATOR = re.compile(
    r"""['"\]*]{0,2}[ ]?(?P<sign>[:=：]{1,2}|(?<=[ ])(?:is|was|of)(?=[ :])[ ]?:?|-?->|(?<=[ ])-(?=[ ]))?[ ]?
    (?:(?:tf\.Tensor|tensor|Tensor|np\.float\d\d|[aA]rray)\()?[\[('"#]{0,2}[ ]?$""",
    re.VERBOSE,
)
_NAME = re.compile(r"(?:[^\W\d][\w./@%+-]*+[ ]){0,6}[^\W\d][\w./@%+-]*+(?:[ ]?\([\w/ ]{1,15}\))?$")
_PREAMBLE = re.compile(r"^.*(?:\b(?:INFO|DEBUG|WARNING|WARN|ERROR|None|[Tt]he|and|with)|\.py|\.\.|[a-z]\.) ")
_COUNTER = re.compile(
    r"""(?ix)(?:^|(?P<subject>.*?)[ ]|train(?:ing|er)?[_/.]?|val(?:id)?_|eval_|cur(?:rent)?_)(?:
      (?P<global>global[ _-]?(?:step|iter)(?:s|ation|/max_steps)?|num[ _]updates|total[ _]it(?:er)?|gstep|current_steps|_step)
    | (?P<step>steps?|iter(?:s|ations?)?|itr?|updates?|训练次数|迭代|步数)
    | (?P<batch>(?:mini[ -]?)?batch(?:es)?)
    | (?P<epoch>epochs?|ep|e|轮次?)
    | (?P<rank>rank)
    )(?:[ _](?:idx|id|num|no|number))?$"""
)
_NOT_COUNTING = frozenset(
    "per of max maximum warmup skipped nan every accumulation total best last local micro".split()
)
_PROSE = frozenset(
    "i my me we our you your it its but because why how what when if should would could seems becomes became "
    "goes went gets got around about than this that there which then so very always still".split()
)
_CONTEXT = re.compile(
    r"(?i)(?:^|[ \[(|:=*'\"-])(?:(?P<train>train(?:ing)?)|val(?:id(?:at(?:ion|ing|e))?)?|eval(?:uat(?:ion|ing|e))?"
    r"|test(?:ing)?|dev)(?=$|[ :\])|,'\"])"
)
_ARITHMETIC = re.compile(r"[ ]?[*+/][ ]?[A-Za-z(]|,\d|[A-DF-Za-df-z]")
_GAP_WIDTH = 90
_RATE_WORDS = ("at", "after", "for", "in", "on", "@")


class Pairs(NamedTuple):
    start: int
    numbers: dict[str, Span]
    names: list[Span]
    """Where the names stand, since digits in them tell series apart."""
    stray_words: int
    """Words that belong to no pair."""


class _Gap(NamedTuple):
    """The text between two values."""

    name: str
    name_start: int
    signed: bool
    validation: bool | None
    stray_words: int
    prose: bool


@lru_cache(maxsize=16384)
def _read_gap(gap: str) -> _Gap:
    separator = _SEPARATOR.search(gap, max(len(gap) - 24, 0))
    end = separator.start() if separator else len(gap)
    found = _NAME.search(gap, 0, end)
    name = _PREAMBLE.sub("", found.group()) if found else ""
    start = end - len(name)
    validation = None
    for context in _CONTEXT.finditer(gap):
        validation = not context["train"]
    words = gap.lower().replace(",", " ").split()
    prose = not _PROSE.isdisjoint(words[:-1]) or (words[-1:] == ["to"] and len(words) > 2)
    stray = sum(word.isalpha() for word in gap[:start].split())
    return _Gap(name, start, bool(separator and separator["sign"]), validation, stray, prose)


@lru_cache(maxsize=8192)
def counter_of(name: str) -> tuple[str, str] | None:
    """The kind of counter that a name stands for, and the words before it, as in `loss at step`."""
    found = _COUNTER.match(name)
    if not found or not found.lastgroup:
        return None
    subject = found["subject"] or ""
    last = words_of(subject)[-1:]
    if last and last[0] in _NOT_COUNTING and not (last[0] == "of" and "end" in words_of(subject)):
        return None
    return found.lastgroup, subject


class _Row:
    def __init__(self, start: int) -> None:
        self.start = start
        self.numbers: dict[str, Span] = {}
        self.names: list[Span] = []
        self.counters: dict[str, tuple[str, Span, Span | None]] = {}
        self.stray_words = 0
        self.prose = False

    def finish(self) -> Pairs:
        """Of several counters of steps, the global one is the step and another is the batch."""
        counters = list(self.counters.values())
        steps = sorted(
            (c for c in counters if c[0] in ("global", "step")), key=lambda c: (c[0] != "global", bool(c[2]))
        )
        chosen = {kind: (value, total) for kind, value, total in counters if kind in ("epoch", "batch", "rank")}
        for kind, (_, value, total) in zip(("step", "batch"), steps, strict=False):
            chosen.setdefault(kind, (value, total))
        numbers = {}
        for kind, (value, total) in chosen.items():
            numbers[kind] = value
            if total and kind != "rank":
                numbers[{"step": "total", "batch": "batches", "epoch": "epochs"}[kind]] = total
        return Pairs(self.start, {} if self.prose else numbers | self.numbers, self.names, self.stray_words)


def read_pairs(text: str, start: int, stop: int) -> Iterator[Pairs]:
    """One result per run of distinct names: a paste that lost its newlines holds many."""
    row = _Row(start)
    validation, awaited, done = False, "", start
    for token in _TOKEN.finditer(text, start, stop):
        if token["value"] is None:
            done = token.end() if token["clock"] else done
            continue
        gap_start = max(done, token.start() - _GAP_WIDTH)
        gap = _read_gap(text[gap_start : token.start()])
        done = token.end()
        name_span = (gap_start + gap.name_start, gap_start + gap.name_start + len(gap.name))
        name, counter, subject = _identify(token, gap, row, awaited, text[gap_start : token.start()])
        awaited = subject
        now_validation = validation if gap.validation is None else gap.validation
        if name and not counter:
            name = _column_name(name, token["unit"], now_validation)
        if name in (row.counters if counter else row.numbers):
            yield row.finish()
            row = _Row(name_span[0])
        validation = now_validation
        row.stray_words += gap.stray_words
        row.prose |= gap.prose or text.startswith("?", done)
        if counter:
            if token["unit"] not in ("k", "K", "M", "%") and token["value"][-1].isdigit():
                row.counters[name] = (counter, token.span("value"), token.span("total") if token["total"] else None)
        elif name and (
            token["unit"] or token["mean"] or not _ARITHMETIC.match(text, done, stop) or _glued(token, text)
        ):
            row.numbers[name] = token.span("value")
            row.names.append(name_span)
            if token["mean"]:
                row.numbers[name + MEAN] = token.span("mean")
    row.stray_words += sum(word.isalpha() for word in text[done : min(stop, done + 400)].split())
    row.prose |= not _PROSE.isdisjoint(text[done : min(stop, done + 60)].lower().split())
    yield row.finish()


def _glued(token: re.Match[str], text: str) -> bool:
    """Whether the next line's first word follows a decimal directly, as in `0.41Epoch`."""
    return "." in token["value"] and text[token.end()].isupper()


def _identify(token: re.Match[str], gap: _Gap, row: _Row, awaited: str, between: str) -> tuple[str, str, str]:
    """The value's name, the kind of counter that it is if any, and the name that the next value will take."""
    unit, whole = token["unit"] or "", token["value"].replace(",", "").isdigit()
    # Some trainers print a step as `199.0`.
    whole = whole or bool(gap.signed and re.fullmatch(r"\d+\.\d", token["value"]) and "step" in gap.name)
    if "/" in unit and not (gap.signed and role_of(gap.name) in (Role.STEP_TIME, Role.THROUGHPUT)):
        return unit, "", ""
    counter = counter_of(gap.name) or (counter_of(unit) if len(unit) > 4 and not gap.signed else None)
    if counter and (whole or counter[0] == "epoch"):
        subject, _, link = counter[1].rpartition(" ")
        return gap.name or unit, counter[0], subject if link in _RATE_WORDS and role_of(subject) != Role.OTHER else ""
    if awaited and not gap.name:
        return awaited, "", ""
    is_phase = gap.validation is not None and len(words_of(gap.name)) == 1
    is_bracketed = between.rstrip().endswith("[") and role_of(gap.name) is Role.OTHER
    if whole and (not gap.name or is_phase or is_bracketed or (token["total"] and not gap.signed)) and not row.numbers:
        return _unnamed_counter(token, row, between)
    return ("" if counter else gap.name), "", ""


def _unnamed_counter(token: re.Match[str], row: _Row, between: str) -> tuple[str, str, str]:
    """`[2/10][150/938]`, `Epoch 3 (8/80)` and `[2, 150]`."""
    text, end = token.string, token.end()
    has_epoch = any(kind == "epoch" for kind, _, _ in row.counters.values())
    # PyTorch's examples count samples here, not batches.
    if re.compile(r" ?\( ?[\d.]+%\)").match(text, end):
        return "", "", ""
    if not has_epoch and "[" in between[-2:] and re.compile(r"\] ?\[ ?\d+ ?/|, ?\d+\]").match(text, end):
        return "[epoch]", "epoch", ""
    if has_epoch and (token["total"] or between.strip() in (",", "][", "] [")):
        return "[batch]", "batch", ""
    if token["total"] or (not between.strip() and not row.counters and token.start() == row.start):
        return "[step]", "step", ""
    return "", "", ""


def _column_name(name: str, unit: str | None, validation: bool) -> str:
    if unit == "ms" and role_of(name) == Role.STEP_TIME and "ms" not in name:
        name += " (ms)"
    elif unit in ("s", "ms", "sec", "secs", "seconds", "min") and role_of(name) == Role.LOSS:
        name += " time"
    if name in COUNTERS | TEXT_FIELDS or name.startswith("_"):
        name = f"[{name}]"
    return VALIDATION + name if validation and not names_validation(name) and not _names_training(name) else name


def _names_training(name: str) -> bool:
    return not {"train", "training"}.isdisjoint(words_of(name)) or role_of(name) in (Role.LR, Role.GRAD_NORM)
