"""The frames of a language's runtime, in made-up recordings."""

import re
from pathlib import Path

import pytest

import synthetic
from harness import need, run, stint
from reading import saved
from synthetic import CALLCHAIN, IN_KERNEL, KERNEL_FRAMES, PLAIN, USER_FRAMES

INTERPRETER, EXTENSION = 0x10000, 0x20000
SOURCE = "def main():\n    hot()\n\n\ndef hot():\n    for step in range(9):\n        # nothing\n        work(step)\n"


def mixed():
    Path("app.py").write_text(SOURCE)
    recording = synthetic.Recording(PLAIN | CALLCHAIN)
    recording.mmap("/absent/python", INTERPRETER, 0x1000)
    recording.mmap("/absent/extension.so", EXTENSION, 0x1000)
    recording.function("fault", 0xFFFF0000)
    recording.own(b"stintri1", b"/absent/python\0")
    main = recording.runtime_function(0, "main", Path("app.py").resolve())
    hot = recording.runtime_function(1, "hot", Path("app.py").resolve(), first_line=5)
    callers = [INTERPRETER + 2, main(2), INTERPRETER + 3]
    for time, line in enumerate([8, 8, 8, 6], 1):
        recording.sample(INTERPRETER + 1, time, chain=[USER_FRAMES, INTERPRETER + 1, hot(line), *callers])
        recording.round()
    recording.sample(INTERPRETER + 1, 5, chain=[USER_FRAMES, INTERPRETER + 1, EXTENSION + 1, hot(8), *callers])
    recording.sample(0xFFFF0001, 6, mode=IN_KERNEL,
                     chain=[KERNEL_FRAMES, 0xFFFF0001, USER_FRAMES, INTERPRETER + 1, hot(8), *callers])
    recording.sample(INTERPRETER + 4, 7, chain=[USER_FRAMES, INTERPRETER + 4, INTERPRETER + 3])
    return recording


def stacks(*flags):
    blocks = stint("script", "-F", "ip,sym,dso", *flags).stdout.strip().split("\n\n")
    return [" ".join(name if name != "[unknown]" else Path(file).name
                     for name, file in re.findall(r"\w+ (\S+) \((.*)\)", block)) for block in blocks]


def counts(*flags):
    table = stint("report", "--stdio", "--no-children", "-g", "none", "-F", "sample", *flags).stdout
    return {" ".join(words[1:]): int(words[0]) for words in map(str.split, table.splitlines())
            if words and words[0] != "#"}


def test_the_interpreter_is_hidden_only_in_stacks_that_have_its_language():
    saved(mixed().as_file())
    assert stacks() == ["hot main"] * 4 + ["extension.so hot main", "fault hot main", "python python"]
    assert stacks("--interpreter-frames")[0] == "python hot python main python"


def test_self_time_goes_to_the_innermost_frame_that_stays():
    saved(mixed().as_file())
    assert counts("--sort", "dso") == {"app.py": 4, "extension.so": 1, "fault": 1, "python": 1}
    assert counts("--sort", "dso", "--interpreter-frames") == {"python": 6, "fault": 1}
    assert counts("--sort", "srcline", "-S", "hot") == {"app.py:8": 3, "app.py:6": 1}


def test_annotate_lists_the_lines_of_a_function():
    saved(mixed().as_file())
    result = stint("annotate", "--stdio", "hot")
    assert "instructions" not in result.stderr
    assert "75.00  app.py:8  work(step)" in result.stdout
    assert re.findall(r"([\d.]+) : +(\d+):   (.*)", result.stdout) == [
        ("0.00", "5", "def hot():"), ("25.00", "6", "    for step in range(9):"), ("0.00", "7", "        # nothing"),
        ("75.00", "8", "        work(step)")]


@pytest.mark.parametrize("command", ["repair", "inject"])
def test_a_rewritten_recording_keeps_the_names(command):
    saved(mixed().as_file())
    stint(command, "-i", "perf.data", "-o", "copy.data")
    assert stacks("-i", "copy.data") == stacks()


def test_a_function_keeps_its_first_name_and_a_damaged_one_has_none():
    recording = synthetic.Recording(PLAIN | CALLCHAIN)
    first = recording.runtime_function(0, "first", "a.py")
    recording.runtime_function(0, "second", "a.py")
    beyond = recording.runtime_function(2**22, "beyond", "a.py")
    recording.sample(first(1), 1, chain=[USER_FRAMES, first(1), beyond(1)])
    saved(recording.as_file())
    assert stacks() == ["first [unknown]"]


@pytest.mark.parametrize("perf", ["perf", "perf7"])
def test_stock_perf_reads_every_sample(perf):
    saved(mixed().as_file())
    assert len(run(need(perf), "script", "-F", "time", "-G").stdout.split()) == 7
