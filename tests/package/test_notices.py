"""What a build says of itself. packaging/check/run checks the static file."""

from pathlib import Path

from harness import stint


def test_the_program_carries_its_notices():
    copyright = (Path(__file__).parents[2] / "packaging/copyright").read_text()
    assert stint("version", "--notices").stdout == stint("version").stdout + copyright
