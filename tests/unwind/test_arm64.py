"""arm64 stacks, read on any machine. The program runs in an emulator and samples itself."""

import os
import struct
from pathlib import Path

import pytest

from binary.kit import build_id, functions
from harness import PROGRAMS, need, run
from synthetic import padded
from unwind.support import CLOCK, ROOT, assert_callers, folded, stacks

COMPILER = "aarch64-linux-gnu-gcc"
VDSO_START, PID = 0x7000000000, 77
USER_CONTEXT = 2**64 - 512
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


def snapshots():
    data, at = Path("snapshots").read_bytes(), 0
    while at < len(data):
        registers, size = data[at:at + 33 * 8], struct.unpack_from("<Q", data, at + 33 * 8)[0]
        stack = data[at + 34 * 8:at + 34 * 8 + size]
        at += 34 * 8 + size
        yield registers, stack


def samples():
    for registers, stack in snapshots():
        size = len(stack)
        head = registers[-8:] + struct.pack("<iiQQ", PID, PID, 0, 2)
        yield record_of(9, head + registers + struct.pack("<Q", size) + stack + struct.pack("<Q", size))


def walked_samples():
    """As the kernel makes them for -g: it follows the frame records, and adds the link register."""
    for registers, stack in snapshots():
        *_, record, link, start, pc = struct.unpack("<33Q", registers)
        chain = [USER_CONTEXT, pc]
        while 0 <= record - start <= len(stack) - 16:
            record, address = struct.unpack_from("<QQ", stack, record - start)
            chain.append(address & (1 << 48) - 1)
        yield record_of(9, struct.pack(f"<Qii{len(chain) + 3}Q", pc, PID, PID, len(chain), *chain, 2, link))


def record_emulated(mode, *flags, source="stacks.c", walked=False):
    """Writes a pipe without features, whose machine only its set of registers tells."""
    run(need(COMPILER), "-shared", "-nostdlib", "-Wl,--build-id", "-o", "vdso.so", "-x", "assembler", "-", input=VDSO)
    run(COMPILER, "-O2", "-static", "-fno-optimize-sibling-calls", "-fPIC", "-Wl,--build-id,--wrap=sigaction", *flags,
        "-o", "program", PROGRAMS / source, PROGRAMS / "self_sampler.c", "-x", "assembler", "-", input=BARE)
    environment = os.environ | {"SIGNAL_RETURN": str(functions("vdso.so")["__kernel_rt_sigreturn"][0])}
    run(need("qemu-aarch64"), "-cpu", "max,pauth-impdef=on", "./program", mode, 250, 40, env=environment)
    kept = Path(".debug/.build-id", build_id("vdso.so")[:2], build_id("vdso.so")[2:])
    kept.mkdir(parents=True)
    (kept / "vdso").write_bytes(Path("vdso.so").read_bytes())
    # cpu-clock, with IP, TID, CALLCHAIN, REGS_USER and STACK_USER
    fields = (0x1023, 1 << 30, 0) if walked else (0x3023, (1 << 33) - 1, 65528)
    attr = struct.pack("<IIQQQ48xQI", 1, 128, 0, int(CLOCK[-1]), *fields).ljust(128, b"\0")
    records = [record_of(64, attr + bytes(8)), mapping(os.path.abspath("program"), 0x400000, "program"),
               mapping("[vdso]", VDSO_START, "vdso.so"), *(walked_samples() if walked else samples())]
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


@pytest.mark.parametrize("mode, stack", [
    ("pushes", ["pushes", "mid", "outer", *ROOT]),
    ("realigns", ["realigns", "mid", "outer", *ROOT]),
    ("hides_its_return", ["hides_its_return", "mid", "outer", *ROOT]),
    ("calls", ["spin", "calls", "mid", "outer", *ROOT]),
])
def test_arm64_assembly_without_tables_has_its_callers(mode, stack):
    record_emulated(mode, source="bare_frames.c")
    assert_callers(stack[1:], stacks(), [stack[:1]])


@pytest.mark.parametrize("mode, flags, stack", [
    ("by_pointer", "-mbranch-protection=pac-ret+leaf", ["spin", "by_pointer", "mid", "outer", "main"]),
    ("spin", "-mno-omit-leaf-frame-pointer", ["spin", "mid", "outer", "main"]),
    ("bare", "-O2", ["bare", "mid", "outer", "main"]),
])
def test_a_leafs_caller_comes_from_the_link_register_if_it_is_there_alone(mode, flags, stack):
    record_emulated(mode, flags, source="bare_frames.c", walked=True)
    for found in (stacks(), folded()):
        assert_callers([*stack[1:], "_start"], [[name for name in one if name != "libc"] for one in found], [stack[:1]])


def test_names_alone_tell_that_the_link_register_has_the_caller():
    record_emulated("by_pointer", source="bare_frames.c", walked=True)
    run("aarch64-linux-gnu-objcopy", "--only-keep-debug", "program")
    assert_callers(["by_pointer", "mid"], [stack[:3] for stack in stacks()], [["spin"]])
