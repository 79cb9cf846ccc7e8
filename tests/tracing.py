"""What the tests of `stint trace` share: readers of its text."""

import functools
import re
from collections import namedtuple
from pathlib import Path

import pytest

from harness import need_root, stint

Call = namedtuple("Call", "start duration comm tid name arguments result frames")
Row = namedtuple("Row", "calls errors total least mean most error p50 p99 errnos")
LINE = re.compile(r" *(\S+) \( *(?:(\S+) ms)?\): (.*?)/(\d+) +(?:\.{3} \[continued\]: )?(\w+)\((.*)\) +(= .*|\.{3})")


@functools.cache
def why_no_bpf():
    said = stint("trace", "--bytes", "-e", "exit_group", "true", status=None)
    if said.returncode and re.search("without BPF|may not trace|not implemented|No such file", said.stderr):
        return said.stderr
    assert said.returncode == 0, said.stderr


def need_tracing():
    need_root()
    # The test VM's kernels are known to have it, and each run there takes seconds.
    if not Path("/.stint-vm").exists() and why_no_bpf():
        pytest.skip(why_no_bpf())


def calls_in(text):
    """Not those that are unfinished, as any call may be on a loaded machine."""
    calls = []
    for line in text.splitlines():
        if line.startswith(" " * 39) and calls and "(msec)" not in line:
            calls[-1].frames.append(line.split()[0])
        elif found := LINE.fullmatch(line):
            start, duration, comm, tid, name, arguments, result = found.groups()
            calls.append(Call(start, duration and float(duration), comm, int(tid), name, arguments,
                              result.removeprefix("= ").split(" (")[0], []))
    return [call for call in calls if call.result != "..."]


def summary_in(text):
    """Each thread's rows by call, under its tid, or under 0 for the total."""
    threads = {}
    for line in text.partition("Summary of events:")[2].splitlines():
        if found := re.match(r" (?:total|.* \((\d+)\)), \d+ events", line):
            rows = threads[int(found[1] or 0)] = {}
        elif found := re.fullmatch(r"   (\w+) +(\d+) +(\d+)((?: +[\d.]+%?)+)", line):
            figures = [float(word.rstrip("%")) for word in found[4].split()] + [None, None]
            row = rows[found[1]] = Row(int(found[2]), int(found[3]), *figures[:7], {})
        elif found := re.fullmatch(r"\t+(\w+): (\d+)", line):
            row.errnos[found[1]] = int(found[2])
    return threads


def lost_in(text):
    return sum(map(int, re.findall(r"^LOST (\d+) events!$", text, re.M)))
