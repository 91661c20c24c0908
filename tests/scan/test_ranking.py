"""`scan --best`, and each run counted once under its folder's name."""

import csv
import io
import json
from contextlib import nullcontext

import pytest

from logdoctor.errors import InputError
from logdoctor.render.html.index import render_index
from logdoctor.render.machine_readable import sweep_csv, sweep_json
from logdoctor.render.terminal.sweep import sweep_text
from logdoctor.scan.coordinate import Options, scan_runs
from support import cli, step_lines

STEPS = "".join(step_lines([3 - step / 100 for step in range(30)]))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def scan(folder, best=None):
    options = Options(None, 1, None, 1e9, True, None, best)
    return scan_runs([str(folder)], options, lambda total: nullcontext(lambda done: None)).sweep


def trained(rate, results):
    lines = [f"Namespace(lr={rate}, depth=4, seed={int(rate * 1000)}, api_key='key{rate}')\n"]
    for step, (loss, accuracy) in enumerate(results, start=1):
        lines += [
            f"step {step} loss {3 - step / 10}\n",
            f"step {step} val_loss {loss} val_acc {accuracy} size {loss}\n",
        ]
        lines += [f"Saving checkpoint to out/step_{step}.pt\n"]
    return "".join(lines)


@pytest.fixture
def sweep(tmp_path):
    runs = {
        "a/train.log": trained(0.1, [(2.5, 0.9), (2.4, 0.8)]),
        "b/train.log": trained(0.01, [(2.0, 0.5), (2.1, 0.6)]),
    }
    write(tmp_path, runs | {"c/train.log": STEPS})
    return tmp_path


@pytest.mark.parametrize(("metric", "order"), [("val/loss", "bac"), ("val_acc", "abc"), ("max:size", "abc")])
def test_the_best_run_comes_first_and_one_without_the_metric_last(sweep, metric, order):
    assert scan(sweep, metric).names == list(order)


def test_every_format_gives_the_checkpoint_and_the_settings_that_vary(sweep):
    ranked = scan(sweep, "val_loss")
    first = json.loads(sweep_json(ranked))["ranking"][0]
    assert (first["run"], first["best"]["checkpoint"], first["settings"]) == ("b", "out/step_1.pt", {"lr": 0.01})
    row = next(csv.DictReader(io.StringIO(sweep_csv(ranked))))
    assert (row["run"], row["best"], row["lr"]) == ("b", "2.0", "0.01")
    rows = ["".join(text for text, _ in line).split() for line in sweep_text(ranked, 100)]
    assert ["b", "2", "step", "1", "0.01", "healthy", "step_1.pt"] in rows
    assert "2 at step 1" in render_index(ranked)


@pytest.mark.parametrize("metric", ["bleu", "size"])
def test_a_metric_that_cannot_rank_is_refused_with_those_that_can(sweep, metric):
    with pytest.raises(InputError, match="loss, val_loss, val_acc"):
        scan(sweep, metric)


def test_a_loggers_copy_is_no_further_run_but_a_rerun_is(tmp_path):
    other = STEPS.replace("loss 2.", "loss 1.")
    copies = {"wandb/run-1/files/output.log": STEPS, "outputs/1/main.log": STEPS, "outputs/1/.hydra/config.yaml": ""}
    write(
        tmp_path, {"a.log": STEPS, "a.log.json": STEPS, "b.log": STEPS, "wandb/run-2/files/output.log": other} | copies
    )
    assert scan(tmp_path).names == ["a.log", "b.log", "wandb/run-2/files"]


def test_the_copy_stays_if_only_it_shows_the_crash(tmp_path):
    crash = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nKeyError: 1\n'
    write(tmp_path, {"train.log": STEPS, "wandb/run-1/files/output.log": STEPS + crash})
    assert scan(tmp_path).verdict_counts == {"failed": 1}


def test_settings_and_results_in_json_are_no_runs(tmp_path):
    write(tmp_path, {"a.log": STEPS, "results.json": '{"epoch": 3, "train_loss": 0.5}', "args.json": '{\n"lr": 0.1\n}'})
    found = scan(tmp_path)
    assert (found.names, found.errors) == (["a.log"], [])


@pytest.mark.slow
@pytest.mark.parametrize("command", ["diagnose", "scan"])
def test_an_unfinished_run_fails_only_on_request(tmp_path, command):
    write(tmp_path, {"open.log": STEPS, "done.log": STEPS + "Training finished.\n"})
    assert cli(command, tmp_path / "done.log", "--require-finished").returncode == 0
    result = cli(command, tmp_path / "open.log", "--require-finished")
    assert (result.returncode, b"does not show that training finished" in result.stderr) == (1, True)
