"""TensorBoard event files: framed protobuf records, of which only the scalars are read, and every one of them."""

import math
import re
import struct
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from logdoctor.ingest import limits
from logdoctor.ingest.locate import names_beside_its_folder
from logdoctor.ingest.streams import Chunks
from logdoctor.model.position import position_at
from logdoctor.parsing.metricfiles.recording import Recording

_HEADER = struct.Struct("<QI")  # a record's size, and the checksum of that size
_CHECKSUM = struct.Struct("<I")
# A data set in TFRecord files has the same framing, but its first record opens with neither a wall time nor a version.
_OPENING = re.compile(rb"(?!\0{4}).{4}\0{4}(?!\0{4}).{4}(?:\x09|.{0,40}brain\.Event)", re.DOTALL)
_VALIDATION_FOLDERS = ("validation", "valid", "val", "eval", "test")
_KERAS_FOLDERS = ("train", "validation")
_FLOAT, _DOUBLE, _INT32, _INT64, _BFLOAT16, _HALF = 1, 2, 3, 9, 14, 19  # TensorFlow's DataType
_RAW_TYPES = {_FLOAT: "<f4", _DOUBLE: "<f8", _INT32: "<i4", _INT64: "<i8", _HALF: "<f2", _BFLOAT16: "<f4"}
_IMPORT_LOCK = threading.Lock()


@cache
def _event_class() -> Any:
    """Returns tensorboardX's `Event` without running its `__init__`, which takes seconds to load torch if it can.

    The modules are then taken out of `sys.modules`, so that the caller can still import the whole package.
    """
    package = "tensorboardX"
    with _IMPORT_LOCK:
        spec = None if package in sys.modules else find_spec(package)
        if spec:
            sys.modules[package] = module_from_spec(spec)
        try:
            return import_module(f"{package}.proto.event_pb2").Event
        finally:
            for name in list(sys.modules):
                if spec and name.partition(".")[0] == package:
                    del sys.modules[name]


def _checksum(data: bytes) -> int:
    """Returns the CRC-32C, rotated and offset as TensorFlow stores it."""
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def is_event_file(head: bytes) -> bool:
    return bool(_OPENING.match(head)) and _size_in(head[: _HEADER.size]) is not None


def read_events(chunks: Chunks, name: str) -> Recording:
    recording, folder = Recording("tensorboard", has_lines=False), Path(name).absolute().parent.name
    neighbours = cache(lambda: set(names_beside_its_folder(name)) - {folder})
    full_name = cache(lambda tag: _full_name(tag, folder, neighbours))
    decode, may_be_keras = _event_class().FromString, folder in _KERAS_FOLDERS
    for number, payload in enumerate(_records(chunks, recording), start=1):
        try:
            event = decode(payload)
        except Exception:  # protobuf's DecodeError
            recording.note(f"Record {number} is damaged. The file was read up to it.")
            break
        entries = event.summary.value[:]  # a list is much faster to go through than protobuf's own container
        for entry in entries:
            if (value := _scalar(entry)) is None:
                continue
            if may_be_keras and _is_keras_epoch(entry):
                recording.add(position_at(number), full_name(entry.tag), value, epoch=event.step + 1)
            else:
                recording.add(position_at(number), full_name(entry.tag), value, event.step)
        if entries and (wall_time := event.wall_time):
            recording.ended = wall_time
            recording.began = wall_time if math.isnan(recording.began) else recording.began
    return recording


def _is_keras_epoch(entry: Any) -> bool:
    """Whether Keras wrote this at the end of an epoch. Its step is then the epoch, counted from 0."""
    return bool(entry.tag.startswith("epoch_") and entry.HasField("tensor"))


def _full_name(tag: str, folder: str, neighbours: Callable[[], set[str]]) -> str:
    """Keras and PyTorch's `add_scalars` give several curves one tag, and tell them apart by their folder."""
    group = tag.replace("/", "_") + "_"
    if folder.startswith(group) and any(other.startswith(group) for other in neighbours()):
        return f"{tag}/{folder.removeprefix(group)}"
    is_validation = folder in _VALIDATION_FOLDERS and "train" in neighbours()
    return f"{folder}/{tag}" if is_validation else tag


def _records(chunks: Chunks, recording: Recording) -> Iterator[bytes]:
    """Yields the payload of each record, which is empty where its checksum is wrong."""
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk
        while len(buffer) >= _HEADER.size:
            size = _size_in(bytes(buffer[: _HEADER.size]))
            if size is None:
                recording.note("The event file is damaged. It was read up to the damage.")
                return
            end = _HEADER.size + size
            if end + _CHECKSUM.size > len(buffer):
                break
            payload, (checksum,) = bytes(buffer[_HEADER.size : end]), _CHECKSUM.unpack_from(buffer, end)
            if _checksum(payload) != checksum:
                recording.note("Records with a wrong checksum were left out.")
                payload = b""
            yield payload
            del buffer[: end + _CHECKSUM.size]
    if buffer:
        recording.note("The last record is cut short and was not read.")


@lru_cache(maxsize=1024)
def _size_in(header: bytes) -> int | None:
    """Returns the size that a record's header gives, or None if the header is damaged."""
    size, checksum = _HEADER.unpack(header)
    return size if size <= limits.DOCUMENT_BYTES and _checksum(header[: -_CHECKSUM.size]) == checksum else None


def _scalar(entry: Any) -> float | None:
    """Returns the number in a summary's entry: a plain float, or a tensor of no dimensions. Otherwise None."""
    if entry.HasField("simple_value"):
        return float(entry.simple_value)
    tensor = entry.tensor
    if tensor.tensor_shape.dim or tensor.dtype not in _RAW_TYPES:
        return None
    if listed := tensor.float_val or tensor.double_val or tensor.int_val or tensor.int64_val:
        return float(listed[0])
    raw = struct.pack("<H", tensor.half_val[0] & 0xFFFF) if tensor.half_val else tensor.tensor_content
    if tensor.dtype == _BFLOAT16:
        raw = b"\0\0" + raw  # it is the upper half of a float
    kind = np.dtype(_RAW_TYPES[tensor.dtype])
    return float(np.frombuffer(raw, kind)[0]) if len(raw) == kind.itemsize else None
