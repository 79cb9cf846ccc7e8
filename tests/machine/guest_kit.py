"""Writes the recordings of hosts and guests, and lays out guests' files."""

import re
import shutil
from pathlib import Path

import synthetic
from binary.kit import BASE, build, functions
from harness import CASES, stint
from synthetic import CPU, IDENTIFIER, PLAIN, padded

KERNEL, USER, GUEST_KERNEL, GUEST_USER = 1, 2, 4, 5
SWITCH_OUT = 1 << 13
ANY = 2**64 - 1
TEXT = 0xFFFFFFFF81000000
REAL = CASES / "guest"
#: QEMU's pid, and KVM's tsc-offset, when the real pair was recorded.
REAL_GUEST = f"--guest-data={REAL}/guest.data,193,0xfffffff8b95bc468"


class Machine(synthetic.Recording):
    """Its one event has an id for each CPU, from 1. `id` and `in_guest` say whose the next records are."""

    def __init__(self, cpus=1, fields=PLAIN | CPU | IDENTIFIER, **options):
        super().__init__(fields, **options)
        self.ids, self.id, self.in_guest = list(range(1, cpus + 1)), 1, False

    def on(self, id, in_guest=False):
        self.id, self.in_guest = id, in_guest
        return self

    def sideband(self, kind, body, pid, tid, time, misc=0):
        if self.in_guest:
            misc = misc & ~7 | (GUEST_USER if misc & 7 == USER else GUEST_KERNEL)
        super().sideband(kind, body, pid, tid, time, misc)
        if self.fields & IDENTIFIER:
            self.records[-1] = self.records[-1][:-8] + self.words(self.id)

    def index(self, *rows, tail=True):
        """Each row has an id, a CPU, a tid, and then for the tail a machine's pid and a VCPU."""
        entries = b"".join(self.words(id, 0, cpu, tid) for id, cpu, tid, *_ in rows)
        self.add(69, self.words(len(rows)) + entries + b"".join(self.words(*row[3:]) for row in rows if tail))

    def clock(self, shift=0, multiplier=1, zero=0):
        self.add(79, self.words(shift, multiplier, zero % 2**64, 0, 0) + b"\1".ljust(8, b"\0"))

    def switch(self, time, before, after):
        """From one thread to another, each of which is its process's first."""
        self.sideband(15, self.pack("ii", after, after), before, before, time, SWITCH_OUT)
        self.sideband(15, self.pack("ii", before, before), after, after, time)

    def kernel(self, start=TEXT):
        body = self.pack("iiQQQ", -1, 0, start, 1 << 24, start) + padded("[kernel.kallsyms]_text")
        self.sideband(1, body, 0, 0, 0, KERNEL)

    def hypervisor(self, pid, vcpus=1, name="CPU {}/KVM"):
        """VCPU n is thread pid + 1 + n."""
        self.comm("qemu", pid)
        for number in range(vcpus):
            self.comm(name.format(number), pid, pid + 1 + number)

    def guest_sample(self, ip, time, pid, vcpu=0, **more):
        self.sample(ip, time, pid, pid + 1 + vcpu, mode=GUEST_KERNEL if ip >> 63 else GUEST_USER, **more)

    def pipe_header(self):
        features = (self.record(80, self.words(bit) + body) for bit, body in self.features.items())
        attr = self.record(64, self.attr + self.words(*self.ids))
        return self.words(0x32454C4946524550, 16) + attr + b"".join(features)

    def save(self, name):
        Path(name).write_bytes(self.as_pipe())
        return name


def guest(cpus=1, clock=(), **options):
    """A guest's recording, up to where its tasks begin."""
    machine = Machine(cpus, **options)
    if clock is not None:
        machine.clock(*clock)
    rows = [(id, id - 1, ANY) for id in machine.ids]
    for first in range(0, cpus, 1000):
        machine.index(*rows[first:first + 1000], tail=False)
    return machine


def install(pid, function, path="/bin/work"):
    """Build a program for the guest of this hypervisor. Return an address in its function, if it is mapped at BASE."""
    program = Path(f"mount/{pid}{path}")
    program.parent.mkdir(parents=True, exist_ok=True)
    build(program, "-shared", "-nostdlib", source=f"int {function}(int n) {{ return n * 3 + 1; }}")
    return BASE + functions(program)[function][0]


def real_mount(known):
    """The files of the real guest."""
    shutil.copytree(REAL / "guestmount", "mount")
    Path("mount/193/tmp/case").mkdir(parents=True)
    shutil.copy(known, "mount/193/tmp/case/known")
    return "mount"


def lines(*arguments, **options):
    """The lines of `script`, with single spaces."""
    return [" ".join(line.split()) for line in stint("script", *arguments, **options).stdout.splitlines()]


def guest_ids(dump):
    """The id, CPU, tid, machine and VCPU of each entry with a tail, in the text of `report -D`."""
    found = re.findall(r"id: (\d+) +idx: \d+ +cpu: (-?\d+) +tid: (-?\d+) +machine_pid: (\d+) +vcpu: (\d+)", dump)
    return [tuple(map(int, row)) for row in found]
