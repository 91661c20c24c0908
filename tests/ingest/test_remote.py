"""Remote stores and web servers give what the same files give locally."""

import http.server
import threading
from pathlib import PurePosixPath

import fsspec
import pytest

import logdoctor
from logdoctor import InputError
from logdoctor.ingest.locate import could_be_log, locate, names_beside_its_folder
from support import step_lines

LOG = "".join(step_lines([3, 2, 1])).encode()


@pytest.fixture
def store():
    system = fsspec.filesystem("memory")
    yield lambda files: system.pipe({f"/store/{name}": data for name, data in files.items()})
    system.rm("/store", recursive=True)


@pytest.fixture
def server():
    """Yields its address, and the paths that it was asked for. `/403` answers with that status."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(int(self.path[1:]) if self.path[1:].isdigit() else 200)
            self.send_header("Content-Length", str(len(LOG)))
            self.end_headers()
            self.wfile.write(LOG)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", asked
        running.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("status", [401, 403, 404, 500])
def test_a_refusal_shows_its_status(server, status):
    with pytest.raises(InputError, match=f"answered {status}"):
        logdoctor.diagnose(f"{server[0]}/{status}")


@pytest.mark.slow
@pytest.mark.parametrize("path", ["/t.log?sig=a%2Fb%3D%2B", "/t.log?t=a::b", "/a%2Fb.log", "/my run.log"])
def test_a_url_is_sent_as_given(server, path):
    address, asked = server
    assert logdoctor.diagnose(address + path).to_dict()["verdict"] == "healthy"
    assert set(asked) == {path.replace(" ", "%20")}


def located(url):
    return [PurePosixPath(location.name).name for location in locate(url)]


def test_a_key_with_brackets_is_no_glob(store):
    store({"run[lr=0.1].log": LOG, "runl.log": LOG, "run[a]/train.log": LOG})
    assert located("memory://store/run[lr=0.1].log") == ["run[lr=0.1].log"]
    assert located("memory://store/run[a]") == ["train.log"]
    assert located("memory://store/run[kl].log") == ["runl.log"]


def test_hidden_folders_are_passed_over_unless_named(store):
    store({"train.log": LOG, ".git/logs/HEAD.log": LOG, "venv/pip.log": LOG})
    assert located("memory://store") == ["train.log"]
    assert located("memory://store/.git") == ["HEAD.log"]


def test_a_database_asks_to_be_downloaded(store):
    store({"mlflow.db": b"SQLite format 3\0" + bytes(200)})
    with pytest.raises(InputError, match="Download"):
        logdoctor.diagnose("memory://store/mlflow.db")


def test_the_folders_beside_an_event_file_are_seen(store):
    store({"train/events.out.tfevents.1": b"", "validation/events.out.tfevents.2": b""})
    assert sorted(names_beside_its_folder("memory://store/validation/events.out.tfevents.2")) == ["train", "validation"]


def test_an_event_file_may_end_in_any_host_name():
    assert could_be_log("events.out.tfevents.1700000000.gpu1.example.pt")
