"""The text of report: against stock perf, and against sums that are known."""

import re
from pathlib import Path

import pytest

from harness import CASES, need, refusal, run, stint
from reading import saved, words
from synthetic import (
    ADDR,
    BRANCHES,
    CALLCHAIN,
    CPU,
    DATA_SRC,
    IN_KERNEL,
    KERNEL_FRAMES,
    PLAIN,
    SECOND,
    WEIGHT,
    Recording,
)

NAMES = ["main", "parse", "plan", "leaf", "recurse", "rare"]
#: From the root. No two sums are equal, since perf orders such ties by where they are in its memory.
STACKS = [
    ("main parse leaf", 3000),
    ("main parse plan leaf", 2300),
    ("main parse plan", 1100),
    ("main plan leaf", 1700),
    ("main plan", 470),
    ("main recurse recurse recurse leaf", 1390),
    ("main rare", 40),
]


def address(name):
    return 0xFFFFFFFFC0000000 + 0x1000 * NAMES.index(name) + 0x10


@pytest.fixture
def calls():
    """A second for each stack; the first three on CPU 0 in one thread, the rest on CPU 1 in another."""
    recording = Recording(PLAIN | CALLCHAIN | CPU)
    recording.features[21] = recording.words(SECOND, 7 * SECOND)
    recording.comm("app")
    recording.comm("helper", tid=101)
    for name in NAMES:
        recording.function(name, address(name) - 0x10)
    for index, (stack, period) in enumerate(STACKS):
        chain = [address(name) for name in reversed(stack.split())]
        other = index >= 3
        recording.sample(
            chain[0], (index + 1) * SECOND, 100, 100 + other, period, other, [KERNEL_FRAMES, *chain], IN_KERNEL
        )
    return saved(recording)


def table(text):
    """Without perf's closing tip, and its faults: it tags kernel callers as user code, and a remainder as inlined."""
    return (
        re.sub(r"#\n# \((Tip|Cannot load).*\n#\n", "", text).replace("[.]", "[k]").replace("[...] (inlined)", "[...]")
    )


@pytest.mark.parametrize(
    "flags",
    [
        "-s sym",
        "-s dso,sym",
        "--no-children",
        "--no-children -s sym",
        "--no-children -G -s dso",
        "-g none -n",
        "-s dso,sym -g fractal",
        "--no-children -s dso -g fractal,30",
        "-s sym -g flat",
        "-s sym -g folded,period",
        "--no-children -s dso -g graph,12,count",
        "--no-children -g none -t , -n",
        "--no-children -g none --hierarchy -n",
        "--no-children -g none --hierarchy -n -t , -s comm,sym",
        "--no-children -g none -s pid,cpu,time",
        "--no-children -g none -F sym,period,overhead",
        "--no-children -g none --show-total-period --show-cpu-utilization",
        "-g none --comms helper",
        "--no-children -g none --symbols plan,rare --percentage relative",
        "--no-children --dsos leaf --cpu 1",
        "--no-children -g none --time 2,4.5",
        "--no-children --max-stack 2",
        "--no-children -g none -q",
        "--stats",
    ],
)
def test_the_text_is_perfs(calls, flags):
    arguments = ["report", "--stdio", "--no-inline", *flags.split()]
    assert table(stint(*arguments).stdout) == table(run(need("perf7"), *arguments).stdout)


def test_children_count_a_recursive_function_once(calls):
    assert words("report", "-g", "none", "-s", "sym") == [
        ["100.00%", "0.00%", "[k]", "main"],
        ["83.90%", "83.90%", "[k]", "leaf"],
        ["64.00%", "0.00%", "[k]", "parse"],
        ["55.70%", "15.70%", "[k]", "plan"],
        ["13.90%", "0.00%", "[k]", "recurse"],
        ["0.40%", "0.40%", "[k]", "rare"],
    ]


@pytest.mark.parametrize(
    "flags, rows",
    [
        ("-s tid", "64.00% 100:app 36.00% 101:helper"),
        ("-s tgid", "100.00% 100:app"),
        ("-s comm --tid 101", "36.00% helper"),
        ("-s comm --pid 100 --percent-limit 50", "64.00% app"),
        ("-s comm --pid 7", ""),
        ("-s comm --cpu 1", "100.00% helper"),
        ("-s sym --time 6.5,", "100.00% [k] rare"),
        ("-s comm --time 50%/1", "100.00% app"),
        ("-s time --time-quantum 4s", "64.00% 0.000000 36.00% 4.000000"),
    ],
)
def test_filters_and_keys_give_the_known_shares(calls, flags, rows):
    assert sum(words("report", "--no-children", "-g", "none", *flags.split()), []) == rows.split()


def test_a_list_of_names_is_read_as_people_save_it(calls):
    Path("names").write_bytes(b"\xef\xbb\xbf plan \r\n\r\nrare")
    assert [row[-1] for row in words("report", "--no-children", "-g", "none", "-s", "sym", "-S", "file://names")] == [
        "plan",
        "rare",
    ]


@pytest.mark.parametrize(
    "flags, said",
    [
        ("-s symbl", "Did you mean symbol?"),
        ("--gtk", "--gtk is not supported"),
        ("--childen", "Did you mean --children?"),
        ("-g sideways", "'sideways'"),
        ("--time 3,1", "--time"),
        ("-b", "Record with -b"),
        ("--mem-mode", "Record with -d"),
        ("--percent-limit 200", "from 0 to 100"),
        ("-s cycles", "need -b"),
        ("one stray", "'stray'"),
        ("--pid x", "--pid"),
    ],
)
def test_a_mistake_is_named(calls, flags, said):
    assert said in refusal("report", *flags.split())


def test_each_branch_counts_once():
    recording = Recording(PLAIN | BRANCHES)
    for name in NAMES:
        recording.function(name, address(name) - 0x10)
    call, back = (address("main"), address("leaf"), False, 3, 4), (address("leaf"), address("main"), True, 9, 6)
    recording.sample(address("leaf"), 1, period=1000, mode=IN_KERNEL, branches=[call, back, call, call])
    assert words("report", "-b", "-s", "symbol_from,symbol_to,mispredict,cycles", "-i", saved(recording)) == [
        ["75.00%", "[k]", "main", "[k]", "leaf", "N", "3"],
        ["25.00%", "[k]", "leaf", "[k]", "main", "Y", "9"],
    ]


def test_memory_accesses_weigh_what_they_cost():
    recording = Recording(PLAIN | ADDR | WEIGHT | DATA_SRC)
    recording.mmap("/data", 0x5000, 0x1000)
    first_level, memory = 0x142, 0x1042
    for time, (weight, source) in enumerate([(5, first_level), (5, first_level), (90, memory)], 1):
        recording.sample(0x1000, time, weight=weight, source=source, address=0x5008)
    assert words("report", "--mem-mode", "-s", "mem,weight,dso_daddr", "-i", saved(recording)) == [
        ["90.00%", "Local", "RAM", "hit", "90", "data"],
        ["10.00%", "L1", "hit", "10", "data"],
    ]


def test_tracepoints_are_told_apart_by_their_text():
    rows = words("report", "-n", "-i", CASES / "tracepoints/raw-syscalls.data")
    assert [row[1] for row in rows if row[2:] == ["NR", "3", "=", "-9"]] == ["7"]


def test_the_header_is_perfs(perf):
    arguments = ["report", "--header-only", "-i", CASES / "groups/leader-reads.data"]
    theirs = run(perf, *arguments).stdout.splitlines()
    ours = stint(*arguments).stdout.splitlines()
    # perf names a PMU by the reader's machine, and each version knows other features.
    differing = ("# event : name = msr", *(("# event :", "# missing") if perf == "perf" else ()))
    assert len(ours) > 25 and [line for line in ours if line not in theirs and not line.startswith(differing)] == []


def test_files_without_names_are_listed_only_past_one_percent():
    for unnamed, listed in ((1, False), (2, True)):
        recording = Recording()
        recording.mmap("/nowhere/program", 0x1000, 0x1000)
        recording.function("leaf", address("leaf"))
        for time in range(100):
            recording.sample(
                *((0x1000, time) if time < unnamed else (address("leaf"), time)), mode=2 if time < unnamed else 1
            )
        for command in ("report", "script"):
            assert ("2.00% in /nowhere/program: " in stint(command, "-i", saved(recording)).stderr) == listed


def test_group_puts_ungrouped_events_side_by_side(known):
    stint("record", "-e", "cpu-clock:u,page-faults:u", "-F", 200, known, "spin")
    arguments = ["report", "--stdio", "--group", "-s", "comm", "-n"]
    assert "of events 'cpu-clock:u, page-faults:u'" in stint(*arguments).stdout
    assert table(stint(*arguments).stdout) == table(run(need("perf7"), *arguments).stdout)


def test_a_list_may_mix_names_and_files_but_not_be_empty(calls):
    Path("list").write_text("".join(f"unused{number}\n" for number in range(50)) + "rare\nmain\n")
    rows = words("report", "--no-children", "-g", "none", "-s", "sym", "--symbols", "plan,file://list")
    assert rows == [["15.70%", "[k]", "plan"], ["0.40%", "[k]", "rare"]]
    assert "--comms: the list is empty" in refusal("report", "--comms", "")


@pytest.mark.parametrize("order", [1, -1])
def test_a_jit_function_whose_start_was_reused_keeps_its_own_samples(folder, order):
    (folder / "tmp").mkdir()
    (folder / "tmp/perf-100.map").write_text("1000 100 old\n1000 10 new\n")
    recording = Recording()
    recording.mmap("//anon", 0x1000, 0x1000)
    for time, (place, period) in enumerate([(0x1008, 3), (0x1080, 1)][::order], 1):
        recording.sample(place, time, period=period)
    rows = words("report", "-s", "sym", "--symfs", folder, "-i", saved(recording))
    assert rows == [["75.00%", "[.]", "new"], ["25.00%", "[.]", "old"]]


def test_comms_takes_globs_and_a_name_that_looks_like_one_still_matches_itself():
    recording = Recording()
    for tid, name in enumerate(["pool-1", "pool-22", "main", "[x]"], 100):
        recording.comm(name, tid=tid)
        recording.sample(0x1000, tid, tid=tid)
    Path("perf.data").write_bytes(recording.as_file())
    assert stint("script", "-F", "comm", "--comms", "pool-*").stdout.split() == ["pool-1", "pool-22"]
    assert stint("script", "-F", "comm", "--comms", "pool-?,[x],mai").stdout.split() == ["pool-1", "[x]"]
    # One glob is not one name, so the column stays.
    assert "pool-22" in stint("report", "--stdio", "--comms", "pool-*").stdout
    assert "pool-22" in stint("diff", "-s", "comm,dso", "--comms", "pool-*", "perf.data", "perf.data").stdout
