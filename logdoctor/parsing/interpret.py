"""Splits one source's matches by rank, and lets each parser say what they mean."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from logdoctor.parsing.api import Parser
from logdoctor.parsing.recognise import LABEL, PROCESS
from logdoctor.parsing.rows import Floats, Rows, Tables, columns, was_asked_for
from logdoctor.parsing.vocabulary import Marker, Readings


class Table(NamedTuple):
    parser: str
    rank: int | None
    rows: Rows


def interpret(matches: Mapping[str, Rows], parsers: Sequence[Parser], errors: list[str]) -> list[Table]:
    """A parser that raises is named in `errors`, and its tables are left out."""
    found: list[Table] = []
    for rank, tables in _by_rank(_with_ranks(matches)):
        for parser in sorted(parsers, key=lambda parser: parser.name):
            own = {key: rows for key, rows in tables.items() if key.partition(".")[0] == parser.name}
            if not own:
                continue
            try:
                results = list(_interpreted(parser, own, tables))
            except Exception as error:  # one parser's fault must not cost the diagnosis
                errors.append(f"The parser {parser.name} raised {type(error).__name__}: {error}")
                continue
            found += [Table(parser.name, rank, r) for r in results if len(r) and not isinstance(r.means, Marker)]
    return found


def _interpreted(parser: Parser, own: Mapping[str, Rows], tables: Mapping[str, Rows]) -> Iterator[Rows]:
    view = Tables(parser.name, tables, ((pattern.name, pattern.means) for pattern in parser.patterns))
    for rows in parser.interpret(view) if parser.interpret else ():
        if not isinstance(rows, Rows):
            raise TypeError(f"interpret gave {type(rows).__name__}, not Rows")
        yield rows
    yield from (rows for key, rows in own.items() if not was_asked_for(view, key))


def _with_ranks(matches: Mapping[str, Rows]) -> Mapping[str, Rows]:
    """A leading `3:` is a rank if few values recur, and a step if it keeps rising. Processes are numbered in order."""
    for field in (LABEL, PROCESS):
        marked = {key: rows for key, rows in matches.items() if field in columns(rows)}
        if not marked:
            continue
        labels = np.concatenate([columns(rows)[field].values for rows in marked.values()])
        distinct = np.unique(labels)
        counting = field == LABEL and any(map(_counts_steps, marked.values()))
        if counting or (field == LABEL and len(distinct) > 2 and len(distinct) > 0.7 * len(labels) and distinct[0] > 1):
            continue
        changed = {}
        for key, rows in marked.items():
            label = rows[field]
            if field == PROCESS:
                label = np.where(np.isnan(label), np.nan, np.searchsorted(distinct, label))
            changed[key] = rows.assign(rank=np.where(rows.has("rank"), rows["rank"], label)).drop(field)
        matches = {**matches, **changed}
    return matches


def _counts_steps(rows: Rows) -> bool:
    labels = columns(rows)[LABEL].values
    has_counter = any(counter in columns(rows) for counter in ("step", "batch", "epoch"))
    rising = len(labels) > 1 and (np.diff(labels) > 0).mean() > 0.95
    return isinstance(rows.means, Readings) and not has_counter and bool(rising)


def _by_rank(matches: Mapping[str, Rows]) -> Iterator[tuple[int | None, dict[str, Rows]]]:
    """Lines that name no rank go with the lowest rank that prints readings: often only some lines are tagged."""
    printing = [
        int(np.nanmin(rank))
        for rows in matches.values()
        if isinstance(rows.means, Readings) and "rank" in columns(rows) and (rank := _ranks_of(rows, np.nan)).size
        if not np.isnan(rank).all()
    ]
    unnamed = min(printing, default=-1)
    ranks: dict[int, dict[str, Rows]] = {}
    for key, rows in matches.items():
        if "rank" not in columns(rows):
            ranks.setdefault(unnamed, {})[key] = rows
            continue
        rank = _ranks_of(rows, unnamed)
        for value in np.unique(rank).tolist():
            ranks.setdefault(int(value), {})[key] = rows.where(rank == value)
    for value in sorted(ranks):
        yield None if value < 0 else value, ranks[value]


def _ranks_of(rows: Rows, unnamed: float) -> Floats:
    rank = rows["rank"]
    return np.where((rank >= 0) & (rank < 1e6), rank, unnamed)
