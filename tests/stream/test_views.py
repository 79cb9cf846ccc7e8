"""Waits in both of perf's layouts, and the views of running, waiting and wall time."""

import re
from collections import Counter

import pytest

from harness import CASES, refusal, stint
from reading import saved, words
from synthetic import CALLCHAIN, IDENTIFIER, PLAIN, RAW, SECOND, USER_FRAMES, WEIGHT, Recording, padded

MS = SECOND // 1000
PREEMPTED, UNSAMPLED = 2**63 - 2, 2**63 - 3
WAKERS = ["unknown", "thread", "timer", "interrupt"]
OBJECTS = ["unknown", "file", "socket", "pipe", "lock", "child", "timer", "fault", "call"]
OLD, NEW = CASES / "offcpu/old-layout.data", CASES / "offcpu/new-layout.data"
#: From the README of the recordings: each wait's thread, in the order of their lengths.
WAITS = {
    OLD: [("worker", 11218, 11219, 50374552), ("known", 11218, 11218, 315626722),
          ("known", 11218, 11218, 604552803), ("worker", 11218, 11219, 800059042)],
    NEW: [("worker", 11224, 11225, 50750137), ("known", 11224, 11224, 311755508),
          ("known", 11224, 11224, 603008522), ("worker", 11224, 11225, 800071216)],
}
layouts = pytest.mark.parametrize("path", WAITS, ids=["old", "new"])


def leb128(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + leb128(number >> 7)


class Waits(Recording):
    """A pipe of two events: the one given, and offcpu-time."""

    def __init__(self, event=(1, 0), frequency=0, wait_fields=CALLCHAIN, order="<"):
        super().__init__(PLAIN | IDENTIFIER | CALLCHAIN, order, (18, 10) if frequency else (18,), event=event)
        self.attr = self.attr[:16] + self.words(frequency or MS) + self.attr[24:]
        self.waits = Recording(PLAIN | IDENTIFIER | wait_fields, order, event=(1, 10))
        self.add(64, self.waits.attr + self.words(2))
        self.add(78, self.words(2, 2) + padded("offcpu-time"))
        self.comm("example")
        self.mmap("/nowhere", 0x1000, 0x1000)

    def run(self, time, period=MS, address=0x1100):
        self.sample(address, time, period=period, chain=[USER_FRAMES, address, 0x1800])

    def wait(self, time, length, *frames, **more):
        self.waits.sample(frames[0], time, period=length, chain=[USER_FRAMES, *frames], **more)
        record = self.waits.records.pop()
        self.records.append(record[:8] + self.words(2) + record[16:])

    def cause(self, time, tid=100, waker=None, chain=(), on=None, lengths=()):
        """Describes the next wait. `waker` is a kind, pid, tid and name; `on` a kind, number and name; and each of
        `lengths` a count and the longest of those."""
        kind, pid, waker_tid, name = waker or ("unknown", 0, 0, "")
        body = b"".join(map(leb128, (time, tid, WAKERS.index(kind), pid, waker_tid))) + name.encode() + b"\0"
        body += leb128(len(chain)) + self.words(*chain)
        kind, number, name = on or ("unknown", 0, "")
        body += leb128(OBJECTS.index(kind)) + leb128(number) + name.encode() + b"\0" + leb128(len(lengths))
        body += b"".join(leb128(count) + leb128(longest) for count, longest in lengths)
        self.add(65, self.words(0x316377746E697473) + body + bytes(64 + -len(body) % 8))

    def spans(self, time, *spans, tid=100, counts=()):
        """Each is a start, an end, and how much of that counts."""
        numbers, position = [time, tid, len(spans), time - spans[0][0]], spans[0][0]
        for start, end, own in spans:
            numbers += [start - position, end - start, end - start - own]
            position = end
        body = b"".join(map(leb128, [*numbers, *counts]))
        self.add(65, self.words(0x317073746E697473) + body + bytes(64 + -len(body) % 8))

    def ran(self, time, length, last, pid=100, tid=None):
        self.add(65, self.words(0x317472746E697473, time, length, pid, tid or pid, last | 2, 0, 0, 0))


def wall(recording, *flags):
    """Nanoseconds by innermost frame."""
    text = stint("script", "--view", "wall", "-F", "period,ip,sym", *flags, "-i", saved(recording.as_pipe())).stdout
    times = Counter()
    for period, address, name in re.findall(r"^ *(\d+) *\n\s*(\w+) (.*)", text, re.M):
        times[address if name == "[unknown]" else name] += int(period)
    return times


def test_a_cause_changes_no_time():
    recording = Waits()
    recording.cause(40 * MS, waker=("thread", 200, 200, "other"), chain=[USER_FRAMES, 0x1300], on=("pipe", 7, ""))
    recording.wait(40 * MS, 30 * MS, 0x1200, 0x1800)
    assert wall(recording) == {"[waiting]": 30 * MS}


@layouts
def test_each_wait_has_its_thread_and_its_length(path):
    lines = words("script", "-G", "-F", "comm,pid,tid,period,event", "-i", path)
    found = [(comm, *map(int, task.split("/")), int(period)) for comm, task, period, event in lines if "off" in event]
    assert sorted(found, key=lambda wait: wait[3]) == WAITS[path]


@layouts
def test_waits_are_in_user_code_with_their_callers(path):
    samples = stint("script", "--view", "wait", "-i", path).stdout.strip().split("\n\n")
    assert len(samples) == 4
    for sample in samples:
        assert [line.split("/")[-1] for line in sample.splitlines()[1:]] == ["known)", "known)", "libc.so.6)"]
    assert "[k]" not in stint("report", "--no-children", "-i", path).stdout


@layouts
def test_a_view_has_one_event_whose_total_is_its_time(path):
    waiting = sum(wait[3] for wait in WAITS[path])
    for view, total in (("cpu", 48 * MS), ("wait", waiting), ("WALL", waiting + 48 * MS)):
        lines = words("script", "--view", view, "-G", "-F", "period,event", "-i", path)
        assert len({event for _, event in lines}) == 1
        assert sum(int(period) for period, _ in lines) == total
        assert re.findall(r"Event count.*: (\d+)", stint("report", "--view", view, "-i", path).stdout) == [str(total)]


@layouts
def test_sums_with_false_times_are_in_no_span(path):
    lines = words("script", "--view", "wait", "--time", "1,", "-G", "-F", "period", "-i", path)
    assert sorted(int(period) for period, in lines) == ([603008522, 800071216] if path == NEW else [])


@pytest.mark.parametrize("order", "<>")
def test_wall_time_keeps_running_blocked_and_preempted_apart(order):
    recording = Waits(order=order)
    for step in range(1, 11):
        recording.run(step * MS)
    recording.wait(40 * MS, 30 * MS, 0x1200, 0x1800)
    recording.wait(45 * MS, 5 * MS, PREEMPTED, USER_FRAMES, 0x1100, 0x1800)
    recording.wait(47 * MS, 2 * MS, UNSAMPLED)
    recording.ran(50 * MS, 13 * MS, True)
    assert wall(recording) == {
        "1100": 10 * MS, "[waiting]": 32 * MS, "[preempted]": 5 * MS, "[unsampled running]": 3 * MS,
    }
    rows = words("report", "--view", "wall", "-g", "none", "--no-children", "-F", "period,state")
    assert {state: int(period) for period, state in rows} == {
        "running": 13 * MS, "blocked": 32 * MS, "preempted": 5 * MS,
    }
    # Their common caller has all the time that has a stack.
    rows = words("report", "--view", "wall", "-g", "none", "--sort", "sym")
    assert ["90.00%", "0.00%", "[.]", "0x0000000000001800"] in rows


def test_running_time_that_a_later_sample_accounts_for_counts_once():
    recording = Waits()
    for step in range(1, 101):
        recording.ran(step * 10 * MS, MS // 2, step == 100)
        if step % 2 == 0:
            recording.run(step * 10 * MS - 1)
        recording.round()
    assert wall(recording) == {"1100": 50 * MS}


def with_running_times(**options):
    return Waits(wait_fields=CALLCHAIN | WEIGHT, **options)


def test_cycles_share_the_running_time_by_their_periods_and_not_by_their_count():
    recording = with_running_times(event=(0, 0), frequency=1000)
    for step in range(1, 91):
        recording.run(step * MS, period=1000, address=0x1200)
    for step in range(91, 101):
        recording.run(step * MS, period=81_000)
    recording.ran(101 * MS, 20 * MS, True)
    assert wall(recording) == {"1200": 2 * MS, "1100": 18 * MS}


def test_cycles_without_a_running_time_to_share_are_refused():
    recording = with_running_times(event=(0, 0), frequency=1000)
    recording.run(MS)
    assert "cpu-clock" in refusal("script", "--view", "wall", "-i", saved(recording.as_pipe()))


def test_samples_never_make_a_thread_run_longer_than_it_did():
    recording = with_running_times()
    recording.run(MS)
    recording.ran(2 * MS, MS // 4, False)
    recording.ran(SECOND, 0, True)
    assert wall(recording) == {"1100": MS // 4}


def test_shares_of_running_time_do_not_depend_on_where_windows_end():
    recording = with_running_times()
    for step in range(1, 40_001):
        recording.run(step * MS)
        if step % 250 == 0:
            recording.ran(step * MS + 1, 125 * MS, step == 40_000)
        if step % 37 == 0:
            recording.round()
    for workers in ("1", "3"):
        assert wall(recording, "--workers", workers) == {"1100": 20 * SECOND}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("times, blocked, running", [
    ("1.01,1.04", 30, 0), ("1.02,1.03", 10, 0), ("1.035,1.105", 10, 60), ("1.2,1.202", 0.5, 1.5),
    ("1,1.02 1.015,1.025", 15, 10), (",1.5", 42, 208), ("1.25,", 0, 0),
])
def test_a_range_gets_exactly_its_part_of_each_wait_in_a_sum(order, times, blocked, running):
    def spans(*milliseconds):
        return [(SECOND + start * MS, SECOND + end * MS, own * MS) for start, end, own in milliseconds]

    recording = with_running_times(order=order)
    recording.spans(1250 * MS, *spans((10, 40, 30), (100, 110, 10), (200, 208, 2)))
    recording.wait(1250 * MS, 42 * MS, 0x1200, weight=9)
    recording.spans(1250 * MS, *spans((0, 10, 10), (40, 100, 60), (110, 200, 90), (200, 208, 6), (208, 250, 42)))
    recording.ran(1250 * MS, 208 * MS, True)
    found = wall(recording, "--time", times)
    assert (found["[waiting]"], found["[unsampled running]"]) == (blocked * MS, running * MS)


def test_slots_of_time_get_their_parts_of_a_long_wait():
    recording = Waits()
    recording.wait(1250 * MS, 230 * MS, 0x1200)
    rows = words("report", "--view", "wait", "-g", "none", "--no-children", "-F", "period,time", "-i",
                 saved(recording.as_pipe()))
    assert {float(time): int(period) for period, time in rows} == {1.0: 80 * MS, 1.1: 100 * MS, 1.2: 50 * MS}


def test_a_view_that_the_recording_cannot_give_is_refused_with_the_cure():
    assert "--off-cpu" in refusal("report", "--view", "wall", "-i", CASES / "abi/plain.data")
    assert "cpu-clock" in refusal("script", "--view", "cpu", "-i", CASES / "offcpu/switches.data")
    assert "cpu-clock" in refusal("report", "--view", "wall", "-i", saved(Waits(event=(0, 0)).as_pipe()))
    assert "Use cpu, wait, wall, critical, calls, slow, " in refusal("report", "--view", "all", "-i", OLD)


def test_a_raw_wait_that_claims_more_frames_than_it_has_is_left_out():
    recording = Waits(wait_fields=RAW)
    for count in (2, 2**61 + 2):
        raw = recording.pack("ii", 100, 100) + recording.words(7, count, USER_FRAMES, 0x1200, 0) + bytes(4)
        recording.wait(MS, 1, 0x1300, raw=raw)
    result = stint("script", "-G", "-F", "period,ip", "-i", saved(recording.as_pipe()))
    assert result.stdout.split() == ["7", "1200"]
    assert "left out 1 wait" in result.stderr
