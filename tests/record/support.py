"""What the recorder's tests share, with a reader of perf.data that owes nothing to stint's."""

import os
import re
import struct
from collections import Counter, namedtuple
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import STINT, need_root, run
from processes import started, wait_until

CLOCK = ["-e", "cpu-clock", "-c", "1000000"]
LOST, COMM, FORK, READ, SAMPLE, MMAP2, LOST_SAMPLES = 2, 3, 7, 8, 9, 10, 13
SWITCH, NAMESPACES, CGROUP, PADDING, ROUND, COMPRESSED = 14, 16, 19, 65, 68, 81
#: The words at the head of a sample, in their order, by their bit in sample_type.
HEAD = {"identifier": 16, "ip": 0, "task": 1, "time": 2, "address": 3, "id": 6, "stream": 9, "cpu": 7, "period": 8}

Record = namedtuple("Record", "type misc body")
Event = namedtuple("Event", "attr sample_type ids")


def split_records(data):
    at = 0
    while at < len(data):
        kind, misc, size = struct.unpack_from("IHH", data, at)
        assert size >= 8 and size % 8 == 0 and at + size <= len(data)
        yield Record(kind, misc, data[at + 8:at + size])
        at += size


class Recording:
    """A file or a directory in the file format. Compressed records stay packed."""

    def __init__(self, path="perf.data"):
        path = Path(path)
        data = (path / "data" if path.is_dir() else path).read_bytes()
        magic, _, entry, attrs, attrs_size, start, size, _, _, self.features = struct.unpack_from("8s9Q", data)
        assert magic == b"PERFILE2" and start + size <= len(data)
        self.events = []
        for at in range(attrs, attrs + attrs_size, entry):
            ids, ids_size = struct.unpack_from("2Q", data, at + entry - 16)
            sample_type = struct.unpack_from("Q", data, at + 24)[0]
            ids = struct.unpack_from(f"{ids_size // 8}Q", data, ids)
            self.events.append(Event(data[at:at + entry - 16], sample_type, ids))
        self.records = list(split_records(data[start:start + size]))
        for part in sorted(path.glob("data.*")) if path.is_dir() else ():
            self.records += split_records(part.read_bytes())

    def of(self, kind):
        return [record for record in self.records if record.type == kind]

    def samples(self):
        """Each as a dict of its head's fields, with pid, tid and the index of its event."""
        owners = {id_: index for index, event in enumerate(self.events) for id_ in event.ids}
        result = []
        for record in self.of(SAMPLE):
            index = owners[struct.unpack_from("Q", record.body)[0]] if self.events[0].sample_type >> 16 & 1 else 0
            names = [name for name, bit in HEAD.items() if self.events[index].sample_type >> bit & 1]
            sample = dict(zip(names, struct.unpack_from(f"{len(names)}Q", record.body)))
            sample.update(pid=sample["task"] & 0xFFFFFFFF, tid=sample["task"] >> 32)
            result.append(sample | {"event": owners[sample["id"]] if "id" in sample else index})
        return result

    def mappings(self, name):
        return [record for record in self.of(MMAP2) if record.body[64:].split(b"\0")[0].decode().endswith(name)]

    def stamps(self):
        """(path, size, time of change) of each."""
        bodies = [record.body for record in self.of(PADDING) if record.body.startswith(b"stintfs1")]
        return [(body[32:].split(b"\0")[0].decode(), *struct.unpack_from("2Q", body, 16)) for body in bodies]


def quiet_output(perf, *arguments, **options):
    """What perf prints, which must come without a warning."""
    result = run(perf, *arguments, **options)
    assert not result.stderr.strip(), result.stderr
    return result.stdout


def by_symbol(perf, path="perf.data", field="sym", **options):
    """How many samples perf finds in each function, or each value of another field."""
    lines = quiet_output(perf, "script", "-f", "-G", "-F", f"ip,{field}", "-i", path, **options).splitlines()
    return Counter(line.split(None, 1)[1].strip() for line in lines if line.strip())


def attrs(path, prefix=()):
    """What perf 7 shows of each event, but for the attr's size."""
    lines = run(*prefix, "perf7", "evlist", "-f", "-v", "-i", path).stdout.splitlines()
    return [re.sub(r"size: \d+, ", "", line) for line in lines if not line.startswith("#")]


@contextmanager
def recording(*arguments, prefix=()):
    """stint record, once its events are on, which is when perf.data appears."""
    with started(*prefix, STINT, "record", *arguments) as recorder:
        wait_until(lambda: os.path.exists("perf.data") or recorder.poll() is not None)
        assert recorder.poll() is None, recorder.stderr.read()
        yield recorder


def need_pmu(name):
    need_root()
    if not Path("/sys/bus/event_source/devices", name).exists():
        pytest.skip(f"this machine has no {name} PMU")


def need_paranoid_2():
    need_root()
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
        pytest.skip("needs perf_event_paranoid 2")
