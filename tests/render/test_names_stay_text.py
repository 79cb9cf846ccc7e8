"""No name commands a terminal, hides in the text or runs in a spreadsheet, whichever command prints it."""

import csv
import json
import re
import shutil
import unicodedata
from pathlib import Path

import pytest

from harness import stint
from processes import started
from render.flames import recording_of
from reading import saved
from synthetic import example
from terminals import on_screen

HIDDEN = "\x9b\x85\xad\u061c\u200b\u200f\u2028\u202e\u2066\u2069\u3164\ufeff\U000e0041"
SLY = b"a\x9b2J" + HIDDEN.encode() + b"z"
FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(1)", '"=1+1"', "a,=1+1", "a;=1+1", '"open', " =1+1"]


def check_is_text(output):
    text = output.decode(errors="surrogateescape")
    assert not [letter for letter in text if letter in HIDDEN or "\udc80" <= letter <= "\udc9f"]
    assert not [letter for letter in text if unicodedata.category(letter) == "Cc" and letter not in "\n\t"]


@pytest.mark.parametrize("command", [
    "report --header", "report -s comm,dso,sym,srcline,cgroup --hierarchy", "report -g folded", "report -D",
    "script --header --show-mmap-events --show-task-events --show-cgroup-events -F +cgroup,+srcline,+brstacksym",
    "diff -s comm,dso,sym perf.data perf.data", "annotate --stdio", "evlist", "export --format folded",
    "export --format jsonl", "export --format firefox", "data convert --to-json -", "flame --svg -o -",
    "archive -o kept.tar",
])
def test_no_command_prints_a_control(command):
    recording = example()
    recording.features[3] = recording.string(SLY)
    recording.features[11] = recording.pack("I", 1) + recording.string(SLY)
    recording.add(78, recording.words(2, 1) + SLY + bytes(8 - len(SLY) % 8))
    recording.comm(SLY, pid=200, time=6)
    recording.mmap(b"/nowhere/" + SLY, 0x1000, 0x1000, pid=200, time=6)
    recording.function(SLY, 0xFFFF8000, time=6)
    recording.sample(0xFFFF8010, 10**10, pid=200, mode=1, chain=[2**64 - 128, 0xFFFF8010, 2**64 - 512, 0x1100])
    recording.sample(0x1100, 10**10 + 1, pid=200, chain=[2**64 - 512, 0x1100])
    recording.records.insert(0, recording.records.pop(-6))
    saved(recording)
    result = stint(*command.split(), text=False)
    assert rb"\xe2\x80\xae" in result.stdout + result.stderr or rb"\u202e" in result.stdout
    check_is_text(result.stdout + result.stderr)


def test_a_message_escapes_them_and_json_keeps_their_value():
    check_is_text(stint("report", "-i", SLY.decode(errors="surrogateescape"), status=1, text=False).stderr)
    recording_of([([HIDDEN + "größe 火"], 1, "app")])
    assert json.loads(stint("export", "--format", "jsonl").stdout)["function"] == HIDDEN + "größe 火"
    assert "größe 火" in stint("report").stdout


def test_the_browser_shows_them_as_bytes():
    recording_of([([b"a\x9b" + "\xad\u202e\u3164z".encode()], 1, "app")])
    with on_screen("report") as terminal:
        terminal.shows(re.escape(r"a\x9b\xc2\xad\xe2\x80\xae\xe3\x85\xa4z"))


def live_cells(text, separator):
    cells = [cell.strip() for row in csv.reader(text.splitlines(), delimiter=separator) for cell in row]
    return [cell for cell in cells if cell.startswith(("=", "+1", "-1+", "@")) or "\n" in cell]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("command", ["report -s comm,dso,sym", "report -s comm,sym --hierarchy -g folded",
                                     "diff -s comm,dso,sym perf.data perf.data"])
def test_no_cell_of_a_table_is_a_formula(command, separator):
    recording_of([(["main", name, name + "2"], 10, name) for name in [*FORMULAS, "plain"]])
    text = stint(*command.split(), "-t", separator).stdout
    assert "'=1+1" in text and f"{separator}plain" in text
    assert len(list(csv.reader(text.splitlines(), delimiter=separator))) == len(text.splitlines())
    for opened_with in {separator, ",", ";"}:
        assert not live_cells(text, opened_with)


@pytest.mark.parametrize("name", FORMULAS)
def test_no_cell_of_stat_is_a_formula(name):
    with started(shutil.copy(shutil.which("cat"), Path(name).absolute())) as process:
        text = stint("stat", "-x,", "--per-thread", "-p", process.pid, "-e", "page-faults", "true").stderr
    [row] = [row for row in csv.reader(text.splitlines()) if "page-faults" in "".join(row) and len(row) > 4]
    assert row[0].endswith(f"-{process.pid}") and row[3].startswith("page-faults") and not live_cells(text, ",")
