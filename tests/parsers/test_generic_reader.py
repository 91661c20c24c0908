"""Print lines, home-made or a known trainer's: each prints a healthy run and one that turns NaN."""

import math
from pathlib import Path
from string import Formatter

import numpy as np
import pytest

import logdoctor

DATA = Path(__file__).parents[1] / "data" / "trainers"
PRINTS, FIRST_BAD = 30, 17
ROLES = {"loss": "loss", "val": "val_loss", "norm": "grad_norm", "lr": "lr", "scale": "loss_scale"}


def cases(name):
    blocks = (DATA / name).read_text(encoding="utf-8").split("\n## ")[1:]
    return {title: body.splitlines() for title, _, body in (block.partition("\n") for block in blocks)}


STATEMENTS = cases("print_statements.txt") | cases("step_lines.txt")
NOT_READINGS = cases("not_readings.txt")


def fields_at(k, dies):
    e0, b, s = (k - 1) // 10, (k - 1) % 10 * 10 + 10, k * 10
    loss = 0.9 + 4 * 0.9**k + 0.11 * (k % 3)
    bad = math.nan if dies and k >= FIRST_BAD else 1
    return {
        "k": k,
        "K": PRINTS,
        "e": e0 + 1,
        "e0": e0,
        "E": 3,
        "b": b,
        "B": 100,
        "s": s,
        "S": 300,
        "n": b * 64,
        "loss": loss * bad,
        "term": loss / 3 * bad,
        "avg": (loss + 0.3) * bad,
        "total": loss * 100 * bad,
        "val": (1.4 + 4 * 0.9**k) * bad,
        "norm": (11 + k % 7 / 3) * bad,
        "ppl": math.exp(loss) * bad,
        "lr": 0.001 - k * 1e-5,
        "scale": 65536.0,
        "acc": 0.3 + k / 50,
        "clock": 4.12 * k,
        "loss_again": loss * bad,
        "bar": f"{b:3d}%|████      | {b}/100 [00:12<00:30,  4.12it/s",
        "run_bar": f"{s // 3:3d}%|████      | {s}/300 [00:12<00:30,  4.12it/s",
    }


def run(template, dies):
    """The log's lines, and for each field the line number and all fields of every print of it."""
    lines, printed = [], {}
    for k in range(1, PRINTS + 1):
        fields = fields_at(k, dies)
        due = {"@once": k == 1, "@epoch": k % 10 == 1, "@end": k % 10 == 0}
        for line in template:
            when, _, rest = line.partition(" ")
            if due.get(when, True):
                text = rest if when in due else line
                lines.append(text.format(**fields))
                for _, name, spec, _ in Formatter().parse(text):
                    shown = float(format(fields[name], spec)) if name in ROLES else None
                    printed.setdefault(name, []).append((len(lines), shown, fields))
    return lines, printed


def diagnose(tmp_path, lines):
    path = tmp_path / "train.log"
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return logdoctor.diagnose(path)


def determines_the_step(printed):
    has_epoch = "e" in printed or "e0" in printed
    return "s" in printed or "run_bar" in printed or (has_epoch and ("B" in printed or "bar" in printed))


@pytest.mark.slow
@pytest.mark.parametrize("name", STATEMENTS)
def test_healthy_run_is_read(name, tmp_path):
    lines, printed = run(STATEMENTS[name], dies=False)
    report = diagnose(tmp_path, lines)
    frame = report.to_frame()
    assert report.to_dict()["verdict"] == "healthy"
    for field, role in ROLES.items():
        if field not in printed:
            assert role not in set(frame.role)
            continue
        expected = [value for _, value, _ in printed[field]]
        found = dict(list(frame[frame.role == role].groupby("name", observed=True)))
        matching = [s for s in found.values() if len(s) == len(expected) and np.allclose(s.value, expected)]
        assert matching, f"no {role} series holds {field}: {list(found)}"
        if field == "loss":
            check_counters(matching[0], printed)
            assert len(found) <= 1 + len(printed.get("term", ())) + len(printed.get("avg", ())), list(found)


def check_counters(series, printed):
    steps, epochs = (series[name].astype(float).tolist() for name in ("step", "epoch"))
    true_steps = [fields["s"] for _, _, fields in printed["loss"]]
    if determines_the_step(printed):
        assert steps == true_steps
    else:
        assert all(math.isnan(step) or step == true for step, true in zip(steps, true_steps, strict=True))
    counter = next((name for name in ("e", "e0", "k") if name in printed), None)
    if counter and ("s" not in printed or len(printed[counter]) >= PRINTS):
        assert epochs == [fields[counter] for _, _, fields in printed["loss"]]


@pytest.mark.slow
@pytest.mark.parametrize("name", STATEMENTS)
def test_nan_is_found(name, tmp_path):
    lines, printed = run(STATEMENTS[name], dies=True)
    data = diagnose(tmp_path, lines).to_dict()
    assert (data["verdict"], data["root_cause"]) == ("failed", "first-nan")
    assert data["first_nan"]["line"] in [printed[f][FIRST_BAD - 1][0] for f in ("loss", "term", "norm") if f in printed]
    assert data["first_nan"]["step"] in ([FIRST_BAD * 10] if determines_the_step(printed) else [FIRST_BAD * 10, None])


DAMAGES = {
    "excerpt": lambda lines, first_bad: lines[max(first_bad - 4 * len(lines) // PRINTS, 0) :][: len(lines) // 4],
    "no-newlines": lambda lines, _: [" ".join(lines)],
    "quoted": lambda lines, _: ["My run gives this:", "```", *(f"> {line}" for line in lines), "```", "Any ideas?"],
}


@pytest.mark.slow
@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", STATEMENTS)
def test_pasting_never_misleads(name, damage, tmp_path):
    for dies, wrong in ((False, ("failed", "degraded")), (True, ("healthy",))):
        lines, printed = run(STATEMENTS[name], dies)
        data = diagnose(tmp_path, DAMAGES[damage](lines, printed["loss"][FIRST_BAD - 1][0])).to_dict()
        assert data["verdict"] not in wrong, data["headline"]


def test_time_since_the_start_is_not_a_step_time(tmp_path):
    lines, _ = run(["step {s} loss {loss:.4f} time {clock:.2f}"], dies=False)
    assert "step_time" not in set(diagnose(tmp_path, lines).to_frame().role)


@pytest.mark.parametrize("name", NOT_READINGS)
def test_look_alikes_are_not_training(name, tmp_path):
    report = diagnose(tmp_path, NOT_READINGS[name])
    assert not {"loss", "grad_norm"} & set(report.to_frame().role)
    assert not [finding for finding in report.to_dict()["findings"] if finding["severity"] != "info"]


@pytest.mark.parametrize("statement", ["yunjey-tutorial", "pygcn", "print-loss-only", "block"])
@pytest.mark.parametrize("name", NOT_READINGS)
def test_look_alikes_leave_a_healthy_run_healthy(name, statement, tmp_path):
    lines, _ = run(STATEMENTS[statement], dies=False)
    report = diagnose(tmp_path, [*NOT_READINGS[name], *lines, *NOT_READINGS[name]])
    assert report.to_dict()["verdict"] == "healthy"
    assert (report.to_frame().role == "loss").sum() == PRINTS


@pytest.mark.parametrize(
    "template",
    [
        "Epoch {k}, Test Acc: {acc:.4f}, Loss: {loss:.4f}",
        "step {s} lr {lr:.6f} J {loss:.4f}",
        "[epoch {k:03d}]  -ELBO: {loss:.4f}",
        "[{e0:3d}] {s:7d} || B: 4.120 | C: 6.120 | T: {loss:.3f} || ETA: 1 day, 2:03:04 || timer: 0.412",
        "step {s} lr {lr:.6f} time 0.41s recon {loss:.4f} kld {term:.4f}",
        "epoch {k} fit={loss:.4f} val_loss=0.5{k}",
        "iter {s} | grad_norm 1.{k} | crit {loss:.4f}",
        "Epoch {e}: {bar}, lr={lr:.3g}, dice={loss:.3g}]",
        "step {s} lr {lr:.6f} {loss:.4f}",
        "step {s} lr {lr:.6f} losses [{term:.3f}, {loss:.4f}]",
        "step {s} aux_loss 0.{k}1 | energy {loss:.4f} | ppl {ppl:.2f}",
    ],
)
def test_nan_under_an_unknown_name_is_never_healthy(template, tmp_path):
    lines, _ = run([template], dies=True)
    assert diagnose(tmp_path, lines).to_dict()["verdict"] != "healthy"
