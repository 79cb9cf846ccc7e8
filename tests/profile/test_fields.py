"""The fields of tracepoints as keys and weights: against stock perf, and against the calls of a known program."""

import gzip
import json
import re
from collections import Counter

import pytest

from harness import CASES, need, refusal, run, stint
from reading import words
from terminals import on_screen

SCHED = CASES / "tracepoints/sched.data"
CALLS = CASES / "tracepoints/raw-syscalls.data"


def tables(text):
    """Each table's lines, in any order, since perf orders equal rows by their bytes."""
    return [
        sorted(line for line in table.splitlines() if line.strip("#") and not line.startswith("# ("))
        for table in text.split("# Samples:")[1:]
    ]


def runtimes():
    """By command, from perf's own text. perf 7 forgets the name of a thread that is exiting."""
    sums = Counter()
    text = run(need("perf"), "script", "-i", SCHED, "-F", "comm,event,trace").stdout
    for comm, runtime in re.findall(r"^ *(.*?) +sched:sched_stat_runtime: .* runtime=(\d+)", text, re.M):
        sums[comm] += int(runtime)
    assert len(sums) > 2
    return sums


@pytest.mark.parametrize(
    "path, flags",
    [
        (CALLS, ""),
        (CALLS, "-s id,sys_exit.ret"),
        (CALLS, "-s comm,%2.* -t ;"),
        (CALLS, "-s comm,trace"),
        (SCHED, "-s prev_comm,next_comm"),
        (SCHED, "-s sched:sched_switch.prev_state,waking.target_cpu -n"),
        (SCHED, "-s prev_state/raw"),
        (SCHED, "-s sched_switch.* --raw-trace"),
        (SCHED, "-s trace_fields"),
    ],
)
def test_tables_by_fields_are_perfs(path, flags):
    arguments = ["report", "--stdio", "-i", path, *flags.split()]
    ours = tables(stint(*arguments).stdout)
    assert len(ours) > 1 and ours == tables(run(need("perf7"), *arguments).stdout)


def test_a_recording_of_whole_cpus_is_by_function_as_in_perf(perf):
    arguments = ["report", "--stdio", "-i", SCHED]
    heading = r"# Overhead +Command +Shared Object +Symbol"
    assert re.search(heading, run(perf, *arguments).stdout) and re.search(heading, stint(*arguments).stdout)


@pytest.mark.parametrize("name", ["raw-syscalls.data", "raw-syscalls-pipe.data"])
def test_rows_by_fields_count_the_programs_calls(name):
    rows = words("report", "-i", CASES / "tracepoints" / name, "-F", "sample,id,ret")
    assert ["100", "110"] in rows and ["7", "3", "-9"] in rows


def test_equal_rows_are_in_the_order_of_their_numbers():
    text = stint("report", "-i", CALLS, "-F", "sys_exit.id").stdout.split("sys_exit")[1]
    ids = [int(number) for number in re.findall(r"^ +(\d+)$", text, re.M)]
    assert ids == sorted(ids) and ids[0] < 10 and ids[-1] > 100


def test_the_browser_shows_only_the_fields_of_its_event():
    with on_screen("report", "-i", CALLS, "-n", "-s", "id,ret", width=120) as terminal:
        lines = terminal.shows(r"66.67% 100 110$")
    assert not any("N/A" in line for line in lines)


def test_report_sums_a_weight_and_leaves_out_events_without_it():
    rows = words("report", "-i", SCHED, "--weight", "runtime", "-F", "period,comm")
    assert {" ".join(row[1:]): int(row[0]) for row in rows} == runtimes()


def test_a_negative_weight_is_nothing():
    rows = words("report", "-i", CALLS, "--weight", "sys_exit.ret", "-F", "sample,period,ret")
    assert ["7", "0", "-9"] in rows
    assert all(int(period) == int(samples) * max(int(ret), 0) for samples, period, ret in rows)


def test_exports_and_flame_graphs_sum_a_weight():
    flags = ["-i", SCHED, "--weight", "runtime"]
    folded, rows = Counter(), Counter()
    for line in stint("export", "--format", "folded", *flags).stdout.splitlines():
        folded[line.split(";")[0]] += int(line.split()[-1])
    for row in map(json.loads, stint("export", "--format", "jsonl", *flags).stdout.splitlines()):
        assert row["event"] == "sched:sched_stat_runtime.runtime"
        rows[row["thread"]] += row["period"]
    assert folded == rows == runtimes()
    assert b"runtime.runtime" in gzip.decompress(stint("export", "--format", "pprof", *flags, text=False).stdout)
    picture = stint("flame", "--svg", "-o", "-", *flags).stdout
    assert f"{100 * rows['known'] / sum(rows.values()):.2f}%" in picture


def test_diff_compares_weights_by_fields():
    rows = words("diff", "-p", "--weight", "id", "-s", "id", CALLS, CASES / "tracepoints/raw-syscalls-pipe.data")
    assert [(row[1], row[3]) for row in rows if row[-1] == "110"] == [("11000", "11000")] * 2


@pytest.mark.parametrize(
    "command, complaint",
    [
        ("report -s prev_com", "Did you mean prev_comm"),
        ("report -s sched.pid", "several tracepoints"),
        ("report -s sched_switch.runtime", "There are prev_comm, prev_pid"),
        ("report --weight prev_comm", "is not a number"),
        ("report --weight runtme", "Did you mean runtime"),
        ("report --weight runtime --mem-mode", "cannot be used with --mem-mode"),
        ("export --format perfetto --weight runtime", "no place for --weight"),
        ("flame --weight runtime -e sched:sched_switch", "has no field 'runtime'"),
    ],
)
def test_a_wrong_field_is_refused(command, complaint):
    assert complaint in refusal(*command.split(), "-i", SCHED)


def test_a_weight_needs_tracepoints():
    assert "has no tracepoints" in refusal("report", "--weight", "count", "-i", CASES / "delay/delay.data")


def test_every_key_in_help_is_taken_and_completed():
    lists = stint("report", "--help-all").stdout.split("Keys:")[1].split("Flags:")[0]
    general = lists.split("Of tracepoints")[0].split() + lists.split("Measures:")[1].split()
    offered = re.search(r"\[--sort\]='(.*?)'", stint("help", "--format", "bash").stdout)[1].split()
    assert {"comm", "trace", "period"} < set(general) < set(offered)
    for key in general:
        result = stint("report", "-s", key, "-i", SCHED, status=None)
        assert result.returncode == 0 or "Record with" in result.stderr, key
