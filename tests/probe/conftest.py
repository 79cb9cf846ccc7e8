import functools

import pytest

from harness import PROGRAMS, need, run


@pytest.fixture(scope="session")
def shop(session_folder):
    """Gives tests/programs/probed.c as a compiler builds it with some flags. Its probes are in the group probe_shop."""

    @functools.cache
    def build(*command):
        command = command or ("gcc", "-g", "-O2")
        program = session_folder / "".join(command) / "shop"
        program.parent.mkdir()
        run(need(command[0]), *command[1:], "-w", "-o", program, PROGRAMS / "probed.c")
        return program

    return build
