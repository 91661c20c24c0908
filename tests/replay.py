"""Replays a log into `watch`'s judgement in seeded chunks. As a script, it does so for a folder of labelled logs."""

import json
import random
import sys
from itertools import pairwise
from pathlib import Path

from logdoctor.config import Config
from logdoctor.watch.certainty import is_certainly_dead
from logdoctor.watch.run import LiveRun


def fires_at(data, cuts):
    """How many bytes had been read when the failure became certain, or None."""
    run = LiveRun("train.log", Config())
    try:
        for start, stop in pairwise([0, *cuts, len(data)]):
            run.feed(data[start:stop])
            if is_certainly_dead(run.analysis()):
                return stop
    finally:
        run.close()
    return None


def seeded_cuts(data, chunks=200):
    return sorted(random.Random(0).sample(range(1, len(data)), min(chunks, len(data)) - 1))


if __name__ == "__main__":
    fired, tried = [], 0
    for log in sorted(Path(sys.argv[1]).rglob("*.log")):
        label = json.loads(log.with_suffix(".json").read_text(encoding="utf-8"))
        if "failed" not in label["verdict"] and "earlier_crash" not in label:
            tried += 1
            fired += [log.name] * (fires_at(log.read_bytes(), seeded_cuts(log.read_bytes())) is not None)
    print(f"watch fired on {len(fired)} of {tried} runs that did not fail", *fired)
    sys.exit(bool(fired))
