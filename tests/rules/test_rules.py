"""Each rule about numbers has logs that fire it and near misses that stay silent."""

import math

import numpy as np
import pytest

from logdoctor.rules import RULES
from support import ROOT, SAMPLES, diagnosis, overflow, problems, step_lines

NAN = math.nan
RULE_LOGS = ROOT / "tests" / "data" / "rules"
CRASH_IN_APEX = (
    'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n'
    '  File "/lib/site-packages/apex/amp/scaler.py", line 117, in unscale\nZeroDivisionError: float division by zero\n'
)


def falling(length=100):
    return list((1 + 2 * np.exp(-np.arange(length) / 15)) * (1 + 0.01 * np.sin(np.arange(length) * 7)))


def run(losses, norms=None, banner="", **options):
    return banner + "".join(step_lines(losses, norms, **options))


def halving(start, stop):
    return "".join(overflow(2.0**power) for power in range(start, stop - 1, -1))


def with_validation(losses, validation):
    lines = step_lines(losses)
    for index, value in reversed(list(enumerate(validation))):
        lines.insert(10 * index + 10, f"step {10 * index + 9} | val_loss {value}\n")
    return "".join(lines)


def rising_rate(losses, ending):
    return run(losses, rates=np.linspace(1e-4, 1, len(losses))) + ending


FIRES = {
    "far worse than untrained from the second step": (
        run([2.3, *[400, 650, 380, 520] * 9]),
        "failed",
        {"loss-divergence"},
    ),
    "a blow-up in the first steps that passes": (run([2.3, 90, 8e4, 300, *falling()]), "degraded", {"loss-spike"}),
    "the same validation loss every time": (
        with_validation([2.3 + 0.4 * math.sin(7 * i) for i in range(40)], [2.302585] * 4),
        "degraded",
        {"not-learning"},
    ),
    "one NaN loss that passes": (run([*falling(50), NAN, *falling()[51:]]), "degraded", {"first-nan"}),
    "an infinite loss": (run([*falling(50), math.inf]), "failed", {"first-nan"}),
    "a last NaN norm with no scaler": (run(falling(9), [1] * 8 + [NAN]), "failed", {"first-nan"}),
    "NaN norms that outlast a scaler": (run(falling(), [1] * 60 + [NAN] * 40, "fp16=True\n"), "failed", {"first-nan"}),
    "start-up that never finds a scale": (halving(15, -2), "failed", {"loss-scale-collapse"}),
    "stuck at the floor": (halving(3, 0) + overflow(1.0) * 5, "failed", {"loss-scale-collapse"}),
    "a slide in mid-run": (
        run(falling()) + halving(12, 1) + run(falling()[60:], first=111),
        "degraded",
        {"loss-scale-collapse"},
    ),
    "a fixed scale that skips every step": (
        "".join(overflow(128.0) + f"{step}:\t-3.{step}41234567\n" for step in range(10, 90)),
        "failed",
        {"loss-scale-collapse"},
    ),
    "only apex's crash": (CRASH_IN_APEX, "failed", {"loss-scale-collapse"}),
    "a norm that stays huge": (run([1.0, 1.1] * 25, [2] * 40 + [9e3] * 10), "failed", {"grad-explosion"}),
    "a norm that is absurd from the start": (run([5, 4, 3], [4e12, 3e11, 8e11]), "failed", {"grad-explosion"}),
    "a loss back at chance": (run(falling() + [2.9, 3.0] * 15), "failed", {"loss-divergence"}),
    "a negative loss that jumps": (
        run([-5 - x / 50 for x in falling()[::-1]] + [-1.0, -1.02] * 9),
        "failed",
        {"loss-divergence"},
    ),
    "a climb in a few lines": (run([25.3, 410.2, 9800.5, 2.1e5, 6e6]), "failed", {"loss-divergence"}),
    "a slow climb from the start": (run([2.3, 2.5, 2.9, 3.6, 4.4, 5.9, 7.7, 9.8, 13]), "failed", {"loss-divergence"}),
    "a step up in an excerpt": (run([1.1, 1.05, 1.02, 5.6, 7.9], first=900), "failed", {"loss-divergence"}),
    "an absurd loss": (run([1.2e20, 1.3e20, 1.1e20]), "failed", {"loss-divergence"}),
    "a fall without bound": (run([0.6, -3, -900, -8e5, -9e8]), "failed", {"loss-divergence"}),
    "a spike in an excerpt": (run([1.1, 1.05, 1.0, 1.02, 14.8, 1.3, 1.1], first=900), "degraded", {"loss-spike"}),
    "the same loss for ever": (run([7.6246] * 6, interval=100, first=900), "degraded", {"not-learning"}),
    "an excerpt that halves below 1": (halving(-1, -2), "degraded", {"loss-scale-collapse"}),
    "one huge loss": (run([*falling(60), 90, *falling()[61:]]), "degraded", {"loss-spike"}),
    "a spike that heals slowly": (
        run([*falling(), *np.linspace(7, 1, 20), *falling()[60:]]),
        "degraded",
        {"loss-spike"},
    ),
    "NaN in validation alone": (with_validation(falling(), [2, 1.5, NAN, NAN]), "degraded", {"validation-nan"}),
    "validation that turns up": (
        with_validation(falling(), [2, 1.5, 1.7, 1.9, 2.2, 2.5, 2.8]),
        "degraded",
        {"overfitting"},
    ),
    "a loss that drops to 0": (run(falling(30) + [0] * 20, [1] * 30 + [0] * 20), "degraded", {"not-learning"}),
    "no gradient at all": (run([2.3, 2.31] * 20, [0] * 40), "degraded", {"not-learning"}),
    "flat from the start": (run([2.302, 2.304, 2.303] * 20, interval=50), "degraded", {"not-learning"}),
    "a warm-up that never ends": (
        rising_rate(falling() + [50, 80] * 20, "Training finished.\n"),
        "failed",
        {"lr-schedule", "loss-divergence"},
    ),
    "a loader that becomes slow": ((RULE_LOGS / "slowdown-data-wait.log").read_bytes(), "degraded", {"slowdown"}),
    "worse after resuming": (
        run(falling()) + "Resuming from checkpoint last.pt\n" + run([9, 9.1] * 10, first=80),
        "failed",
        {"loss-divergence"},
    ),
}
SILENT = {
    "a first loss divided by the logging interval": run([0.023, *falling()], interval=100),
    "a NaN norm that a scaler skipped": run(falling(9), [1] * 8 + [NAN], "fp16=True\n"),
    "a NaN norm that finite ones follow": run(falling(9), [1, 1, math.inf, 1, NAN, 1, 1, 1, 1]),
    "a search from 2^32": halving(31, 12) + run(falling()),
    "seven overflows in mid-run": run(falling()) + halving(14, 8) + run(falling()[60:], first=107),
    "a low scale that trains": "".join(overflow(0.25) + run(falling()[70:], first=30 * i) for i in range(5)),
    "a lone huge norm": run(falling(50), [2] * 30 + [9e3] + [2] * 19),
    "a norm that wakes up": run(falling(60), list(np.geomspace(1e-4, 3, 60))),
    "a loss that starts by jumping": run([3, 40, 200, 9, *falling()]),
    "a loss 20 times its noisy level": run([1, 1.4, 0.7] * 20 + [20] + [1, 1.4, 0.7] * 20),
    "validation on a plateau": with_validation(falling(), [2, 1.5, 1.4, 1.45, 1.42, 1.48, 1.5]),
    "a sum over the epoch so far": run(np.cumsum(falling(40))),
    "finite validation": with_validation(falling(), [2, 1.5, 1.3]),
    "a converged plateau": run(falling(30) + [1.0, 1.001] * 300, interval=50),
    "a flat loss after a resume": run([2.302, 2.304, 2.303] * 20, interval=50, first=90_000),
    "a loss that rounds to 0": run([round(0.5**i, 4) for i in range(40)]),
    "a rising rate that does no harm": rising_rate(falling(), "Training finished.\n"),
    "a rate that is 0 on the last step": (RULE_LOGS / "lr-schedule-near-miss.log").read_bytes(),
    "a brief pause": (RULE_LOGS / "slowdown-near-miss.log").read_bytes(),
}


@pytest.mark.parametrize("case", FIRES)
def test_fires(case):
    text, verdict, rules = FIRES[case]
    report = diagnosis(text)
    assert (report["verdict"], set(problems(report))) == (verdict, rules)
    assert all(finding["evidence"] and finding["advice"] for finding in problems(report).values())


@pytest.mark.parametrize("case", SILENT)
def test_stays_silent(case):
    report = diagnosis(SILENT[case])
    assert (report["verdict"], problems(report)) == ("healthy", {})


def test_a_gradient_that_went_first_is_named_with_the_range_between_lines():
    report = diagnosis(run([*falling(21), NAN], [1] * 20 + [NAN] * 2, interval=25))
    assert report["first_nan"] | {"source": ""} == {
        "step": 500,
        "earliest_step": 476,
        "metric": "grad_norm",
        "source": "",
        "line": 21,
    }
    assert report["headline"] == "The grad norm became NaN between steps 476 and 500, and the loss at step 525."


def test_a_tail_is_dated_by_the_scalers_arithmetic():
    tail = "".join(overflow(2.0**power) + f"{50_000 - 1075 - power}:\tnan\n" for power in range(-1070, -1075, -1))
    report = diagnosis(tail + overflow(0.0) + "50000:\tnan\n" + CRASH_IN_APEX)
    collapse = problems(report)["loss-scale-collapse"]
    assert (collapse["onset_step"], collapse["onset_estimated"], collapse["caused_by"]) == (48910, True, "first-nan")
    assert report["first_nan"]["earliest_step"] is None
    assert "before step 48902" in report["advice"][0]["text"]
    assert set(problems(report)) == {"first-nan", "loss-scale-collapse"}


def test_scalers_are_tracked_apart():
    report = diagnosis("".join(overflow(2.0**-power, 1) + overflow(4096.0, 0) * (power == 3) for power in range(1, 9)))
    assert "0.00391" in problems(report)["loss-scale-collapse"]["summary"]


def test_an_explosion_leads_to_the_nan_in_one_chain():
    losses, norms = [*falling(), 9, 80, 900, 2e4, NAN], [1] * 100 + [300, 9e3, 1e6, 1e9, NAN]
    report = diagnosis(run(losses, norms, rates=np.linspace(1e-4, 1e-2, 105)))
    found = problems(report)
    assert report["root_cause"] == "grad-explosion"
    assert found["first-nan"]["caused_by"] in found
    assert "The learning rate was still rising when it began." in found["grad-explosion"]["details"]
    assert "lower-lr" in [step["id"] for step in report["advice"]]


def test_a_spike_long_before_is_not_the_cause():
    report = diagnosis(run([*falling(60), 90, *falling()[61:], NAN]))
    assert (report["root_cause"], problems(report)["first-nan"]["caused_by"]) == ("first-nan", None)


@pytest.mark.parametrize(
    ("banner", "leaves"),
    [("FP16 Run: True\n", True), ("FP16 Run: False\n", False), ("bf16=True\n", False), ("", False)],
)
def test_only_an_fp16_run_is_told_to_leave_fp16(banner, leaves):
    report = diagnosis(run([*falling(50), NAN, NAN], banner=banner))
    assert ("leave-fp16" in [step["id"] for step in problems(report)["first-nan"]["advice"]]) == leaves


@pytest.mark.parametrize(("node", "remedy"), [("SqrtBackward0", "epsilon"), ("LogSoftmaxBackward0", "its inputs")])
def test_an_operation_that_anomaly_detection_named_is_not_searched_for(node, remedy):
    error = f"RuntimeError: Function '{node}' returned nan values in its 0th output.\n"
    report = diagnosis(run(falling()) + "Traceback (most recent call last):\n" + error)
    advice = {step["id"]: step["text"] for step in report["advice"]}
    assert "find-operation" not in advice
    assert node in advice["guard-operation"]
    assert remedy in advice["guard-operation"]
    assert not any("Which operation" in line for line in report["not_in_log"])


def test_keras_is_not_sent_to_pytorchs_tools():
    epochs = [f"Epoch {i}/3\n50/50 - 2s - loss: {loss} - 2s/epoch\n" for i, loss in enumerate([0.9, 0.7, NAN], 1)]
    advice = {step["id"]: step["text"] for step in diagnosis("".join(epochs))["advice"]}
    assert "enable_check_numerics" in advice["find-operation"]
    assert "torch" not in advice["find-operation"]


def test_a_nan_under_an_unknown_name_is_pointed_out():
    report = diagnosis("".join(f"step {i} loss {3 / i:.3f} wobble {NAN if i > 20 else 0.5}\n" for i in range(1, 41)))
    assert report["first_nan"] is None
    assert "wobble is NaN from step 21 on" in report["findings"][0]["summary"]


@pytest.mark.parametrize(("loss", "verdict"), [("nan", "failed"), ("1.2345", "healthy")])
def test_a_closing_table_of_metrics_is_enough(loss, verdict):
    report = diagnosis(f"***** train metrics *****\n  epoch      =  3.0\n  train_loss =  {loss}\n")
    assert (report["verdict"], report["ending"]["kind"]) == (verdict, "finished")


def test_the_cost_of_a_dead_run_is_counted():
    lines = [f"Train loss {i} {1 if i < 10 else NAN} Grad Norm {1 if i < 10 else NAN} 2.00s/it\n" for i in range(111)]
    assert diagnosis("".join(lines))["lost"] == {"steps": 100, "seconds": 200.0, "estimated": False}


def test_a_healthy_log_that_just_stops_says_where():
    report = diagnosis("".join(f"step {i}/500 loss {3 / i:.3f}\n" for i in range(1, 41)))
    assert "stops at step 40 of 500" in report["headline"]
    assert any("sacct" in line for line in report["not_in_log"])


SAMPLE_VERDICTS = {
    "crash": ("failed", "crash"),
    "crash-then-resumed": ("degraded", "crash"),
    "distributed-failure": ("failed", "killed"),
    "grad-explosion": ("failed", "loss-divergence"),
    "healthy-fp16": ("healthy", None),
    "healthy-gan": ("healthy", None),
    "killed-by-ctrl-c": ("failed", "killed"),
    "loss-divergence": ("failed", "lr-schedule"),
    "loss-scale-collapse": ("failed", "first-nan"),
    "loss-spike": ("degraded", "loss-spike"),
    "lr-schedule": ("degraded", "lr-schedule"),
    "nan-between-log-lines": ("failed", "first-nan"),
    "nan-guard": ("failed", "first-nan"),
    "nan-masked-as-zero": ("failed", "first-nan"),
    "nan-on-one-rank": ("failed", "first-nan"),
    "nan-then-resumed": ("degraded", "first-nan"),
    "not-learning": ("degraded", "not-learning"),
    "out-of-host-memory": ("failed", "out-of-memory"),
    "overfitting": ("degraded", "overfitting"),
    "slowdown": ("degraded", "slowdown"),
    "validation-nan": ("degraded", "validation-nan"),
}


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.log")), ids=lambda path: path.stem)
def test_each_sample_shows_what_it_is_named_for(path):
    report = diagnosis(path.read_bytes())
    assert (report["verdict"], report["root_cause"]) == SAMPLE_VERDICTS[path.stem]
    if path.stem in RULES:
        assert path.stem in problems(report)
    assert f"`{path.name}`" in (SAMPLES / "README.md").read_text(encoding="utf-8")


def test_nan_norms_beside_a_finite_loss_follow_from_the_falling_scale():
    lines = [
        f"step {10 * i} loss {1 + i % 2 / 9:.3f} grad_norm {1.5 if i < 9 else NAN} loss_scale "
        f"{2.0 ** (16 - 10 * max(i - 8, 0))}\n"
        for i in range(15)
    ]
    assert diagnosis("".join(lines))["root_cause"] == "loss-scale-collapse"


def test_a_crash_loop_from_scratch_is_told_once():
    attempt = run(falling(30)) + 'Traceback (most recent call last):\n  File "t.py", line 1, in <module>\nKeyError: 3\n'
    report = diagnosis(attempt * 6)
    assert [(a["first_step"], a["last_step"]) for a in report["attempts"]] == [(0, 29)] * 6
    assert [finding["attempt"] for finding in report["findings"]] == [1, 6]


def test_a_trainers_own_word_that_the_loss_exploded():
    report = diagnosis(run(falling(58)) + "Loss exploded to nan at step 58\n")
    assert (report["verdict"], report["first_nan"]["step"]) == ("failed", 58)


def test_a_lack_of_memory_that_the_trainer_handles_is_no_ending():
    warnings = [
        "WARNING | fairseq.trainer | OOM: Ran out of memory with exception: CUDA out of memory. Tried to "
        "allocate 1 GiB\n",
        "WARNING | fairseq.trainer | attempting to recover from OOM in forward/backward pass\n",
    ]
    before, after = step_lines([4.5, 4.4], interval=100)
    assert diagnosis("".join([before, *warnings, after]))["verdict"] != "failed"


@pytest.mark.parametrize(("total", "found"), [(60_000, set()), (1000, {"not-learning"})])
def test_a_flat_start_may_be_warm_up_in_a_long_run(total, found):
    log = "".join(f"step {step}/{total} loss {6.9 + 0.002 * math.sin(step):.4f}\n" for step in range(0, 400, 10))
    assert set(problems(diagnosis(log))) == found


def test_an_estimated_onset_is_rounded_to_the_nearest_ten():
    line = "Gradient overflow.  Skipping step, loss scaler 0 reducing loss scale to {}\n"
    report = diagnosis("".join(line.format(scale) for scale in (1e-323, 5e-324, 0.0)) + CRASH_IN_APEX)
    assert "about 1,090 skipped updates" in report["findings"][0]["summary"]


def test_a_guard_between_log_lines_is_not_dated_exactly():
    blocks = "".join(
        f"   --> STEP: {step}/400 -- GLOBAL_STEP: {step}\n     | > loss: {loss}  ({loss})\n\n"
        for step, loss in [(25, 2.5), (50, 2.1), (75, 1.9)]
    )
    report = diagnosis(blocks + "Traceback (most recent call last):\nRuntimeError:  [!] NaN loss with loss.\n")
    assert "between steps 76 and 100" in report["findings"][0]["summary"]
    assert report["chain"][-1]["label"].endswith("at this step or before")


@pytest.mark.parametrize(("limit", "found"), [(0.4, set()), (0.1, {"lr-schedule", "loss-divergence"})])
def test_the_schedule_is_blamed_only_for_what_the_user_calls_divergence(tmp_path, limit, found):
    losses = [*falling(80), *[1.65 + index % 2 / 99 for index in range(20)]]
    log = "".join(f"step {i}/100 loss {loss:.4f} lr {i * 1e-4:.4e}\n" for i, loss in enumerate(losses, 1))
    config = tmp_path / "logdoctor.toml"
    config.write_text(f"version = 1\n[rules.loss-divergence]\nprogress_lost = {limit}\n")
    assert set(problems(diagnosis(log, config=config))) == found


def test_a_rule_that_is_off_is_not_listed_as_checked(tmp_path):
    config = tmp_path / "logdoctor.toml"
    config.write_text("version = 1\n[rules.loss-spike]\nenabled = false\n")
    assert diagnosis(run(falling()), config=config)["checked"][0] == "the loss, for NaN, divergence and standstill"
