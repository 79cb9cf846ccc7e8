import os

import pytest

from harness import PROGRAMS, run, stint
from reading import saved
from synthetic import CALLCHAIN, IN_KERNEL, KERNEL_FRAMES, PLAIN, Recording


def made_of(stacks):
    """A recording of (thread name, tid, functions from the root, samples)."""
    recording, addresses = Recording(PLAIN | CALLCHAIN), {}
    for name, tid, functions, count in stacks:
        recording.comm(name, tid=tid)
        for function in functions:
            if function not in addresses:
                addresses[function] = 0xFFFF0000 + 0x100 * len(addresses)
                recording.function(function, addresses[function])
        chain = [addresses[function] + 8 for function in reversed(functions)]
        for _ in range(count):
            recording.sample(chain[0], 1, tid=tid, period=10, chain=[KERNEL_FRAMES, *chain], mode=IN_KERNEL)
    return saved(recording)


@pytest.fixture(name="made_of")
def made_of_fixture():
    return made_of


@pytest.fixture
def kitchen():
    """A hundred samples, so that each is one percent."""
    return made_of([
        ("cook", 101, ["main", "bake", "knead"], 42),
        ("cook", 102, ["main", "bake", "heat"], 20),
        ("waiter", 103, ["main", "serve", "walk"], 30),
        ("waiter", 103, ["main", "serve"], 8),
    ])


@pytest.fixture(scope="session")
def spun(session_folder):
    """A recording of `known spin`, which was built with its source lines."""
    program, path = session_folder / "known-with-lines", session_folder / "spun.data"
    run("gcc", "-g", "-O1", "-fno-omit-frame-pointer", "-fno-inline", "-pthread", "-o", program, PROGRAMS / "known.c")
    environment = {**os.environ, "HOME": str(session_folder)}
    stint("record", "-N", "-g", "-e", "cpu-clock:u", "-F", "500", "-o", path, program, "spin", env=environment)
    return path
