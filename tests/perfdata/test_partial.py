"""A result that is of only a part of a recording has an exit status of its own."""

import json
import os
import shutil
from pathlib import Path

import pytest

from harness import CASES, STINT, stint
from processes import started
from reading import saved
from synthetic import SECOND, Recording

PARTIAL = 4
WRITERS = ["export --format jsonl -o out", "export --format pprof -o out", "flame -o out", "archive -o out",
           "data convert --to-json out", "inject -o out", "inject -b -o out"]


def ten_samples():
    recording = Recording()
    for number in range(1, 11):
        recording.sample(0x1000, number * SECOND)
    return recording


@pytest.mark.parametrize("command", WRITERS)
def test_what_stands_in_for_a_damaged_recording_is_written_but_is_no_success(command):
    whole = ten_samples().as_file()
    stint(*command.split(), "-i", saved(whole))
    os.remove("out")
    stint(*command.split(), "-q", "-i", saved(whole[:256 + 7 * 40 + 5]), status=PARTIAL)
    assert Path("out").stat().st_size


@pytest.mark.parametrize("damage, samples", [
    (lambda whole: whole[:256 + 7 * 40], 7),
    (lambda whole: whole[:-9], 10),
    (lambda whole: whole + whole, 10),
    (lambda whole: whole[:256 + 3 * 40] + bytes(40) + whole[256 + 4 * 40:], 3),
    (lambda whole: ten_samples().file_header(0) + whole[256:256 + 9 * 40], 9),
], ids=["cut", "features", "junk", "zeros", "unfinished"])
def test_export_writes_every_sample_that_is_left(damage, samples):
    saved(damage(ten_samples().as_file()))
    rows = stint("export", "--format", "jsonl", status=PARTIAL).stdout.splitlines()
    assert sum(json.loads(row)["samples"] for row in rows) == samples
    for command in ("report", "script", "repair -o repaired"):
        stint(*command.split())
    stint("export", "--format", "jsonl", "-i", "repaired")


def record_until_killed(known, *flags, **options):
    command = f"{known} late; echo burnt >&2; read x"
    with started(STINT, "record", "-q", "-e", "cpu-clock", *flags, "sh", "-c", command, **options) as recorder:
        while recorder.stderr.readline() not in (b"burnt\n", b""):
            pass


def check_is_partial(path, cause):
    assert cause in stint("report", "-i", path).stderr
    stint("export", "--format", "folded", "-i", path, status=PARTIAL)
    stint("diff", "--fail-above", "1000", path, path, status=PARTIAL)


def test_a_killed_directory(known):
    record_until_killed(known, "--threads")
    check_is_partial("perf.data", "did not finish")


def test_a_killed_pipe_and_its_repaired_copy(known):
    with open("piped", "wb") as piped:
        record_until_killed(known, "-o", "-", stdout=piped)
    check_is_partial("piped", "did not finish")
    stint("repair", "-i", "piped", "-o", "repaired")
    assert "warning" not in stint("report", "-i", "repaired").stderr
    stint("diff", "--fail-above", "1000", "repaired", "repaired", status=PARTIAL)


@pytest.mark.parametrize("flags", [["--threads"], ["--threads", "-z"], ["--threads", "--call-graph=auto"], ["-o", "-"]])
def test_a_finished_directory_or_pipe_is_whole(known, flags):
    piped = stint("record", "-e", "cpu-clock", *flags, known, "late", text=False).stdout
    if piped:
        saved(piped)
    stint("export", "--format", "folded")
    stint("archive", "-o", "kept.tar")
    stint("diff", "--fail-above", "0", "perf.data", "kept.tar")
    if not piped:
        max(Path("perf.data").glob("data.*"), key=lambda part: part.stat().st_size).write_bytes(b"")
        assert "cut off or missing" in stint("export", "--format", "folded", status=PARTIAL).stderr


@pytest.mark.parametrize("flag", ["--max-size=4K", "--overwrite"])
def test_a_recording_that_was_told_to_leave_a_part_out_is_whole_but_is_not_judged(known, flag):
    stint("record", "-e", "cpu-clock", flag, known, "spin")
    stint("export", "--format", "folded")
    stint("diff", "--fail-above", "1000", "perf.data", "perf.data", status=PARTIAL)


def test_perfs_json_refuses_waits_for_want_of_weights():
    assert "no weights" in stint("data", "convert", "--to-json", "-", "--view", "wall", "-i",
                                 CASES / "offcpu/old-layout.data", status=2).stderr


def test_perfs_directory_is_whole():
    stint("export", "--format", "folded", "-i", shutil.copytree(CASES / "delay/threads.data", "copy"))
