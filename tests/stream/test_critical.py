"""The critical path, in recordings whose every moment is known."""

import random
import re
from collections import Counter

import pytest

from harness import refusal, stint
from reading import saved
from stream.test_views import MS, OLD, PREEMPTED, Waits, leb128
from synthetic import CALLCHAIN, SECOND, USER_FRAMES, WEIGHT

US = MS // 1000
START = 5 * SECOND
UNKNOWN, TIMER, STRANGER = None, "timer", 9999


class Story(Waits):
    """Threads that are each a process. Times count from START, and `file` puts the records in order."""

    def __init__(self):
        super().__init__(wait_fields=CALLCHAIN | WEIGHT)
        self.timed, self.head = [], len(self.records)

    def at(self, time):
        self.timed.append((time, self.records[self.head:]))
        del self.records[self.head:]

    def counted_spans(self, time, tid, spans):
        numbers, position = [START + time, tid, len(spans), time - spans[0][0]], spans[0][0]
        for start, end, own, _ in spans:
            numbers += [start - position, end - start, end - start - own]
            position = end
        body = b"".join(map(leb128, numbers + [count for *_, count in spans]))
        self.add(65, self.words(0x317073746E697473) + body + bytes(64 + -len(body) % 8))

    def waits_in(self, tid, spans, waker, address=0x1200):
        """Each span is a start, an end, the time that was waited in it, and the number of waits."""
        time = spans[-1][1]
        self.counted_spans(time, tid, spans)
        if waker:
            self.cause(START + time, tid, ("timer", 0, 0, "") if waker == TIMER else ("thread", waker, waker, ""))
        self.wait(START + time, sum(span[2] for span in spans), address, pid=tid, weight=sum(span[3] for span in spans))
        self.at(time)

    def waited(self, tid, start, end, waker, address=0x1200):
        self.waits_in(tid, [(start, end, end - start, 1)], waker, address)

    def running(self, tid, start, end, address=0x1100, every=MS):
        """With no address, it has no samples. With one less often than every millisecond, it runs for that share."""
        for time in range(start + every // 2, end, every) if address else ():
            self.sample(address, START + time, pid=tid, period=MS, chain=[USER_FRAMES, address])
            self.at(time)
        own = (end - start) * MS // every
        self.counted_spans(end, tid, [(start, end, own, 0)])
        self.ran(START + end, own, False, tid)
        self.at(end)

    def born(self, tid, parent, time, pid=None):
        self.fork(pid or tid, tid, parent, START + time)
        self.at(time)

    def ended(self, tid, time):
        self.exit(tid, START + time)
        self.at(time)

    def file(self):
        ordered = sorted(self.timed, key=lambda item: item[0])
        return saved(self.as_pipe() + b"".join(record for _, records in ordered for record in records))


def seconds(nanoseconds):
    return f"{nanoseconds // SECOND}.{nanoseconds % SECOND:09}"


def between(*ranges):
    return ["--time", " ".join(f"{seconds(START + start)},{seconds(START + end)}" for start, end in ranges)]


def path(file, *flags, **options):
    """Nanoseconds by thread and stack. A frame is a mark or an address, from the innermost."""
    text = stint("script", "--view", "critical", "-F", "tid,period,ip,sym", *flags, "-i", file, **options).stdout
    times = Counter()
    for tid, period, frames in re.findall(r"^ *(\d+) +(\d+) *\n((?:\t.*\n)+)", text, re.M):
        stack = [int(address, 16) if name == "[unknown]" else name
                 for address, name in re.findall(r"(\w+) (.*)", frames)]
        times[(int(tid), *stack)] += int(period)
    return times


def by_thread(times):
    return sum((Counter({key[0]: time}) for key, time in times.items()), Counter())


class Simulation:
    """Threads that run, block, wake each other, fork and exit at random, a millisecond at a time."""

    def __init__(self, seed, length=80):
        chance = random.Random(seed)
        #: For each thread and millisecond, what it did. A stretch is one dictionary throughout.
        self.doing, self.parents, self.length = {100: {}}, {}, length
        now = {100: {"state": "running"}}
        for time in range(length):
            for tid, stretch in now.items():
                self.doing[tid][time] = stretch
            runners = [tid for tid, stretch in now.items() if stretch["state"] == "running"]
            for tid, stretch in list(now.items()):
                lot = chance.random()
                if stretch["state"] == "blocked" and lot < 0.3:
                    stretch["waker"] = chance.choice(runners * 4 + [UNKNOWN, TIMER, STRANGER])
                    now[tid] = {"state": chance.choice(["running", "running", "preempted", "blocked"])}
                elif stretch["state"] == "preempted" and lot < 0.6:
                    now[tid] = {"state": "running"}
                elif stretch["state"] == "running" and lot < 0.4:
                    now[tid] = {"state": chance.choice(["running", "blocked", "blocked", "preempted"])}
                elif stretch["state"] == "running" and lot < 0.55 and len(now) < 6 and time < length - 1:
                    child = 100 + len(self.doing)
                    self.doing[child], self.parents[child], now[child] = {}, tid, {"state": "preempted"}
                elif stretch["state"] == "running" and lot < 0.6 and tid != 100:
                    del now[tid]

    def file(self):
        story = Story()
        for tid, doing in self.doing.items():
            if tid in self.parents:
                story.born(tid, self.parents[tid], min(doing) * MS)
            starts = [time for time in doing if doing[time] is not doing.get(time - 1)]
            for start, end in zip(starts, starts[1:] + [max(doing) + 1]):
                stretch = doing[start]
                stretch["address"] = 0x10000 + start
                if stretch["state"] == "running":
                    story.running(tid, start * MS, end * MS, stretch["address"])
                else:
                    address = PREEMPTED if stretch["state"] == "preempted" else stretch["address"]
                    story.waited(tid, start * MS, end * MS, stretch.get("waker"), address)
            story.ended(tid, (max(doing) + 1) * MS)
        return story.file()

    def key(self, tid, time):
        stretch = self.doing[tid][time]
        if stretch["state"] == "blocked":
            return tid, "[waiting]", *([] if stretch.get("waker") else ["[unknown waker]"]), stretch["address"]
        return tid, "[preempted]" if stretch["state"] == "preempted" else stretch["address"]

    def elder(self, tid, time):
        return tid if time in self.doing[tid] else self.elder(self.parents[tid], time)

    def whole_path(self):
        keys, tid = {}, 100
        for time in reversed(range(self.length)):
            tid = self.elder(tid, time)
            stretch = self.doing[tid][time]
            if stretch.get("waker") in self.doing and stretch is not self.doing[tid].get(time + 1):
                tid = stretch["waker"]
            keys[time] = self.key(tid, time)
        return keys

    def held_up_by(self, tid, time):
        waker = self.doing[tid][time].get("waker")
        return self.held_up_by(self.elder(waker, time), time) if waker in self.doing else self.key(tid, time)


def summed(keys):
    return Counter({key: count * MS for key, count in Counter(keys).items()})


@pytest.mark.parametrize("seed", range(25))
def test_the_path_is_that_of_a_model_which_tries_every_millisecond(seed):
    simulation, chance = Simulation(seed), random.Random(seed)
    file, whole = simulation.file(), simulation.whole_path()
    assert path(file) == summed(whole.values())
    a, b, c, d = sorted(chance.sample(range(simulation.length), 4))
    ranges, times = between((c * MS, d * MS), (a * MS, b * MS)), [*range(a, b), *range(c, d)]
    assert path(file, *ranges) == summed(whole[time] for time in times)
    for tid in (100, chance.choice(list(simulation.doing))):
        life = simulation.doing[tid]
        assert path(file, "--tid", tid) == summed(simulation.held_up_by(tid, time) for time in life)
        assert path(file, "--tid", tid, *ranges) == summed(
            simulation.held_up_by(tid, time) for time in times if time in life)


def epochs(length, share, count, offset=0):
    """Spans of short waits that take this share of the time, `count` in every 4 ms."""
    cycle = 4 * MS // count
    wait = int(cycle * share)
    return [(start + offset, start + offset + cycle * (count - 1) + wait, wait * count, count)
            for start in range(0, length, 4 * MS)]


@pytest.mark.parametrize("flags, producer", [([], 400), (["--tid", "100"], 300)])
def test_a_consumer_with_short_waits_gives_way_to_a_producer_with_none(flags, producer):
    story = Story()
    story.waits_in(100, epochs(400 * MS, 0.75, 40), 200)
    story.running(100, 0, 400 * MS, every=4 * MS)
    story.running(200, 0, 400 * MS, 0x1300)
    story.ended(100, 400 * MS)
    times = path(story.file(), *flags)
    assert times[200, 0x1300] == pytest.approx(producer * MS, rel=0.01)
    assert sum(times.values()) == pytest.approx(400 * MS, rel=0.001)


@pytest.mark.parametrize("flags", [[], ["--tid", "100"]])
@pytest.mark.parametrize("count", [4, 40, 1000])
def test_each_side_of_a_ping_pong_gets_its_running_time(flags, count):
    story = Story()
    story.waits_in(100, epochs(400 * MS, 0.75, count), 200)
    story.waits_in(200, epochs(400 * MS, 0.25, count, offset=3 * MS // count), 100)
    story.running(100, 0, 400 * MS, every=4 * MS)
    story.running(200, 0, 400 * MS, 0x1300, every=4 * MS // 3)
    story.ended(100, 400 * MS)
    times = path(story.file(), *flags)
    assert times[100, 0x1100] == pytest.approx(100 * MS, rel=0.02)
    assert times[200, 0x1300] == pytest.approx(300 * MS, rel=0.02)


def test_short_waits_go_to_each_waker_by_its_share():
    story = Story()
    story.waits_in(100, epochs(400 * MS, 0.6, 30), 200)
    story.waits_in(100, epochs(400 * MS, 0.1, 40, offset=20 * US), 300, 0x1210)
    story.waits_in(100, epochs(400 * MS, 0.05, 20, offset=40 * US), TIMER, 0x1220)
    story.running(100, 0, 400 * MS, every=4 * MS)
    for tid in (200, 300):
        story.running(tid, 0, 400 * MS)
    times = path(story.file(), "--tid", "100")
    assert by_thread(times) == pytest.approx({100: 120 * MS, 200: 240 * MS, 300: 40 * MS}, rel=0.05)
    assert times[100, "[waiting]", 0x1220] == pytest.approx(20 * MS, rel=0.05)


def test_running_that_has_no_samples_of_its_own_goes_to_none_from_off_the_path():
    story = Story()
    story.running(100, 0, 10 * MS)
    story.born(200, 100, 10 * MS)
    story.waited(100, 10 * MS, 40 * MS, 200)
    story.running(200, 10 * MS, 40 * MS, address=None)
    story.running(200, 40 * MS, 50 * MS, 0x1300)
    story.running(100, 40 * MS, 60 * MS)
    story.ended(100, 60 * MS)
    assert path(story.file()) == {(100, 0x1100): 30 * MS, (200, "[unsampled running]"): 30 * MS}


def test_a_wait_stays_for_the_time_after_its_waker_s_last_record():
    story = Story()
    story.running(100, 0, 10 * MS)
    story.born(200, 100, 10 * MS)
    story.running(200, 10 * MS, 30 * MS)
    story.ended(200, 30 * MS)
    story.waited(100, 10 * MS, 33 * MS, 200)
    story.ended(100, 33 * MS)
    assert path(story.file()) == {(100, 0x1100): 10 * MS, (200, 0x1100): 20 * MS, (100, "[waiting]", 0x1200): 3 * MS}


def test_a_number_that_is_used_again_is_another_thread():
    story = Story()
    for start, address in ((0, 0x1300), (20 * MS, 0x1400)):
        story.running(100, start, start + 5 * MS)
        story.born(200, 100, start + 5 * MS)
        story.running(200, start + 5 * MS, start + 20 * MS, address)
        story.ended(200, start + 20 * MS)
    story.waits_in(100, [(5 * MS, 20 * MS, 15 * MS, 1), (25 * MS, 40 * MS, 15 * MS, 1)], 200)
    story.ended(100, 40 * MS)
    assert path(story.file()) == {(100, 0x1100): 10 * MS, (200, 0x1300): 15 * MS, (200, 0x1400): 15 * MS}


def test_a_program_that_does_not_end_has_the_path_of_its_busiest_thread():
    story = Story()
    story.waited(100, 0, 50 * MS, UNKNOWN)
    story.waited(200, 0, 20 * MS, UNKNOWN)
    story.running(200, 20 * MS, 50 * MS)
    file = story.file()
    assert by_thread(path(file)) == {200: 50 * MS}
    notes = stint("report", "--view", "critical", "-i", file).stderr
    assert "to thread 200, which ran most" in notes and "40% of the critical path" in notes and "root" in notes


def test_a_process_that_exits_while_others_go_on_is_named_as_the_end():
    story = Story()
    story.running(100, 0, 50 * MS)
    story.running(200, 0, 45 * MS)
    story.ended(200, 45 * MS)
    file = story.file()
    assert by_thread(path(file)) == {200: 45 * MS}
    assert "to thread 200, which exited last" in stint("report", "--view", "critical", "-i", file).stderr


@pytest.mark.parametrize("seed", range(25))
def test_nonsense_ends_and_gives_no_more_than_the_elapsed_time(seed):
    chance, story, tids = random.Random(seed), Story(), range(100, 104)
    unit = chance.choice([1, 300 * US, 2 * MS])
    for _ in range(60):
        start, end = sorted(time * unit for time in chance.sample(range(21), 2))
        tid, other, lot = chance.choice(tids), chance.choice(tids), chance.random()
        if lot < 0.4:
            story.waited(tid, start, end, other)
        elif lot < 0.75:
            story.waits_in(tid, [(start, end, chance.randint(1, end - start), chance.choice([0, 1, 5, 2**40]))], other)
        elif lot < 0.9:
            story.running(tid, start, end)
        elif lot < 0.95:
            story.born(tid, other, start, pid=chance.choice(tids))
        else:
            story.ended(tid, end)
    file = story.file()
    for flags in ([], ["--tid", "101"]):
        assert sum(path(file, *flags, timeout=60).values()) <= 20 * unit


def test_every_command_shows_the_same_total_from_a_file_or_a_pipe():
    file = Simulation(3).file()
    data = open(file, "rb").read()
    report = stint("report", "--view", "critical", "-i", "-", input=data, text=False).stdout.decode()
    assert re.search(rf"'critical-time'\n# Event count \(approx.\): {80 * MS}\n", report)
    folded = stint("export", "--view", "critical", "--format", "folded", "-o", "-", "-i", file).stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == 80 * MS
    slots = stint("report", "--view", "critical", "--sort", "time", "--time-quantum", "10ms", "-g", "none", "-i", file)
    assert re.findall(r"^ +([\d.]+)%", slots.stdout, re.M) == ["12.50"] * 8


def test_what_is_missing_is_named():
    assert "stint record --off-cpu" in refusal("report", "--view", "critical", "-i", OLD)
    file = Simulation(3).file()
    assert "has no thread 7" in refusal("report", "--view", "critical", "--tid", "7", "-i", file)
    assert "one thread" in refusal("report", "--view", "critical", "--tid", "100,101", "-i", file)


@pytest.mark.parametrize("waker", [101, STRANGER, UNKNOWN])
def test_a_join_that_a_signal_cut_short_explains_nothing(waker):
    story = Story()
    story.comm("perf-exec", time=START)
    story.comm("launcher", time=START)
    story.at(0)
    story.born(101, 100, 0, pid=100)
    story.counted_spans(90 * MS, 101, [(0, 90 * MS, 90 * MS, 0)])
    story.ran(START + 90 * MS, 90 * MS, False, 100, 101)
    story.sideband(4, story.pack("IIIIQ", 100, 100, 101, 100, START + 90 * MS), 100, 101, START + 90 * MS)
    story.counted_spans(90 * MS, 100, [(0, 90 * MS, 90 * MS, 1)])
    story.cause(START + 90 * MS, 100, waker and ("thread", 100 if waker == 101 else waker, waker, ""),
                on=("child", 101, ""))
    story.wait(START + 90 * MS, 90 * MS, 0x1200, weight=1)
    story.at(90 * MS)
    story.ended(100, 90 * MS)
    screen = stint("profile", "-i", story.file()).stdout
    assert ("Critical path" in screen) == (waker == 101) and "Longest waits" not in screen, screen


def test_only_waits_on_the_path_are_counted():
    story = Story()
    sleeps = [(start * MS, end * MS, (end - start) * MS, 1) for start, end in ((0, 30), (40, 45), (60, 90))]
    story.waits_in(200, sleeps, TIMER)
    story.running(200, 30 * MS, 40 * MS)
    story.running(200, 45 * MS, 60 * MS)
    story.waited(100, 0, 50 * MS, 200)
    story.running(100, 50 * MS, 90 * MS)
    story.ended(100, 90 * MS)
    longest = stint("report", "--view", "critical", "--longest", "9", "-g", "none", "-i", story.file()).stdout
    assert re.findall(r"([\d.]+) ms", longest) == ["30.000", "5.000"]
