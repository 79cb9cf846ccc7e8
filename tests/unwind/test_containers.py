"""Programs in other mount and pid namespaces, whose files are gone by the time the recording is read."""

import os
import shutil
from pathlib import Path

import pytest

from binary.kit import UNKNOWN, build_id, complaints, names
from harness import AS_NOBODY, STINT, need, need_root, run, stint
from processes import finish, serving
from record.support import recording
from unwind.support import CLOCK, HOT_SCRIPT, MILLISECONDS, ROOT, WAITING, assert_callers, stacks

NO_ID = "gcc -Wl,--build-id=none"
UNSHARE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
#: Runs code in an anonymous page, and lists it in its map unless there is one.
JIT = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
__asm__(".pushsection .rodata\ncode:\n"
#ifdef __x86_64__
        "mov $99999, %eax; 1: dec %eax; jnz 1b; ret\n"
#else
        "mov x0, #60000; 1: subs x0, x0, #1; b.ne 1b; ret\n"
#endif
        ".popsection");
extern const char code[];
int main(void) {
    char *page = memcpy(mmap((void *)0x10000000, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), code, 16);
    __builtin___clear_cache(page, page + 16);
    while (clock() < 60000)
        ((void (*)(void))page)();
    char path[32];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "wx");
    return map && fprintf(map, "10000000 10 %s\n", getenv("NAME")) < 0;
}
"""


@pytest.fixture(autouse=True)
def namespaces():
    need_root()
    if run(*UNSHARE, "true", status=None).returncode:
        pytest.skip("cannot make namespaces")


def contained(script, mount="inside", flags=()):
    """A command that runs the script with its own pids, and an empty file system at MOUNT."""
    os.makedirs(mount, exist_ok=True)
    return [*UNSHARE, *flags, "sh", "-ec", f"mount -t tmpfs none {mount}; {script}"]


def own_work():
    return [stack for stack in stacks() if stack[0] in ("brief", "spin")]


def put_other_program_outside(build):
    os.mkdir("inside")
    shutil.copy(build("clang"), "inside/program")


@pytest.mark.parametrize("graph", ["auto", "dwarf"])
@pytest.mark.parametrize("toolchain", ["gcc", NO_ID])
def test_a_started_program_is_named_and_unwound_by_its_own_file(build, toolchain, graph):
    put_other_program_outside(build)
    script = f"cp {build(toolchain)} inside/program; inside/program plain {2 * MILLISECONDS}"
    stint("record", *CLOCK, "--call-graph", graph, *contained(script))
    assert_callers(["mid", *ROOT], own_work())


@pytest.mark.parametrize("toolchain", ["gcc", NO_ID])
def test_so_is_one_that_was_attached_to(build, toolchain):
    put_other_program_outside(build)
    script = f"cp {build(toolchain)} inside/program; exec inside/program plain {MILLISECONDS}"
    with serving(*contained(script), env=WAITING) as container:
        pid = Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text().strip()
        with recording(*CLOCK, "--call-graph", "auto", "-p", pid) as recorder:
            container.stdin.write(b"\n")
            finish(recorder)
    assert_callers(["mid", *ROOT], stacks())


def test_so_is_one_in_a_plain_users_container(build):
    if run(*AS_NOBODY, *UNSHARE, "--map-root-user", "true", status=None).returncode:
        pytest.skip("a plain user cannot make namespaces")
    script = f"cp {build()} inside/program; inside/program plain {2 * MILLISECONDS}"
    run(*AS_NOBODY, STINT, "record", *CLOCK, "--call-graph", "auto", *contained(script, flags=["--map-root-user"]))
    assert_callers(["mid", *ROOT], own_work())


def test_a_stripped_program_in_its_own_root_is_named_by_the_debug_file_there(build):
    program = build("gcc -static")
    place = f"inside/usr/lib/debug/.build-id/{build_id(program)[:2]}"
    script = (f"mkdir -p {place}; objcopy --only-keep-debug {program} {place}/{build_id(program)[2:]}.debug; "
              f"strip -o inside/program {program}; chroot inside /program plain {2 * MILLISECONDS}")
    stint("record", *CLOCK, "--call-graph", "auto", *contained(script))
    assert_callers(["mid", *ROOT], own_work())


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_is_named_from_its_own_tmp_through_two_namespaces(flag):
    inner = [*UNSHARE, need("node"), flag, "-e", f"'{HOT_SCRIPT}'"]
    stint("record", *CLOCK, *contained(f"cd /tmp; {' '.join(inner)}", "/tmp"))
    assert sum("hotLoop" in name for name in names()) > 20


@pytest.fixture
def jit():
    run("gcc", "-o", "jit", "-xc", "-", input=JIT)


def generated_names():
    lines = stint("script", "-F", "ip,sym").stdout.splitlines()
    return {line.split()[1] for line in lines if line.split()[0].startswith("100000")}


def test_two_containers_with_one_pid_keep_their_own_maps(jit):
    one, other = (f"NAME={name} {' '.join(UNSHARE)} sh -c 'mount -t tmpfs none /tmp; exec ./jit'" for name in "ab")
    stint("record", *CLOCK, "sh", "-c", f"{one} & {other}; wait")
    assert generated_names() == {"a", "b"}


@pytest.mark.parametrize("trap", ["ln -s $PWD/outside", "ln -s ../../../..$PWD/outside", "mkfifo"])
def test_a_containers_map_leads_neither_out_of_it_nor_to_a_wait(jit, trap):
    Path("outside").write_text("10000000 10 secret\n")
    stint("record", *CLOCK, *contained(f"{trap} /tmp/perf-1.map; exec ./jit", "/tmp"))
    assert generated_names() == {UNKNOWN} and "generated in a container" in complaints()


def test_without_the_cache_a_container_lends_no_names_and_that_is_said(build):
    put_other_program_outside(build)
    script = f"cp {build(NO_ID)} inside/program; inside/program plain {MILLISECONDS}"
    stint("record", "-N", *CLOCK, *contained(script))
    assert "brief" not in names() and "container" in complaints()
