"""--call-graph auto with --threads, and with many rings."""

import os
from collections import Counter

import pytest

from harness import BUILD, STINT, run, stint
from processes import started, wait_until
from record.support import quiet_output
from unwind.support import CLOCK, ROOT, assert_callers, frames, frames_in, record, stacks

pytestmark = pytest.mark.parallel

REPLAY = BUILD / "tests" / "record" / "replay-rings"
PYTHON_WORK = """import time
def burn():
    end = time.process_time() + 0.25
    while time.process_time() < end: sum(range(1000))
burn()"""


@pytest.mark.parametrize("flags", ["--threads", "--threads=package -z"])
def test_a_directory_has_whole_stacks_for_perf_too(build, perf, flags):
    record(build(), "plain", flags=flags.split())
    assert sorted(os.listdir("perf.data")) == ["data", "data.0"]
    assert_callers(["mid", *ROOT], stacks())
    theirs = frames_in(quiet_output(perf, "script", "--no-inline", "-F", "ip,sym,dso"))
    assert [len(sample) for sample in theirs] == [len(sample) for sample in frames()]


def test_a_directory_can_be_read_while_it_grows_and_after_a_kill(build):
    def has_whole_stack():
        return "_start" in stint("script", "-F", "ip,sym", status=None).stdout

    with started(STINT, "record", "-N", *CLOCK, "--threads", "-z", "--call-graph", "auto", "sh", "-c",
                 f"{build()} plain 50; read line") as recorder:
        wait_until(has_whole_stack)
        recorder.kill()
        recorder.wait()
    assert has_whole_stack() and "did not finish" in stint("report").stderr


def test_python_keeps_its_frames():
    stint("record", *CLOCK, "--threads", "--call-graph", "auto", "/usr/bin/python3", "-c", PYTHON_WORK)
    assert ";<module>;burn" in stint("export", "--format", "folded", "-o", "-", status=None).stdout


def addresses(path):
    return [tuple(address for address, _, _ in sample) for sample in frames("-i", path)]


def check_replay(*layout):
    """Leaves perf.data with each sample once, as one thread unwound it from one ring."""
    run(REPLAY, "copies", "perf.data", 1, 10000, len(addresses("copies")))
    alone, count = addresses("perf.data"), 128 * 40
    assert f"samples {count} " in run(REPLAY, "copies", "many", 128, 1000, 40, *layout).stdout
    assert Counter(addresses("many")) == Counter(alone[at % len(alone)] for at in range(count))


@pytest.mark.parametrize("layout", [[], ["cpu"], ["0-63/0:64-127/1"]])
def test_128_rings_give_the_stacks_that_one_gives(build, layout):
    record(build(), "deep", 5, graph="dwarf,4096", flags=["-o", "copies"])
    check_replay(*layout)
    assert_callers(["descend"] * 5 + ROOT, stacks())


def test_so_they_do_where_the_samples_of_a_runtime_are_left_to_one_thread():
    stint("record", *CLOCK, "--call-graph", "dwarf,4096", "-o", "copies", "/usr/bin/python3", "-c", "import json")
    check_replay("cpu")
