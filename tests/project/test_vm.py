"""The test VM gives a test what it must not take from the real machine."""

import re
from pathlib import Path

import pytest

from harness import run, stint

pytestmark = pytest.mark.vm


def test_a_sysctl_can_be_changed():
    paranoid = Path("/proc/sys/kernel/perf_event_paranoid")
    before = paranoid.read_text()
    paranoid.write_text("-1")
    after = paranoid.read_text()
    paranoid.write_text(before)
    assert after == "-1\n"


def test_stint_starts():
    assert stint("version").stdout.startswith("stint version")


def test_perf_counts_a_compiled_program_system_wide(perf, known):
    counts = run(perf, "stat", "-a", "-x,", "-e", "sched:sched_process_exec", "--", known, status=None).stderr
    assert re.search(r"^1,,sched:sched_process_exec", counts, re.M), counts
