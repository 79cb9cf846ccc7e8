"""What a build says of itself. packaging/check/run checks the static file."""

import re

from harness import ROOT, stint


def test_the_program_carries_its_notices():
    copyright = (ROOT / "packaging/copyright").read_text()
    assert stint("version", "--notices").stdout == stint("version").stdout + copyright


def test_the_rpm_spec_has_the_version_of_the_program():
    spec = (ROOT / "packaging/stint.spec").read_text()
    assert re.search(r"^Version: +(.*)", spec, re.M)[1] == stint("version").stdout.split()[-1]
