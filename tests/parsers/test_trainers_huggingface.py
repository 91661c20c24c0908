"""The Trainer's dicts hold no step: it comes from the bar, or from the epoch when stdout was buffered."""

import math

import pytest

import logdoctor

BUFFER = 8192


def trainer_log(version, interval, steps, epochs, output, first_bad, first_step=False):
    """The text, and the step of each training dict."""
    text, held, logged = "", "", []

    def frame(count, total=steps):
        return (
            ""
            if output == "no-bar"
            else f"\r{100 * count // total:3d}%|███   | {count}/{total} [01:02<07:31, 1.95it/s]"
        )

    def say(values, step):
        nonlocal text, held
        shown = {key: f"{value:.4g}" for key, value in values.items()} if version == 5 else values
        held += f"{shown}\n"
        if output != "buffered" or len(held) > BUFFER:
            text, held = text + held, ""
        text += frame(step)

    text += frame(0)
    for step in range(1, steps + 1):
        # The bar is throttled, so the frame before a dict can lag.
        text += frame(step) if step % 7 == 0 else ""
        epoch = step * epochs / steps if version == 5 else round(step * epochs / steps, 2)
        if step % interval == 0 or (first_step and step == 1):
            is_bad = step >= first_bad
            loss = 0.0 if is_bad else round(1 + 3 * 0.99 ** (step * 300 / steps) + step % 3 / 20, 4)
            norm = math.nan if is_bad else 2 + step % 11 / 7
            say({"loss": loss, "grad_norm": norm, "learning_rate": 5e-5 * (1 - step / steps), "epoch": epoch}, step)
            logged.append(step)
        if step % (steps // epochs) == 0:
            text += "\n" + "".join(frame(count, 13) for count in range(14))
            loss = math.nan if step >= first_bad else 2 - step / steps
            say({"eval_loss": loss, "eval_runtime": 12.4, "epoch": epoch}, step)
    say({"train_runtime": 812.3, "train_loss": 1.8731, "epoch": float(epochs)}, steps)
    return text + "\n" + held, logged


@pytest.mark.slow
@pytest.mark.parametrize("dies", [False, True])
@pytest.mark.parametrize("output", ["unbuffered", "buffered", "no-bar"])
@pytest.mark.parametrize(
    ("interval", "steps", "epochs", "first_step"),
    [
        (1, 240, 3, False),
        (1, 900, 1, False),
        (3, 333, 3, False),
        (10, 1234, 2, False),
        (10, 400, 4, True),
        (25, 2436, 3, False),
        (500, 5200, 2, False),
    ],
)
@pytest.mark.parametrize("version", [4, 5])
def test_steps_and_verdict(version, interval, steps, epochs, first_step, output, dies, tmp_path):
    first_bad = steps * 2 // 3 if dies else math.inf
    text, logged = trainer_log(version, interval, steps, epochs, output, first_bad, first_step)
    path = tmp_path / "train.log"
    path.write_bytes(text.encode())
    report = logdoctor.diagnose(path)
    data, frame = report.to_dict(), report.to_frame()
    assert (data["verdict"], data["root_cause"]) == (("failed", "first-nan") if dies else ("healthy", None))
    found = frame[frame.role == "loss"].step
    assert len(found) == len(logged)
    if output == "no-bar":
        assert found.isna().all()
    else:
        assert found.tolist() == logged
        assert not dies or data["first_nan"]["step"] == min(step for step in logged if step >= first_bad)


@pytest.mark.parametrize("done", [300, 137])
def test_dicts_in_stdout_get_their_steps_from_the_bar_in_stderr(done, tmp_path):
    steps = list(range(10, done + 1, 10))
    dicts = [{"loss": 1 + 30 / step, "learning_rate": 5e-5, "epoch": round(step / 100, 2)} for step in steps]
    frames = ["Map: 100%|███| 800/800 [00:02<00:00, 431.20 examples/s]\n"]
    frames += [f"\r 10%|█  | {count}/665 [00:01<00:01, 900.1it/s]" for count in range(666)]
    frames += [f"\r 10%|█  | {count}/300 [01:02<07:31, 1.95it/s]" for count in sorted([*range(done + 1), *steps])]
    (tmp_path / "job-7.out").write_text("".join(f"{entry}\n" for entry in dicts), encoding="utf-8")
    (tmp_path / "job-7.err").write_text("".join(frames), encoding="utf-8")
    frame = logdoctor.diagnose(tmp_path / "job-7.out", tmp_path / "job-7.err").to_frame()
    assert frame[frame.name == "loss"].step.tolist() == steps


def test_the_banner_gives_the_total_where_there_is_no_bar(tmp_path):
    banner = [
        "Num examples = 800",
        "Total train batch size (w. parallel, distributed & accumulation) = 8",
        "Total optimization steps = 1,400",
    ]
    dicts = [str({"loss": 1 + 3 / count, "learning_rate": 5e-5, "epoch": count / 10}) for count in range(1, 21)]
    (tmp_path / "train.log").write_text("\n".join([*banner, *dicts, ""]), encoding="utf-8")
    assert "step 200 of 1400" in logdoctor.diagnose(tmp_path / "train.log").to_dict()["headline"].replace(",", "")
