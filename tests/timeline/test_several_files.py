"""How the files given to one diagnosis relate: streams, ranks, attempts, copies, or different runs."""

import math
import random

import pytest

import logdoctor
from logdoctor.errors import InputError
from logdoctor.timeline.merging import ranks_in_names

TRACEBACK = (
    "Traceback (most recent call last):\n  File \"train.py\", line 9, in <module>\n    main()\nKeyError: 'label'\n"
)
DONE = "Training finished.\n"


def loss(step, seed=0, nan_from=math.inf):
    return math.nan if step >= nan_from else 1 + 2 * 0.99**step + 0.2 * random.Random(f"{seed} {step}").random()


def console(first, last, **run):
    return "".join(f"step {step} | loss {loss(step, **run):.4f}\n" for step in range(first, last + 1, 10))


def table(first, last, every=10, **run):
    return "step,train/loss\n" + "".join(f"{step},{loss(step, **run)}\n" for step in range(first, last + 1, every))


@pytest.fixture(params=["in order", "reversed", "as a folder"])
def diagnose(request, tmp_path):
    def run(files):
        paths = [tmp_path / name for name in files]
        for path, text in zip(paths, files.values(), strict=True):
            path.write_text(text)
        given = {"in order": paths, "reversed": paths[::-1], "as a folder": [tmp_path]}
        return logdoctor.diagnose(*given[request.param])

    return run


def outcome(report):
    """The verdict, the exception, and the number of losses in each attempt."""
    frame, data = report.to_frame(), report.to_dict()
    return data["verdict"], data["ending"]["exception"], frame[frame.role == "loss"].groupby("attempt").size().to_dict()


CASES = {
    "stdout and stderr": ({"a.out": console(10, 200), "a.err": TRACEBACK}, ("failed", "KeyError", {1: 20})),
    "empty stderr": ({"a.out": console(10, 200), "a.err": ""}, ("healthy", None, {1: 20})),
    "a copy": ({"a.log": console(10, 200), "output.log": console(10, 200)}, ("healthy", None, {1: 20})),
    "an excerpt": ({"a.log": console(10, 200), "tail.txt": console(150, 200)}, ("healthy", None, {1: 20})),
    "a resume": (
        {"slurm-9.out": console(10, 200) + TRACEBACK, "slurm-10.out": console(160, 400, seed=1) + DONE},
        ("degraded", None, {1: 20, 2: 25}),
    ),
    "a resume with the errors apart": (
        {"job-1.out": console(10, 200), "job-1.err": TRACEBACK, "job-2.out": console(160, 400), "job-2.err": ""},
        ("degraded", None, {1: 20, 2: 25}),
    ),
    "a third job goes back further": (
        {
            "slurm-1.out": console(10, 200, nan_from=190),
            "slurm-2.out": console(160, 200, nan_from=190),
            "slurm-3.out": console(110, 400, seed=1) + DONE,
        },
        ("degraded", None, {1: 20, 2: 5, 3: 30}),
    ),
    "a rerun with the same seed": (
        {"slurm-1.out": console(10, 200) + TRACEBACK, "slurm-2.out": console(10, 400) + DONE},
        ("degraded", None, {1: 20, 2: 40}),
    ),
    "the first job never trained": (
        {"slurm-1.out": TRACEBACK, "slurm-2.out": console(10, 400) + DONE},
        ("healthy", None, {2: 40}),
    ),
    "the last job never trained": (
        {"slurm-1.out": console(10, 400), "slurm-2.out": TRACEBACK},
        ("failed", "KeyError", {1: 40}),
    ),
    "a rank that prints only its error": (
        {"log_0.txt": console(10, 200), "log_1.txt": TRACEBACK},
        ("failed", "KeyError", {1: 20}),
    ),
    "a fuller table": ({"a.log": console(10, 200), "m.csv": table(1, 200, every=1)}, ("healthy", None, {1: 200})),
    "a table that goes on to NaN": (
        {"a.log": console(10, 200), "m.csv": table(50, 500, every=50, nan_from=400)},
        ("failed", None, {1: 26}),
    ),
    "one table for two jobs": (
        {"slurm-1.out": console(10, 200) + TRACEBACK, "slurm-2.out": console(210, 400) + DONE, "m.csv": table(10, 400)},
        ("degraded", None, {1: 20, 2: 20}),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_files_of_one_run(diagnose, case):
    files, expected = CASES[case]
    assert outcome(diagnose(files)) == expected


def test_one_file_per_rank(diagnose):
    files = {f"rank{rank}.log": console(10, 200, seed=rank, nan_from=150 if rank == 2 else 160) for rank in range(3)}
    report = diagnose(files)
    assert outcome(report) == ("failed", None, {1: 60})
    assert (report.to_dict()["first_nan"]["step"], report.to_dict()["findings"][0]["rank"]) == (150, 2)


DIFFERENT = {
    "two seeds": {"a.log": console(10, 200), "b.log": console(10, 200, seed=1)},
    "two jobs": {"4711.out": console(10, 200), "4712.out": console(10, 200, seed=1)},
    "two GPU counts": {"gpu1.log": console(10, 200), "gpu8.log": console(10, 200, seed=1)},
    "one seed that parts late": {"a.log": console(10, 400), "b.log": console(10, 400, nan_from=390)},
    "both mostly NaN": {"a.log": console(10, 900, nan_from=50), "b.log": console(10, 900, seed=1, nan_from=50)},
    "two tables": {"a.csv": table(10, 200), "b.csv": table(10, 200, seed=1)},
    "another run's table": {"a.log": console(10, 200), "m.csv": table(10, 200).replace("0,", "0,9")},
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_different_runs_are_refused(diagnose, case):
    with pytest.raises(InputError, match=r"different runs.*logdoctor scan"):
        diagnose(DIFFERENT[case])


@pytest.mark.parametrize(
    ("names", "ranks"),
    [
        (["x/rank_3.log", "x/main.log"], [3, None]),
        (["x/0/stderr.log", "x/1/stderr.log"], [0, 1]),
        (["node1.log", "node2.log"], [1, 2]),
        (["/data/rank8/a.out", "/data/rank8/a.err"], [None, None]),
        (["a.log", "events.out.tfevents.1798188474.node01.1711.0"], [None, None]),
        (["rank0.log"], [None]),
    ],
)
def test_ranks_in_names(names, ranks):
    assert ranks_in_names(names) == ranks
