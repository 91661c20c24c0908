"""Reads `name: value` pairs and counters out of free text. All digits count alike."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from logdoctor.ingest.records import Span
from logdoctor.model.names import MetricName, names_training, names_validation, words_of
from logdoctor.model.vocabulary import COUNTERS, NUMBER, TEXT_FIELDS, Role
from logdoctor.parsing.roles import role_of
from logdoctor.parsing.rows import Annotation, Aspect

_ASSIGNED = "_assigned"
"""Marks a line that is `name = value` and no more, as source code is."""
_UNNAMED = "_unnamed"
"""The last whole number before the readings that has no name. It may be the step."""

_TENSOR_TAIL = r"(?:\]?(?:,[ ]\w{1,12}=(?:\(\)|[^,()]{1,60})){0,3}\))"
_THOUSANDS = r"\d{1,3}(?:,\d{3}){1,6}+"
_TOKEN = re.compile(
    rf"""
    (?P<ignored>
        \d{{2,4}}[-/]\d\d[-/]\d\d(?:\d\d)?(?![\d/]) | \d\d[-/]\d\d(?=[ ]\d\d:\d\d)
      | \d{{1,4}}:\d\d(?::\d\d(?:[.,]\d++)?)?(?![\d.]) | \d++(?:\.\d++){{2,9}}
      | (?<![^ ,'"\[(])[^ ,'"\[(]{{1,200}}?\.(?:(?:py|cpp|cc):\d++|ckpt|pth?|h(?:df)?\d|keras|safetensors|pkl)(?!\w)
      | (?<![\w.])[a-z_]++(?:\.[a-z_]++){{1,9}}(?<!step|iter|poch|loss):\d++(?=[,\]]|[ ]-))
    | (?P<value>{_THOUSANDS}(?![\d,]|\.\d++,\d)(?:\.\d++)?|(?>{NUMBER})|nan(?=[A-Z][a-z]))
      (?!_|(?<=[A-Za-z])[-/](?!nan)[A-Za-z_]++(?![ ]?[:=]))
      (?:(?:[ ]?/[ ]?|[ ]of[ ])(?:(?P<total>{_THOUSANDS}|\d++)(?![.\d]\d)|(?P<second>(?>{NUMBER}))))?
      (?:[ ]?(?P<unit>[A-Za-z]{{1,10}}/(?:s|sec|it|step|iter|batch)|ms|s|secs?|seconds|min|(?<![ ])[hm]
          |[KMGT]i?[Bb]|[kKMG%]
          |(?:training[ ])?(?:steps|iterations|iters|batches|epochs|updates)(?=[,:]|[ ][a-z(])
          |(?:st|nd|rd|-?th)[ ](?:step|iteration|iter|batch|epoch)|[步轮](?![数次]))
          (?![A-Za-z_]|[ ]?=|(?<=[ ][A-Z]):))?
      (?P<tensor>{_TENSOR_TAIL})?
      (?:[ ]?\([ ]?(?:tensor\()?(?P<mean>(?>{NUMBER})){_TENSOR_TAIL}?\))?
    | (?:E|S|[Ee]p(?:och)?|[Ss]tep|[Ii]ter|[Bb]atch|[Ll]oss(?=\d++\.\d))(?=\d++(?![\w-]))
    | [A-Za-z_][A-Za-z0-9_]*+(?:[-./@%]++[A-Za-z0-9_]++)*+
    | \d++
    """,
    re.VERBOSE,
)
_SEPARATOR = re.compile(
    r"""(?:\.item\(\))?(?:(?P<quoted>['"],)|['"\]*]{0,2})[ ]?
    (?P<sign>[:=：]{1,2}|(?<=[ ])(?:is|was|of)(?=[ :])[ ]?:?|-?->|→|(?<=[ ])-(?=[ ]))?[ ]?
    (?:(?:tf\.Tensor|tensor|Tensor|np\.float\d\d|(?:Device)?[aA]rray)\()?[\[('"#]{0,2}[ ]?$""",
    re.VERBOSE,
)
_BOXED = re.compile(r"\| (?P<name>[^|]{1,60}) \| ")
_WORD = r"[^\W\d][\w./@%+-]*+"
_NAME = re.compile(
    rf"(?:{_WORD}[ ](?:\([a-z ]{{3,20}}\)[ ](?=at[ ]))?){{0,6}}{_WORD}(?:[ ]?\([\w/ ]{{1,15}}\))?$|\|+g(?:rad)?\|+$"
)
_PREAMBLE = re.compile(r"^.*(?:\b(?:INFO|DEBUG|WARNING|WARN|ERROR|None|[Tt]he|and|with)|\.py|\.\.|[a-z]{4}\.) ")
_COUNTER = re.compile(
    r"""(?ix)(?:^|(?P<subject>.*?)[ ]|train(?:ing|er)?[_/.]?|val(?:id)?_|eval_|cur(?:rent)?_|(?<=^)time/|-?th[ ])(?:
      (?P<global>global[ _-]?(?:step|iter)(?:s|ation|/max_steps)?|num[ _]updates|total[ _](?:it(?:er)?|timesteps)
        |g_?step|current_steps|_step|up\.)
    | (?P<step>steps?|iter(?:s|ations?)?|itr?|updates?|(?-i:^S)|训练次数|迭代(?:次数)?|步数?|ステップ)
    | (?P<batch>(?:mini[ -]?)?batch(?:es)?|批次)
    | (?P<epoch>epochs?|episode|tick|ep\.?|e|轮[次数]?|エポック|[ée]poca)
    | (?P<rank>rank)
    )(?:[ _](?:idx|id|num|no|number))?$"""
)
_NOT_COUNTING = frozenset(
    words_of("per of max maximum warmup skipped nan every accumulation total best last local micro")
)
_PROSE = frozenset(
    words_of(
        "i my me we our you your it its but because why how what when if should would could seems becomes became "
        "goes went gets got around about than this that there which then so very always still anyone"
    )
)
_THIS_COUNT = re.compile(r"this (?=epoch|batch|step|iter)")
_CONTEXT = re.compile(
    r"(?i)(?:^|[ \[(|:=*'\"-])(?:(?P<train>train(?:ing)?)|val(?:id(?:at(?:ion|ing|e))?)?|eval(?:uat(?:ion|ing|e))?"
    r"|test(?:ing)?|dev|(?-i:CV)|saving dict)(?=$|[ :\])|,'\"]|\. )"
)
_BOTH_SPLITS = re.compile(r"(?i)(train(?:ing)?) ?/ ?(val\w*|test|dev)")
_ARITHMETIC = re.compile(r"[ ]?[*+/][ ]?[A-Za-z(]|[A-DF-Za-df-z]")
_PART_OF_A_WORD = re.compile(r",\d|-[A-Za-z]| - [a-z_.]+$")
_ASSIGNMENT = re.compile(r"(?:# )?[\w.]+ = ")
_END_OF_STATEMENT = re.compile(r"[,;]?(?:$| #)")
_ANOTHER_VALUE = re.compile(r":? (?:-?\d{1,9}\.\d|nan|inf\b)")
_SHARE = re.compile(r" ?\( ?[\d.]+%\)")
_MORE_COUNTERS = re.compile(r"\] ?\[ ?\d+ ?/|, ?\d+\]|: ?\d+/\d+\]|\|\d+\|")
_GAP_WIDTH = 90
_LINKS = ("at", "after", "for", "in", "on", "of", "@")
_TIME_UNITS = ("s", "ms", "sec", "secs", "seconds", "min", "m", "h")
_TOTALS = {"step": "total", "batch": "batches", "epoch": "epochs"}


class Pairs(NamedTuple):
    start: int
    numbers: dict[str, Span]
    names: list[Span]
    """Where the names stand, since digits in them tell series apart."""
    stray_words: int
    """Words that belong to no pair."""


class _Gap(NamedTuple):
    """The text between two values."""

    text: str
    name: str
    name_start: int
    signed: bool
    validation: bool | None
    stray_words: int
    prose: bool


class _Identity(NamedTuple):
    name: str = ""
    counter: str = ""
    """The kind of counter, if it is one."""
    awaited: str = ""
    """The name of the next value, as in `loss at step 10: 0.4`."""


class _Count(NamedTuple):
    kind: str
    value: Span
    total: Span | None


@lru_cache(maxsize=16384)
def _read_gap(gap: str) -> _Gap:
    if boxed := _BOXED.fullmatch(gap):
        return _Gap(gap, boxed["name"], boxed.start("name"), True, None, 0, False)
    separator = _SEPARATOR.search(gap, max(len(gap) - 32, 0))
    end = separator.start() if separator else len(gap)
    found = _NAME.search(gap, 0, end)
    name = _PREAMBLE.sub("", found.group()) if found else ""
    start = end - len(name)
    validation = None
    for context in _CONTEXT.finditer(gap):
        validation = not context["train"]
    words = _THIS_COUNT.sub("", gap.lower()).replace(",", " ").split()
    # A last `it` is the iteration.
    prose = not _PROSE.isdisjoint(words[:-1] if words[-1:] in (["it"], ["i"]) else words)
    prose |= words[-1:] == ["to"] and len(words) > 2
    stray = sum(word.isalpha() for word in gap[:start].split())
    return _Gap(gap, name, start, bool(separator and separator["sign"]), validation, stray, prose)


@lru_cache(maxsize=8192)
def counter_of(name: str) -> tuple[str, str] | None:
    """The kind of counter that a name stands for, and the words before it, as in `loss at step`."""
    found = _COUNTER.match(name)
    if not found or not found.lastgroup:
        return None
    subject = found["subject"] or ""
    last = words_of(subject)[-1:]
    is_dated = last == ["of"] and (_is_loss(subject) or bool({"end", "start"} & set(words_of(subject))))
    if last and last[0] in _NOT_COUNTING and not is_dated:
        return None
    return found.lastgroup, subject


def _is_loss(name: str) -> bool:
    return role_of(name) in (Role.LOSS, Role.VAL_LOSS)


class _Row:
    def __init__(self, start: int) -> None:
        self.start = start
        self.numbers: dict[str, Span] = {}
        self.marks: dict[str, Span] = {}
        self.names: list[Span] = []
        self.counters: dict[str, _Count] = {}
        self.stray_words = 0
        self.prose = False

    def counts(self, *kinds: str) -> bool:
        return any(count.kind in kinds for count in self.counters.values())

    def finish(self) -> Pairs:
        """Of several counters of steps, the most global one is the step and another is the batch."""
        if self.counts("batch") and "[batch]" not in self.counters:
            self.counters.pop("[step]", None)  # beside a named batch, `(0/4)` is more often the rank
        steps = sorted(
            (item for item in self.counters.items() if item[1].kind in ("global", "step")),
            key=lambda item: (item[1].kind != "global", bool(item[1].total), "step" not in item[0].lower()),
        )
        chosen = {count.kind: count for count in self.counters.values() if count.kind in ("epoch", "batch", "rank")}
        for kind, (_, count) in zip(("step", "batch"), steps, strict=False):
            chosen.setdefault(kind, count)
        numbers = {kind: count.value for kind, count in chosen.items()}
        numbers |= {_TOTALS[kind]: count.total for kind, count in chosen.items() if count.total and kind in _TOTALS}
        numbers |= self.numbers | (self.marks if self.numbers else {})
        return Pairs(self.start, {} if self.prose else numbers, self.names, self.stray_words)


def read_pairs(text: str, start: int, stop: int) -> Iterator[Pairs]:
    """One result per run of distinct names: a paste that lost its newlines holds many."""
    row = _Row(start)
    validation, awaited, done = False, "", start
    for token in _TOKEN.finditer(text, start, stop):
        if token["value"] is None:
            done = token.end() if token["ignored"] else done
            continue
        gap_start = max(done, token.start() - _GAP_WIDTH)
        gap = _read_gap(text[gap_start : token.start()])
        done = token.end()
        name_span = (gap_start + gap.name_start, gap_start + gap.name_start + len(gap.name))
        name, counter, awaited = _identify(token, gap, row, awaited)
        validation = validation if gap.validation is None else gap.validation
        values = {} if counter or not name or not _stands_alone(token, stop) else _values(token, name, validation)
        if name in row.counters if counter else not row.numbers.keys().isdisjoint(values):
            yield row.finish()
            row = _Row(name_span[0])
        row.stray_words += gap.stray_words
        row.prose |= gap.prose or text.startswith("?", done)
        if counter:
            row.counters[name] = _Count(counter, token.span("value"), token.span("total") if token["total"] else None)
        elif values:
            row.numbers |= values
            row.names.append(name_span)
            if gap_start == start and _ASSIGNMENT.fullmatch(gap.text) and _END_OF_STATEMENT.match(text, done, stop):
                row.marks[_ASSIGNED] = token.span("value")
        elif token["value"].isdigit() and not (token["unit"] or token["total"] or row.numbers):
            row.marks[_UNNAMED] = token.span("value")
    # Words after a counter and its values are someone's remark on a real line.
    is_remark = bool(row.counters and row.numbers) and not row.stray_words
    row.stray_words += sum(word.isalpha() for word in text[done : min(stop, done + 400)].split())
    row.prose |= not is_remark and not _PROSE.isdisjoint(text[done : min(stop, done + 60)].lower().split())
    yield row.finish()


def _stands_alone(token: re.Match[str], stop: int) -> bool:
    """False for a number in a formula or a word, such as `0.5 * loss` and `10-fold`."""
    text, end = token.string, token.end()
    if token["unit"] or token["mean"] or token["tensor"]:
        return True
    if token["value"].isdigit():
        return not _ARITHMETIC.match(text, end, stop) and not _PART_OF_A_WORD.match(text, end, min(stop, end + 40))
    # A lost newline glues the next line's first word to a decimal, as in `0.41Epoch`.
    return not _ARITHMETIC.match(text, end, stop) or text[end].isupper()


def _identify(token: re.Match[str], gap: _Gap, row: _Row, awaited: str) -> _Identity:
    unit, whole = token["unit"] or "", token["value"].replace(",", "").removesuffix(".").isdigit()
    if "/" in unit and not (gap.signed and role_of(gap.name) in (Role.STEP_TIME, Role.THROUGHPUT)):
        return _Identity(unit)
    by_unit = counter_of(unit) if unit not in _TIME_UNITS and not gap.signed else None
    if counter := counter_of(gap.name) or by_unit:
        kind, words = counter
        if _is_loss(words) and not whole:
            return _Identity(gap.name)  # `loss for this epoch: 0.4`
        # Some trainers print a step as `199.0` or `1.2e+03`, and an epoch as a fraction.
        rounded = gap.signed and "step" in gap.name and re.fullmatch(r"\d+\.\d|\d[\d.]{0,9}e\+\d+", token["value"])
        if (unit and not by_unit) or not (whole or rounded or (kind == "epoch" and token["value"][-1].isdigit())):
            return _Identity()
        subject, _, link = words.rpartition(" ")
        awaited = subject if link in _LINKS and role_of(subject) is not Role.OTHER else awaited
        return _Identity(gap.name or unit, kind, awaited)
    if awaited and not gap.name:
        return _Identity(awaited)
    if not gap.name and "LossBackward" in (token["tensor"] or ""):
        return _Identity("loss")
    is_phase = gap.validation is not None and len(words_of(gap.name)) == 1
    is_bracketed = gap.text.rstrip().endswith("[") and role_of(gap.name) is Role.OTHER
    if whole and not unit and (not gap.name or is_phase or is_bracketed or (token["total"] and not gap.signed)):
        return _unnamed_counter(token, row, gap.text)
    if whole and not gap.signed and _is_loss(gap.name):
        if _ANOTHER_VALUE.match(token.string, token.end()):
            # `Train loss 120 0.4`, unless the name is a whole header row.
            return _Identity("[step]", "step", gap.name) if gap.name.lower().count("loss") < 2 else _Identity()
        if not _is_loss(gap.name.rpartition(" ")[2]):
            return _Identity()  # `loss has risen 3 times`
    # `loss train: 0.4, val: 0.5`
    previous = next(reversed(row.numbers), "")
    if is_phase and gap.validation and names_training(previous) and role_of(previous) is Role.LOSS:
        return _Identity(f"{gap.name} loss")
    return _Identity(gap.name)


def _unnamed_counter(token: re.Match[str], row: _Row, between: str) -> _Identity:
    """`[2/10][150/938]`, `Epoch 3 (8/80)`, `[2, 150]`, and a `150/938` that ends the line."""
    text, end = token.string, token.end()
    has_epoch = row.counts("epoch")
    if row.numbers:
        ends_line = token["total"] and end == len(text) and not row.counts("global", "step", "batch")
        return _Identity("[step]", "step") if ends_line else _Identity()
    # PyTorch's examples count samples here, not batches.
    if _SHARE.match(text, end, end + 12):
        return _Identity()
    opens = "[" in between[-2:] or token.start() == row.start
    if not has_epoch and opens and _MORE_COUNTERS.match(text, end, end + 24):
        return _Identity("[epoch]", "epoch")
    if has_epoch and between == "|":
        return _Identity("[step]", "step")
    if has_epoch and (token["total"] or between.strip() in (",", "][", "] [")):
        return _Identity("[batch]", "batch")
    if token["total"] or (not between.strip() and not row.counters and token.start() == row.start):
        return _Identity("[step]", "step")
    return _Identity()


def _values(token: re.Match[str], name: str, validation: bool) -> dict[str, Span]:
    """The columns that a value fills: its own, its mean's, or two for `train/val loss: 0.4/0.5`."""
    if token["second"] and _BOTH_SPLITS.search(name):
        first, second = (_BOTH_SPLITS.sub(split, name) for split in (r"\1", r"\2"))
        return {first: token.span("value"), second: token.span("second")}
    column = _column_name(name, token["unit"], validation)
    return {column: token.span("value")} | (
        {Annotation(column, Aspect.MEAN): token.span("mean")} if token["mean"] else {}
    )


@lru_cache(maxsize=8192)
def _column_name(name: str, unit: str | None, validation: bool) -> str:
    role = role_of(name)
    if unit == "ms" and role is Role.STEP_TIME and "ms" not in name:
        name += " (ms)"
    elif unit in ("min", "m", "h") and role is Role.STEP_TIME:
        name += " so far"
    elif unit in _TIME_UNITS and role is Role.LOSS:
        name += " time"
    if name in COUNTERS | TEXT_FIELDS or name.startswith("_"):
        name = f"[{name}]"
    has_split = names_validation(name) or names_training(name) or role in (Role.LR, Role.GRAD_NORM)
    return MetricName(name, validation=True) if validation and not has_split else name
