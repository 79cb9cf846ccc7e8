"""What each wait was on, and the wakers that need no privilege."""

import re
import socket
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, need_root, run, stint
from record.waiting import MEANS, MS, need_means, record, wait_until_asleep

each_means = pytest.mark.parametrize("means", MEANS)


@pytest.fixture(scope="module")
def program(session_folder):
    run("gcc", "-O1", "-D_GNU_SOURCE", "-pthread", "-o", session_folder / "objects", PROGRAMS / "objects.c")
    return session_folder / "objects"


def blocked_by(*keys):
    """Nanoseconds by the values of these keys."""
    table = ["-f", "-q", "--view", "wait", "--no-children", "-g", "none", "-t", "\t"]
    text = stint("report", *table, "-F", ",".join(["period", "state", *keys])).stdout
    rows = ([cell.strip() for cell in line.split("\t")] for line in text.splitlines() if line)
    return Counter({tuple(values): int(period) for period, state, *values in rows if state == "blocked"})


def check_objects(output):
    found = Counter()
    for (comm, on), period in blocked_by("comm", "on").items():
        found[on] += period if comm == "objects" else 0
    planted = {on: int(length) for length, on in (line.split(" ", 1) for line in output.splitlines())}
    assert len(planted) >= 23
    for on, length in planted.items():
        # The helper sleeps for 50 ms, and the program cannot tell its wait for a CPU from that. Nor does
        # it time the calls that set a wait up.
        assert 25 * MS < found[on] < length + 25 * MS, (on, found)
    # Starting a program may take long waits too, but not on these.
    strays = [on for on, period in found.items() if on not in planted and period > 25 * MS]
    assert not [on for on in strays if on.startswith(("TCP", "UDP", "unix", "pipe", "lock", str(Path.cwd())))]


@each_means
def test_each_wait_has_its_own_object_though_descriptors_are_reused(program, means):
    check_objects(record(means, program).stdout)


@pytest.mark.parametrize("means", ["bpf", "switch"])
def test_the_registers_tell_of_waits_that_are_too_short_to_poll(program, means):
    record(means, program, "naps")
    naps = {on: period for (symbol, on), period in blocked_by("symbol", "on").items() if "nanosleep" in symbol}
    assert list(naps) == ["timer"]


@pytest.mark.vm
def test_bpf_reads_the_objects_on_older_kernels(program):
    check_objects(record("bpf", program).stdout)


@each_means
def test_peers_are_those_of_the_targets_own_network(program, means):
    need_root()
    if run("unshare", "-rn", "ip", "link", "set", "lo", "up", status=None).returncode:
        pytest.skip("this machine cannot make a network namespace with `unshare` and `ip`")
    check_objects(record(means, "--", "unshare", "-rn", "sh", "-c", f"ip link set lo up && exec {program}").stdout)


@each_means
def test_a_wait_that_was_under_way_has_its_object(means):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        with subprocess.Popen([*need_means(means), "sh", "-c", "exec cat"], stdin=client) as reader:
            try:
                while Path(f"/proc/{reader.pid}/comm").read_text() != "cat\n":
                    assert reader.poll() is None
                wait_until_asleep(reader)
                record(means, "-p", str(reader.pid), "--", "sleep", "0.4")
            finally:
                reader.kill()
        assert list(blocked_by("on")) == [(f"TCP 127.0.0.1:{server.getsockname()[1]}",)]


def test_ends_and_timers_are_the_only_wakers_that_are_told_from_outside(program):
    record("poll", program)
    wakers = {on.split()[0]: waker for (comm, on, waker), period in blocked_by("comm", "on", "waker").items()
              if comm == "objects" and period > 25 * MS}
    assert "helper" in wakers.pop("thread") and "sleeper" in wakers.pop("child") and "timer" in wakers.pop("timer")
    assert len(wakers) > 8 and all("unknown" in waker for waker in wakers.values()), wakers


def test_a_sleep_that_a_signal_cuts_short_is_not_woken_by_its_timer():
    record("poll", "--", "sh", "-c", "sleep 9 & sleep 0.1; kill $!; wait")
    wakers = {line: waker for (line, waker), period in blocked_by("cmdline", "waker").items() if period > 50 * MS}
    assert "timer" in wakers["sleep 0.1"] and "unknown" in wakers["sleep 9"]


def test_a_child_that_ends_during_another_wait_is_not_its_waker():
    record("poll", "--", "sh", "-c", "sleep 0.05 & exec sleep 0.1")
    assert all("timer" in waker for (line, waker), period in blocked_by("cmdline", "waker").items()
               if line == "sleep 0.1" and period > 25 * MS)


@each_means
def test_the_steps_of_a_build_wake_those_that_wait_for_them(means):
    for name in "abcd":
        Path(f"{name}.c").write_text("".join(f"int {name}{i}(int x) {{ return x * {i} / (x + 3); }}\n"
                                             for i in range(60)))
    Path("Makefile").write_text("all: a.o b.o c.o d.o\n\tx=$$(sleep 0.1; echo); sleep 0.1; :\n"
                                "%.o: %.c\n\tgcc -O2 $(if $(filter a.o b.o,$@),-pipe) -c $<\n")
    record(means, "--", "make", "-s", "-j2")
    found = blocked_by("comm", "waker")
    for comm, wakers in [("make", "gcc|sh"), ("gcc", "cc1|as"), ("as", "cc1"), ("sh", "sleep|sh")]:
        own = {waker: period for (name, waker), period in found.items() if name == comm}
        right = sum(period for waker, period in own.items() if re.search(rf"\b({wakers})\b", waker))
        assert right > 0.9 * sum(own.values()) > 0, (comm, own)
