"""Build ids, the cache, and stamps for files that have no build id."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from binary.kit import build_id
from harness import PROGRAMS, STINT, run, stint
from processes import ask, finish, serving, wait_until
from record.support import CLOCK, Recording, by_symbol, quiet_output, recording

REPLACED = 2**64 - 1


def cached():
    return {path.parent.parent.name for path in Path(".debug").rglob("elf")}


def replace(path, source):
    os.unlink(path)
    shutil.copy(source, path)


@pytest.fixture(scope="module")
def nameless(session_folder):
    program = session_folder / "nameless"
    run("gcc", "-O1", "-pthread", "-Wl,--build-id=none", "-o", program, PROGRAMS / "subject.c", "-ldl")
    return program


def test_a_rebuilt_binary_keeps_its_names(subject, known, perf):
    shutil.copy(subject, "program")
    stint("record", *CLOCK, "./program", "busy", "1", "30")
    replace("program", known)
    assert by_symbol(perf)["work"] > 20 and by_symbol(STINT)["work"] > 20


@pytest.mark.parametrize("flags, kept, listed", [("", {"subject"}, {"subject"}), ("-N", set(), {"subject"}),
                                                 ("-B", set(), None),
                                                 ("--buildid-all", {"subject", "libc.so.6"}, {"subject", "libc.so.6"})])
def test_binaries_that_samples_hit_are_listed_and_cached(subject, marks, perf, flags, kept, listed):
    stint("record", *marks, *flags.split(), subject, "marks", "1")
    of_interest = {"subject", "libc.so.6"}
    assert cached() & of_interest == kept
    if listed is None:
        assert not Recording().features & 1 << 2
    else:
        lines = quiet_output(perf, "buildid-list").splitlines()
        assert {Path(line.split()[1]).name for line in lines} & of_interest == listed
        assert f"{build_id(subject)} {subject}" in lines


def test_a_file_that_is_no_longer_the_mapped_build_is_not_cached(subject, known, marks):
    shutil.copy(subject, "program")
    with serving(STINT, "record", *marks, "./program", "serve") as recorder:
        ask(recorder, "m")
        wait_until(lambda: os.path.exists("perf.data") and Recording().samples())
        replace("program", known)
        finish(recorder)
    assert all(build_id(path) == path.parent.name != build_id(known) for path in Path(".debug").rglob("elf"))
    assert bytes.fromhex(build_id(subject)) in Recording().mappings("/program")[0].body


def test_a_deleted_binary_is_kept_from_the_process_that_runs_it(subject, perf):
    shutil.copy(subject, "program")
    with serving("./program", "serve") as target:
        os.unlink("program")
        with recording(*CLOCK, "-p", target.pid) as recorder:
            ask(target, "b")
            finish(target)
            finish(recorder)
    assert by_symbol(perf)["work"] > 25


@pytest.mark.parametrize("flags", [[], ["-z"], ["--threads"]])
def test_perf_passes_over_stamps(nameless, perf, flags):
    stint("record", *CLOCK, *flags, nameless, "busy", "1", "30")
    assert by_symbol(perf)["work"] > 20


@pytest.mark.parametrize("attach", [False, True])
def test_a_file_without_a_build_id_is_stamped_before_its_mapping(nameless, attach):
    if attach:
        with serving(nameless, "serve") as target:
            stint("record", "-p", target.pid, "true")
    else:
        stint("record", nameless, "marks", "1")
    found, status = Recording(), nameless.stat()
    assert found.stamps() == [(str(nameless), status.st_size, status.st_mtime_ns)]
    assert found.records[found.records.index(found.mappings("/nameless")[0]) - 1].body.startswith(b"stintfs1")


@pytest.mark.parametrize("clock", [[], ["-k", "mono"]])
@pytest.mark.parametrize("change", ["", "rm program", "cp ORIGINAL other; mv other program", "cat ORIGINAL >program"])
def test_a_stamp_tells_if_the_file_changed_after_it_was_mapped(nameless, change, clock):
    # The recorder is stopped, so that it looks only after the change. A file made just before it ran is unchanged.
    script = f"echo ready; read go; cp ORIGINAL program; ./program marks 1; sleep 0.02; {change or ':'}; echo done"
    with serving(STINT, "record", *clock, "sh", "-c", script.replace("ORIGINAL", str(nameless))) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: ") T " in Path(f"/proc/{recorder.pid}/stat").read_text())
        ask(recorder, ["go"])
        recorder.send_signal(signal.SIGCONT)
        finish(recorder)
    [(path, size, _)] = Recording().stamps()
    assert path.endswith("/program") and size == (REPLACED if change else nameless.stat().st_size)
