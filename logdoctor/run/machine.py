"""Facts about the machine that a job runs on. Each is None where it cannot be had."""

import subprocess
from collections import Counter
from pathlib import Path

# nvidia-smi hangs when a GPU is stuck, and the job should not wait for it.
_GPU_QUERY_SECONDS = 5


def gpus() -> str | None:
    """Returns the NVIDIA GPUs, such as "2 x NVIDIA H100, 81559 MiB, driver 550.54"."""
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(
            query, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_GPU_QUERY_SECONDS, check=True
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    kinds = Counter(", driver ".join(line.rsplit(", ", 1)) for line in answer.stdout.splitlines() if line)
    return "; ".join(f"{count} x {kind}" for kind, count in kinds.items()) or None


def oom_kills(root: Path = Path("/")) -> int | None:
    """Returns how many processes of this process's cgroup the kernel has killed for lack of memory."""
    try:
        for file in _oom_counter_files(root):
            if file.exists():
                counters = dict(line.split() for line in file.read_text().splitlines())
                return int(counters["oom_kill"])
    except (OSError, ValueError, KeyError):
        pass
    return None


def _oom_counter_files(root: Path) -> list[Path]:
    """Returns the places where the counter may be, for cgroups of version 2 and 1, the narrowest first."""
    mount = root / "sys/fs/cgroup"
    files = []
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        # A group may leave memory to its parent, and a container sees its own group at the top of the mount.
        groups = [group, *group.parents]
        if not controllers:
            files += [mount / folder / "memory.events" for folder in groups]
        elif "memory" in controllers.split(","):
            files += [mount / "memory" / folder / "memory.oom_control" for folder in groups]
    return files
