"""The paths that only a machine with a PMU takes. The mock makes each page fault an instruction."""

import gzip
import json
import platform
import re
from collections import Counter

import pytest

from counting import are_faults, ask, rows, started, stat
from harness import PUBLIC, STINT, refusal, stint
from terminals import eventually, on_screen
from two_cores import ARM, INTEL, PLAIN_USER, count_region_program, mock_machine, mover_program  # noqa: F401

MACHINES = {"intel": (INTEL, {}), "arm": (ARM, {}), "arm before 6.6": (ARM, {"MOCK_OLD_ARM": "1"})}
WORK = ["small=500", "big=4500"]


@pytest.fixture(params=MACHINES, name="hybrid")
def any_hybrid(request, machine):
    kinds, settings = MACHINES[request.param]
    return machine(kinds, **settings)


def leaves(*flags, **options):
    sums = Counter()
    for line in stint("export", "--format", "folded", *flags, **options).stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        sums[stack.split(";")[-1]] += int(weight)
    return sums["on_small_core"], sums["on_big_core"]


def record_faults(environment, mover, *flags, work=WORK):
    stint("record", "-e", "instructions:u", "-c", "1", *flags, "--", mover, *work, env=environment)


def test_an_export_holds_every_kind_of_core_unless_one_is_named(hybrid, mover):
    record_faults(hybrid, mover)
    assert leaves() == leaves("-e", "instructions") == leaves("-e", "instructions:u") == (500, 4500)
    small, big = sorted(re.findall(r"^\w+/instructions/", stint("evlist").stdout, re.M))
    assert (leaves("-e", small), leaves("-e", big + "u")) == ((500, 0), (0, 4500))


def test_a_thread_is_followed_over_both_kinds_before_linux_6_6(machine, mover):
    record_faults(machine(ARM, MOCK_OLD_ARM="1"), mover, "--per-thread")
    assert leaves() == (500, 4500)


def test_pictures_and_listings_hold_both_kinds_and_perfs_text_keeps_them_apart(machine, mover):
    record_faults(machine(INTEL), mover)
    for command in (["flame", "--svg", "-o", "-"], ["export", "--format", "firefox"], ["export", "--format", "jsonl"]):
        result = stint(*command)
        assert "on_small_core" in result.stdout and "on_big_core" in result.stdout
        assert "cpu_atom" not in result.stdout + result.stderr
    profile = gzip.decompress(stint("export", "--format", "pprof", text=False).stdout)
    assert b"instructions:u" in profile and b"cpu_" not in profile
    assert re.findall(r"on_\w+_core", stint("annotate", "--stdio").stdout)[0] == "on_big_core"
    apart = ["cpu_atom/instructions/u", "cpu_core/instructions/u"]
    assert re.findall(r"of event '(.*)'", stint("report", "--stdio").stdout) == apart
    assert sorted(set(stint("script", "-F", "event").stdout.replace(":", "").split())) == apart


def test_twins_are_found_in_a_pipe_in_groups_and_among_raw_events(machine, mover):
    events = ["-e", "{instructions,r11,r22}:u", "-e", "instructions:u"]
    piped = stint("record", *events, "-c", "1", "-o", "-", "--", mover, *WORK, env=machine(INTEL), text=False).stdout
    with open("piped", "wb") as file:
        file.write(piped)
    for name in ("instructions", "instructions:u", "r11", "r22"):
        assert leaves("-i", "piped", "-e", name) == (500, 4500)


def test_a_recording_by_perf_on_alder_lake_is_one_event():
    path = PUBLIC / "quipper" / "perf.data.hybrid_topology"
    if not path.exists():
        pytest.skip("needs the third-party recordings")
    total = sum(map(int, stint("script", "-i", path, "-F", "period").stdout.split()))
    exported = stint("export", "-i", path, "--format", "jsonl", "-e", "cycles").stdout
    assert {json.loads(line)["event"] for line in exported.splitlines()} == {"cycles:ppp"}
    folded = stint("export", "-i", path, "--format", "folded").stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == total > 0


def test_the_gate_judges_the_sum_wherever_the_work_ran(machine, mover):
    for name, work in (("old", ["small=500", "big=2000"]), ("new", ["small=500", "big=4000"])):
        record_faults(machine(INTEL), mover, "-o", name, work=work)
    result = stint("diff", "--fail-above", "50", "old", "new", status=3)
    assert "on_big_core" in result.stderr and "cpu_" not in result.stdout
    old, new = re.search(r"Total: (\d+) -> (\d+)", result.stdout).groups()
    assert are_faults(old, 2500) and are_faults(new, 4500)


def test_the_browser_opens_on_both_kinds(machine, mover):
    record_faults(machine(INTEL), mover)
    with on_screen("report") as screen:
        screen.shows("on_small_core", "on_big_core")


def test_top_shows_one_table(hybrid, mover):
    flags = ["--stdio", "-d", "60", "-e", "instructions:u", "-c", "1"]
    shown = stint("top", *flags, "--", mover, *WORK, env=hybrid).stdout
    assert re.findall(r"of event '(.*)'", shown) == ["instructions:u"]
    assert shown.index("on_big_core") < shown.index("on_small_core")


def test_each_kind_counts_its_own_part_and_is_not_scaled_for_the_others(hybrid, mover):
    small, big = stat("-e", "instructions", mover, *WORK, env=hybrid)
    assert are_faults(small.value, 500) and are_faults(big.value, 4500)
    stint("stat", "record", "-e", "{instructions,branches}", mover, *WORK, env=hybrid)
    merged = rows(stint("stat", "report", "-x;", "--hybrid-merge").stderr)
    assert [are_faults(row.value, 5000) for row in merged] == [True, True]


@pytest.mark.plain
def test_the_library_sums_the_kinds_of_core(hybrid, count_region):
    counts = count_region("instructions:u,faults:u", env=hybrid)
    assert list(counts) == ["instructions:u", "faults:u"]
    value, enabled, running = counts["instructions:u"]
    assert are_faults(value, 2000) and running > 0.9 * enabled


def test_doctor_and_list_find_the_counters(hybrid):
    assert "yes  hardware counters" in stint("doctor", env=hybrid).stdout
    assert "cycles" in {event["EventName"] for event in json.loads(stint("list", "--json", "hw", env=hybrid).stdout)}


@pytest.mark.parametrize(
    "flags, event, precise",
    [("-g", "cycles", True), ("--call-graph auto", "cycles", False), ("--call-graph dwarf", "cycles", False),
     ("--off-cpu", "cpu-clock", False)],
)
def test_the_default_event_suits_what_is_asked(hybrid, flags, event, precise):
    stint("record", *flags.split(), "true", env=hybrid)
    first = stint("evlist", "-v").stdout.splitlines()[0]
    assert event in first.split()[0] and ("precise_ip" in first) == precise


def test_cores_that_only_count_are_sampled_by_the_clock(hybrid, mover):
    hybrid["MOCK_ONLY_COUNTS"] = "1"
    stint("record", "--", mover, "small=20000", "big=20000", env=hybrid)
    assert stint("evlist").stdout.startswith("cpu-clock") and int(stint("script", "-F", "period").stdout.split()[0])
    assert "cycles" in refusal("record", "-e", "cycles", "true", env=hybrid)


@pytest.mark.parametrize(
    "model, name, kinds",
    [("spr", "mem_load_retired.l3_miss", ["cpu_core"]), ("glm", "mem_load_uops_retired.hitm", ["cpu_atom"]),
     ("ix86arch", "instruction_retired", ["cpu_atom", "cpu_core"])],
)
def test_a_makers_name_is_opened_only_on_the_cores_that_it_means(machine, model, name, kinds):
    if platform.machine() != "x86_64":
        pytest.skip("libpfm knows Intel's CPUs only on x86-64")
    counted = stat("-e", name + ":u", "true", env=machine(INTEL, LIBPFM_FORCE_PMU=model))
    assert [row.event for row in counted] == [f"{kind}/{name}/u" for kind in kinds]
    if len(kinds) == 1:
        assert "lacks the PMU" in refusal("stat", "-e", name, "true", env=machine(ARM, LIBPFM_FORCE_PMU=model))


@pytest.mark.parametrize("limit", [["prlimit", "--memlock=0"], []], ids=["shared ring", "usual limit"])
def test_copies_of_stacks_that_fill_a_ring_crowd_out_no_mapping(machine, mover, limit):
    def mappings():
        return stint("script", "-f", "--show-mmap-events", "-F", "pid", status=None).stdout

    flags = ["-e", "instructions", "-c", "5", "--call-graph", "auto"]
    # All of a user's rings share one allowance of locked memory, which other tests of that user would take.
    user = [word.replace("65534", "65533") for word in PLAIN_USER]
    with started(*limit, *user, STINT, "record", *flags, mover, "serve", env=machine(INTEL)) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        # The worst case is a ring that is empty at first, since the copies then leave no scrap of it.
        eventually(lambda: "libc" in mappings())
        for step in ("stop", "big=2000", *["map"] * 100, "go"):
            ask(recorder, step)
        recorder.communicate()
    assert "LOST" in stint("report", "-f", "--stats").stdout
    assert mappings().count("(0x70000)") == 100
