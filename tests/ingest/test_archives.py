"""A zip or tar is the folder that it holds."""

import io
import json
import tarfile
import zipfile

import pytest

import logdoctor
from logdoctor import InputError
from logdoctor.ingest import limits
from support import ROOT, cli, gist, step_lines

GOOD = "".join(step_lines([3 - step / 50 for step in range(50)])).encode()
BAD = "".join(step_lines([9 - step / 50 for step in range(40)] + [float("nan")] * 10)).encode()
WANTED = ("failed", "first-nan", 40)


def write_archive(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return path
    with tarfile.open(path, "w:gz" if path.suffix == ".tgz" else "w") as archive:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return path


@pytest.fixture(params=["run.zip", "run.tar", "run.tgz"])
def path(request, tmp_path):
    return tmp_path / request.param


def test_a_run_is_read_without_its_other_files(path):
    others = {"run/train.py": GOOD, "__MACOSX/run/._train.log": GOOD, "run/.git/HEAD.log": GOOD, "run/empty.err": b""}
    report = logdoctor.diagnose(write_archive(path, {"./run/train.log": BAD, **others})).to_dict()
    assert (gist(report), report["sources"]) == (WANTED, [str(path / "run/train.log")])


def test_two_runs_are_two_runs(path):
    write_archive(path, {"a/train.log": GOOD, "b/train.log": BAD})
    with pytest.raises(InputError, match="different runs"):
        logdoctor.diagnose(path)
    assert [logdoctor.diagnose(path / name).verdict for name in ("a", "b/train.log")] == ["healthy", "failed"]
    with pytest.raises(InputError, match="no such log in the archive"):
        logdoctor.diagnose(path / "c")


@pytest.mark.slow
def test_scan_lists_each_run(tmp_path):
    write_archive(tmp_path / "runs.tgz", {"a/train.log": GOOD, "b/train.log": BAD})
    runs = json.loads(cli("scan", "runs.tgz", "--format", "json", "--jobs", 2, cwd=tmp_path).stdout)["runs"]
    assert {run["sources"][0]: run["verdict"] for run in runs} == {
        "runs.tgz/a/train.log": "healthy",
        "runs.tgz/b/train.log": "failed",
    }


def test_nothing_is_written_to_a_members_path(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    report = logdoctor.diagnose(write_archive(path, {"../logs/train.log": BAD})).to_dict()
    assert report["sources"] == [str(path / "logs/train.log")]
    assert list(path.parent.iterdir()) == [path]
    assert not (path.parent.parent / "logs").exists()


def test_validation_is_known_by_its_folder(tmp_path):
    store = ROOT / "tests/data/metrics/stores/keras-epochs"
    members = {file.relative_to(store).as_posix(): file.read_bytes() for file in store.glob("*/*")}
    archived = logdoctor.diagnose(write_archive(tmp_path / "run.zip", members))
    assert archived.to_dict()["series"] == logdoctor.diagnose(store).to_dict()["series"]


@pytest.mark.parametrize(("limit", "cause"), [("ARCHIVE_MEMBERS", "members"), ("DECOMPRESSED_BYTES", "expands to")])
def test_an_archive_past_a_limit_is_refused(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 2)
    for name in ("run.zip", "run.tar"):
        with pytest.raises(InputError, match=cause):
            logdoctor.diagnose(write_archive(tmp_path / name, {f"{index}.log": GOOD for index in range(3)}))


def test_a_cut_tar_gives_what_it_holds(tmp_path):
    path = write_archive(tmp_path / "run.tar", {"train.log": BAD + b"waiting\n" * 10_000})
    path.write_bytes(path.read_bytes()[:40_000])
    report = logdoctor.diagnose(path).to_dict()
    assert gist(report) == WANTED
    assert "cut short" in report["notes"][0]


def test_an_archive_without_logs_says_so(path):
    with pytest.raises(InputError, match="holds no log files"):
        logdoctor.diagnose(write_archive(path, {"model.pt": b"\x80\x02"}))
