import os
from pathlib import Path

import pytest

from harness import STINT, run


@pytest.fixture(scope="session")
def link(session_folder):
    """stint under the name perf, alone in a folder."""
    path = session_folder / "in-place" / "perf"
    path.parent.mkdir()
    path.symlink_to(STINT)
    return path


@pytest.fixture
def linked(link):
    """An environment in which `perf` is stint."""
    return os.environ | {"PATH": f"{link.parent}:{os.environ['PATH']}"}


@pytest.fixture
def as_perf(linked):
    """Runs the words of a line, and then any others, as a client that finds perf in PATH does."""
    return lambda line, *more, **options: run("perf", *line.split(), *more, env=linked, **options)


@pytest.fixture(scope="session")
def sampled(link, known, session_folder):
    """`known spin` at one sample a millisecond, by whether it has call chains."""
    paths = {chains: Path(session_folder, f"spin-{chains}.data") for chains in (False, True)}
    for chains, path in paths.items():
        run(link, "record", "-N", "-e", "cpu-clock", "-c", "1000000", *["-g"] * chains, "-o", path, known, "spin")
    return paths
