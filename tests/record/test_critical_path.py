"""--view critical, on real programs that measure the causes which are planted in them."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from harness import PROGRAMS, need, run, stint
from record.waiting import FIELDS, parse, record, wall_times


@cache
def build(folder):
    run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", folder / "critical", PROGRAMS / "critical.c")
    return folder / "critical"


@pytest.fixture
def program(session_folder):
    return build(session_folder)


def recorded(means, *command):
    """Return what the program told."""
    output = record(means, "-F", "1999", "--call-graph", "auto", *command).stdout
    return {name: int(number) for name, number in re.findall(r"^(\w+) (\d+)$", output, re.M)}


def path(*flags):
    """Its length, and its running time by function of the program."""
    samples = parse(stint("script", *FIELDS, "--view", "critical", *flags).stdout, "critical-time")
    running = Counter()
    for sample in samples:
        if sample.frames[0] not in ("[waiting]", "[preempted]"):
            names = [frame for frame in sample.frames if frame in ("planted", "lesser", "off_path")]
            running[names[0] if names else "the rest"] += sample.period
    return sum(sample.period for sample in samples), running


def check(truth, elapsed=None, flags=()):
    length, running = path(*flags)
    assert running.most_common(1)[0][0] == "planted" and "off_path" not in running, running
    for name in truth.keys() & {"planted", "lesser"}:
        assert running[name] == pytest.approx(truth[name], abs=0.05 * truth["planted"]), name
    assert length == pytest.approx(elapsed or max(wall_times().values()), rel=0.02)


def test_a_pipeline_s_slow_stage_is_on_the_path_and_a_hotter_thread_is_not(program):
    check(recorded("bpf", program, "pipeline"))


def test_a_convoy_waits_for_what_is_done_under_the_lock(program):
    check(recorded("bpf", program, "convoy"))


def test_the_path_follows_wake_ups_across_processes(program):
    check(recorded("bpf", program, "rally", 40, 3000))


def test_a_plain_user_gets_the_path_through_a_parallel_build(program):
    rules = f"all: aside second\nsecond: first\naside first second:\n\t@{program} $@\n"
    Path("Makefile").write_text(rules)
    check(recorded("poll", need("make"), "-j2"))


def test_one_slow_request_among_many_has_its_own_path(program):
    truth = recorded("bpf", program, "requests")
    span = ",".join(f"{truth[end] // 10**9}.{truth[end] % 10**9:09}" for end in ("from", "to"))
    check(truth, truth["to"] - truth["from"], ["--tid", truth["tid"], "--time", span])
