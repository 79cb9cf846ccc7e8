"""Metrics and top-down. No PMU is real here: counts are made up, and other evaluators give the values."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from counting import counted_program, stat  # noqa: F401
from harness import STINT, need, need_root, refusal, run, stint
from makers import (TABLES, arm_values, count_of, evaluate, intel_name, intel_value, machine_facts,  # noqa: F401
                    measure, mock_cpu, needs_tables, write_files)
from two_cores import INTEL, PLAIN_USER, mock_machine, two_cpus  # noqa: F401

INTEL_FILES = {
    "sapphire rapids": ("SPR/events/sapphirerapids_core.json", "SPR/metrics/sapphirerapids_metrics.json"),
    "alder lake": ("ADL/events/alderlake_goldencove_core.json", "ADL/metrics/alderlake_metrics_goldencove_core.json"),
}


def close_to(values):
    return pytest.approx(values, rel=1e-5, abs=2e-6, nan_ok=True)


def intel_table(name):
    events, metrics = (json.loads((TABLES / "intel" / path).read_text()) for path in INTEL_FILES[name])
    return {event["EventName"]: event for event in events["Events"]}, metrics["Metrics"]


def opened_groups(environment, *flags):
    """The configs of each group of hardware events, as -vv shows them being opened."""
    text = stint("stat", "-vv", *flags, "true", env=environment).stderr
    groups = []
    for attr, leader in re.findall(r"perf_event_attr:(.*?)sys_perf_event_open: .*? group_fd (-?\d+)", text, re.S):
        if not re.search(r"\btype +1\b", attr):
            groups += [[]] if leader == "-1" else []
            config = re.search(r"\bconfig +(\w+)", attr)
            groups[-1].append(int(config[1], 0) if config else 0)
    return groups


@needs_tables
@pytest.mark.parametrize("name", INTEL_FILES)
def test_every_metric_of_intel_has_the_value_of_its_formula(cpu, name):
    events, metrics = intel_table(name)
    # The events of the uncore are in files that we lack. They become the core's, which a task can count.
    used = {event["Name"].split(":")[0] for metric in metrics for event in metric["Events"]}
    for index, event in enumerate(sorted(event for event in used if event.startswith(("UNC_", "FREERUN_")))):
        events[event] = {"EventName": event, "EventCode": "0xfe", "UMask": hex(index)}
    shutil.copytree(TABLES / "intel", "intel", copy_function=shutil.copyfile)
    Path("intel", INTEL_FILES[name][0]).write_text(json.dumps({"Events": list(events.values())}))
    only_big = ["--cputype", "core"] * (name == "alder lake")
    found, counts = measure(cpu(name), *only_big, "--vendor-tables", "intel", "-M", ",".join(map(intel_name, metrics)))

    facts, seconds = machine_facts(), float(counts["duration_time"]) / 1e9
    frequency, = (metric for metric in metrics if metric["MetricName"] == "Info_System_Core_Frequency")
    hertz = found["tma_info_system_core_frequency"] / intel_value(frequency, events, facts)
    assert 1e8 < hertz < 1e10
    expected = {intel_name(metric): intel_value(metric, events, facts, seconds, hertz) for metric in metrics}
    if facts["HYPERTHREADING_ON"]:
        # It needs the sum over a core's threads.
        expected["tma_info_thread_slots_utilization"] = float("nan")
    assert len(expected) > 200 and found.keys() == expected.keys()
    for metric in metrics:
        # The TSC's rate was measured, and is known here only to six digits.
        uses_tsc = any(constant["Name"] == "SYSTEM_TSC_FREQ" for constant in metric["Constants"])
        value = expected[intel_name(metric)]
        assert found[intel_name(metric)] == (pytest.approx(value, 1e-3, 1e-2) if uses_tsc else close_to(value)), metric


@needs_tables
@pytest.mark.parametrize("core", ["n1", "v2"])
def test_every_metric_of_arm_has_the_value_of_its_formula(cpu, core):
    expected = arm_values(core)
    found, _ = measure(cpu(core, 6, MOCK_HALF="1"), "--vendor-tables", TABLES, "-M", ",".join(expected))
    assert len(expected) > 25 and found == close_to(expected)


@needs_tables
@pytest.mark.parametrize("name", ["sapphire rapids", "alder lake", "n1", "v2"])
def test_built_in_top_down_equals_the_makers_tables(cpu, name):
    if name in INTEL_FILES:
        events, metrics = intel_table(name)
        expected = {intel_name(metric): intel_value(metric, events, machine_facts()) for metric in metrics
                    if re.search("TmaL[12]", metric["MetricGroup"]) and not metric["MetricName"].startswith("Info")}
    else:
        expected = arm_values(name)
    found, _ = measure(cpu(name), *["--cputype", "core"] * (name == "alder lake"), "--topdown", "--td-level", "2")
    assert len(found) >= 8 and found == close_to({metric: expected[metric] for metric in found})


def ice_lake():
    """Intel's formulas for Ice Lake, as shares."""
    slots, retiring, speculation, frontend, backend = map(count_of, (0x400, 0x8000, 0x8100, 0x8200, 0x8300))
    whole, dropped = retiring + speculation + frontend + backend, count_of(0x100d)
    retiring, frontend = retiring / whole, frontend / whole - dropped / slots
    backend = backend / whole + 5 * count_of(0x104010d) / slots
    speculation = max(1 - (frontend + backend + retiring), 0)
    latency = (5 * count_of(0x500019c) - dropped) / slots
    mispredicts = count_of(0xc5) / (count_of(0xc5) + count_of(0x10401c3)) * speculation
    stores = count_of(0x20040a6)
    memory = backend * (count_of(0x140014a3) + stores) / (
        count_of(0x40004a3) + count_of(0x2a6) + retiring * count_of(0x4a6) + stores)
    heavy = (count_of(0x2c2) / count_of(0x10e) * count_of(0x3079) / slots
             + retiring * (count_of(0x156) - count_of(0x1000156)) / count_of(0x479))
    return {"tma_" + name: share for name, share in dict(
        retiring=retiring, frontend_bound=frontend, backend_bound=backend, bad_speculation=speculation,
        fetch_latency=latency, fetch_bandwidth=max(0, frontend - latency), branch_mispredicts=mispredicts,
        machine_clears=max(0, speculation - mispredicts), memory_bound=memory, core_bound=max(0, backend - memory),
        heavy_operations=heavy, light_operations=max(0, retiring - heavy)).items()}


def zen(width, resyncs):
    slots, unused = width * count_of(0x76), 0x1000000a0
    frontend, backend, retiring = (count_of(config) / slots for config in (unused | 0x100, unused | 0x1e00, 0xc1))
    speculation = count_of(0x7aa) / slots - retiring
    latency = width * count_of(unused | 0x100 | width << 24) / slots
    missed = count_of(0xc3) / (count_of(0xc3) + count_of(resyncs))
    loads, microcode = count_of(0xa2d6) / count_of(0x2d6), count_of(0x1000000c2) / count_of(0xc1)
    return dict(
        frontend_bound=frontend, backend_bound=backend, retiring=retiring, bad_speculation=speculation,
        smt_contention=count_of(unused | 0x6000) / slots, frontend_bound_latency=latency,
        frontend_bound_bandwidth=frontend - latency, bad_speculation_mispredicts=speculation * missed,
        bad_speculation_pipeline_restarts=speculation * (1 - missed), backend_bound_memory=backend * loads,
        backend_bound_cpu=backend * (1 - loads), retiring_microcode=retiring * microcode,
        retiring_fastpath=retiring * (1 - microcode))


def neoverse(width, frontend, backend, recovery, erratum=0):
    cycles, misses, retired, issued, back, front, stalled, flushes = (
        count_of(code, 8) for code in (0x11, 0x10, 0x3a, 0x3b, 0x3d, 0x3e, 0x3f, 0x8162))
    lost = {"misses": misses / cycles, "flushes": flushes / cycles}
    busy = 1 - (stalled - erratum * cycles) / (width * cycles)
    return dict(frontend_bound=(front - erratum * cycles) / (width * cycles) - evaluate(frontend, lost),
                backend_bound=back / (width * cycles) - evaluate(backend, lost), retiring=busy * retired / issued,
                bad_speculation=busy * (1 - retired / issued) + evaluate(recovery, lost))


@pytest.mark.parametrize("name, level, shares", [
    ("ice lake", 2, ice_lake()), ("zen 4", 2, zen(6, 0x96)), ("zen 5", 2, zen(8, 0x19f)),
    ("n2 r0p0", 1, neoverse(5, "misses", "3 * misses", "4 * misses", erratum=1)),
    ("n2 r0p3", 1, neoverse(5, "misses", "3 * misses", "4 * misses")),
    ("v1", 1, neoverse(8, "4 * misses", "0", "4 * misses")),
    ("n3", 1, neoverse(5, "flushes", "0", "flushes")), ("v3", 1, neoverse(10, "flushes", "0", "flushes")),
], ids=lambda value: value if isinstance(value, str) else "")
def test_built_in_top_down_equals_formulas_written_apart(cpu, name, level, shares):
    found, _ = measure(cpu(name, 6), "--topdown", "--td-level", level)
    assert found == close_to({metric: 100 * share for metric, share in shares.items()})


@pytest.mark.parametrize("name", ["alder lake", "lunar lake"])
def test_each_kind_of_core_has_its_own_top_down(cpu, name):
    line = json.loads(stint("stat", "-j", "--topdown", "true", env=cpu(name)).stderr)
    atom = [count_of(config, 10) for config in (0xc2, 0x73, 0x71, 0x74)]
    core = [count_of(config) for config in (0x8000, 0x8100, 0x8200, 0x8300)]
    assert len(line) == 8
    for kind, counts in ("atom", atom), ("core", core):
        assert line[f"%  tma_retiring [cpu_{kind}]"] == f"{100 * counts[0] / sum(counts):.1f}"


def test_a_rate_is_of_the_time_on_its_own_kind_of_core(machine):
    # The mock's cycles are nanoseconds, so each kind runs at 1 GHz whatever its share of the time.
    big, small = two_cpus()
    burn = ["sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"]
    script = "; ".join(shlex.join(["taskset", "-c", str(number), *burn]) for number in (big, small, small, small))
    text = stint("stat", "-j", "--metric-only", "-M", "cycles_frequency", "sh", "-c", script, env=machine(INTEL)).stderr
    assert [float(value) for value in json.loads(text).values()] == [pytest.approx(1, abs=0.25)] * 2


def test_the_events_of_a_metric_are_one_group_and_metrics_share_groups(cpu):
    flags = ["-M", "insn_per_cycle,branch_miss_rate,frontend_cycles_idle"]
    cycles, instructions, branches, misses, stalls = 0, 1, 4, 5, 7
    assert opened_groups(cpu("zen 3", 6), *flags) == [[misses, branches, stalls, cycles, instructions]]
    apart = [[misses, branches], [stalls, cycles], [instructions, cycles]]
    assert opened_groups(cpu("zen 3", 6), *flags, "--metric-no-merge") == apart
    watchdog = Path("/proc/sys/kernel/nmi_watchdog")
    assert opened_groups(cpu("zen 3", 2 + (watchdog.exists() and int(watchdog.read_text()))), *flags) == apart
    assert opened_groups(cpu("zen 3", 6), *flags, "--metric-no-group") == [[5], [4], [7], [0], [1]]


def test_slots_lead_their_classes_even_without_groups(cpu):
    groups = opened_groups(cpu("sapphire rapids"), "--topdown", "--metric-no-group")
    assert sorted(map(sorted, groups)) == [[0x400, 0x8000, 0x8100, 0x8200, 0x8300], [0x10ad]]
    assert max(groups, key=len)[0] == 0x400


def test_a_metric_that_does_not_fit_the_counters_takes_turns_and_says_so(cpu):
    assert "take turns" in stint("stat", "-M", "tma_memory_bound", "true", env=cpu("ice lake", 3)).stderr
    found, _ = measure(cpu("ice lake", 3, MOCK_HALF="1"), "-M", "tma_memory_bound")
    assert found == close_to({"tma_memory_bound": 100 * ice_lake()["tma_memory_bound"]})


def test_a_metric_that_cannot_be_counted_says_why_and_is_never_0(cpu):
    lacking = {"env": cpu("zen 3", MOCK_LACKS="8")}
    flags = ["stat", "-M", "stalled_cycles_per_instruction,insn_per_cycle"]
    text = stint(*flags, "true", **lacking).stderr
    assert "stalled_cycles_per_instruction cannot be counted: this machine lacks the event stalled-cycles-back" in text
    assert re.search(r"# +nan stalled_cycles_per_instruction", text)
    assert ",,,,,,stalled_cycles_per_instruction\n" in stint(*flags, "-x,", "true", **lacking).stderr
    assert '"stalled_cycles_per_instruction" : "none"' in stint(*flags, "-j", "--metric-only", "true", **lacking).stderr
    assert "No supported events found." in refusal("stat", "-M", "backend_cycles_idle", "touch", "ran", **lacking)
    assert "no top-down for this CPU" in refusal("stat", "--topdown", "touch", "ran", **lacking)
    assert "2 levels here" in refusal("stat", "--topdown", "--td-level", "3", "touch", "ran", env=cpu("zen 4"))
    assert not Path("ran").exists()


@pytest.mark.parametrize("name", ["ice lake", "sapphire rapids", "zen 4", "v2"])
def test_top_down_ends_with_the_largest_bottleneck_and_a_command_that_works(cpu, name):
    found, _ = measure(cpu(name), "-M", "TopdownL1")
    loss = max((metric for metric in found if not re.search("retiring|smt", metric)), key=found.get)
    text = stint("stat", "--topdown", "--td-level", "0", "sh", "-c", "echo 'a b' >>ran", "", env=cpu(name)).stderr
    sentence, command = text.splitlines()[-2:]
    assert sentence.startswith(f"The largest bottleneck is {loss} ({found[loss]:.1f}%)")
    assert re.search(r"%\): [a-z][^;]+; to find it", sentence)
    words = shlex.split(command)
    assert words[:3] == ["stint", "record", "-e"] and words[4:-3] == ["--", "sh", "-c", "echo 'a b' >>ran", ""]
    assert int(stat("-e", words[3], "true", env=cpu(name))[0].value) > 0


def test_transactions(cpu):
    found, _ = measure(cpu("ice lake"), "-T")
    assert found["tsx_cycles_per_transaction"] == close_to(count_of(0x13c) / count_of(0x1c9)) and len(found) == 4


def test_a_flag_chooses_among_the_pmus_that_have_an_event(cpu):
    for flags in ["--cputype", "atom"], ["--cputype", "cpu_atom"], ["--pmu-filter", "cpu_atom"]:
        counts = stat("-e", "cycles,cpu/topdown-retiring/,cs,cpu_core/cycles/", *flags, "true", env=cpu("alder lake"))
        assert [row.event.split("/")[0].split(":")[0] for row in counts] == ["cpu_atom", "cpu_atom", "cs", "cpu_core"]
    assert "cpu_core" not in stint("list", "--cputype", "atom", "pmu", env=cpu("alder lake")).stdout


def test_software_metrics_follow_from_the_counts_beside_them(counted):
    text = stint("stat", "-j", "-M", "Page_Faults_Per_Second,CPUs_utilized", counted, "faults=2000").stderr
    faults, clock, duration = map(json.loads, text.splitlines())
    seconds = float(clock["counter-value"]) / 1e3
    assert float(faults["metric-value"]) == pytest.approx(float(faults["counter-value"]) / seconds, rel=1e-4)
    assert float(duration["metric-value"]) == pytest.approx(seconds * 1e9 / float(duration["counter-value"]), abs=1e-4)


def shape(text):
    """What is left without numbers, spacing, a plain user's marks, and the unit of time, which perf 7.2 forgets."""
    lines = (re.sub(r"\d[\d.]*|-?nan|none|:u|\bns\b|tool/|(?<=_time)/", "", line).split()
             for line in text.splitlines() if "stint:" not in line)
    return list(filter(None, lines))


@pytest.mark.parametrize("flags", ["", "-x,", "-j", "--metric-only", "--metric-only -x,", "--metric-only -j",
                                   "--metric-no-group -x,", "--metric-no-threshold --affinity -x,", "-e cs -x,"])
def test_metrics_look_as_in_perf_7(flags):
    arguments = ["stat", *flags.split(), "-M", "CPUs_utilized,page_faults_per_second,cs_per_second", "true"]
    assert shape(stint(*arguments).stderr) == shape(run(need("perf7"), *arguments).stderr)


def test_the_generic_metrics_have_the_names_groups_and_units_of_perf_7():
    def described(program):
        return {(metric["MetricName"], metric["MetricGroup"], metric.get("ScaleUnit", "").lstrip("01"))
                for metric in json.loads(run(program, "list", "-j", "metric").stdout)
                if re.fullmatch(r"Default\d?", metric.get("MetricGroup", ""))}

    ours = described(STINT)
    assert len(ours) == 17 and ours <= described(need("perf7"))
    for words in ["--no-desc", "Default2"], ["--raw-dump", "Default3"]:
        assert stint("list", *words).stdout.split() == run("perf7", "list", *words).stdout.split()
    assert stint("list", "metricgroups").stdout.startswith("\nMetric Groups:\n\nDefault\nDefault2\n")


@pytest.mark.parametrize("name, group", [("sapphire rapids", "TopdownL2"), ("zen 4", "PipelineL1"),
                                         ("zen 4", "PipelineL2")])
def test_top_down_has_the_names_of_perf_7(cpu, name, group):
    theirs = run(need("perf7"), "list", "--raw-dump", group, env=os.environ | {"PERF_CPUID": cpu(name)["PERF_CPUID"]})
    if not theirs.stdout.split():
        pytest.skip("this perf7 has no tables of x86")
    assert stint("list", "--raw-dump", group, env=cpu(name)).stdout.split() == theirs.stdout.split()


def test_nothing_runs_if_no_event_can_be_counted():
    # No breakpoint can watch an unaligned word.
    arguments = ["stat", "-e", "mem:0x1001/8", "touch", "ran"]
    assert "No supported events found." in refusal(*arguments) and not Path("ran").exists()
    assert "No supported events found." in run(need("perf7"), *arguments, status=1).stderr


def test_group_makes_one_group_of_all_events(cpu):
    assert opened_groups(cpu("zen 3"), "-e", "cycles", "--group", "-e", "instructions,branches") == [[0, 1, 4]]


def test_counts_from_a_pipe_are_headed_pipe(perf):
    data = stint("stat", "record", "-e", "faults", "-o", "-", "true", text=False).stdout
    for program in STINT, perf:
        assert b"stats for 'pipe':" in run(program, "stat", "report", "-i", "-", input=data, text=False).stderr


def small_tables(events=None, formula="a / 2", **files):
    """A folder in Intel's layout, as a Windows editor would save it."""
    events = events or json.dumps({"Events": [
        {"EventName": "MY.EVENT", "EventCode": "0x2A, 0x2B", "UMask": "0x01", "CounterMask": "10", "MSRValue": "0x7"}]})
    metric = {"MetricName": "half", "Formula": formula, "Events": [{"Name": "MY.EVENT", "Alias": "a"}]}
    uncore = {"EventName": "UNC_X", "Unit": "CHA", "EventCode": "0x35", "UMask": "0x01", "UMaskExt": "0x00C817FE"}
    write_files(Path("tables"), {
        "mapfile.csv": "\ufeffFamily-model,Version,Filename,EventType\r\n\r\n"
                       "GenuineIntel-6-8F-[0-4],V1,/missing.json,core\r\nGenuineIntel-6-8F-[5-9],V1,/core.json,core\r\n"
                       "GenuineIntel-6-8F,V1,/uncore.json,uncore\r\nGenuineIntel-6-8F,V1,/metrics.json,metrics\r",
        "core.json": "\ufeff" + events, "uncore.json": json.dumps({"Events": [uncore]}),
        "metrics.json": json.dumps({"Metrics": [metric, {
            "MetricName": "boxes", "Formula": "a", "Events": [{"Name": "UNC_X", "Alias": "a"}]}]}),
    } | files)
    return ["--vendor-tables", "tables"]


@pytest.mark.parametrize("flags, cells", [([], 7), (["--metric-only"], 2)])
def test_a_comma_in_a_metrics_label_moves_no_column(cpu, flags, cells):
    metric = {"MetricName": "half", "Formula": "a / 2", "UnitOfMeasure": "a, b",
              "Events": [{"Name": "MY.EVENT", "Alias": "a"}]}
    tables = small_tables(**{"metrics.json": json.dumps({"Metrics": [metric]})})
    text = stint("stat", *tables, "-M", "half", "-x,", *flags, "true", env=cpu("sapphire rapids")).stderr
    assert "a. b" in text and len(text.splitlines()[0].split(",")) == cells


def test_tables_add_events_by_a_flag_or_a_setting(cpu):
    flag, environment = small_tables(), cpu("sapphire rapids")
    counts = stat("-e", "my.event,cpu/MY.EVENT,cmask=1/", *flag, "true", env=environment)
    assert [int(row.value) for row in counts] == [count_of(0xa00012a, 4, 7), count_of(0x100012a, 4, 7)]
    listed = stint("list", "--details", *flag, "unc_x", env=environment).stdout
    assert "[uncore_cha/event=0x35,umask=0xc817fe01/]" in listed
    assert "needs -a" in refusal("stat", *flag, "-M", "boxes", "true", env=environment)
    Path("settings").write_text("[core]\nvendor-tables = tables\n")
    environment["PERF_CONFIG"] = "settings"
    assert measure(environment, "-M", "half")[0] == {"half": count_of(0xa00012a, 4, 7) / 2}
    stint("record", "-e", "my.event", "true", env=environment)
    assert stint("evlist").stdout.startswith("my.event")


def table_of(*metrics):
    """Each is a name, a formula of a, the event that a is, and further members."""
    return small_tables(**{"metrics.json": json.dumps({"Metrics": [
        {"MetricName": name, "Formula": formula, "Events": [{"Name": event, "Alias": "a"}], **more}
        for name, formula, event, more in metrics]})})


@pytest.mark.parametrize("before, flags, left_out", [
    ([], ["--all-user"], {"kernel", "ticks"}), ([], ["--all-kernel"], {"user"}), (PLAIN_USER, [], {"kernel", "ticks"}),
])
def test_a_metric_of_a_side_that_is_not_counted_leaves_the_others(cpu, before, flags, left_out):
    if "--all-kernel" in flags:
        need_root()
    elif not flags and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("needs perf_event_paranoid 2")
    events = {"kernel": "MY.EVENT:SUP", "user": "MY.EVENT:USER", "both": "MY.EVENT"}
    events |= {"ticks": "TSC"} if "ticks" in left_out else {}
    flags = [*flags, *table_of(*((name, "a", event, {}) for name, event in events.items()))]
    text = run(*before, STINT, "stat", *flags, "-M", ",".join(events), "true", env=cpu("sapphire rapids")).stderr
    assert set(re.findall(r"# +nan (\w+)", text)) == set(re.findall(r"(\w+) cannot be counted", text)) == left_out
    assert set(re.findall(r"# +[1-9][\d.,]+ (\w+)", text)) == events.keys() - left_out


@pytest.mark.parametrize("share, named", [(60, "tma_deep (60.0%)"), (2, "tma_wide (150.0%)")])
def test_a_small_part_is_not_named_as_the_bottleneck(cpu, share, named):
    def node(name, value, **place):
        return name, f"{value} * a / a", "MY.EVENT", {"Category": "TMA", "UnitOfMeasure": "percent", **place}

    flag = table_of(node("Loss", 200, Level=1), node("Wide", 150, Level=2, ParentCategory="Loss"),
                    node("Deep", share, Level=3, ParentCategory="Wide"))
    text = stint("stat", *flag, "--topdown", "--td-level", "3", "--all-user", "true", env=cpu("sapphire rapids")).stderr
    assert f"is tma_loss (200.0%), above all {named};" in text and "/ --all-user -- true" in text


def test_names_from_a_table_stay_text(cpu):
    odd = "=\x1b[2J\n"
    flag = table_of((odd, "a", "MY.EVENT", {"MetricGroup": f"g;{odd}", "UnitOfMeasure": odd, "BriefDescription": odd}),
                    (odd + "2", "a", odd, {"MetricGroup": "g"}))
    for words in "stat -M g true", "stat -x, -M g true", "stat --metric-only -M g true", "list --details metric =":
        command, *rest = words.split()
        result = stint(command, *flag, *rest, env=cpu("sapphire rapids"))
        assert "\\x1b[2J" in result.stdout + result.stderr and not re.search("\x1b|,=", result.stdout + result.stderr)


@pytest.mark.parametrize("separator", ";\t")
def test_a_map_may_have_been_through_a_spreadsheet(cpu, separator):
    lines = (["GenuineIntel-6-8F", "V1", f"/{kind}.json", kind, "", "", ""] for kind in ("core", "metrics"))
    flag = small_tables(**{"mapfile.csv": "\r\n".join(separator.join(f'"{cell}"' for cell in line) for line in lines)})
    assert measure(cpu("sapphire rapids"), *flag, "-M", "half")[0] == {"half": count_of(0xa00012a, 4, 7) / 2}


def test_tables_are_read_only_when_needed(cpu):
    flag = small_tables(events="{")
    assert stat(*flag, "-e", "cycles", "-M", "insn_per_cycle", "true", env=cpu("sapphire rapids"))
    assert "has no table for this CPU" in stint("stat", *flag, "--topdown", "true", env=cpu("zen 4")).stderr


@pytest.mark.parametrize("make, words", [
    (lambda: small_tables('{"Events": [\n{"EventName": "A"'), "core.json:3: this is not JSON: it ends too early"),
    (lambda: small_tables('{\n"Events": nonsense}'), "core.json:2: this is not JSON"),
    (lambda: small_tables("[" * 1000), "this is not JSON: nesting too deep"),
    (lambda: small_tables("[" + "{}," * 200000 + "{}]"), "too many values"),
    (lambda: small_tables("[1]"), "core.json: it has no list called Events"),
    (lambda: small_tables('{"Events": [null]}'), "lacks its EventName"),
    (lambda: small_tables('{"Events": [{"EventName": "A", "EventCode": "x"}]}'), "EventCode of A is not a number"),
    (lambda: small_tables(**{"metrics.json": '{"Metrics": [7]}'}), "metrics.json: a metric lacks"),
    (lambda: (small_tables(), os.truncate("tables/core.json", 1 << 32))[0], "core.json"),
    (lambda: small_tables(formula="a +* 2"), "half cannot be counted: its formula lacks a number or a name at byte 4"),
    (lambda: small_tables(formula="(" * 100000), "nested too deeply"),
    (lambda: small_tables(formula="a / z"), "does not say what z is"),
    (lambda: table_of(("half", "a", ":c1", {})), "an input of half lacks its Name"),
    (lambda: small_tables(**{"mapfile.csv": "V1,GenuineIntel-6-8F,core,/core.json"}), "no line of tables/mapfile.csv"),
    (lambda: (small_tables(), os.remove("tables/mapfile.csv"))[0], "tables lacks the mapfile.csv"),
    (lambda: ["--vendor-tables", "nowhere"], "cannot read the makers' tables in nowhere"),
    (lambda: ["--vendor-tables", "."], "holds no maker's tables"),
])
def test_damaged_or_huge_tables_get_a_clear_error(cpu, make, words):
    assert words in refusal("stat", *make(), "-M", "half", "touch", "ran", env=cpu("sapphire rapids"))
    assert not Path("ran").exists()
