"""`stat` on commands and on processes that the tests start."""

import json
import os
import re
import signal
import time
from pathlib import Path

import pytest

from counting import are_faults, ask, counted_program, rows, started, stat  # noqa: F401
from harness import AS_NOBODY, STINT, need, need_root, refusal, run, stint


def plain_name(row):
    return re.sub(r":u$", "", row.event)


def test_the_default_events_come_with_ratios(counted):
    counts = stat(counted, "faults=3000", "burn=50")
    clock, _, _, faults = counts[:4]
    assert [plain_name(row) for row in counts[:4]] == "task-clock context-switches cpu-migrations page-faults".split()
    assert "branch-misses" in counts[-1].event
    assert are_faults(faults.value, 3000)
    assert float(clock.value) >= 45 and (clock.unit, clock.ratio_unit) == ("msec", "CPUs utilized")
    assert 0 < float(clock.ratio) < 1.05
    assert faults.ratio_unit == "K/sec"
    assert float(faults.ratio) == pytest.approx(int(faults.value) / float(clock.value), rel=0.01)


@pytest.mark.parametrize("detail", ["-d", "-dd", "-ddd"])
def test_details_add_the_events_that_perf_adds(detail):
    def caches(program):
        names = [row.event for row in rows(run(program, "stat", "-x;", detail, "true").stderr)]
        return {name for name in names if re.match("L1|LLC|.TLB", name)}

    if Path("/sys/bus/event_source/devices/cpu_atom").exists():
        pytest.skip("perf 6.1 names a hybrid CPU's events otherwise")
    assert caches(STINT) == caches(need("perf")) != set()


def test_children_and_threads_count_unless_inheritance_is_off(counted):
    steps = ["faults=1000", "thread=2000", "child=4000"]
    assert are_faults(stat("-e", "faults", counted, *steps)[0].value, 7000)
    assert are_faults(stat("-i", "-e", "faults", counted, *steps)[0].value, 1000)


def test_each_member_of_a_group_gets_its_own_count(counted):
    events = "{dummy,faults,mem:0x1001/8:w,major-faults,minor-faults}"
    dummy, faults, unaligned, major, minor = stat("-e", events, counted, "child=2000")
    assert dummy.value == "0" and unaligned.value == "<not supported>" and int(major.value) < 100
    assert are_faults(faults.value, 2000) and are_faults(minor.value, 2000)


def test_user_and_kernel_can_be_counted_apart(counted):
    need_root()
    assert are_faults(stat("--all-user", "-e", "faults", counted, "faults=2000")[0].value, 2000)
    assert are_faults(stat("--all-kernel", "-e", "faults", counted, "faults=2000")[0].value, 0)


def test_a_plain_user_counts_user_space_and_the_names_say_so(counted):
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n":
        pytest.skip("perf_event_paranoid is not 2")
    need_root()
    result = run(*AS_NOBODY, STINT, "stat", "-x;", "-r2", "-e", "faults", counted, "faults=2000")
    value, _, name = result.stderr.split(";")[:3]
    assert name == "faults:u" and are_faults(value, 2000)


def test_tool_events_are_the_commands_times(counted):
    events = "duration_time,user_time,system_time"
    text = stint("stat", "-e", events, "sh", "-c", f"{counted} burn=60; sleep 0.05").stderr
    duration, user, system = (int(value) for value in re.findall(r"(\d+) ns ", text))
    assert [duration, user, system] == [int(value.replace(".", "")) for value in re.findall(r"([\d.]+) seconds", text)]
    assert duration > 105e6 and user + system > 55e6 and user > system


def shape(text):
    """The layout of a display: what stands in which column, whatever the numbers."""
    lines = [line for line in text.splitlines() if "timeout <" not in line and "started on" not in line]
    text = re.sub(r" *[+-]?\d+(\.\d+)?", lambda number: "9" * len(number[0]), "\n".join(lines))
    return re.sub("#+$", "#", text, flags=re.M)


def brief_command(flags):
    """perf prints no interval for a command that has ended before it begins to wait."""
    return ["sleep", "0.5"] if "-I" in flags else ["true"]


@pytest.mark.parametrize("flags", ["", "-r3", "-r3 --table", "-I 9000", "-I 9000 --summary", "-n"])
def test_text_is_laid_out_as_perfs(flags):
    events = [] if flags == "-n" else ["-e", "dummy,{emulation-faults,alignment-faults}"]
    command = ["stat", *flags.split(), *events, *brief_command(flags)]
    assert shape(stint(*command).stderr) == shape(run(need("perf7"), *command).stderr)


@pytest.mark.parametrize("flags", ["-x,", "-x, -r2", "-x, -I 9000 --summary", "-j", "-j -r2", "-j -I 9000 --summary"])
def test_machine_output_has_perfs_fields(flags):
    def fields(program):
        text = run(program, "stat", *flags.split(), "-e", "faults,software/config=99/", *brief_command(flags)).stderr
        return re.sub(r"\d+(\.\d+)?", lambda number: f"9.{len(number[1] or '')}", text)

    assert fields(STINT) == fields(need("perf7"))


def test_json_stays_valid_with_odd_names(counted):
    text = stint("stat", "-j", "-e", "task-clock,faults/name='a\"b\\\n'/", counted, "faults=1000").stderr
    clock, faults = (json.loads(line) for line in text.splitlines())
    assert faults["event"].startswith('a"b\\\n') and are_faults(faults["counter-value"], 1000)
    assert clock["metric-unit"] == "CPUs utilized" and clock["pcnt-running"] == 100


def test_only_ratios_can_be_shown(counted):
    command = ["stat", "--metric-only", "-e", "task-clock,dummy/name=none/", counted, "burn=5"]
    heading, line = stint(*command[:1], "-x,", *command[1:]).stderr.splitlines()
    assert re.fullmatch("CPUs utilized,none(:u)?/sec,", heading) and re.fullmatch(r"[01]\.\d{3},0\.000,", line)
    assert "CPUs utilized" in json.loads(stint(*command[:1], "-j", *command[1:]).stderr)
    assert "no ratios" in stint("stat", "--metric-only", "-e", "cs", "true").stderr


def test_machine_output_ignores_the_locale_and_the_command_keeps_it(counted, folder):
    if run(need("localedef"), "-i", "de_DE", "-f", "ISO-8859-1", folder / "de_DE", status=None).returncode:
        pytest.skip("the locales package is not installed")
    # glibc's newlocale() leaks its copy of LOCPATH.
    Path("leaks").write_text("leak:__argz_add_sep\n")
    sanitizer = f"suppressions={folder}/leaks:print_suppressions=0"
    german = dict(os.environ, LOCPATH=str(folder), LC_ALL="de_DE", LSAN_OPTIONS=sanitizer)
    command = ["-e", "task-clock,faults", "sh", "-c", f"{counted} faults=2000; env printf %.1f 1"]
    result = stint("stat", "-x;", *command, env=german)
    assert result.stdout == "1,0" and "," not in result.stderr and float(rows(result.stderr)[0].value) > 0
    lines = stint("stat", "-j", *command, env=german).stderr.splitlines()
    assert [float(json.loads(line)["counter-value"]) > 0 for line in lines] == [True, True]
    assert re.search(r"\d,\d\d msec.*\n +2\.\d{3} +faults", stint("stat", *command, env=german).stderr)
    assert re.search(r" 2\d{3} +faults", stint("stat", "--no-big-num", *command, env=german).stderr)


def test_runs_are_averaged_between_their_hooks(counted):
    # The runs have 2000, 4000 and 6000 faults, whose mean has a standard error of 2000 / sqrt(3).
    hooks = ["--pre", f"echo pre >>log; {counted} faults=9000", "--post", "echo post >>log"]
    script = f"exec {counted} faults=$((2000 * $(grep -c pre log)))"
    value, _, _, spread = stint("stat", "-x;", "-r3", *hooks, "-e", "faults", "sh", "-c", script).stderr.split(";")[:4]
    assert 4000 <= int(value) < 4800
    assert float(spread.rstrip("%")) * int(value) / 100 == pytest.approx(1155, abs=40)
    assert Path("log").read_text().split() == ["pre", "post"] * 3


def test_a_run_that_is_cut_short_is_left_out_of_the_mean(counted):
    script = f"test -e ran && exec {counted} serve; : >ran; exec {counted} faults=4000"
    with started(STINT, "stat", "-x;", "-r5", "-e", "faults", "sh", "-c", script) as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        process.wait(30)
        assert are_faults(rows(process.stderr.read())[0].value, 4000)


def test_a_failing_hook_is_an_error():
    assert "--pre failed" in refusal("stat", "--pre", "false", "touch", "ran") and not Path("ran").exists()
    said = refusal("stat", "-r5", "--post", "false", "true")
    assert "--post failed" in said and "task-clock" in said


def test_intervals_add_up_to_the_summary(counted):
    *intervals, summary = stat("-I", "10", "--summary", "-e", "faults", counted, "faults=3000", "burn=40", "faults=500")
    times = [float(row.before[0]) for row in intervals]
    assert len(times) >= 2 and times == sorted(times) and times[0] >= 0.01
    assert summary.before == ["summary"] and are_faults(summary.value, 3500)
    assert sum(int(row.value) for row in intervals if row.value.isdigit()) == int(summary.value)


def test_the_count_of_intervals_ends_only_the_counting_and_a_timeout_ends_the_command():
    # The command ends only when it has seen the last interval.
    command = "until [ $(grep -c ';cs' counts) = 3 ]; do sleep 0.01; done; sleep 0.05; exit 7"
    stat("-I", "10", "--interval-count", "3", "-e", "cs", "-o", "counts", "sh", "-c", command, status=7, timeout=30)
    with open("counts") as counts:
        assert len(rows(counts.read())) == 3
    [row] = stat("--timeout", "30", "-e", "duration_time", "sleep", "60", status=128 + signal.SIGTERM, timeout=30)
    assert int(row.value) >= 30e6


def test_a_delay_leaves_out_the_start(counted):
    start = time.monotonic()
    with started(STINT, "stat", "-x;", "-D", "500", "-e", "faults", counted, "faults=1000", "serve") as process:
        assert process.stdout.readline() == "ready\n"
        if time.monotonic() - start > 0.5:
            pytest.skip("this machine is too busy to start the workload within the delay")
        assert [process.stderr.readline() for _ in range(2)] == ["Events disabled\n", "Events enabled\n"]
        ask(process, "faults=3000")
        assert are_faults(rows(process.communicate()[1])[0].value, 3000)


class Control:
    """Our end of --control fifo:control,ack."""

    flags = ["--control", "fifo:control,ack"]

    def __init__(self):
        for name in ("control", "ack"):
            os.mkfifo(name)

    def __call__(self, command):
        with open("ack", "rb", buffering=0) as ack:
            Path("control").write_text(command + "\n")
            assert ack.read(5) == b"ack\n\0"


def test_only_what_happens_while_enabled_is_counted(counted):
    control = Control()
    events = "faults/name=both/u,faults/name=first/u"
    with started(STINT, "stat", "-x;", "-D", "-1", *control.flags, "-e", events, counted, "serve") as process:
        assert process.stdout.readline() == "ready\n"
        for command, pages in [("ping", 500), ("enable", 1000), ("disable first", 2000), ("disable", 4000)]:
            control(command)
            ask(process, f"faults={pages}")
        control("stop")
        assert process.wait(30) == 0
        both, first = rows(process.stderr.read())
    assert are_faults(both.value, 3000) and are_faults(first.value, 1000)


@pytest.mark.parametrize("flags", [["-p"], ["-t"], ["--per-thread", "-p"]])
def test_a_running_process_is_counted_until_it_ends(counted, flags):
    control = Control()
    with started(counted, "faults=5000", "burn=100", "serve") as server:
        assert server.stdout.readline() == "ready\n"
        events = ["-e", "faults,user_time,system_time"]
        with started(STINT, "stat", "-x;", *control.flags, *events, *flags, server.pid) as process:
            control("ping")
            ask(server, "faults=1000")
            ask(server, "burn=40")
            control("ping")
            server.stdin.close()
            server.wait(30)
            assert process.wait(30) == 0
            faults, user, system = rows(process.stderr.read())
    assert are_faults(faults.value, 1000)
    assert 20e6 <= int(user.value) + int(system.value) < 100e6
    assert faults.before == ([f"counted-{server.pid}"] if "--per-thread" in flags else [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_shows_the_counts_and_ends_the_command(counted, number):
    with started(STINT, "stat", "-x;", "-e", "faults", counted, "faults=1000", "serve") as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(number)
        assert process.wait(30) == -number
        assert are_faults(rows(process.stderr.read())[0].value, 1000)


def test_endless_runs_are_shown_one_by_one():
    with started(STINT, "stat", "-x;", "-r0", "-e", "faults", "true") as process:
        assert len(rows("".join(process.stderr.readline() for _ in range(3)))) == 3
        process.terminate()
        process.communicate(timeout=30)
        assert process.returncode == -signal.SIGTERM


def test_the_status_is_the_commands():
    stint("stat", "sh", "-c", "exit 3", status=3)
    assert "sh: Killed" in stint("stat", "sh", "-c", "kill -9 $$", status=137).stderr


def test_counts_go_to_a_file_or_a_descriptor():
    Path("out").write_text("old\n" * 100)
    for flags in ([], ["--append"]):
        assert stint("stat", "-x;", "-o", "out", *flags, "-e", "cs", "true").stderr == ""
    text = Path("out").read_text()
    assert text.startswith("# started on ") and "old" not in text and len(rows(text)) == 2
    result = run("sh", "-c", f"{STINT} stat -x';' --log-fd 3 -e cs true 3>&1")
    assert len(rows(result.stdout)) == 1 and result.stderr == ""


def test_a_run_that_cannot_start_leaves_the_earlier_output():
    Path("out").write_text("earlier")
    assert "cannot run ./missing" in refusal("stat", "-o", "out", "./missing")
    assert Path("out").read_text() == "earlier"


def test_counts_that_cannot_be_written_are_an_error():
    assert "No space left" in refusal("stat", "-j", "-o", "/dev/full", "true")


def test_a_program_called_record_can_be_counted(folder):
    Path("record").write_text("#!/bin/sh\necho ran")
    Path("record").chmod(0o755)
    assert stint("stat", "--", "record", env=dict(os.environ, PATH=str(folder))).stdout == "ran\n"


def test_jmh_finds_what_it_looks_for():
    assert "Performance counter stats" in stint(*"stat --log-fd 2 --detailed --detailed --detailed true".split()).stderr
    flags = "--log-fd 2 --field-separator , --event task-clock,mem:0x1001/8:w --interval-print 1000"
    clock, lacking = (line.split(",") for line in stint("stat", *flags.split(), "true").stderr.splitlines())
    assert float(clock[0]) > 0 and float(clock[1]) > 0 and clock[3].startswith("task-clock")
    assert lacking[1] == "<not supported>"


@pytest.mark.parametrize(
    "flags, words",
    [
        ("-A", "needs whole CPUs"),
        ("--per-socket", "--per-socket needs whole CPUs"),
        ("--per-thread", "needs -p"),
        ("-e cs/cpu=0/", "needs -a or -C"),
        ("-j -x,", "choose one"),
        ("--interval-count 2", "needs -I"),
        ("--table", "needs -r"),
        ("--append", "needs -o"),
        ("-D -1", "--control"),
        ("-D soon", "milliseconds"),
        ("-I -5", "-5"),
        ("--log-fd 99", "not open for writing"),
        ("-o missing/out", "missing/out"),
        ("-M nothing", "stint list metric"),
        ("-M cs_per_secnod", "Did you mean cs_per_second?"),
        ("-M ,", "the list of names is empty"),
        ("--for-each-cgroup ,", "the list of names is empty"),
        ("--td-level 2", "needs --topdown"),
        ("--per-cache", "--per-cache needs whole CPUs"),
        ("--per-cache=L9", "such as L2"),
        ("--cputype tiny", "no kind of core 'tiny'"),
        ("--pmu-filter nothing -e cs", "no PMU 'nothing'"),
        ("--for-each-cgroup a -p 1", "none of -G, -p"),
        ("--smi-cost", "--smi-cost is not supported"),
        ("record -r2", "one run"),
        ("-e cs report", "-e"),
    ],
)
def test_flags_that_cannot_be_obeyed_are_refused(flags, words):
    assert words in refusal("stat", *flags.split(), "touch", "ran") and not Path("ran").exists()
