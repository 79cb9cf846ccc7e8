"""`c2c report`, against perf and against planted sharing."""

import json
import random
import re

import pytest

from accesses import (
    FAR_CACHE, FAR_RAM, FILL_BUFFER, FIRST_FAR_BYTE, HEAP, HIT, HITM, IO, L1, L2, L3, LOAD, MISS, NO_LEVEL, PREFETCH,
    RAM, SNOOP_HIT, SNOOP_MODIFIED, STORE, UNCACHED, WRITE, Accesses, source,
)
from accesses import sharer_program  # noqa: F401
from harness import need, refusal, run, stint
from reading import saved
from synthetic import CALLCHAIN, IN_KERNEL, PLAIN, USER_FRAMES, example

LEFT, RIGHT = "count_left", "count_right_with_a_name_that_is_cut_short"
#: Those that perf counts once in a line's records.
COUNTED = [
    HITM, WRITE, source(LOAD, HIT | L2, SNOOP_MODIFIED), source(LOAD, HIT | L3, SNOOP_MODIFIED, locked=True),
    source(LOAD, HIT | FAR_CACHE, SNOOP_MODIFIED), source(LOAD, HIT | FAR_CACHE, SNOOP_HIT),
    source(LOAD, HIT | L1, blocked=2), source(LOAD, HIT | FILL_BUFFER, blocked=4), source(LOAD, HIT | L2),
    source(LOAD, HIT | L3), source(LOAD, HIT | L3, peer=True), source(LOAD, HIT | FAR_CACHE, peer=True),
    source(LOAD, HIT | RAM, SNOOP_HIT), source(LOAD, HIT | FAR_RAM), source(STORE, MISS | L1), source(STORE, NO_LEVEL),
]
UNCOUNTED = [source(LOAD, MISS | L3), source(LOAD, HIT | IO), source(LOAD, HIT | UNCACHED), source(PREFETCH, HIT | L1),
             source(STORE, HIT | UNCACHED)]


def rows(kind, *flags):
    found = map(json.loads, stint("c2c", "report", "--json", *flags).stdout.splitlines())
    return [row for row in found if row["row"] == kind]


def words(text):
    text = text[text.index("Trace Event"):]
    return [line.split() for line in text.splitlines() if line.strip() and "...." not in line]


def crowd(sharer, order="<"):
    chance, recording = random.Random(7), Accesses(sharer, order=order)
    lines = [recording.symbols["counters"], *(HEAP + 128 * n for n in range(3))]
    for _ in range(1500):
        line, tid = chance.choices(lines, [8, 4, 2, 1])[0], chance.choice([100, 101, 102])
        recording.access(chance.choice([LEFT, RIGHT, "main"]), line + chance.choice([0, 8, 40]), chance.choice(COUNTED),
                         weight=chance.randrange(30, 900), tid=tid, cpu=chance.randrange(4),
                         physical=FIRST_FAR_BYTE * (line == HEAP) + 0x1000)
    for times, kind in enumerate(UNCOUNTED, 1):
        recording.access(LEFT, HEAP + 0x1000, kind, times)
    recording.access(LEFT, 0, HITM, 2)
    recording.access(LEFT, 0, WRITE, 3)
    recording.access(LEFT, 0x999000000, WRITE, 4)
    return recording


@pytest.mark.parametrize("flags", [
    "", "--stats", "-d lcl --full-symbols", "-d rmt -N", "-d peer -N", "-NN -c tid,iaddr --no-source",
    "-c pid,dso --double-cl",
])
def test_the_tables_are_perfs(sharer, flags):
    crowd(sharer).save()
    theirs = run(need("perf7"), "c2c", "report", "--stdio", *flags.split()).stdout
    assert words(stint("c2c", "report", "--stdio", *flags.split()).stdout) == words(theirs)


def test_a_pipe_and_the_other_byte_order_give_the_same_report(sharer):
    crowd(sharer).save()
    expected = stint("c2c", "report", text=False).stdout
    assert stint("c2c", "report", "-i", "-", input=crowd(sharer).as_pipe(), text=False).stdout == expected
    crowd(sharer, ">").save()
    assert stint("c2c", "report", text=False).stdout == expected


@pytest.mark.parametrize("variable", ["counters", "zeroed"])
def test_the_screen_opens_with_the_line_its_offsets_and_the_code_on_both_sides(sharer, variable):
    recording = Accesses(sharer)
    line = recording.symbols[variable]
    for code, offset, tid, times in (LEFT, 0, 100, 30), (RIGHT, 8, 101, 20):
        recording.access(code, line + offset, HITM, times, tid=tid)
        recording.access(code, line + offset, WRITE, times + 1, tid=tid)
    recording.save()
    assert [line.split() for line in stint("c2c", "report").stdout.splitlines()[:4]] == [
        f"Cache line {line:#x} has 100.0% of the HITMs: false sharing".split(),
        "Offset HITMs Writes Threads Variable Code".split(),
        ["0x0", "30", "31", "1", f"{variable}+0x0", LEFT, "sharer.c:13"],
        ["0x8", "20", "21", "1", f"{variable}+0x8", RIGHT, "sharer.c:18"],
    ]


@pytest.mark.parametrize("verdict, plan", {
    "true sharing": [(0, HITM, 100), (0, WRITE, 101)],
    "false sharing": [(0, HITM, 100), (0, HITM, 102), (8, WRITE, 101)],
    "false and true sharing": [(0, HITM, 100), (8, HITM, 100), (8, WRITE, 101)],
    "no other thread's store was sampled": [(0, HITM, 100), (0, WRITE, 100)],
}.items())
def test_the_verdict_goes_by_where_other_threads_wrote(sharer, verdict, plan):
    recording = Accesses(sharer)
    for offset, kind, tid in plan:
        recording.access(LEFT, HEAP + offset, kind, 5, tid=tid)
    recording.save()
    assert [row["verdict"] for row in rows("verdict")] == [verdict]


def test_a_rare_writer_is_named_among_many_readers(sharer):
    recording = Accesses(sharer)
    for step in range(20):
        recording.access(recording.symbols["main"] + step, HEAP, HITM, 50, tid=101)
    recording.access(LEFT, HEAP + 8, WRITE)
    recording.save()
    assert LEFT in [row["function"] for row in rows("side")]


def test_processes_share_a_line_only_in_shared_memory_wherever_each_maps_it(sharer):
    recording = Accesses(sharer)
    recording.share(100, 0x10000000, inode=7)
    recording.share(200, 0x20000000, inode=7, offset=0x1000)
    recording.share(200, 0x10000000, inode=8)
    recording.fork(300, 300, 100, recording.time + 1)
    recording.time += 1
    for pid, address, times in (100, 0x10001040, 9), (200, 0x20000048, 8), (300, 0x10001050, 7), (200, 0x10001040, 6):
        recording.access(LEFT, address, HITM, times, pid=pid)
    for pid, times in (100, 2), (200, 1):
        recording.access(LEFT, recording.symbols["counters"], HITM, times, pid=pid)
        recording.access(0xFFFFFFFF81000000, 0xFFFF888000000040, HITM, times + 3, pid=pid, mode=IN_KERNEL)
    recording.save()
    assert [row["hitm"] for row in rows("line")] == [24, 9, 6, 2, 1]
    assert [(row["offset"], row["pid"]) for row in rows("offset", "-c", "pid")[:3]] == [
        ("0x0", 100), ("0x8", 200), ("0x10", 300)]
    # The first 9 samples are before that time, as are the mappings.
    assert rows("line", "--time", "0.000000014,")[0]["hitm"] == 15


def test_a_system_v_segment_is_not_the_shared_memory_whose_inode_is_its_id(sharer):
    recording = Accesses(sharer)
    recording.share(100, 0x10000000, inode=7)
    for pid in 100, 200:
        recording.share(pid, 0x20000000, inode=7, path="/SYSV00000000 (deleted)")
    for pid, address, times in (100, 0x10000000, 1), (100, 0x20000000, 2), (200, 0x20000000, 4):
        recording.access(LEFT, address, HITM, times, pid=pid)
    recording.save()
    assert [row["hitm"] for row in rows("line")] == [6, 1]


@pytest.mark.parametrize("column, kind", {
    "local_hitm": source(LOAD, 0, SNOOP_MODIFIED, number=11),
    "remote_hitm": source(LOAD, HIT, SNOOP_MODIFIED, number=4, remote=True),
    "remote_cache": source(LOAD, HIT, number=11, remote=True),
    "remote_dram": source(LOAD, HIT, number=13, remote=True),
    "local_dram": source(LOAD, NO_LEVEL, number=13),
    "l2": source(LOAD, HIT, number=2),
}.items())
def test_a_level_that_is_given_by_number_counts_in_one_column(sharer, column, kind):
    recording = Accesses(sharer)
    recording.access(LEFT, HEAP, kind, 3)
    recording.save()
    [row] = rows("line", "--show-all")
    assert {name for name, value in row.items() if value == 3} - {"hitm"} == {"records", "loads", column}


def test_slight_lines_are_left_out_as_perf_leaves_them_out(sharer):
    recording = Accesses(sharer)
    for step, times in enumerate([1997, 2, 1]):
        recording.access(LEFT, HEAP + 64 * step, HITM, times)
    recording.save()
    assert [row["hitm"] for row in rows("line")] == [1997, 2]
    assert [row["hitm"] for row in rows("line", "--show-all")] == [1997, 2, 1]
    theirs = run(need("perf7"), "c2c", "report", "--stdio").stdout
    assert words(stint("c2c", "report").stdout) == words(theirs.replace("-nan", "0.0"))


def test_callers_come_under_their_row(sharer):
    recording = Accesses(sharer, CALLCHAIN)
    for caller, times in ("main", 3), ("work", 1):
        chain = [USER_FRAMES, recording.symbols[LEFT], recording.symbols[caller] + 9]
        recording.access(LEFT, HEAP, HITM, times, chain=chain)
    recording.save()
    assert re.findall(r"(\S+)%  count_left <- (\w+)", stint("c2c", "report", "-g").stdout) == [
        ("75.00", "main"), ("25.00", "work")]
    assert not rows("callers", "-g", "none")


def test_a_recording_without_contention_or_accesses_says_so(sharer):
    recording = Accesses(sharer)
    recording.access(LEFT, HEAP, source(LOAD, HIT | L3, peer=True), 4)
    recording.save()
    assert stint("c2c", "report").stdout.startswith(
        "No cache line was contended: there are no HITMs among the 4 loads. Try -d peer.")
    assert "Record with `stint c2c record`" in refusal("c2c", "report", "-i", saved(example(fields=PLAIN)))


@pytest.mark.parametrize("flags, cause", [("-d all", "not tot"), ("-c sym", "not pid"), ("-g fractal", "one line")])
def test_a_bad_value_is_refused(flags, cause):
    assert cause in refusal("c2c", "report", *flags.split())
