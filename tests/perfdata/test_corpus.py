"""Real recordings from other machines and tools, against counts that a separate walker made."""

import pytest

from harness import CASES, PUBLIC, stint
from reading import EVERY_RECORDING, corpus, public, sample_count, words

#: Their samples read a group, so each stands for one line a counter.
GROUP_READERS = {"perf.data.PerfFormatLost", "perf_with_add_counter.data"}


@pytest.mark.parametrize("case", EVERY_RECORDING)
def test_every_recording_opens_with_all_its_samples(case):
    assert sample_count(stint("report", "--stats", "-i", case["path"]).stdout) == int(case["samples"])
    for command in (["report", "--stdio"], ["script"]):
        lines = words(*command, "-i", case["path"])
        lists_counts = bool(lines) and lines[0][:3] == ["CPU", "THREAD", "VAL"]
        assert lists_counts == (command == ["script"] and case["path"].name.startswith("stat-"))
        assert bool(lines and not lists_counts) == bool(int(case["samples"]))


@pytest.mark.parametrize("case", corpus(PUBLIC))
def test_periods_add_up(case):
    lines = words("script", "-F", "tid,time,period", "-G", "-i", case["path"])
    expected = case["script_period_sum" if case["path"].name in GROUP_READERS else "period_sum"]
    assert sum(int(line[-1]) for line in lines) == int(expected)
    assert len(words("evlist", "-i", case["path"])) == int(case["attrs"])


@pytest.mark.parametrize(
    "name, said",
    [
        ("attr256-nonzero", "256-byte attr"),
        ("sample-bit40", "sample_type bit 40"),
        ("record-type60", "type 60"),
        ("record-type200", "type 200"),
        ("feature-bit200", "feature 200"),
    ],
)
def test_what_comes_from_the_future_is_skipped_with_one_note(name, said):
    fields = ["-F", "comm,tid,time,period,ip"]
    result = stint("script", *fields, "-i", CASES / "abi" / f"{name}.data")
    assert result.stdout == stint("script", *fields, "-i", CASES / "abi/plain.data").stdout
    assert said in result.stderr and len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("name", ["pipe-perf6", "pipe-perf7", "zstd-perf6", "zstd-perf7"])
def test_standard_input_gives_what_the_file_does(name):
    path = CASES / "formats" / f"{name}.data"
    arguments = ["script", "-F", "comm,time,ip,dso", "-i"]
    assert (
        stint(*arguments, "-", input=path.read_bytes(), text=False).stdout == stint(*arguments, path, text=False).stdout
    )


def test_a_hardware_trace_is_skipped_with_a_note():
    assert "AUX" in stint("report", "--stats", "-i", public("quipper/perf.data.intel_pt-4.14")).stderr


def test_the_dialects_give_their_headers_and_event_names():
    header = stint("report", "--header-only", "-i", public("chromiumos/perf.data.piped.powerpc")).stdout
    assert "# arch : ppc64\n" in header and "name = cycles" in header
    path = public("simpleperf/perf_with_tracepoint_event.data")
    assert words("evlist", "-i", path) == [["sched:sched_switch"], ["cpu-cycles"]]
    assert "prev_comm=" in stint("script", "-i", path).stdout
    split = public("simpleperf/perf_with_big_trace_data.data")
    assert words("evlist", "--trace-fields", "-i", split)[0][1:] == ["trace_fields:", "name,val"]


def test_registers_are_named_for_the_recordings_architecture():
    line = stint("script", "-F", "uregs", "-i", public("simpleperf/perf_with_arm_regs.data")).stdout
    assert " x0:0x" in line and " pc:0x" in line and "AX" not in line
