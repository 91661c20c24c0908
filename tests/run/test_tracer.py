"""The tracer names the marked line of each fault, is silent on the rest, and changes no number."""

import ast
import importlib.util
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from logdoctor.run.tracing import with_tracer
from logdoctor.weights.check import check_save
from logdoctor.weights.find import find_saves


def needs(package):
    return pytest.mark.skipif(importlib.util.find_spec(package) is None, reason=f"{package} is not installed")


pytestmark = [pytest.mark.slow, needs("torch")]

JOBS = Path(__file__).parent / "jobs"
SOURCE = (JOBS / "cases.py").read_text()
CASES = {node.name: node for node in ast.parse(SOURCE).body if getattr(node, "decorator_list", None)}


def fields(text):
    return dict(pair.split("=", 1) for pair in shlex.split(text))


def events(output, event):
    return [fields(text) for text in re.findall(rf"\[logdoctor\] trace {event}: (.*)", output)]


def marked_origins():
    for number, line in enumerate(SOURCE.splitlines(), 1):
        if mark := re.search(r"# (step=.*)", line):
            name = next(name for name, node in CASES.items() if node.lineno <= number <= node.end_lineno)
            yield pytest.param(name, {**fields(mark[1]), "file": str(JOBS / "cases.py"), "line": str(number)}, id=name)


def run(*arguments, folder, trace_from=1):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    if trace_from:
        environment = with_tracer(environment, trace_from)
    result = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    return result.stderr


def run_cases(folder, trace_from, *names):
    run(JOBS / "cases.py", folder, *names, folder=folder, trace_from=trace_from)
    return {file.name: file.read_text() for file in folder.iterdir()}


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("traced"), 1)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return run_cases(tmp_path_factory.mktemp("plain"), None)


@pytest.mark.parametrize(("name", "expected"), list(marked_origins()))
def test_a_fault_is_led_back_to_its_line(traced, name, expected):
    found = events(traced[name], "found")
    assert [{key: origin.get(key) for key in expected} for origin in found] == [expected], traced[name]


def test_the_range_of_the_input_shows_the_zero(traced):
    [origin] = events(traced["log_of_zero"], "found")
    assert re.fullmatch(r"0\.\.[\d.]+", origin["inputs"])


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("harmless")])
def test_what_is_harmless_is_traced_to_the_end_in_silence(traced, name):
    assert re.findall(r"\[logdoctor\] trace (\w+)", traced[name]) == ["on", "ended"], traced[name]


@pytest.mark.parametrize("name", CASES)
def test_the_weights_are_the_same_to_the_bit(traced, plain, name):
    weights = re.findall("weights .*", plain[name])
    assert weights, plain[name]
    assert re.findall("weights .*", traced[name]) == weights


@pytest.mark.parametrize(("name", "reason"), [("compiled", "torch.compile"), ("tracer_with_a_bug", "tracer failed")])
def test_it_says_once_why_it_stops(traced, name, reason):
    [stop] = events(traced[name], "stopped")
    assert reason in stop["reason"]
    assert not events(traced[name], "found")


def test_memory_stays_flat_without_an_update(traced):
    assert float(re.search("growth (.*)", traced["long_evaluation"])[1]) < 1.05


def test_tracing_from_a_later_step(tmp_path):
    outputs = run_cases(tmp_path, 5, "log_of_zero", "in_place_on_a_slice", "harmless_masks")
    assert events(outputs["log_of_zero"], "found")[0]["operation"] == "log"
    assert events(outputs["harmless_masks"], "ended") == [{"last_step": "8", "steps_traced": "4"}]
    [too_late] = events(outputs["in_place_on_a_slice"], "found")
    assert (too_late["step"], too_late["phase"], too_late["tensor"]) == ("5", "input", "encoder.weight")


def assert_origin(output, script, **expected):
    [origin] = events(output, "found")
    assert script.read_text().splitlines()[int(origin["line"]) - 1].endswith("# origin")
    assert origin.items() >= {"file": str(script), **expected}.items()


def states(folder):
    return [(one.save.step, one.state) for one in list(map(check_save, find_saves([folder])))]


@needs("transformers")
@needs("accelerate")
def test_hugging_face_trainer_and_its_checkpoints(tmp_path):
    script = JOBS / "hugging_face.py"
    output = run(script, folder=tmp_path)
    assert_origin(output, script, step="4", phase="backward", module="transformer.h.1.mlp.act")
    assert states(tmp_path) == [(3, "finite"), (6, "non-finite")]


@needs("lightning")
def test_lightning_and_its_checkpoints(tmp_path):
    script = JOBS / "lightning_fit.py"
    assert_origin(run(script, folder=tmp_path), script, step="4", phase="forward", module="frontend")
    assert states(tmp_path) == [(3, "finite"), (6, "non-finite")]


def test_only_the_rank_that_made_it_is_blamed(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    with socket.create_server(("127.0.0.1", 0)) as server:
        _, port = server.getsockname()
    script = JOBS / "two_ranks.py"
    options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    output = run("-m", "torch.distributed.run", *options, script, folder=tmp_path)
    assert_origin(output, script, rank="1", step="4", phase="backward", module="1")
    assert sorted(start["rank"] for start in events(output, "on")) == ["0", "1"]
    [stop] = events(output, "stopped")
    assert (stop["rank"], stop["reason"]) == ("0", "a non-finite value came from an exchange with other ranks")
