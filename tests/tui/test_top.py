"""`top`, as text and in the browser."""

import contextlib
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import AS_NOBODY, PROGRAMS, STINT, need_root, refusal, run, stint
from terminals import eventually, on_screen

CLOCK = ("-e", "cpu-clock:u", "-F", "500")


@pytest.fixture(scope="session")
def phases(session_folder):
    program = session_folder / "phases"
    run("gcc", "-g", "-O1", "-fno-omit-frame-pointer", "-fno-inline", "-o", program, PROGRAMS / "phases.c")
    return program


@contextlib.contextmanager
def serving(program):
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdout.readline()
        yield process


def ask(process, command):
    process.stdin.write(command + b"\n")
    process.stdout.readline()


def tables(text):
    """For each refresh, the rows by the name of their function."""
    found = text.split("# Total Lost Samples")[1:]
    rows = (re.findall(r"^ +\d+\.\d\d% .*", table, re.M) for table in found)
    return [{line.split()[-1]: line.split() for line in lines} for lines in rows]


@pytest.mark.parallel
def test_its_totals_are_those_of_a_report_of_the_same_work(phases):
    flags = ("-e", "page-faults:u", "-c", "1")
    stint("record", "-N", *flags, phases, input="touch\n")
    reported = tables(stint("report", "-n").stdout)
    live = tables(stint("top", *flags, "-n", "-d", "1000", phases, input="touch\n").stdout)
    assert len(live) == 1 and live[0]["touch"][1] == reported[0]["touch"][1] == "1000"


@pytest.mark.parametrize("mode", ["fp", "dwarf", "auto"])
def test_call_chains_add_up_in_their_callers(known, mode):
    (table,) = tables(stint("top", *CLOCK, "--call-graph", mode, "-d", "1000", known, "spin").stdout)
    shares = {name: float(table[name][0].rstrip("%")) for name in ("main", "first", "second")}
    assert shares == pytest.approx({"main": 100, "first": 25, "second": 75}, abs=8)


@pytest.mark.parametrize("flags", [[], ["--call-graph", "auto"]])
def test_old_samples_fade_by_an_eighth_at_each_refresh_even_while_nothing_runs(phases, flags):
    command = [STINT, "top", "-e", "page-faults:u", "-c", "1", "-n", "-d", "0.1", "--no-children", *flags, "-p"]
    piped = {"stdout": subprocess.PIPE, "text": True}
    with serving(phases) as process, subprocess.Popen([*command, str(process.pid)], **piped) as top:
        top.stdout.readline()
        ask(process, b"touch")
        counts = []
        while len(counts) < 4 or counts[-4] <= counts[-3]:
            if found := re.search(r" (\d+) +phases +\[\.\] touch$", top.stdout.readline().rstrip()):
                counts.append(int(found[1]))
        top.terminate()
    assert top.returncode == -signal.SIGTERM
    assert counts[-1] == pytest.approx(counts[-2] * 7 / 8, abs=1)


def test_the_view_of_waits_records_them(known):
    (table,) = tables(stint("top", "--view", "wait", "--no-children", "-d", "1000", known, "sleeps").stdout)
    assert float(table["long_wait"][0].rstrip("%")) > float(table["short_wait"][0].rstrip("%")) > 5


@pytest.mark.parallel
def test_a_program_that_was_deleted_keeps_its_names(phases):
    copy = Path(shutil.copy(phases, "gone")).resolve()
    with serving(copy) as process:
        copy.unlink()
        with on_screen("top", *CLOCK, "-d", "0.2", "-p", process.pid) as terminal:
            ask(process, b"early")
            terminal.shows(r"\[\.\] early")


def test_so_does_one_in_a_mount_namespace_that_has_ended(known):
    need_root()
    Path("inner").mkdir()
    script = f"mount -t tmpfs none inner && cp {known} inner && inner/known spin"
    assert "second" in tables(stint("top", *CLOCK, "-d", "1000", "unshare", "-m", "sh", "-c", script).stdout)[0]


def test_it_passes_on_the_status_and_the_output_of_a_command():
    result = stint("top", *CLOCK, "sh", "-c", "echo spoken; exit 7", status=7)
    assert "spoken" in result.stdout


def test_a_command_that_outlasts_it_is_ended():
    stint("top", *CLOCK, "-d", "0.1", "--iterations", "2", "sleep", "600", timeout=60)


def test_a_reader_that_leaves_early_ends_it_quietly():
    result = run("bash", "-o", "pipefail", "-c", f"'{STINT}' top -e cpu-clock:u -d 0.1 sleep 600 | head -n 1")
    assert result.stdout.startswith("# sleep: ") and not result.stderr


def test_a_plain_user_can_watch_a_command(known):
    need_root()
    assert "second" in tables(run(*AS_NOBODY, STINT, "top", "-F", "500", "-d", "1000", known, "spin").stdout)[0]


@pytest.mark.parametrize(
    "flags, words",
    [
        ("no-such-program", "cannot run no-such-program"),
        ("-p 99999999", "there is no process 99999999"),
        ("-d 0 true", "'0' is not a number of seconds"),
        ("-K -U true", "leave nothing"),
        ("--sort nonsense true", "there is no key 'nonsense'"),
        ("--sort cgroup true", "the samples in the live recording have no cgroups"),
        ("--dump-symtab true", "Use nm"),
    ],
)
def test_mistakes_are_named(flags, words):
    assert words in refusal("top", *flags.split())


@pytest.mark.parallel
def test_the_browser_follows_a_process_as_its_work_changes(phases):
    top = ("top", *CLOCK, "-g", "--no-children", "-d", "0.2")
    with serving(phases) as process, on_screen(*top, "-p", process.pid) as terminal:
        terminal.shows(f"process {process.pid}: ")
        ask(process, b"early")
        terminal.shows(r"^\+ \S+ phases \[\.\] early")
        terminal.press("e", "f")
        terminal.shows("frozen", r"\[\.\] early\n(.*\n){0,2}.*main")
        terminal.press("f")
        terminal.lacks("frozen")
        ask(process, b"late")
        terminal.shows(r"^\+ \S+ phases \[\.\] late", r"\[\.\] early\n(.*\n){0,2}.*main")
        terminal.resize(70, 20)
        terminal.press("/", "late", "Enter", "a")
        terminal.shows(r"% late phases", r"phases\.c:\d+")
        terminal.press("q", "/", "C-u", "Enter", "z")
        terminal.shows("No samples yet")
        process.stdin.close()
        terminal.shows(": ended")


def test_odd_thread_names_stay_one_piece_of_text(phases):
    name, shown = b"a;\x1b[2J\n</s\xe2\x82", r"a;\x1b[2J\x0a</s\xe2\x82"
    top = ("top", *CLOCK, "-d", "0.2", "--sort", "comm")
    with serving(phases) as process, on_screen(*top, "-p", process.pid, width=200) as terminal:
        terminal.shows("samples a second")
        ask(process, b"name " + name.hex().encode())
        ask(process, b"early")
        terminal.shows(r"% " + re.escape(shown) + "$")
    text = stint("top", *CLOCK, "--sort", "comm", "-d", "1000", phases, input=f"name {name.hex()}\nearly\n").stdout
    assert shown in text and "\x1b" not in text


def test_a_command_gets_neither_the_keys_nor_the_screen_and_ends_with_the_browser():
    script = "echo spoken; echo spoken >&2; cat; echo $$ >pid; exec sleep 600"
    with on_screen("top", *CLOCK, "sh", "-c", script) as terminal:
        pid = eventually(lambda: Path("pid").exists() and Path("pid").read_text().strip())
        terminal.shows("samples a second")
        terminal.signal(signal.SIGTERM)
        assert terminal.ended() == 128 + signal.SIGTERM
        assert "spoken" not in terminal.text()
    eventually(lambda: not has_not_ended(pid))


def has_not_ended(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    return False


def test_an_error_in_the_browser_is_printed_on_the_restored_screen():
    with on_screen("top", *CLOCK, "no-such-program") as terminal:
        assert terminal.ended() == 1
        terminal.shows("^stint: cannot run no-such-program")


@pytest.mark.vm
def test_it_watches_the_whole_machine():
    with subprocess.Popen(["sha256sum", "/dev/zero"]) as busy:
        try:
            text = stint("top", "-a", "-F", "200", "-d", "1", "--iterations", "2", "--sort", "comm").stdout
        finally:
            busy.kill()
    assert text.startswith("# every CPU: ") and "sha256sum" in tables(text)[-1]


@pytest.mark.vm
def test_throttling_is_told_once():
    limit = Path("/proc/sys/kernel/perf_event_max_sample_rate")
    usual = limit.read_text()
    limit.write_text("100")
    try:
        said = stint("top", "-e", "cpu-clock", "-c", "1000000", "-d", "1", "--iterations", "3", "--sort", "comm",
                     "sha256sum", "/dev/zero").stderr
    finally:
        limit.write_text(usual)
    assert said.count("the kernel throttled sampling") == 1


def test_an_event_switches_it_on_and_a_count_hides_small_rows(phases):
    flags = ("top", "-e", "page-faults:u", "-c", "1", "-n", "-d", "1000")
    (table,) = tables(stint(*flags, "--count-filter", "1000", phases, input="touch\n").stdout)
    assert list(table) == ["touch"]
    # Each sample of the one event is a switch.
    turns = ("--switch-on", "page-faults:u", "--switch-off", "page-faults:u")
    assert tables(stint(*flags, *turns, phases, input="touch\n").stdout) == [{}]
    (table,) = tables(stint(*flags, *turns, "--show-on-off-events", phases, input="touch\n").stdout)
    assert table["touch"][1] == "1000"


def test_it_opens_a_functions_code_once_that_has_samples(phases):
    with serving(phases) as process:
        with on_screen("top", *CLOCK, "-d", "0.2", "--sym-annotate", "early", "-p", process.pid) as terminal:
            ask(process, b"early")
            terminal.shows(r"phases\.c")
    assert "needs the browser" in refusal("top", "--sym-annotate", "early", "true")
