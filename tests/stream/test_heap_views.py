"""The views of the heap and its screen, on made-up recordings whose every answer is known."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

from harness import stint
from synthetic import ADDR, CALLCHAIN, PLAIN, SECOND, USER_FRAMES, WEIGHT, Recording

START = 100 * SECOND


class Heap(Recording):
    def __init__(self, *sites):
        super().__init__(PLAIN | ADDR | CALLCHAIN | WEIGHT, event=(1, 10))
        self.features[12] = (self.pack("II", 1, len(self.attr)) + self.attr + self.pack("I", 1)
                             + self.string("heap-allocated") + self.words(1))
        self.comm("example")
        self.sites = {site: self.runtime_function(number, site, "example.py")(1) for number, site in enumerate(sites)}

    def allocate(self, time, site, weight, size=None):
        address = self.sites[site]
        self.sample(address, time, period=weight, chain=[USER_FRAMES, address], weight=size or weight)

    def release(self, time, block, size, by_end=False):
        self.own(b"stinthr1", self.words(time, block, size, by_end))

    def save(self, end, path="perf.data"):
        for time in START, end:
            self.own(b"stinths1", self.words(time, 0, 0, 0, 0))
        Path(path).write_bytes(self.as_file())


def sites(view, *flags):
    lines = stint("export", "--format", "folded", "-o", "-", "--view", view, *flags).stdout.splitlines()
    return {line.rsplit(" ", 1)[0].split(";")[-1]: int(line.split()[-1]) for line in lines}


def seconds(time):
    return f"{time // SECOND}.{time % SECOND:09}"


@pytest.mark.parametrize("seed", range(3))
def test_what_is_held_is_what_a_replay_of_every_change_gives(seed):
    chance = random.Random(seed)
    heap, held, ended, history = Heap(*"abcd"), {}, Counter(), {}
    sums = Counter()
    for time in range(START + 1, START + 20001):
        if held and chance.random() < 0.5:
            block = chance.choice(list(held))
            site, size = held.pop(block)
            part, by_end = chance.choice([size, size, chance.randint(1, size)]), chance.random() < 0.1
            heap.release(time, block, part, by_end)
            sums[site] -= part
            ended[site] += part * by_end
            if part < size:
                held[block] = site, size - part
        elif len(held) < 300:
            site, size = held[time] = chance.choice("abcd"), chance.randint(1, 5000)
            heap.allocate(time, site, size)
            sums[site] += size
        if time % 500 == 0:
            heap.round()
        history[time] = +sums
    heap.save(time)

    def peak(times):
        return max((history[time] for time in times), key=lambda sums: sum(sums.values()))

    assert sites("peak") == peak(history) and sites("leaked") == sums + ended
    first, last = sorted(chance.sample(list(history), 2))
    assert sites("leaked", "--time", seconds(first)) == sites("peak", "--time", seconds(first)) == history[first]
    span = f"{seconds(first)},{seconds(last)}"
    assert sites("leaked", "--time", span) == history[last]
    assert sites("peak", "--time", span) == peak(range(first, last + 1))


def test_only_a_site_that_keeps_growing_is_said_to_and_it_comes_first():
    heap, tick = Heap("table", "cache", "burst", "leak", "tidied"), SECOND // 10
    heap.allocate(START + 1, "table", 1 << 30)
    for turn in range(100):
        time = START + turn * tick + 10
        heap.allocate(time, "cache", 1 << 20)
        heap.allocate(time + 1, "leak", 4096, size=100)
        heap.allocate(time + 2, "tidied", 1000)
        if turn >= 20:
            heap.release(time + 3, time - 20 * tick, 1 << 20)
        if turn == 50:
            heap.allocate(time + 4, "burst", 1 << 26)
    for turn in range(100):
        heap.release(time + 10 + turn, START + turn * tick + 12, 1000)
    heap.save(START + 10 * SECOND)
    shown = json.loads(stint("profile", "-i", "perf.data", "--json").stdout)
    assert [(row["path"], row["bytes_per_second"]) for row in shown["growing"]] == [
        (["leak"], pytest.approx(40960, rel=0.02)), (["tidied"], pytest.approx(10000, rel=0.02))]
    # Twice the deviation of a hundred samples.
    assert {row["path"][0]: row["error"] for row in shown["leaked"]["sites"]} == {
        "table": 0, "burst": 0, "cache": 0, "leak": 2 * 10 * 4096}
    lines = stint("profile", "-i", "perf.data").stdout.splitlines()
    assert lines[3] == "Growing steadily" and lines[4].endswith("a second  leak") and "+-" in lines[4]


def test_what_is_built_at_once_and_then_left_alone_does_not_grow():
    heap = Heap("table")
    for turn in range(100):
        heap.allocate(START + 1 + turn * SECOND // 100, "table", 1 << 20)
    heap.features[21] = heap.words(START, START + SECOND)
    heap.save(START + 60 * SECOND)
    shown = json.loads(stint("profile", "-i", "perf.data", "--json").stdout)
    assert shown["leaked"]["bytes"] == 100 << 20 and not shown["growing"]


def test_a_site_is_named_for_the_caller_of_code_without_names():
    heap, nameless = Heap("caller"), 0x123456
    heap.sample(nameless, START + 1, period=100, chain=[USER_FRAMES, nameless, heap.sites["caller"]], weight=100)
    heap.save(START + SECOND)
    shown = json.loads(stint("profile", "-i", "perf.data", "--json").stdout)
    assert [row["path"] for row in shown["leaked"]["sites"]] == [["caller"]]


def test_the_gate_knows_exact_sizes_from_samples():
    def leaking(path, count, size):
        heap = Heap("leak")
        heap.allocate(START, "leak", 1)
        heap.release(START + 1, START, 1)
        for turn in range(count):
            heap.allocate(START + 2 + turn, "leak", 1 << 20, size)
        heap.save(START + SECOND, path)

    def fails(old, new, size):
        leaking("old.data", old, size)
        leaking("new.data", new, size)
        result = stint("diff", "--view", "leaked", "--fail-above", 10, "old.data", "new.data", status=None)
        assert not result.returncode or "leak grew" in result.stderr, result.stderr
        return bool(result.returncode)

    assert fails(2, 3, 1 << 20) and not fails(2, 3, 64) and fails(200, 300, 64)
    assert fails(0, 3, 1 << 20) and not fails(3, 0, 1 << 20) and not fails(0, 0, 1 << 20)
