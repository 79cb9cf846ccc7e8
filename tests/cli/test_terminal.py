"""What report and script do on a terminal and in a pipeline."""

import contextlib
import os
import pty
import subprocess
import time

import pytest

from harness import STINT, refusal, run, stint
from reading import saved
from synthetic import CALLCHAIN, IN_KERNEL, KERNEL_FRAMES, PLAIN, Recording

ODD = "a\x1b[2J\nb\x07"


@pytest.fixture
def odd_names():
    recording = Recording(PLAIN | CALLCHAIN)
    recording.features[3] = recording.string(ODD)
    recording.add(78, recording.words(2, 1) + ODD.encode().ljust(16, b"\0"))
    recording.comm(ODD)
    recording.mmap("/" + ODD, 0x1000, 0x1000)
    recording.function(ODD, 0xFFFF0000)
    recording.sample(0xFFFF0000, 1, chain=[KERNEL_FRAMES, 0xFFFF0000], mode=IN_KERNEL)
    recording.sample(0x1000, 2, chain=[0x1000])
    return saved(recording)


def on_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", **environment}
    with subprocess.Popen([STINT, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        # Reading a terminal whose other side has closed is an error.
        with contextlib.suppress(OSError):
            while more := os.read(ours, 65536):
                shown += more
    os.close(ours)
    assert process.returncode == 0
    return shown.decode()


@pytest.mark.parametrize(
    "command",
    [
        "report --header",
        "report -g folded -v",
        "report -D",
        "report --hierarchy",
        "script --show-task-events --show-mmap-events",
        "evlist -v",
    ],
)
def test_control_characters_in_names_are_escaped(odd_names, command):
    result = stint(*command.split())
    assert "a\\x1b[2J\\x0ab\\x07" in result.stdout
    assert not {"\x1b", "\x07"} & set(result.stdout + result.stderr) and "\nb" not in result.stdout + result.stderr


def test_a_terminal_gets_colour_unless_it_is_declined(odd_names):
    assert "\x1b[31m 50.00%\x1b[m" in on_terminal("report", "--no-pager")
    assert "\x1b" not in on_terminal("report", "--no-pager", NO_COLOR="1")
    assert "\x1b[31m" in stint("report", "--stdio-color", "always").stdout


@pytest.mark.parametrize("command", ["report --stdio", "script"])
def test_a_terminal_gets_a_pager_and_a_pipe_does_not(odd_names, command):
    pager = "sed s/^/paged:/"
    assert all(line.startswith("paged:") for line in on_terminal(*command.split(), PAGER=pager).splitlines())
    assert "paged:" not in on_terminal(*command.split(), "--no-pager", PAGER=pager)
    assert "paged:" not in stint(*command.split(), env={**os.environ, "PAGER": pager}).stdout


@pytest.mark.parametrize("command", ["report -s time,sym --time-quantum 1ns", "script"])
def test_a_reader_that_leaves_early_ends_it_quietly(command):
    recording = Recording()
    recording.function("busy", 0xFFFF0000)
    for moment in range(1, 10000):
        recording.sample(0xFFFF0000, moment, mode=IN_KERNEL)
    result = run("bash", "-o", "pipefail", "-c", f"'{STINT}' {command} -i {saved(recording)} | head -n 1")
    assert len(result.stdout.splitlines()) == 1 and result.stderr == ""


def test_a_full_output_is_an_error(odd_names):
    assert "No space left" in run("bash", "-c", f"'{STINT}' script >/dev/full", status=1).stderr


def test_work_that_takes_over_a_second_shows_its_progress():
    recording = Recording()
    for moment in range(1, 100):
        recording.sample(0x1000, moment)
    recording.round()
    recording.records *= 2000
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [STINT, "script", "-F", "time,tid,period,event", "-i", saved(recording)], stdout=subprocess.PIPE, stderr=theirs
    ) as script:
        # A reader that stalls makes the work slow.
        script.stdout.read(1)
        time.sleep(1.2)
        script.stdout.read()
    # The terminal passes its text on a little later, and fails once all of it is read and no writer is left.
    os.close(theirs)
    shown = ""
    with contextlib.suppress(OSError):
        while True:
            shown += os.read(ours, 65536).decode()
    assert "Reading [" in shown and shown.endswith("\r\x1b[K")


def test_no_pager_may_come_before_the_command(odd_names):
    assert "PAGED" in on_terminal("script", PAGER="echo PAGED")
    assert "PAGED" not in on_terminal("--no-pager", "script", PAGER="echo PAGED")


def test_a_mistyped_command_gets_the_nearest():
    assert "Did you mean report?" in refusal("reprot")
