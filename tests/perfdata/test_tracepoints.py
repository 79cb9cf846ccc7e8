"""A tracepoint's text, on real kernels. trace_text.c has the formats one conversion at a time."""

import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import BUILD, CASES, need, run, stint

TRACEFS = Path("/sys/kernel/tracing")
WORK = """
mkdir d; echo x >d/f; sync d/f; cat d/f /proc/self/maps /usr/bin/sh >d/g; mv d/f d/h; flock d/h true; rm -r d
busybox ip link set lo up; busybox ping -c1 127.0.0.1; busybox ping -c1 ::1; busybox nc 127.0.0.1 1; busybox nc ::1 1
sleep 9 & kill $!; wait; sleep 0.02
"""


@contextmanager
def one_cpu():
    """QEMU may run a stale breakpoint on another CPU while the kernel patches its code, here in thousands of places."""
    switch = Path("/sys/devices/system/cpu/cpu1/online")
    switch.write_text("0")
    try:
        yield
    finally:
        switch.write_text("1")


@pytest.mark.vm
def test_every_format_of_the_kernel_prints_as_libtraceevent_prints_it():
    # To close each perf event would take a grace period. ftrace has the same payloads, and one switch for all.
    instance = TRACEFS / "instances" / "compared"
    instance.mkdir()
    try:
        with one_cpu():
            (instance / "buffer_size_kb").write_text("16384")
            (instance / "events/enable").write_text("1")
        run("unshare", "--net", "sh", "-c", WORK, status=None)
        with one_cpu():
            (instance / "tracing_on").write_text("0")
            (instance / "events/enable").write_text("0")
        lines = run(BUILD / "tests/perfdata/compare-tracefs", instance, TRACEFS / "printk_formats").stdout.splitlines()
    finally:
        instance.rmdir()
    fired = {line.split()[0] for line in lines if re.search(r" [1-9]\d* fired$", line)}
    skipped = [line for line in lines if " skipped: " in line]
    assert len(lines) > 1000 and len(skipped) < len(lines) / 50, skipped
    assert len(fired) > 150 and {"sched:sched_switch", "kmem:kmalloc", "sock:inet_sock_set_state"} <= fired


@pytest.mark.vm
def test_a_recording_holds_the_kernels_strings():
    stint("record", "-N", "-e", "rcu:rcu_utilization", "sleep", "0.01")
    assert "Start context switch" in stint("script", "-F", "trace").stdout.splitlines()


def test_the_kernels_strings_in_perfs_recording_print_as_in_perf():
    arguments = ["script", "-F", "event,trace", "-i", CASES / "tracepoints/kernel-strings.data"]
    text = stint(*arguments).stdout
    assert ": Start scheduler-tick\n" in text and ": mas_wr_bnode\tNode 0xffff" in text
    assert text == run(need("perf7"), *arguments, "-f").stdout
