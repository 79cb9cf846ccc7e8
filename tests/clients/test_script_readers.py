"""What stackcollapse-perf.pl, inferno, speedscope and the Firefox Profiler need of `script`, and what trips them."""

import os
import re
from pathlib import Path

import pytest

from clients.text import HEADER, assert_25_75, samples, weights
from harness import CASES, run
from reading import saved
from synthetic import CALLCHAIN, IN_KERNEL, KERNEL_FRAMES, PLAIN, SECOND, USER_FRAMES, Recording


def test_a_sample_is_a_header_then_frames_from_the_leaf_then_an_empty_line(as_perf, sampled, known):
    found = samples(as_perf("script -i", sampled[True]).stdout)
    own = [frames for _, frames in found if frames[0]["symbol"] in ("first", "second")]
    assert len(own) > 50 and {frames[0]["module"] for frames in own} == {str(known)}
    assert sum(frames[1]["symbol"] == "main" for frames in own) > 0.95 * len(own)


def test_the_weight_is_the_period_because_nothing_follows_the_event(as_perf, sampled):
    found = samples(as_perf("script -i", sampled[True]).stdout)
    assert {header["period"] for header, _ in found} == {"1000000"}
    assert_25_75(weights(found, "first"), weights(found, "second"))


def test_speedscope_has_a_rising_time_for_each_sample_and_no_space_in_a_module(as_perf, sampled):
    found = samples(as_perf("script -i", sampled[True]).stdout)
    times = [float(header["time"]) for header, _ in found]
    assert times == sorted(times) and times[-1] - times[0] > 0.3
    assert not any(" " in frame["module"] for _, frames in found for frame in frames)


def test_the_pid_is_there_when_it_is_asked_for(as_perf):
    recording = Recording(PLAIN | CALLCHAIN)
    recording.sample(0x1000, SECOND, pid=100, tid=101, chain=[USER_FRAMES, 0x1000])
    saved(recording)
    assert samples(as_perf("script").stdout)[0].header.group("pid", "tid") == (None, "101")
    assert samples(as_perf("script -F +pid").stdout)[0].header.group("pid", "tid") == ("100", "101")


def test_firefox_knows_the_first_line_even_if_there_is_much_to_warn_of(as_perf, sampled):
    saved(Path(sampled[True]).read_bytes()[:20000])
    result = as_perf("script -F +pid")
    assert "warning" in result.stderr and HEADER.fullmatch(result.stdout.split("\n")[0]) and samples(result.stdout)
    text = as_perf("script -F +pid --header -i", sampled[True]).stdout
    assert text.startswith("# ========\n") and samples(text)


def test_waits_are_a_second_event_unless_a_view_makes_one_of_both(as_perf, known):
    as_perf("record --off-cpu -g -F 499", known, "late")
    assert len({header["event"] for header, _ in samples(as_perf("script").stdout)}) == 2
    found = samples(as_perf("script --view wall").stdout)
    assert len({header["event"] for header, _ in found}) == 1
    assert sum(int(header["period"]) for header, _ in found) >= 0.95 * 620 * 10**6


def test_kernel_frames_are_told_by_their_module(as_perf):
    found = samples(as_perf("script -F -trace -i", CASES / "offcpu/switches.data").stdout)
    modules = [frame["module"] for _, frames in found for frame in frames if frame[0].split()[0].startswith("ffffffff")]
    assert modules and set(modules) == {"[kernel.kallsyms]"}


def odd_names():
    """Commands, modules and symbols that trip one reader or another."""
    recording = Recording(PLAIN | CALLCHAIN)
    os.mkdir("tmp")
    for pid, name in enumerate(["a", "pool 7", "pool 7 x"], 100):
        Path(f"tmp/perf-{pid}.map").write_text("9000 100 Table::operator->\n")
        recording.comm(name, pid)
        recording.mmap("//anon", 0x9000, 0x1000, 0x9000, pid=pid)
        recording.mmap("/my folder/a (copy)[1].so", 0x1000, 0x1000, 0x1000, pid=pid)
        recording.sample(0x9010, pid * SECOND, pid, period=pid, chain=[USER_FRAMES, 0x9010, 0x1100])
    recording.sample(0xFFFF0000, 200 * SECOND, chain=[KERNEL_FRAMES, 0xFFFF0000], mode=IN_KERNEL)
    return saved(recording)


def test_odd_names_are_left_whole_and_jit_frames_have_their_maps_path(as_perf):
    *found, unknown = samples(as_perf("script --symfs . -i", odd_names()).stdout)
    assert [header["comm"] for header, _ in found] == ["a", "pool 7", "pool 7 x"]
    assert [frame.groups() for frame in found[0].frames] == [("Table::operator->", "/tmp/perf-100.map"),
                                                             ("[unknown]", "/my folder/a (copy)[1].so")]
    assert unknown.frames[0].groups() == ("[unknown]", "[unknown]")


@pytest.mark.plain
def test_odd_names_trip_a_reader_only_where_perfs_would(as_perf, perf):
    line = ["script", "--symfs", os.getcwd(), "-F", "comm,tid,time,period,ip,dso", "-i", odd_names()]
    ours, theirs = as_perf("", *line).stdout, run(perf, *line).stdout
    assert re.sub(" +", " ", ours) == re.sub(" +", " ", theirs)


def test_folded_stacks_are_the_way_round_those_readers(as_perf):
    text = as_perf("export --format folded --symfs . -i", odd_names()).stdout
    rows = [line.rsplit(" ", 1) for line in text.splitlines()]
    assert {(stack.split(";")[0], int(period)) for stack, period in rows if "Table::operator->" in stack} == {
        ("a", 100), ("pool 7", 101), ("pool 7 x", 102)}
