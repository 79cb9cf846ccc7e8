"""`stint sched`, on schedules whose every time is planted, and beside perf 7.2."""

import json
import re
from pathlib import Path

import pytest

from harness import AS_NOBODY, CASES, STINT, need, need_root, refusal, run, stint
from scheduling import MS, SCHEDULER, WAKING, Schedule, random_schedule
from synthetic import CALLCHAIN, CPU, IDENTIFIER, IP, PERIOD, RAW, TID, TIME

FIELDS = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | RAW
OURS = CASES / "tracepoints" / "sched-stint.data"


def sched(plan, *arguments, **options):
    path = plan if isinstance(plan, Path) else plan.save(Path("perf.data"))
    return stint("sched", *arguments, "-i", path, **options)


def rows(plan, kind, *arguments):
    found = map(json.loads, sched(plan, *arguments, "--json").stdout.splitlines())
    return [row for row in found if row["row"] == kind]


def in_ms(row, *keys):
    return tuple(None if row[f"{key}_ns"] is None else row[f"{key}_ns"] / MS for key in keys)


def delays(plan, tid):
    return [in_ms(row, "delay")[0] for row in rows(plan, "switch", "timehist", "-t", tid)]


def two_threads(tracepoints=SCHEDULER, waking="waking", **options):
    """`short` waits 3 ms after a wakeup, and 8 ms after it is preempted. `long` waits 7 ms, 2 of them on CPU 0."""
    plan = Schedule({10: "short", 11: ("long", 10)}, tracepoints, **options)
    plan.switch(1000, 0, 0, "R", 0)
    plan.wake(1001, 0, 10, 1, waking)
    plan.switch(1004, 1, 0, "R", 10)
    plan.wake(1017, 0, 11, 0, waking)
    plan.migrate(1019, 0, 11, 0, 1)
    plan.ran(1023, 1, 10, 19.5)
    plan.switch(1024, 1, 10, "R+", 11)
    plan.switch(1032, 1, 11, "D", 10)
    plan.switch(1036, 1, 10, "S", 0)
    return plan


WITH_WAKEUP = {name.replace("waking", "wakeup"): fields for name, fields in SCHEDULER.items()}


@pytest.mark.parametrize("options", [{}, {"order": ">"}, {"tracepoints": WITH_WAKEUP, "waking": "wakeup"}])
def test_latency_has_the_planted_delays(options):
    long, short = rows(two_threads(**options), "task", "latency")
    keys = ("runtime", "avg_delay", "max_delay", "max_start", "max_end")
    assert (long["comm"], long["count"], *in_ms(long, *keys)) == ("long", 1, 0, 7, 7, 1017, 1024)
    assert (short["tid"], short["count"], *in_ms(short, *keys)) == (10, 2, 19.5, 5.5, 8, 1024, 1032)


def test_timehist_has_the_planted_times_and_null_for_the_unknown():
    found = [(row["tid"], row["state"], *in_ms(row, "wait", "delay", "pre_migration", "run"))
             for row in rows(two_threads(), "switch", "timehist", "-p", "10")]
    assert found == [(10, "R", None, 3, 0, 20), (11, "D", None, 7, 2, 8), (10, "S", 8, 8, 0, 4)]


def test_a_span_of_time_cuts_runs_but_not_the_waits_before_them():
    found = rows(two_threads(), "switch", "timehist", "--time", "1.030,1.033", "-C", "1")
    assert [in_ms(row, "time", "delay", "run") for row in found] == [(1032, 7, 2), (1033, 8, 1)]


def test_latency_on_one_cpu_counts_only_what_ran_there():
    assert [rows(two_threads(), "total", "latency", "-C", cpu)[0]["count"] for cpu in "01"] == [0, 3]


def test_a_wakeup_that_is_recorded_in_both_ways_is_one():
    plan = two_threads({**SCHEDULER, "sched:sched_wakeup": WAKING})
    plan.wake(1040, 0, 10, 1)
    plan.wake(1041, 0, 10, 1, "wakeup")
    assert len(rows(plan, "wakeup", "timehist", "-w")) == 3


def test_a_delay_from_before_the_recording_is_not_averaged_in_as_zero():
    plan = Schedule({10: "early"})
    plan.switch(1000, 0, 0, "R", 10)
    plan.switch(1001, 0, 10, "R", 0)
    plan.switch(1007, 0, 0, "R", 10)
    (task,) = rows(plan, "task", "latency")
    assert (task["count"], *in_ms(task, "avg_delay")) == (2, 6)


def test_latency_has_null_for_what_was_never_measured():
    plan = Schedule({10: "early"}, {name: fields for name, fields in SCHEDULER.items() if "runtime" not in name})
    plan.switch(1000, 0, 0, "R", 10)
    (task,), (total,) = rows(plan, "task", "latency"), rows(plan, "total", "latency")
    assert in_ms(task, "runtime", "avg_delay", "max_delay") + in_ms(total, "runtime") == (None,) * 4
    result = sched(plan, "latency")
    assert "|      0.000 ms |        1 | avg:   0.000 ms | max:   0.000 ms |" in result.stdout
    assert "runtimes are not known" in result.stderr


def test_a_file_that_was_cut_short_is_said_to_lack_its_formats():
    Path("perf.data").write_bytes(OURS.read_bytes()[:100_000])
    assert "at the end of a file that was not cut short" in refusal("sched", "latency")


def test_the_summary_keeps_threads_that_exit_and_tells_two_lives_of_a_tid_apart():
    plan = Schedule({10: "parent"})
    plan.switch(999, 0, 0, "R", 0)
    for start, name in ((1000, "first"), (1100, "second")):
        plan.fork(20, 20, 10, start * MS)
        plan.name(20, name, ms=start + 0.5)
        plan.switch(start + 1, 0, 0, "R", 20)
        plan.exit(20, (start + 5) * MS)
        plan.fire("sched:sched_switch", start + 1 + start / 100, 0, -1, b"x", 20, 120, 32, b"swapper", 0, 120)
    found = [(row["comm"], row["tid"], row["parent"], *in_ms(row, "run"))
             for row in rows(plan, "runs", "timehist", "-s")]
    assert found == [("first", 20, 10, 10), ("second", 20, 10, 11)]


def test_idle_time_is_counted_from_end_to_end_and_a_busy_cpu_is_not_called_idle():
    plan = two_threads(cpus=4)
    plan.running[2] = 12
    plan.ran(1037, 2, 12, 4)
    assert [in_ms(row, "idle")[0] for row in rows(plan, "cpu", "timehist", "-s")] == [36, 4, 0, 36]
    assert [row["migrations"] for row in rows(plan, "runs", "timehist", "-s")] == [0, 1]
    assert in_ms(rows(plan, "waits", "timehist", "-s", "--state")[0], "preempt", "delay") == (8, 11)


def test_lost_events_are_stated_and_never_become_a_delay():
    plan = two_threads()
    plan.wake(1040, 0, 10, 1)
    plan.lose(1900, 1, 500)
    plan.switch(1901, 1, 0, "R", 10)
    plan.switch(1902, 1, 10, "R", 11)
    plan.switch(1904, 1, 11, "S", 10)
    plan.switch(1905, 1, 10, "S", 0)
    assert delays(plan, 10) == [3, 8, None, 2]
    assert max(in_ms(row, "max_delay") for row in rows(plan, "task", "latency")) == (8,)
    assert "1.900000 lost 500 events on cpu 1\n" in sched(plan, "timehist").stdout
    for command in (["latency"], ["map"], ["timehist", "-s"]):
        result = sched(plan, *command)
        assert "lost events (500 out of 514, in 1 chunks)" in result.stdout and "500" in result.stderr


@pytest.mark.parametrize("loses", [False, True])
@pytest.mark.parametrize("hops", [[0], [2, 0]])
def test_a_thread_pulled_from_a_cpu_that_tells_of_its_loss_only_later_has_no_delay(loses, hops):
    plan = two_threads(cpus=3)
    plan.switch(1039, 1, 0, "R", 11)
    plan.wake(1040, 0, 10, 1)
    plan.ran(1041, 0, 0, 1)
    for step, (origin, cpu) in enumerate(zip([1, *hops], hops)):
        plan.migrate(1500 + step, cpu, 10, origin, cpu)
    plan.switch(1540, 0, 0, "R", 10)
    plan.switch(1541, 0, 10, "S", 0)
    for _ in range(3):
        plan.round()
    if loses:
        plan.lose(1900, 1, 500)
    plan.ran(1901, 1, 11, 1)
    assert delays(plan, 10) == [3, 8, None if loses else 500]


def test_switches_that_do_not_follow_one_another_give_no_times_and_a_warning():
    plan = two_threads()
    plan.wake(1040, 0, 10, 1)
    plan.switch(1800, 1, 11, "S", 10)
    plan.switch(1801, 1, 10, "S", 0)
    assert delays(plan, 10) == [3, 8, None]
    assert in_ms(rows(plan, "switch", "timehist", "-t", 11)[-1], "run") == (None,)
    assert "events are missing before 1 switch," in sched(plan, "latency").stderr


def test_in_a_namespace_of_pids_threads_are_named_by_the_tracepoints():
    plan = Schedule({7: "inner seven"})
    plan.fire("sched:sched_switch", 1000, 0, 0, b"outer seven", 7, 120, 1, b"inner seven", 5007, 120)
    plan.fire("sched:sched_switch", 1001, 0, 7, b"inner seven", 5007, 120, 1, b"swapper", 0, 120)
    assert [(row["tid"], row["comm"]) for row in rows(plan, "switch", "timehist")] == [
        (7, "outer seven"), (5007, "inner seven")]


def test_stacks_are_shown_without_the_scheduler_and_blamed_for_idle_time():
    plan = Schedule({10: "reader"}, fields=FIELDS | CALLCHAIN)
    names = ["__schedule", "schedule", "pipe_read", "vfs_read", "ksys_read"]
    chain = [0xFFFF0000 + 0x100 * at for at in range(len(names))]
    for name, start in zip(names, chain):
        plan.function(name, start)
    for start in (1000, 1010):
        plan.switch(start, 0, 10, "S", 0, chain=[address + 8 for address in chain])
        plan.switch(start + 4, 0, 0, "R", 10)
    assert sched(plan, "timehist", "--max-stack", "2").stdout.count("    pipe_read <- vfs_read\n") == 2
    assert "pipe_read" not in sched(plan, "timehist", "--no-call-graph").stdout
    (cause,) = rows(plan, "idle_stack", "timehist", "-Is")
    assert (*in_ms(cause, "idle"), [frame["function"] for frame in cause["stack"]]) == (8, names[2:])


def test_the_map_gives_each_of_hundreds_of_threads_its_own_letters():
    plan = Schedule({tid: f"job{tid}" for tid in range(1, 400)})
    for tid in range(1, 400):
        plan.switch(1000 + tid, 1, tid - 1, "R", tid)
    assert len(set(re.findall(r"secs (\w+) =>", sched(plan, "map").stdout))) == 399


@pytest.mark.parametrize("command", ["latency", "map", "timehist -Swn"])
def test_a_name_cannot_command_the_terminal(command):
    plan = two_threads()
    plan.name(10, b"\x1b[2J\n\xff", ms=1)
    text = sched(plan, *command.split()).stdout
    assert "\x1b" not in text and r"\x1b[2J\x0a" in text
    assert rows(plan, "switch" if command != "latency" else "task", *command.split())


def test_a_cpu_that_cannot_be_is_damage():
    plan = two_threads()
    plan.switch(1040, 2**30, 0, "R", 10)
    plan.migrate(1041, 0, 10, -5, 2**30)
    result = sched(plan, "timehist", "-SMV")
    assert "left out 2 samples" in result.stderr and "(x 2)" in result.stdout


def test_what_cannot_be_answered_is_refused_with_the_cure():
    assert "no sched:sched_switch events. Record with `stint sched record`" in refusal(
        "sched", "latency", "-i", CASES / "abi" / "plain.data")
    Schedule({}, {"sched:sched_switch": "int prev_pid"}).save(Path("perf.data"))
    assert "has no field prev_comm" in refusal("sched", "map")
    two_threads(fields=FIELDS & ~CPU).save(Path("perf.data"))
    assert "lack their CPU" in refusal("sched", "timehist")
    assert "Use avg, max" in refusal("sched", "latency", "-s", "worst")
    assert "sched replay is not supported" in refusal("sched", "replay")
    assert "Name its file with -o" in refusal("sched", "-i", "x", "record", "true")


def test_flags_may_come_before_a_command_of_three_letters():
    assert stint("sched", "-i", OURS, "lat").stdout == sched(OURS, "latency").stdout
    assert stint("sched", "-i", OURS, "script").stdout == stint("script", "-i", OURS).stdout


@pytest.mark.parallel
def test_the_answer_is_the_same_on_any_number_of_workers():
    path = random_schedule(1, steps=40_000, cpus=8, threads=40).save(Path("perf.data"))
    (text,) = {sched(path, "timehist", "-SwM", "--workers", count).stdout for count in (1, 2, 5)}
    times = [float(time) for time in re.findall(r"^ +(\d+\.\d{6}) ", text, re.M)]
    assert len(times) > 10_000 and times == sorted(times) and text.endswith("(x 8)\n")


def from_perf(path, *arguments):
    return run(need("perf7"), "sched", *arguments, "-f", "-i", path).stdout


@pytest.mark.parametrize("seed", range(2))
def test_the_text_is_that_of_perf(seed):
    path = random_schedule(seed).save(Path("perf.data"))
    for line in ("latency", "latency -p -s runtime", "timehist -wMnP --state --show-prio", "timehist -wV -p 102",
                 "timehist -I -C 1", "timehist --prio 100-110", "map", "map --compact --task-name 1,2 --fuzzy-name"):
        assert sched(path, *line.split()).stdout == from_perf(path, *line.split()), line
    for line in ("timehist -sM", "timehist -s --state", "timehist -IsM"):
        ours, theirs = ({row for row in text.splitlines() if "job" in row or "comm" in row}
                        for text in (sched(path, *line.split()).stdout, from_perf(path, *line.split())))
        assert len(ours) > 5 and ours == theirs, line


@pytest.mark.parametrize("path", [OURS, CASES / "tracepoints" / "sched.data"], ids=["stint", "perf"])
def test_a_real_recording_reads_as_in_perf(path):
    """`known sleeps` naps 16 times, and its worker twice."""
    naps = [row["comm"] for row in rows(path, "switch", "timehist") if row["state"] == "S"]
    assert (naps.count("known"), naps.count("worker")) == (16, 2)
    assert sched(path, "map").stdout == from_perf(path, "map")

    ours, theirs = (text.splitlines() for text in (sched(path, "timehist", "-w").stdout,
                                                   from_perf(path, "timehist", "-w")))
    # perf loses each of the two threads when it exits, and misnames one as a waker after that.
    assert len(ours) == len(theirs) > 200 and sum(one != other for one, other in zip(ours, theirs)) == 3

    ours, theirs = (text.splitlines() for text in (sched(path, "latency", "-s", "max").stdout,
                                                   from_perf(path, "latency", "-s", "max")))
    assert len(ours) == len(theirs) > 15
    for one, other in zip(ours, theirs):
        if one != other:
            # perf averages in a zero for a thread that was runnable from the start.
            (count, average), (_, diluted) = (re.search(r"(\d+) \| avg: +(\S+)", row).groups() for row in (one, other))
            assert one.replace(f"avg:{average:>8}", f"avg:{diluted:>8}") == other
            assert float(average) * (int(count) - 1) / int(count) == pytest.approx(float(diluted), abs=0.001)


@pytest.mark.vm
def test_record_sees_the_whole_machine_and_perf_reads_it(known):
    stint("sched", "record", "-N", "--synth=task", known, "sleeps")
    path = Path("perf.data")
    naps = [row for row in rows(path, "switch", "timehist") if row["comm"] == "worker"]
    assert 800 <= max(in_ms(row, "wait")[0] or 0 for row in naps) < 2000
    assert len(rows(path, "task", "latency")) > 2 and not sched(path, "latency").stderr
    assert "worker:" in run(need("perf"), "sched", "latency").stdout


@pytest.mark.vm
def test_a_plain_user_is_told_what_recording_needs():
    need_root()
    said = run(*AS_NOBODY, STINT, "sched", "record", "-o", "/dev/null", "true", status=1).stderr
    assert "Run as root" in said
