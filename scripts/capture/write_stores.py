"""Writes one short run to every kind of store. Its grad norm is infinite at step 30 and its loss NaN from 31."""

import gzip
import math
import shutil
import socket
import time
from pathlib import Path

import numpy as np
import tensorboardX
from mlflow.entities import Metric, RunStatus
from mlflow.store.tracking.file_store import FileStore
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tensorboard.util.tensor_util import make_tensor_proto
from torch.utils.tensorboard import SummaryWriter

Row = tuple[int, str, float]


def readings(steps: range, breaks: bool = True) -> list[Row]:
    rows = []
    for step in steps:
        loss, norm = 1 + 2 * 0.9**step + 0.05 * math.sin(step), 1 + 0.2 * math.cos(step)
        if breaks and step >= 30:
            loss, norm = (loss, math.inf) if step == 30 else (math.nan, math.nan)
        rows += [(step, "train/loss", loss), (step, "train/grad_norm", norm)]
    return rows


def write_torch(folder: str, rows: list[Row], **style: bool) -> None:
    with SummaryWriter(f"kept/{folder}") as writer:
        writer.add_text("notes", "not a scalar")
        writer.add_histogram("weights", np.arange(10.0), bins=4)
        for step, name, value in rows:
            writer.add_scalar(name, value, step, **style)


def write_raw_tensors(rows: list[Row]) -> None:
    """The encoding of TensorFlow 2, through TensorBoard's own messages and writer."""
    writer = EventFileWriter("kept/raw-tensor")
    for step, name, value in rows:
        tensor = make_tensor_proto(np.float32(value))
        tensor.ClearField("float_val")
        tensor.tensor_content = np.float32(value).tobytes()
        writer.add_event(Event(step=step, summary=Summary(value=[Summary.Value(tag=name, tensor=tensor)])))
    writer.close()


def write_mlflow(store: FileStore | SqlAlchemyStore, runs: dict[str, tuple[list[Row], int]]) -> None:
    experiment = store.create_experiment("demo", artifact_location="mlflow-artifacts:/demo")
    for name, (rows, status) in runs.items():
        now = int(time.time() * 1000)
        run = store.create_run(experiment, "user", now, [], name).info.run_id
        store.log_batch(run, [Metric(key, value, now + step, step) for step, key, value in rows], [], [])
        store.update_run_info(run, status, now + 100, name)


socket.gethostname = lambda: "node01"  # event files are named after the host
broken, good = readings(range(40)), readings(range(40), breaks=False)
for (step, _, loss), (_, _, norm) in zip(broken[::2], broken[1::2], strict=True):
    print(f"step {step} | loss {loss:.4f} | grad_norm {norm:.3f}")

write_torch("simple-value", broken)
write_torch("float-tensor", broken, new_style=True)
write_torch("double-tensor", broken, new_style=True, double_precision=True)
write_raw_tensors(broken)
write_torch("restarted", broken)
time.sleep(1)
write_torch("restarted", readings(range(20, 60), breaks=False))
with tensorboardX.SummaryWriter("kept/tensorboardx") as other:
    for step, name, value in good:
        other.add_scalar(name, value, step)

write_mlflow(FileStore("mlruns", "mlflow-artifacts:/"), {"broken": (broken, RunStatus.FINISHED)})
(run_folder,) = Path("mlruns").glob("*/*/metrics")
shutil.copytree(run_folder.parent, "kept/mlflow-run")
write_mlflow(
    SqlAlchemyStore("sqlite:///mlflow.db", "mlflow-artifacts:/"),
    {"broken": (broken, RunStatus.FINISHED), "good": (good, RunStatus.FINISHED), "failed": (good, RunStatus.FAILED)},
)
Path("kept/mlflow.db.gz").write_bytes(gzip.compress(Path("mlflow.db").read_bytes(), mtime=0))
