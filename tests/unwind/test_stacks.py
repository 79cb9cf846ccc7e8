"""The stacks of programs without frame pointers, unwound while recording and while reading."""

import os
import re
from pathlib import Path

import pytest

from harness import STINT, need, run, stint
from unwind.support import CLOCK, MILLISECONDS, ROOT, TRUNCATED, assert_callers, frames, on_x86, record, stacks

#: rustup finds its toolchains there.
IN_REAL_HOME = dict(os.environ)
both_ways = pytest.mark.parametrize("graph", ["auto", "dwarf"])

RUST = """
// Debian 12's rustc has no std::hint::black_box.
#[inline(always)] fn black_box(value: u64) -> u64 { unsafe { std::ptr::read_volatile(&value) } }
#[inline(never)] #[no_mangle] fn spin(seed: u64) -> u64 { (0..seed).fold(1, |sum, n| black_box(sum ^ n)) }
#[inline(never)] #[no_mangle] fn mid(seed: u64) -> u64 { black_box(spin(black_box(seed))) + 1 }
fn main() { println!("{}", mid(black_box(200_000_000))); }
"""


@pytest.mark.parametrize("toolchain", ["gcc", "clang", "clang -fuse-ld=lld"])
def test_auto_gives_the_right_stack_to_root_and_to_a_plain_user(build, toolchain, user):
    record(build(toolchain), "plain", prefix=user)
    assert_callers(["mid", *ROOT], stacks())


@pytest.mark.parametrize("toolchain", [
    "gcc", "gcc -no-pie", "gcc -static", "gcc -static-pie", "gcc -fuse-ld=lld", "gcc -fuse-ld=lld -no-pie",
    "gcc -fuse-ld=mold", "gcc -fuse-ld=mold -no-pie", "gcc -Wl,--no-eh-frame-hdr", "gcc -Wl,--build-id=none",
    "gcc -g -fno-asynchronous-unwind-tables -fno-unwind-tables",
    "gcc -g -gz -fno-asynchronous-unwind-tables -fno-unwind-tables",
    "gcc -g -gz=zlib-gnu -fno-asynchronous-unwind-tables -fno-unwind-tables",
    "clang -g -gdwarf64 -fno-asynchronous-unwind-tables -fno-unwind-tables",
])
def test_every_layout_and_kind_of_table_gives_the_same_stack(build, toolchain):
    record(build(toolchain), "plain", graph="dwarf")
    assert_callers(["mid", *ROOT], stacks())


def test_debug_frame_is_found_in_a_debug_file(build):
    run("objcopy", "--only-keep-debug", build("gcc -g -fno-asynchronous-unwind-tables -fno-unwind-tables"), "a.debug")
    run("objcopy", "-S", "--add-gnu-debuglink=a.debug",
        build("gcc -g -fno-asynchronous-unwind-tables -fno-unwind-tables"), "a")
    record("./a", "plain")
    assert_callers(["mid", *ROOT], stacks())


def test_tables_are_found_without_section_headers(build):
    image = bytearray(build().read_bytes())
    image[40:48] = bytes(8)  # e_shoff
    Path("bare").write_bytes(image)
    Path("bare").chmod(0o755)
    record("./bare", "deep", 9)
    depths = [len(stack) for stack in stacks() if TRUNCATED not in stack]
    assert depths.count(2 + 9 + len(ROOT)) + depths.count(1 + 9 + len(ROOT)) > 40


@pytest.fixture(scope="session")
def rust(session_folder):
    run(need("rustc"), "-O", "-o", session_folder / "rust", "-", input=RUST, env=IN_REAL_HOME)
    return session_folder / "rust"


def test_rust_stacks_reach_the_root(rust, user):
    record(rust, "-", prefix=user)
    found = [stack for stack in stacks() if stack[0] == "spin"]
    right = [stack for stack in found if stack[1:3] == ["mid", "rust_out::main"] and stack[-3:] == ROOT]
    assert len(found) > 10 and len(right) >= 0.99 * len(found)


@pytest.mark.parametrize("mode, depth", [("deep", 200), ("deep", 600), ("kilobytes", 50)])
def test_deep_and_large_stacks_are_whole(build, mode, depth, user):
    record(build(), mode, depth, prefix=user)
    assert_callers(["descend"] * depth + ROOT, stacks())


def test_a_stack_past_the_largest_copy_is_marked_and_right_until_then(build, user):
    said = record(build(), "kilobytes", 160, prefix=user)
    own = [stack[stack.index("spin") + 1:] for stack in stacks() if stack[0] in ("brief", "spin")]
    assert len(own) > 10
    assert all(stack == ["descend"] * (len(stack) - 1) + [TRUNCATED] and 55 < len(stack) < 70 for stack in own)
    assert re.search(r"(9\d|100)\.\d\d% of the stacks \(\d+ of \d+\) end in \[truncated\]", said)
    assert "deeper than the 64 KB" in said and "-fno-omit-frame-pointer" in said
    assert re.search(r"(9\d|100)\.\d\d% of the stacks", stint("report", "-f", "--stdio").stderr)


@pytest.mark.parametrize("mode, number", [("kilobytes", 100), ("one-frame", 128)])
def test_a_copy_that_is_too_small_is_marked_with_its_share_and_cure(build, mode, number):
    record(build(), mode, number, graph="dwarf")
    assert all(stack[-2:] == ["descend", TRUNCATED] for stack in stacks() if stack[0] in ("brief", "spin"))
    report = stint("report", "--stdio", "-g", "none", "--sort", "symbol")
    assert re.search(r"(9\d|100)\.\d\d% +0\.00% +\[\.\] \[truncated\]", report.stdout)
    for said in (report.stderr, stint("script").stderr):
        assert re.search(r"(9\d|100)\.\d\d% of the stacks", said) and "--call-graph auto" in said


@both_ways
@pytest.mark.parametrize("mode, callers", [
    ("thread", ["in_thread", "libc"]),
    ("fork", ["mid", *ROOT]),
    ("last-call", ["never_returns", "ends_with_call", *ROOT]),
    ("signal", ["handler", "libc", "faults_at_once", "take_signal", *ROOT]),
])
def test_hard_frames_are_exact(build, graph, mode, callers):
    record(build(), mode, graph=graph)
    assert_callers(callers, stacks())


@both_ways
def test_a_handler_on_its_own_stack_shows_what_it_interrupted_and_is_marked(build, graph):
    said = record(build(), "own-stack", graph=graph) + stint("script").stderr
    found = stacks()
    # On arm64 the caller of the interrupted function is in a register.
    found = [[name for name in stack if name != "take_signal"] for stack in found]
    assert_callers(["handler", "libc", "faults_at_once", TRUNCATED], found)
    assert "a stack of its own" in said


@both_ways
def test_the_vdso_is_unwound(build, graph):
    record(build(), "vdso", graph=graph)
    found = [stack for stack, sample in zip(stacks(), frames()) if sample[0][2] == "[vdso]"]
    assert len(found) > 10 and all(stack[-5:] == ["libc", "ask_time", *ROOT] for stack in found)


@pytest.mark.parametrize("toolchain", [
    "gcc", "gcc -Wl,-z,now", "gcc -fcf-protection -Wl,-z,ibtplt", "gcc -fuse-ld=lld", "gcc -fuse-ld=mold",
])
@on_x86
def test_a_plt_stub_has_its_caller(build, toolchain):
    record(build(toolchain), "plt", flags=["-c", "100000"])
    found = [stack for stack in stacks() if stack[0] == "strlen@plt"]
    assert found and all(stack == ["strlen@plt", "call_library", *ROOT] for stack in found)


@on_x86
@both_ways
def test_code_without_tables_is_crossed_by_its_frame_pointer(build, graph):
    record(build(), "generated", 1, graph=graph)
    assert_callers(["[unknown]", "run_generated", *ROOT], stacks())


@on_x86
def test_code_with_neither_tables_nor_frame_pointer_ends_the_stack(build):
    said = record(build(), "generated", 0)
    assert_callers(["[unknown]", TRUNCATED], stacks())
    assert "neither unwind tables nor frame pointers" in said
    assert "Java" not in said + stint("report").stderr


def test_a_missing_file_ends_the_stack_and_is_never_replaced_by_another_build(build):
    run("cp", build(), "program")
    record("./program", "plain", graph="dwarf", flags=["-N"])
    run("cp", build("clang"), "program")
    assert_callers([TRUNCATED], stacks(), [["[unknown]"]])
    assert "reach a file that was not found" in stint("script").stderr


def test_perfs_own_recording_is_unwound_as_perf_7_unwinds_it(build, perf):
    run(perf, "record", "-o", "perf.data", "-N", "--no-bpf-event", *CLOCK, "--call-graph", "dwarf",
        build("gcc -no-pie"), "deep", MILLISECONDS, 30)
    assert_callers(["descend"] * 30 + ROOT, stacks())
    # The time keeps a sample in its place when perf finds no frame for it.
    ours, theirs = ([[address for address, _, _ in sample] for sample in frames(tool=tool, fields="time,ip,sym,dso")]
                    for tool in (STINT, need("perf7")))
    # perf loses the frame pointer once an epilogue has popped it.
    finished = [(one, other) for one, other in zip(ours, theirs) if len(other) > 30]
    assert len(ours) == len(theirs) and len(finished) > 10 and all(one == other for one, other in finished)


@pytest.mark.parallel
def test_the_worker_count_changes_no_byte(build):
    record(build(), "kilobytes", 7, graph="dwarf", flags=["-c", "50000"])
    for command in (["script"], ["report", "--stdio"]):
        results = [stint(*command, "--workers", count) for count in (1, 2, 5)]
        assert len({(result.stdout, result.stderr) for result in results}) == 1
        assert "descend" in results[0].stdout
