"""`stat` on whole CPUs and cgroups. The test VM has one socket of two cores."""

import re
from pathlib import Path

import pytest

from counting import counted_program, rows, started, stat  # noqa: F401
from harness import STINT, need, run, stint

pytestmark = pytest.mark.vm

#: A workload on CPU 1, with far more faults than the rest of the machine has meanwhile.
PAGES = 8000
PLACES = {
    "-A": [["CPU0"], ["CPU1"]],
    "--per-core": [["S0-D0-C0", "1"], ["S0-D0-C1", "1"]],
    "--per-die": [["S0-D0", "2"]],
    "--per-socket": [["S0", "2"]],
    "--per-node": [["N0", "2"]],
}


@pytest.fixture(name="busy")
def busy_command(counted):
    return ["taskset", "-c", "1", counted, f"faults={PAGES}"]


def test_counts_are_summed_by_place_live_and_from_a_file(busy):
    for flag, places in PLACES.items():
        counts = stat("record", "-a", flag, "-e", "faults", *busy)
        assert [row.before for row in counts] == places
        assert [int(row.value) >= PAGES for row in counts] == [False, True][-len(places):]
        assert stat("report") == counts
    each = stat("report", "-A")
    assert sum(int(row.value) for row in each) == int(counts[0].value)
    theirs = rows(run(need("perf"), "stat", "-x;", "report", "--per-core").stderr)
    assert theirs == stat("report", "--per-core")


def test_perfs_file_is_summed_as_perf_summed_it(busy):
    live = run(need("perf"), "stat", "record", "-o", "perf.data", "-a", "--per-core", "-e", "faults", *busy).stderr
    counts = [line.split() for line in live.splitlines() if line.startswith("S0")]
    assert len(counts) == 2 and [[*row.before, row.value, row.event] for row in stat("report")] == counts


def test_chosen_cpus_are_counted_alone(busy):
    assert int(stat("-C", "0", "-e", "faults", *busy)[0].value) < PAGES
    faults, user, system = stat("-C", "1", "-e", "faults,user_time,system_time", *busy, "burn=100")
    assert int(faults.value) >= PAGES and int(user.value) + int(system.value) >= 50e6


def test_no_command_means_the_whole_machine():
    text = stint("stat", "--timeout", "500").stderr
    assert "stats for 'system wide'" in text
    assert 1.8 < float(re.search(r"cpu-clock +# +(\S+) CPUs utilized", text)[1]) < 2.6


def test_every_thread_that_ran_is_shown(counted):
    with started(counted, "serve") as idle, started(counted, "burn=60000") as busy:
        assert idle.stdout.readline() == "ready\n"
        counts = stat("-a", "--per-thread", "-e", "task-clock", "sleep", "0.1")
    values = [int(row.running) for row in counts]
    assert values == sorted(values, reverse=True) and min(values) > 0
    assert [row.before[0] for row in counts if "counted" in row.before[0]] == [f"counted-{busy.pid}"]


def test_each_event_counts_its_own_cgroup(counted):
    for name in ("busy", "idle"):
        Path("/sys/fs/cgroup", name).mkdir()
    # Some kernels give children the perf_event controller only once the hierarchy has been configured.
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+pids")
    script = f"echo $$ >/sys/fs/cgroup/busy/cgroup.procs; exec {counted} faults={PAGES}"
    text = stint("stat", "-x;", "-e", "faults,faults", "-G", "idle,busy", "sh", "-c", script).stderr
    idle, busy = (line.split(";") for line in text.splitlines())
    assert idle[0] in ("0", "<not counted>") and idle[3] == "idle"
    assert int(busy[0]) >= PAGES and busy[3] == "busy"


def test_each_cgroup_gets_every_event_and_metric(counted):
    for name in ("each-busy", "each-idle"):
        Path("/sys/fs/cgroup", name).mkdir()
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+pids")
    script = f"echo $$ >/sys/fs/cgroup/each-busy/cgroup.procs; exec {counted} faults={PAGES}"
    flags = ["stat", "-a", "-x;", "-e", "cs", "-M", "page_faults_per_second", "--for-each-cgroup", "^each-"]
    lines = [line.split(";") for line in stint(*flags, "sh", "-c", script).stderr.splitlines()]
    assert [line[2:4] for line in lines] == [
        [event, name] for name in ("each-busy", "each-idle") for event in ("cs", "page-faults", "cpu-clock")]
    assert int(lines[1][0]) >= PAGES and float(lines[1][6]) > 0 and lines[4][6] == ""
    assert [line.split(";")[0] for line in stint(*flags, "--metric-only", "true").stderr.splitlines()] == [
        "cgroup", "each-busy", "each-idle"]
    theirs = run(need("perf7"), *flags, "true").stderr.splitlines()
    assert sorted(line.split(";")[2:4] for line in theirs) == sorted(line[2:4] for line in lines)


@pytest.mark.parametrize("flag", ["--per-cache", "--per-cache=L1", "--per-cluster"])
def test_caches_and_clusters_are_those_of_perf_7(flag):
    flags = ["-a", "--affinity", "-e", "cpu-clock", flag, "true"]
    ours = stat(*flags)
    assert all(float(row.value) > 0 for row in ours)
    theirs = rows(run(need("perf7"), "stat", "-x;", *flags).stderr)
    assert [row.before for row in ours] == [row.before for row in theirs]


def test_a_file_is_summed_by_cache_as_it_was_live():
    live = stat("record", "-a", "--per-cache=L1", "-e", "faults", "true")
    assert len(live) == 2 and stat("report", "--per-cache=L1") == live


def test_each_cpu_has_its_own_metrics_as_in_perf_7():
    flags = ["stat", "-a", "-A", "-x;", "--metric-only", "-M", "cs_per_second,page_faults_per_second", "true"]
    ours, theirs = ([line.split(";") for line in run(program, *flags).stderr.splitlines()]
                    for program in (STINT, need("perf7")))
    assert ours[0] == theirs[0] and [line[0] for line in ours[1:]] == ["CPU0", "CPU1"]
    assert all(float(value) >= 0 for line in ours[1:] for value in line[1:3])
