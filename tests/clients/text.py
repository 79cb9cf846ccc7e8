"""The layout of `script` that its readers rely on."""

import re
from collections import Counter, namedtuple

import pytest

from synthetic import BRANCHES, PLAIN, Recording

HEADER = re.compile(r"(?P<comm>\S.*?) +(?:(?P<pid>\d+)/)?(?P<tid>\d+) +(?:\[(?P<cpu>\d+)\] +)?(?P<time>\d+\.\d+): "
                    r"+(?P<period>\d+) +(?P<event>\S+): *")
FRAME = re.compile(r"\s+[0-9a-f]+ (?P<symbol>.+?)(?:\+0x[0-9a-f]+)? \((?P<module>.*)\)")
Sample = namedtuple("Sample", "header frames")


def samples(text):
    """Fails on any line that is not a header at column 0, an indented frame, a comment, or empty after a sample."""
    assert text.endswith("\n\n")
    found = []
    for block in re.sub(r"(?m)^#.*\n", "", text)[:-2].split("\n\n"):
        header, *frames = block.split("\n")
        found.append(Sample(HEADER.fullmatch(header), [FRAME.fullmatch(frame) for frame in frames]))
        assert found[-1].header and all(found[-1].frames), block
    return found


def weights(found, function):
    """The periods of the samples that are in a function, or in what it called."""
    return sum(int(header["period"]) for header, frames in found if function in (frame["symbol"] for frame in frames))


def assert_25_75(first, second):
    assert first / (first + second) == pytest.approx(0.25, abs=0.07), (first, second)


def assert_counts_25_75(names):
    counts = Counter(names)
    assert_25_75(counts["first"], counts["second"])


def with_branches(path, source, target):
    """Process 100 maps the code of a program and takes a branch in it; process 200 does too."""
    recording = Recording(PLAIN | BRANCHES)
    for pid in (100, 200):
        recording.comm("program", pid, time=pid)
        recording.mmap(str(path), 0x401000, 0x1000, 0x1000, pid, time=pid + 1)
        recording.sample(target, pid + 2, pid, branches=[(source, target, True, 7, 0), (source, target, False, 3, 0)])
    return recording
