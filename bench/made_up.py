"""Writes recordings of what never ran, for shapes that one small machine cannot record and for fixed inputs."""

from __future__ import annotations

import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path

IP, TID, TIME, CALLCHAIN, CPU, PERIOD, RAW = (1 << bit for bit in (0, 1, 2, 5, 7, 8, 10))
USER_REGS, USER_STACK = 1 << 12, 1 << 13
IN_KERNEL, IN_USER = 1, 2
KERNEL_FRAMES, USER_FRAMES = 2**64 - 128, 2**64 - 512
PERIOD_NS = 250_000
STACK_BYTES = 1024
#: x86-64's bp, sp and ip.
REGISTERS = 0b111 << 6
TRACEPOINT_ID = 7
TRACEPOINT_FORMAT = f"""name: leave
ID: {TRACEPOINT_ID}
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;

\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;
\tfield:int pid;\toffset:24;\tsize:4;\tsigned:1;
\tfield:int state;\toffset:28;\tsize:4;\tsigned:1;
\tfield:void * caller;\toffset:32;\tsize:8;\tsigned:0;

print fmt: "comm=%s pid=%d state=%s (%02x) caller=%ps", REC->comm, REC->pid, \
REC->state & 3 ? __print_flags(REC->state & 3, "|", {{ 1, "S" }}, {{ 2, "D" }}) : "R", REC->state, REC->caller
""".encode()


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text: str) -> bytes:
    data = text.encode()
    return data + bytes(8 - len(data) % 8)


def payload(comm: str, pid: int, state: int, caller: int) -> bytes:
    return struct.pack("<H6x16siiQ4x", TRACEPOINT_ID, comm.encode(), pid, state, caller)


def tracing_data() -> bytes:
    opening = b"\x17\x08\x44tracing0.5\0\0\x08" + struct.pack("<I", 4096)
    headers = b"header_page\0" + words(0) + b"header_event\0" + words(0)
    system = struct.pack("<II", 0, 1) + b"made_up\0" + struct.pack("<IQ", 1, len(TRACEPOINT_FORMAT))
    return opening + headers + system + TRACEPOINT_FORMAT + bytes(8)


class Recording:
    """Samples on x86-64: of cpu-clock, or with RAW of one tracepoint. Each method adds a record."""

    def __init__(self, fields: int = 0, cpus: int = 1) -> None:
        self.fields, self.cpus = fields | IP | TID | TIME | CPU | PERIOD, cpus
        self.data = bytearray()

    def add(self, kind: int, body: bytes = b"", misc: int = 0) -> None:
        self.data += struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    def sideband(self, kind: int, body: bytes, pid: int, time: int, misc: int = 0) -> None:
        self.add(kind, body + struct.pack("<iiQQ", pid, pid, time, 0), misc)

    def comm(self, pid: int, name: str, time: int = 0) -> None:
        self.sideband(3, struct.pack("<ii", pid, pid) + padded(name), pid, time)

    def fork(self, parent: int, pid: int, tid: int, time: int = 0) -> None:
        self.sideband(7, struct.pack("<iiiiQ", pid, parent, tid, parent, time), parent, time)

    def exit(self, pid: int, time: int) -> None:
        self.sideband(4, struct.pack("<iiiiQ", pid, 1, pid, 1, time), pid, time)

    def map_program(self, pid: int, path: Path, start: int, time: int = 0) -> None:
        """Maps the whole file, whose addresses must be its offsets, as they are in one that can be put anywhere."""
        body = struct.pack("<iiQQQ24xII", pid, pid, start, path.stat().st_size, 0, 5, 2)
        self.sideband(10, body + padded(str(path)), pid, time, IN_USER)

    def map_kernel(self, start: int, length: int) -> None:
        body = struct.pack("<iiQQQ", -1, 0, start, length, start)
        self.sideband(1, body + padded("[kernel.kallsyms]_text"), -1, 0, IN_KERNEL)

    def round(self) -> None:
        self.add(68)

    def sample(self, frames: Sequence[int], pid: int, tid: int, time: int, cpu: int = 0, raw: bytes = b"") -> None:
        """FRAMES go from the leaf to the root. A copy of the stack links them by frame pointers."""
        kernel = [frame for frame in frames if frame >> 63]
        user = frames[len(kernel):]
        body = struct.pack("<QiiQQQ", frames[0], pid, tid, time, cpu, PERIOD_NS)
        if self.fields & CALLCHAIN:
            chain = [KERNEL_FRAMES, *kernel] if kernel else []
            chain += [] if self.fields & USER_STACK else [USER_FRAMES, *user]
            body += words(len(chain), *chain)
        if self.fields & RAW:
            body += struct.pack("<I", len(raw)) + raw
        if self.fields & USER_STACK:
            top = 0x7FFD_0000_0000
            stack = b"".join(words(top + 16 * depth, caller) for depth, caller in enumerate(user[1:], 1))
            body += words(2, top, top, user[0], STACK_BYTES) + stack.ljust(STACK_BYTES, b"\0") + words(len(stack))
        self.add(9, body, IN_KERNEL if kernel else IN_USER)

    def write(self, path: Path) -> None:
        sample_id_all, exclude_callchain_user = 1 << 18, 1 << 22
        copies = bool(self.fields & USER_STACK)
        flags = sample_id_all | exclude_callchain_user * copies
        kind, config = (2, TRACEPOINT_ID) if self.fields & RAW else (1, 0)
        attr = struct.pack("<IIQQQQQ32xQI", kind, 128, config, PERIOD_NS, self.fields, 0, flags, REGISTERS * copies,
                           STACK_BYTES * copies).ljust(128, b"\0")
        features = {1: tracing_data()} if self.fields & RAW else {}
        features |= {6: struct.pack("<I", 8) + padded("x86_64"), 7: struct.pack("<II", self.cpus, self.cpus)}
        header = words(0x32454C4946524550, 104, 144, 112, 144, 256, len(self.data), 0, 0)
        header += words(sum(1 << bit for bit in features), 0, 0, 0) + words(1) + attr + words(104, 8)
        place, table = len(header) + len(self.data) + 16 * len(features), b""
        for body in features.values():
            table += words(place, len(body))
            place += len(body)
        with path.open("wb") as file:
            file.writelines([header, self.data, table, *features.values()])


def functions_of(program: Path, *options: str) -> list[tuple[int, int]]:
    """The address and size of each function that nm lists."""
    listing = subprocess.run(["nm", "-S", "--defined-only", *options, program], capture_output=True, check=True)
    rows = (line.split() for line in listing.stdout.splitlines())
    return sorted({(int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4 and row[2] in b"TtW"})
