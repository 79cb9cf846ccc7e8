"""What a page takes for granted that its reader has, put into the working folder."""

import os
import shutil
from pathlib import Path

import pytest

from harness import CASES, PROGRAMS, ROOT, need, run, stint
from installing import install
from tracing import need_tracing

#: The hypervisor's pid in tests/recordings/guest. perf recorded that host, so the TSC offset is not in the file.
GUEST, TSC_OFFSET = 193, "0xfffffff8b95bc468"
GUESTS_PROGRAM = "05d16e04ab65"

APP = """
function fibonacci(n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
const start = process.cpuUsage();
while (process.cpuUsage(start).user < 150000) fibonacci(25);
"""
MAIN = "class Main { public static void main(String[] words) { System.out.println(42); } }"


def build_service(path, *flags):
    Path(path).parent.mkdir(exist_ok=True)
    run("gcc", "-O1", "-g", *flags, "-o", path, PROGRAMS / "service.c")


def recording(request):
    stint("record", "--off-cpu", "--call-graph", "auto", "./program")


def recording_and_pprof(request):
    need("go")
    recording(request)


def killed_recording(request):
    need("zstd")
    recording(request)
    whole = Path("perf.data").read_bytes()
    Path("killed.data").write_bytes(whole[:len(whole) // 2])


def two_builds(request):
    build_service("old/program")
    build_service("new/program", "-DTOKENS=6")


def spool(request):
    os.mkdir("spool")
    stint("record", "-g", "-e", "cpu-clock", "-k", "mono", "--switch-output=60s", "-o", "spool/perf.data", "./program")


def runtimes(request):
    need("node")
    Path("app.js").write_text(APP)
    Path("Main.java").write_text(MAIN)
    run(need("javac"), "-J-XX:TieredStopAtLevel=1", "Main.java")


def privilege(request):
    need_tracing()


def guest(request):
    known = request.getfixturevalue("known")
    if GUESTS_PROGRAM not in run("readelf", "-n", known).stdout:
        pytest.skip("only Debian 12's gcc for x86-64 rebuilds the program that the guest ran")
    for source, name in ("guest.data", "guest.data"), ("host.data", "perf.data.kvm"), ("host.data", "perf.data.guest"):
        shutil.copyfile(CASES / "guest" / source, name)
    root = Path("mount", str(GUEST))
    for folder in ("proc", "tmp/case"):
        (root / folder).mkdir(parents=True)
    shutil.copy(known, root / "tmp/case")
    for name in ("kallsyms", root / "proc/kallsyms"):
        shutil.copyfile(CASES / f"guest/guestmount/{GUEST}/proc/kallsyms", name)
    Path("modules").touch()


def library(request):
    prefix = Path.cwd() / "installed"
    libraries = install(prefix).library.parent
    settings = {"PKG_CONFIG_LIBDIR": libraries / "pkgconfig", "PKG_CONFIG_SYSROOT_DIR": prefix,
                "LD_LIBRARY_PATH": libraries}
    for name, value in settings.items():
        request.getfixturevalue("monkeypatch").setenv(name, str(value))
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy("examples/read_stacks.c", "program.c")


#: Beyond ./program and PID, which every page has.
SUPPLIES = {
    "browser.md": recording,
    "comparing.md": two_builds,
    "containers.md": runtimes,
    "flame.md": recording_and_pprof,
    "fleet.md": spool,
    "guests.md": guest,
    "library.md": library,
    "recordings.md": killed_recording,
    "report.md": recording,
    "runtimes.md": runtimes,
    "tracing.md": privilege,
}
