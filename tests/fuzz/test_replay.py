"""Replays each fuzzer's seeds, and the inputs that once broke it."""

import sys

import pytest

from harness import BUILD, ROOT, run

FUZZ = ROOT / "tests" / "fuzz"


@pytest.mark.parametrize("target", sorted(path.stem for path in FUZZ.glob("*.c") if path.stem != "replay"))
def test_seeds_and_findings_do_no_harm(target, folder):
    run(sys.executable, FUZZ / "seeds.py", target, folder)
    inputs = [*folder.glob("[!.]*"), *FUZZ.glob(f"found/{target}/*")]
    assert inputs
    assert run(BUILD / "tests" / "fuzz" / f"fuzz-{target}", *inputs).stdout == f"{len(inputs)} replayed\n"
