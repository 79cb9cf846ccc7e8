"""Events on the real kernel: their attrs, their counts, and `list`."""

import json
import os
import platform
import re
from pathlib import Path

import pytest

from counting import counted_program, rows, stat  # noqa: F401
from harness import STINT, need, need_root, refusal, run, stint
from processes import with_tracefs, without_tracefs

SYNTAX = [
    "cycles,instructions:u,branches:k,ref-cycles:h,idle-cycles-backend:uk",
    "cs:G,faults:H,migrations:I,minor-faults:D,major-faults:e,cpu-clock:pp,task-clock:uH",
    "L1-dcache-load-misses,l1d-stores,LLC-prefetches,dTLB-miss,iTLB-loads,branch-load-misses,node-store-misses",
    "r1a8:u,software/config=2,config1=0x10/k",
    "{cpu-clock:k,faults}:uD,named{cs,migrations:G}:H",
    "mem:0x1000,mem:0x2000/8:w:u,mem:0x3000:x",
]


def attrs(verbose):
    """Each distinct attr that -vv printed, but for what differs by design or by the PMUs in sysfs."""
    found = []
    for block in re.findall(r"perf_event_attr:\n(.*?)\n-{60}", verbose, re.S):
        lines = [line for line in block.splitlines() if not line.startswith("  size ")]
        lines = [re.sub(r"^(  type +4) .*", r"\1", line) for line in lines]
        # perf probes the kernel with attrs that read no times.
        if "TOTAL_TIME_ENABLED" in block and lines not in found:
            found.append(lines)
    return found


@pytest.mark.parametrize("events", SYNTAX)
def test_attrs_equal_perfs(events):
    need_root()
    if len(list(Path("/sys/bus/event_source/devices").glob("*/cpus"))) > 0:
        pytest.skip("perf prefers the events of this CPU's own PMUs")
    command = ["stat", "-vv", "-e", f"{events},dummy", "true"]
    theirs = attrs(run(need("perf7"), *command).stderr)
    assert len(theirs) > events.count(",")
    assert attrs(stint(*command).stderr) == theirs


def test_a_mistake_gets_a_caret_and_runs_nothing():
    assert refusal("stat", "-e", "cs,page-fualts:u", "touch", "ran").splitlines()[-3:] == [
        "stint: -e: there is no event 'page-fualts'. Did you mean page-faults?",
        "  cs,page-fualts:u",
        "     ^",
    ]
    assert not Path("ran").exists()


def test_a_breakpoint_counts_each_write(counted):
    address = re.search(r"(\w+) D watched", run("nm", counted).stdout)[1]
    row, _ = stat("-e", f"mem:0x{address}/8:w:u,faults", counted, "writes=123")
    if row.value == "<not supported>":
        pytest.skip("this machine has no breakpoints")
    assert row.value == "123"


def test_an_alias_counts_what_its_terms_count(counted):
    need_root()
    if not Path("/sys/bus/event_source/devices/msr/events/tsc").exists():
        pytest.skip("this machine has no msr/tsc/")
    counts = stat("-e", "{msr/tsc/,TSC,msr/event=0,name=by-number/}", counted, "burn=30")
    assert [row.event for row in counts] == ["msr/tsc/", "TSC", "by-number"]
    assert [int(row.value) for row in counts] == pytest.approx([int(counts[0].value)] * 3, rel=0.05)
    assert int(counts[0].value) > 1e7


def test_tracepoints_take_globs_and_filters(counted):
    events = ["-e", "syscalls:sys_e*_close", "-e", "syscalls:sys_enter_close", "--filter", "fd > 0xffff"]
    events += ["-e", "syscalls:sys_enter_close", "--filter", "fd > 0xffff", "--filter", "!(fd & 1)"]
    result = run(*with_tracefs(), STINT, "stat", "-x;", *events, counted, "closes=50")
    *both, filtered, twice_filtered = rows(result.stderr)
    assert sorted(row.event for row in both) == ["syscalls:sys_enter_close", "syscalls:sys_exit_close"]
    assert int(both[0].value) == int(both[1].value) > 51
    assert (filtered.value, twice_filtered.value) == ("51", "1")


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["-e", "sched:sched_swich"], "Did you mean sched:sched_switch?"),
        (["-e", "sched:nothing*"], "no tracepoint"),
        (["-e", "sched:sched_switch", "--filter", "nonsense =="], "cannot give sched:sched_switch the filter"),
        (["-e", "sched:sched_switch", "-e", "cs", "--filter", "prev_pid == 1"], "must follow a -e that names a trace"),
    ],
)
def test_a_bad_tracepoint_or_filter_is_refused(arguments, words):
    result = run(*with_tracefs(), STINT, "stat", *arguments, "true", status=None)
    assert result.returncode in (1, 2) and words in result.stderr


def test_a_missing_tracefs_is_explained():
    result = run(*without_tracefs(), STINT, "stat", "-e", "sched:sched_switch", "true", status=1)
    assert "mount -t tracefs" in result.stderr
    result = run(*without_tracefs(), STINT, "list")
    assert "task-clock" in result.stdout and "mount -t tracefs" in result.stderr


@pytest.mark.parametrize(
    "name, config",
    [
        # From Intel's tables for Skylake: event 0xd1 with mask 0x20; event 0x0e with mask 1, cmask 1 and inv.
        ("mem_load_retired.l3_miss", 0x20D1),
        ("MEM_LOAD_RETIRED:L3_MISS:u", 0x20D1),
        ("skl::UOPS_ISSUED:ANY:c=1:i=1", 0x180010E),
    ],
)
def test_a_vendor_name_is_encoded_by_libpfm(name, config):
    if platform.machine() != "x86_64":
        pytest.skip("libpfm knows Skylake only on x86-64")
    skylake = dict(os.environ, LIBPFM_FORCE_PMU="skl")
    attr = "\n".join(attrs(stint("stat", "-vv", "-e", name, "-e", "cs", "true", env=skylake).stderr)[0])
    # The kernel sets the enable, interrupt and privilege bits itself.
    assert int(re.search(r"config +(\w+)", attr)[1], 16) & ~0x530000 == config
    assert ("exclude_kernel" in attr) == name.endswith(":u")
    said = refusal("stat", "-e", "mem_load_retird.l3_miss", "true", env=skylake)
    assert "Did you mean mem_load_retired.l3_miss?" in said


def test_whatever_is_listed_as_generic_can_be_counted():
    listed = json.loads(stint("list", "--json", "hw", "sw", "cache", "tool").stdout)
    names = [event[key] for event in listed for key in ("EventName", "EventAlias") if key in event]
    assert {"task-clock", "cs", "context-switches", "duration_time"} <= set(names)
    assert "<not supported>" not in [row.value for row in stat("-e", ",".join(names), "true")]
    assert ("cycles" in names) == (stat("-e", "cycles,cs", "true")[0].value != "<not supported>")


def test_list_shows_the_kernels_tracepoints():
    available = run(*with_tracefs(), "grep", "^sched:", "/sys/kernel/tracing/available_events").stdout.split()
    assert sorted(run(*with_tracefs(), STINT, "list", "--raw-dump", "sched:*").stdout.split()) == sorted(available)


def test_list_debug_adds_each_encoding():
    plain, debug = (stint("list", *flags, "--unit", "software", "major-faults").stdout for flags in ([], ["--debug"]))
    # PERF_COUNT_SW_PAGE_FAULTS_MAJ.
    assert debug == plain + "       [software/config=6/]\n"


def test_list_finds_a_word_in_names_and_aliases():
    assert stint("list", "--no-desc", "--unit", "software", "MIGRATIONS").stdout == (
        "  cpu-migrations OR migrations                       [Software event]\n"
    )
    assert json.loads(stint("list", "--json", "no-such-event").stdout) == []
