"""What --call-graph auto writes, and how it bears limits and pressure."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import PROGRAMS, STINT, need_root, refusal, run, stint
from processes import finish, serving, wait_until
from record.support import Recording, quiet_output, recording
from unwind.support import (
    CLOCK, MILLISECONDS, ROOT, TRUNCATED, WAITING, assert_callers, frames, frames_in, record, stacks,
)

SAMPLE = 9
STACK_USER, REGS_USER, CALLCHAIN = 1 << 13, 1 << 12, 1 << 5
PYTHON_WORK = """import ast, difflib, inspect, time
while time.process_time() < 0.2: ast.unparse(ast.parse(inspect.getsource(difflib)))"""


def places(samples):
    """perf 6.1 prints offsets in files, which agree with addresses within a page."""
    return [[address[-3:] for address, _, _ in sample] for sample in samples]


@pytest.mark.parametrize("mode, number", [("deep", 200), ("kilobytes", 160), ("signal", 0)])
def test_perf_shows_the_same_stacks(build, perf, mode, number):
    record(build(), mode, number)
    theirs = frames_in(quiet_output(perf, "script", "--no-inline", "--max-stack", 9999, "-F", "ip,sym,dso"))
    ours = frames()
    assert len(ours) > 10 and places(ours) == places(theirs)
    own = [[[name for _, name, path in sample if "stacks" in path] for sample in found] for found in (ours, theirs)]
    assert own[0] == own[1]


def test_python_reaches_its_root_in_a_small_file_without_stack_memory():
    stint("record", *CLOCK, "--call-graph", "auto", "/usr/bin/python3", "-c", PYTHON_WORK)
    found = stacks("--interpreter-frames")
    assert len(found) > 100 and sum(stack[-1] == "_start" for stack in found) >= 0.99 * len(found)
    file = Recording()
    assert file.events[0].sample_type & (STACK_USER | REGS_USER | CALLCHAIN) == CALLCHAIN
    # A sample is its frames and a few words, and the rest does not grow with the run.
    sizes = [(record.type == SAMPLE, 8 + len(record.body)) for record in file.records]
    depths = [len(sample) for sample in frames("--interpreter-frames", "--max-stack", 9999)]
    assert sum(size for is_sample, size in sizes if is_sample) <= sum(8 * depth + 96 for depth in depths)
    assert sum(size for is_sample, size in sizes if not is_sample) < 64 << 10


def test_kernel_frames_come_before_the_unwound_ones():
    need_root()
    stint("record", *"-e cpu-clock --call-graph auto dd if=/dev/urandom of=/dev/null bs=1M count=30".split())
    found = [sample for sample in frames() if sample[0][2] == "[kernel.kallsyms]"]
    whole = [sample for sample in found if sample[-1][2].endswith("/dd") and len(sample) > 6]
    assert len(found) > 50 and len(whole) > 0.8 * len(found)


@pytest.mark.parallel
@pytest.mark.parametrize("flags", [
    "-z", "--per-thread", "--user-regs=sp", "-d -R --sample-cpu --intr-regs -W", "--no-buildid-mmap", "-m 1024",
    "-e page-faults/call-graph=fp/u", "-e page-faults/call-graph=no/u", "-D 1", "--switch-events",
])
def test_other_flags_keep_stacks_whole_and_the_file_readable(build, flags):
    record(build(), "plain", flags=flags.split())
    assert_callers(["mid", *ROOT], [stack for stack in stacks() if stack and stack[0] in ("brief", "spin")])
    if shutil.which("perf7"):
        assert "brief" in quiet_output("perf7", "script", "--no-inline", "-F", "ip,sym")


def test_a_pipe_has_the_chains_too(build):
    command = [STINT, "record", "-o", "-", *CLOCK, "--call-graph", "auto", build(), "plain", MILLISECONDS]
    Path("perf.data").write_bytes(run(*command, text=False).stdout)
    assert_callers(["mid", *ROOT], stacks())


@pytest.mark.parallel
def test_each_switched_file_has_whole_stacks(build):
    stint("record", *CLOCK, "--call-graph", "auto", "--switch-output=8K", build(), "deep", 300, 5)
    files = list(Path().glob("perf.data.*"))
    assert len(files) > 2
    assert_callers(["descend"] * 5 + ROOT, [stack for file in files for stack in stacks("-i", file)])


@pytest.mark.parallel
def test_many_short_processes_are_unwound(build):
    loop = f"for i in $(seq 15); do {build()} plain 3 & {build()} fork 3; wait; done"
    stint("record", *CLOCK, "--call-graph", "auto", "sh", "-c", loop)
    assert_callers(["mid", *ROOT], [stack for stack in stacks() if stack[0] in ("brief", "spin")])


def test_a_running_program_is_unwound_after_its_file_is_gone(build):
    shutil.copy(build(), "program")
    with serving("./program", "plain", MILLISECONDS, env=WAITING) as program:
        os.remove("program")
        with recording(*CLOCK, "--call-graph", "auto", "-p", program.pid) as recorder:
            program.stdin.write(b"\n")
            finish(recorder)
    assert_callers(["mid", *ROOT], stacks())


def test_it_works_within_the_least_limit_on_locked_memory(build):
    need_root()
    # A user's recordings share an allowance, and other tests may be using up nobody's.
    alone = ["setpriv", f"--reuid={60000 + os.getpid() % 5000}", "--regid=65534", "--clear-groups"]
    record(build(), "kilobytes", 50, prefix=["prlimit", "--memlock=65536", *alone], flags=["-c", "2000000"])
    assert_callers(["descend"] * 50 + ROOT, stacks())


def test_a_killed_recorder_leaves_whole_stacks(build):
    with serving(build(), "plain", 60000, env=WAITING) as program:
        with recording(*CLOCK, "--call-graph", "auto", "-p", program.pid) as recorder:
            program.stdin.write(b"\n")
            wait_until(lambda: len(Recording().samples()) > 100)
            recorder.kill()
    assert_callers(["mid", *ROOT], stacks())


def test_a_stopped_recorder_counts_what_is_lost(build):
    with serving(build(), "plain", 200, env=WAITING) as program:
        with recording(*CLOCK, "--call-graph", "auto", "-m", "128", "-p", program.pid) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            program.stdin.write(b"\n")
            program.wait()
            recorder.send_signal(signal.SIGCONT)
            said = finish(recorder)
    assert int(re.search(r"(\d+) lost", said)[1]) > 100


@pytest.mark.parallel
def test_slow_tables_shorten_stacks_and_stop_no_draining(build):
    """The unwinder is held at its first table until the workload has made 100 MB of copies."""
    run("gcc", "-shared", "-fPIC", "-o", "stall.so", PROGRAMS / "slow_reads.c", "-ldl")
    environment = os.environ | {
        "LD_PRELOAD": os.path.abspath("stall.so"),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    script = f"unset LD_PRELOAD; {build()} kilobytes 1000 50; touch go"
    said = stint("record", *CLOCK, "--call-graph", "auto", "sh", "-c", script, env=environment).stderr
    own = [stack[stack.index("spin") + 1:] for stack in stacks() if stack[0] in ("brief", "spin")]
    whole = [stack for stack in own if stack[-1] != TRUNCATED]
    assert len(own) > 1500 and 500 < len(whole) < len(own) - 500
    assert all(stack == ["descend"] * 50 + ROOT for stack in whole)
    assert all(set(stack[:-1]) == {"descend"} for stack in own if stack not in whole)
    assert "the recorder fell behind" in said


@pytest.mark.parametrize("flags, words", [
    ("--overwrite", "--call-graph auto does not work with --overwrite"),
    ("-e cpu-clock/call-graph=dwarf/", "both auto and dwarf"),
    ("--call-graph auto,70000", "from 1 to 65528"),
])
def test_what_cannot_work_is_refused(flags, words):
    assert words in refusal("record", *CLOCK, "--call-graph", "auto", *flags.split(), "true")
