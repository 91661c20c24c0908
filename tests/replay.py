"""Replays logs into `watch`'s judgement in seeded chunks.

As a script it takes folders, and fails if `watch` would stop a job that lives. It reads labelled logs (`NAME.log` with
`NAME.json`), and runs that pause and then go on (`NAME.first.txt` and `NAME.then.txt`).
"""

import json
import random
import sys
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from logdoctor import InputError
from logdoctor.config import Config
from logdoctor.report.outlook import End, outlook_of
from logdoctor.watch.run import LiveRun

MOST_CHUNKS = 200
CHUNKS_PER_LABELLED_LOG = 50  # each chunk costs a whole diagnosis, and there are over a hundred logs


def outlooks(data, cuts):
    """Yields how many bytes have been read, and the outlook then."""
    with closing(LiveRun("train.log", Config())) as run:
        for start, stop in pairwise([0, *cuts, len(data)]):
            run.feed(data[start:stop])
            yield stop, outlook_of(run.draft())


def fires_at(data, cuts):
    """How many bytes had been read when the failure became certain, or None."""
    return next((stop for stop, outlook in outlooks(data, cuts) if outlook.is_beyond_saving), None)


def seeded_cuts(data, chunks=MOST_CHUNKS):
    return sorted(random.Random(0).sample(range(1, len(data)), min(chunks, len(data)) - 1))


def stops_a_paused_run(first, then):
    """Whether it fires once it has seen `first`, or takes the pause after that for a clear end."""
    data = first + then
    cuts = [len(first) + cut for cut in (0, *seeded_cuts(then))]
    return any(
        outlook.is_beyond_saving or (stop == len(first) and outlook.end is End.CLEAR)
        for stop, outlook in outlooks(data, cuts)
    )


def replay_folder(folder):
    """Yields the name of each run that lives, and whether `watch` would have stopped it."""
    for first in sorted(folder.rglob("*.first.txt")):
        then = first.with_name(first.name.replace(".first.", ".then."))
        yield first.name, stops_a_paused_run(first.read_bytes(), then.read_bytes())
    for log in sorted(folder.rglob("*.log")):
        label = log.with_suffix(".json")
        facts = json.loads(label.read_text(encoding="utf-8")) if label.exists() else {}
        if "failed" in facts.get("verdict", ["failed"]) or "earlier_crash" in facts:
            continue
        data = log.read_bytes()
        chunks = min(len(data.splitlines()), CHUNKS_PER_LABELLED_LOG)
        try:
            yield log.name, fires_at(data, seeded_cuts(data, chunks)) is not None
        except InputError as error:
            print(f"left out {log.name}: {error}")


if __name__ == "__main__":
    results = [result for folder in sys.argv[1:] for result in replay_folder(Path(folder))]
    stopped = [name for name, is_stopped in results if is_stopped]
    print(f"watch fired on {len(stopped)} of {len(results)} runs that did not fail", *stopped)
    sys.exit(bool(stopped))
