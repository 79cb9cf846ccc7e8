"""Each sample is named by what was true when it was taken, in whatever order the records are stored."""

import random
from collections import Counter

import pytest

from harness import CASES, stint
from reading import public, saved, words
from synthetic import (
    CALLCHAIN,
    DEFER_CALLCHAIN,
    DEFERRED_FRAMES,
    IN_KERNEL,
    IP,
    KERNEL_FRAMES,
    PERIOD,
    PLAIN,
    SAMPLE_ID_ALL,
    SECOND,
    TID,
    Recording,
)


def script(recording, fields, *more):
    return words("script", "-F", fields, *more, "-i", saved(recording))


def test_a_change_that_is_stored_a_round_late_still_comes_first():
    recording = Recording()
    recording.comm("before")
    recording.sample(0x1000, 30)
    recording.sample(0x1000, 10)
    recording.round()
    recording.comm("after", time=20)
    recording.mmap("/late", 0x1000, 0x1000, time=20)
    recording.round()
    assert script(recording, "comm,ip,dso") == [["before", "1000", "([unknown])"], ["after", "1000", "(/late)"]]


def test_a_child_keeps_the_mappings_that_it_was_born_with():
    recording = Recording()
    recording.comm("parent")
    recording.mmap("/old", 0x1000, 0x3000)
    recording.fork(200, 200, 100, time=10)
    recording.fork(100, 101, 100, time=10)
    recording.mmap("/new", 0x2000, 0x1000, time=20)
    for time, (pid, tid, address) in enumerate([(200, 200, 0x2000), (100, 101, 0x2000), (100, 102, 0x3008)], 30):
        recording.sample(address, time, pid, tid)
    assert script(recording, "comm,ip,dso,dsoff") == [
        ["parent", "2000", "(/old+0x1000)"],
        ["parent", "2000", "(/new+0x0)"],
        [":102", "3008", "(/old+0x2008)"],
    ]


def test_a_kernel_function_names_its_addresses_only_while_it_is_loaded():
    recording = Recording()
    recording.function("first", 0xFFFF0000, time=10)
    recording.function("first", 0xFFFF0000, time=20, gone=True)
    recording.function("second", 0xFFFF0000, time=30)
    for time in (5, 15, 25, 35):
        recording.sample(0xFFFF0000, time, mode=IN_KERNEL)
    assert [line[1] for line in script(recording, "ip,sym")] == ["[unknown]", "first", "[unknown]", "second"]


def test_without_times_the_order_of_the_file_decides():
    recording = Recording(IP | TID | PERIOD, flags=())
    for name in ("one", "two"):
        recording.add(3, recording.pack("ii8s", 100, 100, name.encode()))
        recording.sample(0x1000, 0)
    assert script(recording, "comm") == [["one"], ["two"]]


def test_deferred_user_frames_join_the_samples_that_waited_for_them():
    recording = Recording(PLAIN | CALLCHAIN, flags=(SAMPLE_ID_ALL, DEFER_CALLCHAIN))
    for number, cookie in enumerate((7, 8, 9), 1):
        chain = [KERNEL_FRAMES, 0xFFFF0000, DEFERRED_FRAMES, cookie]
        recording.sample(0xFFFF0000, number, tid=100 if cookie < 9 else 101, period=number, chain=chain, mode=IN_KERNEL)
    recording.sideband(22, recording.words(8, 2, 0xA, 0xB), 100, 100, 10)
    assert script(recording, "period,ip") == [
        ["1"],
        ["ffff0000"],
        ["2"],
        ["ffff0000"],
        ["a"],
        ["b"],
        ["3"],
        ["ffff0000"],
    ]


def pass_time(recording, start):
    """Six seconds of another thread, which one worker takes in several windows and many take in one."""
    for step in range(60):
        time = start + step * SECOND // 10
        recording.comm("other", 7, time=time)
        recording.sample(0x1000, time, 7)
        recording.records[-1] *= 1100
        recording.round()


@pytest.mark.parallel
@pytest.mark.parametrize("workers", [1, 16])
def test_a_thread_is_unknown_two_seconds_after_its_exit_wherever_windows_end(workers):
    recording = Recording()
    for pid in (100, 200):
        recording.comm("gone", pid)
        recording.mmap("/old", 0x1000, 0x1000, pid=pid)
        recording.exit(pid, SECOND)
    recording.comm("other", 7, time=3 * SECOND)
    recording.sample(0x1000, 3 * SECOND + 1)
    pass_time(recording, 4 * SECOND)
    recording.mmap("/new", 0x2000, 0x1000, pid=200, time=10 * SECOND)
    for pid, address in (100, 0x1000), (200, 0x1000), (200, 0x2000):
        recording.sample(address, 11 * SECOND, pid)
    assert script(recording, "comm,ip,dso", "--tid", "100,200", "--workers", workers) == [
        ["gone", "1000", "(/old)"],
        [":100", "1000", "([unknown])"],
        [":200", "1000", "([unknown])"],
        [":200", "2000", "(/new)"],
    ]


@pytest.mark.parallel
@pytest.mark.parametrize("workers", [1, 16])
def test_a_sample_whose_deferred_frames_never_come_keeps_the_name_of_its_thread(workers):
    recording = Recording(PLAIN | CALLCHAIN, flags=(SAMPLE_ID_ALL, DEFER_CALLCHAIN))
    recording.comm("gone")
    recording.sample(0xFFFF0000, 1, chain=[KERNEL_FRAMES, 0xFFFF0000, DEFERRED_FRAMES, 1], mode=IN_KERNEL)
    recording.exit(100, 2)
    pass_time(recording, SECOND)
    assert script(recording, "comm", "--tid", 100, "--workers", workers) == [["gone"]]


@pytest.mark.parametrize(
    "name, sums",
    [
        ("leader-reads", {"cpu-clock": 396277629, "msr/tsc": 1026698312}),
        ("member-reads", {"cpu-clock": 396355251, "msr/tsc": 1027428804}),
    ],
)
def test_a_sample_that_reads_a_group_counts_for_each_member(name, sums):
    lines = words("script", "-F", "period,event", "-i", CASES / "groups" / f"{name}.data")
    assert len(lines) == 198
    assert {event: sum(int(period) for period, its in lines if its.startswith(event)) for event in sums} == sums


def test_a_group_whose_leader_has_no_samples_gets_a_report():
    path = CASES / "groups/member-samples.data"
    assert words("report", "-n", "-s", "comm", "-i", path) == [["0.00%", "100.00%", "0", "99", "known"]]
    assert words("report", "--no-group", "-n", "-s", "comm", "-i", path) == [["100.00%", "99", "known"]]


def test_a_guests_records_do_not_rename_the_hosts_tasks():
    report = ["report", "--machine-pid", "0", "-s", "comm,dso", "-n", "-i"]
    host, merged = (words(*report, CASES / "guest" / name) for name in ("host.data", "injected.data"))
    assert host == merged and sum(int(row[1]) for row in host) == 1614 + 130


def test_lost_and_throttled_samples_are_stated():
    result = stint("report", "-i", public("quipper/perf.data.lost_samples-4.4"))
    assert "# Total Lost Samples: 2\n" in result.stdout and "dropped 2 samples" in result.stderr
    assert (
        "throttled sampling 22 times" in stint("script", "-i", public("quipper/perf.data.piped.hw_and_sw-3.4")).stderr
    )


def test_lost_records_are_stated_and_shown():
    recording = Recording()
    recording.sample(0x1000, 1)
    recording.sideband(2, recording.words(1, 3), 100, 100, 2)
    result = stint("script", "-F", "tid", "--show-lost-events", "-i", saved(recording))
    assert result.stdout.splitlines()[1] == "    100 PERF_RECORD_LOST lost 3" and "dropped 3 records" in result.stderr


@pytest.fixture(scope="module")
def busy_machine():
    """Four rings of short processes that reuse pids and addresses, over many windows; and who each sample was."""
    rng, expected, time = random.Random(5), [], SECOND
    recording = Recording(PLAIN | CALLCHAIN)
    for index in range(40):
        recording.function(f"function{index}", 0xFFFF0000 + index * 0x100)
    alive = {}
    for _ in range(60):
        rings = [[] for _ in range(4)]
        for _ in range(1500):
            time, pid, before = time + 1_000_000, rng.randrange(200, 260), len(recording.records)
            if pid not in alive or rng.random() < 0.01:
                alive[pid] = f"job{rng.randrange(9)}", f"/file{rng.randrange(9)}"
                recording.fork(pid, pid, 1, time)
                recording.comm(alive[pid][0], pid, time=time)
                recording.mmap(alive[pid][1], 0x1000, 0x1000, pid=pid, time=time)
            elif rng.random() < 0.01:
                recording.exit(pid, time)
                del alive[pid]
            else:
                callers = [0xFFFF0000 + rng.randrange(4 + depth) * 0x100 for depth in range(rng.randrange(5))]
                address = 0x1000 + rng.randrange(8)
                recording.sample(
                    address, time, pid, period=rng.randrange(1, 4), chain=[address, KERNEL_FRAMES, *callers]
                )
                expected.append([alive[pid][0], f"{address:x}", f"({alive[pid][1]})"])
            rng.choice(rings).extend(recording.records[before:])
            del recording.records[before:]
        recording.records += [record for ring in rings for record in ring]
        recording.round()
    return recording, expected


@pytest.mark.parallel
def test_many_windows_of_interleaved_rings_come_out_in_order_and_rightly_named(busy_machine):
    recording, expected = busy_machine
    assert script(recording, "comm,ip,dso", "-G", "--workers", 4) == expected
    rows = words("report", "--no-children", "-g", "none", "-F", "sample,comm,dso", "--workers", 4)
    assert {(comm, f"(/{file})"): int(count) for count, comm, file in rows} == Counter(
        (comm, file) for comm, _, file in expected
    )


@pytest.mark.parallel
@pytest.mark.parametrize(
    "command", ["script", "report", "report -g fractal,20 -s pid,sym", "report --hierarchy -g folded"]
)
def test_output_is_the_same_with_one_worker_and_with_many(busy_machine, command):
    recording, _ = busy_machine
    one = stint(*command.split(), "--workers", 1, "-i", saved(recording), text=False)
    many = stint(*command.split(), "--workers", 7, text=False)
    piped = stint(*command.split(), "--workers", 3, "-i", "-", input=recording.as_pipe(), text=False)
    assert one.stdout == many.stdout == piped.stdout and one.stderr == many.stderr
