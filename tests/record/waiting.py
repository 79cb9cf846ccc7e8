"""What the tests of --off-cpu share."""

import os
import re
from collections import Counter, namedtuple
from functools import cache
from pathlib import Path

import pytest

from harness import AS_NOBODY, PROGRAMS, STINT, need_root, run, stint
from processes import wait_until

MEANS = ["bpf", "switch", "poll"]
MS = 1_000_000

Wait = namedtuple("Wait", "comm tid time period frames")


@cache
def build(folder, *flags):
    program = folder / f"waits{''.join(flags)}"
    run("gcc", "-O2", *flags, "-D_GNU_SOURCE", "-pthread", "-o", program, PROGRAMS / "waits.c")
    return program


@cache
def why_no_bpf():
    result = stint("record", "--off-cpu=bpf", "-N", "-o", "/dev/null", "true", status=None)
    # A program that the kernel rejects is a fault, and must not be skipped.
    excuses = ("built without BPF", "not permitted")
    return result.stderr if any(excuse in result.stderr for excuse in excuses) else None


def need_means(means):
    """The start of a command line that runs as a user who would have that means.

    It runs ahead of the other tests if it may: a recorder that is kept from the CPU for a whole wait misses its stack.
    """
    in_vm = os.path.exists("/.stint-vm")
    ahead = [] if in_vm else ["nice", "-n", "-5"]
    if means == "poll":
        return [*ahead, *AS_NOBODY] if os.geteuid() == 0 else []
    need_root()
    if means == "bpf" and not in_vm:
        if not os.path.exists("/sys/kernel/btf/vmlinux") or why_no_bpf():
            pytest.skip(why_no_bpf() or "this kernel has no BTF")
    return ahead


def record(means, *arguments, **options):
    return run(*need_means(means), STINT, "record", f"--off-cpu={means}", "-N", "-F", "499", *arguments, **options)


def wait_until_asleep(process):
    threads = Path(f"/proc/{process.pid}/task")
    wait_until(lambda: all(") S " in (thread / "stat").read_text() for thread in threads.iterdir()))


def parse(text, event):
    """Of `script -F comm,tid,time,period,event,ip,sym --ns`."""
    found = []
    for head, *lines in (block.splitlines() for block in text.strip("\n").split("\n\n") if block):
        comm, tid, seconds, nanoseconds, period, name = re.match(r"\s*(.*?) +(\d+) +(\d+)\.(\d+): +(\d+) +(\S+):",
                                                                 head).groups()
        frames = [line.split(None, 1)[1].split("@")[0] for line in lines]
        if name == event:
            found.append(Wait(comm, int(tid), int(seconds + nanoseconds), int(period), frames))
    return found


FIELDS = ["-f", "--ns", "--no-inline", "-F", "comm,tid,time,period,event,ip,sym"]


def waits(path="perf.data"):
    return parse(stint("script", *FIELDS, "--view", "wait", "-i", path).stdout, "offcpu-time")


def blocked(found):
    return [wait for wait in found if wait.frames[0] != "[preempted]"]


def time_in(function, found):
    return sum(wait.period for wait in found if function in wait.frames)


def wall_times(path="perf.data"):
    """By tid."""
    totals = Counter()
    for line in stint("script", "-f", "--view", "wall", "-G", "-F", "tid,period", "-i", path).stdout.splitlines():
        tid, period = map(int, line.split())
        totals[tid] += period
    return totals


def state_times(*flags, path="perf.data"):
    """By tid and state."""
    table = ["--view", "wall", "--no-children", "-g", "none", "-F", "period,pid,state"]
    rows = re.findall(r"(\d+) +(\d+):\S+ +(\w+)", stint("report", "-f", "-q", *table, *flags, "-i", path).stdout)
    return Counter({(int(tid), state): int(period) for period, tid, state in rows})


def lives(path="perf.data"):
    """By tid, from the kernel's records of each thread's birth or first exec, and of its exit."""
    text = stint("script", "-f", "--ns", "--show-task-events", "-G", "-F", "tid,time", "-i", path).stdout
    born, lived = {}, {}
    for seconds, nanoseconds, kind, rest in re.findall(r"(\d+)\.(\d+): PERF_RECORD_(FORK|EXIT|COMM exec)(.*)", text):
        tid = int(rest.rsplit("/")[-1] if kind == "COMM exec" else re.match(r"\(\d+:(\d+)", rest)[1])
        born.setdefault(tid, int(seconds + nanoseconds))
        lived[tid] = int(seconds + nanoseconds) - born[tid]
    return lived


def told(output):
    """What the program measured: the wait of each function, and the life of each thread by its tid."""
    lines = [line.split() for line in output.splitlines()]
    return {int(words[1]) if words[0] == "thread" else words[0]: int(words[-1]) for words in lines}


def check_known(output, path="perf.data"):
    """For a recording of `waits known`."""
    truth, found = told(output), waits(path)
    for function, root in [("long_sleep", "main"), ("short_sleeps", "main"), ("wait_for_lock", "second_thread"),
                           ("wait_for_pipe", "second_thread")]:
        assert time_in(function, found) == pytest.approx(truth[function], rel=0.05), function
        assert all(wait.frames[wait.frames.index(function) + 1] == root and "[truncated]" not in wait.frames
                   for wait in blocked(found) if function in wait.frames)
    wall, lived = wall_times(path), lives(path)
    assert len(wall) == 2
    for tid, total in wall.items():
        assert total == pytest.approx(lived[tid], rel=0.03)
        # The program cannot see all of its own start and end.
        assert total > 0.97 * truth[tid]


def check_rally(output, found):
    """For a recording of `waits rally`, where one process comes back in the switch in which the other leaves."""
    truth = told(output)
    for comm, own, other in [("pinger", "ping", "pong"), ("ponger", "pong", "ping")]:
        its = [wait for wait in found if wait.comm == comm]
        assert not time_in(other, its)
        # The two ways of measuring part over who pays for a switch.
        assert 0.5 * truth[own] < time_in(own, its) < 1.5 * truth[own]
        assert all(wait.frames[-1] == "_start" for wait in its if own in wait.frames)
