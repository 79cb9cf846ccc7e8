"""Timed calls in recordings whose every answer is known: their figures, their explanation and their views."""

import json
import random

import pytest

from harness import refusal, stint
from reading import saved
from stream.test_views import MS, PREEMPTED, Waits, leb128
from synthetic import IN_KERNEL, KERNEL_FRAMES, SECOND

FUNCTION, CALLS, TOTALS = 0x316E66746E697473, 0x316163746E697473, 0x317463746E697473
NAMES = ["main", "handle", "parse", "compact", *(f"step{number}" for number in range(40))]


class Timed(Waits):
    def __init__(self, *functions):
        super().__init__()
        for number, name in enumerate(NAMES):
            self.function(name, 0xFFFF0000 + 0x100 * number)
        for number, name in enumerate(functions or ["handle"]):
            self.own(FUNCTION, [number, 1], name.encode() + b"\0the kernel\0")

    def own(self, magic, numbers, rest=b""):
        body = b"".join(map(leb128, numbers)) + rest
        self.add(65, self.words(magic) + body + bytes(64 + -len(body) % 8))

    def call(self, start, length, tid=100, function=0, moved=False):
        self.own(CALLS, [1, 2 * function + moved, tid, 2 * (start + length), length])

    def ran_in(self, time, *names, tid=100):
        chain = [0xFFFF0010 + 0x100 * NAMES.index(name) for name in reversed(names)]
        self.sample(chain[0], time, tid=tid, period=MS, chain=[KERNEL_FRAMES, *chain], mode=IN_KERNEL)

    def file(self):
        return saved(self.as_pipe())


def shown(recording, *flags):
    return json.loads(stint("calls", "-i", recording.file(), "--json", *flags).stdout)["functions"]


def total(recording, view, *flags):
    lines = stint("script", "-i", recording.file(), "--view", view, "-F", "period", *flags).stdout
    return sum(map(int, lines.split()))


def server(slow_steps):
    """200 calls of 2 ms, of which one also waits for 30 ms, is preempted for 5, and runs these for 1 ms each."""
    recording, time = Timed(), SECOND
    for request in range(200):
        start = time = time + 10 * MS
        recording.wait(start, 9 * MS, 0x1300)
        for step in ["parse", "parse", *(slow_steps if request == 77 else [])]:
            recording.ran_in(time + MS // 2, "main", "handle", *step.split())
            recording.ran_in(time + MS // 2, "main", "compact", tid=101)
            time += MS
        if request == 77:
            recording.cause(time + 30 * MS, on=("file", 0, "/var/journal"))
            recording.wait(time + 30 * MS, 30 * MS, 0x1200)
            recording.wait(time := time + 35 * MS, 5 * MS, PREEMPTED)
        recording.call(start, time - start)
        recording.ran_in(time + MS // 2, "main")
    return recording


@pytest.mark.parametrize("seed", range(4))
def test_the_figures_are_those_of_the_sorted_lengths(seed):
    chance, recording = random.Random(seed), Timed()
    lengths = sorted(int(10 ** chance.uniform(0, 10)) for _ in range([1, 2, 100, 777][seed]))
    for length in chance.sample(lengths, len(lengths)):
        recording.call(chance.randrange(SECOND), length)
    function, = shown(recording)
    assert (function["count"], function["total_ns"], function["max_ns"]) == (len(lengths), sum(lengths), lengths[-1])
    for percent in 50, 99:
        assert function[f"p{percent}_ns"] == next(length for rank, length in enumerate(lengths, 1)
                                                  if 100 * rank >= percent * len(lengths))
    steps = function["histogram"]
    assert sum(step["count"] for step in steps) == len(lengths)
    assert all(one["below_ns"] == other["least_ns"] for one, other in zip(steps, steps[1:]))
    for step in steps:
        assert step["count"] == sum(step["least_ns"] <= length < step["below_ns"] for length in lengths)


@pytest.mark.parametrize("steps, path", [
    (["compact"] * 20, ["handle", "compact"]),
    ([f"compact step{number}" for number in range(20)], ["handle", "compact"]),
    (["compact step1"] * 20, ["handle", "compact", "step1"]),
])
def test_a_cause_is_what_ordinary_calls_lack_at_the_deepest_frame_that_holds_much_of_it(steps, path):
    function, = shown(server(steps))
    assert (function["slow_count"], function["slow_mean_ns"], function["ordinary_mean_ns"]) == (1, 57 * MS, 2 * MS)
    causes = [(cause["state"], cause["slow_ns"], cause["ordinary_ns"]) for cause in function["causes"]]
    assert causes == [("blocked", 30 * MS, 0), ("running", 20 * MS, 0), ("preempted", 5 * MS, 0)]
    assert function["causes"][0]["path"][-1] == "[on /var/journal]" and function["causes"][1]["path"] == path


def test_a_view_has_the_time_inside_its_calls_and_no_other():
    recording = server(["compact"] * 20)
    assert total(recording, "slow") == 57 * MS
    assert total(recording, "calls") == total(recording, "slow", "--slower-than", "2ms") == (57 + 199 * 2) * MS
    assert total(recording, "slow", "--slower-than", "1s") == 0
    assert b"compact" in stint("report", "--view", "slow", "-i", "-", input=recording.as_pipe(), text=False).stdout


def test_a_wait_is_cut_to_the_calls_and_counts_once_in_calls_within_each_other():
    recording = Timed("handle", "parse")
    recording.wait(SECOND + 100 * MS, 100 * MS, 0x1200)
    recording.call(SECOND + 10 * MS, 20 * MS)
    recording.call(SECOND + 12 * MS, 5 * MS)
    recording.call(SECOND + 90 * MS, 50 * MS, function=1)
    recording.call(SECOND + 40 * MS, 20 * MS, moved=True)
    recording.call(SECOND + 40 * MS, 20 * MS, tid=101)
    assert total(recording, "calls") == 30 * MS
    assert total(recording, "calls", "--calls-of", "parse") == 10 * MS
    assert "It has handle, parse" in refusal("report", "-i", recording.file(), "--view", "calls", "--calls-of", "x")
    assert [function["name"] for function in shown(recording, "parse")] == ["parse"]


def test_calls_that_are_all_alike_have_no_slow_ones_and_cheap_timing_no_note():
    recording = Timed("evil\033[2J")
    for number in range(10):
        recording.call(number * SECOND, 100 * MS + number)
    recording.own(TOTALS, [0, 0, 3, 20 * MS, 0])
    screen = stint("calls", "-i", recording.file()).stdout
    assert "No call stands out" in screen and "3 more calls" in screen
    assert "distorts" not in screen and "\033" not in screen
    assert "no call is slow" in stint("report", "--view", "slow").stderr


@pytest.mark.parametrize("seed", range(5))
def test_nonsense_in_the_records_of_calls_is_survived(seed):
    chance, recording = random.Random(seed), server([])
    for _ in range(40):
        numbers = [chance.choice([0, 1, 100, SECOND, 2**63, 2**64 - 1, 2**64 - 2]) for _ in range(8)]
        recording.own(chance.choice([FUNCTION, CALLS, CALLS, TOTALS]), [chance.choice([0, 1, 9]), 0, *numbers])
    assert shown(recording)[0]["count"] >= 200


def test_what_is_missing_is_named():
    plain = saved(Waits().as_pipe())
    assert "has no timed calls" in refusal("calls", "-i", plain)
    assert "has no timed calls" in refusal("report", "--view", "slow", "-i", plain)
    assert "Add --view slow" in refusal("report", "--slower-than", "1ms", "-i", plain)
