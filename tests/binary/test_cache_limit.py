"""The size limit of the build-id cache, which drops only what stint's recorders put there."""

import os
import struct
from pathlib import Path

import pytest

from binary.kit import build, names
from harness import STINT, refusal, run, stint
from processes import read_line, started, wait_until

# Its first instruction faults, so it always has a sample. It needs no library.
SOURCE = """
const char ballast[1 << 20] = { 1 };
void _start(void) { __asm__ volatile(EXIT); }
"""
EXIT = {"x86_64": "mov $60, %eax; xor %edi, %edi; syscall", "aarch64": "mov x8, 93; mov x0, 0; svc 0"}
RECORD = ["record", "-e", "page-faults:u", "-c", "1"]


@pytest.fixture(scope="session")
def image(session_folder):
    source = SOURCE.replace("volatile(EXIT)", f'("{EXIT[os.uname().machine]}")')
    return build(session_folder / "ballast", "-nostdlib", "-static", f"-Wl,--build-id=0x{'5a' * 20}",
                 source=source).read_bytes()


@pytest.fixture
def make(image):
    """Writes a program of a megabyte, whose build id follows from its one-letter name."""
    def make(name):
        Path(name).write_bytes(image.replace(b"\x5a" * 20, name.encode() * 20))
        Path(name).chmod(0o755)
        return f"./{name}"
    return make


def record(program):
    result = stint(*RECORD, "-o", f"{program}.data", program)
    os.remove(program)
    return result


def cached():
    lines = stint("buildid-cache", "-l").stdout.splitlines()
    return "".join(sorted(name for line in lines if len(name := Path(line[41:]).name) == 1))


def set_limit(size):
    Path(".perfconfig").write_text(f"[buildid]\n\tmax-size = {size}\n")


def test_what_was_used_longest_ago_is_dropped(make):
    for name in "abc":
        record(make(name))
    assert cached() == "abc" and set(names("-i", "a.data")) == {"_start"}
    set_limit("3500K")
    assert "dropped the 1 file" in record(make("d")).stderr
    assert cached() == "acd"
    assert "the cache dropped its copy on 20" in stint("report", "--stdio", "-i", "b.data").stderr
    stint("buildid-cache", "-a", make("b"))
    assert set(names("-i", "b.data")) == {"_start"}


def test_profile_too_says_what_it_drops_and_can_keep_nothing(make):
    record(make("a"))
    set_limit("1K")
    spin = "sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done"
    before = stint("buildid-cache", "-l").stdout
    stint("profile", "-N", "-m", "512K", *spin)
    assert stint("buildid-cache", "-l").stdout == before
    assert "dropped the 1 file" in stint("profile", *spin).stderr and cached() == ""


def test_a_recorder_keeps_its_own_binaries_whatever_the_limit(make):
    set_limit("1K")
    record(make("a"))
    assert cached() == "a"
    record(make("b"))
    assert cached() == "b"
    set_limit("0")
    record(make("c"))
    assert cached() == "bc"


def test_what_perf_or_the_user_added_is_never_dropped(make, perf):
    run(perf, "buildid-cache", "-a", make("p"))
    stint("buildid-cache", "-a", make("u"))
    for name in "puvwx":
        record(make(name))
    stint("buildid-cache", "-a", make("v"))
    run(perf, "buildid-cache", "-u", make("w"))
    stint("buildid-cache", "--trim", "1K")
    assert cached() == "puvw"


def test_the_kernels_names_and_the_vdso_stay_since_perf_leaves_no_sign_of_using_them(make):
    def kept():
        return {path.name for path in Path(".debug").rglob("*") if path.is_file()} & {"elf", "vdso", "kallsyms"}

    stint(*RECORD, "--buildid-all", make("a"))
    before = kept()
    stint("buildid-cache", "--trim", "1K")
    assert "elf" in before and kept() == before - {"elf"} and "vdso" in kept()


def test_nothing_is_dropped_while_the_settings_cannot_be_read(make):
    """The first copy is made to look as large as the usual limit, with a mark to match."""
    record(make("a"))
    [copy] = Path(".debug").rglob("a/*/elf")
    [mark] = Path(".debug/.stint/used").glob("*6161+elf")
    os.truncate(copy, 10 << 30)
    fingerprint = mark.read_bytes()
    mark.write_bytes(fingerprint[:8] + struct.pack("QQ", 10 << 30, copy.stat().st_mtime_ns) + fingerprint[24:])
    os.utime(mark, (1, 1))
    set_limit("0\n\ta slip of the pen")
    record(make("b"))
    assert cached() == "ab"
    os.remove(".perfconfig")
    record(make("c"))
    assert cached() == "bc"


def test_what_a_running_recorder_has_counted_on_stays(make):
    record(make("a"))
    record(make("b"))
    with started(STINT, *RECORD, "sh", "-c", "echo; read x") as recorder:
        read_line(recorder.stdout)
        names("-i", "b.data")
        stint("buildid-cache", "--trim", "1K")
        assert cached() == "b"
        recorder.stdin.close()
        recorder.wait()
    stint("buildid-cache", "--trim", "1K")
    assert cached() == ""


def test_so_it_does_if_that_recorder_is_the_first_on_a_new_cache(make):
    with started(STINT, *RECORD, "cat") as recorder:
        marks = Path(".debug/.stint/used")
        wait_until(lambda: marks.exists() and f":{marks.stat().st_ino} " in Path("/proc/locks").read_text())
        record(make("a"))
        stint("buildid-cache", "--trim", "1K")
        assert cached() == "a"
        recorder.stdin.close()
        recorder.wait()


def test_a_limit_that_is_no_size_stops_the_recorder_before_it_runs():
    set_limit("plenty")
    assert "buildid.max-size: 'plenty' is no size" in refusal(*RECORD, "touch", "ran") and not Path("ran").exists()
