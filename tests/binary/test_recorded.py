"""Real recordings of programs that change while, or after, they run."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from binary.kit import UNKNOWN, build, names
from harness import STINT, need, run, stint

#: It spins for 60 ms of CPU time in the function NAME.
SPINNER = """
#include <time.h>
#include <unistd.h>
__attribute__((noinline)) static void NAME(void) { for (volatile int i = 0; i < COUNT; i++); }
int main(int argc, char **argv)
{
    if (argc > 1)
        unlink(argv[0]);
    while (clock() < 60000)
        NAME();
    return 0;
}
"""
NO_ID = "-Wl,--build-id=none"
CLOCK = ["-o", "perf.data", "-e", "cpu-clock:u", "-F", "2000"]


def spinner(path, name, *flags):
    # The count makes the code, and so the build id, differ with the name.
    return build(path, f"-DNAME={name}", f"-DCOUNT={1000000 + sum(name.encode())}", *flags, source=SPINNER)


def commonest():
    return Counter(names()).most_common(1)[0][0]


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
@pytest.mark.parametrize("form", ["-pie", "-no-pie"])
def test_a_running_program_is_named_whatever_linked_it(linker, form):
    need(f"ld.{linker}")
    stint("record", *CLOCK, spinner("program", "before", f"-fuse-ld={linker}", form))
    assert commonest() == "before"


@pytest.mark.parametrize("change", ["rebuilt", "overwritten", "deleted"])
@pytest.mark.parametrize("flags", [[], [NO_ID]])
def test_a_change_after_the_recording_never_renames_samples(change, flags):
    program = spinner("program", "before", *flags)
    stint("record", *CLOCK, program)
    assert commonest() == "before"
    if change == "rebuilt":
        spinner("program", "latter", *flags)
    elif change == "overwritten":
        program.write_bytes(spinner("other", "latter", *flags).read_bytes())
    else:
        program.unlink()
    assert commonest() == "before"
    shutil.rmtree(".debug")
    assert commonest() == UNKNOWN


@pytest.mark.parametrize("recorder", [STINT, "perf", "perf7"], ids=["stint", "perf", "perf7"])
@pytest.mark.parametrize("flags", [[], [NO_ID]])
@pytest.mark.parametrize("change", ["cp other new; mv new program", "cp other program"])
def test_a_change_during_the_recording_never_silently_renames_samples(recorder, flags, change):
    spinner("program", "before", *flags)
    spinner("other", "latter", *flags)
    run(need(recorder), "record", *CLOCK, "sh", "-c", f"./program; {change}; ./other")
    result = stint("script", "-F", "ip,sym,dso")
    in_program = {line.split()[1] for line in result.stdout.splitlines() if line.endswith("/program)")}
    assert in_program
    if recorder == STINT or "mv" in change:
        assert "latter" not in in_program
    elif "latter" in in_program:
        assert "during the recording" in result.stderr


def test_a_program_that_deletes_itself_is_named_from_a_copy():
    program = spinner("program", "before")
    shutil.copy(program, "copy")
    stint("record", *CLOCK, program, "delete")
    stint("buildid-cache", "-a", "copy")
    assert commonest() == "before"


def test_time_in_the_vdso_is_named_and_the_vdso_is_kept():
    source = """
        #include <time.h>
        int main(void) {
            while (clock() < 100000)
                for (int i = 0; i < 10000; i++) time(0);
        }"""
    stint("record", *CLOCK, build("program", source=source))
    assert "__vdso_time" in names()
    assert list(Path(".debug/[vdso]").glob("*/vdso"))


def test_node_is_named_from_its_map():
    code = "function hotLoop() { let x = 0; for (let i = 0; i < 3e8; i++) x ^= i; return x; } hotLoop();"
    arguments = [need("node"), "--perf-basic-prof", "--no-logfile-per-isolate", "-e", code + "console.log(process.pid)"]
    jit_map = Path(f"/tmp/perf-{stint('record', *CLOCK, *arguments).stdout.strip()}.map")
    try:
        assert any("hotLoop" in name for name in names())
    finally:
        jit_map.unlink()
