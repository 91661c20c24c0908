import io
import math
import pickle
from itertools import pairwise
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from logdoctor.model.vocabulary import Role
from logdoctor.render.charts.draw import legend_label
from logdoctor.render.charts.plot import render_plot
from logdoctor.render.charts.scale import panel_scale, scale_for
from logdoctor.report.charts.downsample import keep_extremes, thinned
from reports import finished
from support import SAMPLES

OVERFLOW = "Gradient overflow.  Skipping step, loss scaler {} reducing loss scale to {}"


def charts_of(path):
    return finished(path).charts


def plot_of(path, kind):
    return render_plot(finished(path), kind)


def write(tmp_path, lines, name="train.log"):
    path = tmp_path / name
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def test_downsampling_keeps_extremes_and_the_first_nan():
    value = np.random.default_rng(0).normal(size=1_000_000)
    value[[1234, 500_001]] = 2.4e12, -1e9
    value[777_777] = value[900_000:] = np.nan
    kept = keep_extremes(np.arange(1e6), value, 400)
    assert {0, 1234, 500_001, 777_776, 777_777, 900_000, 999_999} <= set(kept)
    assert len(kept) < 1000


def test_downsampling_is_bounded_when_the_axis_runs_back_and_forth():
    assert len(keep_extremes(np.arange(1e5) % 7, np.arange(1e5), 100)) < 250


@pytest.mark.parametrize(
    ("values", "role", "kind", "label"),
    [
        ([2.4e12, 3e9, 5e4, 134], Role.GRAD_NORM, "log", "1e12"),
        ([3.16e-322, 4e-323, 5e-324, 0], Role.LOSS_SCALE, "log", "5e-324"),
        ([65536, 32768, 4096], Role.LOSS_SCALE, "log", "65536"),
        ([65536, 1, 5e-324, 0], Role.LOSS_SCALE, "log", "0"),
        ([-5.1, -6.2, -7.3], Role.LOSS, "linear", "-6"),
        ([-3, -4, -5, -4, 1e30], Role.LOSS, "symlog", "0"),
        ([-4e-8, -3e-8, -0.02, -0.03, -0.04, -0.06], Role.LOSS, "linear", "-0.04"),
        ([1e-9, 2e-4, 4e-4, 6e-4], Role.LR, "linear", "2e-4"),
        ([2.0001, 2.0002, 2.0004], Role.LOSS, "linear", "2.0002"),
    ],
)
def test_the_axis_suits_the_values(values, role, kind, label):
    scale = scale_for(np.array(values, float), role)
    labels = [text for _, text in scale.ticks]
    assert scale.kind == kind
    assert label in labels
    assert len(set(labels)) == len(labels) >= 2


@pytest.mark.slow
@given(st.lists(st.floats(), min_size=1, max_size=12), st.sampled_from([Role.LOSS, Role.LOSS_SCALE, Role.LR]))
def test_any_values_land_inside_the_panel_in_order(values, role):
    scale = scale_for(np.array(values), role)
    heights = 1 - scale.depth(np.array(sorted(filter(math.isfinite, values)), float))
    assert all(-0.001 <= height <= 1.001 for height in heights)
    assert all(low <= high + 1e-9 for low, high in pairwise(heights))


def test_a_collapse_shows_skips_checkpoints_and_a_close_up():
    whole, close_up, _ = charts_of(SAMPLES / "loss-scale-collapse.log")
    assert [panel.title for panel in whole.panels] == ["Loss", "Loss scale"]
    assert whole.events.last_good == 750
    assert whole.events.skipped.max() > 2000
    loss = close_up.panels[0].traces[0]
    assert loss.x[np.isnan(loss.value)][0] == 916
    assert np.all(np.diff(loss.x) == 1)


def test_steps_done_again_are_set_apart_and_the_close_up_shows_only_the_failure():
    whole, close_up, _ = charts_of(SAMPLES / "nan-then-resumed.log")
    stood, abandoned = whole.panels[0].traces[:2]
    assert np.isfinite(stood.value).all()
    assert abandoned.abandoned
    assert abandoned.x.max() == 800
    assert whole.events.restarts.tolist() == [601]
    (loss,) = close_up.panels[0].traces
    assert not np.isfinite(loss.value[loss.x >= 688]).any()


def test_the_rank_that_failed_is_charted():
    traces = charts_of(SAMPLES / "nan-on-one-rank.log").whole.panels[0].traces
    assert np.isnan(next(trace for trace in traces if legend_label(trace) == "loss, rank 1").value).any()


@pytest.mark.slow
def test_an_estimated_onset_lies_before_the_readings(tmp_path):
    lines = [f"{OVERFLOW.format(0, 2.0 ** -(900 + n))}\n{5000 + n}:\tnan" for n in range(12)]
    whole = charts_of(write(tmp_path, lines)).whole
    (estimate,) = (mark for mark in whole.marks if mark.estimated)
    assert whole.gaps == [(estimate.x, 5000)]
    assert b"estimate" in plot_of(tmp_path / "train.log", "svg")


def test_without_steps_each_scaler_is_charted_by_line(tmp_path):
    whole = charts_of(write(tmp_path, [OVERFLOW.format(n % 2, 2.0 ** -(n // 2)) for n in range(20)])).whole
    assert whole.unit == "log line"
    assert [trace.x[0] for trace in whole.panels[0].traces] == [1, 2]


def test_a_line_is_not_drawn_across_a_gap(tmp_path):
    steps = [*range(50), *range(900, 950)]
    whole = charts_of(write(tmp_path, [f"step {step} loss {3 - step / 1000}" for step in steps])).whole
    assert whole.gaps == [(49, 900)]
    assert len(set(whole.panels[0].traces[0].stroke)) == 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["png", "svg"])
def test_a_plot_has_the_same_bytes_whatever_the_users_matplotlibrc(kind):
    first = plot_of(SAMPLES / "grad-explosion.log", kind)
    with matplotlib.rc_context({"font.family": "serif", "text.usetex": True, "savefig.bbox": "tight"}):
        assert plot_of(SAMPLES / "grad-explosion.log", kind) == first
    if kind == "png":
        assert Image.open(io.BytesIO(first)).width > 1000


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_text_in_a_plot_is_redacted_and_never_parsed(tmp_path):
    path = write(tmp_path, [f"step {n} loss {3 - n / 10}" for n in range(9)], "10.1.2.3 $\\frac{$ <b>\x01损失.log")
    text = "".join(ElementTree.fromstring(plot_of(path, "svg")).itertext())
    assert "IP $\\frac{$ <b>\ufffd损失.log" in text
    assert plot_of(path, "png").startswith(b"\x89PNG")


def test_a_log_without_readings_has_no_plot(tmp_path):
    assert plot_of(write(tmp_path, ["hello"]), "png") is None


def test_a_loss_curve_is_small_and_shows_where_the_run_died():
    curve = finished(SAMPLES / "loss-scale-collapse.log").loss_curve
    assert next(step for step, value in curve if math.isnan(value)) == 916
    assert len(pickle.dumps(curve)) < 5000


def test_a_crash_in_a_separate_stderr_is_marked_at_the_last_step(tmp_path):
    write(tmp_path, [f"step {n} loss {3 - n / 100}" for n in range(40)], "job.out")
    write(tmp_path, ["Traceback (most recent call last):", '  File "a.py", line 1, in f', "KeyError: 1"], "job.err")
    assert [mark.x for mark in charts_of(tmp_path).whole.marks] == [39]


def test_a_crash_gets_a_close_up(tmp_path):
    write(tmp_path, [f"step {n} loss {3 - n / 1000}" for n in range(400)], "job.out")
    write(tmp_path, ["Traceback (most recent call last):", '  File "a.py", line 1, in f', "KeyError: 1"], "job.err")
    assert charts_of(tmp_path).close_up.span == (369, 399)


def test_thinning_keeps_every_reading_near_a_finding_and_all_of_a_short_series(tmp_path):
    lines = []
    for step in range(6000):
        lines.append(f"step {step} loss {2 + step % 7 / 100 if step < 4000 else math.nan}")
        lines += [f"step {step} val_loss 2.1"] if step % 100 == 0 else []
    loss, validation = thinned(charts_of(write(tmp_path, lines)).whole, 1000).traces
    assert set(range(3950, 4050)) <= set(loss.x)
    assert len(validation) == 60
    assert 800 < len(loss) + len(validation) <= 1010


@pytest.mark.parametrize(("high_step", "is_cut"), [(0, True), (150, False)], ids=["first loss", "later spike"])
def test_only_a_high_start_is_left_above_the_axis(tmp_path, high_step, is_cut):
    lines = [f"step {n} loss {20 if n == high_step else 2 - n / 300:.3f}" for n in range(300)]
    (panel,) = charts_of(write(tmp_path, lines)).whole.panels
    assert (panel_scale(panel).depth(np.array([20.0]))[0] < 0) == is_cut
    assert panel.traces[0].value.max() == 20


def test_a_rate_that_is_only_a_setting_is_not_charted(tmp_path):
    steps = [f"step {n} loss {3 - n / 100}" for n in range(30)]
    for lines, titles in (
        (["lr: 0.001", *steps], ["Loss"]),
        ([f"{line} lr 0.001" for line in steps], ["Loss", "Learning rate"]),
    ):
        assert [panel.title for panel in charts_of(write(tmp_path, lines)).whole.panels] == titles


def test_scores_of_like_size_share_a_panel(tmp_path):
    lines = []
    for n in range(1, 9):
        lines += [f"step {n} loss {3 - n / 10}", f"step {n} val_acc {n / 10} val_f1 {n / 11:.2f} val_bleu {5 * n}"]
    charts = charts_of(write(tmp_path, lines))
    assert [trace.name for trace in charts.whole.panels[1].traces] == ["val_acc", "val_f1"]
    assert charts.left_out == ["val_bleu"]


def test_a_reward_is_charted_first(tmp_path):
    records = [
        {
            "loss": 0.01 * (n % 3),
            "learning_rate": 1e-6,
            "reward": n / 20,
            "reward_std": 0.2,
            "kl": n / 99,
            "epoch": n / 20,
        }
        for n in range(1, 20)
    ]
    titles = [panel.title for panel in charts_of(write(tmp_path, map(str, records))).whole.panels]
    assert titles[:4] == ["Reward", "Loss", "Reward spread", "KL divergence"]
