"""The share of samples without a name is weighed as the table beside it is."""

import os
import re

import pytest

from harness import stint
from reading import saved
from scheduling import Traced
from synthetic import IN_KERNEL, Recording


@pytest.mark.parametrize("flags, share", [
    ("", "60.00"), ("--comms one", "10.00"), ("--comms one --percentage relative", "20.00"), ("--dsos two", "50.00"),
])
def test_the_note_has_the_share_of_the_rows_without_a_name(flags, share):
    recording = Recording()
    recording.function("named", 0xFFFF0000)
    for pid, name, period in ((1, "one", 10), (2, "two", 50)):
        recording.comm(name, pid)
        recording.mmap(f"/nowhere/{name}", 0x1000, 0x1000, pid=pid)
        recording.sample(0x1000, 1, pid, period=period)
    for time in range(40):
        recording.sample(0xFFFF0000, 2 + time, 1, mode=IN_KERNEL)
    result = stint("report", "--stdio", "-i", saved(recording), *flags.split())
    assert f"{share}% of the samples have no function name" in result.stderr
    assert sum(map(float, re.findall(r"([\d.]+)%.* 0{16} *$", result.stdout, re.M))) == float(share)


def test_each_event_has_a_share_of_its_own():
    stint("record", "-e", "page-faults/period=1/u,minor-faults/period=3/u", "true")
    os.mkdir("empty")
    result = stint("report", "--stdio", "--symfs", "empty")
    assert re.findall(r"([\d.]+)% of the samples of (\S+)/period", result.stderr) == [
        ("100.00", "minor-faults"), ("100.00", "page-faults")]


@pytest.mark.parametrize("command, misses_names", [
    ("report", False), ("report --sort size", False), ("report --sort comm", False), ("diff --sort size", False),
    ("report --sort size,symbol", True), ("report --sort size --symbols grow", True), ("diff --sort symbol", True),
])
def test_only_a_table_of_functions_misses_their_names(folder, command, misses_names):
    recording = Traced({"heap:grow": "long size"})
    recording.fire("heap:grow", 1, 0, 100, 4096)
    for name in ("perf.data", "perf.data.old"):
        recording.save(folder / name)
    assert ("no function name" in stint(*command.split()).stderr) == misses_names


def test_a_share_of_losses_that_is_one_events_says_so(folder):
    recording = Traced({"heap:grow": "long size", "heap:shrink": "long size"})
    for number, (name, lost) in enumerate([("heap:grow", 1), ("heap:shrink", 3)], 1):
        recording.fire(name, number, 0, 100, 4096)
        recording.add(13, recording.words(lost) + recording.pack("iiQIIQ", 0, 0, 0, 0, 0, number))
    said = stint("script", "-i", recording.save(folder / "perf.data")).stderr
    assert "dropped 4 samples while recording (75.00% of the event that lost most)" in said
