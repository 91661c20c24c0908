import json

import pytest

import logdoctor
from support import SAMPLES, cli, step_lines

FALLING = [3 - step / 100 for step in range(60)]
STEPS = "".join(step_lines(FALLING))


@pytest.fixture
def compare(tmp_path):
    def compare(good, bad):
        for name, text in (("good.log", good), ("bad.log", bad)):
            (tmp_path / name).write_text(text)
        return logdoctor.compare(tmp_path / "good.log", tmp_path / "bad.log")

    return compare


DUMPS = {
    "argparse": ("Namespace(data='a, b', opt=<Kind.SGD: 1>, decay={}, betas=(0.9, 0.98))\n", "decay"),
    "block": ("2024-03-01 10:00:00,1 - train - INFO - decay: {}\n", "decay"),
    "dots": ("[default0]:  decay ........................ {}\n", "decay"),
    "yaml": ("config:\n  optim:\n    betas:\n    - 0.9\n    decay: {}\n  data: x\n", "optim.decay"),
    "json": ('{{\n  "optim": {{\n    "decay": {},\n    "name": "a}}"\n  }}\n}}\n', "optim.decay"),
    "mmengine": ("model = dict(\n    head=[dict(type='A', decay={}),\n  dict(type='B')])\n", "model.head[A].decay"),
    "hugging face": ("INFO:__main__:parameters TrainingArguments(\nout=runs/a,\ndecay={},\n)\n", "decay"),
    "command": ("python train.py --bf16 --decay {} --epochs 3\n", "decay"),
    "table": ("| decay | {} |\n", "decay"),
}


@pytest.mark.parametrize(("dump", "name"), DUMPS.values(), ids=DUMPS)
def test_each_kind_of_dump_is_read(compare, dump, name):
    result = compare(dump.format("1e-2") + STEPS, dump.format("0.5") + STEPS).to_dict()
    assert result["settings"] == [{"name": name, "values": [0.01, 0.5]}]
    assert (result["new_lines"], result["parts_at"]) == ([], None)


def test_the_likeliest_culprit_comes_first_and_paths_seeds_and_times_are_folded(compare):
    dump = "log_every: {0}\nseed: {0}\nlora_rank: {0}\ndata: /data/{0}\nstart: 10:00:0{0}\nbatch_size: {0}\nlr: 0.{0}\n"
    result = compare(dump.format(1) + STEPS, dump.format(2) + STEPS).to_dict()
    assert [setting["name"] for setting in result["settings"]] == ["lr", "batch size", "lora_rank", "log_every"]
    assert {setting["name"] for setting in result["folded_settings"]} == {"seed", "data", "start"}


def test_a_dump_is_never_run_and_its_secrets_are_masked(compare, tmp_path):
    dump = "cfg = dict(a=open('{}', 'w'), api_key='{}', note='/home/jdoe/{}')\n"
    result = compare(dump.format("x", "abc123", 1) + STEPS, dump.format(tmp_path / "hit", "def456", 2) + STEPS)
    assert not (tmp_path / "hit").exists()
    assert "api_key" in json.dumps(result.to_dict())
    for output in (json.dumps(result.to_dict()), result.to_markdown(), result.to_html()):
        assert "abc123" not in output
        assert "def456" not in output
    assert "jdoe" not in result.to_html()


def test_curves_part_at_the_same_step_whatever_the_logging_interval(compare):
    bad = step_lines([value + (step >= 30) for step, value in enumerate(FALLING)][::2], interval=2)
    assert compare(STEPS, "".join(bad)).to_dict()["parts_at"] == 30


def test_a_nan_parts_the_curves(compare):
    result = compare(STEPS, "".join(step_lines([*FALLING[:40], float("nan")])))
    assert "part at step 40: the bad run's loss becomes NaN" in result.headline


def test_runs_without_steps_part_at_an_epoch(compare):
    good, bad = ("".join(f"epoch {n} loss {3 - n / 20 + gap * (n >= 12)}\n" for n in range(1, 21)) for gap in (0, 1))
    result = compare(good, bad).to_dict()
    assert (result["parts_at"], result["parting"]["unit"], result["parting"]["at"]) == (None, "epoch", 12)


def test_runs_that_share_no_metric_say_so(compare):
    result = compare(STEPS, STEPS.replace("loss", "mel_loss"))
    assert "share no metric" in result.headline
    assert "<svg" not in result.to_html()


def test_a_rate_that_is_only_logged_is_compared_too(compare):
    good, bad = ("".join(step_lines(FALLING, rates=[rate] * 60)) for rate in (0.001, 0.1))
    assert compare(good, bad).to_dict()["settings"][0]["values"] == [0.001, 0.1]


def test_only_new_kinds_of_line_are_listed_and_warnings_come_first(compare):
    good = "Loaded 100 files from /data/a in 3.1s\n" + STEPS
    bad = "Loaded 90 files from /data/b in 2s\nUsing the slow tokenizer\n" + STEPS + "WARNING: clip 7 is empty\n" * 3
    lines = compare(good, bad).to_dict()["new_lines"]
    assert [(line["line"], line["times"]) for line in lines] == [(63, 3), (2, 1)]


def test_text_from_a_log_stays_text(compare):
    result = compare("act: relu\n" + STEPS, "act: <img src=x> | @you\n<script>new line</script>\n" + STEPS)
    assert "<img" not in result.to_html()
    assert "<script>new" not in result.to_html()
    assert "`<img src=x> \\| @you`" in result.to_markdown()


@pytest.mark.slow
def test_the_command_writes_every_format_and_spares_its_inputs(tmp_path):
    good, bad = SAMPLES / "healthy-fp16.log", SAMPLES / "loss-scale-collapse.log"
    result = cli("compare", good, bad, "--format", "json", "--html", tmp_path / "page.html")
    assert result.returncode == 0
    assert json.loads(result.stdout)["runs"] == [logdoctor.diagnose(log).to_dict() for log in (good, bad)]
    assert (tmp_path / "page.html").read_text("utf-8") == logdoctor.compare(good, bad).to_html()
    assert b"Bad run  failed" in cli("compare", good, bad).stdout
    assert cli("compare", good, tmp_path / "missing.log").returncode == 2
    assert cli("compare", good, tmp_path / "page.html", "--html", tmp_path / "page.html").returncode == 2


def test_messages_timings_and_addresses_are_no_settings_that_differ(compare):
    start = "Python: 3.{0}.1 (default, Sep 8 2020, 23:10:5{0}) [GCC]\ntime to load (seconds): 4.{0}\n"
    start += "model: <Net at 0x7f{0}>\nDistributed training: {1}\nStarted on {2} May 22\n"
    warning = "a.py:3: UserWarning: too slow\n  x = f(y)\n"
    result = compare(start.format(6, False, "Mon") + STEPS, start.format(7, True, "Fri") + warning + STEPS).to_dict()
    assert {setting["name"] for setting in result["settings"]} == {"Python", "Distributed training"}
    assert [line["line"] for line in result["new_lines"]] == [6]
