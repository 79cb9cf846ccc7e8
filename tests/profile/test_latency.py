"""Latency: a sample weighs its period over the number of threads that were running."""

import re
from pathlib import Path

import pytest

from harness import CASES, PROGRAMS, need, refusal, run, stint
from synthetic import CALLCHAIN, CPU, IN_KERNEL, KERNEL_FRAMES, PLAIN, SAMPLE_ID_ALL, Recording

CONTEXT_SWITCH, SWITCH_OUT, EXEC = 26, 1 << 13, 1 << 13
FUNCTIONS = {"main": 0xFFFF0000, "serial": 0xFFFF1000, "wide": 0xFFFF2000}
OURS = CASES / "formats" / "latency-stint.data"


def planted(story, fields=PLAIN | CALLCHAIN, period=1200, flags=(SAMPLE_ID_ALL, CONTEXT_SWITCH)):
    """Each word is what happens, and to which thread: a function is sampled in it, or it goes in, out and so on."""
    plan = Recording(fields, flags=flags)
    plan.comm("program")
    for name, start in FUNCTIONS.items():
        plan.function(name, start)
    for time, (what, number) in enumerate(re.findall(r"([a-z]+)(\d*)", story), 1):
        tid = 100 + int(number or 0)
        if what in FUNCTIONS:
            chain = [KERNEL_FRAMES, FUNCTIONS[what], FUNCTIONS["main"]]
            plan.sample(chain[1], time, tid=tid, period=period, chain=chain, mode=IN_KERNEL)
        elif what in ("in", "out"):
            plan.sideband(14, b"", 100, tid, time, SWITCH_OUT * (what == "out"))
        elif what == "fork":
            plan.fork(100, tid, 100, time)
        elif what == "exit":
            plan.sideband(4, plan.pack("iiiiQ", 100, 1, tid, 1, time), 100, tid, time)
        elif what == "exec":
            plan.sideband(3, plan.pack("ii8s", 100, 100, b"other"), 100, 100, time, EXEC)
        else:
            plan.sideband(2, plan.words(1, 1), 100, tid, time)
    Path("perf.data").write_bytes(plan.as_file())


def lines_of(text):
    """The titles and the rows. perf tags a kernel function that is only a caller as the user's."""
    return re.findall(r"^(?:[^#\n]|# .*(?:Latency|Over|Self)).*?(?= *$)", text.replace("[.]", "[k]"), re.M)


def table(*flags, tool=stint):
    text = tool("report", "--stdio", "-g", "none", *flags).stdout
    return [line.replace("[k]", "").split() for line in lines_of(text)]


def levels(story):
    planted(story)
    return [int(row[1]) for row in table("-q", "-F", "time,parallelism", "--time-quantum", "1ns", "--no-children")]


#: 3 samples alone, and 8 on four threads: 3 and 2 periods of elapsed time.
PHASES = "serial serial fork1 fork2 fork3 in1 in2 in3" + " wide wide1 wide2 wide3" * 2 + " exit1 exit2 out3 serial"


@pytest.mark.parametrize("period", [1, 1200, 2**44])
def test_latency_is_the_share_of_elapsed_time(period):
    planted(PHASES, period=period)
    assert table("--no-children", "-s", "sym") == [
        ["#", "Overhead", "Latency", "Symbol"], ["72.73%", "40.00%", "wide"], ["27.27%", "60.00%", "serial"]]
    assert table("--latency", "-s", "sym", "-q") == [
        ["100.00%", "100.00%", "0.00%", "0.00%", "main"], ["60.00%", "27.27%", "60.00%", "27.27%", "serial"],
        ["40.00%", "72.73%", "40.00%", "72.73%", "wide"]]


def test_parallelism_is_a_key_and_a_filter():
    planted(PHASES, PLAIN)
    assert table("-q", "-H", "-s", "latency,parallelism,sym") == [
        ["60.00%", "1"], ["60.00%", "serial"], ["40.00%", "4"], ["40.00%", "wide"]]
    assert table("-q", "-s", "sym", "--parallelism", "2-8") == [["72.73%", "40.00%", "wide"]]
    assert table("-q", "-s", "sym", "--parallelism=1", "--percentage=relative") == [["100.00%", "100.00%", "serial"]]
    assert table("-q", "-F", "sample,sym", "--parallelism", "1") == [["3", "serial"]]


@pytest.mark.parametrize("story, expected", [
    pytest.param("fork1 in1 wide1 out wide1", [2, 1], id="the first thread runs before its first sample"),
    pytest.param("wide wide1 wide2 out1 wide", [1, 2, 3, 2], id="threads ran when the recording began"),
    pytest.param("in in1 in2 wide lost wide wide1", [3, 1, 2], id="a switch was lost"),
    pytest.param("in1 exit exec wide", [1], id="a thread runs another program"),
])
def test_the_count_of_running_threads_does_not_drift(story, expected):
    assert levels(story) == expected


def test_in_a_recording_of_whole_cpus_it_is_the_busy_cpus():
    plan = Recording(PLAIN | CPU, flags=(SAMPLE_ID_ALL, CONTEXT_SWITCH))
    for time, (cpu, tid, leaves) in enumerate([(0, 7, False), (1, 8, False), (2, 0, False), (1, -1, True)], 1):
        plan.add(15, plan.pack("iiiiQII", 1, 1, tid, tid, 10 * time, cpu, 0), SWITCH_OUT * leaves)
        plan.sample(0x1000, 10 * time + 1, pid=7)
    Path("perf.data").write_bytes(plan.as_file())
    assert table("-q", "-F", "parallelism,sample") == [["1", "2"], ["2", "2"]]
    assert "Latency" not in table()[0]


@pytest.mark.parametrize("alone, shown", [(98, True), (99, False)])
def test_the_column_is_left_out_if_threads_hardly_ran_at_once(alone, shown):
    planted("serial " * alone + "in1 wide")
    assert ("Latency" in table()[0]) == shown and "Latency" in table("--latency")[0]


@pytest.mark.parametrize("flags", ["--latency", "-s latency", "-s parallelism", "-F latency,sym", "--parallelism 1"])
def test_a_recording_without_switches_is_refused(flags):
    planted("serial", flags=(SAMPLE_ID_ALL,))
    assert "Record with --latency" in refusal("report", *flags.split())


def test_what_makes_no_sense_is_refused():
    assert "at least 1" in refusal("report", "--parallelism", "0-2")
    assert "--view critical" in refusal("record", "--latency", "--off-cpu", "true")


def perf7(*arguments):
    return run(need("perf7"), *arguments)


@pytest.mark.parametrize("flags", [
    "-s sym", "-s sym --latency", "-s sym --no-children -n --latency", "-s latency,parallelism,sym --no-children",
    "-s overhead,sym --no-children", "-s parallelism --no-children -t ,", "-s sym --no-children --parallelism 4"])
def test_the_text_is_perfs(flags):
    planted(PHASES)
    ours, theirs = (lines_of(tool("report", "--stdio", "-g", "none", *flags.split()).stdout) for tool in (stint, perf7))
    assert len(ours) > 1 and ours == theirs


def test_perf_finds_the_same_latency_in_our_recording():
    flags = "-i", OURS, "--latency", "-s", "parallelism,pid", "-q"
    ours = table(*flags)
    assert {row[2] for row in ours} == {"1", "2"} and sorted(ours) == sorted(table(*flags, tool=perf7))


@pytest.mark.parallel
@pytest.mark.parametrize("recorder", [stint, perf7])
def test_both_tools_agree_on_what_either_records(recorder):
    run("gcc", "-O1", "-pthread", "-o", "contend", PROGRAMS / "contend.c")
    recorder("record", "--latency", "--no-bpf-event", "-N", "-o", "perf.data", "-e", "cpu-clock", "-c", "240000",
             "./contend", "500")
    flags = "--latency", "-s", "parallelism", "-n", "-q"
    assert table(*flags) == table(*flags, "--workers", "1") == table(*flags, tool=perf7) != []
