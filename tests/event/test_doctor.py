"""What `doctor` says must be what then happens."""

from pathlib import Path

import pytest

from counting import rows, stat
from harness import AS_NOBODY, PROGRAMS, STINT, need_root, run, stint
from processes import with_tracefs, without_tracefs

PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")


def test_it_knows_whether_there_are_hardware_counters():
    has_them = stat("-e", "cycles,cs", "true")[0].value != "<not supported>"
    assert ("NO   hardware counters" not in stint("doctor").stdout) == has_them


def test_it_knows_whether_tracefs_is_mounted():
    assert "yes  tracepoints" in run(*with_tracefs(), STINT, "doctor").stdout
    assert "mount -t tracefs" in run(*without_tracefs(), STINT, "doctor").stdout


def test_it_names_a_seccomp_filter():
    run("gcc", "-o", "forbid", PROGRAMS / "forbid.c")
    assert "a seccomp filter forbids" in run("./forbid", STINT, "doctor", status=1).stdout


def test_a_plain_user_is_told_the_least_change():
    if PARANOID.read_text() != "2\n":
        pytest.skip("perf_event_paranoid is not 2")
    need_root()
    report = run(*AS_NOBODY, STINT, "doctor").stdout
    lines = report.splitlines()
    cures = {line[7:33].strip(): cure for line, cure in zip(lines, lines[1:]) if line.startswith("  NO")}
    assert "yes  your own programs" in report
    assert "perf_event_paranoid=1" in cures["their time in the kernel"]
    assert "perf_event_paranoid=0" in cures["whole CPUs (-a, -C)"]


@pytest.mark.vm
@pytest.mark.parametrize("level", [0, 1, 2, 3])
def test_it_foretells_what_each_paranoid_level_allows(level):
    need_root()
    as_nobody = [*AS_NOBODY, STINT]
    before = PARANOID.read_text()
    PARANOID.write_text(str(level))
    try:
        report = run(*as_nobody, "doctor", status=None).stdout
        for subject, flags in [
            ("your own programs", ["-e", "cs:u"]),
            ("their time in the kernel", ["-e", "cs:k"]),
            ("whole CPUs", ["-a", "-e", "cs:u"]),
        ]:
            result = run(*as_nobody, "stat", "-x;", *flags, "true", status=None)
            assert (f"yes  {subject}" in report) == bool(rows(result.stderr)), report + result.stderr
    finally:
        PARANOID.write_text(before)
