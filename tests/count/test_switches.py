"""Events that happen only in the kernel, for a user who may not count there."""

from pathlib import Path

import pytest

from counting import ask, counted_program, rows, started  # noqa: F401
from harness import STINT, run
from processes import with_mount, with_tracefs
from two_cores import PLAIN_USER, count_region_program, mover_program  # noqa: F401

pytestmark = pytest.mark.skipif(
    Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2", reason="needs perf_event_paranoid 2"
)
STAT = [*PLAIN_USER, STINT, "stat"]
#: A busy machine may preempt a task this often between two readings of its count.
SLACK = 30


def values(text):
    return [row.value for row in rows(text)]


@pytest.mark.parametrize("flags", ["-e cs,migrations", "-e {cs:u,migrations:u}", "-e cs,migrations -r2"])
def test_switches_are_those_of_the_kernels_own_account(mover, flags):
    result = run(*STAT, "-x;", *flags.split(), mover, "naps=200", "thread=300", "moves=40", "usage")
    truths = [int(line) for line in result.stdout.split()]
    switches, migrations = (int(line.split(";")[0]) for line in result.stderr.splitlines())
    assert switches >= 540 and abs(switches - sum(truths) / len(truths)) < SLACK
    assert 40 <= migrations <= 43


def test_intervals_and_their_file_add_up_and_an_orphan_counts(mover):
    live = run(*STAT, "record", "-x;", "-I", "10", "-e", "cs", mover, "orphan=500").stderr
    assert values(run(*STAT, "report", "-x;").stderr) == values(live)
    assert 500 <= sum(int(value) for value in values(live) if value.isdigit()) < 1000


def test_without_inheritance_other_threads_are_left_out(mover):
    [switches] = values(run(*STAT, "-x;", "-i", "-e", "cs", mover, "naps=100", "thread=500").stderr)
    assert 100 <= int(switches) < 500


def test_each_attached_thread_has_its_own_counts(mover):
    with started(*PLAIN_USER, mover, "serve") as one, started(*PLAIN_USER, mover, "serve") as other:
        assert one.stdout.readline() == other.stdout.readline() == "ready\n"
        with started(*STAT, "-x;", "--per-thread", "-e", "cs,migrations", "-p", f"{one.pid},{other.pid}", "sh", "-c",
                     "echo; cat") as counting:
            counting.stdout.readline()
            ask(one, "thread=400")
            ask(other, "moves=50")
            counts = {(row.before[0], row.event): int(row.value) for row in rows(counting.communicate()[1])}
    assert 400 <= counts[f"mover-{one.pid}", "cs:u"] < 800 and 50 <= counts[f"mover-{other.pid}", "cs:u"] < 200
    assert (counts[f"mover-{one.pid}", "migrations:u"], counts[f"mover-{other.pid}", "migrations:u"]) == (0, 50)


def test_a_ring_that_overflows_gives_no_false_count(mover):
    result = run(*STAT, "-x;", "-e", "cs,migrations", mover, "stop", "naps=6000", "go", "usage")
    switches, migrations = values(result.stderr)
    assert migrations == "<not counted>"
    assert switches == "<not counted>" or abs(int(switches) - int(result.stdout)) < SLACK


def test_what_cannot_be_seen_is_not_shown_as_nothing():
    assert values(run(*STAT, "-x;", "-e", "cgroup-switches,faults", "true").stderr)[0] == "<not supported>"
    for event in ("cs", "migrations", "{cpu-clock,cgroup-switches}"):
        assert "happens only in the kernel" in run(*PLAIN_USER, STINT, "record", "-e", event, "true", status=1).stderr


@pytest.mark.plain
def test_the_library_counts_the_switches_of_its_region_alone(count_region):
    counts = count_region("cs,migrations", before=PLAIN_USER)
    assert 550 <= counts["cs:u"][0] < 1100 and counts["migrations:u"][0] == 2


def test_of_the_tracepoints_only_those_that_fire_in_user_space_are_counted(counted, folder):
    """A copy of their ids stands for a tracefs that this user may read."""
    names = ["sched/sched_process_exit", "syscalls/sys_enter_close"]
    for name in names:
        (folder / "events" / name).mkdir(parents=True)
        number = run(*with_tracefs(), "cat", f"/sys/kernel/tracing/events/{name}/id").stdout
        (folder / "events" / name / "id").write_text(number)
    readable = with_mount("--bind", str(folder), "/sys/kernel/tracing")
    result = run(*readable, *STAT, "-x;", "-e", ",".join(names).replace("/", ":"), counted, "closes=50")
    exits, closes = values(result.stderr)
    assert exits == "<not supported>" and int(closes) > 50
