"""What each trainer's lines mean. The cases are in tests/data/trainers, and messages.txt explains their form."""

from pathlib import Path

import pytest

import logdoctor

DATA = Path(__file__).parents[1] / "data" / "trainers"
FILES = ("messages.txt", "reinforcement.txt", "versions.txt", "other_trainers.txt")
BLOCKS = [block for name in FILES for block in (DATA / name).read_text(encoding="utf-8").split("\n## ")[1:]]
CASES = {name: body.splitlines() for name, _, body in (block.partition("\n") for block in BLOCKS)}


def log_lines(case):
    for line in case:
        if line.startswith("@steps "):
            _, first, last, stride, template = line.split(" ", 4)
            for index, step in enumerate(range(int(first), int(last) + 1, int(stride))):
                values = {"loss": 1 + 3 * 0.95**index + index % 3 / 20, "norm": 11 + index % 7 / 3}
                yield template.format(s=step, half=65536 / 2**index, **values).replace("\\n", "\n")
        elif not line.startswith("=> "):
            yield line.replace("\\b", "\b").replace("\\r", "\r")


@pytest.mark.parametrize("name", CASES)
def test_case(name, tmp_path):
    path = tmp_path / "train.log"
    path.write_text("\n".join(log_lines(CASES[name])) + "\n", encoding="utf-8")
    report = logdoctor.diagnose(path)
    data, frame = report.to_dict(), report.to_frame()
    expectations = [line.split()[1:] for line in CASES[name] if line.startswith("=> ")]
    assert expectations
    assert not data["errors"]
    for key, *words in expectations:
        if key == "values":
            assert frame[frame.role == words[0]].value.tolist() == [float(word) for word in words[1:]]
        elif key == "steps":
            metric, _, steps = " ".join(words).partition(" =")
            assert frame[frame.name == metric].step.tolist() == [int(step) for step in steps.split()]
        elif key in ("advice", "no_advice"):
            advice = " ".join(tip["text"] for finding in data["findings"] for tip in finding["advice"])
            assert advice
            assert (" ".join(words) in advice) == (key == "advice"), advice
        elif key == "first_nan":
            first = data["first_nan"] or {}
            assert [str(first.get("earliest_step")), str(first.get("step"))] == words, data["headline"]
        else:
            found = {
                "verdict": data["verdict"],
                "format": data["formats"][0] if data["formats"] else None,
                "framework": data["settings"].get("framework", "none"),
                "precision": data["settings"].get("precision"),
                "last_step": str(data["attempts"][-1]["last_step"]),
                "root": data["root_cause"],
                "ending": data["ending"]["kind"],
                "checkpoint": (data["last_good_checkpoint"] or {}).get("path"),
            }
            assert [found[key]] == words, data["headline"]


def test_timm_names_the_epoch_and_the_checkpoint_of_its_best_score(tmp_path):
    lines, kept = ["Scheduled epochs: 4"], []
    for epoch, score in enumerate([20.0, 31.5, 30.0, 29.0]):
        lines += [f"Train: {epoch} [{n:4}/100 ({n:3}%)]  Loss: {5 - epoch - n / 100:.2f} (5.0)" for n in (0, 50, 99)]
        lines += [f"Test: [{n:4}/48]  Loss: 3.1 (3.4)  Acc@1: 40.0 ({score})" for n in (0, 48)]
        kept.append(f" ('out/checkpoint-{epoch}.pth.tar', {score})")
        lines += ["Current checkpoints:", *kept]
    (tmp_path / "train.log").write_text("\n".join(lines) + "\n")
    best = logdoctor.diagnose(tmp_path / "train.log").to_dict()["summary"]["best_score"]
    assert (best["value"], best["epoch"], best["checkpoint"]) == (31.5, 1, "out/checkpoint-1.pth.tar")
