"""What the tests of events and counts share."""

import subprocess
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import PROGRAMS, STINT, need_root, run, stint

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


def in_own_mounts(setup, *command, **options):
    """Run a command after a shell line, in a mount namespace that ends with them."""
    need_root()
    if run("unshare", "-m", "sh", "-c", setup, status=None).returncode:
        pytest.skip(f"cannot run `{setup}` in a mount namespace")
    return run("unshare", "-m", "sh", "-c", f'{setup} && exec "$@"', "sh", *command, **options)


def with_tracefs(*command, **options):
    folder = "/sys/kernel/tracing"
    return in_own_mounts(f"{{ test -d {folder}/events || mount -t tracefs nodev {folder}; }}", *command, **options)


def without_tracefs(*command, **options):
    return in_own_mounts("mount -t tmpfs none /sys/kernel", *command, **options)


def stint_for_anyone():
    """A copy in the test's folder, since a plain user may be unable to reach the build."""
    need_root()
    copy = Path("stint").resolve()
    copy.write_bytes(STINT.read_bytes())
    copy.chmod(0o755)
    return copy


@contextmanager
def started(*argv, **options):
    """A process with pipes, which is killed if the test leaves it running."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([str(word) for word in argv], text=True, bufsize=1, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def ask(server, step):
    """Have `counted serve` take a step."""
    print(step, file=server.stdin)
    assert server.stdout.readline() == "done\n"
