"""Runs the C tests."""

import pytest

from harness import BUILD, ROOT, run

SOURCES = [path for path in sorted(ROOT.glob("tests/*/*.c")) if "cmocka_run_group_tests" in path.read_text()]


def unit(path):
    threaded = any(header in path.read_text() for header in ("base/workers.h", "pthread.h"))
    return pytest.param(f"{path.parent.name}_{path.stem}", marks=[pytest.mark.parallel] if threaded else [])


@pytest.mark.parametrize("name", [unit(path) for path in SOURCES])
def test_unit(name):
    result = run(BUILD / "tests" / f"unit-{name}", status=None)
    assert result.returncode == 0, result.stdout + result.stderr
