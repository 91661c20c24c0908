"""Lists and opens files behind URLs, through fsspec."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast
from urllib.parse import quote

from logdoctor.errors import InputError, missing_extra

_PACKAGES = {"s3": "s3fs", "gs": "gcsfs", "gcs": "gcsfs"}
_MEANINGFUL_IN_A_URL = "%/:?#[]@!$&'()*+,;="


def is_url(name: str) -> bool:
    scheme, separator, _ = name.partition("://")
    return bool(separator) and len(scheme) > 1 and scheme.replace("+", "").isalnum()


def files_below(url: str) -> dict[str, str] | None:
    """Returns the URL of each file in a folder or glob with its path below that, or None if `url` is one file."""
    if _is_web(url):
        return None
    with _explaining_errors(url):
        system, path = _file_system(url)
        # A key may hold brackets, so the name as it stands comes first.
        is_glob = any(mark in path for mark in "*?[") and not system.exists(path)
        if not is_glob and not system.isdir(path):
            return None
        tops = system.glob(path) if is_glob else [path]
        return {
            system.unstrip_protocol(file): file.removeprefix(top).lstrip("/") or file.rpartition("/")[2]
            for top in tops
            for file in system.find(top)
        }


def open_url(url: str) -> IO[bytes]:
    """Returns the file, open for reading from its start to its end."""
    with _explaining_errors(url):
        system, path = _file_system(url)
        return cast(IO[bytes], system.open(path, "rb", **({"block_size": 0} if _is_web(url) else {})))


def names_in(url: str) -> list[str]:
    """Returns the names of what a remote folder holds. A web server cannot be asked that, so it has none."""
    if _is_web(url):
        return []
    with _explaining_errors(url):
        system, path = _file_system(url)
        return [entry.rstrip("/").rpartition("/")[2] for entry in system.ls(path, detail=False)]


def _is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def _file_system(url: str) -> tuple[Any, str]:
    """Returns the file system of a URL, and the path in it."""
    try:
        import fsspec
    except ImportError:
        raise missing_extra("Reading a URL", "remote") from None
    if _is_web(url):
        # A signature holds only for the very characters given, so nothing may be decoded or taken for a chain.
        return fsspec.filesystem("http", encoded=True), quote(url, safe=_MEANINGFUL_IN_A_URL)
    return cast(tuple[Any, str], fsspec.core.url_to_fs(url))


@contextmanager
def _explaining_errors(url: str) -> Iterator[None]:
    """Turns whatever a file system raises into an `InputError`. Each has its own kinds."""
    try:
        yield
    except InputError:
        raise
    except ImportError:
        if package := _PACKAGES.get(url.partition(":")[0]):
            raise InputError(f"{url}: run pip install {package} to read this") from None
        raise missing_extra(url, "remote") from None
    except Exception as error:
        raise InputError(f"{url}: cannot be read ({' '.join(_reason(error).split())})") from None


def _reason(error: Exception) -> str:
    """Returns why a request failed. fsspec raises FileNotFoundError for any HTTP status, and chains the cause."""
    cause = error.__cause__ or error
    if status := getattr(cause, "status", None):
        return f"the server answered {status} {getattr(cause, 'message', '')}"
    if not isinstance(error, FileNotFoundError):
        return str(error)
    return "not found" if isinstance(cause, FileNotFoundError) else f"the server could not be reached: {cause}"
