"""Who ended each wait, what it was on, and how long the single waits were."""

import json
import re
from pathlib import Path

import pytest

from harness import need, refusal, run, stint
from reading import saved, words
from stream.test_views import MS, OLD, PREEMPTED, Waits
from synthetic import CALLCHAIN, KERNEL_FRAMES, USER_FRAMES, WEIGHT, example

US = MS // 1000
SOURCE = """
char padding[100000] = { 1 };
struct { long before; int word; } NAME_lock;
void NAME_inner(void) {}
void NAME_outer(void) {}
void _start(void) {}
"""
#: Both programs lie at the same addresses.
BASE, WAKE_UP = 0x500000, 0xFFFF0010


def build_id(name):
    return name.encode().ljust(20, b".")


@pytest.fixture(scope="module")
def symbols(tmp_path_factory):
    """For each of two programs, its path and the addresses of its symbols."""
    found = {}
    for name in ("client", "server"):
        path = tmp_path_factory.mktemp("causes") / name
        run(need("gcc"), "-nostdlib", "-shared", f"-Wl,--build-id=0x{build_id(name).hex()}", "-o", path, "-xc", "-",
            input=SOURCE.replace("NAME", name))
        listed = run("nm", "--defined-only", path).stdout
        found[name] = path
        found.update({symbol: BASE + int(address, 16) for address, _, symbol in map(str.split, listed.splitlines())})
    return found


def counted_waits():
    """As stint's own: each sample has the number of its waits, and its chain is unwound already."""
    recording = Waits(wait_fields=CALLCHAIN | WEIGHT)
    attr = bytearray(recording.records[0])
    attr[8 + 40 + 2] |= 1 << 6
    recording.records[0] = bytes(attr)
    return recording


@pytest.fixture
def pair(symbols):
    """A client that waits 30 ms for a server, which then exits; 10 ms for a timer; and 5 ms for who knows what."""
    recording = counted_waits()
    recording.function("wake_up", 0xFFFF0000)
    for pid, name in ((100, "client"), (200, "server")):
        recording.comm(name, pid)
        recording.mmap(str(symbols[name]), BASE + 0x1000, 0x1000, 0x1000, pid=pid, build_id=build_id(name))
    own = symbols["client_inner"], symbols["client_outer"]
    recording.exit(200, 35 * MS)
    recording.round()
    waker = [KERNEL_FRAMES, WAKE_UP, USER_FRAMES, symbols["server_inner"], symbols["server_outer"]]
    recording.cause(40 * MS, waker=("thread", 200, 200, "server"), chain=waker, on=("socket", 0, "tcp 10.0.0.7:5432"))
    recording.wait(40 * MS, 30 * MS, *own, weight=1)
    recording.cause(60 * MS, waker=("timer", 0, 0, ""), on=("timer", 0, ""))
    recording.wait(60 * MS, 10 * MS, *own, weight=1)
    recording.wait(70 * MS, 5 * MS, *own, weight=1)
    return recording


def read(recording, *arguments):
    return stint(*arguments, "-i", saved(recording.as_pipe())).stdout


def table(recording, fields, *flags):
    text = read(recording, "report", "--view", "wait", "-g", "none", "-q", "-t", ";", "-F", fields, *flags)
    return [[cell.strip() for cell in line.split(";")] for line in text.splitlines() if line.strip()]


def folded(recording, *flags):
    lines = read(recording, "export", "--format", "folded", "-o", "-", *flags).splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


OWN, WOKEN = "client;client_outer;client_inner", ";[woken by server];server_outer;server_inner;wake_up"


@pytest.mark.parametrize("workers", ["1", "3"])
def test_a_wait_goes_on_with_its_wakers_stack_in_the_wakers_own_process(pair, workers):
    assert folded(pair, "--view", "wait", "--wakers", "--workers", workers) == {
        OWN + WOKEN: 30 * MS, OWN + ";[woken by timer]": 10 * MS, OWN: 5 * MS,
    }
    assert folded(pair, "--view", "wait") == {OWN: 45 * MS}


def test_the_kernels_frames_of_a_wait_come_between_its_call_and_its_waker(pair, symbols):
    pair.cause(90 * MS, waker=("interrupt", 0, 0, "disk"))
    pair.waits.sample(symbols["client_inner"], 90 * MS, period=MS, weight=1,
                      chain=[KERNEL_FRAMES, WAKE_UP, USER_FRAMES, symbols["client_inner"], symbols["client_outer"]])
    record = pair.waits.records.pop()
    pair.records.append(record[:8] + pair.words(2) + record[16:])
    assert folded(pair, "--view", "wait", "--wakers")[OWN + ";wake_up;[woken by interrupt disk]"] == MS
    assert folded(pair, "--view", "wall")[OWN + ";wake_up;[waiting]"] == MS


def test_in_wall_time_the_waker_follows_the_mark_of_waiting(pair):
    assert folded(pair, "--view", "wall", "--wakers")[OWN + ";[waiting];[woken by timer]"] == 10 * MS


def test_script_gives_a_wakers_frames_their_true_addresses(pair, symbols):
    text = read(pair, "script", "--wakers", "-F", "ip,sym")
    frames = [line.split(None, 1) for line in text.strip().split("\n\n")[0].splitlines()]
    assert [name for _, name in frames] == [
        "wake_up", "server_inner", "server_outer", "[woken by server]", "client_inner", "client_outer"]
    assert int(frames[1][0], 16) == symbols["server_inner"]


def test_perfs_json_has_the_waker_first(pair, symbols):
    chain = json.loads(read(pair, "data", "convert", "--wakers", "--to-json", "-"))["samples"][0]["callchain"]
    assert [frame["symbol"] for frame in chain] == [
        "wake_up", "server_inner", "server_outer", "[woken by server]", "client_inner", "client_outer"]
    assert int(chain[1]["ip"], 16) == symbols["server_inner"]


def test_an_unknown_wakers_address_is_not_named_as_the_waiters(pair, symbols):
    pair.cause(90 * MS, waker=("thread", 300, 300, "stranger"), chain=[USER_FRAMES, symbols["client_outer"]])
    pair.wait(90 * MS, MS, symbols["client_inner"], weight=1)
    assert folded(pair, "--view", "wait", "--wakers")["client;client_inner;[woken by stranger];[unknown]"] == MS


def test_self_time_and_filters_stay_with_the_waiter(pair):
    rows = {name: (total, own) for total, own, name in table(pair, "overhead_children,period,sym", "--wakers")}
    assert rows["[.] client_inner"] == ("100.00%", str(45 * MS))
    assert rows["[.] server_inner"] == rows["[.] [woken by server]"] == ("66.67%", "0")
    assert sum(folded(pair, "--view", "wait", "--wakers", "-S", "client_inner").values()) == 45 * MS
    for flags in (["-S", "server_inner"], ["-d", "server"], ["--comms", "server"]):
        assert not table(pair, "period,sym", "--wakers", *flags)
    lines = read(pair, "export", "--format", "jsonl", "--view", "wait", "--wakers", "-o", "-").splitlines()
    assert {json.loads(line)["function"] for line in lines} == {"client_inner"}


def test_a_tree_with_wakers_reads_from_the_waiters_root(pair):
    text = read(pair, "report", "--view", "wait", "--wakers", "--no-children", "-q", "--sort", "sym", "-g", "folded")
    assert OWN.split(";", 1)[1] + WOKEN in text


def test_a_wakers_binary_is_hit(pair, symbols):
    assert str(symbols["server"]) in read(pair, "buildid-list", "--with-hits")


def test_an_archive_carries_the_wakers_binary(pair):
    stint("archive", "-i", saved(pair.as_pipe()), "-z", "0", "-o", "trip.tar")
    assert b"server_inner" in Path("trip.tar").read_bytes()


def test_carried_names_have_the_wakers_functions(pair):
    stint("inject", "--names", "-i", saved(pair.as_pipe()), "-o", "trip.data")
    Path("empty").mkdir()
    assert "server_inner" in stint("export", "--format", "folded", "--view", "wait", "--wakers", "--symfs", "empty",
                                   "-i", "trip.data", "-o", "-").stdout


def test_a_wakers_stack_is_read_in_the_other_byte_order():
    recording = Waits(order=">")
    recording.function("wake_up", 0xFFFF0000)
    recording.cause(9 * MS, waker=("timer", 0, 0, ""), chain=[KERNEL_FRAMES, WAKE_UP])
    recording.wait(9 * MS, MS, 0x1200)
    stack, = folded(recording, "--view", "wait", "--wakers")
    assert stack.endswith(";[woken by timer];wake_up")


def test_rows_by_waker_and_by_object(pair):
    assert table(pair, "period,waker,waker_tid,on") == [
        [str(30 * MS), "server", "200:server", "tcp 10.0.0.7:5432"],
        [str(10 * MS), "timer", "timer", "timer"],
        [str(5 * MS), "[unknown]", "[unknown]", "[unknown]"],
    ]
    assert [line.strip() for line in read(pair, "script", "-G", "-F", "on,waker").splitlines()] == [
        "[on tcp 10.0.0.7:5432] [woken by server 200/200]", "[on timer] [woken by timer]", ""]


def test_each_kind_of_object_has_its_words(pair, symbols):
    pair.fork(100, 101, 100, 80 * MS)
    pair.comm("worker", 100, 101, 81 * MS)
    objects = {
        "/var/log/a b\\x1b": ("file", 0, "/var/log/a b\x1b"),
        "pipe:[77]": ("pipe", 77, ""),
        "lock client_lock+0x8": ("lock", symbols["client_lock"] + 8, ""),
        "lock padding": ("lock", symbols["padding"], ""),
        "lock 0x7000040": ("lock", 0x7000040, ""),
        "child 200 (server)": ("child", 200, ""),
        "thread 101 (worker)": ("child", 101, ""),
        "any child": ("child", 0, ""),
        "page fault": ("fault", 0x1234, ""),
        "io_getevents": ("call", 0, "io_getevents"),
    }
    for step, on in enumerate(objects.values(), 100):
        pair.cause(step * MS, on=on)
        pair.wait(step * MS, 1000 - step, symbols["client_inner"], weight=1)
    assert [name for _, name in table(pair, "period,on", "--time", "0.09,")] == list(objects)


@pytest.mark.parametrize("form", ["folded", "jsonl", "firefox"])
def test_a_peer_leaves_in_an_export_only_when_asked(pair, form):
    def exported(*flags):
        stint("export", "--format", form, "--view", "wait", "-o", "out", *flags, "-i", saved(pair.as_pipe()))
        return Path("out").read_bytes()

    assert b"10.0.0.7" not in exported("--wakers")
    assert b"[on tcp 10.0.0.7:5432]" in exported("--objects")


@pytest.mark.parametrize("flags", [["report", "--wakers"], ["report", "--sort", "waker"], ["script", "-F", "+waker"]])
def test_a_recording_without_wakers_says_what_gives_them(pair, flags):
    assert "CAP_BPF" in stint(*flags, "-i", OLD).stderr
    assert "CAP_BPF" not in stint(*flags, "-i", saved(pair.as_pipe())).stderr
    assert "--off-cpu" in refusal(*flags, "-i", saved(example()))


SPREAD = "waits,wait_max,wait_p99"


def summed(with_cause):
    """Waits of 20 ms and 3 ms, and between them 198 of 50 µs: 99 in each of two stretches."""
    recording = counted_waits()
    recording.spans(100 * MS, (10 * MS, 30 * MS, 20 * MS), (40 * MS, 50 * MS, 4950 * US), (60 * MS, 70 * MS, 4950 * US),
                    (80 * MS, 83 * MS, 3 * MS))
    if with_cause:
        recording.cause(100 * MS, lengths=[(198, 50 * US), (1, 3 * MS), (1, 20 * MS)], on=("pipe", 7, ""))
    recording.wait(100 * MS, 32900 * US, 0x1200, 0x1800, weight=200)
    return recording


@pytest.mark.parametrize("with_cause", [True, False], ids=["causes", "older"])
@pytest.mark.parametrize("times, expected", [
    ("0,", ["200", "20.000", "0.050"]),
    ("0,0.055", ["100", "20.000", "0.050"]),
    ("0.055,", ["100", "3.000", "0.050"]),
    ("0.015,0.016", ["1", "20.000", "20.000"]),
    ("0.011,0.012 0.02,0.021", ["1", "20.000", "20.000"]),
    ("0.035,0.075", ["198", "0.050", "0.050"]),
])
def test_a_sum_has_the_count_and_lengths_of_its_waits_in_a_range(with_cause, times, expected):
    assert table(summed(with_cause), SPREAD + ",comm", "--time", times) == [expected + ["example"]]


def test_a_range_has_the_counts_of_its_spans_where_those_were_recorded():
    recording = counted_waits()
    recording.spans(100 * MS, (10 * MS, 14 * MS, 900 * US), (60 * MS, 64 * MS, 900 * US), counts=[90, 2])
    recording.cause(100 * MS, lengths=[(90, 10 * US), (2, 450 * US)])
    recording.wait(100 * MS, 1800 * US, 0x1200, 0x1800, weight=92)
    assert [table(recording, "waits,comm", "--time", times)[0][0] for times in ("0,0.05", "0.05,")] == ["90", "2"]


def test_the_counts_of_slots_and_of_nested_rows_add_up():
    flags = "--time-quantum", "20ms", "--no-children"
    assert [row[0] for row in table(summed(True), "waits,time", "--sort", "time", *flags)] == [
        "0", "1", "99", "99", "1"]
    nested = words("report", "--view", "wait", "-H", "-s", "comm,time", "-g", "none", *flags, "-i", "perf.data")
    assert nested[0] == ["100.00%", "200", "20.000", "0.050", "example"]


def test_a_call_that_blocks_several_times_and_is_preempted_after_each_is_one_wait():
    recording = counted_waits()
    recording.cause(5 * MS, lengths=[(0, 0)])
    recording.wait(5 * MS, 2 * MS, 0x1200, 0x1800, weight=0)
    recording.spans(100 * MS, *((at * MS, (at + 2) * MS, 2 * MS) for at in range(10, 40, 5)))
    recording.cause(100 * MS, lengths=[(1, 6 * MS), (1, 8 * MS)])
    recording.wait(100 * MS, 12 * MS, 0x1200, 0x1800, weight=2)
    recording.cause(100 * MS, lengths=[(7, 10 * US)])
    recording.wait(100 * MS, 70 * US, PREEMPTED, USER_FRAMES, 0x1200, 0x1800, weight=7)
    assert table(recording, SPREAD + ",comm") == [["2", "8.000", "8.000", "example"]]
    assert table(recording, SPREAD + ",state") == [
        ["7", "0.010", "0.010", "preempted"], ["2", "8.000", "8.000", "blocked"]]


def test_a_caller_has_the_spread_of_the_waits_under_it(pair):
    assert ["3", "30.000", "30.000", "[.] client_outer"] in table(pair, SPREAD + ",sym")


def test_the_spread_is_shown_to_people_and_only_for_counted_waits(pair):
    assert re.search(r"Waits +Max ms +P99 ms", read(pair, "report", "--view", "wait"))
    for flags in (["--view", "wait", "-t", ","], ["--view", "wall"], []):
        assert "Waits" not in read(pair, "report", *flags)
    assert "Waits" not in stint("report", "--view", "wait", "-i", OLD).stdout


def test_the_longest_waits_have_their_times_causes_and_stacks(pair):
    first, second = read(pair, "report", "--longest", "2", "--wakers").strip().split("\n\n")
    assert first.startswith("30.000 ms  until 0.040000  client 100  blocked on tcp 10.0.0.7:5432, woken by server 200")
    assert re.findall(r"(\w+_inner)", first) == ["server_inner", "client_inner"]
    assert second.split()[0] == "10.000"


@pytest.mark.parametrize("with_cause", [True, False], ids=["causes", "older"])
def test_a_long_wait_is_listed_out_of_its_sum(with_cause):
    lines = read(summed(with_cause), "report", "--longest", "3", "-g", "none").splitlines()
    assert [line.split()[:4] for line in lines] == [
        ["20.000", "ms", "until", "0.030000"], ["3.000", "ms", "until", "0.083000"], ["0.050", "ms", "by", "0.070000"]]
