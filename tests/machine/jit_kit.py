"""Writes jitdumps, and recordings whose samples have chosen times."""

import struct
from pathlib import Path

from binary.kit import BASE, USER, Recording, padded

MONOTONIC = 1
IN_CYCLES = 1


class Dump:
    def __init__(self, flags=0, order="<"):
        self.order, self.index = order, 0
        self.parts = [struct.pack(order + "6I2Q", 0x4A695444, 1, 40, 62, 0, 4242, 0, flags)]

    def add(self, kind, time, body):
        self.parts.append(struct.pack(self.order + "IIQ", kind, 16 + len(body), time) + body)
        return self

    def load(self, time, name, at, size=16):
        """Functions are numbered from 1."""
        self.index += 1
        fields = struct.pack(self.order + "2I4Q", 4242, 4242, BASE + at, BASE + at, size, self.index)
        return self.add(0, time, fields + name.encode() + b"\0" + b"\x90" * size)

    def move(self, time, index, old, new, size=16):
        return self.add(1, time, struct.pack(self.order + "2I5Q", 4242, 4242, 0, BASE + old, BASE + new, size, index))

    def write(self):
        path = Path("jit-4242.dump").resolve()
        path.write_bytes(b"".join(self.parts))
        return path


class TimedRecording(Recording):
    """Each record has the time that was last given to at()."""

    def __init__(self, clock=MONOTONIC, **options):
        super().__init__(**options)
        self.time, self.clock = 1, clock

    def at(self, time):
        self.time = time
        return self

    def add_side_band(self, kind, misc, body):
        return self.add(kind, misc, body + struct.pack("<iiQ", self.pid, self.pid, self.time))

    def jit(self, dump):
        return self.map(dump.write(), BASE - 4096, 4096).map("//anon")

    def hit(self, *offsets):
        for offset in offsets:
            self.add(9, USER, struct.pack("<QiiQ", BASE + offset, self.pid, self.pid, self.time))
        return self

    def fork(self, pid):
        parent, self.pid = self.pid, pid
        return self.add_side_band(7, USER, struct.pack("<4iQ", pid, parent, pid, parent, self.time))

    def exec(self):
        return self.add_side_band(3, 1 << 13, struct.pack("<ii", self.pid, self.pid) + padded("other"))

    def end_round(self):
        return self.add(68, 0, b"")

    def write(self, path="perf.data"):
        super().write(path)
        if self.clock is not None:
            data = bytearray(Path(path).read_bytes())
            struct.pack_into("<Q", data, 104 + 40, 1 << 18 | 1 << 25)  # sample_id_all, use_clockid
            struct.pack_into("<i", data, 104 + 92, self.clock)
            Path(path).write_bytes(data)
        return self
