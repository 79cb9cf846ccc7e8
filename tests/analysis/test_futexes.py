"""A program's own locks, ranked by the time that was lost on them."""

import json
import os

import pytest

from harness import AS_NOBODY, PROGRAMS, STINT, need, refusal, run, stint
from reading import saved
from record.waiting import need_means
from stream.test_causes import BASE, build_id, counted_waits
from stream.test_views import MS
from synthetic import USER_FRAMES, example

FUNCTIONS = ["pthread_mutex_lock", "pthread_mutex_unlock", "pthread_cond_clockwait", "syscall", "update", "flush",
             "check_conditions", "adjoin", "unlocked_read", "LWLockAcquire", "pthread_barrier_wait"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("futexes") / "program"
    source = "int hot, warm, work_to_do, raw;\n" + "".join(f"void {name}(void) {{}}\n" for name in FUNCTIONS)
    run(need("gcc"), "-nostdlib", "-fno-builtin", "-shared", f"-Wl,--build-id=0x{build_id('program').hex()}",
        "-o", path, "-xc", "-", input=source)
    listed = map(str.split, run("nm", "--defined-only", path).stdout.splitlines())
    return path, {symbol: BASE + int(address, 16) for address, _, symbol in listed}


@pytest.fixture
def planted(program):
    path, at = program
    recording = counted_waits()
    recording.mmap(str(path), BASE + 0x1000, 0x1000, 0x1000, build_id=build_id("program"))
    unlock = [USER_FRAMES, at["pthread_mutex_unlock"], at["flush"]]
    waits = [("hot", "pthread_mutex_lock", 30, 101), ("hot", "pthread_mutex_lock", 20, 102),
             ("warm", "pthread_mutex_lock", 40, 101), ("work_to_do", "pthread_cond_clockwait", 900, 103),
             ("raw", "syscall", 500, 104)]
    for step, (futex, call, length, tid) in enumerate(waits, 1):
        time = step * 1000 * MS
        recording.cause(time, tid, ("thread", 100, 100, "flusher"), unlock, ("lock", at[futex], ""))
        recording.wait(time, length * MS, at[call], at["update"], tid=tid, weight=1)
    return saved(recording.as_pipe())


def rows(*arguments):
    lines = stint("lock", "contention", "--user", "--json", *arguments).stdout.splitlines()
    return [json.loads(line) for line in lines]


def futexes(found):
    return [row for row in found if "threads" in row]


def names(row):
    return [frame["function"] for frame in row["stack"]]


def test_locks_come_first_by_their_time_and_idle_waits_are_left_out(planted):
    found = rows("-i", planted)
    assert [(row["kind"], row["futex"], row["blocked_ns"], row["waits"], row["max_ns"], row["threads"])
            for row in futexes(found)] == [
        ("lock", "hot", 50 * MS, 2, 30 * MS, 2), ("lock", "warm", 40 * MS, 1, 40 * MS, 1),
        ("futex", "raw", 500 * MS, 1, 500 * MS, 1)]
    waiter, releaser = found[1:3]
    assert (names(waiter), waiter["blocked_ns"]) == (["pthread_mutex_lock", "update"], 50 * MS)
    assert (names(releaser), releaser["name"]) == (["pthread_mutex_unlock", "flush"], "flusher")
    assert "idled for 900.000 ms on 1 condition" in stint("lock", "futexes", "-i", planted).stdout
    assert futexes(rows("--all", "-i", planted))[-1]["futex"] == "work_to_do"


@pytest.mark.parametrize("caller, kind", [
    ("check_conditions", "futex"), ("adjoin", "futex"), ("unlocked_read", "futex"), ("LWLockAcquire", "lock"),
    ("pthread_barrier_wait", "condition"),
])
def test_only_a_whole_word_tells_what_a_futex_is_for(program, caller, kind):
    path, at = program
    recording = counted_waits()
    recording.mmap(str(path), BASE + 0x1000, 0x1000, 0x1000, build_id=build_id("program"))
    recording.cause(1000 * MS, 101, ("thread", 100, 100, "flusher"), [], ("lock", at["raw"], ""))
    recording.wait(1000 * MS, MS, at["syscall"], at[caller], tid=101, weight=1)
    assert [row["kind"] for row in futexes(rows("--all", "-i", saved(recording.as_pipe())))] == [kind]


def test_a_convoy_is_charged_to_the_thread_that_held_the_lock_and_not_to_those_that_passed_it_on(program):
    path, at = program
    recording = counted_waits()
    recording.mmap(str(path), BASE + 0x1000, 0x1000, 0x1000, build_id=build_id("program"))
    flusher, clerk = (("thread", 100, 100, "flusher"), "flush"), (("thread", 100, 101, "clerk"), "update")
    # The flusher has it from 1000 to 1100 ms, and then each clerk for 2 ms. One of them gives up, and waits again.
    waits = [(103, 1020, 1050, (("timer", 0, 0, ""), None)), (101, 1000, 1100, flusher), (102, 1010, 1102, clerk),
             (103, 1050, 1104, clerk)]
    for tid, start, end, (waker, caller) in waits:
        chain = [USER_FRAMES, at["pthread_mutex_unlock"], at[caller]] if caller else []
        recording.cause(end * MS, tid, waker, chain, ("lock", at["hot"], ""))
        recording.wait(end * MS, (end - start) * MS, at["pthread_mutex_lock"], at["update"], tid=tid, weight=1)
    holders = [row for row in rows("-i", saved(recording.as_pipe())) if row["row"] == "releaser"]
    assert [(row["name"], row["blocked_ns"] / MS) for row in holders] == [("flusher", 100 + 90 + 80), ("clerk", 2 + 4)]


def test_the_filters_and_the_limit_apply(planted):
    assert [row["futex"] for row in futexes(rows("--tid", "101", "-i", planted))] == ["warm", "hot"]
    assert [row["blocked_ns"] for row in futexes(rows("--time", "0.99,1.5", "-i", planted))] == [10 * MS]
    assert len(futexes(rows("-E", "1", "-i", planted))) == 1


def test_what_cannot_be_ranked_is_refused(planted):
    assert "--off-cpu" in refusal("lock", "contention", "--user", "-i", saved(example(), "plain.data"))
    assert "-i" in refusal("lock", "contention", "--user", "-i", planted, "--", "true")


def build_convoy():
    run(need("gcc"), "-O1", "-pthread", "-o", "convoy", PROGRAMS / "convoy.c")


def check_convoy(found):
    assert (found[0]["kind"], found[0]["futex"], found[0]["threads"]) == ("lock", "table_lock", 2)
    assert found[0]["blocked_ns"] >= 50 * MS and "look_up" in names(found[1])


def test_a_plain_user_finds_a_convoy_among_idle_threads():
    build_convoy()
    plain = AS_NOBODY if os.geteuid() == 0 else []
    text = run(*plain, STINT, "lock", "contention", "--user", "--json", "--", "./convoy").stdout
    check_convoy([json.loads(line) for line in text.splitlines()])


def test_root_also_learns_who_released_the_lock():
    need_means("bpf")
    build_convoy()
    found = rows("--", "./convoy")
    check_convoy(found)
    assert any("rebuild" in names(row) for row in found if "name" in row and row["futex"] == "table_lock")
