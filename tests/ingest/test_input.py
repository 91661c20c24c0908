"""The same diagnosis from a log however it was saved, and a clear word when it cannot be had."""

import bz2
import functools
import gzip
import http.server
import json
import lzma
import sys
import threading

import fsspec
import pytest
import zstandard

import logdoctor
from logdoctor import InputError
from logdoctor.ingest import limits
from support import SAMPLES, cli, diagnosis, gist, report_of

TEXT = (SAMPLES / "nan-then-resumed.log").read_text(encoding="utf-8")
WANTED = ("degraded", "first-nan", 688)


def each_line(before, after=""):
    return lambda text: "".join(f"{before}{line}{after}\n" for line in text.splitlines()).encode()


def as_docker(text):
    return "".join(
        json.dumps({"log": f"{line}\n", "stream": "stdout", "time": "2025-03-04T10:11:12Z"}) + "\n"
        for line in text.splitlines()
    ).encode()


def as_long_zstd(text):
    stream = zstandard.ZstdCompressor(compression_params=zstandard.ZstdCompressionParameters(window_log=28))
    stream = stream.compressobj()
    return stream.compress(text.encode()) + stream.flush()


def as_notebook(text):
    cell = {
        "cell_type": "code",
        "source": ["print('step 1 loss nan')"],
        "outputs": [{"output_type": "stream", "text": text.splitlines(True)}],
    }
    return json.dumps({"cells": [cell], "nbformat": 4}, indent=1).encode()


SHAPES = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip in two members": lambda text: gzip.compress(text[:999].encode()) + gzip.compress(text[999:].encode()),
    "bz2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zstd": lambda text: zstandard.compress(text.encode()),
    "pzstd": lambda text: b"\x50\x2a\x4d\x18\4\0\0\0size" + zstandard.compress(text.encode()),
    "zstd --long=28": as_long_zstd,
    "gzip of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "utf-16 big-endian": lambda text: text.encode("utf-16-be"),
    "utf-16 appended by PowerShell": lambda text: text[:30000].encode() + text[30000:].encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "code page": lambda text: ("résumé – größe\n" + text).encode("cp1252"),
    "code page with no-break spaces": lambda text: text.replace(" ", "\xa0").encode("cp1252"),
    "stray bytes": lambda text: text.encode().replace(b"s/it", b"s/it \xff\x81"),
    "crlf": each_line("", "\r"),
    "cr alone": lambda text: text.replace("\n", "\r").encode(),
    "nul hole": lambda text: b"\0" * 5_000_000 + text.encode(),
    "colour": each_line("\x1b[32m", "\x1b[0m"),
    "quoted": each_line("> > "),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "stacked prefixes": each_line("2025-03-04T10:11:12.123Z 3: [default0]:"),
    "a logger's prefix": each_line("2025-03-04 10:11:12,123 - INFO - "),
    "docker": as_docker,
    "notebook": as_notebook,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_same_diagnosis_in_any_shape(shape):
    assert gist(diagnosis(SHAPES[shape](TEXT))) == WANTED


@pytest.mark.parametrize("shape", ["docker", "utf-16", "gzip", "crlf"])
def test_line_numbers_survive(shape):
    report = diagnosis(SHAPES[shape](TEXT))
    assert report["first_nan"]["line"] == 706
    assert any(quote["text"].startswith("Train loss 688 inf") for quote in report["findings"][0]["evidence"])


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["gzip", "utf-16", "crlf"])
def test_stdin(shape):
    report = json.loads(cli("diagnose", "-", "--format", "json", input=SHAPES[shape](TEXT)).stdout)
    assert (gist(report), report["sources"]) == (WANTED, ["stdin"])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_quotes_that_a_forum_curled_are_read_and_cited_as_they_stand(encoding):
    lines = [f"{{\u2018loss\u2019: {loss}, \u2018epoch\u2019: 0.{i}}}" for i, loss in enumerate([2.3, 2.1, 0, 0], 1)]
    report = diagnosis(("\n".join(lines) + "\n").encode(encoding))
    assert (report["formats"], report["root_cause"]) == (["huggingface"], "first-nan")
    assert report["findings"][0]["evidence"][-1]["text"] == lines[2]


def test_a_notebooks_error_and_table_are_read():
    table = (
        "<table><tr><th>Step</th><th>Training "
        "Loss</th></tr><tr><td>10</td><td>1.5</td></tr><tr><td>20</td><td>1.25</td></tr></table>"
    )
    error = [
        "\x1b[31mValueError\x1b[0m   Traceback (most recent call last)",
        "Cell In[4], line 3",
        "\x1b[31mValueError\x1b[0m: bad",
    ]
    outputs = [{"data": {"text/html": [table]}}, {"output_type": "error", "traceback": error}]
    report = report_of(json.dumps({"cells": [{"cell_type": "code", "outputs": outputs}]}))
    assert report.to_dict()["ending"]["exception"] == "ValueError"
    assert report.to_frame()["value"].tolist() == [1.5, 1.25]


@pytest.mark.parametrize("shape", ["gzip", "xz"])
def test_a_cut_archive_gives_what_it_holds(shape):
    data = SHAPES[shape](TEXT)
    report = diagnosis(data[: len(data) * 3 // 4])
    assert report["first_nan"]["step"] == 688
    assert any("cut short" in note for note in report["notes"])


@pytest.mark.parametrize("shape", ["gzip", "bz2", "xz", "zstd"])
def test_an_archive_cut_in_its_second_member_gives_the_first(shape):
    report = diagnosis(SHAPES[shape](TEXT) + SHAPES[shape](TEXT)[:20])
    assert (gist(report), report["notes"]) == (WANTED, ["The archive is cut short. It was read up to the cut."])


@pytest.mark.parametrize(
    ("last", "values"), [("0.", []), ("0.4", []), ("4.1e-", []), ("0.41", [0.41]), ("0.4\n", [0.4])]
)
def test_a_half_written_number_is_not_a_reading(last, values):
    report = report_of(f"step 1 loss 0.52\nstep 2 loss 0.47\nstep 3 loss {last}")
    assert report.to_frame()["value"].tolist() == [0.52, 0.47, *values]
    assert bool(report.to_dict()["notes"]) != bool(values)


def test_a_number_that_runs_into_a_hole_is_not_a_reading():
    report = report_of(b"step 1 loss 0.52\nstep 2 loss 0." + b"\0" * 4096 + b"step 9 loss 0.31\n")
    assert report.to_frame()["value"].tolist() == [0.52, 0.31]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (b"\0" * 9000, "empty"),
        (bytes(range(256)) * 20, "binary"),
        (TEXT[:3000].encode("utf-16") + TEXT[3000:6000].encode(), "part UTF-16 and part UTF-8"),
        (b"PK\3\4 loss 0.5", "binary"),
        (gzip.compress(b""), "empty"),
        (functools.reduce(lambda data, _: gzip.compress(data), range(5), b"loss 1"), "times over"),
        (b'{"cells": [{"cell_type": "code", "outputs": []}]}', "without outputs"),
        (b'{"cells": [{"cell_type": ' + b"[" * 5000, "nested"),
        (b'[{"loss": 1, "x": ' + b"[" * 101 + b"]" * 101 + b"}]", "nested"),
        (b'{"step": 1, "loss": 1}\n' * 4000 + b'{"x": ' + b"[" * 101 + b"]" * 101 + b"}\n", "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_content_is_named(content, cause):
    with pytest.raises(InputError, match=cause):
        report_of(content)


@pytest.mark.slow
def test_an_archive_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "DECOMPRESSED_BYTES", 1 << 20)
    with pytest.raises(InputError, match="expands to over"):
        report_of(bz2.compress(b"a\n" * 10_000_000))


def test_too_many_names_leave_a_note(monkeypatch):
    monkeypatch.setattr(limits, "SERIES_PER_PATTERN", 30)
    report = diagnosis("".join(f"step {i} loss 0.5 norm_{i} 1.5\n" for i in range(100)))
    assert "left out" in report["notes"][0]
    assert {"name": "loss", "role": "loss", "readings": 100} in report["series"]


def test_a_missing_extra_is_named_with_its_command(monkeypatch):
    data = SHAPES["zstd"](TEXT)
    monkeypatch.setitem(sys.modules, "zstandard", None)
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(InputError, match=r'pip install "\.\[zstd\]"'):
        report_of(data)
    with pytest.raises(InputError, match=r'pip install "\.\[remote\]"'):
        logdoctor.diagnose("memory://train.log")


def test_a_url_on_a_local_server(tmp_path):
    (tmp_path / "train.log.gz").write_bytes(SHAPES["gzip"](TEXT))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            report = logdoctor.diagnose(f"{address}/train.log.gz?X-Amz-Signature=abcdef123456").to_dict()
            with pytest.raises(InputError, match="not found"):
                logdoctor.diagnose(f"{address}/missing.log")
        finally:
            server.shutdown()
    assert gist(report) == WANTED
    assert "abcdef123456" not in json.dumps(report)


def test_a_folder_in_a_bucket():
    store = fsspec.filesystem("memory")
    store.pipe({"/bucket/run/train.log": TEXT.encode(), "/bucket/run/last.pt": b"\x80\x02"})
    assert gist(logdoctor.diagnose("memory://bucket/run").to_dict()) == WANTED
