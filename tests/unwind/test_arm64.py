"""arm64 stacks, read on any machine. The program runs in an emulator and samples itself."""

import os
import struct
from pathlib import Path

import pytest

from binary.kit import build_id, functions
from harness import PROGRAMS, need, run
from synthetic import padded
from unwind.support import ROOT, assert_callers, stacks

COMPILER = "aarch64-linux-gnu-gcc"
VDSO_START, PID = 0x7000000000, 77
VDSO = """
nop
.globl __kernel_rt_sigreturn
.type __kernel_rt_sigreturn, %function
__kernel_rt_sigreturn: mov x8, #139; svc #0
.size __kernel_rt_sigreturn, 8
"""
#: Runs a thread's function at once, from code that has a frame record and no tables.
BARE = """
.globl __wrap_pthread_create
.type __wrap_pthread_create, %function
__wrap_pthread_create: stp x29, x30, [sp, #-96]!; mov x29, sp; blr x2; mov x0, #0; bl _exit
.size __wrap_pthread_create, . - __wrap_pthread_create
"""


def record_of(kind, body):
    return struct.pack("<IHH", kind & 0xFF, 2 | kind >> 8 << 14, 8 + len(body)) + body


def mapping(path, start, file):
    body = struct.pack("<iiQQQB3x20sII", PID, PID, start, 1 << 24, 0, 20, bytes.fromhex(build_id(file)), 5, 2)
    return record_of(10 | 1 << 8, body + padded(path))


def samples():
    data, at = Path("snapshots").read_bytes(), 0
    while at < len(data):
        registers, size = data[at:at + 33 * 8], struct.unpack_from("<Q", data, at + 33 * 8)[0]
        stack = data[at + 34 * 8:at + 34 * 8 + size]
        at += 34 * 8 + size
        head = registers[-8:] + struct.pack("<iiQQ", PID, PID, 0, 2)
        yield record_of(9, head + registers + struct.pack("<Q", size) + stack + struct.pack("<Q", size))


def record_emulated(mode, *flags):
    """Writes a pipe without features, whose machine only its set of registers tells."""
    run(need(COMPILER), "-shared", "-nostdlib", "-Wl,--build-id", "-o", "vdso.so", "-x", "assembler", "-", input=VDSO)
    run(COMPILER, "-O2", "-static", "-fno-optimize-sibling-calls", "-fPIC", "-Wl,--build-id,--wrap=sigaction", *flags,
        "-o", "program", PROGRAMS / "stacks.c", PROGRAMS / "self_sampler.c", "-x", "assembler", "-", input=BARE)
    environment = os.environ | {"SIGNAL_RETURN": str(functions("vdso.so")["__kernel_rt_sigreturn"][0])}
    run(need("qemu-aarch64"), "-cpu", "max,pauth-impdef=on", "./program", mode, 250, 40, env=environment)
    kept = Path(".debug/.build-id", build_id("vdso.so")[:2], build_id("vdso.so")[2:])
    kept.mkdir(parents=True)
    (kept / "vdso").write_bytes(Path("vdso.so").read_bytes())
    # cpu-clock, with IP, TID, CALLCHAIN, REGS_USER and STACK_USER
    attr = struct.pack("<IIQQQ48xQI", 1, 128, 0, 1, 0x3023, (1 << 33) - 1, 65528).ljust(128, b"\0")
    records = [record_of(64, attr + bytes(8)), mapping(os.path.abspath("program"), 0x400000, "program"),
               mapping("[vdso]", VDSO_START, "vdso.so"), *samples()]
    Path("perf.data").write_bytes(struct.pack("<8sQ", b"PERFILE2", 16) + b"".join(records))


@pytest.mark.parametrize("mode, flags, callers", [
    ("plain", "-fomit-frame-pointer", ["mid", *ROOT]),
    ("deep", "-mbranch-protection=pac-ret+leaf", ["descend"] * 40 + ROOT),
    ("last-call", "-fomit-frame-pointer", ["never_returns", "ends_with_call", *ROOT]),
    ("signal", "-fomit-frame-pointer", ["handler", "__kernel_rt_sigreturn", "faults_at_once", "take_signal", *ROOT]),
    ("thread", "-Wl,--wrap=pthread_create", ["in_thread", "__wrap_pthread_create", *ROOT]),
])
def test_arm64_stacks_are_exact(mode, flags, callers):
    record_emulated(mode, flags)
    assert_callers(callers, stacks())
