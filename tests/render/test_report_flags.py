"""The flags of report that choose callers, rows, widths and stretches of time, and its lists of threads."""

import re
from pathlib import Path

import pytest

from comparing import profile
from harness import need, refusal, run, stint
from reading import saved, words
from render.test_report import NAMES, address, calls, table  # noqa: F401
from scheduling import Traced
from synthetic import (
    BRANCHES, CALLCHAIN, CPU, ID, IN_KERNEL, KERNEL_FRAMES, PLAIN, SECOND, USER_FRAMES, Recording, with_stored_symbols,
)

FLAT = "--no-children -g none"


def perf7(*arguments):
    need("perf7")
    return run("perf7", *arguments).stdout


def both(flags):
    """What stint and perf print. perf pads a column for rows that it then hides."""
    arguments = ["report", "--stdio", *flags.split()]
    return table(stint(*arguments).stdout), table(perf7(*arguments))


def rows(text):
    return [line.split() for line in text.splitlines() if line.strip() and not line.startswith("#")]


@pytest.mark.parametrize("flags", [
    f"{FLAT} -p parse",
    f"{FLAT} -p parse|plan -s parent,sym",
    f"{FLAT} -p parse|plan -s parent -G",
    f"{FLAT} -p parse|plan -x -s sym",
    f"{FLAT} -p plan -x --percentage relative -s sym",
    f"{FLAT} -p plan -x -F overhead,sym",
    f"{FLAT} -p pl -H -s sym",
    f"{FLAT} -s parent",
    "--no-children -p ^rec -s sym",
    "--no-children --ignore-callees plan",
    "--no-children --ignore-callees parse|recurse -s sym",
    f"{FLAT} --ignore-callees plan -p parse",
    f"{FLAT} --symbol-filter la",
    f"{FLAT} --percentage relative la -q",
    "-g none la",
    f"{FLAT} -w 10,3,5,7",
    f"{FLAT} -w 0,0,30 -n",
    f"{FLAT} -w 10,3 -t,",
    f"{FLAT} -w 0,0,3 -S leaf",
    f"{FLAT} --ignore-vmlinux",
])
def test_the_table_is_perfs(calls, flags):  # noqa: F811
    ours, theirs = both(flags)
    assert ours == theirs


def test_with_children_the_outermost_parent_wins_as_in_perf(calls):  # noqa: F811
    ours, theirs = both("-g none -p parse|plan")
    assert sorted(rows(ours)) == sorted(rows(theirs))


def test_ignored_callees_are_gone_with_children_too(calls):  # noqa: F811
    """perf cuts the wrong end of the chains here, and gives main 22%."""
    found = words("report", "-g", "none", "-s", "sym", "--ignore-callees", "parse|recurse")
    assert {row[-1]: row[:2] for row in found} == {
        "main": ["100.00%", "0.00%"], "parse": ["64.00%", "64.00%"], "plan": ["21.70%", "4.70%"],
        "leaf": ["17.00%", "17.00%"], "recurse": ["13.90%", "13.90%"], "rare": ["0.40%", "0.40%"],
    }


@pytest.mark.parametrize("arguments, said", [
    ("report -p (", "is no regular expression"),
    ("report -w 3,x", "is not a list of widths"),
    ("report perf.data", "Name a recording with -i"),
    ("report plan leaf", "both 'plan' and 'leaf' are named"),
    ("report --branch-history", "Record with -b -g"),
    ("report --socket-filter 0", "does not say where its CPUs are"),
    ("report --ignore-vmlinux -k perf.data", "does not work with --vmlinux"),
    ("script --switch-on x", "has no event 'x' to switch at. It has cpu-clock"),
    ("diff -s parent perf.data perf.data", "only report and top have the key parent"),
])
def test_what_cannot_be_done_is_named(calls, arguments, said):  # noqa: F811
    assert said in refusal(*arguments.split())


def with_functions(fields=PLAIN):
    recording = Recording(fields)
    recording.comm("app")
    for name in NAMES:
        recording.function(name, address(name) - 0x10)
    return recording


def test_callers_cannot_be_matched_without_chains():
    recording = with_functions()
    recording.sample(address("leaf"), 1, mode=IN_KERNEL)
    saved(recording)
    assert "Record with -g" in refusal("report", "-p", "main")
    assert "Record with -g" in refusal("report", "--ignore-callees", "main")


def test_a_width_does_not_cut_a_letter_in_two():
    recording = Recording()
    recording.comm("añb")
    recording.sample(0x1000, 1)
    saved(recording)
    assert words("report", "-s", "comm", "-w", "0,2") == [["100.00%", "a"]]


def test_a_socket_hides_the_samples_of_the_others_as_in_perf():
    recording = with_functions(PLAIN | CPU)
    lists = recording.pack("I", 2) + b"".join(recording.string(cpus.ljust(63, "\0")) for cpus in ("0-1", "2-3"))
    recording.features[13] = lists * 2 + b"".join(recording.pack("II", cpu, cpu // 2) for cpu in range(4))
    for cpu, name in enumerate(NAMES[:4]):
        recording.sample(address(name), cpu + 1, period=cpu + 1, cpu=cpu, mode=IN_KERNEL)
    saved(recording)
    found = words("report", "-s", "sym", "--socket-filter", "1")
    assert found == [["40.00%", "[k]", "leaf"], ["30.00%", "[k]", "plan"]]
    assert "has no socket 2" in refusal("report", "--socket-filter", "2")
    # perf's own filter goes by whichever sample began a row, so its key is asked.
    assert ["70.00%", "001"] in rows(perf7("report", "--stdio", "-s", "socket"))


def test_branch_history_is_the_path_to_the_sample():
    recording = with_functions(PLAIN | CALLCHAIN | BRANCHES)
    recording.features[15] = b""
    leaf, plan, main = map(address, ("leaf", "plan", "main"))
    recording.sample(leaf, 1, chain=[KERNEL_FRAMES, leaf, plan, main], mode=IN_KERNEL,
                     branches=[(plan - 4, leaf - 16, False, 0, 0), (plan - 12, plan - 6, False, 0, 0)])
    saved(recording)

    def path(text):
        return re.findall(r"(\w+ \+\d+)", text)

    expected = ["leaf +16", "leaf +0", "plan +12", "plan +10", "plan +4", "main +16"]
    assert path(stint("report", "--branch-history").stdout) == expected
    # perf leaves out the sample's own place, which the row has, and cannot name the kernel's callers here.
    assert path(perf7("report", "--stdio", "--branch-history", "--no-children", "-g", "callee")) == expected[1:-1]


@pytest.fixture
def family():
    recording = Recording()
    recording.comm("app")
    recording.comm("helper", tid=101)
    recording.mmap("/nowhere/a", 0x1000, 0x2000, 0x3000)
    recording.mmap("/nowhere/b", 0x8000, 0x1000, build_id=b"x" * 20)
    recording.mmap("/nowhere/c", 0x1800, 0x800, time=1)
    recording.fork(200, 200, 100, 2)
    recording.fork(300, 300, 200, 3)
    recording.fork(100, 102, 100, 4)
    recording.comm("kid", 300, time=5)
    recording.mmap("/nowhere/d", 0x1400, 0x7000, pid=300, time=6)
    recording.fork(150, 150, 100, 7)
    recording.exit(150, 8)
    recording.sample(0x1000, 9 * SECOND)
    saved(recording)
    return recording


@pytest.mark.parametrize("flag", ["--tasks", "--mmaps"])
def test_the_tree_of_threads_is_perfs(family, flag):
    # perf calls every mapping shared.
    assert stint("report", flag).stdout == perf7("report", flag).replace(" r-xs ", " r-xp ")


def test_the_tree_keeps_both_users_of_a_tid_and_survives_a_loop(family):
    family.fork(150, 150, 300, 10 * SECOND)
    family.fork(100, 100, 300, 11 * SECOND)
    saved(family)
    found = [row[1:3] for row in words("report", "--tasks")]
    assert found == [line.split() for line in ("0 -1", "100 -1", "102 100", "150 100", "200 100", "300 200", "150 300",
                                               "101 -1")]


def test_the_counts_of_threads_are_summed_over_cpus_as_in_perf():
    recording = Recording(PLAIN | ID, read_format=4)
    recording.comm("app")
    recording.sample(0x1000, 1)
    for time, (tid, count) in enumerate([(10200, 7), (101, 123456789012), (10200, 5)], 2):
        recording.sideband(8, recording.pack("iiQQ", 100, tid, count, 1), 100, tid, time)
    saved(recording)
    expected = "# PID    TID     cpu-clock\n  100  10200            12\n  100    101  123456789012\n"
    assert stint("report", "-T").stdout.endswith(expected)
    raw = stint("report", "-T", "--pretty", "raw").stdout
    assert rows(raw)[-2:] == rows("100 10200 cpu-clock 0 12\n100 101 cpu-clock 0 123456789012")
    assert perf7("report", "--stdio", "-T").endswith(expected)
    # perf ends none of these lines.
    assert perf7("report", "--stdio", "-T", "--pretty", "raw").split()[-16:] == raw.split()[-16:]


@pytest.fixture
def switched():
    """Each letter is an event, a millisecond after the last."""
    recording = Traced({f"t:{name}": "int value" for name in "abx"})
    for ms, name in enumerate("xbxaxaxbxbaxb", 1):
        recording.fire(f"t:{name}", ms, ms % 2, 100 + (name == "x") * ms, ms)
    recording.records.reverse()
    saved(recording)


@pytest.mark.parametrize("flags, expected", [
    ("--switch-on t:a", "xaxbxbaxb"),
    ("--switch-on t:a --switch-off t:b", "xaxx"),
    ("--switch-on t:a --switch-off t:b --show-on-off-events", "axaxbaxb"),
])
def test_events_switch_samples_on_and_off_as_in_perf(switched, flags, expected):
    def events(text):
        return "".join(re.findall(r"t:(\w)", text))

    assert events(stint("script", "-F", "event", *flags.split()).stdout) == expected
    assert events(stint("trace", "-i", "perf.data", *flags.split()).stderr) == expected
    assert events(perf7("script", "-F", "event", *flags.split())) == expected
    ours, theirs = both(f"-n -s pid {flags}")
    assert rows(ours) == rows(theirs)


def test_without_an_event_to_switch_on_the_samples_end_for_good(switched):
    """As perf's manual says. perf itself only hides the event."""
    assert words("script", "-F", "event", "--switch-off", "t:a") == [["t:x:"], ["t:b:"], ["t:x:"]]


def test_a_group_is_ordered_by_the_chosen_event_as_in_perf():
    recording = Traced({"t:a": "int value", "t:b": "int value"})
    for ms, (name, tid) in enumerate(zip("aaabbbbbba", [1, 1, 2, 2, 2, 2, 3, 3, 1, 1]), 1):
        recording.fire(f"t:{name}", ms, 0, tid, 0)
    saved(recording)
    for index, order in enumerate(["123", "231", "123"]):
        ours, theirs = both(f"--group -s pid --group-sort-idx {index}")
        assert "".join(row[-1][0] for row in rows(ours)) == order and rows(ours) == rows(theirs)


@pytest.mark.parametrize("names, offsets", [
    ("f(int, char)", [0]),
    ("f(int,char),g()", [0, 2]),
    ("f", [0, 1]),
    ("_Z1fd", [1]),
    ("void h<int, long>(int), f(double)", [1, 3]),
    ("h<int, long>", [3]),
    ("A::operator<,A::operator>(int)", [4, 5]),
    ("f(int)", []),
])
def test_a_function_can_be_chosen_by_its_signature(names, offsets):
    mangled = ["_Z1fic", "_Z1fd", "_Z1gv", "_Z1hIilEvT_", "_ZN1AltEi", "_ZN1AgtEi"]
    symbols = [(0x100 * index, 0x100, name) for index, name in enumerate(mangled)]
    recording = with_stored_symbols("simpleperf", "/nowhere/a.so", 2, 0, 0, symbols)
    recording.mmap("/nowhere/a.so", 0x70000, 0x1000)
    for index in range(len(mangled)):
        recording.sample(0x70000 + 0x100 * index, index + 1, period=index + 1)
    saved(recording)
    expected = [[str(index + 1)] for index in offsets]
    assert words("script", "-F", "period", "-S", names) == expected
    assert sorted(row[:1] for row in words("report", "-F", "period,sym", "-S", names)) == expected


def test_a_signature_chooses_what_it_chooses_for_perf():
    need("g++")
    Path("a.cc").write_text("void f(int) {} void f(double) {} int main() {}\n")
    run("g++", "-no-pie", f"-Wl,--build-id=0x{'ab' * 20}", "-o", "a", "a.cc")
    starts = {name: int(start, 16) for start, name in re.findall(r"(\w+) T (_Z\w+)", run("nm", "a").stdout)}
    recording = Recording(PLAIN | CALLCHAIN)
    recording.mmap(str(Path("a").resolve()), 0x400000, 0x10000, build_id=b"\xab" * 20)
    for period, name in enumerate(["_Z1fi", "_Z1fd"], 1):
        recording.sample(starts[name], period, period=period, chain=[USER_FRAMES, starts[name]])
    saved(recording)
    ours, theirs = both(f"{FLAT} -s comm,sym -S f(double)")
    assert rows(ours) == rows(theirs) == [["66.67%", ":100"]]


def test_the_kernels_names_are_demangled_on_request():
    recording = Recording()
    recording.function("_ZN6kernel4workEv", 0xFFFF0000)
    recording.sample(0xFFFF0010, 1, mode=IN_KERNEL)
    saved(recording)
    assert words("report", "-s", "sym")[0][-1] == "_ZN6kernel4workEv"
    assert words("report", "-s", "sym", "--demangle-kernel")[0][-1] == "kernel::work"


@pytest.mark.parametrize("keys", ["overhead,sym", "sym,overhead", "overhead_children,sym"])
def test_a_share_among_the_keys_is_the_only_one_as_in_perf(calls, keys):  # noqa: F811
    ours, theirs = both(f"-g none -s {keys}")
    assert rows(ours)[:4] == rows(theirs)[:4] and ours.split("....")[0] == theirs.split("....")[0]


def test_a_baseline_alone_keeps_the_rows_that_have_a_match_as_in_perf():
    profile("a.data", {"main hot": 60, "main gone": 20, "main small": 20})
    profile("b.data", {"main hot": 40, "main new": 30, "main small": 30})

    def shares(text):
        return sorted((row[-1], row[0], row[1].rstrip("*")) for row in rows(text))

    expected = [("hot", "75.00%", "-20.00%"), ("small", "25.00%", "+10.00%")]
    assert shares(stint("diff", "-b", "a.data", "b.data").stdout) == expected
    assert shares(perf7("diff", "-b", "a.data", "b.data")) == expected


def test_the_header_of_a_pipe_has_a_date():
    header = stint("report", "--header-only", "-i", "-", input=with_functions().as_pipe(), text=False).stdout
    assert re.search(rb"# captured on    : \w{3} \w{3} ", header)
