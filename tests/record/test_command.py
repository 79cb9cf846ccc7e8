"""Recording a command: shares, exit status, plain users, and mistakes."""

import os
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest

from harness import AS_NOBODY, STINT, need_root, refusal, run, stint
from processes import ask, finish, serving, wait_until
from record.support import CLOCK, ROUND, Recording, by_symbol, need_paranoid_2, quiet_output


@pytest.mark.parametrize("user", ["root", "nobody"])
def test_a_25_75_split_is_found_within_3_points_by_every_reader(known, perf, user):
    if user == "nobody":
        need_paranoid_2()
    run(*(AS_NOBODY if user == "nobody" else []), STINT, "record", "-N", "-g", "--", known, "spin")
    for reader in (perf, STINT):
        report = quiet_output(reader, "report", "-f", "--stdio", "-g", "none", "--sort", "sym")
        shares = {name: float(share) for share, name in re.findall(r"^ +([\d.]+)% .*\[\.\] (\w+)", report, re.M)}
        assert shares["first"] == pytest.approx(25, abs=3) and shares["second"] == pytest.approx(75, abs=3)


def test_every_sample_of_threads_and_children_is_kept(subject, marks):
    said = stint("record", *marks, "sh", "-c", f"{subject} marks 70; {subject} crowd 5").stderr
    samples = Recording().samples()
    assert len(samples) == 75 and len({sample["tid"] for sample in samples}) == 6
    assert re.fullmatch(r"\[ stint record: Captured and wrote [\d.]+ MB perf.data \(75 samples\) ]\n", said)


@pytest.mark.parametrize("flag", ["--no-inherit", "--per-thread"])
def test_children_can_be_left_out(subject, marks, flag):
    stint("record", *marks, flag, "sh", "-c", f"{subject} marks 70; exec {subject} marks 5")
    assert len(Recording().samples()) == 5


def test_it_ends_as_the_command_did():
    assert stint("record", "-q", "sh", "-c", "exit 37", status=37).stderr == ""
    stint("record", "sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)
    assert Recording().features


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_completes_the_file_and_ends_the_command(subject, marks, number):
    with serving(STINT, "record", *marks, subject, "serve") as recorder:
        ask(recorder, "m")
        recorder.send_signal(number)
        wait_until(lambda: recorder.poll() is not None)
        finish(recorder, -number)
    samples = Recording().samples()
    assert len(samples) == 100 and Recording().features and not Path(f"/proc/{samples[0]['pid']}").exists()


def test_the_command_keeps_its_own_limits_signals_and_descriptors():
    probe = ["sh", "-c", "ulimit -Sn; ls /proc/self/fd; exec grep -E '^Sig(Blk|Ign)' /proc/self/status"]
    lowered = ["sh", "-c", 'ulimit -Sn 100 && exec "$@"', "-"]
    assert run(*lowered, STINT, "record", *probe).stdout == run(*lowered, *probe).stdout


@pytest.mark.parametrize("command, status", [("record", 0), ("stat record", 1)])
def test_messages_stay_out_of_the_file_when_standard_streams_are_closed(perf, command, status):
    """stat fails only in that it cannot show the counts."""
    probe = "test ! -e /proc/self/fd/1 && test ! -e /proc/self/fd/2"
    run("sh", "-c", 'exec "$@" <&- >&- 2>&-', "-", STINT, *command.split(), "-vv", "-e", "cs:u", "sh", "-c", probe,
        status=status)
    assert quiet_output(perf, "evlist").split() == ["cs:u"]


@pytest.mark.parametrize("command", ["record", "stat"])
def test_a_program_that_changes_user_gets_a_warning(folder, command):
    need_root()
    program = Path(shutil.copy("/bin/true", "elevated"))
    path = os.environ | {"PATH": f"/absent:{folder}:{os.environ['PATH']}"}
    assert "warning" not in run(*AS_NOBODY, STINT, command, "elevated", env=path).stderr
    program.chmod(0o4755)
    assert "elevated is set-user-ID" in run(*AS_NOBODY, STINT, command, "elevated", env=path).stderr
    assert "warning" not in stint(command, "./elevated").stderr


def test_a_plain_user_is_told_once_what_is_hidden(perf):
    need_paranoid_2()
    said = run(*AS_NOBODY, STINT, "record", "-g", "-e", "cpu-clock,page-faults", "true").stderr
    assert said.count("user space only") == 1 and "perf_event_paranoid" in said
    assert quiet_output(perf, "evlist", "-f").split() == ["cpu-clock:u", "page-faults:u"]
    said = run(*AS_NOBODY, STINT, "record", "-g", "-e", "cpu-clock:u", "true").stderr
    assert "user space only" not in said


@pytest.mark.parametrize("flags, cure", [("-e cpu-clock:k", "perf_event_paranoid=1"),
                                         ("--phys-data", "perf_event_paranoid=1"),
                                         ("--namespaces", "--namespaces needs CAP_PERFMON")])
def test_a_plain_user_is_told_what_would_allow_more(flags, cure):
    need_paranoid_2()
    assert cure in run(*AS_NOBODY, STINT, "record", *flags.split(), "true", status=1).stderr


def test_kernel_samples_get_names(perf):
    need_root()
    stint("record", "-N", "-e", "cpu-clock:k", "dd", "if=/dev/zero", "of=/dev/null", "bs=1k", "count=100000")
    functions = by_symbol(perf)
    assert functions.total() > 10 and functions["[unknown]"] < functions.total() / 10
    [kernel] = Recording().mappings("[kernel.kallsyms]_text")
    assert kernel.body[36:36 + kernel.body[32]] in Path("/sys/kernel/notes").read_bytes() and kernel.body[32] >= 16


def test_the_header_describes_the_run(subject, perf):
    stint("record", *CLOCK, "-k", "mono", subject, "busy", "1", "30")
    header = quiet_output(perf, "report", "--header", "-I", "--stdio")
    system = os.uname()
    for line in (f"hostname : {system.nodename}", f"os release : {system.release}", f"arch : {system.machine}",
                 f"nrcpus online : {os.sysconf('SC_NPROCESSORS_ONLN')}", "software = 1", "clockid: monotonic",
                 f"record -e cpu-clock -c 1000000 -k mono {subject} busy 1 30", "CPU 0: Core ID"):
        assert header.count(line) == 1, line
    times = [sample["time"] // 1000 for sample in Recording().samples()]
    for word, time in (("first", min(times)), ("last", max(times))):
        assert f"time of {word} sample : {time // 1000000}.{time % 1000000:06}" in header
    assert Recording().of(ROUND) and Path("perf.data").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("flags, size", [("-g", 64), ("-e mem:0x1000", 72), ("--call-graph dwarf", 96), ("-I", 104),
                                         ("--call-graph fp,9", 112)])
def test_the_attr_is_the_smallest_that_holds_its_fields(perf, flags, size):
    if os.uname().machine != "x86_64":
        pytest.skip("other machines sample registers with -g")
    stint("record", *flags.split(), "true")
    [event] = Recording().events
    assert len(event.attr) == struct.unpack_from("I", event.attr, 4)[0] == size
    assert f"size: {size}," in quiet_output(perf, "evlist", "-v")


def test_vv_prints_each_attr_and_open():
    said = stint("record", "-vv", "-e", "cpu-clock:u,page-faults:u", "true").stderr
    # The third is the dummy for mappings, whose ids go to the first event.
    assert said.count("perf_event_attr:") == 3
    assert len(re.findall(r"^sys_perf_event_open: pid \d+ .* = \d+$", said, re.M)) == 3 * len(Recording().events[1].ids)


@pytest.mark.parametrize("flags, words", [
    ("-F 99 -c 100", "not both"),
    ("-F 0", "from 1"),
    ("-F 2000000000 --strict-freq", "perf_event_max_sample_rate"),
    ("--call-graph dwraf", "Did you mean dwarf?"),
    ("--call-graph dwarf,70000", "65528"),
    ("--call-graph auto --overwrite", "auto does not work with --overwrite"),
    ("--kcore", "--kcore is not supported"),
    ("-j any_cal", "Did you mean any_call?"),
    ("-e cpu-clock -b", "branch records"),
    ("-k 2", "clock 2"),
    ("-D 30-20", "rising ranges"),
    ("-D 10-20,15-30", "rising ranges"),
    ("-m 0", "one page"),
    ("-m 2 --call-graph dwarf", "-m 16K or more"),
    ("--control fd:3", "3 is not open for reading"),
    ("--control fd:1", "1 is not open for reading"),
    ("--control fd:0,4", "4 is not open for writing"),
    ("--output=", "is empty"),
    ("--max-size 100", "100M"),
    ("--compression-level=23", "22"),
    ("--threads --overwrite", "does not work with"),
    ("--threads=cores", "no layout"),
    ("--threads=0/0:0/0", "CPU 0 to two threads"),
    ("--threads=1023/0", "no CPU of '1023'"),
    ("--threads=0/1023", "no CPU of '1023'"),
    ("--threads -o -", "directory"),
    ("--switch-output -o /dev/null", "device"),
    ("--all-user --all-kernel", "exclude each other"),
    ("-e duration_time", "stint stat"),
    ("-p 4194305", "no process 4194305"),
    ("--control fifo:absent", "mkfifo"),
    ("-o absent/perf.data", "absent/perf.data"),
])
def test_a_mistake_is_named_and_nothing_runs(flags, words):
    assert words in refusal("record", *flags.split(), "touch", "ran")
    assert not os.listdir()
