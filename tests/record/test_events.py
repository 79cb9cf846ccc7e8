"""Groups, tracepoints, the fields of a sample, and poorer kernels."""

import os
import re
import struct
import time

import pytest

from harness import STINT, need_root, refusal, run, stint
from processes import with_tracefs
from record.support import CGROUP, CLOCK, NAMESPACES, READ, SWITCH, Recording, by_symbol, need_pmu, quiet_output

x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="names x86-64's registers")


def periods(perf, event):
    rows = [line.split() for line in quiet_output(perf, "script", "-F", "period,event").splitlines()]
    return [int(period) for period, name in rows if name.startswith(event)]


def stated_total(said, name):
    return int(re.search(rf"{name}\S* counted (\d+)", said)[1])


@pytest.mark.parametrize("group", ["{cpu-clock,msr/tsc/}:S", "{msr/tsc/,cpu-clock}:S", "{msr/tsc/,cpu-clock:S}"])
def test_samples_read_a_counter_of_another_pmu(subject, perf, group):
    need_pmu("msr")
    said = stint("record", "-e", group, "-c", "1000000", "-i", "--", subject, "marks", "200000000").stderr
    clock, ticks = periods(perf, "cpu-clock"), periods(perf, "msr/tsc/")
    assert len(clock) == len(ticks) > 10
    assert 0.5 < sum(ticks) / sum(clock) < 7, "the time stamp counter runs at some gigahertz"
    assert 0.8 < sum(ticks) / stated_total(said, "msr/tsc/") <= 1


@pytest.mark.parametrize("events", ["{msr/tsc/,cpu-clock}", "{cpu-clock,msr/tsc/}", "msr/tsc/,cpu-clock"])
def test_a_pmu_that_cannot_sample_is_counted_and_its_total_stored(subject, perf, events):
    need_pmu("msr")
    said = stint("record", "-e", events, "-c", "1000000", "-g", subject, "busy", "2", "30").stderr
    assert "msr/tsc/ cannot sample" in said
    assert by_symbol(perf)["work"] > 40
    assert quiet_output(perf, "evlist", "-g").splitlines() == (events.split(",") if events[0] != "{" else [events])
    stored = sum(struct.unpack_from("Q", record.body, 8)[0] for record in Recording().of(READ))
    assert stored == stated_total(said, "msr/tsc/") > 60e6 * 0.5


def test_an_event_with_period_0_counts_exactly(subject, marks):
    counted = marks[1].replace(":w:u", ":w/period=0/u")
    said = stint("record", "-e", f"cpu-clock,{counted}", "sh", "-c", f"{subject} marks 70; {subject} marks 7").stderr
    assert "counted 77 ]" in said


@pytest.mark.parametrize("first", ["cs/no-inherit/u", "cs/cpu=0/u"])
def test_names_are_tracked_where_the_first_event_does_not_go(subject, marks, perf, first):
    script = f"taskset -c {max(os.sched_getaffinity(0))} {subject} marks 5; :"
    stint("record", "-N", "-e", first, *marks, "sh", "-c", script)
    assert by_symbol(perf) == {"main": 5}


def test_a_group_that_cannot_be_scheduled_is_refused_unless_it_is_weak(pretend, perf):
    group = "{cpu-clock,page-faults,minor-faults}:u"
    said = refusal("record", "-e", group, "true", env=pretend("crowded"))
    assert "minor-faults cannot join the group of cpu-clock" in said and "modifier W" in said
    said = stint("record", "-e", group + "W", "true", env=pretend("crowded")).stderr
    assert "is split" in said
    assert quiet_output(perf, "evlist", "-g").split() == ["cpu-clock", "page-faults", "minor-faults"]


def test_an_event_that_cannot_open_is_never_dropped():
    need_pmu("breakpoint")
    said = refusal("record", "-e", ",".join(["cpu-clock"] + [f"mem:{0x1000 + 8 * i}:w" for i in range(20)]), "true")
    assert "no debug register" in said and not os.listdir()


def test_an_older_kernel_loses_only_optional_features(subject, pretend, perf):
    said = stint("record", "-v", "-N", *CLOCK, "-W", subject, "busy", "1", "30", env=pretend("5.4")).stderr
    assert "without counts of lost samples" in said and "without build ids in mappings" in said
    attr = quiet_output(perf, "evlist", "-v")
    assert "WEIGHT," in attr and "read_format: ID," in attr and "ksymbol: 1" in attr and "build_id" not in attr
    assert by_symbol(perf)["work"] > 20
    assert Recording().mappings("/subject")[0].misc & 1 << 14, "the recorder fills in build ids itself"
    assert "Linux 5.7" in refusal("record", "--all-cgroups", "true", env=pretend("5.4"))
    assert "do not follow" in stint("record", "-e", "{cpu-clock,cs}:S", "true", env=pretend("5.4")).stderr


@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_tracepoints_carry_their_formats_and_obey_filters(known, perf, output):
    events = ["-e", "syscalls:sys_enter_getppi?", "-e", "syscalls:sys_exit_close", "--filter", "ret == -9"]
    piped = run(*with_tracefs(), STINT, "record", *events, "-o", output, known, "calls", text=False).stdout
    lines = run(perf, "script", "-i", output, input=piped, text=False).stdout.decode().splitlines()
    assert sum("sys_enter_getppid" in line for line in lines) == 100
    assert sum("sys_exit_close: 0xfffffffffffffff7" in line for line in lines) == 7 == len(lines) - 100


def test_a_wrong_filter_is_quoted():
    said = run(*with_tracefs(), STINT, "record", "-e", "sched:sched_switch", "--filter", "x == 1", "true", status=1)
    assert "the filter 'x == 1'" in said.stderr


@x86_only
@pytest.mark.parametrize("flag, field", [("--intr-regs=r12,ip", "iregs"), ("--user-regs", "uregs")])
def test_registers_hold_what_the_program_put_there(known, perf, flag, field):
    stint("record", "-e", "cpu-clock:u", "-F", "250", flag, known, "spin")
    lines = quiet_output(perf, "script", "-F", field).splitlines()
    assert sum("R12:0x1122334455667788" in line for line in lines) > 0.9 * len(lines) > 50


@x86_only
def test_a_question_mark_lists_registers():
    assert re.fullmatch(r"available registers: AX BX .* R15 \n", stint("record", "-I?").stdout)
    assert "r16" in refusal("record", "--user-regs=r16", "true").lower()


def test_stack_copies_unwind_in_perf(subject, perf):
    stint("record", "-N", *CLOCK, "--call-graph", "dwarf,4096", "-g", subject, "busy", "1", "30")
    assert run(perf, "script", "--no-inline", "-F", "ip,sym").stdout.count("start_thread") > 20


def test_addresses_cpus_and_the_chosen_clock_are_recorded(subject, marks):
    cpu = max(os.sched_getaffinity(0))
    before = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
    stint("record", *marks, "-d", "-P", "--sample-cpu", "--sample-identifier", "-k", "CLOCK_MONOTONIC_RAW",
          "taskset", "-c", cpu, subject, "marks", "1")
    [sample] = Recording().samples()
    assert sample["address"] == int(marks[1].split(":")[1], 16) and sample["cpu"] == cpu and sample["period"] == 1
    assert before < sample["time"] < time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
    assert Recording().mappings("[stack]")


@pytest.mark.parametrize("events", [[], ["-e", "page-faults:u"]])
def test_s_records_the_count_of_each_thread_and_event(subject, events):
    # The kernel exchanges the events of threads that follow each other on a CPU.
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    run(*pinned, STINT, "record", *CLOCK, *events, "-s", subject, "busy", "3", "20")
    rows = [line.split() for line in stint("report", "-T").stdout.split("TID")[-1].splitlines()[1:]]
    assert len(rows) == 3 and all(len(row) == 3 + bool(events) for row in rows)
    assert all(int(row[2]) > 15e6 and all(int(faults) < 1000 for faults in row[3:]) for row in rows)


def test_s_without_heirs_records_the_count_of_the_first_thread():
    stint("record", "-e", "page-faults:u", "-s", "--no-inherit", "true")
    [row] = stint("report", "-T").stdout.split("TID")[-1].splitlines()[1:]
    pid, tid, faults = map(int, row.split())
    assert pid == tid and 10 < faults < 1000


def test_s_is_refused_for_a_group_that_is_read_whole():
    said = refusal("record", "-e", "{cpu-clock:u,page-faults:u}:S", "-s", "true")
    assert "page-faults:u, which is not sampled" in said


def test_switches_namespaces_and_cgroups_are_recorded(perf):
    need_root()
    stint("record", *CLOCK, "--switch-events", "--namespaces", "--all-cgroups", "sh", "-c", "sleep 0.01; true")
    recording = Recording()
    assert recording.of(SWITCH) and recording.of(NAMESPACES)
    if "cgroup" in open("/proc/mounts").read():
        assert recording.of(CGROUP)[0].body[8:10] == b"/\0"
    assert "PERF_RECORD_SWITCH OUT" in quiet_output(perf, "script", "--show-switch-events")
