"""Running a process beside a test, and with mounts of its own."""

import os
import select
import subprocess
import time
from contextlib import contextmanager

import pytest

from harness import need_root, run


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


@contextmanager
def started(*argv, **options):
    """A process with pipes for all three streams, which is killed at the end if it still runs."""
    usual = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([str(word) for word in argv], **usual | options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_line(stream):
    assert select.select([stream], [], [], 60)[0], "waited in vain"
    return stream.readline().decode()


@contextmanager
def serving(*argv, **options):
    """A process that is, or records, `subject` in a mode that takes commands."""
    with started(*argv, **options) as process:
        assert read_line(process.stdout) == "ready\n"
        yield process


def ask(process, commands):
    for command in commands:
        process.stdin.write(f"{command}\n".encode())
        assert read_line(process.stdout) == "done\n"


def finish(process, status=0):
    """Close its input, wait for it, and return its error output."""
    errors = process.communicate(timeout=120)[1].decode()
    assert process.returncode == status and "Sanitizer" not in errors and "runtime error" not in errors, errors
    return errors


def with_mount(*mount, unless="false"):
    """The start of a command line that runs with one more mount, in a namespace of its own."""
    need_root()
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("cannot make a mount namespace")
    return ["unshare", "-m", "sh", "-c", f'{unless} || mount {" ".join(mount)} && exec "$@"', "-"]


def with_tracefs():
    if os.access("/sys/kernel/tracing/events", os.R_OK):
        return []
    # Another test's perf may mount it at any moment.
    return with_mount("-t", "tracefs", "none", "/sys/kernel/tracing", unless="[ -d /sys/kernel/tracing/events ]")


def without_tracefs():
    return with_mount("-t", "tmpfs", "none", "/sys/kernel")
