"""What the tests of events and counts share."""

from collections import namedtuple

import pytest

import processes
from harness import PROGRAMS, run, stint

#: No run of `counted` has more page faults than this beyond those that it was asked for.
START_UP_FAULTS = 400

Row = namedtuple("Row", "before value unit event running percent ratio ratio_unit")


@pytest.fixture(scope="session", name="counted")
def counted_program(session_folder):
    """See programs/counted.c."""
    program = session_folder / "counted"
    if not program.exists():
        run("gcc", "-O1", "-no-pie", "-pthread", "-o", program, PROGRAMS / "counted.c")
    return program


def rows(text):
    """The rows of `stat -x';'`. `before` holds the time and the place, if there are any."""
    lines = [line.split(";") for line in text.splitlines() if line.count(";") >= 6]
    return [Row(fields[:-7], *fields[-7:]) for fields in lines]


def stat(*arguments, **options):
    return rows(stint("stat", "-x;", *arguments, **options).stderr)


def are_faults(value, asked):
    return asked <= float(value) < asked + START_UP_FAULTS


def started(*argv, **options):
    """A process whose pipes carry lines of text."""
    return processes.started(*argv, text=True, bufsize=1, **options)


def ask(server, step):
    """Have `counted serve` take a step."""
    print(step, file=server.stdin)
    assert server.stdout.readline() == "done\n"
