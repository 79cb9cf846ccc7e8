"""`inject -s`, and the flags that put build ids into mappings."""

import re
from pathlib import Path

import pytest

from binary.kit import BASE, OTHER_SOURCE, Recording, build, build_id, functions, names
from harness import need, refusal, run, stint
from scheduling import SCHEDULER, Traced
from synthetic import CALLCHAIN, CPU, IDENTIFIER, IP, PERIOD, RAW, TID, TIME

SLEEP, SWITCH, EXIT, OTHER = "sched:sched_stat_sleep", "sched:sched_switch", "sched:sched_process_exit", "irq:other"
TRACEPOINTS = {SLEEP: "char comm,int pid,long delay", SWITCH: SCHEDULER[SWITCH], EXIT: "int pid", OTHER: "int pid"}


def sleepers():
    plan = Traced(TRACEPOINTS, fields=IDENTIFIER | IP | TID | TIME | CPU | PERIOD | RAW | CALLCHAIN)
    # perf goes by the events' names.
    plan.features[12] = plan.pack("II", len(TRACEPOINTS), 128) + b"".join(
        plan.pack("IIQ", 2, 128, number) + plan.attr[16:] + plan.pack("I", 1) + plan.string(name) + plan.words(number)
        for number, name in enumerate(TRACEPOINTS, 1))

    def switch(ms, tid, place):
        plan.fire(SWITCH, ms, 0, tid, b"sleeper", tid, 120, 1, b"idle", 0, 120, chain=[place])

    def wake(ms, tid, delay):
        plan.fire(SLEEP, ms, 1, 5, b"sleeper", tid, delay, chain=[0xEE], period=delay)

    # Another CPU's ring comes first.
    wake(3, 10, 2000)
    switch(1, 10, 0xA1)
    switch(2, 11, 0xB1)
    plan.round()
    switch(4, 10, 0xA2)
    wake(5, 11, 3000)
    wake(6, 12, 1)
    plan.fire(OTHER, 6.5, 1, 5, 5, chain=[0xCC])
    plan.round()
    plan.fire(EXIT, 7, 1, 11, 11)
    wake(8, 11, 1)
    wake(9, 10, 5000)
    return plan.save(Path("perf.data"))


def samples(path):
    return stint("script", "-i", path, "-F", "tid,time,period,ip").stdout.split()


def test_each_sleep_gets_the_stack_of_its_threads_last_switch_as_in_perf():
    assert "4 samples" in stint("inject", "-s", "-i", sleepers(), "-o", "ours").stderr
    assert samples("ours") == "10 0.003000: 2000 a1 11 0.005000: 3000 b1 5 0.006500: 1 cc 10 0.009000: 5000 a2".split()
    stint("inject", "-s", "-o", "piped", input=stint("inject", "-i", "perf.data", text=False).stdout, text=False)
    run(need("perf7"), "inject", "-s", "-i", "perf.data", "-o", "theirs")
    assert samples("ours") == samples("theirs") == samples("piped")
    assert run("perf7", "script", "-i", "ours").stdout == run("perf7", "script", "-i", "theirs").stdout


def test_a_recording_without_statistics_is_refused():
    plan = Traced({SWITCH: SCHEDULER[SWITCH]})
    plan.fire(SWITCH, 1, 0, 10, b"sleeper", 10, 120, 1, b"idle", 0, 120)
    assert "no sched:sched_stat_" in refusal("inject", "-s", "-i", plan.save(Path("in")), "-o", "out")
    assert not Path("out").exists()


def used_and_unused():
    used, unused = build("used"), build("unused", source=OTHER_SOURCE)
    recording = Recording().map(used, length=1 << 20).map(unused, start=BASE + (1 << 24))
    recording.sample(BASE + functions(used)["main"][0]).write()
    return used, unused


def mappings(path):
    return re.findall(r"<(\w*)>\]: \S+ (\S+)", stint("script", "-i", path, "--show-mmap-events").stdout)


@pytest.mark.parametrize("flag, count", [("-B", 1), ("--mmap2-buildid-all", 2)])
def test_mappings_get_their_build_ids_as_in_perf(flag, count):
    files = used_and_unused()
    stint("inject", flag, "-i", "perf.data", "-o", "ours")
    assert mappings("ours") == [(build_id(path), str(path)) for path in files[:count]]
    assert stint("script", "-i", "ours", "--show-mmap-events").stdout.count("MMAP") == count
    assert names("-i", "ours") == ["main"]
    run(need("perf7"), "inject", flag, "-i", "perf.data", "-o", "theirs")
    assert [path for _, path in mappings("theirs")] == [path for _, path in mappings("ours")]
    assert f"<{build_id(files[0])}>" in run("perf7", "script", "-i", "ours", "--show-mmap-events").stdout


def test_a_known_build_id_stands_for_a_file_that_is_gone():
    used, unused = used_and_unused()
    known = f"{'12' * 10} {used}"
    Path("list").write_text(f"{known}\r\n\n{'34' * 10}  {unused}\n{' ' * 41}/without/id\n")
    run(need("perf7"), "inject", "-b", f"--known-build-ids={known}", "-i", "perf.data", "-o", "theirs")
    used.unlink()
    for given in known, "file://list":
        stint("inject", "-b", "--known-build-ids", given, "-i", "perf.data", "-o", "ours")
        assert stint("buildid-list", "-i", "ours").stdout.split() == known.split()
    assert stint("buildid-list", "-i", "theirs").stdout.split() == known.split()
    assert "not a build id and a path" in refusal("inject", "-b", "--known-build-ids", "xyz /a")
    assert "Add -b" in refusal("inject", "--known-build-ids", known)
