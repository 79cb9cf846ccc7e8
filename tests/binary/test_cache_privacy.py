"""The build-id cache opens nothing up, and says when it fails."""

import os
import shutil
from pathlib import Path

import pytest

from binary.kit import build, build_id
from harness import AS_NOBODY, need_root, run, stint


def others_can_read(cache, program):
    need_root()
    digits = build_id(program)
    copy = Path(cache, ".build-id", digits[:2], digits[2:], "elf").resolve(strict=True)
    return run(*AS_NOBODY, "head", "-c1", copy, status=None).returncode == 0


@pytest.fixture
def programs():
    """One in a closed folder, one that is closed itself, and one that anyone may read."""
    before = os.umask(0o022)
    Path("closed").mkdir(0o700)
    names = ["closed/program", "secret", "public"]
    for number, name in enumerate(names):
        shutil.move(build("built", f"-Wl,--build-id=0x{number + 1:040}"), name)
    Path("secret").chmod(0o700)
    yield names
    os.umask(before)


def test_a_new_cache_is_private(programs):
    stint("buildid-cache", "-a", ",".join(programs))
    assert not any(others_can_read(".debug", name) for name in programs)


def test_a_shared_cache_shares_only_what_is_public(programs):
    Path("shared").mkdir(0o755)
    stint("--buildid-dir", "shared", "buildid-cache", "-a", ",".join(programs))
    assert [others_can_read("shared", name) for name in programs] == [False, False, True]


@pytest.mark.parametrize("cache, expected", [(".debug", [False] * 3), ("shared", [False, False, True])])
def test_recording_closes_what_another_tool_left_open(programs, perf, cache, expected):
    Path(cache).mkdir(0o755)
    run(perf, "--buildid-dir", Path(cache).resolve(), "buildid-cache", "-a", ",".join(programs))
    assert others_can_read(cache, programs[0])
    stint("--buildid-dir", cache, "record", "true")
    assert [others_can_read(cache, name) for name in programs] == expected
    assert Path(programs[0]).stat().st_mode & 0o777 == 0o755


def test_a_cache_that_cannot_be_written_is_said_once_even_when_quiet():
    Path(".debug").touch()
    assert stint("record", "-q", "--buildid-all", "true").stderr.count("not kept in the build-id cache") == 1
    assert stint("record", "-q", "-N", "true").stderr == ""


def test_so_is_having_none(monkeypatch):
    monkeypatch.delenv("HOME")
    assert "no build-id cache" in stint("record", "-q", "true").stderr
