"""record --off-cpu, on a program that times its own waits."""

import os
import re
import signal
import struct
import time
from pathlib import Path

import pytest

from harness import AS_NOBODY, STINT, need_root, refusal, run, stint
from processes import ask, finish, read_line, serving, started, wait_until
from record.support import SAMPLE, SWITCH, Recording, need_paranoid_2, quiet_output, recording
from record.waiting import (FIELDS, MEANS, MS, blocked, build, check_known, check_rally, lives, need_means, parse,
                            record, time_in, told, wait_until_asleep, waits, wall_times)

each_means = pytest.mark.parametrize("means", MEANS)


@pytest.fixture
def program(session_folder):
    return build(session_folder, "-fomit-frame-pointer")


@pytest.fixture
def framed(session_folder):
    return build(session_folder, "-fno-omit-frame-pointer")


def counts(path="perf.data"):
    """How many waits each sample of the second event holds, and for how long. Nothing follows its weight."""
    file = Recording(path)
    bodies = [sample.body for sample in file.of(SAMPLE)]
    return [(struct.unpack("Q", body[-8:])[0], head["period"])
            for body, head in zip(bodies, file.samples()) if head["event"] == 1]


@pytest.mark.parallel
@each_means
@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_known_waits_have_their_stacks_and_threads_their_lifetimes(session_folder, means, flag):
    result = record(means, "--call-graph", "auto", build(session_folder, flag), "known")
    assert f"(--off-cpu={means})" in result.stderr
    check_known(result.stdout)


@pytest.mark.parallel
@pytest.mark.parametrize("means", ["bpf", "switch"])
def test_threads_of_the_recorder_see_the_waits_too(program, means):
    truth = told(record(means, "--threads", "--call-graph", "auto", program, "known").stdout)
    assert time_in("long_sleep", waits()) == pytest.approx(truth["long_sleep"], rel=0.3)
    assert wall_times() == pytest.approx(lives(), rel=0.3)


@each_means
def test_perf_reads_the_same_periods_and_stacks(program, means, perf):
    record(means, "-g", program, "frames")
    ours = waits()
    theirs = parse(quiet_output(perf, "script", *FIELDS), "offcpu-time")
    assert time_in("sleep_through_pointer", theirs) >= 95 * MS
    assert [wait[:4] + (len(wait.frames),) for wait in theirs] == [wait[:4] + (len(wait.frames),) for wait in ours]
    for function in ("sleep_in_large_frame", "sleep_in_growing_frame", "frames", "main"):
        assert time_in(function, theirs) == time_in(function, ours) > 0
    report = quiet_output(perf, "report", "-f", "--stdio", "-g", "none")
    assert re.search(rf"'offcpu-time'\n# Event count \(approx.\): {sum(wait.period for wait in ours)}\n", report)


def test_the_best_means_is_chosen_and_named():
    need_paranoid_2()
    need_means("bpf")
    assert "(--off-cpu=bpf)" in stint("record", "--off-cpu", "true").stderr
    perfmon = [*AS_NOBODY, "--inh-caps=+perfmon", "--ambient-caps=+perfmon"]
    assert "(--off-cpu=switch)" in run(*perfmon, STINT, "record", "--off-cpu", "-N", "-o", "b", "true").stderr
    assert "(--off-cpu=poll)" in run(*AS_NOBODY, STINT, "record", "--off-cpu", "-N", "-o", "c", "true").stderr
    for means, cause in [("bpf", "CAP_BPF"), ("switch", "perf_event_paranoid is 2")]:
        result = run(*AS_NOBODY, STINT, "record", f"--off-cpu={means}", "-o", "d", "touch", "ran", status=1)
        assert cause in result.stderr and "--off-cpu=poll" in result.stderr and not os.path.exists("ran")


@pytest.mark.parametrize("flags, words", [
    ("--off-cpu=swich", "Did you mean switch?"),
    ("--off-cpu --off-cpu-thresh soon", "--off-cpu-thresh"),
    ("--off-cpu-thresh 5", "needs --off-cpu"),
    ("--off-cpu --overwrite", "--off-cpu does not work with --overwrite"),
])
def test_a_mistake_is_named_and_nothing_runs(flags, words):
    assert words in refusal("record", *flags.split(), "touch", "ran")
    assert not os.listdir()


@each_means
def test_long_waits_are_written_as_they_end_and_short_ones_are_summed(program, means):
    record(means, "--off-cpu-thresh", "30", program, "naps")
    apart = [wait for wait in blocked(waits()) if "short_sleeps" in wait.frames and wait.period >= 30 * MS]
    # A thread that loses its CPU after setting its timer is blocked for that much less of the 40 ms.
    preempted = time_in("short_sleeps", waits()) - time_in("short_sleeps", blocked(waits()))
    assert 10 - preempted // (10 * MS) <= len(apart) <= 10
    # Each begins after the one before it has ended.
    assert all(later.time - later.period > earlier.time for earlier, later in zip(apart, apart[1:]))
    record(means, "--off-cpu-thresh", "5000", program, "naps")
    assert max(count for count, period in counts() if period >= 76 * MS) > 1
    assert time_in("short_sleeps", waits()) >= 380 * MS


@each_means
def test_time_spent_preempted_is_not_blocked_time(program, means):
    output = record(means, program, "contend").stdout
    found = waits()
    main = told(output)["main"]
    preempted = [wait for wait in found if wait.tid == main and wait.frames[0] == "[preempted]"]
    assert sum(wait.period for wait in preempted) > 0.8 * told(output)["compute"] > 50 * MS
    assert not time_in("compute", blocked(found))
    if means != "poll":
        assert time_in("compute", preempted) > 0.8 * told(output)["compute"]


@each_means
def test_waits_that_are_open_at_both_ends_count(program, means):
    user = need_means(means)
    if means == "poll" and Path("/proc/sys/kernel/yama/ptrace_scope").exists():
        user = []
    with serving(*user, program, "idle") as target:
        wait_until_asleep(target)
        start = time.monotonic_ns()
        run(*user, STINT, "record", f"--off-cpu={means}", "-N", "-p", target.pid, "--", "sleep", "0.3")
        most = time.monotonic_ns() - start
        # It aborts if its epoll_wait() was interrupted.
        finish(target)
    found = waits()
    assert 300 * MS <= time_in("wait_for_input", found) < most
    assert time_in("wait_for_ever", found) == time_in("wait_for_input", found)
    assert list(wall_times().values()) == [time_in("wait_for_input", found)] * 2


@each_means
def test_a_wait_that_began_before_us_and_ends_meanwhile_counts_from_our_start(program, means):
    need_root()
    need_means(means)
    with serving(program, "idle") as target:
        wait_until_asleep(target)
        start = time.monotonic_ns()
        with recording(f"--off-cpu={means}", "-N", "-p", target.pid) as recorder:
            time.sleep(0.3)
            finish(target)
            most = time.monotonic_ns() - start
            finish(recorder)
    assert 300 * MS <= time_in("wait_for_input", waits()) < most


@pytest.mark.parametrize("means", ["bpf", "switch"])
def test_a_thread_that_comes_back_as_another_leaves_has_its_own_stack(program, means):
    check_rally(record(means, program, "rally", 30000).stdout, waits())


def test_waits_too_short_to_catch_keep_their_time(program):
    record("poll", program, "rally", 20000)
    assert time_in("[unsampled wait]", waits()) > 0
    lived = lives()
    assert len(lived) == 2
    assert wall_times() == pytest.approx(lived, rel=0.03, abs=10 * MS)


def test_lost_switches_are_reported_and_a_thread_still_has_its_lifetime(program):
    # The kernel writes its record of a loss only when the thread is on that ring's CPU again.
    command = ["taskset", "-c", min(os.sched_getaffinity(0)), program, "branches"]
    with serving(STINT, "record", "--off-cpu=poll", "-N", "-F", "99", "-m", "8", *command) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        ask(recorder, [11])
        recorder.send_signal(signal.SIGCONT)
        time.sleep(0.3)
        ask(recorder, [1])
        said = finish(recorder)
    assert "known only by their sum" in said and "samples and switches" in said
    assert wall_times() == pytest.approx(lives(), rel=0.03, abs=11 * MS)


@each_means
def test_waits_go_through_a_compressed_pipe_with_their_cgroups(program, means):
    Path("perf.data").write_bytes(record(means, "-z", "--all-cgroups", "-o", "-", program, "naps", text=False).stdout)
    assert time_in("short_sleeps", waits()) >= 380 * MS
    ours = [line.split(":", 2)[2] for line in Path("/proc/self/cgroup").read_text().splitlines()]
    report = stint("report", "-f", "-q", "--view", "wait", "--no-children", "-g", "none", "--sort", "cgroup").stdout
    assert report.split()[1] in ours


def test_a_polled_frame_of_no_fixed_size_is_marked_and_not_guessed(framed):
    errors = record("poll", framed, "frames").stderr
    stacks = {tuple(wait.frames[1:]) for wait in blocked(waits()) if wait.period >= 95 * MS}
    assert {stack[:3] for stack in stacks} == {
        ("sleep_in_large_frame", "frames", "main"),
        ("sleep_through_pointer", "frames", "main"),
        ("sleep_in_growing_frame", "[truncated]"),
    }
    assert "frame pointer cannot be read" in errors


def test_a_process_that_may_not_be_read_keeps_its_time_and_is_named(program):
    errors = record("poll", program, "secret").stderr
    assert "[unsampled wait]" in errors and ("CAP_SYS_PTRACE" in errors or "Yama" in errors)
    assert time_in("[unsampled wait]", waits()) >= 380 * MS


@each_means
def test_children_and_a_thread_that_execs_are_followed(program, means):
    record(means, "sh", "-c", f"{program} exec; :")
    found = blocked(waits())
    assert time_in("exec_from_thread", found) >= 95 * MS
    assert sum(wait.period for wait in found if wait.comm == "sleep" and "sleep" in wait.frames[0]) >= 285 * MS
    # The thread that took its leader's number does not live on under its own.
    wall = wall_times()
    gone = next(wait.tid for wait in found if "exec_from_thread" in wait.frames)
    assert wall[gone] < max(wall.values()) - 300 * MS


@each_means
def test_only_the_time_while_events_are_on_counts(program, means):
    user = need_means(means)
    for fifo in ("control", "ack"):
        os.mkfifo(fifo)
        os.chmod(fifo, 0o666)
    flags = [f"--off-cpu={means}", "-N", "-D", "-1", "--control", "fifo:control,ack"]
    with serving(*user, STINT, "record", *flags, program, "idle") as recorder, \
            open("control", "wb", 0) as control, open("ack", "rb", 0) as ack:
        times = []
        for command in (b"enable\n", b"disable\n", b"stop\n"):
            time.sleep(0.3)
            times.append(time.monotonic_ns())
            control.write(command)
            read_line(ack)
            times.append(time.monotonic_ns())
        finish(recorder)
    assert times[2] - times[1] <= time_in("wait_for_input", waits()) <= times[3] - times[0]


@each_means
def test_a_wait_is_shared_among_the_files_that_it_spans(program, means):
    with serving(*need_means(means), STINT, "record", f"--off-cpu={means}", "-N", "--switch-output",
                 "--off-cpu-thresh=1", program, "idle") as recorder:
        time.sleep(0.2)
        recorder.send_signal(signal.SIGUSR2)
        wait_until(lambda: list(Path().glob("perf.data.2*")))
        time.sleep(0.2)
        finish(recorder)
    files = sorted(Path().glob("perf.data.2*"))
    first, second = (max(waits(path), key=lambda wait: time_in("wait_for_input", [wait])) for path in files)
    assert min(first.period, second.period) > 100 * MS
    assert second.time - second.period == first.time


def test_switch_records_and_copies_of_stacks_are_kept_only_if_asked_for(program):
    record("poll", program, "naps")
    assert not Recording().of(SWITCH)
    record("poll", "--switch-events", "--call-graph", "dwarf", "-k", "boottime", program, "naps")
    file = Recording()
    assert len(file.of(SWITCH)) >= 20
    assert [event.sample_type >> 13 & 1 for event in file.events] == [1, 0]
    assert time_in("short_sleeps", waits()) >= 380 * MS


@each_means
def test_namespaces_of_pids_and_of_time_change_nothing(program, means):
    need_root()
    need_means(means)
    unshare = ["unshare", "--pid", "--time", "--monotonic=-20", "--fork", "--mount-proc"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("cannot make the namespaces")
    output = run(*unshare, STINT, "record", f"--off-cpu={means}", "-N", program, "naps").stdout
    found = waits()
    assert time_in("short_sleeps", found) == pytest.approx(told(output)["short_sleeps"], rel=0.05)
    assert {wait.tid for wait in found} == set(lives()) and found[0].tid < 10


def test_bpf_sums_in_the_kernel_and_reports_a_full_map_without_losing_a_wait(program):
    need_means("bpf")
    with serving(STINT, "record", "--off-cpu=bpf", "-N", "-F", "99", program, "branches") as recorder:
        # It learns how to walk these frames, and then meets more stacks than it can sum while no one empties the map.
        for _ in range(6):
            ask(recorder, [3])
            time.sleep(0.1)
        ask(recorder, [13, 12])
        # The ring has room for one such burst, and a recorder on a crowded CPU may not have taken the first yet.
        wait_until(lambda: sum(count for count, _ in counts()) > 0.9 * (2**13 + 2**12))
        recorder.send_signal(signal.SIGSTOP)
        ask(recorder, [13, 12])
        recorder.send_signal(signal.SIGCONT)
        errors = finish(recorder)
    assert re.search(r"map of \d+ sums was full for \d+ waits", errors), errors
    # A sleep this short may be over before it blocks.
    assert sum(count for count, _ in counts()) > 0.9 * 2 * (2**13 + 2**12) and "neither" not in errors


def test_a_killed_recorder_leaves_the_waits_so_far(program):
    with started(STINT, "record", "--off-cpu", "-N", "sh", "-c", f"{program} naps; cat") as recorder:
        truth = told(read_line(recorder.stdout))["short_sleeps"]
        wait_until(lambda: time_in("short_sleeps", waits()) > 0.95 * truth)
        recorder.kill()
    assert time_in("short_sleeps", waits()) == pytest.approx(truth, rel=0.05)
