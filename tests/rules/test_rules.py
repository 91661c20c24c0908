"""What holds across the rules."""

import pkgutil

import pytest

from logdoctor import rules
from logdoctor.rules import RULES
from rule_cases import NAN, falling, run
from support import SAMPLES, diagnosis, problems


def test_every_rule_file_is_listed():
    files = {module.name.replace("_", "-") for module in pkgutil.iter_modules(rules.__path__)} - {"common"}
    assert files == set(RULES), "each rule needs an entry in logdoctor/rules/__init__.py"


def test_an_entry_that_disagrees_with_its_file_is_named():
    with pytest.raises(ImportError, match=r"there is no logdoctor/rules/huge\.py"):
        rules._load("huge")
    with pytest.raises(ImportError, match="listed as 'first_nan', but its RULE has the id 'first-nan'"):
        rules._load("first_nan")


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


def test_a_crash_loop_from_scratch_is_told_once():
    attempt = run(falling(30)) + 'Traceback (most recent call last):\n  File "t.py", line 1, in <module>\nKeyError: 3\n'
    report = diagnosis(attempt * 6)
    assert [(a["first_step"], a["last_step"]) for a in report["attempts"]] == [(0, 29)] * 6
    assert [finding["attempt"] for finding in report["findings"]] == [1, 6]


def test_a_rule_that_is_off_is_not_listed_as_checked(tmp_path):
    config = tmp_path / "logdoctor.toml"
    config.write_text("version = 1\n[rules.loss-spike]\nenabled = false\n")
    assert diagnosis(run(falling()), config=config)["checked"][0] == "the loss, for NaN, divergence and standstill"
