"""A program that the recorder saw alive keeps its names and stacks, whatever becomes of its file."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import AS_NOBODY, PROGRAMS, STINT, need, need_root, run, stint
from processes import with_mount
from unwind.support import CLOCK, ROOT, controlled, stacks

with_and_without_id = pytest.mark.parametrize("id", ["sha1", "none"])


@pytest.fixture(scope="session")
def built(session_folder):
    for id in "sha1", "none":
        flags = ["-O2", "-fomit-frame-pointer", f"-Wl,--build-id={id}", PROGRAMS / "vanishing.c", "-o"]
        run("gcc", *flags, session_folder / f"vanishing-{id}")
        run("gcc", "-shared", "-fPIC", "-DLIBRARY", *flags, session_folder / f"vanishing-{id}.so")
    return session_folder


def assert_whole(built, id, command, graph="auto", prefix=()):
    shutil.copy(built / f"vanishing-{id}", "program")
    shutil.copy(built / f"vanishing-{id}.so", "library.so")
    run(*prefix, STINT, "record", *CLOCK, *controlled(), "--call-graph", f"{graph},2048", "sh", "-c", command)
    found = stacks()
    assert found.count(["spin", *ROOT]) > max(10, len(found) / 2), Counter(map(tuple, found))


@with_and_without_id
@pytest.mark.parametrize("fate", ["rm program", "cp /bin/true other; mv other program", "cat /bin/true >program"])
@pytest.mark.parametrize("graph", ["auto", "dwarf"])
def test_after_it_has_ended(built, id, fate, graph):
    assert_whole(built, id, f"./program run; {fate}", graph)


@with_and_without_id
@pytest.mark.parametrize("how", ["deletes-itself", "memory-program", "memory-library", "deleted-library"])
@pytest.mark.parametrize("prefix", [[], AS_NOBODY], ids=["as it is", "nobody"])
def test_before_the_recorder_has_heard_of_it(built, id, how, prefix):
    if prefix:
        need_root()
    assert_whole(built, id, f"./program {how}", prefix=prefix)


@pytest.mark.parametrize("limit, is_copied", [("max", True), (65536, False)])
def test_copies_take_little_of_the_memory_that_a_cgroup_allows(built, limit, is_copied):
    if "0::/" not in Path("/proc/self/cgroup").read_text():
        pytest.skip("this machine has no cgroups of version 2")
    mocked = [*with_mount("-t", "tmpfs", "none", "/sys/fs/cgroup"),
              "sh", "-c", f'echo {limit} >/sys/fs/cgroup/memory.max && exec "$@"', "-"]
    shutil.copy(built / "vanishing-sha1", "program")
    run(*mocked, STINT, "record", *CLOCK, *controlled(), "sh", "-c", "./program run; cat /bin/true >program")
    assert (" spin" in stint("report", "--stdio").stdout) == is_copied


def test_go_run_is_named(monkeypatch, session_folder):
    """It runs until the recorder has answered."""
    monkeypatch.setenv("GOCACHE", str(session_folder / "go-run"))
    with open("main.go", "w") as source:
        source.write("""package main
            import "os"
            //go:noinline
            func spin() (n int) { for i := 0; i < 100000000; i++ { n ^= i }; return }
            func main() {
                control, _ := os.OpenFile("control", os.O_WRONLY, 0)
                answers, _ := os.Open("acknowledged")
                for i := 0; i < 3; i++ { control.WriteString("ping\\n"); answers.Read(make([]byte, 16)) }
                os.Exit(spin() & 0)
            }""")
    stint("record", "-e", "cpu-clock:u", "-F", "999", *controlled(), need("go"), "run", "main.go")
    assert "main.spin" in stint("report", "--stdio", "--comms", "main", "--sort", "symbol").stdout
