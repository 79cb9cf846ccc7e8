"""A --threads directory has no rounds, and is read in order of time without being held whole."""

import random
import resource
import struct
import sys
from pathlib import Path

import pytest

import looping
from harness import STINT, run, stint
from synthetic import CALLCHAIN, KERNEL_FRAMES, IN_KERNEL, PLAIN, Recording

DIRECTORY_FORMAT = 24
BASE = 0xFFFF0000


def write_directory(parts, step=None, is_finished=True):
    """Each part is a Recording, of which only the records count."""
    head = Recording(parts[0].fields)
    head.features.update({DIRECTORY_FORMAT: head.words(1)} | ({21: head.words(1, 2)} if is_finished else {}))
    Path("perf.data").mkdir()
    for number, part in enumerate(parts):
        head.features.update(part.compress(step).features if step else {})
        Path(f"perf.data/data.{number}").write_bytes(b"".join(part.records))
    Path("perf.data/data").write_bytes(head.as_file())


@pytest.mark.parallel
@pytest.mark.parametrize("files, step", [(1, None), (128, None), (600, None), (7, 5000)])
def test_records_come_by_time_and_then_by_file_however_late_they_were_written(files, step):
    choose = random.Random(files)
    parts, events = [Recording(PLAIN | CALLCHAIN) for _ in range(files)], []
    for number, part in enumerate(parts):
        # Some rings are all but idle, and many times are equal.
        for time in sorted(choose.choices(range(1, 20000), k=choose.choice([3, 12000 // files]) if number else 6000)):
            if choose.random() < 0.01:
                time = choose.randint(1, time)
            serial = len(events) + 1
            events.append((time, serial, f"name{serial}" if choose.random() < 0.02 else None))
            if events[-1][2]:
                part.comm(events[-1][2], time=time)
            else:
                part.sample(0x1000, time, period=serial, chain=[0x1000] * 40)
    # The last record of all is the first to count.
    parts[-1].comm("first")
    name, expected = "first", []
    for _, serial, renamed in sorted(events):
        name = renamed or name
        expected += [] if renamed else [name, str(serial)]
    write_directory(parts, step)
    stint("archive", "-o", "kept.tar")
    for arguments in (["--workers", "1"], ["--workers", "3"], ["-i", "kept.tar"]):
        assert stint("script", "-G", "-F", "comm,period", *arguments).stdout.split() == expected


@pytest.mark.parametrize("is_finished", [True, False])
def test_a_cut_file_costs_only_its_last_record_and_a_killed_recorder_is_named(is_finished):
    parts = [Recording(PLAIN), Recording(PLAIN)]
    for time in range(1, 7):
        parts[time % 2].sample(0x1000, time, period=time)
    parts[0].records[-1] = parts[0].records[-1][:-3]
    write_directory(parts, is_finished=is_finished)
    result = stint("script", "-F", "period")
    assert result.stdout.split() == list("12345") and "data.0 is cut off" in result.stderr
    assert ("did not finish" in result.stderr) != is_finished


def test_more_files_than_descriptors_leave_some_for_binaries():
    parts = [Recording(PLAIN) for _ in range(100)]
    looping.record_loop(Path.cwd(), "loop")
    parts[0].mmap(str(Path("loop").absolute()), looping.BASE, 0x2000, build_id=b"\x5a" * 20)
    address = looping.instructions_of("loop", "work")[0]
    for number, part in enumerate(parts):
        part.sample(address, 1 + number)
    write_directory(parts)
    result = stint("script", "-F", "ip,sym", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    assert result.stdout.split()[1::2] == ["work"] * 100


@pytest.mark.plain
@pytest.mark.parametrize("step", [None, 60000])
def test_memory_does_not_follow_the_size_of_a_directory(step):
    parts, each = [Recording(PLAIN | CALLCHAIN) for _ in range(128)], 190
    parts[0].function("only", BASE)
    # These cannot be compressed, so that what is packed again needs its temporary file.
    noise = random.Random(1).randbytes(4000)
    for number, part in enumerate(parts):
        for index in range(each):
            part.sample(BASE, 1 + index * 128 + number, chain=[KERNEL_FRAMES, BASE], mode=IN_KERNEL)
            body = part.records.pop()[8:] + (noise if index % 8 == 0 else bytes(len(noise)))
            part.records.append(struct.pack("<IHH", 9, IN_KERNEL, 8 + len(body)) + body)
    size = sum(len(record) for part in parts for record in part.records)
    write_directory(parts, step)
    measure = ("import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
               "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)")
    report = [STINT, "report", "--stdio", "-q", "-n", "-g", "none", "--no-children", "--sort", "sym", "--workers", "2"]
    *row, kib = run(sys.executable, "-c", measure, *report).stdout.split()
    assert row == ["100.00%", str(128 * each), "[k]", "only"]
    assert int(kib) << 10 < size * 2 // 3
