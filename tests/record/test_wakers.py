"""record --off-cpu says who ended each wait, and how long the single waits were."""

import os
import re
import struct
from collections import Counter, namedtuple
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import PROGRAMS, STINT, run, stint
from processes import finish, serving, with_tracefs, without_tracefs
from record.support import PADDING, SAMPLE, Recording
from record.waiting import MS, blocked, need_means, wait_until_asleep, waits

Woken = namedtuple("Woken", "count period own waker theirs")
with_wakers = pytest.mark.parametrize("means", ["bpf", "switch"])


@cache
def built(folder):
    run("gcc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", folder / "wakers", PROGRAMS / "wakers.c")
    return folder / "wakers"


@pytest.fixture
def program(session_folder):
    return built(session_folder)


def recorder(means, *arguments):
    return [*need_means(means), *with_tracefs(), STINT, "record", f"--off-cpu={means}", "-e", "dummy", *arguments]


def record(means, *arguments):
    return run(*recorder(means, "-N", *arguments))


def woken():
    """The blocked waits. Both stacks are lists of names, from the leaf."""
    found = []
    text = stint("script", "-f", "--view", "wait", "--wakers", "--no-inline", "-F", "weight,period,ip,sym").stdout
    for head, *lines in (block.splitlines() for block in text.strip("\n").split("\n\n")):
        frames = [line.split(None, 1)[1].split("@")[0] for line in lines]
        mark = next((i for i, name in enumerate(frames) if name.startswith("[woken by ")), None)
        period, count = map(int, head.split())
        if mark is not None:
            found.append(Woken(count, period, frames[mark + 1:], frames[mark][10:-1], frames[:mark]))
        elif "[preempted]" not in frames:
            found.append(Woken(count, period, frames, None, []))
    return found


def of(function, found):
    """Not its page faults."""
    return [wait for wait in found if function in wait.own and not any("fault" in name for name in wait.own)]


def is_whole(frames):
    return frames[-1:] in (["_start"], ["clone3"], ["__clone3"], ["clone"], ["__clone"])


def check_kinds(found, rounds):
    for kind in ("pipe", "tcp", "unix", "semaphore"):
        its = of(f"wait_{kind}", found)
        assert sum(wait.count for wait in its) == rounds, kind
        for wait in its:
            assert wait.waker == "helper" and is_whole(wait.theirs), wait
            assert wait.theirs[wait.theirs.index(f"wake_{kind}") + 1] == "helper"
            assert "try_to_wake_up" in wait.theirs[:3]


def check_exits_and_kernel_frames(found):
    assert {wait.waker for wait in of("wait_nap", found)} == {"timer"}
    (joined,), (reaped,) = of("wait_join", found), of("wait_exit", found)
    assert joined.waker == "helper" and "start_thread" in joined.theirs and is_whole(joined.theirs)
    assert reaped.waker == "child" and "wake_exit" in reaped.theirs and is_whole(reaped.theirs)
    assert all("tcp_recvmsg" in wait.own for wait in of("wait_tcp", found))


def whole_share(found):
    """Of the waits in a rally. Those that have lost their own stacks count too."""
    between = [wait for wait in found if wait.waker in ("wakers", None)]
    for wait in between:
        for ball in ("ping", "pong"):
            assert f"wait_{ball}" not in wait.own or f"wake_{ball}" in wait.theirs or not is_whole(wait.theirs) or (
                "rally" not in wait.theirs), wait
    return sum(wait.count for wait in between if is_whole(wait.theirs)) / sum(wait.count for wait in between)


@with_wakers
def test_each_wait_has_the_thread_and_the_stack_that_ended_it(program, means):
    record(means, program, "kinds", 5)
    found = woken()
    check_kinds(found, 5)
    if means == "bpf":
        check_exits_and_kernel_frames(found)


@pytest.mark.plain
def test_nearly_every_wait_of_a_fast_rally_has_its_waker_s_whole_stack(program):
    record("bpf", program, "rally", 100000)
    assert whole_share(woken()) > 0.99


@pytest.mark.vm
def test_older_kernels_give_the_same_wakers(program):
    # An emulated recorder that is held up once misses some hundred stacks, so the rally must be long.
    record("bpf", "sh", "-c", f"{program} kinds 3; {program} rally 25000")
    found = woken()
    check_kinds(found, 3)
    check_exits_and_kernel_frames(found)
    assert whole_share([wait for wait in found if "every_kind" not in wait.own]) > 0.99


@with_wakers
def test_the_thread_that_a_timer_interrupts_is_not_blamed(program, means):
    record(means, program, "naps", 40)
    naps = of("wait_nap", woken())
    wakers = {(wait.waker, *wait.theirs) for wait in naps}
    # A sample of the tracepoint may be taken only while a thread of the target runs.
    assert sum(wait.count for wait in naps) >= 20 and wakers - {(None,) if means == "switch" else ()} == {("timer",)}


@with_wakers
def test_a_waker_that_execs_is_never_named_by_its_new_program(program, means):
    # Without random addresses, the new program lies where the old one did.
    record(means, "setarch", "-R", program, "execs", 20)
    found = woken()
    for kind in ("exec", "vfork"):
        its = of(f"wait_{kind}", found)
        named = [wait for wait in its if f"wake_{kind}" in wait.theirs and is_whole(wait.theirs)]
        assert all(wait in named or wait.theirs[-1:] == ["[truncated]"] for wait in its), its
        assert sum(wait.count for wait in named) >= 10


def test_a_waker_outside_the_target_has_a_name_and_no_stack(program):
    with serving(*recorder("bpf", "-N", program, "input", 0)) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        wait_until_asleep(SimpleNamespace(pid=int(children.read_text())))
        os.write(process.stdin.fileno(), b"x")
        finish(process, process.wait())
    (wait,) = of("wait_pipe", woken())
    assert (wait.waker, wait.theirs) == (Path("/proc/self/comm").read_text().strip(), [])
    assert f" {os.getpid()}/" in stint("script", "--view", "wait", "-G", "-F", "tid,waker").stdout


def test_the_binary_of_a_waker_that_never_waits_is_kept(program):
    run("cp", program, "waker")
    run(*recorder("bpf", "sh", "-c", "(sleep 0.05; exec ./waker quit 0); true"))
    Path("waker").unlink()
    assert any("wake_exit" in wait.theirs for wait in woken())


def numbers(data):
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 0x7f) << shift, shift + 7
        if byte < 0x80:
            yield value
            value = shift = 0


def groups_of(body):
    """From a record of a cause, as src/perfdata/wait_causes.h lays it out."""
    number, name = rb"[\x80-\xff]*[\x00-\x7f]", rb"[^\0]*\0"
    head = re.match(rb"stintwc1(?:%s){5}%s(%s)" % (number, name, number), body)
    rest = body[head.end() + 8 * next(numbers(head[1])):]
    count, *words = numbers(rest[re.match(rb"(?:%s){2}%s" % (number, name), rest).end():])
    return list(zip(words[0:2 * count:2], words[1:2 * count:2]))


def lengths_in(function):
    """How many waits had each longest length."""
    wanted = {(wait.tid, wait.time, wait.period) for wait in blocked(waits()) if function in wait.frames}
    lengths, groups = Counter(), []
    for record in Recording().records:
        if record.type == PADDING and record.body.startswith(b"stintwc1"):
            groups = groups_of(record.body)
        elif record.type == SAMPLE:
            tid, time, period = struct.unpack_from("=I2Q", record.body, 20)
            for count, longest in (groups or [(1, period)]) if (tid, time, period) in wanted else ():
                lengths[longest] += count
            groups = []
    return sorted(lengths.elements())


@pytest.mark.parametrize("threshold", ["500", "0"])
def test_a_system_call_that_blocks_four_times_counts_once_with_its_whole_length(program, threshold):
    output = record("bpf", "--off-cpu-thresh", threshold, program, "writes", 25).stdout
    found = [wait for wait in of("wait_long_writes", woken()) if "wait_pong" not in wait.own]
    assert sum(wait.count for wait in found) == 25
    lengths = lengths_in("anon_pipe_write") or lengths_in("pipe_write")
    assert len(lengths) == 25 and sum(lengths) == pytest.approx(sum(wait.period for wait in found), rel=0.03)
    assert 6 * MS < lengths[0] and lengths[-1] < max(map(int, output.split()))


def test_a_sum_has_the_lengths_of_its_waits(program):
    record("bpf", program, "naps", 100)
    lengths = lengths_in("wait_nap")
    # A short nap can be over before its thread has left the CPU.
    assert 90 <= len(lengths) <= 100
    assert lengths[-2] > 29 * MS and lengths[-50] > 2.9 * MS and lengths[0] < MS


def test_without_bpf_or_tracepoints_the_recorder_says_once_what_would_give_wakers(program):
    command = [STINT, "record", "--off-cpu=switch", "-N", program, "naps", 2]
    assert run(*need_means("switch"), *without_tracefs(), *command).stderr.count("who ended them") == 1
    assert "who ended them" not in record("switch", program, "naps", 2).stderr
