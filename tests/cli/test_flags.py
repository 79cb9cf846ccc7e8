"""How flags are spelled, and those that every command shares."""

import os
from pathlib import Path

import pytest

from harness import CASES, refusal, run, stint
from reading import saved, words
from synthetic import CALLCHAIN, IN_KERNEL, KERNEL_FRAMES, PLAIN, Recording, example

REPORT = ["report", "--stdio", "-q", "-g", "none", "--sort", "symbol"]


@pytest.fixture(autouse=True)
def recording():
    saved(example())


@pytest.mark.parametrize("typed, meant", [
    ("--no-chi", "--no-children"),
    ("--children --no-children", "--no-children"),
    ("--show-nr", "-n"),
    ("-n --no-show-nr-samples", ""),
    ("--field-s=,", "-t ,"),
    ("-nt,", "-n -t ,"),
    ("-t , --no-field-separator", ""),
    ("-i absent --no-input", ""),
    ("--no-max-stack --max-stack 1", "--max-stack 1"),
    ("--no-demangle-kernel --no-itrace --no-stitch-lbr", ""),
    ("--source --no-no-source -m", ""),
    ("--showcpuutilization", "--show-cpu-utilization"),
])
def test_prefixes_and_no_forms_mean_what_they_do_in_perf(typed, meant):
    assert stint(*REPORT, *typed.split()).stdout == stint(*REPORT, *meant.split()).stdout


@pytest.mark.parametrize("line, said", [
    ("report --show-", "--show- could be --show-nr-samples or --show-total-period"),
    ("report --no-c", "--no-c could be --no-children or --no-call-graph"),
    ("report --no-children=1", "takes no value"),
    ("report --sort", "--sort needs a value"),
    ("report --sampl", "--sampl is not supported. Use `stint script --symbols`"),
    ("report -Z", "report has no flag -Z. See `stint report --help-all`"),
    ("script report syscall-counts", "script -s FILE.py"),
    ("evlist main", "evlist does not take 'main'"),
    ("--verison", "Did you mean --version?"),
    ("--version report", "does not take 'report'"),
    ("data", "data needs a command. It has convert"),
    ("data conevrt", "Did you mean convert?"),
])
def test_a_mistake_is_named(line, said):
    assert said in refusal(*line.split())


def test_flags_may_follow_names_but_not_a_program_or_two_dashes():
    assert stint("list", "sw", "--raw-dump").stdout == stint("list", "--raw-dump", "sw").stdout
    saved(example(), "-q")
    assert stint("diff", "perf.data", "-q", "perf.data").stdout == stint("diff", "-q", "--", "-q", "-q").stdout
    assert stint("stat", "-n", "echo", "-x", "--help").stdout == "-x --help\n"


def test_buildid_dir_chooses_the_cache(known):
    stint("--buildid-dir", "elsewhere", "buildid-cache", "-a", known)
    assert os.listdir("elsewhere/.build-id") and not Path(".debug").exists()


def test_list_writes_to_a_file():
    assert stint("list", "-o", "events", "sw").stdout == ""
    assert Path("events").read_text() == stint("list", "sw").stdout


def test_proc_map_timeout_takes_any_number():
    stint("record", "--dry-run", "--proc-map-timeout", "5000", "true")
    assert "not a whole number" in refusal("record", "--proc-map-timeout", "long", "true")


def test_hide_unresolved_leaves_only_names_in_the_rows_and_the_total():
    recording = Recording(PLAIN | CALLCHAIN)
    recording.function("named", 0xFFFF0000)
    for step, address in enumerate([0xFFFF0010] * 3 + [0xFFFF9000], 1):
        recording.sample(address, step, chain=[KERNEL_FRAMES, address, 0xFFFF8000], mode=IN_KERNEL)
    saved(recording)
    assert len(words(*REPORT)) == 3
    assert words(*REPORT, "-U") == [["100.00%", "100.00%", "[k]", "named"]]


@pytest.mark.parametrize("command", [["flame"], ["export", "--format", "folded"]], ids=lambda command: command[0])
def test_no_kind_of_recording_is_written_over(command):
    stint("archive", "-i", CASES / "abi/plain.data", "-o", "archive")
    saved(b"PERFFILE" + example().as_file()[8:], "old")
    saved(example(">").as_pipe(), "swapped")
    for name in ("archive", "old", "swapped"):
        before = Path(name).read_bytes()
        assert f"{name} is a recording" in refusal(*command, "-o", name)
        assert Path(name).read_bytes() == before
    run("tar", "cf", "other", "old")
    stint(*command, "-o", "other")
