"""`stint lock`, on waits whose every time is planted, and beside perf 7.2."""

import json
import os
import random
import re
from pathlib import Path

import pytest

from harness import CASES, PROGRAMS, need, refusal, run, stint
from scheduling import MS, Traced
from synthetic import CALLCHAIN, CPU, IDENTIFIER, IN_KERNEL, IP, PERIOD, RAW, TID, TIME, padded

FIELDS = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | RAW
SPIN, READ, WRITE, REAL_TIME, PER_CPU, MUTEX = (1 << bit for bit in range(6))
KERNEL = 0xFFFFFFFF81000000
NAMES = """_text _stext alpha beta gamma delta __sched_text_start __mutex_lock.constprop.0 down_write __sched_text_end
           __lock_text_start _raw_spin_lock __lock_text_end _etext""".split()
CODE = {name: KERNEL + 0x100 * at for at, name in enumerate(NAMES)}
BIG_LOCK = KERNEL + 0x10000000
OURS = CASES / "tracepoints" / "lock-stint.data"


class Locks(Traced):
    def __init__(self, fields=FIELDS | CALLCHAIN, **options):
        events = {"lock:contention_begin": "long lock_addr,int flags", "lock:contention_end": "long lock_addr,int ret"}
        super().__init__(events, fields=fields, **options)
        mapping = self.pack("iiQQQ", -1, 0, KERNEL, 0x2000, KERNEL) + padded("[kernel.kallsyms]_text")
        self.sideband(1, mapping, -1, 0, 0, IN_KERNEL)
        for tid in range(10, 20):
            self.comm(f"job{tid}", tid)

    def event(self, name, ms, tid, lock, value, stack, cpu, offset=8):
        chain = [CODE[function] + offset for function in stack.split()]
        self.fire(f"lock:contention_{name}", ms, cpu, tid, lock - 2**64 * (lock >= 2**63), value, chain=chain)

    def begin(self, ms, tid=10, lock=0x1000, flags=WRITE, stack="down_write alpha", cpu=0, **more):
        self.event("begin", ms, tid, lock, flags, stack, cpu, **more)

    def end(self, ms, tid=10, lock=0x1000, stack="down_write alpha", cpu=0):
        self.event("end", ms, tid, lock, 0, stack, cpu)

    def wait(self, ms, length, tid=10, lock=0x1000, flags=WRITE, stack="down_write alpha", cpu=0):
        self.begin(ms, tid, lock, flags, stack, cpu)
        self.end(ms + length, tid, lock, stack, cpu)

    def arguments(self):
        lines = [f"{address:x} T {name}" for name, address in CODE.items()]
        Path("kallsyms").write_text("\n".join([*lines, f"{BIG_LOCK:x} D big_lock", f"{BIG_LOCK + 64:x} B _end", ""]))
        return "-i", self.save(Path("perf.data")), "--kallsyms", "kallsyms"


def rows(plan, keys, *flags):
    """These keys of each row that has them, with times in milliseconds."""
    found = map(json.loads, stint("lock", "contention", *plan.arguments(), "--json", *flags).stdout.splitlines())
    return [tuple(row[key] / MS if key.endswith("_ns") else row[key] for key in keys.split())
            for row in found if keys.split()[0] in row]


def three_sites(**options):
    plan = Locks(**options)
    plan.wait(10, 4, 10, BIG_LOCK, SPIN, "_raw_spin_lock beta gamma")
    plan.wait(20, 1, 11)
    plan.wait(30, 9, 12, cpu=1)
    plan.wait(40, 2, 12, 0x2000, MUTEX, "__mutex_lock.constprop.0 beta alpha")
    return plan


@pytest.mark.parametrize("order", "<>")
def test_waits_are_summed_by_the_function_that_wanted_the_lock(order):
    assert rows(three_sites(order=order), "caller type contended total_ns max_ns min_ns avg_ns") == [
        ("alpha+0x8", "rwsem:W", 2, 10, 9, 1, 5), ("beta+0x8", "spinlock", 1, 4, 4, 4, 4),
        ("beta+0x8", "mutex", 1, 2, 2, 2, 2)]
    text = stint("lock", "contention", *three_sites().arguments(), "-v", "-Y", "spinlock").stdout
    assert text.endswith("spinlock   beta+0x8\n\t\t\tgamma+0x8\n")


def test_rows_may_be_of_threads_or_locks():
    assert rows(three_sites(), "tid comm total_ns", "-t") == [(12, "job12", 11), (10, "job10", 4), (11, "job11", 1)]
    assert rows(three_sites(), "address symbol type", "-l") == [
        ("0x1000", None, "rwsem"), (hex(BIG_LOCK), "big_lock", "spinlock"), ("0x2000", None, "mutex")]


@pytest.mark.parametrize("flags, totals", [
    ("-Y mutex,SPINLOCK", [4, 2]), ("-Y rwsem:R", []), ("-L big_lock,0x2000", [4, 2]), ("-S amm", [4]),
    ("-p 12", [9, 2]), ("--tid 11", [1]), ("-C 1", [9]), ("--time 0.025,0.031", [9]), ("-E 1", [10]),
    ("-k wait_min", [4, 2, 10])])
def test_filters_choose_waits_by_their_beginnings(flags, totals):
    assert [total for total, in rows(three_sites(), "total_ns", *flags.split())] == totals


def test_types_that_share_a_stack_keep_their_own_rows():
    assert rows(three_sites(), "caller type total_ns", "--stack-skip", "4") == [
        (None, "rwsem:W", 10), (None, "spinlock", 4), (None, "mutex", 2)]


def test_a_mutex_that_spins_and_sleeps_in_turn_is_one_wait():
    plan = Locks()
    for ms, flags, offset in (1, MUTEX | SPIN, 8), (2, MUTEX, 16), (5, MUTEX | SPIN, 24):
        plan.begin(ms, flags=flags, offset=offset)
    plan.end(8, cpu=1)
    assert rows(plan, "contended total_ns") == [(1, 7)]


def test_waits_in_interrupts_and_of_idle_threads_are_kept_apart():
    plan = Locks()
    plan.begin(1, 0, flags=SPIN, cpu=0)
    plan.begin(2, 0, flags=SPIN, cpu=1)
    plan.wait(3, 1, 0, 0x2000, SPIN)
    plan.end(5, 0, cpu=0)
    plan.end(9, 0, cpu=1)
    assert rows(plan, "address total_ns max_ns", "-l") == [("0x1000", 11, 7), ("0x2000", 1, 1)]


@pytest.mark.parametrize("flags", [WRITE, MUTEX | SPIN])
def test_a_wait_whose_end_is_missing_adds_to_no_time(flags):
    plan = Locks()
    plan.end(1)
    plan.begin(2, flags=flags)
    plan.wait(5000, 3, flags=flags)
    assert rows(plan, "contended total_ns avg_ns") == [(2, 3, 3)]


@pytest.mark.parametrize("told", [4000, 6000])
def test_lost_events_are_stated_and_never_become_a_long_wait(told):
    """CPU 1 loses the end of one wait and the beginning of the next, and tells of it before or after that one ends."""
    plan = Locks()
    plan.wait(1, 2, 11, cpu=1)
    plan.begin(10)
    plan.wait(4500, 1, 12, flags=SPIN)
    plan.end(5000)
    plan.lose(told, 1, 2)
    assert rows(plan, "tid total_ns", "-t") == [(11, 2), (12, 1)]
    assert rows(plan, "lost untimed") == [(2, 1)]
    assert "leave out 1 wait " in stint("lock", "contention", *plan.arguments()).stderr


def test_no_wait_of_a_long_recording_is_dropped():
    plan = Locks(FIELDS)
    plan.wait(1, 0.5)
    plan.records += plan.records[-2:] * 140000
    # Records with equal times are taken in the order of the file.
    plan.records = [record.replace(plan.words(round(1.5 * MS)), plan.words(MS)) for record in plan.records]
    plan.wait(2, 7)
    assert rows(plan, "contended total_ns", "-t") == [(140002, 7)]


def test_a_name_stays_text():
    plan = Locks()
    plan.comm("=a,b\x1b", 10)
    plan.wait(1, 1)
    assert stint("lock", "contention", *plan.arguments(), "-t").stdout.endswith("   =a,b\\x1b\n")
    assert stint("lock", "contention", *plan.arguments(), "-tx,").stdout.endswith(", 10, '=a.b\\x1b\n")


@pytest.mark.parametrize("flags, said", [
    ("-t -l", "not both"), ("-Y futex", "no type of lock 'futex'"), ("-k acquired", "no key 'acquired'"),
    ("-x :", "columns apart"), ("-t -x , --json", "Give -x or --json"),
    ("-b", "both a recording and"), ("", "no call chains")])
def test_what_cannot_be_done_is_refused(flags, said):
    assert said in refusal("lock", "contention", *Locks(FIELDS).arguments(), *flags.split())


def test_a_recording_of_something_else_is_refused():
    assert "stint lock record" in refusal("lock", "contention", "-i", CASES / "tracepoints" / "sched.data")


def perf_table(*arguments):
    said = run(need("perf7"), "lock", "contention", *arguments).stderr
    return re.sub(r"^(?! |\d|#|$).*\n", "", said, flags=re.M)


def test_the_text_is_perfs():
    chance, plan = random.Random(1), Locks()
    types = [0, SPIN, SPIN | READ, WRITE, REAL_TIME, REAL_TIME | READ, PER_CPU | WRITE, MUTEX, READ | WRITE]
    stacks = "alpha,beta,gamma,alpha beta,alpha gamma,beta gamma,alpha beta gamma,delta,delta alpha".split(",")
    for step in range(60):
        kind = step % len(types)
        plan.wait(step * 1e7, 10 ** chance.uniform(-5, kind - 1.1), chance.randrange(10, 14), 0x1000 * kind or BIG_LOCK,
                  types[kind], "_raw_spin_lock " + stacks[kind])
    for flags in ["", "-t", "-l", "-x ,", "-x ; -l", "-x , -t -k wait_min", "-q -E 2",
                  "-F wait_min,contended -k avg_wait", "-Y rwlock,pcpu-sem:W,semaphore", "-L big_lock,2000 -t",
                  "-S bet -l"]:
        arguments = *plan.arguments(), "--stack-skip", "0", *flags.split()
        assert stint("lock", "contention", *arguments).stdout == perf_table(*arguments), flags


def test_times_are_rounded_as_in_perf():
    plan = Locks()
    for step in range(600):
        plan.wait(step * 1e7, (step * 70 + 1005) * 1000 ** (step % 3) / MS, lock=0x1000 + step)
    assert stint("lock", "contention", *plan.arguments(), "-l").stdout == perf_table(*plan.arguments(), "-l")


def test_perf_finds_the_same_waits_in_our_recording():
    for flags in ["-l"], ["-l", "-x,", "-F", "contended,wait_min,wait_max,avg_wait"]:
        ours = stint("lock", "contention", "-i", OURS, *flags).stdout
        assert "rwsem" in ours and ours == perf_table("-i", OURS, *flags)


def sums_by_caller(table):
    """perf splits a caller's row by the user's frames, and joins its types."""
    sums = {}
    for count, total, longest, caller in re.findall(r"^(\d+), (\d+), (\d+), [^,]+, (\S+)$", table, re.M):
        before = sums.get(caller, (0, 0, 0))
        sums[caller] = before[0] + int(count), before[1] + int(total), max(before[2], int(longest))
    assert sums, table
    return sums


@pytest.mark.vm
def test_record_sees_threads_queue_for_their_address_space():
    run("gcc", "-O1", "-pthread", "-o", "contend", PROGRAMS / "contend.c")
    stint("lock", "record", "-N", "./contend", "40")
    ours = stint("lock", "contention").stdout
    assert re.search(r"rwsem:W +(vm_mmap_pgoff|__vm_munmap)\+0x", ours), ours
    flags = "--stack-skip", "0", "-x,", "-F", "contended,wait_total,wait_max"
    assert sums_by_caller(stint("lock", "contention", *flags).stdout) == sums_by_caller(perf_table(*flags))


def test_output_writes_the_table_to_a_file_as_in_perf():
    arguments = [*three_sites().arguments(), "--stack-skip", "0", "-x,", "-F", "contended,wait_total,wait_max"]
    assert not stint("lock", "--output", "ours", "contention", *arguments).stdout
    assert Path("ours").read_text() == stint("lock", "contention", *arguments).stdout
    run(need("perf7"), "lock", "contention", "--output", "theirs", *arguments)
    assert Path("ours").read_text() == Path("theirs").read_text()
    assert "perf.data" in refusal("lock", "contention", *arguments, "--output", "perf.data")


@pytest.mark.vm
def test_the_machine_is_watched_without_a_file():
    table = stint("lock", "con", "-ab", "-M", "100", "-l", "--", "touch", "ran").stdout
    assert table.split()[:3] == ["contended", "total", "wait"] and os.listdir() == ["ran"]


@pytest.mark.vm
def test_one_cgroup_is_watched_alone():
    run("gcc", "-O1", "-pthread", "-o", "insider", PROGRAMS / "contend.c")
    os.link("insider", "outsider")
    group = Path("/sys/fs/cgroup/stint-locks")
    group.mkdir()
    (group.parent / "cgroup.subtree_control").write_text("+pids")
    both = f"./outsider 40; echo 0 >{group}/cgroup.procs && exec ./insider 40"
    table = stint("lock", "contention", "-t", "-G", group.name, "--", "sh", "-c", both).stdout
    group.rmdir()
    assert "insider" in table and "outsider" not in table, table
