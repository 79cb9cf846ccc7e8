"""Files that commands write whole."""

import os
import shutil
from pathlib import Path

import pytest

from harness import STINT, run, stint
from processes import with_mount

# The sanitizers need /proc themselves.
pytestmark = pytest.mark.plain


def without_proc(*arguments):
    return run(*with_mount("-t", "tmpfs", "none", "/proc"), STINT, *arguments)


def test_a_result_is_written_where_there_is_no_proc():
    Path("stacks").write_text("main;work 3\n")
    without_proc("flame", "--folded", "stacks", "-o", "flame.svg")
    assert Path("flame.svg").read_text() == stint("flame", "--folded", "stacks", "--svg", "-o", "-").stdout
    assert sorted(os.listdir()) == ["flame.svg", "stacks"]


def test_the_cache_is_filled_where_there_is_no_proc():
    program = Path(shutil.which("true"))
    without_proc("buildid-cache", "-a", program)
    assert [path.read_bytes() for path in Path(".debug").rglob("elf*")] == [program.read_bytes()]
