"""What several test files share."""

import subprocess
import sys
import tempfile
from pathlib import Path

import logdoctor

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_logs"
COMMAND = [sys.executable, "-m", "logdoctor"]


def cli(*arguments, **options):
    options.setdefault("timeout", 120)
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, **options)


def report_of(content, **options):
    """Diagnoses text or bytes, and fails if a parser or rule raised."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.log")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        report = logdoctor.diagnose(path, **options)
    assert report.to_dict()["errors"] == []
    return report


def diagnosis(content, **options):
    return report_of(content, **options).to_dict()


def problems(report):
    return {finding["rule"]: finding for finding in report["findings"] if finding["severity"] != "info"}


def gist(report):
    return report["verdict"], report["root_cause"], (report["first_nan"] or {}).get("step")


def step_lines(losses, norms=None, interval=1, first=0, rates=None):
    lines = []
    for index, loss in enumerate(losses):
        norm = "" if norms is None else f" | grad_norm {norms[index]:.6g}"
        rate = "" if rates is None else f" | lr {rates[index]:.4e}"
        lines.append(f"step {first + index * interval} | loss {loss:.6g}{norm}{rate}\n")
    return lines


def overflow(scale, scaler=0):
    return f"Gradient overflow.  Skipping step, loss scaler {scaler} reducing loss scale to {scale}\n"
