"""32-bit x86 programs on x86-64. They bring their own start, since only the C library's shared object is at hand."""

import shutil
from pathlib import Path

import pytest

from binary.kit import build
from harness import stint
from unwind.support import CLOCK, TRUNCATED, frames, on_x86, stacks

pytestmark = on_x86
LIBC = Path("/usr/lib32/libc.so.6")
SOURCE = r"""
#define APART __attribute__((noinline))
long clock(void), time(long *), signal(int, void (*)(int)), raise(int);
void exit(int);
volatile int sink;
APART void spin(void) { while (clock() < 100000) for (int i = 0; i < 1000000; i++) sink += i; }
APART void ask_time(void) { while (clock() < 100000) for (int i = 0; i < 100000; i++) sink += time(0); }
APART void handler(int number) { spin(); }
APART void interrupted(void) { signal(10, handler); raise(10); }
APART void mid(int size) { volatile char room[size] __attribute__((aligned(64))); room[0] = 0; WORK(); room[0]++; }
int main(void) { mid(sink + 99); exit(0); }
__asm__(".globl _start; .type _start, @function; _start: .cfi_startproc; .cfi_undefined eip; xor %ebp, %ebp;"
        "call main; hlt; .cfi_endproc; .size _start, . - _start");
"""
ROOT = ["mid", "main", "_start"]


def record(work, graph, *flags, compiler="gcc"):
    if not LIBC.exists():
        pytest.skip("libc6-i386 is not installed")
    program = build("program", "-m32", "-nostdlib", "-fno-builtin", "-fomit-frame-pointer", f"-DWORK={work}", *flags,
                    LIBC, source=SOURCE, compiler=compiler)
    try:
        stint("record", *CLOCK, "--call-graph", graph, program)
    except AssertionError as error:
        if "Exec format error" in str(error):
            pytest.skip("this kernel runs no 32-bit programs")
        raise


@pytest.mark.parametrize("graph, compiler, flags", [
    ("auto", "gcc", "-pie"), ("dwarf", "gcc", "-no-pie"), ("auto", "clang", "-fPIC"),
    ("dwarf", "gcc", "-g -fno-asynchronous-unwind-tables"),
    ("auto", "gcc", "-fno-asynchronous-unwind-tables -fno-omit-frame-pointer"),
])
def test_stacks_are_whole(graph, compiler, flags):
    record("spin", graph, *flags.split(), compiler=compiler)
    found = [stack for stack in stacks() if stack[0] == "spin"]
    assert len(found) > 10 and found.count(["spin", *ROOT]) >= 0.95 * len(found)


def test_a_signal_frame_is_crossed():
    record("interrupted", "auto")
    found = [stack for stack in stacks() if stack[0] == "spin"]
    whole = [stack for stack in found if stack[1] == "handler" and stack[-4:] == ["interrupted", *ROOT]]
    assert len(found) > 10 and len(whole) >= 0.95 * len(found), found[0]


@pytest.mark.parametrize("graph", ["auto", "dwarf"])
def test_the_vdso_is_named_unwound_and_archived(graph):
    record("ask_time", graph)
    found = [stack for stack, sample in zip(stacks(), frames()) if sample[0][2] == "[vdso]"]
    if not list(Path(".debug/[vdso32]").glob("*/vdso")):
        assert all(stack[-1] == TRUNCATED for stack in found)
        pytest.skip("this kernel does not hand out its 32-bit vdso")
    whole = [stack for stack in found if stack[-4:] == ["ask_time", *ROOT]]
    assert len(found) > 5 and len(whole) >= 0.9 * len(found)
    assert any(stack[0].startswith("__vdso_") for stack in found)
    before = stacks()
    stint("archive", "-o", "whole.tar")
    shutil.rmtree(".debug")
    assert stacks("-i", "whole.tar") == before
