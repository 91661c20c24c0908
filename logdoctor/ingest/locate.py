"""Turns what the user named (files, folders, URLs, `-`) into the files to read."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from logdoctor.errors import InputError, missing_extra

STDIN = "-"

_NOT_LOG_SUFFIX = re.compile(
    r"""\.(?:
        pt|pth|ckpt|bin|safetensors|pkl|h5|keras|onnx|pb|distcp|model       # weights
      | npy|npz|arrow|parquet|tar|zip|wandb                                 # data and archives
      | py|pyc|sh|slurm|sbatch|js|css|jinja|patch|diff|so|c|cpp|h|cu        # code
      | yaml|yml|toml|cfg|ini|lock                                          # settings
      | md|rst|html|pdf|png|jpg|jpeg|gif|svg|wav|flac|mp3|mp4               # documents and media
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_NOT_LOG_NAMES = re.compile(
    r"requirements\.txt|merges\.txt|vocab\.(?:txt|json)|(?:tokenizer|config|wandb-\w+|(?:all|train|eval)_results)\.json"
)
_WANDB_INTERNALS = re.compile(r"wandb[/\\](?:.*[/\\])?debug[\w-]*\.log$")
_NOT_LOG_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages", "venv"})


class Location(NamedTuple):
    name: str
    named: bool = True
    """False for a file found in a folder, which is passed over quietly if it turns out not to be a log."""


def is_url(name: str) -> bool:
    scheme, separator, _ = name.partition("://")
    return bool(separator) and len(scheme) > 1 and scheme.replace("+", "").isalnum()


def is_mlflow_run(folder: Path) -> bool:
    return (folder / "metrics").is_dir() and (folder / "meta.yaml").is_file()


def locate(name: str) -> list[Location]:
    if is_url(name):
        return _locate_remote(name)
    if name == STDIN or not os.path.isdir(name):
        return [Location(name)]
    found = [Location(str(path), named=False) for path in files_under(Path(name))]
    if not found:
        raise InputError(f"{name}: the folder holds no log files")
    return found


def files_under(top: Path) -> Iterator[Path]:
    """Yields possible logs in a fixed order. An MLflow run's folder counts as one file."""
    visited = set()
    for folder, subfolders, names in os.walk(top, followlinks=True):
        real = Path(folder).resolve()
        # A link may lead back up, or to a folder that has been seen.
        if real in visited or real in top.resolve().parents:
            subfolders.clear()
            continue
        visited.add(real)
        if is_mlflow_run(Path(folder)):
            subfolders.clear()
            yield Path(folder)
            continue
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name not in _NOT_LOG_FOLDERS)
        paths = (Path(folder, name) for name in sorted(names) if could_be_log(os.path.join(folder, name)))
        yield from (path for path in paths if path.is_file())


def could_be_log(path: str) -> bool:
    name = os.path.basename(path)
    is_other = name.startswith(".") or _NOT_LOG_NAMES.fullmatch(name) or _WANDB_INTERNALS.search(path)
    return not is_other and not _NOT_LOG_SUFFIX.search(name)


def _locate_remote(url: str) -> list[Location]:
    if url.startswith(("http://", "https://")):
        return [Location(url)]
    try:
        system, path = _fsspec().core.url_to_fs(url)
        names = system.glob(path) if any(mark in path for mark in "*?[") else [path]
        if names == [path] and not system.isdir(path):
            return [Location(url)]
        files = sorted(file for name in names for file in system.find(name) if could_be_log(file))
    except InputError:
        raise
    except Exception as error:  # each file system raises its own kinds
        raise _remote_error(url, error) from None
    if not files:
        raise InputError(f"{url}: no log files there")
    return [Location(system.unstrip_protocol(file), named=False) for file in files]


def open_location(name: str) -> IO[bytes]:
    if name == STDIN:
        if sys.stdin is None:
            raise InputError("stdin is closed")
        return open(sys.stdin.fileno(), "rb", closefd=False)
    if is_url(name):
        options = {"block_size": 0} if name.startswith("http") else {}
        try:
            system, path = _fsspec().core.url_to_fs(name)
            return cast(IO[bytes], system.open(path, "rb", **options))
        except InputError:
            raise
        except Exception as error:  # each file system raises its own kinds
            raise _remote_error(name, error) from None
    try:
        return open(name, "rb")
    except FileNotFoundError:
        raise InputError(f"{name}: no such file") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{name}: cannot be read ({getattr(error, 'strerror', error)})") from None


def _fsspec() -> Any:
    try:
        import fsspec
    except ImportError:
        raise missing_extra("Reading a URL", "remote") from None
    return fsspec


def _remote_error(url: str, error: Exception) -> InputError:
    if isinstance(error, ImportError):
        package = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs"}.get(url.partition(":")[0])
        return InputError(f"{url}: run pip install {package} to read this") if package else missing_extra(url, "remote")
    reason = "not found, or the server could not be reached" if isinstance(error, FileNotFoundError) else error
    return InputError(f"{url}: cannot be read ({' '.join(str(reason).split())})")
