"""Decides how several files relate: the same run twice, its ranks, its later attempts, or different runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath

import numpy as np

from logdoctor.model.arrays import Floats
from logdoctor.model.timeline import Series
from logdoctor.model.vocabulary import Role
from logdoctor.parsing.sources import Source
from logdoctor.timeline.ending import was_survived
from logdoctor.timeline.merging import DifferentRuns, agree, has_steps, likeness
from logdoctor.timeline.parts import Part

_STREAM = re.compile(
    r"(?i)(?:[-_./\\]?(?<![a-z])(?:(?:std)?(?:out|err)|output|error|log|txt|gz))+$|(?<=\.)[oe](?=\d+$)"
)
_DIGITS = re.compile(r"\d+")
_FEWEST_COMPARED = 5


@dataclass(frozen=True, eq=False)
class _File:
    source: Source
    parts: list[Part]

    @property
    def kind(self) -> str:
        return self.source.recording.format if self.source.recording else "console"

    @cached_property
    def mains(self) -> list[Series]:
        return [part.main for part in self.parts if part.main and part.main.role is Role.LOSS]

    @cached_property
    def job(self) -> str:
        """What `slurm-7.out` and `slurm-7.err` have in common."""
        return _STREAM.sub("", self.source.name)

    @cached_property
    def family(self) -> tuple[str, int | None]:
        """What `slurm-7.out` and `slurm-8.out` have in common."""
        name = str(PurePath(self.source.name).parent) if self.kind == "tensorboard" else _DIGITS.sub("#", self.job)
        return f"{self.kind} {name}", self.parts[0].rank

    @cached_property
    def numbers(self) -> list[int]:
        return [int(digits[:30]) for digits in _DIGITS.findall(self.job)]


def lanes_of(by_source: Sequence[list[Part]], sources: Sequence[Source]) -> list[list[Part]]:
    """For each file, what it says about each attempt of the run: an empty part where it says nothing."""
    if len(sources) == 1:
        return list(by_source)
    files = [_File(source, parts) for source, parts in zip(sources, by_source, strict=True)]
    chains = _chains([file for file in files if file.mains])
    for file in files:
        if not file.mains:
            _add_untrained(file, chains)
    lanes = [[part for file in chain for part in file.parts] for chain in chains]
    spine = max(lanes, key=lambda lane: (len(lane), sources[lane[0].source].recording is None, bool(lane[0].main)))

    placed: dict[tuple[int, int], Part] = {}
    last_attempts: dict[str, int] = {}
    for chain, lane in zip(chains, lanes, strict=True):
        limit = max(last_attempts.get(chain[-1].job, len(spine) - 1), len(lane) - 1)
        homes = (
            dict(enumerate(lane)) if lane is spine else _spread(lane, spine[: limit + 1], chain[0].kind != "console")
        )
        for attempt, part in sorted(homes.items()):
            placed[part.source, attempt] = part
            last_attempts[files[part.source].job] = attempt
    return [
        [placed.get((index, n)) or Part(index, parts[0].rank, [], None, None, [], [], []) for n in range(len(spine))]
        for index, parts in enumerate(by_source)
    ]


def _counter(series: Series) -> Floats:
    counter = series.step if has_steps(series) else series.epoch
    return counter[~np.isnan(counter)] if not np.isnan(counter).all() else np.zeros(1)


def _chains(files: Sequence[_File]) -> list[list[_File]]:
    """Files that follow one another form a chain of attempts. Chains tell of the same time."""
    chains: list[list[_File]] = []
    for file in sorted(files, key=lambda file: (_counter(file.mains[0])[0], file.numbers)):
        chain = next((chain for chain in chains if _follows(chain[-1], file) or _follows(chain[0], file)), None)
        if chain is None:
            chains.append([file])
            continue
        chain.append(file)
        # A third job may have gone back further than the second.
        if len({link.family for link in chain}) == 1:
            chain[1:] = sorted(chain[1:], key=lambda link: link.numbers)
    for index, chain in enumerate(chains):
        for other in chains[:index]:
            if _are_different(other, chain):
                raise DifferentRuns(other[0].source.name, chain[0].source.name)
    return chains


def _follows(earlier: _File, later: _File) -> bool:
    before, after = earlier.mains[-1], later.mains[0]
    if (earlier.kind, before.name, before.rank) != (later.kind, after.name, after.rank) or earlier.job == later.job:
        return False
    first, second = earlier.source.recording, later.source.recording
    if first and second and earlier.family == later.family and earlier.kind == "tensorboard":
        return second.began > first.ended
    old, new = _counter(before), _counter(after)
    if has_steps(before) and agree(before, after) and new[-1] <= old[-1] and earlier.family != later.family:
        return False  # an excerpt
    gap = np.median(np.diff(new[:50])) if len(new) > 1 else 1
    if new[0] > min(_counter(earlier.mains[0])[0] + 1.5 * gap, old[-1]):
        return True
    # With the same seed, a rerun repeats the run that died and then gets further.
    died = any(not was_survived(failure, before, None) for failure in earlier.parts[-1].failures)
    return died and new[-1] > old[-1] + gap and agree(before, after)


def _are_different(one: Sequence[_File], other: Sequence[_File]) -> bool:
    mine, theirs = one[0].mains[0], other[0].mains[0]
    if None not in (mine.rank, theirs.rank) and mine.rank != theirs.rank:
        return False
    same_kind = one[0].kind == other[0].kind
    share_a_folder = one[0].kind == "tensorboard" and one[0].family == other[0].family
    if share_a_folder or (same_kind and one[0].job == other[0].job):
        return False  # two streams of one job, or ranks that each wrote an event file
    shares = {role: _likenesses(one, other, role) for role in (Role.LOSS, Role.GRAD_NORM)}
    best = max((share for found in shares.values() for share in found), default=0)
    if same_kind and mine.rank == theirs.rank and (mine.name == theirs.name or one[0].kind == "console"):
        # Two runs with one seed agree until they part, while a copy agrees throughout.
        needed = 0.99 if (mine.name, mine.format) == (theirs.name, theirs.format) else 0.8
        return best < needed and min(len(mine), len(theirs)) > 1
    if best > 0.8 or same_kind:
        return False
    # A logger may average the loss where the console does not, so only its level counts. Grad norms are not averaged.
    return (bool(shares[Role.GRAD_NORM]) and best < 0.2 and mine.name.endswith(theirs.name)) or _levels_differ(
        mine, theirs
    )


def _likenesses(one: Sequence[_File], other: Sequence[_File], role: Role) -> list[float]:
    mine, theirs = (
        [
            series
            for file in chain
            for part in file.parts
            for series in part.series
            if series.role is role and not series.summary
        ]
        for chain in (one, other)
    )
    return [share for a in mine for b in theirs if (share := likeness(a, b)) is not None]


def _levels_differ(one: Series, other: Series) -> bool:
    if has_steps(one) and has_steps(other):
        low, high = max(_counter(one)[0], _counter(other)[0]), min(_counter(one)[-1], _counter(other)[-1])
        one, other = (series.take((series.step >= low) & (series.step <= high)) for series in (one, other))
    if min(len(one.finite), len(other.finite)) < _FEWEST_COMPARED:
        return False
    mine, theirs = np.median(one.finite.value), np.median(other.finite.value)
    return bool(abs(mine - theirs) > 0.75 * max(abs(mine), abs(theirs)))


def _add_untrained(file: _File, chains: list[list[_File]]) -> None:
    """A job that died before its first step is an attempt. Any other file without a loss accompanies one."""
    has_partner = any(link.job == file.job for chain in chains for link in chain)
    for chain in chains if file.parts[-1].failures and not has_partner else ():
        # Ranks count from 0, and jobs do not.
        differing = [min(pair) for pair in zip(chain[0].numbers, file.numbers, strict=False) if pair[0] != pair[1]]
        if chain[0].family == file.family and any(differing):
            chain.insert(sum(link.numbers < file.numbers for link in chain), file)
            return
    chains.append([file])


def _spread(lane: Sequence[Part], spine: Sequence[Part], is_recording: bool) -> dict[int, Part]:
    """The attempt that each part belongs to, working back from the end."""
    homes: dict[int, Part] = {}
    limit = len(spine) - 1
    for index in reversed(range(len(lane))):
        part, home = lane[index], _home(lane[index], spine, range(index, limit + 1), is_recording)
        # A logger that was resumed keeps one unbroken history, where the console shows several attempts.
        while is_recording and home > index and (halves := _split(part, spine[home].main)):
            part, homes[home] = halves
            home = _home(part, spine, range(index, home), is_recording)
        homes[home], limit = part, home - 1
    return homes


def _home(part: Part, spine: Sequence[Part], choices: range, is_recording: bool) -> int:
    main = part.main
    trained = {attempt: told for attempt in choices if (told := spine[attempt].main)}
    if main is None or not trained:
        return choices[-1]
    end = _counter(main)[-1]
    agreeing = [attempt for attempt, told in trained.items() if agree(told, main)]
    reaching = [attempt for attempt in agreeing if _counter(trained[attempt])[-1] + 1 >= end]
    if reaching:
        return min(reversed(reaching), key=lambda attempt: _counter(trained[attempt])[-1])
    begun = [attempt for attempt, told in trained.items() if is_recording and _counter(told)[0] <= end]
    return (begun or agreeing or choices)[-1]


def _split(part: Part, resumed: Series | None) -> tuple[Part, Part] | None:
    """What was logged before the first step of `resumed`, and the rest."""
    if resumed is None or part.main is None or not has_steps(resumed) or not has_steps(part.main):
        return None
    count = int(np.searchsorted(np.fmax.accumulate(part.main.step), _counter(resumed)[0] - 1))
    if not 0 < count < len(part.main):
        return None
    cut = part.main.position[count - 1]
    step = part.main.step[count - 1]

    def half(early: bool) -> Part:
        def of(series: Series | None) -> Series | None:
            return series and (series.take(((series.position <= cut) | (series.step <= step)) == early) or None)

        series = [taken for whole in part.series if (taken := of(whole))]
        kept = replace(part, series=series, main=of(part.main), track=of(part.track))
        return replace(kept, skips=[], events=[], failures=[]) if early else kept

    return half(True), half(False)
