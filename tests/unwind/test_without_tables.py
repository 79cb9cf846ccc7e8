"""Assembly without unwind tables, and stacks that begin elsewhere than where a thread does."""

import re
import shutil
from pathlib import Path

import pytest

from harness import STINT, need, run
from unwind.support import CLOCK, ROOT, TRUNCATED, assert_callers, frames, on_x86, record, stacks

KEEPING = "gcc -fno-omit-frame-pointer"
GMP = """#include <gmp.h>
#include <time.h>
__attribute__((noinline)) void multiply(mpz_t a, mpz_t b) { mpz_mul(b, a, a); mpz_tdiv_q(b, b, a); }
int main() { mpz_t a, b; mpz_inits(a, b, NULL); mpz_ui_pow_ui(a, 7, 20000); while (clock() < 150000) multiply(a, b); }
"""
BOOST = """#include <boost/context/fiber.hpp>
#include <ctime>
volatile long sink;
extern "C" __attribute__((noinline)) void spin() { for (int i = 0; i < 1000000; i++) sink += i; }
int main() {
    using boost::context::fiber;
    fiber([](fiber &&home) { while (clock() < 50000) spin(); return std::move(home); }).resume();
}
"""
#: A thread that no library starts, and a coroutine whose first frame is assembly that traps.
OWN_STACKS = r"""#include <time.h>
#include <unistd.h>
volatile long sink;
char stack[1 << 16] __attribute__((aligned(16)));
__attribute__((noinline)) void spin() { for (int i = 0; i < 1000000; i++) sink += i; }
void body() { while (clock() < 50000) spin(); _exit(0); }
void start_thread_itself(void *top), switch_stacks(void *top);
asm("start_thread_itself: mov %rdi, %rsi; mov $0x10f00, %edi; mov $56, %eax; syscall; test %eax, %eax; jnz 1f\n"
    "call body; mov $60, %eax; syscall; 1: ret; .type start_thread_itself, @function\n"
    ".size start_thread_itself, . - start_thread_itself\n"
    "switch_stacks: mov %rdi, %rsp; call body; ud2; .type switch_stacks, @function\n"
    ".size switch_stacks, . - switch_stacks");
int main(int argc, char **argv) {
    (argv[1][4] == 't' ? start_thread_itself : switch_stacks)(stack + sizeof(stack) - 4096);
    pause();
}
"""


@pytest.mark.parametrize("graph, toolchain", [("auto", "gcc"), ("dwarf", KEEPING)])
@pytest.mark.parametrize("mode", ["bare", "pushes", "realigns", "hides_its_return", "calls"])
def test_assembly_has_its_callers(build, graph, toolchain, mode):
    record(build(toolchain, "bare_frames"), mode, graph=graph)
    assert_callers(["mid", "outer", *ROOT], stacks(), [["spin", mode] if mode == "calls" else [mode]])


@pytest.mark.parametrize("mode", ["bare", "pushes", "calls", "hides_its_return"])
def test_stripped_assembly_has_its_caller_or_a_mark(build, mode):
    kept = [f"-K{name}" for name in ("spin", "mid", "outer", "main", "_start")]
    run("objcopy", "-S", *kept, build(KEEPING, "bare_frames"), "program")
    said = record("./program", mode)
    leaf = ["spin", "[unknown]"] if mode == "calls" else ["[unknown]"]
    is_lost = mode == "hides_its_return"
    assert_callers([TRUNCATED] if is_lost else ["mid", "outer", *ROOT], stacks(), [leaf])
    assert not is_lost or "neither unwind tables nor frame pointers" in said


def test_a_program_with_no_tables_at_all_is_whole(build):
    record(build("gcc -fno-asynchronous-unwind-tables -fno-unwind-tables"), "plain")
    assert_callers(["mid", *ROOT], stacks())


def test_a_real_programs_instructions_give_what_its_tables_do():
    run("cp", shutil.which(need("perl")), "perl")
    script = 'for (1..60000) { $h{$_ % 999} = join ",", sort map { "x$_" } 1..5 }'
    run(STINT, "record", "-N", *CLOCK, "--call-graph", "dwarf,16384", "./perl", "-e", script)
    true = frames()
    image = bytearray(Path("perl").read_bytes())
    for offset, size in re.findall(r"\.eh_frame\S* +\S+ +\S+ (\S+) (\S+)", run("readelf", "-SW", "perl").stdout):
        image[int(offset, 16):int(offset, 16) + int(size, 16)] = bytes(int(size, 16))
    assert image != Path("perl").read_bytes()
    Path("perl").write_bytes(image)
    differing = [ours for ours, theirs in zip(frames(), true, strict=True) if ours != theirs]
    assert len(true) > 50 and len(differing) < len(true) / 10
    assert all(stack[-1][1] == TRUNCATED for stack in differing)


def test_gmps_assembly_reaches_the_root():
    run("gcc", "-O2", "-o", "program", "-xc", "-", "-lgmp", input=GMP)
    record("./program", "-")
    found = [stack for stack, sample in zip(stacks(), frames()) if "libgmp" in sample[0][2]]
    whole = [stack for stack in found if stack[-3:] == ROOT]
    assert len(found) > 100 and len(whole) >= 0.99 * len(found)
    assert {stack[-4] for stack in whole} <= {"multiply", "__gmpz_tdiv_q", "__gmpz_n_pow_ui", "__gmpz_ui_pow_ui"}


@pytest.mark.parametrize("graph, toolchain", [("auto", KEEPING), ("dwarf", "gcc")])
def test_a_fibre_is_whole(build, graph, toolchain):
    record(build(toolchain, "bare_frames"), "fibre", graph=graph)
    assert_callers(["mid", "outer", "begin", "libc"], stacks(), [["spin"]])


def test_a_fibre_of_boosts_is_whole():
    run(need("g++"), "-O2", "-o", "program", "-xc++", "-", "-lboost_context", input=BOOST)
    record("./program", "-")
    found = [stack for stack in stacks() if stack[0] == "spin"]
    assert len(found) > 10 and all("fiber_entry" in stack[-2] and stack[-1] == "make_fcontext" for stack in found)


@on_x86
@pytest.mark.parametrize("root", ["start_thread_itself", "switch_stacks"])
def test_a_stack_that_assembly_began_is_whole(root):
    run("gcc", "-O2", "-o", "program", "-xc", "-", input=OWN_STACKS)
    record("./program", root)
    assert_callers(["body", root], stacks(), [["spin"]])
