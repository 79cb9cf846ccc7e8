"""A killed recorder, a full disk, a failed start, full rings, and the limit on locked memory."""

import os
import re
import signal
import struct
import time
from pathlib import Path

import pytest

from harness import AS_NOBODY, STINT, need_root, run, stint
from processes import ask, finish, serving, wait_until, with_mount, with_tracefs
from record.support import CLOCK, LOST, LOST_SAMPLES, Recording, need_paranoid_2


def count_samples(reader, path="perf.data"):
    return len(run(reader, "script", "-F", "tid", "-i", path, status=None).stdout.split())


@pytest.mark.parametrize("flags", ["", "-z", "--threads", "--threads -z"])
def test_a_killed_recorder_leaves_a_file_that_all_can_read(subject, marks, perf, flags):
    event = marks[1].replace(":w:u", ":w/name=mark/u")
    with serving(STINT, "record", "-e", event, *flags.split(), subject, "serve") as recorder:
        ask(recorder, "mmm")
        wait_until(lambda: count_samples(STINT) == 300)
        recorder.kill()
        recorder.wait()
    for reader in (perf, STINT):
        lines = run(reader, "script", "-F", "comm,event,ip,dso").stdout.splitlines()
        assert len(lines) == 300 and all(re.match(rf" *subject +mark: +\w+ \({subject}\)", line) for line in lines)
    assert os.uname().release in run(STINT, "report", "--header", "--stdio").stdout


def test_samples_reach_the_file_within_250_ms(subject, marks):
    delays = []
    with serving(STINT, "record", *marks, subject, "serve") as recorder:
        wait_until(lambda: os.path.exists("perf.data"))
        for count in (100, 200, 300, 400, 500):
            ask(recorder, "m")
            start = time.monotonic()
            wait_until(lambda: len(Recording().samples()) == count)
            delays.append(time.monotonic() - start)
    # Each wait begins just after a flush, so each is a whole interval. A busy machine only adds to it.
    assert min(delays[1:]) < 0.25


def test_a_killed_recording_of_tracepoints_opens_in_stint(known):
    script = f"{known} calls; echo ready; exec cat"
    with serving(*with_tracefs(), STINT, "record", "-e", "syscalls:sys_exit_close", "sh", "-c", script) as recorder:
        wait_until(lambda: os.path.exists("perf.data") and Recording().mappings("/cat"))
        recorder.kill()
    assert run(STINT, "script").stdout.count("sys_exit_close: 0xfffffffffffffff7") == 7


@pytest.mark.parametrize("flags", ["", "-z", "--threads"])
def test_a_full_disk_ends_with_an_error_and_a_readable_file(subject, perf, flags):
    os.mkdir("small")
    script = '"$@"; status=$?; cp -r small/perf.data .; exit $status'
    said = run(*with_mount("-t", "tmpfs", "-o", "size=32k", "none", "small"), "sh", "-c", script, "-",
               STINT, "record", "-e", "cpu-clock", "-g", *flags.split(), "-o", "small/perf.data",
               subject, "busy", "2", "60000", status=1).stderr
    assert "No space left on device" in said and "can be read" in said
    assert count_samples(perf) == count_samples(STINT) > 100


def test_a_file_size_limit_is_an_error_too(subject, perf):
    said = run("sh", "-c", 'ulimit -f 40 && exec "$@"', "-", STINT, "record", subject, "busy", "1", "60000", status=1)
    assert "File too large" in said.stderr and count_samples(perf) > 100


@pytest.mark.parametrize("arguments", ["./absent", "--threads ./absent", "./perf.data", "-e mem:0x1001/8:w true"])
def test_a_run_that_fails_to_start_replaces_nothing(arguments):
    before = {"perf.data": "earlier", "perf.data.old": "oldest"}
    for name, text in before.items():
        Path(name).write_text(text)
    assert re.match("stint: cannot (run|open) ", stint("record", *arguments.split(), status=1).stderr.splitlines()[-1])
    assert {path.name: path.read_text() for path in Path().iterdir()} == before


@pytest.mark.parametrize("obstacle", ["sticky", "mount", "length"])
def test_a_file_that_cannot_be_replaced_is_found_before_the_command_runs(folder, obstacle):
    need_root()
    output = Path("x" * 254 if obstacle == "length" else "perf.data")
    output.write_text("earlier")
    folder.chmod(0o1777)
    before = set(os.listdir())
    prefix = {"mount": with_mount("--bind", "perf.data", "perf.data"), "length": []}.get(obstacle, AS_NOBODY)
    said = run(*prefix, STINT, "record", "-o", output, "touch", "ran", status=1).stderr
    assert "with -o" in said and set(os.listdir()) == before and output.read_text() == "earlier"


@pytest.mark.parametrize("goes_on", [True, False])
def test_dropped_samples_are_counted_in_the_file_and_the_summary(subject, marks, perf, goes_on):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    with serving(STINT, "record", *marks, "-m", "1", *pinned, subject, "serve") as recorder:
        wait_until(lambda: os.path.exists("perf.data") and Recording().mappings("/subject"))
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: ") T " in Path(f"/proc/{recorder.pid}/stat").read_text())
        ask(recorder, "m" * 50)
        if not goes_on:
            recorder.send_signal(signal.SIGINT)
        recorder.send_signal(signal.SIGCONT)
        wait_until(lambda: Recording().samples())
        if goes_on:
            ask(recorder, "m")
        said = finish(recorder, 0 if goes_on else -signal.SIGINT)
    recording = Recording()
    lost = sum(struct.unpack_from("Q", record.body)[0] for record in recording.of(LOST_SAMPLES))
    assert lost > 1000 and lost + len(recording.samples()) == 5000 + 100 * goes_on
    assert f"lost {lost} samples" in said and "want of room" in said and bool(recording.of(LOST)) == goes_on
    assert f"Total Lost Samples: {lost}" in run(perf, "report", "--stdio").stdout


def test_default_rings_ride_out_a_stalled_recorder_at_20_khz(subject):
    need_root()
    with serving(STINT, "record", "-N", "-e", "cpu-clock", "-c", "50000", "-g", subject, "serve") as recorder:
        recorder.send_signal(signal.SIGSTOP)
        ask(recorder, "b" * 15)
        recorder.send_signal(signal.SIGCONT)
        assert "want of room" not in finish(recorder)
    assert len(Recording().samples()) > 1000 and not Recording().of(LOST)


def test_default_rings_shrink_to_the_limit_on_locked_memory(subject):
    need_paranoid_2()
    # The allowance is shared by all of a user's recordings, so this user is one that no other test has.
    plain = ["sh", "-c", 'ulimit -l 0 && exec "$@"', "-", *(word.replace("65534", "65533") for word in AS_NOBODY)]
    command = [*plain, STINT, "record", "-N", *CLOCK, "--call-graph", "dwarf"]
    run(*command, subject, "busy", "1", "20")
    assert len(Recording().samples()) > 10
    assert "each ring has only" in run(*command, "--overwrite", "true").stderr
    said = run(*command, "-m", "16M", "true", status=1).stderr
    needed = os.sysconf("SC_NPROCESSORS_ONLN") * (16384 + os.sysconf("SC_PAGESIZE") // 1024)
    assert f"ulimit -l {needed}" in said and "-m" in said
