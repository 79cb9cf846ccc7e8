"""The times of record --off-cpu, against the kernel's own counts and the program's own clock."""

import os
import random
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import STINT, run, stint
from processes import finish, read_line, serving
from record.waiting import (FIELDS, MEANS, MS, blocked, build, lives, need_means, parse, record, state_times, time_in,
                            wait_until_asleep, waits)

each_means = pytest.mark.parametrize("means", MEANS)


@pytest.fixture
def program(session_folder):
    return build(session_folder, "-fomit-frame-pointer")


def seconds(nanoseconds):
    return f"{nanoseconds // 10**9}.{nanoseconds % 10**9:09}"


@each_means
@pytest.mark.parametrize("seed, threads", [(1, 3), (2, 40), (3, 200)])
def test_each_thread_has_the_kernel_s_times_however_the_recorder_is_held_up(program, means, seed, threads):
    chance = random.Random(seed)
    command = [STINT, "record", f"--off-cpu={means}", "-N", "-F", "999", program, "crowd", seed, threads]
    with serving(*need_means(means), *command) as recorder:
        for _ in range(6):
            recorder.send_signal(signal.SIGSTOP)
            time.sleep(chance.choice([0.001, 0.03, 0.3]))
            recorder.send_signal(signal.SIGCONT)
            time.sleep(chance.choice([0.0001, 0.001, 0.02]))
        counts = [tuple(map(int, line.split()[1:])) for line in iter(lambda: read_line(recorder.stdout), "done\n")]
        # What the threads did after they had read their own counts, /proc tells.
        pid = int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text())
        wait_until_asleep(SimpleNamespace(pid=pid))
        later = {tid: list(map(int, Path(f"/proc/{pid}/task/{tid}/schedstat").read_text().split()))
                 for tid, _, _ in counts}
        # The recording ends before the threads wake to die.
        recorder.send_signal(signal.SIGINT)
        finish(recorder, recorder.wait())
    found = state_times()
    assert len(counts) == threads
    for tid, running, runnable in counts:
        assert running - MS / 2 < found[tid, "running"] < later[tid][0] + MS / 2
        assert found[tid, "preempted"] > runnable - MS / 2
    # A thread also waits for a CPU at its birth before the kernel counts that, and while a hypervisor has it.
    assert sum(found[tid, "preempted"] for tid in later) < 1.1 * sum(times[1] for times in later.values()) + 20 * MS


@each_means
def test_the_states_of_a_thread_add_up_to_its_life(program, means):
    record(means, program, "contend")
    found = state_times()
    for tid, life in lives().items():
        assert sum(found[tid, state] for state in ("running", "blocked", "preempted")) == pytest.approx(life, abs=1000)


@each_means
def test_the_queue_after_a_wake_up_is_waiting_for_a_cpu_and_not_sleep(program, means):
    before, after = (line.split() for line in record(means, program, "starve").stdout.splitlines())
    tid, runnable = int(after[1]), int(after[3]) - int(before[3])
    found = state_times()
    assert found[tid, "preempted"] >= 0.95 * runnable > 12 * MS
    # It asked for 12 ms of sleep.
    assert 10 * MS < found[tid, "blocked"] < 12 * MS + 0.3 * runnable


@each_means
def test_a_sleep_that_ran_out_is_no_shorter_than_it_was_asked_to_be(program, means):
    record(means, program, "calm")
    assert time_in("last_sleep", blocked(waits())) > 99 * MS


@each_means
def test_a_request_has_its_own_wait_and_no_more(program, means):
    requests = [tuple(map(int, line.split())) for line in record(means, program, "requests").stdout.splitlines()]
    assert len(blocked(waits())) < len(requests)
    for start, end, away in requests[2:6]:
        span = ["--time", f"{seconds(start)},{seconds(end)}"]
        found = parse(stint("script", *FIELDS, "--view", "wait", *span).stdout, "offcpu-time")
        assert away - MS / 2 < sum(wait.period for wait in found) <= end - start
    start, end = requests[1][0] + 10 * MS, requests[-1][1] - 10 * MS
    # A sample of running stands for the 2 ms before it, and two may be owed.
    in_range = state_times("--time", f"{seconds(start)},{seconds(end)}")
    assert sum(in_range.values()) == pytest.approx(end - start, abs=7 * MS)
    whole, halves = state_times(), state_times("--time", "0%-50%") + state_times("--time", "50%-100%")
    assert halves == pytest.approx(whole, abs=10)


@each_means
def test_short_waits_keep_the_file_small(program, means):
    record(means, "-F", "1", program, "rally", 20000)
    # It grows with the time that they take, which a busy machine draws out, and not with their number.
    assert os.path.getsize("perf.data") < 30_000 + 50_000 * max(lives().values()) / (1000 * MS)


@pytest.mark.parametrize("means", ["bpf", "switch"])
def test_a_wait_is_named_by_the_library_that_was_there_at_the_time(program, means):
    Path("library.c").write_text("#include <unistd.h>\nvolatile int sink;\n"
                                 "__attribute__((noinline)) void NAME(void) { sink = usleep(20000); }\n"
                                 "void enter(void) { NAME(); sink++; }\n")
    for name in ("first", "other"):
        run("gcc", "-O1", "-shared", "-fPIC", f"-DNAME={name}", "library.c", "-o", f"{name}.so")
    record(means, program, "swap", "./first.so", "./other.so")
    found = waits()
    assert min(time_in("first", found), time_in("other", found)) > 19 * MS
