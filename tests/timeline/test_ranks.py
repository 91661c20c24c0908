"""Prefixes, and jobs with many ranks."""

import time

import pytest

import logdoctor
from logdoctor.ingest.records import clean

LOST = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [127.0.0.1]:4567"


def traceback(exception, prefix=""):
    lines = ["Traceback (most recent call last):", '  File "train.py", line 9, in <module>', "    main()", exception]
    return "".join(f"{prefix}{line}\n" for line in lines)


def steps(prefixes, nan_from=None):
    """`nan_from` gives the step at which a prefix's loss turns NaN."""
    lines = []
    for step in range(1, 31):
        for index, prefix in enumerate(prefixes):
            is_nan = step >= (nan_from or {}).get(prefix, 99)
            lines.append(f"{prefix}step {step} loss {'nan' if is_nan else round(2 - step / 40 + index / 100, 4)}\n")
    return "".join(lines)


def diagnose(tmp_path, text):
    (tmp_path / "train.log").write_text(text)
    return logdoctor.diagnose(tmp_path / "train.log")


@pytest.mark.parametrize(
    ("prefix", "marks"),
    [
        (" 3: ", {"label": "3"}),
        ("P1 3: ", {"label": "3"}),
        ("[default3]:", {"rank": "3"}),
        ("[rank3]: ", {"rank": "3"}),
        ("[1,3]<stdout>:", {"rank": "3"}),
        ("node07: ", {"host": "node07"}),
        ("\x1b[36m(Worker pid=4242, ip=10.0.0.7)\x1b[0m ", {"process": "4242"}),
        ("node07: 1: [default3]:[rank11]: ", {"host": "node07", "label": "1", "rank": "11"}),
    ],
)
def test_prefixes_come_off(prefix, marks):
    record = clean(f"{prefix}step 5 loss 0.5".encode())
    assert record.text[record.start :] == "step 5 loss 0.5"
    assert {kind: record.text[start:end] for kind, (start, end) in record.marks.items()} == marks


@pytest.mark.parametrize(
    "line", ["243413: nan", "3: -4.250000", "sqlite3.OperationalError: locked", "cv2.error: empty", "top5: best yet"]
)
def test_what_only_looks_like_a_prefix_stays(line):
    assert clean(line.encode()).start == 0


@pytest.mark.parametrize("form", ["{}: ", "[default{}]:", "[1,{}]<stdout>:", "[rank {}] "])
def test_the_first_rank_with_a_nan_is_named(tmp_path, form):
    prefixes = [form.format(rank) for rank in range(3)]
    report = diagnose(tmp_path, steps(prefixes, dict(zip(prefixes, (21, 21, 20), strict=True)))).to_dict()
    assert (report["first_nan"]["step"], report["findings"][0]["rank"]) == (20, 2)


def test_each_reading_keeps_its_rank(tmp_path):
    frame = diagnose(tmp_path, steps(["0: ", "1: ", "2: "])).to_frame()
    assert frame.groupby("rank")["step"].apply(list).to_dict() == {rank: list(range(1, 31)) for rank in range(3)}


def test_the_cause_may_be_in_another_ranks_file(tmp_path):
    (tmp_path / "rank0.log").write_text(steps([""]) + traceback(LOST))
    (tmp_path / "rank1.log").write_text(traceback("KeyError: 'label'"))
    ending = logdoctor.diagnose(tmp_path / "rank0.log", tmp_path / "rank1.log").to_dict()["ending"]
    assert (ending["exception"], ending["rank"]) == ("KeyError", 1)


@pytest.mark.slow
def test_time_grows_with_the_number_of_ranks_and_no_faster(tmp_path):
    def seconds(ranks):
        victims = "".join(traceback(LOST, f"[rank{rank}]: ") for rank in range(ranks))
        began = time.process_time()
        report = diagnose(tmp_path, steps([""]) + victims + traceback("KeyError: 'x'", f"[rank{ranks}]: ")).to_dict()
        assert f"Ranks 0-{ranks - 1}: connection lost; rank {ranks}: KeyError." in report["findings"][0]["details"]
        return time.process_time() - began

    seconds(2)
    assert seconds(3000) < 30 * max(seconds(300), 0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "srun: error: node07: task " + "1" * 100_000 + " out of memory",
        "ValueError: " * 10_000,
        'File "' * 20_000 + ", line 1",
        "RuntimeError: " + "gloo " * 20_000,
    ],
    ids=["digits", "exceptions", "frames", "message"],
)
def test_a_long_line_is_read_quickly(tmp_path, line):
    began = time.process_time()
    diagnose(tmp_path, steps([""]) + line + "\n")
    assert time.process_time() - began < 5
