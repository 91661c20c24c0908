"""TensorBoard event files: framed protobuf records, of which only the scalars are read, and every one of them.

The `tensorboard` package samples by default and brings grpc and protobuf along, so the few fields are read here.
"""

import struct
from collections.abc import Iterator
from functools import cache

from logdoctor import limits
from logdoctor.ingest.streams import Chunks
from logdoctor.metricfiles.recording import Recording
from logdoctor.position import position_at

_HEADER = 12
_TRAILER = 4
_FLOAT, _DOUBLE, _INT32, _INT64, _BFLOAT16, _HALF = 1, 2, 3, 9, 14, 19
_RAW_FORMATS = {_FLOAT: "<f", _DOUBLE: "<d", _INT32: "<i", _INT64: "<q", _HALF: "<e"}


@cache
def _crc_table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [(entry >> 1) ^ (0x82F63B78 if entry & 1 else 0) for entry in table]
    return table


def _checksum(data: bytes) -> bytes:
    table, crc = _crc_table(), 0xFFFFFFFF
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return ((((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "little")


def is_event_file(head: bytes) -> bool:
    return len(head) >= _HEADER and _checksum(head[:8]) == head[8:_HEADER]


def read_events(chunks: Chunks) -> Recording:
    recording = Recording("tensorboard")
    for number, payload in enumerate(_records(chunks, recording.notes), start=1):
        try:
            event = dict(_fields(payload))
            summary, step = event.get(5), event.get(2, 0)
            for _, value in _fields(summary) if isinstance(summary, bytes) and isinstance(step, int) else ():
                if isinstance(value, bytes) and (scalar := _scalar(dict(_fields(value)))):
                    recording.add(position_at(number), *scalar, step=float(step))
        except (ValueError, IndexError, TypeError, struct.error):
            recording.notes.append(f"Record {number} is damaged. The file was read up to it.")
            break
    return recording


def _records(chunks: Chunks, notes: list[str]) -> Iterator[bytes]:
    buffer = bytearray()
    for chunk in chunks:
        buffer += chunk
        at = 0
        while len(buffer) - at >= _HEADER:
            size = int.from_bytes(buffer[at : at + 8], "little")
            end = at + _HEADER + size
            if not is_event_file(bytes(buffer[at : at + _HEADER])) or size > limits.DOCUMENT_BYTES:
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


def _scalar(value: dict[int, int | bytes]) -> tuple[str, float] | None:
    tag, simple, tensor = value.get(1), value.get(2), value.get(8)
    if not isinstance(tag, bytes):
        return None
    number = struct.unpack("<f", simple)[0] if isinstance(simple, bytes) else None
    if isinstance(tensor, bytes):
        number = _tensor_value(dict(_fields(tensor)))
    return None if number is None else (tag.decode(errors="replace"), float(number))


def _tensor_value(tensor: dict[int, int | bytes]) -> float | None:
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
