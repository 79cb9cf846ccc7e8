"""record --off-cpu on older kernels, on whole CPUs and cgroups, and under Yama."""

from pathlib import Path

import pytest

from harness import AS_NOBODY, STINT, run
from processes import finish, serving
from record.waiting import MS, build, check_rally, record, time_in, told, wait_until_asleep, waits

pytestmark = pytest.mark.vm

#: The emulator's CPUs may take turns of a tick. One may fall before and after each of ten naps, and passes for running.
TURNS = 10 * 2 * 4 * MS


@pytest.fixture
def program(session_folder):
    return build(session_folder, "-O0")


def check_naps(output, found):
    """The program's own measure also holds the time that the emulator took from its CPU, which has no stack."""
    tid = next(wait.tid for wait in found if "short_sleeps" in wait.frames)
    stolen = sum(wait.period for wait in found if wait.tid == tid and wait.frames == ["[preempted]"])
    truth = told(output)["short_sleeps"]
    assert max(0.95 * truth - stolen - TURNS, 360 * MS) <= time_in("short_sleeps", found) <= 1.05 * truth


def test_bpf_gives_a_thread_that_comes_back_as_another_leaves_its_own_stack_and_time(program):
    output = record("bpf", "sh", "-c", f"{program} rally 3000; {program} naps").stdout
    found = waits()
    check_rally(output, found)
    check_naps(output, found)


@pytest.mark.parametrize("means", ["bpf", "switch"])
def test_only_waits_that_begin_in_the_cgroup_and_on_the_cpu_count(program, means):
    group = Path(f"/sys/fs/cgroup/stint-{means}")
    group.mkdir()
    (group.parent / "cgroup.subtree_control").write_text("+pids")
    inside = f"echo 0 >{group}/cgroup.procs && exec taskset -c"
    with serving("sh", "-c", f"{inside} 0 {program} idle") as early, serving("taskset", "-c", "0", program, "idle"):
        wait_until_asleep(early)
        script = f"taskset -c 0 {program} secret & ({inside} 1 {program} secret) & ({inside} 0 {program} naps); wait"
        output = record(means, "-C", "0", "-G", group.name, "sh", "-c", script).stdout
    group.rmdir()
    found = waits()
    check_naps(output, found)
    assert [(wait.tid, wait.period > 400 * MS) for wait in found if "wait_for_input" in wait.frames] == [
        (early.pid, True)]


@pytest.mark.parametrize("means", ["bpf", "switch"])
def test_the_whole_machine_has_waits_but_for_the_kernel_s_threads(program, means):
    with serving(program, "idle") as early:
        wait_until_asleep(early)
        output = record(means, "-a", program, "naps").stdout
    found = waits()
    check_naps(output, found)
    assert time_in("wait_for_input", found) > 400 * MS
    assert not [wait for wait in found if wait.comm.startswith(("kworker", "ksoftirqd", "rcu_", "swapper"))]


def test_yama_is_named_and_the_time_is_kept(program):
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    paranoid = Path("/proc/sys/kernel/perf_event_paranoid")
    before = {setting: setting.read_text() for setting in (scope, paranoid)}
    try:
        scope.write_text("1")
        paranoid.write_text("2")
        with serving(*AS_NOBODY, program, "idle") as target:
            errors = run(*AS_NOBODY, STINT, "record", "--off-cpu", "-N", "-p", target.pid, "sleep", "0.2").stderr
            finish(target)
    finally:
        for setting, text in before.items():
            setting.write_text(text)
    assert "(--off-cpu=poll)" in errors and "Yama" in errors and "ptrace_scope=0" in errors
    assert time_in("[unsampled wait]", waits()) >= 400 * MS
