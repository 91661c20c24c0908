"""Where one file is split into attempts, and where it is not."""

import pytest

import logdoctor

CRASH = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    main()\nKeyError: 7\n'
TIME_LIMIT = "slurmstepd: error: *** JOB 81234 ON node07 CANCELLED AT 2024-03-04T10:11:12 DUE TO TIME LIMIT ***\n"
RESUME = "Resuming from ckpt/step_200.pt\n"


def steps(first, last, rank=0):
    return "".join(
        f"step {step}/5000 loss {0.2 + 8 / (1 + step / 10) + (step * 7 % 50 + rank) / 5000:.4f}\n"
        for step in range(first, last + 1, 10)
    )


def diagnose(tmp_path, text):
    (tmp_path / "train.log").write_text(text)
    return logdoctor.diagnose(tmp_path / "train.log")


def spans(report):
    return [(attempt["first_step"], attempt["last_step"]) for attempt in report.to_dict()["attempts"]]


@pytest.mark.parametrize("banner", ["", RESUME])
@pytest.mark.parametrize(
    ("ending", "verdict"), [(CRASH, "degraded"), (TIME_LIMIT, "degraded"), ("Killed\n", "degraded"), ("", "healthy")]
)
def test_a_resume_is_a_second_attempt(tmp_path, ending, verdict, banner):
    report = diagnose(tmp_path, steps(10, 280) + ending + banner + steps(210, 500, rank=1))
    assert spans(report) == [(10, 280), (210, 500)]
    assert report.to_dict()["verdict"] == verdict
    assert len(report.to_frame()) == 28 + 30


def test_the_jump_to_a_new_runs_first_loss_is_no_spike(tmp_path):
    report = diagnose(tmp_path, steps(10, 900) + steps(10, 600, rank=1))
    assert spans(report) == [(10, 900), (10, 600)]
    assert report.to_dict()["findings"] == []


def shared_file(ranks):
    return "".join(steps(first, first + 290, rank) for first in (10, 310, 610) for rank in range(ranks))


@pytest.mark.parametrize("ranks", [2, 3, 8])
def test_ranks_that_take_turns_in_a_file_are_one_attempt(tmp_path, ranks):
    report = diagnose(tmp_path, shared_file(ranks))
    assert spans(report) == [(10, 900)]
    assert report.to_dict()["findings"] == []
    assert len(report.to_frame()) == 90 * ranks


def test_a_nan_of_a_rank_that_writes_late_still_counts(tmp_path):
    text = shared_file(2) + steps(910, 1200) + "".join(f"step {step}/5000 loss nan\n" for step in range(910, 1201, 10))
    assert diagnose(tmp_path, text).to_dict()["first_nan"]["step"] == 910


def test_the_bars_of_a_resume_belong_to_it(tmp_path):
    def bars(first, last):
        return [f"\r {step // 6}%|██  | {step}/600 [00:01<00:01, 215.37it/s]" for step in range(first, last + 1, 10)]

    def readings(first, last):
        return [
            f"{{'loss': {3 - step / 300:.3f}, 'grad_norm': 1.05, 'learning_rate': 0.001, 'epoch': {step / 250}}}\n"
            for step in range(first, last + 1, 10)
        ]

    first = "".join(bar + reading for bar, reading in zip(bars(10, 340), readings(10, 340), strict=True))
    report = diagnose(tmp_path, first + CRASH + "".join(bars(310, 400) + readings(310, 400)))
    assert spans(report) == [(10, 340), (310, 400)]


def test_a_resume_from_nan_weights_is_blamed_on_the_attempt_before(tmp_path):
    def nans(first, last):
        return "".join(f"step {step}/5000 loss nan\n" for step in range(first, last + 1, 10))

    report = diagnose(tmp_path, steps(0, 140) + nans(150, 230) + TIME_LIMIT + RESUME + nans(210, 300)).to_dict()
    assert (report["verdict"], report["root_cause"], report["first_nan"]["step"]) == ("failed", "first-nan", 150)
    assert report["last_good_checkpoint"] is None
