"""`stat record` and `stat report`."""

import random
import re
from pathlib import Path

import pytest

from counting import are_faults, counted_program, rows, started, stat  # noqa: F401
from harness import CASES, STINT, need, refusal, run, stint
from synthetic import Recording

EVENTS = "task-clock,{faults,cs},duration_time"


def essentials(counts):
    return [([word.strip() for word in row.before], row.value, row.unit, row.event, row.running) for row in counts]


@pytest.mark.parametrize(
    "name, values", [("stat-perf6", ["400.98", "48", "1039486514"]), ("stat-perf7", ["402.27", "49", "1042839682"])]
)
def test_perfs_files_give_their_known_counts(name, values):
    counts = stat("report", "-i", CASES / "formats" / f"{name}.data")
    assert [(row.event, row.value) for row in counts] == list(zip(["task-clock", "page-faults", "msr/tsc/"], values))


@pytest.mark.parametrize("flags", [[], ["-I", "10"]])
def test_a_report_shows_what_was_shown_live(counted, flags):
    live = stat("record", *flags, "-e", f"{EVENTS},mem:0x1001/8:w", counted, "faults=2000", "burn=30")
    assert live[-1].value == "<not supported>"
    assert stat("report") == live


# perf 7.2 shows a file's intervals as running totals.
@pytest.mark.parametrize("reader, flags", [("perf", []), ("perf7", []), ("perf", ["-I", "10"])])
def test_perf_reads_our_files(counted, reader, flags):
    live = stat("record", *flags, "-e", EVENTS, counted, "faults=2000", "burn=30")
    theirs = rows(run(need(reader), "stat", "-x;", "report").stderr)
    assert len(live) >= 4 and essentials(theirs) == essentials(live)


@pytest.mark.parametrize("flags", [[], ["-I", "10"]])
def test_we_read_perfs_files(counted, perf, flags):
    def counts(text):
        return [line.split("#")[0].split() for line in text.splitlines() if re.search("  (faults|cs)|msec", line)]

    command = ["stat", "record", "-o", "perf.data", *flags, "-e", "task-clock,{faults,cs}"]
    live = counts(run(perf, *command, counted, "faults=2000", "burn=30").stderr)
    assert len(live) >= 3 and counts(stint("stat", "report").stderr) == live


def test_counts_go_through_a_pipe(counted):
    result = run("sh", "-c", f"{STINT} stat record -o - -e faults {counted} faults=2000 | {STINT} stat report -x';'")
    [row] = rows(result.stderr)
    assert are_faults(row.value, 2000)


def test_threads_are_kept_apart_and_named(counted):
    with started(counted, "serve") as server:
        assert server.stdout.readline() == "ready\n"
        stint("stat", "record", "--per-thread", "-p", server.pid, "-e", "cs", "true")
    assert stat("report")[0].before == [f"counted-{server.pid}"]
    assert stat("report", "--aggr")[0].before == []
    assert "does not hold counts for each CPU" in refusal("stat", "report", "--per-core")


def test_a_file_is_summed_by_the_caches_that_it_describes():
    made = Recording()
    for cpu in range(4):
        made.add(76, made.pack("QII3Q", 1, cpu, 0, 10**cpu, 5, 5))
    made.add(77, made.words(1, 1000))
    # Each CPU is a core of socket 0.
    made.features[13] = made.pack("10I", 0, 0, 0, 0, 1, 0, 2, 0, 3, 0)
    made.attr = made.pack("IIQ", 1, 128, 2) + made.attr[16:]
    Path("perf.data").write_bytes(made.as_file())
    assert "describes no such cache" in refusal("stat", "report", "--per-cache")
    caches = [(1, "0"), (1, "1"), (1, "2"), (1, "3"), (3, "0,2"), (3, "1,3"), (2, "0-1"), (2, "2-3")]
    made.features[20] = made.pack("II", 1, len(caches)) + b"".join(
        made.pack("4I", level, 64, 8, 8) + b"".join(map(made.string, ("Data", "4K", cpus))) for level, cpus in caches)
    Path("perf.data").write_bytes(made.as_file())
    for flag, sums in {"--per-cache": {"L3-ID0": "101", "L3-ID1": "1010"},
                       "--per-cache=L2": {"L2-ID0": "11", "L2-ID2": "1100"}}.items():
        assert [(row.before, row.value) for row in stat("report", flag)] == [
            ([f"S0-D0-{cache}", "2"], value) for cache, value in sums.items()]
    assert "describes no such cache" in refusal("stat", "report", "--per-cache=L4")


def test_our_file_describes_the_caches_as_perfs_recordings_do(perf):
    stint("stat", "record", "-e", "cs", "-o", "ours", "true")
    run(perf, "record", "-e", "faults", "-N", "-B", "-o", "theirs", "true")
    headers = (run(perf, "report", "--header-only", "-I", "-i", path).stdout for path in ("ours", "theirs"))
    ours, theirs = (sorted(re.findall(r"^# +L\d .*", header, re.M)) for header in headers)
    if not theirs:
        pytest.skip("the kernel does not describe its caches")
    assert ours == theirs


def test_a_killed_counter_leaves_its_intervals(counted):
    with started(STINT, "stat", "record", "-x;", "-I", "10", "-e", "faults", counted, "serve") as process:
        live = rows("".join(process.stderr.readline() for _ in range(3)))
    assert essentials(stat("report")[:3]) == essentials(live)


def test_a_run_that_cannot_start_leaves_the_earlier_file():
    Path("perf.data").write_text("earlier")
    refusal("stat", "record", "./missing")
    assert [path.read_text() for path in Path().glob("perf.data*")] == ["earlier"]


def test_a_file_of_samples_is_refused():
    assert "holds no counts" in refusal("stat", "report", "-i", CASES / "tracepoints" / "sched.data")


def test_a_damaged_file_never_crashes():
    whole = (CASES / "formats" / "stat-perf6.data").read_bytes()
    chance = random.Random(1)
    for _ in range(60):
        damaged = bytearray(whole)
        for _ in range(4):
            damaged[chance.randrange(1100)] = chance.choice([0, 1, 0x7F, 0xFF])
        Path("perf.data").write_bytes(damaged)
        flags = chance.choice([[], ["--per-thread"], ["--per-core"], ["-j", "--metric-only"]])
        assert stint("stat", "report", *flags, status=None).returncode in (0, 1, 2)
