"""Builds binaries, asks binutils about them, and writes recordings with samples at chosen addresses."""

import os
import re
import struct
from pathlib import Path

from harness import need, run, stint
from synthetic import padded

KERNEL, USER, GUEST_KERNEL = 1, 2, 4
BASE = 0x7F0000000000
UNKNOWN = "[unknown]"
#: `hidden` is in .symtab alone. Other names of the same lengths make another build with the same layout.
SOURCE = """
__attribute__((noinline, used)) static int hidden(int n) { return n * 3 + 1; }
int exported(int n) { return hidden(n) + 2; }
int main(int argc, char **argv) { return exported(argc); }
"""
OTHER_SOURCE = SOURCE.replace("hidden", "usurps").replace("+ 1", "+ 5")


def build(name, *flags, source=SOURCE, compiler="gcc", language="c"):
    run(need(compiler), "-O1", "-o", name, "-x", language, "-", "-x", "none", *flags, input=source)
    return Path(name).resolve()


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def sections(path):
    """Each section's address and file offset, by its number and by its name."""
    rows = re.findall(r"\[ *(\d+)\] (\S+) +\S+ +([0-9a-f]{8,}) ([0-9a-f]+)", run("readelf", "-SW", path).stdout)
    return {key: (int(address, 16), int(at, 16)) for number, name, address, at in rows for key in (number, name)}


def functions(path):
    """Each function's file offset and size."""
    places = sections(path)
    rows = re.findall(r"\d+: (\w+) +(\d+) FUNC +\w+ +\w+ +(\d+) (\S+)", run("readelf", "-sW", path).stdout)
    return {
        name: (int(value, 16) - places[section][0] + places[section][1], int(size))
        for value, size, section, name in rows
    }


class Recording:
    """A perf.data file of one process. It is of this machine unless told otherwise."""

    def __init__(self, host=os.uname().nodename, release=os.uname().release, pid=4242):
        self.records, self.features, self.pid = [], [host, release], pid
        self.sample_type = 7  # IP, TID and TIME

    def add(self, kind, misc, body):
        self.records.append(struct.pack("<IHH", kind, misc, 8 + len(body)) + body)
        return self

    def add_side_band(self, kind, misc, body):
        return self.add(kind, misc, body + struct.pack("<iiQ", self.pid, self.pid, len(self.records) + 1))

    def map(self, path, start=BASE, length=1 << 28, offset=0, id=None, status=None, mode=USER):
        if id:
            identity = struct.pack("<B3x20s", len(id) // 2, bytes.fromhex(id))
        else:
            device, inode = (status.st_dev, status.st_ino) if status else (0, 0)
            identity = struct.pack("<IIQQ", os.major(device), os.minor(device), inode, 0)
        place = struct.pack("<iiQQQ", self.pid if mode == USER else -1, self.pid, start, length, offset)
        body = place + identity + struct.pack("<II", 5, 2) + padded(str(path))
        return self.add_side_band(10, mode | (1 << 14 if id else 0), body)

    def map_kernel(self, start, id=None):
        return self.map("[kernel.kallsyms]_text", start, 1 << 26, start, id, mode=KERNEL)

    def sample(self, *addresses, mode=USER):
        for address in addresses:
            self.add(9, mode, struct.pack("<QiiQ", address, self.pid, self.pid, len(self.records) + 1))
        return self

    def chain(self, *addresses, mode=USER):
        """Add a sample with a call chain. Do not mix these with plain samples."""
        self.sample_type |= 1 << 5
        words = [2**64 - (512 if mode == USER else 128), *addresses]
        head = struct.pack("<QiiQ", addresses[0], self.pid, self.pid, len(self.records) + 1)
        return self.add(9, mode, head + struct.pack(f"<{len(words) + 1}Q", len(words), *words))

    def write(self, path="perf.data"):
        # cpu-clock, with sample_id_all
        attr = struct.pack("<IIQQQQQ", 1, 128, 0, 1, self.sample_type, 0, 1 << 18).ljust(128 + 16, b"\0")
        data = b"".join(self.records)
        start = 104 + len(attr)
        header = struct.pack("<8s8Q", b"PERFILE2", 104, len(attr), 104, len(attr), start, len(data), 0, 0)
        table, texts = b"", b""
        for feature in map(padded, self.features):
            table += struct.pack("<QQ", start + len(data) + 32 + len(texts), 4 + len(feature))
            texts += struct.pack("<I", len(feature)) + feature
        Path(path).write_bytes(header + bytes([1 << 3 | 1 << 4]).ljust(32, b"\0") + attr + data + table + texts)
        return self


def recording_of(path, *offsets):
    """Write perf.data, with samples at offsets in a file that it knows by build id."""
    return Recording().map(path, id=build_id(path)).sample(*(BASE + offset for offset in offsets)).write()


def symbols_in(script):
    return [line.split(None, 1)[1].strip() for line in script.splitlines() if line.strip()]


def names(*flags, **options):
    """The name of each sample."""
    return symbols_in(stint("script", "-F", "ip,sym", *flags, **options).stdout)


def complaints(*flags, **options):
    return stint("report", "--stdio", *flags, **options).stderr
