"""Exports and pages of recordings that are too long to hold: they are whole, the same however read, and small."""

import json
import struct
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness import STINT, run, stint
from reading import words
from render import pages
from synthetic import IN_KERNEL, SECOND, Recording

FUNCTIONS, THREADS, BASE = 200, 3, 0xFFFFFFFFC0000000


def samples(count, step):
    """Each is a function, a thread, a time and a period. Pairs far apart in a round are alike in all of them."""
    for at in range(count):
        moment = at // 2000 * 1000 + at % 1000 * 7 % 1000
        yield moment * moment % 9973 % FUNCTIONS, 100 + moment % THREADS, SECOND + moment * step, 1000 + moment % 5


def long_recording(count, step=50_000):
    recording = Recording()
    for function in range(FUNCTIONS):
        recording.function(f"f{function}", BASE + 0x100 * function)
    pack = struct.Struct("<IHHQiiQQ").pack
    for at, (function, tid, time, period) in enumerate(samples(count, step), 1):
        recording.records.append(pack(9, IN_KERNEL, 40, BASE + 0x100 * function, 100, tid, time, period))
        if at % 2000 == 0:
            recording.round()
    recording.features[29] = recording.pack("IIQQ", 1, 1, 1000 * SECOND, SECOND)
    return recording


@pytest.fixture(scope="module")
def spilled(session_folder):
    """More samples than are sorted in memory at once."""
    recording, path = long_recording(300_000), session_folder / "spilled.data"
    path.write_bytes(recording.as_file())
    return path, recording.as_pipe()


@pytest.mark.parametrize("kind", ["firefox", "perfetto"])
@pytest.mark.parallel
def test_a_long_export_is_the_same_from_a_pipe_and_on_more_workers(spilled, kind):
    path, pipe = spilled
    one = stint("export", "--format", kind, "-i", path, "--workers", "1", text=False).stdout
    many = stint("export", "--format", kind, "-i", "-", "--workers", "5", input=pipe, text=False).stdout
    assert len(one) > 1_000_000 and hash(one) == hash(many)


def test_a_long_export_has_every_sample_in_order(spilled):
    expected, found = Counter(), []
    for function, tid, time, period in samples(300_000, 50_000):
        expected[tid, time - SECOND, f"f{function}"] += period
    for thread in json.loads(stint("export", "--format", "firefox", "-i", spilled[0]).stdout)["threads"]:
        names = [thread["stringArray"][frame] for frame in thread["stackTable"]["frame"]]
        rows = zip(*(thread["samples"][column] for column in ("time", "stack", "weight")))
        found += [((thread["tid"], round(ms * 1e6), names[stack]), round(own * 1e6)) for ms, stack, own in rows]
    assert found == sorted(expected.items())


@pytest.fixture(scope="module")
def million(session_folder):
    """A pipe, which does not tell its length. Each moment has a slot of time to itself."""
    path = session_folder / "million.data"
    path.write_bytes(long_recording(1_000_000, step=SECOND // 100).as_pipe())
    return path


PEAK = ("import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)")


@pytest.mark.plain
@pytest.mark.parametrize("command", ["export --format firefox", "export --format perfetto", "flame"])
def test_a_million_samples_take_under_150_mib(million, command):
    kib = run(sys.executable, "-c", PEAK, STINT, *command.split(), "-i", million, "--workers", "2", "-o", "out").stdout
    assert int(kib) < 150 * 1024 and Path("out").stat().st_size > 10_000


@pytest.mark.plain
def test_a_page_whose_slots_were_widened_has_reports_sums_on_any_workers(million, page):
    flags = "-i", million, "--no-timeline"
    pages.show(page, *flags, "--workers", "1")
    assert hash(stint("flame", *flags, "--workers", "3", "-o", "-").stdout) == hash(Path("flame.html").read_text())
    shown = {name: own for name, (own, _) in pages.functions(page).items()}
    reported = {name: own for own, _, name in words("report", "-i", million, "--sort", "sym")}
    assert shown and shown.items() <= reported.items()
