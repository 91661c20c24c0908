"""Makes the W&B files in tests/data/metrics/wandb again, offline and with the system monitor off.

    python scripts/capture/write_wandb.py

Needs wandb alone. The runs record no machine, user or path: `crashed` raises from code that has a made-up file name.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

TARGET = Path(__file__).resolve().parents[2] / "tests/data/metrics/wandb"
CASES = ("finished", "crashed", "killed")
STEPS, FIRST_NAN = 60, 50


def train(case: str) -> None:
    import wandb

    settings = wandb.Settings(
        x_disable_stats=True, x_disable_meta=True, x_disable_machine_info=True, disable_git=True, disable_code=True,
        save_code=False, x_save_requirements=False, host="node", console="wrap", silent=True,
    )  # fmt: skip
    config = {"learning_rate": 0.3 if case == "crashed" else 0.003, "batch_size": 32, "model": {"layers": 4}}
    run = wandb.init(project="demo", id=case, name=case, config=config, settings=settings)
    for index in range(STEPS):
        step = 10 * (index + 1)
        loss = float("nan") if case == "crashed" and index >= FIRST_NAN else 3 - index / 40
        run.log({"train/loss": loss, "train/grad_norm": 1 + index % 3 / 10, "train/global_step": step})
        if step % 200 == 0:
            print(f"Saving model checkpoint to out/checkpoint-{step}")
        if index == 30 and case != "crashed":
            run.log({"note": "x" * 40_000})  # a record that spans two blocks
    if case == "killed":
        run.log({"note": "x" * 30_000})  # fills a block, since only full ones reach the disk
        time.sleep(3)
        os.killpg(0, signal.SIGKILL)
    if case == "crashed":
        try:
            exec(compile("raise ValueError('the loss is not finite')", "train.py", "exec"), {})
        except ValueError as error:
            traceback.print_exception(ValueError, error, error.__traceback__.tb_next)
        run.finish(exit_code=1)
    run.finish()


def main() -> None:
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            environment = {**os.environ, "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": folder}
            subprocess.run([sys.executable, __file__, case], cwd=folder, env=environment, start_new_session=True)
            (log,) = Path(folder).glob("wandb/offline-run-*/*.wandb")
            TARGET.mkdir(parents=True, exist_ok=True)
            shutil.copy(log, TARGET / log.name)


if __name__ == "__main__":
    train(sys.argv[1]) if sys.argv[1:] else main()
