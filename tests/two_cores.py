"""A machine with two kinds of core, by programs/mock_pmu.c, and programs that use both."""

import os
import shutil

import pytest

from harness import AS_NOBODY, BUILD, PROGRAMS, ROOT, run

#: The names and types of the big and the small kind.
INTEL = (("cpu_core", 4), ("cpu_atom", 10))
ARM = (("armv8_cortex_a57", 9), ("armv8_cortex_a53", 8))
PLAIN_USER = AS_NOBODY if os.geteuid() == 0 else []


def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    return cpus


@pytest.fixture(scope="session", name="mover")
def mover_program(session_folder):
    """See programs/mover.c."""
    two_cpus()
    program = session_folder / "mover"
    if not program.exists():
        run("gcc", "-O1", "-g", "-fno-inline", "-pthread", "-o", program, PROGRAMS / "mover.c")
    return program


@pytest.fixture(scope="session", name="count_region")
def count_region_program(session_folder):
    """Runs programs/count_region.c, and gives each event's value, time enabled and time running."""
    two_cpus()
    program = session_folder / "count_region"
    if not program.exists():
        library = shutil.copy(BUILD / "libstint.so.0", session_folder)
        run("gcc", f"-I{ROOT}/include", "-o", program, PROGRAMS / "count_region.c", library, "-Wl,-rpath,$ORIGIN")

    def count(events, before=(), **options):
        lines = map(str.split, run(*before, program, events, **options).stdout.splitlines())
        return {name: tuple(map(int, numbers)) for name, *numbers in lines}

    return count


@pytest.fixture(scope="session", name="machine")
def mock_machine(session_folder):
    """Gives the environment in which stint sees these kinds of core, with the mock's further settings."""
    library = session_folder / "mock_pmu.so"
    if not library.exists():
        run("gcc", "-O1", "-shared", "-fPIC", "-o", library, PROGRAMS / "mock_pmu.c", "-ldl")

    def environment(kinds, **settings):
        devices = session_folder / "+".join(name for name, _ in kinds)
        for (name, number), cpu in zip(kinds, two_cpus()):
            (devices / name).mkdir(parents=True, exist_ok=True)
            (devices / name / "type").write_text(f"{number}\n")
            (devices / name / "cpus").write_text(f"{cpu}\n")
        return os.environ | settings | {
            "LD_PRELOAD": str(library),
            "MOCK_DEVICES": str(devices),
            "MOCK_KINDS": " ".join(f"{number}:{cpu}" for (_, number), cpu in zip(kinds, two_cpus())),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    return environment
