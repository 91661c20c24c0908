"""Writes large logs in eleven formats, and holds the baseline that logdoctor's speed is compared with.

python benchmarks/logs.py write FORMAT MEGABYTES FILE    writes a log that ends in NaN, and prints that step
python benchmarks/logs.py baseline FORMAT FILE           extracts the numbers with one known pattern
"""

import argparse
import json
import math
import random
import re
import string
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_BEGAN = 1_750_000_000
_STEPS_PER_EPOCH = 500
_NAN_STEPS = 40
_NOISE_PER_STEP = 40
_LAYERS = 200


class Step(NamedTuple):
    number: int
    loss: float
    norm: float

    @property
    def clock(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(_BEGAN + self.number))

    @property
    def epoch(self) -> int:
        return self.number // _STEPS_PER_EPOCH

    @property
    def batch(self) -> int:
        return self.number % _STEPS_PER_EPOCH


def _word() -> str:
    return "".join(random.choices(string.ascii_lowercase, k=random.randint(6, 9)))


def _tacotron2(step: Step) -> str:
    return f"Train loss {step.number} {step.loss:.6f} Grad Norm {step.norm:.6f} {random.uniform(1, 1.1):.2f}s/it\n"


def _dllogger(step: Step) -> str:
    readings = {
        "glob_iter/iters_per_epoch": f"{step.number}/{_STEPS_PER_EPOCH}",
        "train_loss": step.loss,
        "train_items_per_sec": random.uniform(30_000, 31_000),
        "train_iter_time": random.uniform(1, 1.1),
    }
    prefix = f"DLL {step.clock}.{random.randrange(10**6):06} - ({step.epoch}, {step.batch})"
    return "".join(f"{prefix} {name} : {value} \n" for name, value in readings.items())


def _coqui(step: Step) -> str:
    readings = {"loss": step.loss, "grad_norm": step.norm, "step_time": round(random.uniform(1, 1.1), 4)}
    counters = f"STEP: {step.batch}/{_STEPS_PER_EPOCH} -- GLOBAL_STEP: {step.number}"
    lines = "".join(f"     | > {name}: {value}  ({value * 0.98})\n" for name, value in readings.items())
    return f"\n\x1b[1m   --> TIME: {step.clock} -- {counters}\x1b[0m\n{lines}     | > current_lr: 0.0001 \n"


def _megatron(step: Step) -> str:
    fields = (
        f"[{step.clock}] iteration {step.number:8}/50000000",
        f"consumed samples: {256 * step.number:12}",
        f"elapsed time per iteration (ms): {random.uniform(1000, 1050):.1f}",
        "learning rate: 1.000000E-04 | global batch size:   256",
        f"lm loss: {step.loss:.6E} | loss scale: 1.0 | grad norm: {step.norm:.3f}",
        "number of skipped iterations:   0 | number of nan iterations:   0",
    )
    return f" {' | '.join(fields)} |\n"


def _hugging_face(step: Step) -> str:
    elapsed = f"{step.number // 3600}:{step.number // 60 % 60:02}:{step.number % 60:02}"
    bar = f"\r{step.number // 50_000:3}%|▍         | {step.number}/5000000 [{elapsed}<1300:00:00,  1.00it/s]"
    logged = {"loss": round(step.loss, 4), "grad_norm": step.norm, "learning_rate": 1e-4, "epoch": step.epoch / 100}
    return f"{bar}\r{'':70}\r{logged}\n{bar}"


def _chatter(step: Step) -> str:
    noise = (f"DEBUG fetched /data/{_word()}/{random.randbytes(12).hex()}.bin\n" for _ in range(_NOISE_PER_STEP))
    return "".join(noise) + _tacotron2(step)


def _homemade(step: Step) -> str:
    return f"[{step.clock}] iter={step.number} loss={step.loss:.4f} grad_norm={step.norm:.3f} lr=3.00e-04\n"


def _file_names(step: Step) -> str:
    return f"iter {step.number} loss {step.loss:.4f} clip {_word()}.flac\n"


def _wide(step: Step) -> str:
    blocks = " ".join(f"block{layer}/std={random.uniform(0.5, 1.5):.4f}" for layer in range(_LAYERS))
    return f"iter={step.number} loss={step.loss:.4f} {blocks}\n"


def _csv(step: Step) -> str:
    header = "step,epoch,loss,grad_norm,lr\n" if step.number == 0 else ""
    return f"{header}{step.number},{step.epoch},{step.loss},{step.norm},0.0003\n"


def _json_lines(step: Step) -> str:
    return json.dumps({"step": step.number, "epoch": step.epoch, "loss": step.loss, "grad_norm": step.norm}) + "\n"


class Format(NamedTuple):
    printed: Callable[[Step], str]
    pattern: str
    """What someone who knows the format would search each line for."""


_TACOTRON2 = Format(_tacotron2, r"loss (\d+) (\S+) Grad Norm (\S+) ([\d.]+)s/it")
FORMATS = {
    "tacotron2": _TACOTRON2,
    "dllogger": Format(_dllogger, r"- \((\d+), (\d+)\) \S+ : ([^\s/]+)"),
    "coqui": Format(_coqui, r"(?:\| > \w+|GLOBAL_STEP): ([\w.+-]+)"),
    "megatron": Format(_megatron, r"iteration +(\d+).*ms\): (\S+).*rate: (\S+).*loss: (\S+).*norm: (\S+)"),
    "hf": Format(_hugging_face, r"{'loss': (\S+), 'grad_norm': (\S+), 'learning_rate': (\S+), 'epoch': (\S+)}"),
    "chatter": Format(_chatter, _TACOTRON2.pattern),
    "homemade": Format(_homemade, r"iter=(\d+) loss=(\S+) grad_norm=(\S+) lr=(\S+)"),
    "file-names": Format(_file_names, r"iter (\d+) loss (\S+)"),
    "wide": Format(_wide, r"iter=(\d+) loss=(\S+)" + r" [^=]+=(\S+)" * _LAYERS),
    "csv": Format(_csv, r"^(\d+),(\d+),([^,]+),([^,]+),(\S+)"),
    "jsonl": Format(_json_lines, r'"step": (\d+), "epoch": (\d+), "loss": (\S+), "grad_norm": (\S+)}'),
}


def write(form: Format, megabytes: float, path: Path) -> int:
    """Writes a run that learns and then turns to NaN, and returns the first step that is NaN."""
    random.seed(1)
    healthy_steps = written = 0
    with path.open("wb") as log:
        while written < megabytes * 1e6:
            loss = (0.5 + 200 / math.sqrt(healthy_steps + 2500)) * random.uniform(0.95, 1.05)
            written += log.write(form.printed(Step(healthy_steps, loss, random.uniform(0.7, 1.4))).encode())
            healthy_steps += 1
        for number in range(healthy_steps, healthy_steps + _NAN_STEPS):
            log.write(form.printed(Step(number, math.nan, math.nan)).encode())
    return healthy_steps


def extract(form: Format, path: Path) -> list[tuple[float, ...]]:
    """Returns the numbers of each matching line. This loop, which diagnoses nothing, is the baseline."""
    with path.open(encoding="utf-8") as log:
        return [tuple(map(float, found.groups())) for found in map(re.compile(form.pattern).search, log) if found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["write", "baseline"])
    parser.add_argument("format", choices=FORMATS)
    parser.add_argument("megabytes", type=float, nargs="?", default=100)
    parser.add_argument("file", type=Path)
    options = parser.parse_args()
    if options.action == "write":
        print(write(FORMATS[options.format], options.megabytes, options.file))
    else:
        print(len(extract(FORMATS[options.format], options.file)))


if __name__ == "__main__":
    main()
