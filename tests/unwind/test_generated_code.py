"""A small JIT's code is named and unwound wherever it lies. Its stacks are known from its source."""

import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from binary.kit import BASE, Recording, names
from harness import STINT, run, stint
from unwind.support import CLOCK, ROOT, controlled, on_x86, stacks

pytestmark = on_x86


def record(build, *words, graph="auto", prefix=()):
    """The maps are removed, which leaves the recorder's copies."""
    program = build("gcc", "generator")
    result = run(*prefix, STINT, "record", *CLOCK, *controlled(), "-k", "mono", "--call-graph", f"{graph},2048",
                 program, *words)
    for path in set(result.stdout.split()):
        Path(path).unlink()


def generated_callers(*flags):
    """Those of spin() in order of time, each of which has a whole stack."""
    found = [stack for stack in stacks(*flags) if stack[0] == "spin"]
    assert len(found) > 10 and all(stack[2:] == ["caller", *ROOT] for stack in found), Counter(map(tuple, found))
    return list(dict.fromkeys(stack[1] for stack in found))


@pytest.mark.parametrize("memory", ["anonymous", "memfd", "private memfd", "file", "private file", "deleted file"])
def test_code_in_any_memory_is_named_from_the_map(build, memory, user):
    record(build, memory, "map", prefix=user)
    assert generated_callers() == ["second"]


@pytest.mark.parametrize("path", ["[anon:v8]", "[anon_shmem:jit]", "/memfd:code (deleted)"])
def test_so_it_is_in_a_recording_of_perfs(path, folder):
    (folder / "tmp").mkdir()
    (folder / "tmp/perf-4242.map").write_text(f"{BASE:x} 10 listed\n")
    Recording().map(path).sample(BASE).write()
    assert names("--symfs", folder) == ["listed"]


@pytest.mark.parametrize("how", ["fork", "protect", "exec"])
def test_a_forked_worker_has_the_names_of_its_own_code_and_its_ancestors(build, how):
    record(build, "anonymous", "map", how)
    assert generated_callers() == ["first", "childs", "grandchilds"]
    stint("archive", "-o", "whole.tar")
    shutil.rmtree(".debug")
    assert generated_callers("-i", "whole.tar") == ["first", "childs", "grandchilds"]


def test_so_it_has_if_its_parent_generated_nothing_and_ran_another_program(build):
    record(build, "anonymous", "map", "bare exec")
    assert generated_callers() == ["first", "grandchilds"]


@pytest.mark.parametrize("graph", ["auto", "dwarf"])
@pytest.mark.parametrize("entries", ["table", "code"])
def test_a_function_without_a_frame_pointer_is_unwound_by_its_jitdump(build, entries, graph):
    record(build, "memfd", entries, graph=graph)
    assert generated_callers() == ["first", "second"]
    stint("inject", "--jit", "-i", "perf.data", "-o", "injected")
    assert generated_callers("-i", "injected") == ["first", "second"]


def test_top_names_what_a_jitdump_gains_while_it_watches(build):
    """The program waits for these answers as it would for a recorder's."""
    controlled()
    program = subprocess.Popen([build("gcc", "generator"), "anonymous", "code"])
    command = [STINT, "top", "--stdio", "-d", "0.1", *CLOCK, "--call-graph", "auto", "-p", str(program.pid)]
    with program, open("control") as control, open("acknowledged", "w") as answers:
        control.readline()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as top:
            top.stdout.readline()
            answering = subprocess.Popen(["yes", "ack"], stdout=answers)
            shown = top.stdout.read()
        answering.kill()
        answering.wait()
    assert {"first", "second"} <= set(shown.split())
