"""Writes perf.data files from the format's description alone, so that tests know every answer in them."""

import struct

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCHES = (1 << bit for bit in range(12))
USER_REGS, USER_STACK, WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, INTR_REGS, PHYS_ADDR, AUX, CGROUP = (
    1 << bit for bit in range(12, 22)
)
DATA_PAGE, CODE_PAGE = 1 << 22, 1 << 23
PLAIN = IP | TID | TIME | PERIOD
EVERYTHING = (1 << 24) - 1 & ~READ
IN_KERNEL, IN_USER = 1, 2
KERNEL_FRAMES, USER_FRAMES, DEFERRED_FRAMES = (2**64 - number for number in (128, 512, 640))
SAMPLE_ID_ALL, DEFER_CALLCHAIN = 18, 38
SECOND = 10**9


def padded(text):
    data = text if isinstance(text, bytes) else text.encode()
    return data + bytes(8 - len(data) % 8)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


class Recording:
    """One event, cpu-clock unless told otherwise. Each method adds a record."""

    def __init__(self, fields=PLAIN, order="<", flags=(SAMPLE_ID_ALL,), read_format=0, event=(1, 0), branches=8):
        self.fields, self.order, self.records = fields, order, []
        bits = bytearray(8)
        for bit in flags:
            bits[bit // 8] |= 1 << (bit % 8 if order == "<" else 7 - bit % 8)
        self.attr = self.pack("IIQQQQ", event[0], 128, event[1], 1, fields, read_format) + bits
        branch_kinds = branches if fields & BRANCHES else 0
        self.attr = (self.attr + self.pack("24xQQIIQ", branch_kinds, 0b11, 16, 0, 0b101)).ljust(128, b"\0")
        self.features = {3: self.string("elsewhere"), 6: self.string("x86_64"), 7: self.pack("II", 4, 4)}

    def pack(self, shape, *values):
        return struct.pack(self.order + shape, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.record(kind, body, misc))

    def present(self, *parts):
        return b"".join(data for bit, data in parts if self.fields & bit)

    def sideband(self, kind, body, pid, tid, time, misc=0):
        one = self.words(1)
        trailer = self.present(
            (TID, self.pack("ii", pid, tid)), (TIME, self.words(time)), (ID, one), (STREAM_ID, one),
            (CPU, self.pack("II", 0, 0)), (IDENTIFIER, one),
        )
        self.add(kind, body + trailer, misc)

    def comm(self, name, pid=100, tid=None, time=0):
        self.sideband(3, self.pack("ii", pid, tid or pid) + padded(name), pid, tid or pid, time)

    def mmap(self, path, start, length, offset=0, pid=100, time=0, protection=5, build_id=b""):
        body = self.pack("iiQQQB3x20sII", pid, pid, start, length, offset, len(build_id), build_id, protection, 2)
        self.sideband(10, body + padded(path), pid, pid, time, IN_USER | bool(build_id) << 14)

    def fork(self, pid, tid, parent, time):
        self.sideband(7, self.pack("iiiiQ", pid, parent, tid, parent, time), parent, parent, time)

    def exit(self, pid, time):
        self.sideband(4, self.pack("iiiiQ", pid, 1, pid, 1, time), pid, pid, time)

    def function(self, name, start, length=0x100, time=0, gone=False):
        """A function in the kernel, which needs no file to be named."""
        self.sideband(17, self.pack("QIHH", start, length, 1, gone) + padded(name), -1, -1, time)

    def own(self, magic, body):
        """One of stint's own records."""
        body = self.words(int.from_bytes(magic, "little")) + body
        self.add(65, body.ljust(max(72, len(body) + -len(body) % 8), b"\0"))

    def runtime_function(self, number, name, file, first_line=1):
        """Gives the address of each of its lines."""
        self.own(b"stintrf1", varint(number) + varint(first_line) + f"{name}\0{file}\0".encode())
        return lambda line: 2**61 + number * 2**22 + 2 * line + 1

    def round(self):
        self.add(68)

    def branch(self, source, target, mispredicted, cycles, kind):
        flags = (1 if mispredicted else 2) | cycles << 4 | kind << 20
        if self.order == ">":
            flags = 1 << (63 if mispredicted else 62) | cycles << 44 | kind << 40
        return self.words(source, target, flags)

    def sample(self, ip, time, pid=100, tid=None, period=1, cpu=0, chain=(), mode=IN_USER, counters=(), **more):
        one, branches = self.words(1), more.get("branches", [(ip - 8, ip, True, 7, 4)])
        raw = more.get("raw", b"rawdata!rawd")
        body = self.present(
            (IDENTIFIER, one), (IP, self.words(ip)), (TID, self.pack("ii", pid, tid or pid)), (TIME, self.words(time)),
            (ADDR, self.words(more.get("address", 0xADD8))), (ID, one), (STREAM_ID, one),
            (CPU, self.pack("II", cpu, 0)), (PERIOD, self.words(period)), (READ, self.words(*counters)),
            (CALLCHAIN, self.words(len(chain), *chain)), (RAW, self.pack("I", len(raw)) + raw),
            (BRANCHES, self.words(len(branches)) + b"".join(self.branch(*branch) for branch in branches)),
            (USER_REGS, self.words(2, 0xA, 0xB)), (USER_STACK, self.words(16, 0, 0, 8)),
            (WEIGHT, self.words(more.get("weight", 42))), (DATA_SRC, self.words(more.get("source", 0x68100142))),
            (TRANSACTION, self.words(0)), (INTR_REGS, self.words(2, 0x1A, 0x1C)),
            (PHYS_ADDR, self.words(more.get("physical", 0xF00))),
            (CGROUP, self.words(9)), (DATA_PAGE, self.words(4096)), (CODE_PAGE, self.words(2 << 20)),
            (AUX, self.words(8, 0)),
        )
        self.add(9, body, mode)

    def file_header(self, size):
        bits = sum(1 << bit for bit in self.features)
        header = self.words(0x32454C4946524550, 104, 144, 112, 144, 256, size, 0, 0)
        header += self.words(*(bits >> shift & 2**64 - 1 for shift in range(0, 256, 64)))
        return header + self.words(1) + self.attr + self.words(104, 8)

    def as_file(self):
        data = b"".join(self.records)
        place, table = 256 + len(data) + 16 * len(self.features), b""
        bodies = [body for _, body in sorted(self.features.items())]
        for body in bodies:
            table += self.words(place, len(body))
            place += len(body)
        return self.file_header(len(data)) + data + table + b"".join(bodies)

    def pipe_header(self):
        features = (self.record(80, self.words(bit) + body) for bit, body in self.features.items())
        return self.words(0x32454C4946524550, 16) + self.record(64, self.attr + self.words(1)) + b"".join(features)

    def as_pipe(self):
        return self.pipe_header() + b"".join(self.records)

    def compress(self, step, kind=81):
        """As perf does: one zstd frame that never ends, cut every `step` bytes whatever the records."""
        data, self.records = b"".join(self.records), []
        self.features[27] = self.pack("5I", 0, 1, 1, 1, 528384)
        for start in range(0, len(data), step):
            piece = data[start:start + step]
            # A stored block: its size above the bits for its type and for "last".
            payload = (b"" if start else b"\x28\xb5\x2f\xfd\0\x50") + (len(piece) << 3).to_bytes(3, "little") + piece
            self.add(kind, payload if kind == 81 else self.words(len(payload)) + payload + bytes(-len(payload) % 8))
        return self


def example(order="<", fields=EVERYTHING):
    """A few samples that have every field."""
    recording = Recording(fields, order)
    recording.comm("example")
    recording.mmap("/nowhere/example", 0x1000, 0x1000)
    recording.function("helper", 0xFFFF0000)
    recording.sideband(19, recording.words(9) + padded("/group"), 100, 100, 0)
    for step in range(1, 5):
        chain = [KERNEL_FRAMES, 0xFFFF0010, USER_FRAMES, 0x1100 + step, 0x1200]
        recording.sample(0xFFFF0010, step * SECOND, period=step, cpu=step % 4, chain=chain, mode=IN_KERNEL)
        recording.round()
    recording.exit(100, 5 * SECOND)
    return recording


def with_stored_symbols(form, path, kind, code_address, code_offset, symbols):
    """A recording in which simpleperf or hiperf describes one file. A symbol is (address, size, name)."""
    recording = Recording()

    def counted(data):
        return recording.pack("I", len(data)) + data

    def message(*fields):
        return b"".join(
            varint(tag << 3) + varint(value) if isinstance(value, int) else bytes([tag << 3 | 2, len(value)]) + value
            for tag, value in fields
        )

    def table(wrap):
        rows = (recording.pack("QI", at, size) + wrap(name.encode() + b"\0") for at, size, name in symbols)
        return recording.pack("I", len(symbols)) + b"".join(rows)

    name, head = path.encode() + b"\0", recording.pack("IQ", kind, code_address)
    offset = b"" if code_offset is None else recording.words(code_offset)
    if form == "simpleperf":
        recording.features[128] = counted(name + head + table(bytes) + offset)
    elif form == "hiperf":
        recording.features[192] = recording.pack("I", 1) + counted(name) + head + offset + counted(b"\0")
        recording.features[192] += table(counted)
    else:
        rows = [(4, message((1, at), (2, size), (3, name.encode()))) for at, size, name in symbols]
        fields = [(1, path.encode()), (2, kind), (3, code_address), *rows, (6, message((1, code_offset)))]
        recording.features[132] = counted(message(*fields))
    return recording


def stored_example(form):
    recording = with_stored_symbols(form, "/nowhere/a.so", 2, 0x5100, 0x4100, [(0x5100, 16, "f"), (0x5200, 8, "_Z1gv")])
    recording.mmap("/nowhere/a.so", 0x70000, 0x1000, 0x4000)
    for step, address in enumerate([0x700FF, 0x70100, 0x7010F, 0x70110, 0x70207], 1):
        recording.sample(address, step)
    return recording


STORED_FORMS = ["simpleperf", "simpleperf-messages", "hiperf"]


def every_form():
    forms = {}
    for name, order in (("little", "<"), ("big", ">")):
        forms[f"{name}-file"] = example(order).as_file()
        forms[f"{name}-pipe"] = example(order).as_pipe()
        forms[f"{name}-zstd"] = example(order).compress(100).as_file()
        forms[f"{name}-zstd2-pipe"] = example(order).compress(333, kind=83).as_pipe()
    return forms
