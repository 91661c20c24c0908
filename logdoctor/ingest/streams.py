"""Decompresses and transcodes a stream of bytes, going by its content."""

import bz2
import codecs
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO, Any

from logdoctor.errors import InputError, missing_extra
from logdoctor.ingest import limits

Chunks = Iterator[bytes]

HEAD_BYTES = 1 << 16
_CHUNK_BYTES = 4 << 20
_TEXT_BYTES = bytes([0, 7, 8, 9, 10, 11, 12, 13, 27, *range(32, 256)])
_BINARY_STARTS = (b"PK\3\4", b"\x89PNG", b"\x7fELF", b"%PDF", b"\x93NUMPY", b"\x89HDF", b":W&B", b"\xff\xd8\xff")
_NARROW_TEXT = re.compile(rb"(?<![^\0])(?=[^\0]{40})[^\0\n]*+\n[ -~\r\n\t]{8}")
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_chunks(file: IO[bytes], name: str) -> Chunks:
    try:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
    except Exception as error:  # remote files raise their own kinds
        raise InputError(f"{name}: cannot be read ({getattr(error, 'strerror', None) or error})") from None


def peek(chunks: Chunks) -> tuple[bytes, Chunks]:
    taken: list[bytes] = []
    for chunk in chunks:
        taken.append(chunk)
        if sum(map(len, taken)) >= HEAD_BYTES:
            break
    return b"".join(chunk[:HEAD_BYTES] for chunk in taken)[:HEAD_BYTES], chain(iter(taken), chunks)


def _zstd() -> Any:
    try:
        import zstandard
    except ImportError:
        raise missing_extra("Reading a zstd file", "zstd") from None
    return zstandard.ZstdDecompressor().decompressobj()


def _decompressor_for(head: bytes) -> Callable[[], Any] | None:
    if head.startswith(b"\x1f\x8b"):
        return lambda: zlib.decompressobj(31)
    if head.startswith(b"BZh") and head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return bz2.BZ2Decompressor
    if head.startswith(b"\xfd7zXZ\0"):
        return lzma.LZMADecompressor
    return _zstd if head.startswith(b"\x28\xb5\x2f\xfd") else None


def decompress(chunks: Chunks, name: str, notes: list[str]) -> tuple[bytes, Chunks, bool]:
    """The first bytes, all the chunks, and whether they were compressed."""
    for layer in range(limits.COMPRESSION_LAYERS + 1):
        head, chunks = peek(chunks)
        make = _decompressor_for(head)
        if make is None:
            return head, chunks, layer > 0
        chunks = _limited(_inflate(chunks, make, notes), notes)
    raise InputError(f"{name}: compressed more than {limits.COMPRESSION_LAYERS} times over")


def _inflate(chunks: Chunks, make: Callable[[], Any], notes: list[str]) -> Chunks:
    """Small pieces go in and bounded ones come out, so damage costs little and a bomb cannot fill the memory."""
    decoder, started = make(), False
    size = 1024 if make is _zstd else 16384
    for data in (chunk[at : at + size] for chunk in chunks for at in range(0, len(chunk), size)):
        while data or not getattr(decoder, "needs_input", True):
            started = True
            try:
                text = decoder.decompress(data) if make is _zstd else decoder.decompress(data, _CHUNK_BYTES)
            except Exception:  # each codec has its own error class
                notes.append("The archive is damaged. It was read up to the damage.")
                return
            yield text
            data = getattr(decoder, "unconsumed_tail", b"")
            if decoder.eof:
                data, decoder, started = decoder.unused_data.lstrip(b"\0"), make(), False
    if started:
        notes.append("The archive is cut short. It was read up to the cut.")


def _limited(pieces: Chunks, notes: list[str]) -> Chunks:
    total, batch = 0, bytearray()
    for piece in pieces:
        total += len(piece)
        if total > limits.DECOMPRESSED_BYTES:
            raise InputError(f"an archive expands to over {limits.DECOMPRESSED_BYTES >> 30} GiB; unpack it first")
        batch += piece
        if len(batch) >= _CHUNK_BYTES:
            yield bytes(batch)
            batch.clear()
    yield bytes(batch)


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, by its mark or by a NUL in every other byte."""
    for mark, encoding in _BOMS:
        if head.startswith(mark):
            return encoding
    sample = head[:2000]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if len(sample) >= 8 and max(even, odd) > 0.35 * len(sample) and min(even, odd) < 0.05 * len(sample):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def transcode(chunks: Chunks, encoding: str) -> Chunks:
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    for chunk in chunks:
        # Another shell may have appended narrow text.
        if narrow := _NARROW_TEXT.search(chunk):
            yield decoder.decode(chunk[: narrow.start()], final=True).encode() + chunk[narrow.start() :]
            yield from chunks
            return
        yield decoder.decode(chunk).encode()


def is_binary(head: bytes) -> bool:
    filled = len(head) - head.count(0)
    return head.startswith(_BINARY_STARTS) or len(head.translate(None, _TEXT_BYTES)) > max(0.04 * filled, 2)


def read_whole(chunks: Chunks, name: str) -> bytes:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > limits.DOCUMENT_BYTES:
            raise InputError(
                f"{name}: a file of this kind is read whole, and this one is over {limits.DOCUMENT_BYTES >> 20} MiB"
            )
    return bytes(data)
