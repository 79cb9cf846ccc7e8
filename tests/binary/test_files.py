"""Finding the file that ran and its debug file, and no other."""

import http.server
import os
import shutil
import socket
import threading
import time
from pathlib import Path

import pytest

from binary.kit import (
    BASE,
    OTHER_SOURCE,
    UNKNOWN,
    Recording,
    build,
    build_id,
    complaints,
    functions,
    names,
    recording_of,
    symbols_in,
)
from harness import AS_NOBODY, STINT, need, need_root, refusal, run, stint
from processes import started

NO_ID = "-Wl,--build-id=none"


def recorded(*flags):
    """A program, and a recording of one sample in its function `hidden`."""
    program = build("program", *flags)
    recording = Recording().map(program, id=None if NO_ID in flags else build_id(program), status=program.stat())
    recording.sample(BASE + functions(program)["hidden"][0]).write()
    return program


def split(program):
    run("objcopy", "--only-keep-debug", program, "program.dbg")
    run("objcopy", "-S", "--add-gnu-debuglink=program.dbg", program)
    return Path("program.dbg")


def move(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


@pytest.mark.parametrize(
    "place",
    [
        "{folder}/program.dbg",
        "{folder}/.debug/program.dbg",
        "/usr/lib/debug{folder}/program.dbg",
        "/usr/lib/debug{folder}/program.debug",
        "/usr/lib/debug{folder}/program",
        "/usr/lib/debug/.build-id/{head}/{tail}.debug",
    ],
)
def test_a_debug_file_is_found_in_each_place(folder, place):
    program = recorded()
    id = build_id(program)
    move(split(program), "aside")
    move(program, f"root{program}")
    assert names("--symfs", "root") == [UNKNOWN]
    move("aside", "root" + place.format(folder=folder, head=id[:2], tail=id[2:]))
    assert names("--symfs", "root/") == ["hidden"]


@pytest.mark.parametrize("flags", [[], [NO_ID]])
def test_a_debug_file_of_another_build_is_passed_over(flags):
    program = build("program", *flags)
    start = functions(program)["hidden"][0]
    split(program)
    Recording().map(program, status=program.stat()).sample(BASE + start).write()
    assert names() == ["hidden"]
    run("objcopy", "--only-keep-debug", build("other", *flags, source=OTHER_SOURCE), "program.dbg")
    assert names() == [UNKNOWN]


def test_a_partly_stripped_file_does_not_hide_its_debug_file():
    program = recorded()
    run("objcopy", "--only-keep-debug", program, "program.dbg")
    run("objcopy", "--discard-all", "--add-gnu-debuglink=program.dbg", program)
    assert names() == ["hidden"]


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
@pytest.mark.parametrize("form", ["-pie", "-no-pie"])
def test_a_debug_file_alone_is_enough(linker, form):
    need(f"ld.{linker}")
    program = recorded(f"-fuse-ld={linker}", form)
    stint("buildid-cache", "-a", split(program))
    program.unlink()
    assert names() == ["hidden"]


def test_a_rebuilt_program_lends_no_names():
    program = recorded()
    old = build_id(program)
    build("program", source=OTHER_SOURCE)
    assert names() == [UNKNOWN]
    assert f"another build ({build_id(program)}, and {old} ran)" in complaints()


@pytest.mark.parametrize("how", ["replaced", "overwritten"])
def test_without_a_build_id_a_changed_file_lends_no_names(how):
    program = recorded(NO_ID)
    assert names() == ["hidden"]
    assert "build id" not in complaints()
    other = build("other", NO_ID, source=OTHER_SOURCE)
    recorded_ns = Path("perf.data").stat().st_mtime_ns
    if how == "replaced":
        other.replace(program)
        os.utime(program, ns=(0, 0))
    else:
        program.write_bytes(other.read_bytes())
        os.utime(program, ns=(recorded_ns + 1000, recorded_ns + 1000))
    assert names() == [UNKNOWN]
    assert "was recorded" in complaints()


def test_a_file_that_was_overwritten_with_an_older_one_lends_no_names():
    other, program = build("other", NO_ID, source=OTHER_SOURCE), recorded(NO_ID)
    os.utime("perf.data", (2000, 2000))
    os.utime(other, (1000, 1000))
    run("cp", "-p", other, program)
    assert names() == [UNKNOWN]
    assert "touched after the recording" in complaints()
    assert names("--symfs", "/") == ["usurps"]


@pytest.mark.parametrize("flags", [[], [NO_ID]])
@pytest.mark.parametrize("script, named", [("./program; cp other program", False), ("cp program new; ./new", True)])
def test_a_file_that_is_written_while_perf_records_names_only_what_ran_afterwards(perf, flags, script, named):
    source = "char pages[1 << 20]; int main() { for (int i = 0; i < 64; i++) FUNCTION(pages + i * 16384); }"
    for name in ("program", "other"):
        touch = f"__attribute__((noipa)) void in_{name}(char *page) {{ *page = 1; }}"
        build(name, *flags, source=touch + source.replace("FUNCTION", f"in_{name}"))
    run(perf, "record", "-o", "perf.data", "-e", "page-faults:u", "-c", "1", "sh", "-c", script)
    seen = names()
    assert "in_other" not in seen and ("in_program" in seen) == named


def test_another_machines_file_needs_a_build_id_or_the_users_word():
    program = build("program")
    Recording(host="elsewhere").map(program).sample(BASE + functions(program)["hidden"][0]).write()
    assert names() == [UNKNOWN]
    assert "another system" in complaints()
    assert names("--symfs", "/") == ["hidden"]
    assert "on trust" in complaints("--symfs", "/")


def test_a_deleted_file_is_known_by_its_build_id_alone():
    program = build("program")
    address = BASE + functions(program)["hidden"][0]
    Recording().map(f"{program} (deleted)", id=build_id(program)).sample(address).write()
    assert names() == ["hidden"]
    Recording().map(f"{program} (deleted)", status=program.stat()).sample(address).write()
    assert names() == [UNKNOWN]


@pytest.mark.parametrize(
    "make, cause",
    [
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "not a regular file"),
        (lambda path: os.symlink("/dev/zero", path), "not a regular file"),
        (lambda path: path.write_text("#!/bin/sh\n"), "not an ELF file"),
        (lambda path: None, "no such file"),
    ],
)
def test_what_is_no_binary_is_not_read(make, cause):
    program = recorded()
    program.unlink()
    make(program)
    assert cause in complaints(timeout=30)


def test_an_unreadable_file_is_said_to_be_so():
    need_root()
    recorded().chmod(0o700)
    shutil.copy(STINT, "stint")
    assert "may not read it" in run(*AS_NOBODY, "./stint", "report", "--stdio").stderr


@pytest.mark.parametrize("flag", ["--symfs", "--kallsyms", "--vmlinux"])
def test_a_place_that_the_user_names_must_exist(flag):
    recorded()
    assert "nowhere" in refusal("report", "--stdio", flag, "nowhere")


def test_the_cache_keeps_names_through_an_overwrite():
    program = recorded()
    stint("buildid-cache", "-a", "program")
    program.write_bytes(build("other", source=OTHER_SOURCE).read_bytes())
    assert names() == ["hidden"]


def test_perf_reads_our_cache(perf):
    program = recorded()
    stint("buildid-cache", "-a", "program")
    assert run(perf, "buildid-cache", "-l").stdout == stint("buildid-cache", "-l").stdout != ""
    program.unlink()
    assert symbols_in(run(perf, "script", "-F", "ip,sym").stdout) == ["hidden"]


def test_perfs_cache_is_read_unless_its_hard_link_was_overwritten(perf):
    program = recorded()
    run(perf, "buildid-cache", "-a", "program")
    program.rename("moved")
    assert names() == ["hidden"]
    Path("moved").write_bytes(build("other", source=OTHER_SOURCE).read_bytes())
    assert names() == [UNKNOWN]
    stint("buildid-cache", "-a", build("program"))
    program.unlink()
    assert names() == ["hidden"]


def test_an_old_cache_links_to_the_file_itself():
    program = recorded()
    id = build_id(program)
    move(program, f".debug{program}/{id}")
    Path(f".debug/.build-id/{id[:2]}").mkdir(parents=True)
    Path(f".debug/.build-id/{id[:2]}/{id[2:]}").symlink_to(f"../..{program}/{id}")
    assert names() == ["hidden"]


def test_a_richer_file_replaces_a_stripped_one_in_the_cache():
    program = recorded()
    run("strip", "-o", "stripped", program)
    stint("buildid-cache", "-a", "stripped,program,stripped")
    program.unlink()
    assert names() == ["hidden"]
    stint("buildid-cache", "-u", "stripped")
    assert names() == [UNKNOWN]


def listed():
    return sorted(stint("buildid-cache", "-l").stdout.splitlines())


def test_builds_are_removed_one_by_one_by_path_or_all(folder, monkeypatch):
    monkeypatch.setenv("PERF_BUILDID_DIR", str(folder / "cache"))
    lines = []
    for number, name in enumerate("aaab"):
        program = build(name, f"-Wl,--build-id=0x{number + 1:040}")
        stint("buildid-cache", "--add", name)
        lines.append(f"{number + 1:040} {program}")
    assert listed() == lines
    assert lines[2][:40] in stint("buildid-cache", "-v", "-r", "a").stderr
    assert listed() == lines[:2] + lines[3:]
    Path("a").unlink()
    stint("buildid-cache", "-p", "a")
    assert listed() == lines[3:]
    stint("buildid-cache", "-P")
    assert listed() == [] and os.listdir("cache") == [".build-id"] and not Path(".debug").exists()


def test_purging_never_follows_a_link_out_of_the_cache():
    id = "ab" * 20
    move(build("elf"), f"outside/{id}/elf")
    Path(".debug/.build-id/ab").mkdir(parents=True)
    Path(f".debug/.build-id/ab/{id[2:]}").symlink_to(f"../../../outside/{id}")
    stint("buildid-cache", "-P")
    assert Path(f"outside/{id}/elf").exists()


def test_the_cache_command_says_what_it_could_not_do_and_does_the_rest():
    good, bare = build("good"), build("bare", NO_ID)
    said = refusal("buildid-cache", "-a", f"missing,{bare},{good}")
    assert "missing" in said and "--build-id" in said
    assert listed() == [f"{build_id(good)} {good}"]
    assert "not in the cache" in refusal("buildid-cache", "-p", "bare")
    assert "-k is not supported" in refusal("buildid-cache", "-k", "/proc/kcore")
    assert "nothing to do" in refusal("buildid-cache")


def use_server(monkeypatch, port):
    monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def served(monkeypatch):
    """A debuginfod server on loopback, whose files are under served/. Gives the requests that it had."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            requests.append(self.path)

    server = http.server.HTTPServer(("127.0.0.1", 0), lambda *arguments: Handler(*arguments, directory="served"))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    use_server(monkeypatch, server.server_port)
    yield requests
    server.shutdown()
    server.server_close()


def test_debuginfod_is_asked_once_and_only_for_what_is_missing(served):
    program = recorded()
    assert names() == ["hidden"] and served == []
    path = f"/buildid/{build_id(program)}/debuginfo"
    move(split(program), f"served{path}")
    assert names() == names() == ["hidden"]
    assert served == [path]


def test_debuginfod_supplies_a_missing_program(served):
    program = recorded()
    move(program, f"served/buildid/{build_id(program)}/executable")
    assert names() == ["hidden"]


def test_a_servers_file_of_another_build_is_not_believed(served):
    program = recorded()
    run("strip", program)
    move(build("other", source=OTHER_SOURCE), f"served/buildid/{build_id(program)}/debuginfo")
    assert names() == [UNKNOWN] and served


def test_a_silent_server_is_given_up(monkeypatch):
    program = build("program", "-s")
    recording_of(program, 0).map("/gone", 0x1000, id="12" * 20).sample(0x1000).write()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        use_server(monkeypatch, silent.getsockname()[1])
        assert stint("diff", "perf.data", "perf.data", timeout=60).stderr.count("sent nothing for 5 s") == 1


def test_a_slow_server_that_keeps_sending_is_waited_for(monkeypatch):
    program = recorded()
    contents = program.read_bytes()
    program.unlink()

    class Handler(http.server.BaseHTTPRequestHandler):
        """Sends for longer than a silent server is given, and does not say how much."""

        def do_GET(self):
            # Any later request is refused at once.
            self.server.socket.shutdown(socket.SHUT_RD)
            self.send_response(200)
            self.end_headers()
            for start in range(60):
                self.wfile.write(contents[start:start + 1])
                time.sleep(0.1)
            self.wfile.write(contents[60:])

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        use_server(monkeypatch, server.server_port)
        assert names() == ["hidden"]


@pytest.mark.parametrize("source", ["another server", "an earlier run"])
def test_a_silent_server_costs_no_names_that_are_to_be_had_without_it(served, monkeypatch, source):
    program = recorded()
    id, good = build_id(program), os.environ["DEBUGINFOD_URLS"]
    recording = Recording().map("/gone", 0x1000, id="12" * 20).sample(0x1000)
    recording.map(program, id=id).sample(BASE + functions(program)["hidden"][0]).write()
    move(program, f"served/buildid/{id}/debuginfo")
    if source == "an earlier run":
        assert "hidden" in names()
        shutil.rmtree(f".cache/debuginfod_client/{'12' * 20}")
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = [f"http://127.0.0.1:{silent.getsockname()[1]}", *[good] * (source == "another server")]
        monkeypatch.setenv("DEBUGINFOD_URLS", " ".join(urls))
        assert "hidden" in names()


def test_the_cache_takes_debug_files_from_a_server(served, monkeypatch):
    program = recorded()
    move(split(program), f"served/buildid/{build_id(program)}/debuginfo")
    url = os.environ["DEBUGINFOD_URLS"]
    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert "no server to ask" in refusal("buildid-cache", "--debuginfod", "-a", program)
    stint("buildid-cache", f"--debuginfod={url}", "-a", program)
    assert names() == ["hidden"]
    stint("buildid-cache", "-P")
    stint("config", f"buildid-cache.debuginfod={url}")
    stint("buildid-cache", "-a", program)
    assert list(Path(".debug").rglob("debug"))


def test_the_builds_that_the_cache_lacks_are_listed():
    stint("record", "-N", "-e", "page-faults:u", "-c", "1", shutil.copy("/bin/true", "./program"))
    lines = {line for line in stint("buildid-list").stdout.splitlines() if line[0] != " "}
    assert set(stint("buildid-cache", "-M", "perf.data").stdout.splitlines()) == lines != set()
    id, path = max(lines, key=lambda line: "/ld-" in line).split()
    stint("buildid-cache", "-a", path)
    assert set(stint("buildid-cache", "-M", "perf.data").stdout.splitlines()) == lines - {f"{id} {path}"}


def test_the_cache_takes_a_file_as_a_process_sees_it():
    need_root()
    inside, outside = build("inside"), build("outside", source=OTHER_SOURCE)
    with started("unshare", "-m", "sh", "-c", "mount --bind inside outside; echo; read x") as process:
        process.stdout.readline()
        stint("buildid-cache", "--target-ns", process.pid, "-a", outside)
    assert listed() == [f"{build_id(inside)} {outside}"]
