import os

import pytest

from harness import PROGRAMS, run
from record.support import need_pmu


@pytest.fixture(scope="session")
def subject(session_folder):
    program = session_folder / "subject"
    run("gcc", "-O1", "-fno-omit-frame-pointer", "-no-pie", "-pthread", "-o", program, PROGRAMS / "subject.c", "-ldl")
    return program


@pytest.fixture(scope="session")
def marks(subject):
    """The flags for one sample each time that `subject` marks, which makes counts exact."""
    need_pmu("breakpoint")
    address = next(line.split()[0] for line in run("nm", subject).stdout.splitlines() if line.endswith(" marker"))
    return ["-e", f"mem:0x{address}:w:u"]


@pytest.fixture(scope="session")
def pretend(session_folder):
    """Gives the environment in which perf_event_open acts as old_kernel.c describes."""
    library = session_folder / "old_kernel.so"
    run("gcc", "-shared", "-fPIC", "-o", library, PROGRAMS / "old_kernel.c", "-ldl")
    return lambda what: os.environ | {
        "LD_PRELOAD": str(library),
        "PRETEND": what,
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
