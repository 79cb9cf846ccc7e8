"""Records the scheduler in the test VM, and repeats that in time: emulation is too slow for millions of events."""

from __future__ import annotations

import struct
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

VM = Path(__file__).resolve().parent.parent / "vm" / "run"
WORKLOAD = "perf bench sched messaging -g 1 -l 100 & perf bench sched pipe -l 15000; wait"
SAMPLE, FIRST_OF_TOOLS, FINISHED_ROUND = 9, 64, 68
SAMPLE_TIME_FEATURE = 21
#: With the sample_type of `perf sched record`: from the start of a sample, and from the end of another record.
TIME_IN_SAMPLE, TIME_IN_TRAILER = 32, -24
PAUSE_NS = 1_000_000


def records(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each record's type, start and end."""
    start = 0
    while start < len(data):
        kind, _, size = struct.unpack_from("IHH", data, start)
        yield kind, start, start + size
        start += size


def repeat(source: Path, target: Path, events: int) -> int:
    """Write the source's timed records again and again, until there are so many samples. Return how many."""
    whole = source.read_bytes()
    data_start, data_size = struct.unpack_from("QQ", whole, 40)
    data = whole[data_start : data_start + data_size]
    again, times, samples = bytearray(), [], 0
    for kind, start, end in records(data):
        place = TIME_IN_SAMPLE if kind == SAMPLE else end - start + TIME_IN_TRAILER
        time = struct.unpack_from("Q", data, start + place)[0] if kind < FIRST_OF_TOOLS else 0
        if time:
            times.append((len(again) + place, time))
        if time or kind == FINISHED_ROUND:
            again += data[start:end]
        samples += kind == SAMPLE
    period = max(time for _, time in times) - min(time for _, time in times) + PAUSE_NS
    more = max(0, -(-events // samples) - 1)

    features = int.from_bytes(whole[72:104], "little")
    tail, growth = bytearray(whole[data_start + data_size :]), more * len(again)
    for index, feature in enumerate(bit for bit in range(256) if features >> bit & 1):
        (offset,) = struct.unpack_from("Q", tail, 16 * index)
        struct.pack_into("Q", tail, 16 * index, offset + growth)
        if feature == SAMPLE_TIME_FEATURE:
            last = offset - data_start - data_size + 8
            struct.pack_into("Q", tail, last, struct.unpack_from("Q", tail, last)[0] + more * period)
    with target.open("wb") as out:
        out.write(whole[:48] + struct.pack("Q", data_size + growth) + whole[56:data_start] + data)
        for turn in range(1, more + 1):
            for place, time in times:
                struct.pack_into("Q", again, place, time + turn * period)
            out.write(again)
        out.write(tail)
    return samples * (more + 1)


def record_scheduler(perf: str, target: Path, events: int) -> int:
    """Return how many samples the target has."""
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        once = Path(scratch) / "perf.data"
        command = [perf, "sched", "record", "--no-buildid-cache", "-o", str(once), "--", "sh", "-c", WORKLOAD]
        subprocess.run([str(VM), "--share", scratch, "--", *command], capture_output=True, check=True)
        return repeat(once, target, events)
