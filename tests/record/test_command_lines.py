"""The arguments of processes: when they are recorded, and where they may show."""

import gzip
import re
import subprocess
from pathlib import Path

import pytest

from harness import run, stint
from record.support import quiet_output
from record.waiting import MEANS, record, wait_until_asleep

SECRET = "hunter2"
WALL = ["--view", "wall"]
TABLE = ["-f", "-q", "--no-children", "-g", "none"]


def lines(*flags, path="perf.data"):
    table = stint("report", *TABLE, "-F", "period,cmdline", "-i", path, *flags).stdout
    rows = re.findall(r"^ *(\d+) +(.*?) *$", table, re.M)
    return {line: int(period) for period, line in rows}


@pytest.mark.parametrize("means", MEANS)
def test_processes_of_one_name_are_told_apart_by_their_arguments(means):
    script = "sleep 0.2 & sleep 0.4; (sleep 0.1; :); exec sleep 0.15"
    record(means, "--", "sh", "-c", script)
    found = lines(*WALL)
    # On a crowded CPU a process also waits for its turn, for any length of time.
    states = stint("report", *TABLE, *WALL, "-F", "period,state,cmdline").stdout
    blocked = {line: int(period) for period, line in re.findall(r"^ *(\d+) +blocked +(.*?) *$", states, re.M)}
    for seconds in ("0.2", "0.4", "0.1", "0.15"):
        assert found[f"sleep {seconds}"] > float(seconds) * 0.97e9
        assert blocked[f"sleep {seconds}"] < float(seconds) * 1e9 + 0.09e9
    # The subshell has the line of the shell that forked it.
    assert found[f"sh -c {script}"] > 0.58e9


def test_a_process_that_was_there_before_has_its_line_in_every_file():
    with subprocess.Popen(["sleep", "1000", "2000"]) as sleeper:
        try:
            wait_until_asleep(sleeper)
            stint("record", "--off-cpu", "-N", "--switch-output=1s", "-p", str(sleeper.pid), "--", "sleep", "1.2")
        finally:
            sleeper.kill()
    files = list(Path().glob("perf.data.2*"))
    assert len(files) >= 2 and all(list(lines(*WALL, path=file)) == ["sleep 1000 2000"] for file in files)


@pytest.mark.parametrize("flags, is_kept", [([], False), (["--cmdlines"], True), (["--off-cpu"], True),
                                            (["--off-cpu", "--no-cmdlines"], False)])
def test_lines_are_taken_only_with_waits_or_on_request(flags, is_kept, perf):
    Path("job").write_text(f"sh -c 'i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done' {SECRET}\n")
    stint("record", "-N", "-e", "cpu-clock", *flags, "--", "sh", "job")
    assert (SECRET.encode() in Path("perf.data").read_bytes()) == is_kept
    assert any(line.endswith(SECRET) for line in lines()) == is_kept
    assert is_kept or "[sh]" in lines()
    assert "sh" in quiet_output(perf, "report", "-f", "--stdio")


@pytest.mark.parametrize("flags", [[], ["--no-cmdlines"]])
def test_profile_takes_lines_unless_told_not_to(flags):
    Path("job").write_text(f"sh -c 'sleep 0.2; :' {SECRET}\n")
    stint("profile", *flags, "--", "sh", "job")
    assert (SECRET.encode() in Path("perf.data").read_bytes()) == (not flags)


def test_a_line_stays_text_and_a_long_one_is_cut():
    stint("record", "--off-cpu", "-N", "--", "sh", "-c", "sleep 0.1; :", "\x1b[2J\n", "x" * 9000)
    line, = (line for line in lines(*WALL) if line.startswith("sh -c"))
    assert line.startswith(r"sh -c sleep 0.1; : \x1b[2J\x0a xxx") and line.endswith("x...") and len(line) < 4200


def unpacked(path):
    data = Path(path).read_bytes()
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def test_exports_carry_arguments_and_objects_only_when_asked():
    run("mkfifo", f"{SECRET}.fifo")
    stint("record", "--off-cpu", "-N", "--", "sh", "-c", f"sleep 0.1 > {SECRET}.fifo & cat {SECRET}.fifo; :")
    formats = re.search(r"one of these: (.*?)\.\n", stint("export", "--format", "?", status=None).stderr, re.S)[1]
    commands = [["export", "--format", name, "-o", "out"] for name in re.split(r",\s+", formats)]
    assert len(commands) > 4
    for command in [*commands, ["flame", "-o", "out.svg"], ["flame", "-o", "out.html"]]:
        stint(*command, *(["--view", "cpu"] if "perfetto" in command else WALL))
        assert SECRET.encode() not in unpacked(command[-1]), command
        Path(command[-1]).unlink()
    folded = stint("export", "--format", "folded", "--cmdlines", *WALL, "-o", "-").stdout
    assert re.search(rf"^cat.{SECRET}\.fifo;", folded, re.M)
    stint("flame", "--cmdlines", "-o", "out.svg")
    assert SECRET in Path("out.svg").read_text()
