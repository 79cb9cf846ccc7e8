"""`stint trace -i` on recordings of the raw_syscalls tracepoints, which is what perf's `trace record` stores."""

import platform
import re
from pathlib import Path

import pytest

from harness import need_root, refusal, run, stint
from scheduling import Traced
from tracing import calls_in, summary_in

ENTER, EXIT = "raw_syscalls:sys_enter", "raw_syscalls:sys_exit"
NUMBERS = {"x86_64": {"read": 0, "openat": 257, "exit_group": 231},
           "aarch64": {"read": 63, "openat": 56, "exit_group": 94}}
ARCH_FEATURE = 6


class Calls(Traced):
    def __init__(self, machine=platform.machine()):
        super().__init__({ENTER: "long id," + ",".join(f"long a{i}" for i in range(6)), EXIT: "long id,long ret"})
        self.features[ARCH_FEATURE] = self.string(machine)
        self.numbers = NUMBERS[machine]

    def format(self, name):
        array = "\tfield:unsigned long args[6];\toffset:16;\tsize:48;\tsigned:0;\n"
        return re.sub(r"(\tfield:long a\d.*\n)+", array, super().format(name))

    def enter(self, ms, tid, call, *arguments):
        self.fire(ENTER, ms, 0, tid, self.numbers[call], *[*arguments, 0, 0, 0, 0, 0, 0][:6])

    def leave(self, ms, tid, call, result):
        self.fire(EXIT, ms, 0, tid, self.numbers[call], result)


def text_of(recording, *flags):
    return stint("trace", "-i", recording.save(Path("made.data")), "-o", "-", *flags).stdout


@pytest.mark.parametrize("machine, directory", [(platform.machine(), None), ("aarch64", 0o40000)])
def test_entries_and_exits_are_paired_by_thread_with_the_tables_of_the_recordings_machine(machine, directory):
    recording = Calls(machine)
    recording.leave(1, 7, "read", 5)
    recording.enter(2, 7, "read", 0, 0x1000, 64)
    recording.enter(3, 8, "openat", -100, 0x2000, directory or {"x86_64": 0o200000, "aarch64": 0o40000}[machine])
    recording.leave(3.25, 8, "openat", -2)
    recording.leave(14.5, 7, "read", 64)
    recording.enter(15, 8, "read", 3)
    recording.enter(16, 7, "exit_group", 1)
    assert [" ".join(line.split()) for line in text_of(recording, "-T", "--no-comm").splitlines()] == [
        "? ( ): 7 ... [continued]: read()) = 5",
        "3.000 ( 0.250 ms): 8 openat(dfd: CWD, filename: 0x2000, flags: RDONLY|DIRECTORY) = -1 ENOENT "
        "(No such file or directory)",
        "2.000 (12.500 ms): 7 read(fd: 0, buf: 0x1000, count: 64) = 64",
        "16.000 ( ): 7 exit_group(error_code: 1) = ?",
        "15.000 ( ): 8 read(fd: 3) ...",
    ]
    assert [call.name for call in calls_in(text_of(recording, "--duration", "12.4"))] == ["read"]


def test_a_loss_stands_in_its_place_and_no_call_spans_it():
    recording = Calls()
    recording.enter(1, 7, "read", 3)
    recording.lose(500, 0, 42)
    recording.leave(501, 7, "read", 1)
    text = text_of(recording, "-S")
    assert text.startswith("LOST 42 events!\n         ? (") and not summary_in(text)


def test_the_summary_has_the_planted_figures():
    recording = Calls()
    for index in range(1, 201):
        recording.enter(1000 * index, 7, "read", 3)
        recording.leave(1000 * index + index, 7, "read", -11 if index % 4 == 0 else 1)
    row = summary_in(text_of(recording, "--errno-summary"))[7]["read"]
    # The mean's standard error is the root of 200 * 201 / 12 / 200.
    assert row[:7] == (200, 50, 20100, 1, 100.5, 200, 4.07) and row.errnos == {"EAGAIN": 50}
    assert (row.p50, row.p99) == pytest.approx((100, 198), rel=1 / 32)


def test_another_machines_calls_and_a_recording_of_samples_are_refused():
    recording = Calls()
    recording.features[ARCH_FEATURE] = recording.string("s390x")
    assert "lacks the system calls of s390x" in refusal("trace", "-i", recording.save(Path("made.data")))
    stint("record", "-e", "cpu-clock", "true")
    assert "has no system calls" in refusal("trace", "-i", "perf.data")


def test_perfs_own_recording_gives_perfs_lines_and_tables(perf):
    need_root()
    if run("unshare", "-m", perf, "trace", "record", "-o", "perf.data", "cat", "/dev/null", status=None).returncode:
        pytest.skip("perf cannot record system calls here")
    theirs = run("unshare", "-m", perf, "trace", "-S", "-i", "perf.data").stderr
    ours = stint("trace", "-S", "-i", "perf.data").stderr
    assert len(calls_in(ours)) > 30
    for our, their in zip(calls_in(ours), calls_in(theirs), strict=True):
        assert (our.tid, our.name, our.result[:2]) == (their.tid, their.name, their.result[:2])
        assert our.duration == pytest.approx(their.duration, abs=0.0011)
    # Where both know every argument, each letter is in the same column.
    our_lines, their_lines = (re.findall(r" ms\): .* munmap\(.*", text) for text in (ours, theirs))
    assert our_lines and our_lines == their_lines
    (our_rows,), (their_rows,) = summary_in(ours).values(), summary_in(theirs).values()
    assert set(their_rows) - set(our_rows) <= {"execve"}
    for name, row in our_rows.items():
        assert row[:7] == pytest.approx(their_rows[name][:7], abs=0.011)
