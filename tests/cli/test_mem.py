"""`mem`, and `c2c record`. The mock makes each page fault a sample of any event."""

import os
import random
import re

import pytest

from accesses import HEAP, HIT, HITM, L1, LOAD, RAM, WRITE, Accesses, describe_pmus, source
from accesses import sharer_program  # noqa: F401
from harness import STINT, need, need_root, refusal, run, stint
from synthetic import DATA_PAGE
from two_cores import INTEL, PLAIN_USER, mock_machine, two_cpus  # noqa: F401


@pytest.fixture(name="having")
def machine_having(machine, folder):
    def environment(*names, **traits):
        devices, cpus = describe_pmus(folder / "devices", *names, **traits), two_cpus()
        kinds = [f"{number}:{cpu}" for number in (4, 11) for cpu in sorted(os.sched_getaffinity(0))]
        if "cpu_atom" in names:
            kinds = [f"{number}:{cpu}" for (_, number), cpu in zip(INTEL, cpus)]
            for (name, _), cpu in zip(INTEL, cpus):
                (devices / name / "cpus").write_text(f"{cpu}\n")
        return machine(INTEL) | {"MOCK_DEVICES": str(devices), "MOCK_KINDS": " ".join(kinds)}

    return environment


def recorded(environment, *words, before=()):
    """Each event's name and the fields of its attr."""
    run(*before, STINT, *words, "true", env=environment)
    lines = [line.split(": type: ") for line in stint("evlist", "-f", "-v").stdout.splitlines() if "dummy" not in line]
    return {name: dict(re.findall(r"(\w+)(?: })?: ([^,]+)", "type: " + fields)) for name, fields in lines}


def test_intel_samples_loads_and_stores_with_the_events_that_perfs_manual_names(having):
    need_root()
    events = recorded(having("cpu"), "mem", "record")
    assert list(events) == ["cpu/mem-loads,ldlat=30/P", "cpu/mem-stores/P"]
    loads, stores = events.values()
    assert (loads["config"][:5], int(loads["config1"], 16), stores["config"][:5]) == ("0x1cd", 30, "0x2cd")
    for attr in loads, stores:
        assert re.search(r"ADDR.*DATA_SRC.*WEIGHT", attr["sample_type"]) and "PHYS" not in attr["sample_type"]
        assert attr["precise_ip"] == "3"
    assert "mem-loads" in stint("mem", "report", "--stdio").stdout


@pytest.mark.parametrize("words, names", [
    ("mem -t load record --ldlat 100", ["cpu/mem-loads,ldlat=100/P"]),
    ("mem rec -t STORE", ["cpu/mem-stores/P"]),
    ("c2c record -e ldlat-loads -l 50", ["cpu/mem-loads,ldlat=50/P"]),
    ("c2c record -e ldlat-stores -- -e page-faults -k mono", ["page-faults", "cpu/mem-stores/P"]),
])
def test_flags_choose_among_the_events(having, words, names):
    need_root()
    assert list(recorded(having("cpu"), *words.split())) == names


def test_an_auxiliary_event_leads_the_loads_of_each_kind_of_core_that_has_one(having):
    need_root()
    events = recorded(having("cpu_core", "cpu_atom", aux=True), "c2c", "record")
    assert [attr["config"].split()[0] for attr in events.values()] == ["0x5d0", "0x6d0", "0x8203", "0x1cd", "0x2cd"]
    assert all(re.search("CPU.*PHYS_ADDR", attr["sample_type"]) and attr["precise_ip"] for attr in events.values())
    assert "{cpu_core/mem-loads-aux/,cpu_core/mem-loads,ldlat=30/}" in stint("evlist", "-g").stdout
    assert "Total records" in stint("c2c", "report").stdout


def test_sapphire_rapids_has_that_leader_on_its_one_kind_of_core(having):
    stint("mem", "record", "-t", "load", "true", env=having("cpu", aux=True))
    assert re.match(r"\{cpu/mem-loads-aux/u?,cpu/mem-loads,ldlat=30/u?\}", stint("evlist", "-g").stdout)


def test_amd_samples_with_ibs_and_is_listed_as_perf_lists_it(having, folder):
    need_root()
    zen = having("ibs_op")
    assert list(recorded(zen, "c2c", "record")) == ["ibs_op//"]
    assert stint("mem", "record", "-e", "list", env=zen).stdout == "mem-ldst     : available\n"
    assert "changes nothing" in stint("mem", "record", "--ldlat", "200", "true", env=zen).stderr
    assert "cannot sample loads alone" in refusal("mem", "record", "-t", "load", "true", env=zen)
    assert "Linux 6.14" in refusal("mem", "record", "-U", "true", env=zen)


def test_a_newer_ibs_filters_by_latency_and_by_privilege(having):
    zen = having("ibs_op", ibs_terms=["ldlat", "swfilt"], ibs_latency=True)
    [attr] = recorded(zen, "c2c", "record", "-u", "-l", "256").values()
    assert (attr["config1"], attr["config2"], attr["exclude_kernel"]) == ("0x100", "0x1", "1")
    assert "from 128 to 2048" in refusal("c2c", "record", "-l", "30", "true", env=zen)


def test_a_plain_user_records_without_physical_addresses(having):
    with open("/proc/sys/kernel/perf_event_paranoid") as setting:
        if int(setting.read()) != 2:
            pytest.skip("needs perf_event_paranoid 2")
    for attr in recorded(having("cpu"), "c2c", "record", before=PLAIN_USER).values():
        assert attr["exclude_kernel"] and "PHYS" not in attr["sample_type"]


@pytest.mark.parametrize("pmu, cause", [("other", "no PMU of this machine can sample loads"), ("arm_spe_0", "SPE")])
def test_a_machine_with_no_such_event_says_so_and_runs_nothing(having, pmu, cause):
    for words in ["mem", "record", "touch", "ran"], ["c2c", "record", "touch", "ran"], ["mem", "record", "-e", "list"]:
        assert cause in refusal(*words, env=having(pmu))
    assert not os.path.exists("ran") and not os.path.exists("perf.data")


def test_any_event_can_stand_in(sharer):
    program, symbols = sharer
    stint("mem", "record", "-e", f"mem:{symbols['counters'] + 8:#x}/8:w:u", "--", program)
    assert "[.] counters+0x8" in stint("mem", "report", "--stdio", "-s", "symbol_daddr").stdout


def test_a_latency_that_no_event_takes_is_not_passed_over_in_silence():
    assert "--ldlat changes nothing" in stint("mem", "record", "-e", "page-faults", "--ldlat", "50", "true").stderr


def test_perf_reads_the_nodes_of_physical_memory_in_our_recording_as_in_its_own(sharer):
    need_root()
    stint("c2c", "record", "-e", "page-faults", "-o", "ours", "--", sharer[0])
    run(need("perf7"), "record", "-e", "page-faults", "-N", "-B", "-o", "theirs", "true")
    headers = (run("perf7", "report", "--header-only", "-I", "-i", path).stdout for path in ("ours", "theirs"))
    ours, theirs = (re.findall(r"^# (?:memory nodes| +\d+ \[).*", header, re.M) for header in headers)
    if not theirs:
        pytest.skip("the kernel does not list its blocks of memory")
    assert ours == theirs


def accesses(sharer):
    chance, recording = random.Random(3), Accesses(sharer, DATA_PAGE)
    for step in range(12):
        address = chance.choice([recording.symbols["counters"] + 8, HEAP + 72])
        recording.access(chance.choice(["count_left", "main"]), address,
                         chance.choice([HITM, WRITE, source(LOAD, HIT | L1), source(LOAD, HIT | RAM)]), 1 + step % 3,
                         weight=7 << step)
    recording.save()


def table(text):
    """Without perf's tip, and the empty column for branches that it adds."""
    text = text.partition("#\n# (Tip")[0]
    rows = [re.sub(r"(IPC +\[IPC Coverage\]|- +-) *$", "", line).split() for line in text.splitlines()]
    return [row for row in rows if row and not re.match(r"# (\.|Sort order)", " ".join(row))]


@pytest.mark.parametrize("flags", [
    "", "-t store", "-p --data-page-size", "-s mem,snoop", "-s dso_daddr", "-F overhead,sym", "-s mem -C 0 -U",
])
def test_the_report_is_perfs(sharer, flags):
    accesses(sharer)
    words = ["mem", "report", "--stdio", *flags.split()]
    assert table(stint(*words).stdout) == table(run(need("perf7"), *words).stdout)


def test_the_settings_of_report_hold_until_a_flag_says_otherwise(sharer, folder):
    accesses(sharer)
    words = "mem", "report", "-q", "-s", "local_weight"
    (folder / ".perfconfig").write_text("[report]\npercent-limit = 20\n")
    assert [row[2] for row in table(stint(*words).stdout)] == [str(7 << 11), str(7 << 10)]
    assert len(table(stint(*words, "--percent-limit", "0").stdout)) == 12


def test_the_dump_is_perfs(sharer):
    accesses(sharer)
    words = ["mem", "-D", "-x", ",", "report", "-p", "--data-page-size"]
    assert stint(*words).stdout == run(need("perf7"), "mem", "report", "-D", "-x,", *words[-2:]).stdout


def test_the_cache_line_the_operation_and_the_instruction_are_keys(sharer):
    recording = Accesses(sharer)
    for offset, weight in (0, 10), (63, 20), (64, 70):
        recording.access("main", recording.symbols["counters"] + offset if offset < 64 else HEAP + 70, HITM, 1, weight)
    recording.save()
    assert table(stint("mem", "report", "-q", "-s", "dcacheline,op,symbol_iaddr").stdout) == [
        f"70.00% 1 [.] {HEAP + 64:#018x} LOAD [.] main+0x0".split(),
        "30.00% 2 [.] counters+0x0 LOAD [.] main+0x0".split()]
