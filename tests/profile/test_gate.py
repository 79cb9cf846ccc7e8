"""`diff --fail-above`: it passes only what it could judge, and fails only what got slower."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from comparing import MS, profile
from harness import STINT, stint
from processes import finish, read_line, started, wait_until
from reading import saved, words
from stream.test_views import PREEMPTED, Waits
from synthetic import SECOND, USER_FRAMES, Recording

PASSES, SLOWER, PARTIAL = 0, 3, 4
VIEWS = [[], ["--view", "wait"], ["--view", "wall"]]


def gate(status, *flags, limit=5, old="old", new="new", **options):
    """The gate's one line, if it has one."""
    said = stint("diff", "--fail-above", limit, *flags, old, new, status=status, **options).stderr
    lines = [line for line in said.splitlines() if "--fail-above" in line]
    assert len(lines) == (status != PASSES)
    return "".join(lines)


def clocked(name, samples, lost=0, throttled_ms=(), **options):
    recording = Recording(**options)
    recording.attr = recording.attr[:16] + recording.words(MS) + recording.attr[24:]
    for number in range(samples):
        recording.sample(0x1000, SECOND + number * MS, period=MS)
    if lost:
        recording.sideband(2, recording.words(1, lost), 100, 100, SECOND)
    for kind, time in zip((5, 6), throttled_ms):
        recording.sideband(kind, recording.words(SECOND + time * MS, 1, 1), 100, 100, SECOND + time * MS)
    return saved(recording, name)


@pytest.mark.parametrize("old, new", [("whole", "cut"), ("cut", "whole")])
def test_a_cut_recording_is_not_judged(old, new):
    saved(Path(clocked("whole", 1000)).read_bytes()[:39000], "cut")
    assert "cannot judge cut" in gate(PARTIAL, "-q", old=old, new=new)
    stint("diff", old, new)


@pytest.mark.parametrize("old, new, status", [
    (dict(samples=9000), dict(samples=9000, lost=20), PASSES),
    (dict(samples=9000), dict(samples=9000, lost=600), PARTIAL),
    (dict(samples=9000), dict(samples=3000, lost=3000), PARTIAL),
    (dict(samples=9000), dict(samples=12000, lost=600), SLOWER),
    (dict(samples=8400, lost=600), dict(samples=9000), PARTIAL),
    (dict(samples=9000, lost=9000), dict(samples=9000), PARTIAL),
    (dict(samples=9000), dict(samples=9000, throttled_ms=(10, 14)), PASSES),
    (dict(samples=9000), dict(samples=9000, throttled_ms=(10, 700)), PARTIAL),
    (dict(samples=9000), dict(samples=9000, throttled_ms=(10,)), PARTIAL),
    (dict(samples=9000), dict(samples=5000, flags=(18, 5)), PARTIAL),  # without the kernel
])
def test_what_the_kernel_left_out_matters_if_it_could_change_the_verdict(old, new, status):
    gate(status, old=clocked("old", **old), new=clocked("new", **new))


@pytest.mark.parametrize("old_ends, new_ends, status", [(True, True, PASSES), (False, False, PASSES),
                                                        (True, False, PARTIAL), (False, True, PARTIAL)])
def test_a_command_that_was_stopped_is_not_judged_against_one_that_ended(old_ends, new_ends, status):
    for name, ends in ("old", old_ends), ("new", new_ends):
        recording = Recording()
        recording.comm("perf-exec")
        recording.sample(0x1000, SECOND)
        recording.exit(100 if ends else 101, 2 * SECOND)
        saved(recording, name)
    gate(status)


@pytest.mark.parametrize("ends, status", [(2, PASSES), (1, PARTIAL)])
def test_a_command_has_not_ended_while_it_has_threads(ends, status):
    for name, count in ("old", 2), ("new", ends):
        recording = Recording(flags=(18, 1))  # inherited
        recording.comm("perf-exec")
        recording.fork(100, 101, 100, SECOND)
        recording.sample(0x1000, SECOND)
        for tid in range(100, 100 + count):
            recording.sideband(4, recording.pack("iiiiQ", 100, 1, tid, 1, 2 * SECOND), 100, tid, 2 * SECOND)
        saved(recording, name)
    gate(status)


@pytest.mark.parametrize("ending", ["kill -TERM 0", "kill -KILL $$", "trap exit INT; kill -INT 0"])
def test_a_run_that_a_signal_cut_short_is_not_judged(ending):
    for name, script in ("old", "true"), ("new", ending):
        subprocess.run([STINT, "record", "-N", "-q", "-e", "faults:u", "-c", "1", "-o", name, "sh", "-c", script],
                       start_new_session=True, timeout=60)
    assert "cannot judge new" in gate(PARTIAL)


def test_the_last_of_several_files_is_not_judged_against_a_whole_run():
    flags = ["record", "-N", "-e", "faults:u", "-c", "1"]
    stint(*flags, "-o", "old", "true")
    with started(STINT, *flags, "--switch-output", "-o", "new", "sh", "-c", "echo; cat; exec true") as recorder:
        read_line(recorder.stdout)
        recorder.send_signal(signal.SIGUSR2)
        wait_until(lambda: list(Path().glob("new.2*")))
        finish(recorder)
    gate(PARTIAL, new=max(Path().glob("new.2*")))


def test_waits_do_not_make_a_loss_look_small():
    recording = Waits()
    recording.run(SECOND)
    for number in range(98):
        recording.wait(2 * SECOND + number, MS, 0x1200)
    recording.sideband(2, recording.words(1, 1), 100, 100, 3 * SECOND)
    saved(recording.as_pipe(), "old")
    assert "(50.00%)" in stint("diff", "--fail-above", "5", "old", "old", status=PARTIAL).stderr


def test_a_filter_that_leaves_nothing_of_the_new_run_is_no_pass():
    profile("old", {"a": 100})
    profile("new", {"b": 900})
    assert "no sample is left in new" in gate(1, "-S", "a")


@pytest.mark.parametrize("old, new", [
    ({"a": 1000, "b": 1000}, {"renamed": 1000, "b": 1000}),
    ({"a": 1000, "inlined": 1000}, {"a": 2000}),
    ({"a": 2000}, {"a": 1000, "split_off": 1000}),
    ({"a": 1500, "a.part.0": 500}, {"a": 500, "a.part.0": 1000, "a.cold": 500}),
    ({"f::h0123456789abcdef": 1500, "f::h00000000000000aa": 500},
     {"f::h0123456789abcdef": 500, "f::h00000000000000aa": 1500}),
])
@pytest.mark.parametrize("flags", [[], ["--children"], ["-s", "symoff"], ["-s", "srcline"]])
def test_time_that_changed_its_name_passes_and_hides_no_growth(old, new, flags):
    profile("old", {f"main {name}": count for name, count in (old | {"other": 500}).items()})
    profile("new", {f"main {name}": count for name, count in (new | {"other": 500}).items()}, start=0xFFFF8000)
    gate(PASSES, "-s", "sym", *flags)
    profile("new", {f"main {name}": count for name, count in (new | {"other": 1100}).items()})
    assert "other grew by 24.0%" in gate(SLOWER, "-s", "sym", *flags)


def in_user_code(name, pid, counts, path="/nowhere/stripped", threads=("app",)):
    """COUNTS has the samples at each address. They go to the threads in turn."""
    recording = Recording()
    for tid, thread in enumerate(threads, pid):
        recording.comm(thread, pid, tid)
    recording.mmap(path, 0x10000, 0x10000, pid=pid)
    for at, (address, count) in enumerate(counts.items()):
        for number in range(count):
            recording.sample(address, SECOND + number, pid, pid + at % len(threads), period=MS)
    return saved(recording, name)


@pytest.mark.parametrize("keys", ["dso,sym", "pid", "tid,sym", "comm"])
def test_addresses_ids_and_the_numbers_of_workers_mean_nothing(keys):
    workers = ["worker-1", "worker-2"]
    in_user_code("old", 100, {0x10010: 1500, 0x10020: 500}, threads=workers)
    gate(PASSES, "-s", keys, new=in_user_code("new", 200, {0x10010: 500, 0x10020: 1500}, threads=workers))
    gate(SLOWER, "-s", keys, new=in_user_code("new", 200, {0x10030: 1500, 0x10040: 1500}, threads=workers))


@pytest.mark.parametrize("old, new, row", [
    ("JS:*hash /ci/1/a.js:1:18", "JS:^hash /ci/22/a.js:2:18", "hash a.js"),
    ("LazyCompile:~ file:///my app/a.mjs:7", "JS:+' file:///b/a.mjs:9:1", "a.mjs"),
    ("py::Parser.run:/ci/1/p.py", "py::Parser.run:/ci/2/p.py", "py::Parser.run:p.py"),
    ("void A$$Lambda$14/0x0000000800c01234.run()", "void A$$Lambda$15/0x00007f0800c0aa00.run()",
     "void A$$Lambda.run()"),
    ("int32 [app] A::F(int32[])[QuickJitted]", "int32 [app] A::F(int32[])[OptimizedTier1]",
     "int32 [app] A::F(int32[])"),
])
def test_a_generated_function_is_one_row_in_every_run(old, new, row):
    maps = []
    try:
        # No process has such an id, and no other test's map.
        for name, function, count in ("old", old, 500), ("new", new, 500), ("slow", new, 900):
            pid = 2**23 + 4 * os.getpid() + len(maps)
            maps.append(Path(f"/tmp/perf-{pid}.map"))
            maps[-1].write_text(f"10000 100 {function}\n")
            in_user_code(name, pid, {0x10010: count}, path="//anon")
        assert words("diff", "--fail-above", "5", "old", "new") == [["100.00%", "+0.00%", "[JIT]", "[.]", *row.split()]]
        assert f"{row} grew by 80.0%" in gate(SLOWER, new="slow")
    finally:
        for path in maps:
            path.unlink()


@pytest.mark.parametrize("limit, line", [(5, "[k] parse grew by 200.0%"), (205, "; most of all in [k] parse")])
def test_the_line_names_the_culprit_and_not_its_callers(limit, line):
    profile("old", {"_start main run parse": 200, "_start main run reply": 200})
    profile("new", {"_start main run parse": 1000, "_start main run reply": 240})
    assert line in gate(SLOWER, "--children", "-s", "sym", limit=limit)


def lives(name, *threads):
    """Each thread has so many milliseconds of running, of being blocked and of waiting for a CPU, and perhaps so many
    before it begins."""
    recording = Waits()
    for tid, (running, blocked, preempted, *before) in enumerate(threads, 100):
        now = SECOND + sum(before) * MS
        for _ in range(running):
            recording.sample(0x1100, now := now + MS, tid=tid, period=MS, chain=[USER_FRAMES, 0x1100])
        for length, address in (blocked, 0x1200), (preempted, PREEMPTED):
            if length:
                recording.wait(now := now + length * MS, length * MS, address, tid=tid)
    return saved(recording.as_pipe(), name)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("new, status", [
    ([(300, 700, 0), *[(0, 1000, 0)] * 50], PASSES),  # idle threads
    ([(300, 700, 900)], PASSES),  # a busy machine
    ([(0, 1900, 0), (300, 700, 900)], PASSES),  # the same, with the work on another thread
    ([(300, 800, 0)], SLOWER),
    ([(300, 800, 900), (0, 2000, 0)], SLOWER),
])
def test_waits_count_as_far_as_they_make_the_run_longer(view, new, status):
    line = gate(status, *view, old=lives("old", (300, 700, 0)), new=lives("new", *new))
    assert status == PASSES or "the elapsed time grew by 10.0%" in line


@pytest.mark.parametrize("running", [0, 5])
def test_threads_that_follow_one_another_add_up(running):
    def relay(name, legs):
        return lives(name, (10, 0, 0), *[(running, 110 - running, 0, 90 * leg) for leg in range(legs)])

    flags = ["--view", "wait"]
    assert "the elapsed time grew by 90.0%" in gate(SLOWER, *flags, old=relay("old", 2), new=relay("new", 4))
    gate(PASSES, *flags, "--time", "1,1.2")


def test_a_busy_machine_may_delay_each_of_the_commands_of_a_script():
    for name, delay in ("old", 0), ("new", 50):
        lives(name, (0, 4 * (100 + delay), 0), *[(100, 0, delay, step * (100 + delay)) for step in range(4)])
    gate(PASSES)


def test_an_idle_thread_counts_only_when_it_is_asked_about():
    lives("old", (0, 0, 0), (0, 100, 0))
    lives("new", (0, 0, 0), (0, 900, 0))
    gate(PASSES)
    gate(SLOWER, "--tid", "101")


def test_running_time_is_judged_though_the_run_is_no_longer():
    lives("old", (0, 1000, 0), (300, 0, 0))
    lives("new", (0, 1000, 0), (600, 0, 0))
    for view in [], ["--view", "cpu"], ["--view", "wall"]:
        assert "grew by 100.0%" in gate(SLOWER, *view)


def test_a_first_wait_fails_unless_only_the_cpu_is_asked_about():
    lives("old", (300, 0, 0))
    piped = Path(lives("new", (300, 200, 0))).read_bytes()
    stint("diff", "--fail-above", "5", "old", "-", input=piped, text=False, status=SLOWER)
    gate(PASSES, "--view", "cpu")
    assert "does not count the baseline's offcpu-time" in gate(PARTIAL, old="new", new=clocked("plain", 300))


def test_a_real_sleep_is_named(known):
    for name, mode in ("old", "spin"), ("new", "late"):
        stint("record", "--off-cpu", "-e", "cpu-clock", "--call-graph", "auto", "-o", name, known, mode)
    assert "the waits in main are longer" in gate(SLOWER)
