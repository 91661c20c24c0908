import base64
import os
import re
import zlib
from html.parser import HTMLParser

import numpy as np
import pytest

from logdoctor.render.html.index import render_index
from logdoctor.render.html.post_mortem import render_html
from logdoctor.report.audience import Audience, Quote
from logdoctor.report.sweep import Sweep, Unreadable
from reports import finished, sweep_run
from support import SAMPLES, cli


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute, tag=None):
        return [own[attribute] for name, own in self.tags if attribute in own and tag in (None, name)]


def html_of(*paths, redact=True):
    return render_html(finished(*paths, redact=redact))


def dying_log(folder, user):
    folder.mkdir(parents=True)
    lines = ["  host      : gpu-17.example.org", *(f"step {n} loss {3 - n / 100}" for n in range(50))]
    lines += [f"Saving checkpoint to /scratch/{user}/ckpt_49.pt", "step 50 loss 2.4"]
    lines += ["gpu-17 at 10.1.2.3 mails ops@example.org with WANDB_API_KEY=abcdef, torch 2.1.0"]
    lines += [f"step {n} loss nan" for n in range(51, 70)]
    (folder / "train.log").write_text("\n".join(lines) + "\n")
    return folder / "train.log"


def test_sections_come_in_order():
    sections = Page(html_of(SAMPLES / "loss-scale-collapse.log")).values("id", "section")
    assert sections == ["chain", "advice", "whole", "close-up", "evidence", "run", "coverage"]


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.log")), ids=lambda path: path.stem)
def test_every_sample_is_self_contained_with_no_dead_link(sample):
    html = html_of(sample)
    page = Page(html)
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    assert not page.values("src")
    targets = {*page.values("href"), *re.findall(r"url\((.*?)\)", html)} - {"data:,"}
    assert targets <= {f"#{name}" for name in ids}
    assert not re.search(r"(?:fill|stroke): #", html), "a colour that would not follow the dark theme"


def test_a_log_without_readings_has_no_axes(tmp_path):
    (tmp_path / "a.log").write_text('Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 1\n')
    html = html_of(tmp_path / "a.log")
    assert "<svg" not in html
    assert "KeyError: 1" in html


def test_everything_is_redacted_unless_that_is_turned_off(tmp_path):
    log = dying_log(tmp_path / "home" / "jdoe", "jdoe")
    private = ["jdoe", "gpu-17", "10.1.2.3", "ops@", "abcdef"]
    html, plain = html_of(log), html_of(log, redact=False)
    assert [word for word in private if word in html] == []
    assert [word for word in private if word in plain] == private
    assert "/scratch/USER/ckpt_49.pt" in html
    assert "torch 2.1.0" in html
    assert "5 values replaced" in html


@pytest.mark.parametrize("user", ["first", "failed", "became", "resume", "error", "nan"])
def test_a_user_name_never_changes_our_own_words(tmp_path, user):
    log = dying_log(tmp_path / "home" / user, user)
    text = Page(html_of(log)).text
    data = sweep_run(log).data
    for ours in (data["headline"], "first-nan", "✕ failed", "✕ error", "Resume from /scratch/"):
        assert ours in text


def test_a_metric_name_is_redacted_inside_the_chart(tmp_path):
    rows = "".join(f"{step},{3 - step / 10}\n" for step in range(9))
    (tmp_path / "metrics.csv").write_text(f"step,10.1.2.3/loss\n{rows}")
    html = html_of(tmp_path / "metrics.csv")
    assert ">IP/loss</text>" in html
    assert "10.1.2.3" not in html


def test_a_file_name_that_is_not_utf8_can_be_written(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.log")
    try:
        path.write_text("step 1 loss 2.0\nstep 2 loss 1.9\n")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    assert "caf\ufffd.log".encode() in html_of(path).encode()


@pytest.mark.slow
def test_another_process_writes_the_same_bytes(tmp_path):
    page = tmp_path / "page.html"
    log = SAMPLES / "nan-then-resumed.log"
    env = os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}
    cli("diagnose", log, "--html", page, env=env)
    assert page.read_bytes() == html_of(log).encode()


@pytest.mark.slow
def test_a_million_steps_take_under_2_mb_and_keep_their_one_spike(tmp_path):
    values = np.random.default_rng(0).uniform(1, 2, 1_000_000)
    values[654_321] = 4321.5
    with open(tmp_path / "big.log", "w") as log:
        log.writelines(
            f"Train loss {n} {v:.6f} Grad Norm {3 - v % 1:.6f} 0.7{n % 7}s/it\n" for n, v in enumerate(values)
        )
    html = html_of(tmp_path / "big.log")
    assert len(html.encode()) < 2_000_000
    (whole,) = re.findall(r'id="whole".*?"packed":"(.*?)"', html, re.DOTALL)
    assert b",4321.5," in zlib.decompress(base64.b64decode(whole))
    assert "of these 3,000,000 readings" in html


@pytest.mark.slow
def test_values_of_17_digits_are_thinned_sooner_to_stay_under_2_mb(tmp_path):
    values = np.random.default_rng(0).uniform(1, 2, 195_000).tolist()
    (tmp_path / "long.log").write_text("".join(f"step {n} loss {value}\n" for n, value in enumerate(values)))
    html = html_of(tmp_path / "long.log")
    assert len(html.encode()) < 2_000_000
    assert "of these 195,000 readings" in html


def test_a_healthy_run_opens_with_its_best_results(tmp_path):
    lines = []
    for epoch, accuracy in enumerate([0.5, 0.7, 0.9, 0.8], start=1):
        lines += [f"step {10 * epoch + n} loss {3 - epoch / 2 - n / 100:.2f}" for n in range(-9, 1)]
        lines += [f"step {10 * epoch} val_acc {accuracy}", f"Saving checkpoint to out/step_{10 * epoch}.pt"]
    (tmp_path / "train.log").write_text("\n".join(lines) + "\n")
    header = Page(html_of(tmp_path / "train.log").partition("</header>")[0]).text
    assert "Best score 0.9 at step 30 val_acc, saved as out/step_30.pt" in header


def test_the_redraws_of_a_bar_do_not_fill_the_evidence(tmp_path):
    bar = "".join(f"\rLoading: {done}%|###| {done}/100 [00:01<00:02, 9.1it/s]" for done in range(90, 101))
    lines = [*(f"step {n} loss {3 - n / 100}" for n in range(20)), bar, *(f"step {n} loss nan" for n in range(20, 30))]
    (tmp_path / "train.log").write_text("\n".join(lines) + "\n", newline="")
    (excerpt, *_) = finished(tmp_path / "train.log").excerpts[0]
    assert [row.text[:13] for row in excerpt.rows if row.number == 21] == ["Loading: 100%"]
    assert [row.number for row in excerpt.rows][:5] == [18, 19, 20, 21, 22]


@pytest.mark.parametrize(("longest", "axis"), [(120, "step"), (5000, "share of each run")])
def test_one_long_run_does_not_squeeze_the_others_in_the_index(longest, axis):
    run = sweep_run(SAMPLES / "nan-guard.log")
    runs = [run._replace(loss_curve=[(0.0, 2.0), (last, 1.0)], validation_curve=[]) for last in (100, 100, longest)]
    figures = [own for tag, own in Page(render_index(Sweep(runs, [], Audience.OTHERS))).tags if tag == "figure"]
    assert [figure["data-axis"] for figure in figures if "hidden" not in figure] == [axis]


def test_the_index_links_each_run_and_is_redacted(tmp_path):
    failed = sweep_run(dying_log(tmp_path / "home" / "jdoe", "jdoe"))
    failed.data["ending"]["host"] = Quote("gpu-17")
    healthy = sweep_run(SAMPLES / "healthy-gan.log")
    errors = [Unreadable(Quote("/home/jdoe/<b>.log"), "a binary file")]
    html = render_index(Sweep([healthy, failed, failed], errors, Audience.OTHERS))
    page = Page(html)
    assert page.values("href", "a") == ["#errors", failed.page_name, failed.page_name, healthy.page_name]
    assert page.values("data-run", "path")[:3] == ["2", "1", "0"], "the worst is drawn last, on top"
    assert "3 runs: 2 failed, 1 healthy" in page.text
    assert "2 of 2 failed runs died on the host HOST1." in page.text
    assert "/home/USER/<b>.log: a binary file" in page.text
    assert "jdoe" not in html


def test_an_index_without_runs_or_curves_has_no_axes():
    run = sweep_run(SAMPLES / "nan-guard.log")._replace(validation_curve=[])
    runs = [run._replace(loss_curve=[]), run._replace(loss_curve=[(1.0, float("nan"))])]
    assert "<svg" not in render_index(Sweep([], [Unreadable("a.log", "empty")], Audience.OTHERS))
    assert "<svg" not in render_index(Sweep(runs, [], Audience.OTHERS))
