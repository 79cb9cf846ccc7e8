"""The chains that the kernel walks by frame pointers: mended and marked in tables, and as they are in `script`."""

import re
import struct
from pathlib import Path

import pytest

from binary.kit import BASE, Recording
from harness import run, stint
from unwind.support import TRUNCATED, assert_callers, folded, on_x86, record, stacks

KEEPING = "gcc -fno-omit-frame-pointer"
SKIPPED = "[skipped]"


def program_part(found):
    """C libraries differ in how much of their own the kernel can walk."""
    return [[name for name in stack if name not in ("libc", "_start", "__start_context")] for stack in found]


def children(report, name):
    return float(re.search(rf"([\d.]+)% +[\d.]+% +\[\.\] {re.escape(name)}", report)[1])


@pytest.mark.parametrize("mode, stack", [
    ("spin", ["spin", "mid", "outer", "main"]),
    ("bare", ["bare", "mid", "outer", "main"]),
    ("main", ["spin", "main"]),
    ("thread", ["spin", "mid", "outer", "begin"]),
    ("fibre", ["spin", "mid", "outer", "begin"]),
])
def test_a_whole_chain_has_the_caller_of_a_leaf_without_a_frame_and_no_mark(build, mode, stack):
    record(build(KEEPING, "bare_frames"), mode, graph="fp")
    assert_callers(stack[1:], program_part(folded()), [stack[:1]])


@pytest.mark.parametrize("mode", ["spin", "thread"])
def test_a_c_library_without_names_is_known_to_begin_a_stack(build, mode):
    program = build(f"{KEEPING} -static", "bare_frames")
    run("objcopy", "-S", *(f"-K{name}" for name in ("spin", "mid", "outer", "begin", "main")), program, "program")
    record("./program", mode, graph="fp")
    found = [stack for stack in folded() if stack[0] == "spin"]
    assert len(found) > 10 and not any(TRUNCATED in stack for stack in found)


@on_x86
def test_a_caller_that_cannot_be_told_is_marked(build):
    record(build(KEEPING, "bare_frames"), "by_pointer", graph="fp")
    assert_callers([SKIPPED, "mid", "outer", "main"], program_part(folded()), [["spin"]])
    assert f"of the stacks have {SKIPPED}" in stint("report", "--stdio").stderr
    assert "skip the caller" in stint("script").stderr


@on_x86
def test_a_frame_pointer_that_was_reused_gives_no_false_callers(build):
    record(build(KEEPING, "bare_frames"), "pushes", graph="fp")
    assert_callers([TRUNCATED], folded(), [["pushes"]])


@on_x86
def test_what_main_lacks_is_in_the_table_with_its_cause(build):
    record(build(f"{KEEPING} -O0 -static", "bare_frames"), "sort-a-quarter", graph="fp", flags=["-c", "100000"])
    walked = stacks()
    share = 100 * sum("main" not in stack for stack in walked) / len(walked)
    report = stint("report", "--stdio", "-g", "none", "--sort", "symbol")
    assert share > 5 and children(report.stdout, TRUNCATED) == pytest.approx(share, abs=3)
    assert f"{children(report.stdout, TRUNCATED):.2f}% of the stacks" in report.stderr
    assert "code without frame pointers" in report.stderr
    script = stint("script")
    assert TRUNCATED not in script.stdout and "some call chains are cut short" in script.stderr


def test_a_table_gives_a_leaf_without_a_frame_its_caller(build):
    record(build(KEEPING, "bare_frames"), "spin", graph="fp")
    report = stint("report", "--stdio", "-g", "none", "--sort", "symbol").stdout
    assert children(report, "mid") >= children(report, "spin") > 80


@on_x86
def test_a_table_keeps_perfs_shares_where_a_long_function_begins_and_returns_and_says_so(perf):
    run("gcc", "-O1", "-fno-omit-frame-pointer", "-o", "program", "-xc", "-", input="""
        volatile long sink;
        __asm__(".type lengthy, @function; lengthy: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16;"
                ".cfi_offset 6, -16; mov %rsp, %rbp; .cfi_def_cfa_register 6; jmp 1f; .skip 99, 0x90;"
                "1: pop %rbp; .cfi_def_cfa 7, 8; ret; .cfi_endproc; .size lengthy, . - lengthy");
        void lengthy(void);
        __attribute__((noinline)) void middle(void) {
            for (int i = 0; i < 50000000; i++) lengthy();
            // Some processors stop lengthy only where it hides this function, which must still have a row.
            for (int i = 0; i < 10000000; i++) sink++;
        }
        int main(void) { middle(); return !sink; }""")
    run(perf, "record", "-o", "perf.data", "-N", "-g", "-e", "cpu-clock:u", "-c", "200000", "./program")
    table = ["report", "--stdio", "-g", "none", "--sort", "symbol"]
    ours = stint(*table)
    assert children(ours.stdout, "middle") == children(run(perf, *table, "-i", "perf.data").stdout, "middle") < 99
    assert "as a function began or returned" in ours.stderr
    assert {stack[1] for stack in folded() if stack[0] == "lengthy"} == {"middle"}


@on_x86
def test_the_mark_has_no_row_for_each_of_many_commands(build):
    program = build(KEEPING, "bare_frames")
    for name in "abcdef":
        Path(name).symlink_to(program)
    script = "./a pushes 200; for name in b c d e f; do ./$name pushes 20; done"
    stint("record", "-N", "-g", "-e", "cpu-clock:u", "--", "sh", "-c", script)
    report = stint("report", "--stdio", "-g", "none", "--sort", "comm,symbol")
    assert re.findall(rf"% +(\w+) +\[\.\] {re.escape(TRUNCATED)}", report.stdout) == ["a"]
    assert float(re.search(r"([\d.]+)% of the stacks", report.stderr)[1]) > 90


def test_a_chain_is_marked_at_the_kernels_limit_and_not_before(build):
    limit = int(Path("/proc/sys/kernel/perf_event_max_stack").read_text())
    # Its recursion keeps the frame pointer, for alloca().
    record(build(), "deep", limit + 70, graph="fp")
    assert sum(stack[-2:] == ["descend", TRUNCATED] for stack in folded()) > 10
    assert "the kernel's limit" in stint("report", "--stdio").stderr
    assert "most call chains are cut short" in stint("script").stderr
    record(build(), "deep", 20, graph="fp")
    assert "the kernel's limit" not in stint("report", "--stdio").stderr
    record(build(), "deep", 20, graph="fp,8")
    assert "the kernel's limit" in stint("report", "--stdio").stderr


@pytest.mark.parallel
def test_the_worker_count_changes_no_mended_chain(build):
    record(build(KEEPING, "bare_frames"), "sort-a-quarter", graph="fp", flags=["-c", "20000"])
    results = [stint("report", "--stdio", "--workers", count) for count in (1, 2, 5)]
    assert len({(result.stdout, result.stderr) for result in results}) == 1


def test_the_wall_view_of_a_recording_without_chains_marks_none_as_cut(known):
    stint("record", "--off-cpu=poll", "-N", known, "sleeps")
    lines = stint("export", "--format", "folded", "--view", "wall").stdout.splitlines()
    running = [line for line in lines if re.search(r";(first|second) \d+$", line)]
    assert running and not any(TRUNCATED in line for line in running)


def test_a_share_of_cut_stacks_that_is_not_their_count_says_so():
    recording = Recording().map("/nowhere/app")
    recording.sample_type |= 1 << 8 | 1 << 5  # PERIOD and CALLCHAIN
    kernels_limit = 127
    for time, (period, depth) in enumerate([(700, kernels_limit), (100, 3), (100, 3), (100, 3)], 9):
        chain = [2**64 - 512, *range(BASE, BASE + depth)]
        recording.add(9, 2, struct.pack(f"<Qii{3 + len(chain)}Q", BASE, 4242, 4242, time, period, len(chain), *chain))
    recording.write()
    assert "70.00% of the stacks by weight (1 of 4 by count) end in" in stint("report", "--stdio").stderr
