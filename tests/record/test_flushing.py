"""When record writes, when it begins a new file at an event, and --group."""

import os
import time
from pathlib import Path

import pytest

from harness import STINT, need, need_root, refusal, run, stint
from processes import ask, finish, serving, wait_until
from record.support import CLOCK, Recording


def dumps():
    return sorted(Path().glob("perf.data.2*"))


@pytest.mark.parametrize("recorder", ["stint", "perf7"])
def test_an_event_begins_a_new_file_and_is_not_recorded(subject, marks, recorder):
    if recorder != "stint":
        need_root()
    program = STINT if recorder == "stint" else need(recorder)
    flags = ("record", "-N", "-o", "perf.data", *CLOCK, "--switch-output-event", marks[1])
    with serving(program, *flags, subject, "serve") as process:
        ask(process, "b")
        assert not dumps()
        ask(process, "m")
        # perf misses an event that comes before it is ready.
        wait_until(lambda: dumps() or recorder != "stint" and ask(process, "m"))
        if recorder == "stint":
            finish(process)
            assert len(dumps()) >= 2
    assert "mem:" not in stint("evlist", "-i", dumps()[0]).stdout


def test_a_counter_cannot_switch_files_at_each_count():
    said = refusal("record", *CLOCK, "--switch-output-event=duration_time", "true")
    assert "cannot switch at each duration_time" in said


@pytest.mark.parametrize("flags", [[], ["--threads"]])
def test_samples_wait_until_there_are_enough_and_none_is_lost(subject, marks, flags):
    # On one CPU, the last mapping comes after all else that could make the recorder write.
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    with serving(*pinned, STINT, "record", "-N", *marks, *flags, "--mmap-flush", "1M", subject, "serve") as process:
        wait_until(lambda: flags or os.path.exists("perf.data") and Recording().mappings("/libc.so.6"))
        ask(process, "mmm")
        time.sleep(0.25)
        assert flags or not Recording().samples()
        assert "(300 samples)" in finish(process)
    assert len(stint("script", "-F", "ip").stdout.split()) == 300


def test_the_samples_that_still_wait_at_the_end_are_written_as_by_perf(subject, marks):
    for program in STINT, need("perf7"):
        run(program, "record", "-N", "-o", "perf.data", *marks, "--mmap-flush", "16K", subject, "marks", "300")
        assert len(stint("script", "-F", "ip").stdout.split()) == 300


def test_stacks_that_are_unwound_at_once_cannot_wait():
    assert "does not work with" in refusal("record", *CLOCK, "--mmap-flush=4096", "--call-graph", "auto", "true")


def test_group_makes_the_group_that_perf_makes():
    flags = ("record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "-e", "page-faults:u", "--group", "true")
    stint(*flags)
    ours = stint("evlist", "-g").stdout
    assert ours == "{cpu-clock:u,page-faults:u}\n"
    # perf 7 has dropped the flag.
    if "--group" in run(need("perf"), "record", "--list-opts", status=None).stdout.split():
        os.remove("perf.data")
        run("perf", *flags)
        assert stint("evlist", "-g").stdout == ours
