"""repair writes what stock perf opens, and leaves its input alone."""

import os
import shutil
from pathlib import Path

import pytest

import synthetic
from harness import CASES, need, refusal, run, stint
from reading import EVERY_RECORDING, sample_count, saved


@pytest.mark.parametrize("case", EVERY_RECORDING)
def test_both_perfs_open_every_repaired_recording(case):
    stint("repair", "-i", case["path"], "-o", "repaired")
    for perf in ("perf", "perf7"):
        assert sample_count(run(need(perf), "report", "--stats", "-i", "repaired").stdout) == int(case["samples"])
    arguments = ["script", *(["-F", "-sym,-symoff"] if int(case["samples"]) else []), "-i"]
    assert stint(*arguments, "repaired").stdout == stint(*arguments, case["path"]).stdout


@pytest.mark.parametrize("form", synthetic.every_form())
def test_perf_prints_the_whole_records_of_a_cut_file(form, perf):
    whole = synthetic.every_form()[form]
    before = stint("script", "-F", "period", "-i", saved(whole[:1700], "cut")).stdout
    stint("repair", "-i", "cut", "-o", "repaired")
    assert 0 < len(before.split()) < 4 and run(perf, "script", "-F", "period", "-i", "repaired").stdout == before
    assert Path("cut").read_bytes() == whole[:1700]


@pytest.mark.parametrize(
    "source, output", [("in.old", "in.old"), ("in.old", "link"), ("in.old", "in"), ("threads", "threads/data.0")]
)
def test_an_output_that_would_change_the_input_is_refused(source, output):
    contents = Path(saved(synthetic.example(), "in.old")).read_bytes()
    Path("in").write_text("an earlier recording")
    os.link("in.old", "link")
    shutil.copytree(CASES / "delay/threads.data", "threads")
    assert "would change the input" in refusal("repair", "-i", source, "-o", output)
    assert Path("in.old").read_bytes() == contents


def test_a_failure_leaves_no_output():
    assert "not a perf.data" in refusal("repair", "-i", saved(b"something else entirely"), "-o", "out")
    assert os.listdir() == ["perf.data"]
