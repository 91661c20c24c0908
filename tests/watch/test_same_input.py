"""`watch` and `diagnose` read the same bytes alike, however those arrive."""

import gzip
import json
from contextlib import closing

import pytest

from logdoctor import InputError, Report, diagnose
from logdoctor.config import Config
from logdoctor.watch import run as live
from logdoctor.watch.run import LiveRun
from support import step_lines

LOSSES = [3 - step / 50 for step in range(40)] + [float("nan")] * 10
LOG = "".join(step_lines(LOSSES))
CSV = "loss,step,val_loss\n" + "".join(f"{loss:.4f},{step},\n" for step, loss in enumerate(LOSSES))
FILES = {
    "utf-16": LOG.encode("utf-16"),
    "gbk": ("开始训练模型，请稍候。\n" + LOG).encode("gbk"),
    "csv": CSV.encode(),
    "csv in utf-16 with decimal commas": CSV.replace(",", ";").replace(".", ",").encode("utf-16"),
    "docker": "".join(json.dumps({"log": line, "stream": "stdout"}) + "\n" for line in step_lines(LOSSES)).encode(),
}
PIECE_BYTES = 401


@pytest.mark.slow
@pytest.mark.parametrize("kind", FILES)
def test_watch_ends_with_the_report_of_diagnose(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(live, "HEAD_BYTES", PIECE_BYTES)  # so that later pieces come after the head
    path, data = tmp_path / "train.log", FILES[kind]
    path.write_bytes(data)
    with closing(LiveRun(str(path), Config())) as run:
        run.feed(data[:1])
        for start in range(1, len(data), PIECE_BYTES):
            run.draft()
            run.feed(data[start : start + PIECE_BYTES])
        run.finish()
        watched = Report(run.draft(), redact=True).to_dict()
    assert watched == diagnose(path).to_dict()
    assert watched["first_nan"]["step"] == 40


def test_a_compressed_file_is_left_to_diagnose():
    with closing(LiveRun("train.log.gz", Config())) as run, pytest.raises(InputError, match="use logdoctor diagnose"):
        run.feed(gzip.compress(LOG.encode()))
