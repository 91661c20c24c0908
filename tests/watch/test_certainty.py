"""When a failure is certain enough to stop a job for, and when an ending is believed."""

from contextlib import closing
from itertools import accumulate

import pytest

from logdoctor.config import Config
from logdoctor.report.outlook import End, outlook_of
from logdoctor.watch.run import LiveRun
from replay import fires_at, seeded_cuts
from support import SAMPLES, overflow, step_lines

NAN = float("nan")


def outlook(text, **options):
    with closing(LiveRun("train.log", Config())) as run:
        run.feed(text.encode())
        return outlook_of(run.draft(), **options)


def line_that_fires(lines):
    ends = list(accumulate(map(len, lines)))
    fired = fires_at("".join(lines).encode(), ends[:-1])
    return None if fired is None else lines[ends.index(fired)].split(" |")[0].strip()


GOOD = [2, 1.5, 1.4, 1.3]
CERTAINTY = {
    "no scaler: three NaN losses": (["FP16 Run: False\n", *step_lines(GOOD + [NAN] * 9)], "step 6"),
    "a silent scaler: 50 steps": (step_lines(GOOD + [NAN] * 60), "step 53"),
    "a silent scaler: three lines": (step_lines(GOOD + [NAN] * 9, interval=500), "step 3000"),
    "49 NaN steps that pass": (step_lines(GOOD + [NAN] * 49 + GOOD), None),
    "a collapse": (
        [*step_lines(GOOD), *(overflow(2.0**power) for power in range(15, -60, -1))],
        overflow(2.0**-34).strip(),
    ),
    "three skipped batches, far apart": (
        [*step_lines(GOOD), *(f"Loss is NaN at step {step}, skipping batch\n" for step in (20, 60, 90))],
        None,
    ),
    "announced skips without a scaler": (
        ["bf16=True\n", *step_lines(GOOD)]
        + [f"step {step} | loss nan\nNaN loss at step {step}, skipping batch\n" for step in range(4, 24)],
        None,
    ),
    "a search from 2^32": ([overflow(2.0**power) for power in range(31, 3, -1)], None),
    "two ranks at one step": (
        ["FP16 Run: False\n", *step_lines(GOOD), *(f"[rank{r}]: step 4 | loss nan\n" for r in range(4))],
        None,
    ),
    "a traceback that is caught": (
        [*step_lines(GOOD), "Traceback (most recent call last):\n", "ValueError: bad file\n"],
        None,
    ),
}


@pytest.mark.parametrize("case", CERTAINTY)
def test_when_failure_is_certain(case):
    lines, fires = CERTAINTY[case]
    assert line_that_fires(lines) == fires


@pytest.mark.slow
@pytest.mark.parametrize("name", ["healthy-fp16", "healthy-gan", "loss-spike", "validation-nan", "overfitting"])
def test_a_replayed_run_that_lives_never_fires(name):
    data = (SAMPLES / f"{name}.log").read_bytes()
    assert fires_at(data, seeded_cuts(data, chunks=100)) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["loss-scale-collapse", "nan-between-log-lines", "nan-masked-as-zero", "nan-on-one-rank"]
)
def test_a_replayed_dead_run_fires_before_its_end(name):
    data = (SAMPLES / f"{name}.log").read_bytes()
    assert fires_at(data, seeded_cuts(data, chunks=100)) < 0.9 * len(data)


CRASH = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    main()\nKeyError: 7\n'
CANCELLED = "slurmstepd: error: *** JOB 81234 ON node07 CANCELLED AT 2024-03-04T10:11:12 DUE TO {} ***\n"
STEP_CRASH = CRASH.replace("KeyError", '  File "train.py", line 5, in training_step\n    x = batch[7]\nKeyError')
RANK_EXITED = "E0301 10:00:01.0 12 api.py:869] failed (exitcode: 1) local_rank: 0 (pid: 13) of binary: python\n"
LAUNCHER_GAVE_UP = (
    'Traceback (most recent call last):\n  File "/usr/bin/torchrun", line 8, in <module>\n    sys.exit(main())\n'
    "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n"
)
RESUMING = "Resuming from checkpoint last.pt\n"
TRAINED, DEAD = "".join(step_lines(GOOD)), "".join(step_lines(GOOD + [NAN] * 9, interval=100))
ENDINGS = {
    "a crash in a step": (STEP_CRASH, End.CLEAR),
    "an error outside training may have been caught": (CRASH, End.DOUBTFUL),
    "more output": (STEP_CRASH + "waiting before the next try\n", End.DOUBTFUL),
    "a restart": (CRASH + RESUMING, End.NO),
    "a launcher that may restart": (STEP_CRASH + RANK_EXITED, End.DOUBTFUL),
    "a launcher that gave up": (STEP_CRASH + RANK_EXITED + LAUNCHER_GAVE_UP, End.CLEAR),
    "a time limit": (CANCELLED.format("TIME LIMIT"), End.CLEAR),
    "pre-emption": (CANCELLED.format("PREEMPTION"), End.NO),
}


@pytest.mark.parametrize("case", ENDINGS)
def test_how_surely_an_ending_is_the_end(case):
    tail, end = ENDINGS[case]
    assert outlook(TRAINED + tail).end is end


@pytest.mark.parametrize(
    ("log", "is_beyond_saving"),
    [
        (DEAD, True),
        (DEAD + RESUMING, False),
        (DEAD + RANK_EXITED, False),
        (TRAINED + CRASH + RESUMING + DEAD, True),
        ("".join(step_lines(GOOD * 5, interval=100)) + DEAD, False),
        ("A new study created in RDB with name: a\n" + DEAD, False),
        ("[HYDRA] Launching 12 jobs locally\n" + DEAD, False),
        ("wandb: Agent Starting Run: 1a2b with config:\n" + DEAD, False),
        (DEAD + "validation at step 1200 | val_loss 1.25\n", False),
        ("".join(step_lines([NAN] * 49, interval=100)), False),
        ("".join(step_lines([NAN] * 50, interval=100)), True),
        ("".join(step_lines([NAN] * 999)), False),
        ("".join(step_lines([NAN] * 60)) + "validation at step 60 | val_loss nan\n", True),
    ],
    ids=[
        *("dead", "resuming", "restartable", "dead after a restart", "a second trial"),
        *("optuna", "hydra", "wandb", "still validates"),
        *("never finite", "never finite for long", "never finite for many lines", "nor in validation"),
    ],
)
def test_a_sign_that_training_goes_on_holds_the_alarm_back(log, is_beyond_saving):
    assert outlook(log).is_beyond_saving is is_beyond_saving


def test_a_new_job_below_an_old_one_is_not_a_second_trial():
    banner = "Selected optimization level O0:  Pure FP32 training.\n"
    old = banner + "".join(step_lines(GOOD * 5, interval=100))
    assert not outlook(old + banner + DEAD).is_beyond_saving
    assert outlook(old + banner + DEAD, old_until=outlook(old).latest).is_beyond_saving


def test_output_that_is_not_training_is_no_news():
    assert outlook(DEAD + "Loading modules\n").latest == outlook(DEAD).latest < outlook(DEAD + CRASH).latest
