"""Makes a recording's other forms, as `record -o -` and `record -z` would have written the same records."""

from __future__ import annotations

import ctypes
import mmap
import struct
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

FIRST_TOOL_TYPE, COMPRESSED, COMPRESSED_FEATURE = 64, 81, 27
#: perf compresses what one ring holds at a time, and sizes its reader's buffer by that.
RING_BYTES = 512 << 10
MOST_PAYLOAD = 65000
COMPRESSED_BODY = struct.pack("<5I", 0, 1, 1, 1, RING_BYTES)


class Buffer(ctypes.Structure):
    """ZSTD_inBuffer and ZSTD_outBuffer."""

    _fields_ = [("bytes", ctypes.c_char_p), ("size", ctypes.c_size_t), ("position", ctypes.c_size_t)]


class Compressor:
    """One zstd frame that never ends, at level 1."""

    def __init__(self) -> None:
        self.zstd = ctypes.CDLL("libzstd.so.1")
        self.zstd.ZSTD_createCCtx.restype = ctypes.c_void_p
        self.context = ctypes.c_void_p(self.zstd.ZSTD_createCCtx())
        self.zstd.ZSTD_initCStream(self.context, 1)
        self.room = ctypes.create_string_buffer(2 * RING_BYTES)

    def records(self, data: bytes) -> Iterator[bytes]:
        flush = 1
        out, given = Buffer(ctypes.cast(self.room, ctypes.c_char_p), len(self.room), 0), Buffer(data, len(data), 0)
        if data and self.zstd.ZSTD_compressStream2(self.context, ctypes.byref(out), ctypes.byref(given), flush):
            raise RuntimeError("zstd failed")
        packed = ctypes.string_at(self.room, out.position)
        for start in range(0, len(packed), MOST_PAYLOAD):
            payload = packed[start:start + MOST_PAYLOAD]
            yield struct.pack("<IHH", COMPRESSED, 0, 8 + len(payload)) + payload


def compressed_records(file: mmap.mmap, at: int, end: int) -> Iterator[bytes]:
    compressor, start = Compressor(), at
    header = struct.Struct("<I2xH").unpack_from
    while at < end:
        kind, size = header(file, at)
        if kind >= FIRST_TOOL_TYPE or at + size - start > RING_BYTES // 2:
            yield from compressor.records(file[start:at])
            start = at
        if kind >= FIRST_TOOL_TYPE:
            yield file[at:at + size]
            start += size
        at += size
    yield from compressor.records(file[start:end])


def write_like(file: mmap.mmap, records: Iterable[bytes], more_features: dict[int, bytes], path: Path) -> None:
    """A recording with the events and features of FILE, and other records."""
    start, size = struct.unpack_from("<QQ", file, 40)
    bits = int.from_bytes(file[72:104], "little")
    features = dict(more_features)
    for index, bit in enumerate(bit for bit in range(256) if bits >> bit & 1):
        offset, length = struct.unpack_from("<QQ", file, start + size + 16 * index)
        features[bit] = file[offset:offset + length]
    with path.open("wb") as out:
        out.write(file[:start])
        out.writelines(records)
        size, place = out.tell() - start, out.tell() + 16 * len(features)
        bodies = [body for _, body in sorted(features.items())]
        for body in bodies:
            out.write(struct.pack("<QQ", place, len(body)))
            place += len(body)
        out.writelines(bodies)
        out.seek(48)
        out.write(struct.pack("<Q", size))
        out.seek(72)
        out.write(sum(1 << bit for bit in features).to_bytes(32, "little"))


def write_compressed(recording: Path, path: Path) -> None:
    with recording.open("rb") as source:
        file = mmap.mmap(source.fileno(), 0, prot=mmap.PROT_READ)
    start, size = struct.unpack_from("<QQ", file, 40)
    write_like(file, compressed_records(file, start, start + size), {COMPRESSED_FEATURE: COMPRESSED_BODY}, path)


def form_of(recording: Path, form: str, stint: str) -> Path:
    """The recording as a "file", a "pipe" or "zstd". The last two are made once, beside it."""
    path = recording if form == "file" else recording.with_suffix(f".{form}")
    if path.exists() and path.stat().st_mtime >= recording.stat().st_mtime:
        return path
    draft = path.with_suffix(".draft")
    if form == "zstd":
        write_compressed(recording, draft)
    else:
        with draft.open("wb") as out:
            subprocess.run([stint, "inject", "-i", recording, "-o", "-"], stdout=out, check=True)
    return draft.rename(path)
