"""A recording that belongs to another user is read only with -f."""

import os
import shutil
from pathlib import Path

import pytest

from harness import AS_NOBODY, CASES, STINT, need_root, refusal, run, stint
from reading import saved
from synthetic import example

SOMEONE = 54321
CURE = "is not owned by you or by root, but by user 54321. If you trust it, give -f."


@pytest.fixture(autouse=True)
def recordings():
    need_root()
    saved(example(), "ours")
    os.chown(saved(example(), "theirs"), SOMEONE, SOMEONE)


@pytest.mark.parametrize("line", [
    "report -i theirs", "report --stats -i theirs", "report --header-only -i theirs", "script -i theirs",
    "annotate -i theirs", "evlist -i theirs", "buildid-list -i theirs", "buildid-list -H -i theirs",
    "diff ours theirs", "diff theirs ours", "flame -i theirs -o made", "flame -i ours --baseline theirs -o made",
    "export --format folded -i theirs -o made", "data convert -i theirs --to-json made", "archive theirs -o made",
    "inject -i theirs -o made", "repair -i theirs -o made", "kvm --host -i theirs report",
])
def test_every_reader_refuses_it_and_names_the_cure(line):
    result = stint(*line.split(), status=1)
    assert f"theirs {CURE}" in result.stderr and not result.stdout and not Path("made").exists()
    stint(*line.split(), "-f")


def test_so_do_the_readers_of_counts_and_of_guests():
    stint("stat", "record", "-o", "counts", "-e", "faults", "true")
    os.chown("counts", SOMEONE, SOMEONE)
    assert CURE in refusal("stat", "report", "-i", "counts")
    assert "faults" in stint("stat", "report", "--force", "-i", "counts").stderr
    merge = ["inject", "-i", "ours", "-o", "made", "--guest-data=theirs,100,0"]
    assert CURE in refusal(*merge) and CURE not in stint(*merge, "-f", status=None).stderr


def test_a_link_or_a_folder_does_not_hide_the_owner():
    os.symlink("theirs", "link")
    os.mkdir("folder")
    os.link("theirs", "folder/data")
    assert CURE in refusal("script", "-i", "link") and f"folder/data {CURE}" in refusal("script", "-i", "folder")


def test_ones_own_roots_and_standard_input_need_no_flag():
    os.chown(saved(example(), "nobodys"), 65534, 65534)
    for path in ("ours", "nobodys"):
        run(*AS_NOBODY, STINT, "script", "-i", path)
    with open("theirs") as theirs:
        stint("script", "-i", "-", stdin=theirs)


def test_f_is_not_offered_for_what_cannot_be_read():
    os.chmod("theirs", 0o600)
    assert "Read it as the user who recorded it" in run(*AS_NOBODY, STINT, "script", "-i", "theirs", status=1).stderr


@pytest.mark.plain
def test_perf_draws_the_same_line(perf):
    shutil.copy(CASES / "abi/plain.data", "perf.data")
    os.chmod("perf.data", 0o644)
    for owner, reader in [(SOMEONE, []), (SOMEONE, AS_NOBODY), (0, AS_NOBODY), (65534, AS_NOBODY)]:
        os.chown("perf.data", owner, owner)
        theirs, ours = (run(*reader, program, "evlist", status=None).returncode for program in (perf, STINT))
        assert bool(theirs) == bool(ours) == (owner == SOMEONE)
