"""TensorBoard event files: framed protobuf records, of which only the scalars are read, and every one of them.

The `tensorboard` package samples by default and brings grpc and protobuf along, so the few fields are read here.
"""

import glob
import math
import struct
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

from logdoctor.ingest import limits
from logdoctor.ingest.streams import Chunks
from logdoctor.model.position import position_at
from logdoctor.parsing.metricfiles.recording import Recording

_HEADER = 12
_TRAILER = 4
_VALIDATION_FOLDERS = ("validation", "valid", "val", "eval", "test")
_FLOAT, _DOUBLE, _INT32, _INT64, _BFLOAT16, _HALF = 1, 2, 3, 9, 14, 19
_RAW_FORMATS = {_FLOAT: "<f", _DOUBLE: "<d", _INT32: "<i", _INT64: "<q", _HALF: "<e"}


@cache
def _crc_table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [(entry >> 1) ^ (0x82F63B78 if entry & 1 else 0) for entry in table]
    return table


def _checksum(data: bytes) -> bytes:
    """CRC-32C, masked as TensorFlow does."""
    table, crc = _crc_table(), 0xFFFFFFFF
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return ((((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "little")


def is_event_file(head: bytes) -> bool:
    """A data set in TFRecord files has the same framing, but does not open with a wall time or a version."""
    return _is_header(head[:_HEADER]) and (head[_HEADER : _HEADER + 1] == b"\x09" or b"brain.Event" in head[:64])


@lru_cache(maxsize=1024)
def _is_header(header: bytes) -> bool:
    return len(header) == _HEADER and _checksum(header[:8]) == header[8:]


def read_events(chunks: Chunks, name: str) -> Recording:
    recording, folder = Recording("tensorboard"), Path(name).absolute().parent
    names: dict[str, str] = {}
    for number, payload in enumerate(_records(chunks, recording.notes), start=1):
        try:
            event = dict(_fields(payload))
            clock, step, summary = event.get(1), event.get(2, 0), event.get(5)
            if not isinstance(summary, bytes) or not isinstance(step, int):
                continue
            for tag, value in _scalars(summary):
                if tag not in names:
                    names[tag] = _full_name(tag, folder)
                recording.add(position_at(number), names[tag], value, float(step))
            if isinstance(clock, bytes):
                recording.ended = struct.unpack("<d", clock)[0]
                recording.began = recording.ended if math.isnan(recording.began) else recording.began
        except (ValueError, IndexError, TypeError, struct.error):
            recording.notes.append(f"Record {number} is damaged. The file was read up to it.")
            break
    recording.finish_if_complete()
    return recording


def _full_name(tag: str, folder: Path) -> str:
    """Keras and PyTorch's `add_scalars` give several curves one tag, and tell them apart by their folder."""
    group = tag.replace("/", "_") + "_"
    if folder.name.startswith(group) and any(other != folder for other in folder.parent.glob(glob.escape(group) + "*")):
        return f"{tag}/{folder.name.removeprefix(group)}"
    is_validation = folder.name in _VALIDATION_FOLDERS and (folder.parent / "train").is_dir()
    return f"{folder.name}/{tag}" if is_validation else tag


def _records(chunks: Chunks, notes: list[str]) -> Iterator[bytes]:
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk
        at = 0
        while len(buffer) - at >= _HEADER:
            size = int.from_bytes(buffer[at : at + 8], "little")
            end = at + _HEADER + size
            if not _is_header(bytes(buffer[at : at + _HEADER])) or size > limits.DOCUMENT_BYTES:
                notes.append("The event file is damaged. It was read up to the damage.")
                return
            if end + _TRAILER > len(buffer):
                break
            payload = bytes(buffer[at + _HEADER : end])
            # Images are not read, so their checksums are not worth the time.
            if size < 1024 and _checksum(payload) != buffer[end : end + _TRAILER]:
                notes[:] = dict.fromkeys([*notes, "Records with a wrong checksum were left out."])
                payload = b""
            yield payload
            at = end + _TRAILER
        del buffer[:at]
    if buffer:
        notes.append("The last record is cut short and was not read.")


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            return value - (1 << 64) if value >= 1 << 63 else value, at
    raise ValueError("overlong integer")


def _fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        if key & 7 in (0, 2):
            size, at = _varint(message, at)
        else:
            size = 8 if key & 7 == 1 else 4
        if key & 7 == 0:
            yield key >> 3, size
            continue
        if size < 0:
            raise ValueError("negative length")
        yield key >> 3, message[at : at + size]
        at += size


def _scalars(summary: bytes) -> Iterator[tuple[str, float]]:
    """Fields of a value: 1 is its tag, 2 a plain float, 8 a tensor."""
    for _, message in _fields(summary):
        value = dict(_fields(message)) if isinstance(message, bytes) else {}
        tag, simple, tensor = value.get(1), value.get(2), value.get(8)
        number = struct.unpack("<f", simple)[0] if isinstance(simple, bytes) else None
        if isinstance(tensor, bytes):
            number = _tensor_value(dict(_fields(tensor)))
        if isinstance(tag, bytes) and number is not None:
            yield tag.decode(errors="replace"), number


def _tensor_value(tensor: dict[int, int | bytes]) -> float | None:
    """Fields: 1 is the type, 2 the shape, 4 raw bytes, 5 and 6 floats, 7 and 10 integers, 13 the bits of a half."""
    kind = tensor.get(1)
    if tensor.get(2):
        return None
    data = tensor.get(4) or tensor.get(5) or tensor.get(6)
    listed = tensor.get(7) or tensor.get(10) or tensor.get(13)
    if listed:
        integer = _varint(listed, 0)[0] if isinstance(listed, bytes) else listed
        if kind not in (_HALF, _BFLOAT16):
            return float(integer)
        data = (integer & 0xFFFF).to_bytes(2, "little")
    if not isinstance(data, bytes) or not isinstance(kind, int):
        return None
    if kind == _BFLOAT16:
        kind, data = _FLOAT, b"\0\0" + data
    layout = _RAW_FORMATS.get(kind)
    return float(struct.unpack(layout, data)[0]) if layout and len(data) == struct.calcsize(layout) else None
