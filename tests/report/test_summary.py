"""The summary says how the training went, and nothing that the log does not show."""

import json

import numpy as np
import pytest

import logdoctor
from logdoctor.render.markdown import render_markdown
from logdoctor.render.terminal.diagnosis import render_text
from reports import finished
from support import diagnosis, step_lines


def training(validation, save="Saving checkpoint to out/step_{}.pt\n", first=1):
    """Ten steps before each evaluation, and a save after it."""
    lines = []
    for index, value in enumerate(validation):
        start = first + 10 * index
        lines += step_lines([4 - step / 100 for step in range(start, start + 10)], first=start)
        lines += [f"step {start + 9} | val_loss {value}\n", save.format(start + 9)]
    return "".join(lines)


def summary_of(log):
    return diagnosis(log)["summary"]


def text_of(tmp_path, log):
    (tmp_path / "train.log").write_text(log)
    return "\n".join("".join(text for text, _ in line) for line in render_text(finished(tmp_path / "train.log"), 100))


def test_the_best_evaluation_comes_with_its_step_and_checkpoint():
    report = diagnosis(training([3.0, 2.5, 2.25, 2.3]))
    assert report["version"] == logdoctor.__version__
    assert report["summary"]["loss"] == {"name": "loss", "first": 3.99, "last": 3.6}
    best = {"name": "val_loss", "value": 2.25, "step": 30, "epoch": None, "checkpoint": "out/step_30.pt"}
    assert report["summary"]["best_validation"] == best


def test_a_checkpoint_that_was_overwritten_is_not_named():
    assert summary_of(training([3, 2, 2.1], "Saving checkpoint to last.pt\n"))["best_validation"]["checkpoint"] is None


def test_a_checkpoint_folder_is_found_beside_the_trainers_state(tmp_path):
    history = [{"step": 10 * n, "loss": 3 - n / 10, "eval_loss": 2 + abs(n - 2) / 100} for n in range(1, 5)]
    for step in (20, 40):
        (tmp_path / f"checkpoint-{step}").mkdir()
    state = {"global_step": 40, "max_steps": 40, "log_history": history}
    (tmp_path / "checkpoint-40" / "trainer_state.json").write_text(json.dumps(state, indent=2))
    best = logdoctor.diagnose(tmp_path).to_dict()["summary"]["best_validation"]
    assert best["checkpoint"] == str(tmp_path / "checkpoint-20")


@pytest.mark.parametrize(
    ("validation", "trend"),
    [
        ([3, 2.5, 2.2, 2.0], "improving"),
        ([3, 2.5, 2.2, 2.2], "flat"),
        ([3, 2.5, 2.6, 2.8], "worsening"),
        ([3, 2, 2.5, 2.9, 2.9], "worsening"),
        ([3, 2.5, 2.2, "nan"], None),
    ],
)
def test_the_trend_is_that_of_the_validation_loss(validation, trend):
    summary = summary_of(training(validation))
    assert (summary["trend"], summary["trend_of"]) == (trend, trend and "val_loss")


def test_noise_alone_seldom_makes_a_trend():
    noisy = (2 + 0.2 * np.random.default_rng(seed).normal(size=200) for seed in range(20))
    trends = [summary_of("".join(step_lines(losses)))["trend"] for losses in noisy]
    assert trends.count("flat") >= 18


def test_a_lucky_validation_batch_is_not_the_best_result():
    def log(show):
        lines = []
        for epoch, level in enumerate([3, 2, 2.5]):
            lines += step_lines([3 - epoch / 2] * 5, first=5 * epoch)
            lines += [f"Test: [{batch}/2] Loss: {show(level - 1 + 2 * batch, level - 1 + batch)}\n" for batch in (0, 1)]
        return "".join(lines)

    assert summary_of(log(lambda value, mean: f"{value:.3f} ({mean:.3f})"))["best_validation"]["value"] == 2
    assert summary_of(log(lambda value, mean: f"{value:.3f}"))["best_validation"] is None


def test_a_resume_continues_the_summary_and_a_fresh_start_begins_it_anew():
    first = training([1.5, 3])
    resumed = summary_of(first + "Resuming from checkpoint out/step_10.pt\n" + training([2, 1.9], first=11))
    assert (resumed["attempts"], resumed["best_validation"]["value"]) == ([1, 2], 1.5)
    anew = summary_of(first + training([2, 1.9]))
    assert (anew["attempts"], anew["best_validation"]["value"]) == ([2], 1.9)


def test_the_time_needs_one_clock_that_runs_through():
    def log(day_of):
        return "".join(f"2024-03-{day_of(n):02} 10:{n:02}:00 step {n} loss {3 - n / 100}\n" for n in range(31))

    assert summary_of(log(lambda step: 1))["seconds"] == 1800
    assert summary_of(log(lambda step: 1 if step < 15 else 20))["seconds"] is None
    assert summary_of(training([3]))["seconds"] is None


def test_a_loss_that_ends_as_nan_is_strict_json_and_has_no_trend():
    summary = summary_of("".join(step_lines([3, 2.9, 2.8, *[float("nan")] * 20])))
    assert (summary["loss"]["last"], summary["trend"]) == ("nan", None)


def test_text_and_markdown_show_the_summary(tmp_path):
    text = text_of(tmp_path, training([3.0, 2.5, 2.25]))
    assert "Best validation: 2.25 at step 30 (val_loss, saved as out/step_30.pt)" in text
    assert "  validation " in text
    assert "| Best validation | 2.25 at step 30" in render_markdown(finished(tmp_path / "train.log"))


def test_a_constant_gets_no_sparkline(tmp_path):
    text = text_of(tmp_path, "".join(step_lines([3, 2.5, 2, 1.5], norms=[1] * 4)))
    assert "3 to 1.5" in text
    assert "1 to 1" not in text


def test_the_best_score_is_the_highest_on_held_out_data_and_is_charted(tmp_path):
    lines = []
    for epoch, accuracy in enumerate([0.6, 0.8, 0.7], start=1):
        lines += [
            f"epoch {epoch} loss {3 - epoch / 2} acc 0.9{epoch}\n",
            f"epoch {epoch} val_loss 2.{epoch} val_acc {accuracy}\n",
        ]
    assert "Best score:      0.8 at epoch 2 (val_acc)" in text_of(tmp_path, "".join(lines))
    assert [panel.title for panel in finished(tmp_path / "train.log").charts.whole.panels] == ["Loss", "Score"]
    assert summary_of("".join(lines[::2]))["best_score"] is None


def test_the_score_is_taken_from_the_line_that_sums_up_the_evaluation():
    lines = []
    for epoch in (1, 2, 3):
        lines += [f"epoch {epoch} train loss {3 - epoch / 2}\n", f"epoch {epoch} val loss 0.{epoch} top1 0.9\n"]
        lines += [f"END epoch {epoch} val_loss_avg 2.{epoch} val_top1_avg 0.{epoch}\n"]
    summary = summary_of("".join(lines).replace("val loss", "Test: loss"))
    assert (summary["best_validation"]["value"], summary["best_score"]["value"]) == (2.1, 0.3)


def test_a_save_that_was_cut_short_is_not_named():
    crash = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n'
    crash += "OSError: [Errno 28] No space left on device\n"
    assert summary_of(training([3, 2]) + crash)["best_validation"]["checkpoint"] is None


def test_a_threshold_on_a_score_is_no_score():
    lines = [f"step {step} loss {3 / step:.3f} score_thr 0.05 iou_thr 0.5\n" for step in range(1, 30)]
    assert diagnosis("".join(lines))["summary"]["best_score"] is None
