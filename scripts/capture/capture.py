"""Makes sample logs and test fixtures again, by running real libraries on tiny models.

    python scripts/capture/capture.py [CASE...]

Needs torch, transformers, accelerate, lightning, tensorboard, tensorboardX and mlflow. It runs on a CPU and downloads
nothing. Each case runs in a scratch folder, and local paths in its console output are rewritten to /home/user.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

# The script, and where its console log goes. What a script leaves in `kept/` is copied beside that log.
CASES = {
    "lr-schedule": ("train_gpt2.py", "sample_logs/lr-schedule.log"),
    "lr-schedule-near-miss": ("train_gpt2.py", "tests/data/rules/lr-schedule-near-miss.log"),
    "slowdown": ("train_gpt2.py", "sample_logs/slowdown.log"),
    "slowdown-data-wait": ("train_loop.py", "tests/data/rules/slowdown-data-wait.log"),
    "slowdown-near-miss": ("train_loop.py", "tests/data/rules/slowdown-near-miss.log"),
    "crash": ("train_lightning.py", "sample_logs/crash.log"),
    "trainer-nan": ("train_gpt2.py", "tests/data/metrics/trainer-nan/console.log"),
    "lightning-nan": ("train_lightning.py", "tests/data/metrics/lightning-nan/console.log"),
    "stores": ("write_stores.py", "tests/data/metrics/stores/console.log"),
}
OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "OMP_NUM_THREADS": "1",
}


def capture(case: str) -> None:
    script, target = CASES[case]
    log = ROOT / target
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(HERE / script, Path(scratch, "train.py"))
        output = subprocess.run(
            [sys.executable, "-u", "train.py", case],
            cwd=scratch,
            env=os.environ | OFFLINE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ).stdout
        neutral = {scratch: "/home/user/project", sys.prefix: "/home/user/venv"}
        neutral[sysconfig.get_path("stdlib")] = "/home/user/python/lib"
        for local, shown in neutral.items():
            output = output.replace(local.encode(), shown.encode())
        output = re.sub(rb"(?m)^\S+ Tip: .*\n", b"", output)  # Lightning advertises other packages
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_bytes(output)
        if (kept := Path(scratch, "kept")).is_dir():
            shutil.copytree(kept, log.parent, dirs_exist_ok=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        capture(name)
