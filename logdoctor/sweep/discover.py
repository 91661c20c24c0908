"""Finds the runs under folders and globs, and groups each one's files by name. docs/scan.md lists the rules."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from logdoctor.errors import InputError
from logdoctor.ingest.locate import Location, is_url, locate
from logdoctor.metricfiles import mlflow
from logdoctor.timeline.merging import RANK_IN_NAME

_SUFFIXES = re.compile(r"(?i)(?:\.(?:log|txt|out|err|stdout|stderr|csv|tsv|jsonl))*(?:\.(?:gz|bz2|xz|zst))?$")
_STREAM = re.compile(r"(?i)(?:^|[-_.])(?:stdout|stderr|out|err|error|output)(?=$|[-_.]\d)|(?<=\.)[oe](?=\d+$)")
_SIDE_FILE = re.compile(
    r"(?:events\.out\.tfevents|trainer_state\.json|metrics\.(?:csv|jsonl)|results\.csv|trainer_log\.jsonl|nvlog\.json)"
)
_CHECKPOINT_FOLDER = re.compile(r"[/\\]checkpoint-(\d+)$")
_LOG_NAME = re.compile(r"(?i)\.(?:log|out|err)(?:\.\w+)?$|tfevents")

_Key = tuple[str, str]


class Run(NamedTuple):
    files: tuple[str, ...]
    expected: bool
    """Named by the user or named like a log. Any other file that turns out to hold no run is passed over."""


def find_runs(paths: Sequence[str], on_error: Callable[[str, str], None]) -> list[Run]:
    found: dict[str, Location] = {}
    for path in paths:
        try:
            for location in _locations(path):
                found.setdefault(location.name if is_url(location.name) else os.path.abspath(location.name), location)
        except InputError as error:
            on_error(path, str(error))
    consoles: dict[_Key, list[Location]] = {}
    sides: dict[_Key, list[Location]] = {}
    for location in found.values():
        folder, name = os.path.split(location.name)
        if kind := _SIDE_FILE.match(name):
            sides.setdefault((_CHECKPOINT_FOLDER.sub("", folder), kind.group()), []).append(location)
        else:
            consoles.setdefault(_key(location.name), []).append(location)
    groups = _with_side_files(consoles, {key: _latest_state(key[1], files) for key, files in sides.items()})
    return [
        Run(
            tuple(sorted(file.name for file in files)), any(file.named or _LOG_NAME.search(file.name) for file in files)
        )
        for _, files in sorted(groups.items())
    ]


def _locations(path: str) -> Iterator[Location]:
    is_pattern = not is_url(path) and not os.path.exists(path) and any(mark in path for mark in "*?[")
    names = sorted(glob.glob(path, recursive=True)) if is_pattern else [path]
    if not names:
        raise InputError(f"{path}: nothing matches")
    for name in names:
        for location in locate(name):
            location = location._replace(named=location.named and not is_pattern)
            if location.name.endswith((".db", ".sqlite")) and (runs := _runs_in_database(location.name)):
                yield from (Location(f"{location.name}{mlflow.RUN_MARK}{run}") for run in runs)
            else:
                yield location


def _runs_in_database(path: str) -> list[str]:
    try:
        return list(mlflow.database_runs(path))
    except InputError:
        return []


def _key(path: str) -> _Key:
    """What is left of a name without its rank, its stream and its suffixes."""
    folder, name = os.path.split(path)
    stem = _STREAM.sub("", _SUFFIXES.sub("", name))
    if not stem and RANK_IN_NAME.search(os.path.join(os.path.basename(folder), name)):
        return os.path.dirname(folder), ""
    return folder, re.sub(r"(?i)[-_.]?(?<![a-z])(?:rank|workerlog|worker)[-_.=]?\d+", "", stem)


def _latest_state(kind: str, files: list[Location]) -> list[Location]:
    """Each checkpoint holds the whole history so far."""

    def step(file: Location) -> float:
        numbered = _CHECKPOINT_FOLDER.search(os.path.dirname(file.name))
        return int(numbered[1]) if numbered else float("inf")

    return [max(files, key=step)] if kind == "trainer_state.json" else files


def _with_side_files(
    consoles: dict[_Key, list[Location]], sides: dict[_Key, list[Location]]
) -> dict[_Key, list[Location]]:
    """A metric file joins the nearest console log above it, if that is the only one there and has no rival."""
    by_folder: dict[str, list[_Key]] = {}
    for key, files in consoles.items():
        if any(_LOG_NAME.search(file.name) or "log" in os.path.basename(file.name) for file in files):
            by_folder.setdefault(key[0], []).append(key)
    owners: dict[_Key, _Key] = {}
    for key in sides:
        folder = key[0]
        while folder not in by_folder and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        if len(by_folder.get(folder, ())) == 1:
            owners[key] = by_folder[folder][0]
    claims = Counter((owner, key[1]) for key, owner in owners.items())
    groups = {key: list(files) for key, files in consoles.items()}
    for key, files in sides.items():
        is_owned = key in owners and claims[owners[key], key[1]] == 1
        groups.setdefault(owners[key] if is_owned else (key[0], "/metrics"), []).extend(files)
    return groups
