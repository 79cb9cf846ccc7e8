"""The command lines of the clients that record with perf or read through it, and what each takes from the answers."""

import os
import re
import signal
import subprocess
from collections import Counter

import pytest

from clients.text import assert_25_75, assert_counts_25_75, samples, weights, with_branches
from harness import PROGRAMS, need_root, run
from processes import finish, read_line, started, wait_until, with_tracefs
from reading import saved
from record.support import Recording

SAMPLE_CPU, SAMPLE_USER_STACK = 1 << 7, 1 << 13
SWITCH = (14, 15)
FLAMEGRAPH = "record -F 997 --call-graph dwarf,64000 -g"
HOTSPOT = "record -o out.data --call-graph dwarf,8192 --event cpu-clock --aio -z --sample-cpu --mmap-pages 16M"
OFF_CPU = "--switch-events --event sched:sched_switch"


@pytest.fixture(scope="module")
def without_frame_pointers(session_folder):
    program = session_folder / "frameless"
    run("gcc", "-O1", "-g", "-fomit-frame-pointer", "-fno-inline", "-pthread", "-o", program, PROGRAMS / "known.c")
    return program


@pytest.fixture
def busy():
    """Two processes that run until they are told to stop."""
    with started("yes", stdout=subprocess.DEVNULL) as one, started("yes", stdout=subprocess.DEVNULL) as other:
        yield one.pid, other.pid


def has_samples(path, *pids):
    return os.path.exists(path) and set(pids) <= {sample["pid"] for sample in Recording(path).samples()}


@pytest.mark.parametrize("compression, inlines", [("", ""), ("-z=3", "--no-inline")])
def test_cargo_flamegraph_gets_dwarf_stacks_despite_a_later_g(as_perf, without_frame_pointers, compression, inlines):
    as_perf("--help")
    as_perf(f"{FLAMEGRAPH} {compression} -o perf.data", without_frame_pointers, "spin")
    assert ("COMPRESSED" in as_perf("report --stats").stdout) == bool(compression)
    found = samples(as_perf(f"script --force {inlines} -i perf.data").stdout)
    assert_25_75(weights(found, "first"), weights(found, "second"))
    assert weights(found, "main") >= weights(found, "first") + weights(found, "second")
    assert bool(weights(found, "burn")) == (not inlines)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_cargo_flamegraph_attaches_and_takes_death_by_its_signal_for_success(as_perf, link, busy, ending):
    with started(link, *FLAMEGRAPH.split(), "-o", "perf.data", "-p", "{},{}".format(*busy)) as recorder:
        wait_until(lambda: has_samples("perf.data", *busy))
        recorder.send_signal(ending)
        finish(recorder, -ending)
    assert {int(header["tid"]) for header, _ in samples(as_perf("script --force -i perf.data").stdout)} == set(busy)


def test_hotspot_finds_what_it_probes_for(as_perf):
    usage, options = as_perf("record --help").stdout, as_perf("version --build-options").stdout
    assert "--switch-events" in usage and "--sample-cpu" in usage
    assert "zstd: [ on  ]" in options and "libtraceevent: [ on  ]" in options
    # It then leaves --aio out, which would change nothing.
    assert "aio: [ OFF ]" in options


def test_hotspot_records_a_program_with_its_waits(as_perf, link, known):
    need_root()
    run(*with_tracefs(), link, *HOTSPOT.split(), *OFF_CPU.split(), "--compression-level=5", known, "late")
    assert re.search(r"COMPRESSED2? events", as_perf("report --stats -i out.data").stdout)
    as_perf("repair -i out.data -o plain.data")
    recording = Recording("plain.data")
    for event in recording.events[:2]:
        assert event.sample_type & SAMPLE_CPU and event.sample_type & SAMPLE_USER_STACK
    assert sum(len(recording.of(kind)) for kind in SWITCH) >= 2
    text = as_perf("script -i out.data").stdout
    assert re.search(r"sched:sched_switch: .*prev_state=S.*\n(\t.*\n)*\t.* main\+", text) and " second+" in text


def test_hotspot_starts_late_and_stops_through_two_fifos(as_perf, link, busy):
    need_root()
    for name in ("control", "ack"):
        os.mkfifo(name)
    line = f"{HOTSPOT} -D -1 --control fifo:control,ack --pid {busy[0]}"
    with open("control", "r+b", 0) as control, open("ack", "r+b", 0) as ack, started(link, *line.split()) as recorder:
        control.write(b"enable\n")
        assert read_line(ack) == "ack\n"
        wait_until(lambda: as_perf("script -G -F tid -i out.data", status=None).stdout)
        control.write(b"stop\n")
        finish(recorder)
    assert set(as_perf("script -G -F tid -i out.data").stdout.split()) == {str(busy[0])}


@pytest.mark.vm
def test_hotspot_records_the_whole_machine(as_perf, link):
    # Emulation needs a slower clock. -F would thin out the switches too, as it does in perf.
    flags = HOTSPOT.replace("cpu-clock", "cpu-clock/freq=99,name=cpu-clock/").split()
    run(*with_tracefs(), link, *flags, *OFF_CPU.split(), "--all-cpus", "sleep", "0.3")
    text = as_perf("script -G -F comm,cpu,event -i out.data").stdout
    assert re.search(r"sleep +\[\d+\] +sched:sched_switch:", text) and re.search(r"swapper +\[\d+\] +cpu-clock:", text)


def test_perf2bolt_gets_ids_addresses_mappings_and_tasks(as_perf, known):
    as_perf("record -e cpu-clock -c 1000000 -o bolt.data sh -c", f"{known} late; true")

    def ask(line, **options):
        return as_perf(f"{line} -f -i bolt.data", **options)

    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", known).stdout)[1]
    assert f"{build_id} {known}" in ask("buildid-list").stdout.splitlines()
    mapping = rf"PERF_RECORD_MMAP2 (\d+)/\1: \[0x(\w+)\(0x(\w+)\) @ (?:0x\w+|0) [^]]*\]: r-xp {known}$"
    pid, start, length = re.search(mapping, ask("script --show-mmap-events --no-itrace").stdout, re.M).groups()
    rows = [line.split() for line in ask("script -F pid,event,ip").stdout.splitlines()]
    assert {row[1] for row in rows} in ({"cpu-clock:"}, {"cpu-clock:u:"})
    inside = [owner for owner, _, address in rows if 0 <= int(address, 16) - int(start, 16) < int(length, 16)]
    assert len(inside) > 20 and set(inside) == {pid}
    tasks = ask("script --show-task-events --no-itrace").stdout
    assert f"PERF_RECORD_COMM exec: known:{pid}/{pid}\n" in tasks
    assert re.search(rf"PERF_RECORD_FORK\({pid}:{pid}\):\((\d+):\1\)\n", tasks)
    result = ask("script -F pid,event,addr,ip", status=None)
    assert result.returncode and re.search(
        r"Samples for '.*' event do not have ADDR attribute set\. Cannot print 'addr' field\.", result.stderr)


def test_perf2bolt_gets_branches(as_perf):
    saved(with_branches("/nowhere/program", 0x401200, 0x401100))
    rows = [line.split() for line in as_perf("script -F pid,ip,brstack -f -i perf.data").stdout.splitlines()]
    assert [row[:2] for row in rows] == [["100", "401100"], ["200", "401100"]]
    assert [entry.split("/")[:3] for entry in rows[0][2:]] == [["0x401200", "0x401100", flag] for flag in "MP"]


def test_llvm_profgen_gets_the_mappings_and_branches_of_its_processes(as_perf):
    saved(with_branches("/nowhere/program", 0x401200, 0x401100))
    mapping = r"PERF_RECORD_MMAP2 (\d+)/\d+: \[0x401000\(0x1000\) @ 0x1000 .*\]: [-a-z]+ /nowhere/program$"
    text = as_perf("script --show-mmap-events -F comm,pid -i perf.data").stdout
    assert re.findall(mapping, text, re.M) == ["100", "200"]
    text = as_perf("script --show-mmap-events -F ip,brstack -i perf.data --pid 200,300").stdout
    assert "200" in re.findall(mapping, text, re.M)
    assert len(re.findall(r"^ +401100 +0x401200/0x401100/M/\S* +0x401200/0x401100/P/", text, re.M)) == 1


def test_jmh_perfasm_probes_through_a_pipe(as_perf):
    result = as_perf("record -q --event cpu-clock -o - echo 1", text=False)
    assert result.stdout.startswith(b"PERFILE2\x10\0") and result.stderr == b"1\n"
    assert as_perf("record -q --event no-such-event -o - echo 1", status=None).returncode


def test_jmh_perfasm_gets_a_line_a_sample(as_perf, known):
    as_perf("record --freq 1000 --event cpu-clock --output jmh.data", known, "spin")
    lines = as_perf("script --fields time,event,ip,sym,dso --input jmh.data").stdout.splitlines()
    rows = [re.fullmatch(r" *\d+\.\d+: +cpu-clock(?::u)?: +[0-9a-f]+ (.+) \((.+)\)", line) for line in lines]
    assert_counts_25_75(row[1] for row in rows)
    assert Counter(row[2] for row in rows).most_common(1)[0][0] == str(known)
