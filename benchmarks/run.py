"""Measures whole processes, and prints the tables of docs/performance.md.

    python benchmarks/run.py [throughput] [scaling] [startup] [sweep] [watch] --shared ../shared

It needs the log generator `biglogs.py` in that folder, a POSIX system, and about 2 GB of temporary space.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

FORMATS = ("tacotron2", "dllogger", "coqui", "megatron", "hf")
LOGDOCTOR = [sys.executable, "-m", "logdoctor"]
REPEATS = 3


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes


def run_once(command: list[str]) -> Measured:
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    output = process.stdout.read() if process.stdout else b""
    usage = os.wait4(process.pid, 0)[2]
    return Measured(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6, output)


def measure(command: list[str], repeats: int = REPEATS) -> Measured:
    """The run with the median wall time."""
    return sorted(run_once(command) for _ in range(repeats))[repeats // 2]


class Bench:
    def __init__(self, shared: Path, folder: Path, runmedic: str | None) -> None:
        self.shared, self.folder, self.runmedic = shared, folder, runmedic
        self.biglogs = [sys.executable, str(shared / "biglogs.py")]

    def log(self, name: str, megabytes: float) -> tuple[str, int]:
        """Its path and the step of its planted NaN."""
        path = self.folder / f"{name}-{megabytes:g}.log"
        step = path.with_suffix(".step")
        if not step.exists():
            step.write_bytes(subprocess.check_output([*self.biglogs, "write", name, str(megabytes), str(path)]))
        return str(path), int(step.read_text())

    def diagnose(self, name: str, megabytes: float) -> Measured:
        path, step = self.log(name, megabytes)
        measured = measure([*LOGDOCTOR, "diagnose", path, "--format", "json"])
        found = json.loads(measured.output)["first_nan"]["step"]
        if found != step:
            sys.exit(f"{name}: the NaN was found at step {found}, not {step}")
        return measured

    def throughput(self) -> None:
        print("| 100 MB of | Baseline | logdoctor | Ratio | Peak memory | runmedic |\n|---|---|---|---|---|---|")
        ratios = []
        for name in (*FORMATS, "chatter"):
            path, _ = self.log(name, 100)
            baseline, ours = measure([*self.biglogs, "baseline", name, path]), self.diagnose(name, 100)
            other = run_once([self.runmedic, "diagnose", path]) if self.runmedic else None
            ratios.append(ours.seconds / baseline.seconds)
            cells = (
                name,
                f"{baseline.seconds:.2f} s",
                f"{ours.seconds:.2f} s",
                f"{ratios[-1]:.2f}",
                f"{ours.megabytes:.0f} MB",
            )
            print("|", " | ".join(cells), "|", f"{other.seconds:.1f} s, {other.megabytes:.0f} MB |" if other else "|")
        print(f"\nGeometric mean of the first five ratios: {statistics.geometric_mean(ratios[:5]):.2f}")

    def scaling(self) -> None:
        print("| Log | Time | Ten times the log | Factor | Its peak memory |\n|---|---|---|---|---|")
        for name, size in (*((name, 10) for name in FORMATS), ("chatter", 100)):
            small, large = self.diagnose(name, size), self.diagnose(name, 10 * size)
            factor = large.seconds / small.seconds
            print(
                f"| {name}, {size} MB | {small.seconds:.2f} s | {large.seconds:.2f} s | {factor:.1f} | "
                f"{large.megabytes:.0f} MB |"
            )
        with (bars := self.folder / "bars.log").open("w", encoding="utf-8") as log:
            for step in range(1, 2_700_000):
                log.write(
                    f"\r{step // 27_000:3d}%|████      | {step}/2700000 [01:02<07:31,  1.95it/s, "
                    f"loss={1 + step % 7 / 50:.3f}]"
                )
        measured = measure([*LOGDOCTOR, "diagnose", str(bars)])
        print(
            f"\nOne line of bar redraws, {bars.stat().st_size / 1e6:.0f} MB: {measured.seconds:.2f} s, "
            f"{measured.megabytes:.0f} MB"
        )

    def startup(self) -> None:
        commands = {"import pandas": [sys.executable, "-c", "import pandas"]}
        commands |= {
            log.stem: [*LOGDOCTOR, "diagnose", str(log)] for log in sorted(self.shared.glob("corpus/founding/*.log"))
        }
        rounds = [{name: run_once(command).seconds for name, command in commands.items()} for _ in range(15)]
        for name in commands:
            print(f"{name}: {statistics.median(times[name] for times in rounds):.3f} s")

    def sweep(self) -> None:
        (logs := self.folder / "sweep").mkdir(exist_ok=True)
        for index in range(1000):
            shutil.copy(self.log(FORMATS[index % len(FORMATS)], 0.1)[0], logs / f"run{index}.log")
        each = statistics.mean(
            run_once([*LOGDOCTOR, "diagnose", str(logs / f"run{index}.log")]).seconds for index in range(25)
        )
        scan = measure([*LOGDOCTOR, "scan", str(logs), "--format", "json"])
        runs = len(json.loads(scan.output)["runs"])
        print(
            f"scan of {runs} logs: {scan.seconds:.1f} s; 1000 calls of diagnose, from 25: "
            f"{1000 * each:.0f} s; ratio {scan.seconds / each / 1000:.3f}"
        )

    def watch(self) -> None:
        from logdoctor.config import Config
        from logdoctor.watch.run import LiveRun

        for name, megabytes in (("tacotron2", 56), ("megatron", 315), ("hf", 295)):
            data = Path(self.log(name, megabytes)[0]).read_bytes()
            run, times = LiveRun(name, Config()), []
            run.feed(data[:-25_000])
            for start in range(len(data) - 25_000, len(data), 5000):
                began = time.perf_counter()
                run.feed(data[start : start + 5000])
                draft = run.draft()
                times.append(time.perf_counter() - began)
            run.close()
            print(
                f"watch update, {name}, {draft.data['attempts'][-1]['last_step']:,} steps: "
                f"{statistics.median(times):.2f} s"
            )


def main() -> None:
    everything = ["throughput", "scaling", "startup", "sweep", "watch"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=everything)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--runmedic", help="the runmedic command, to measure it too")
    parser.add_argument("--keep", type=Path, help="keep the generated logs in this folder, and reuse them")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.shared, options.keep or Path(folder), options.runmedic)
        for part in options.parts:
            getattr(bench, part)()
            print(flush=True)


if __name__ == "__main__":
    main()
