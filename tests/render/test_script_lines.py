"""The rarer flags and fields of script, against perf 7's."""

import re
import struct
from pathlib import Path

import pytest

from harness import CASES, need, refusal, run, stint
from looping import record_loop
from reading import saved
from synthetic import IN_KERNEL, PLAIN, SECOND, Recording

SCHED, GROUP = CASES / "tracepoints/sched.data", CASES / "groups/leader-reads.data"
#: perf 7 forgets the name of a thread that has exited.
BEFORE_EXITS = ["--time", ",87"]


def both(*arguments, **options):
    arguments = ["script", "--no-inline", *arguments]
    return stint(*arguments, **options).stdout, run(need("perf7"), *arguments, "-f", **options).stdout


@pytest.fixture(scope="module")
def loop(session_folder):
    return record_loop(session_folder, "lines-loop")


@pytest.mark.parametrize(
    "flags, shown",
    [
        ("-G -F +insn,+insnlen", " insn: "),
        ("-F +insn --max-stack 2", "\n insn: "),
        ("-G -F +srccode", "\n|"),
        ("-F +srccode --max-stack 1", "\n\n|"),
        ("-G -F +flags", " " * 24),
        ("-G --deltatime --ns", " 0.000000000: "),
        ("--stop-bt outer", " outer+"),
        ("-G -L -a", "long-nam "),
    ],
)
def test_the_text_is_perfs(loop, flags, shown):
    ours, theirs = both("-i", loop, *flags.split())
    assert ours == theirs and shown in ours


@pytest.mark.parametrize("flags", ["--deltatime", "--deltatime --show-task-events -F -comm", "-L", "-F +flags"])
def test_the_text_of_tracepoints_is_perfs(flags):
    ours, theirs = both("-i", SCHED, *BEFORE_EXITS, *flags.split())
    assert ours == theirs and ours


def test_two_origins_of_time_are_refused():
    assert "--deltatime" in refusal("script", "-i", SCHED, "--deltatime", "--reltime")


def test_each_events_dump_is_perfs():
    for folder in "ours", "theirs":
        Path(folder).mkdir()
        saved(SCHED.read_bytes(), f"{folder}/perf.data")
    flags = ["script", "--per-event-dump", *BEFORE_EXITS]
    result = stint(*flags, cwd="ours")
    run(need("perf7"), *flags, cwd="theirs")
    ours, theirs = ({path.name: path.read_text() for path in Path(x).glob("*.dump")} for x in ("ours", "theirs"))
    assert ours == theirs and not result.stdout
    switches = len(ours["perf.data.sched:sched_switch.dump"].splitlines())
    assert switches and f"sched_switch.dump ({switches} samples)" in result.stderr


def test_an_events_name_chooses_no_folder():
    stint("script", "--per-event-dump", "-i", saved(GROUP.read_bytes()))
    assert {path.name for path in Path().glob("*.dump")} == {"perf.data.cpu-clock.dump", "perf.data.msr_tsc_.dump"}


@pytest.mark.parametrize("command", ["script", "annotate", "sched latency", "lock contention"])
def test_the_dump_has_perfs_records(command):
    def heads(text):
        return sorted(re.findall(r"\d+ 0x\w+ \[0x\w+\]: PERF_RECORD_(?:SAMPLE|COMM|FORK|EXIT).*", text))

    ours = heads(stint(*command.split(), "-i", SCHED, "-D").stdout)
    assert ours and ours == heads(run(need("perf7"), "script", "-f", "-i", SCHED, "-D").stdout)


def test_diff_dumps_each_recording():
    each = [stint("script", "-D", "-i", path).stdout for path in (SCHED, GROUP)]
    assert stint("diff", "-D", SCHED, GROUP).stdout == "".join(each)


def test_misordered_samples_are_counted_as_perf_counts_them():
    recording = Recording(PLAIN)
    for time in 5, 6, 7, 8, 2, 9:
        recording.sample(0x1000, time * SECOND)
        recording.round()
    for result in stint("script", "-d", "-i", saved(recording)), run(need("perf7"), "script", "-d", "-f"):
        assert "Misordered timestamps: 1\n" in result.stderr and not result.stdout


def test_bpf_events_are_perfs():
    recording = Recording(PLAIN)
    recording.comm("loader")
    recording.function("bpf_prog_1_probe", 0xFFFF0000, time=SECOND)
    recording.sideband(18, struct.pack("<HHIQ", 1, 0, 7, 0), 100, 100, SECOND + 1)
    recording.sample(0xFFFF0008, 2 * SECOND, mode=IN_KERNEL)
    ours, theirs = both("-i", saved(recording), "--show-bpf-events", "-F", "time")
    assert ours == theirs and "KSYMBOL" in ours and "BPF_EVENT type 1, flags 0, id 7" in ours


def test_counts_are_listed_as_perf_lists_them():
    ours, theirs = both("-i", "-", input=(CASES / "formats/stat-pipe-perf7.data").read_bytes(), text=False)
    assert ours == theirs and b" task-clock\n" in ours
    stored = CASES / "formats/stat-perf6.data"
    assert stint("script", "-i", stored).stdout == run(need("perf"), "script", "-f", "-i", stored).stdout


@pytest.mark.parametrize("flags", ["-F ip", "--per-event-dump", "--pid 1", "-S main"])
def test_flags_for_samples_are_refused_for_counts(flags):
    assert "holds counts" in refusal("script", "-i", CASES / "formats/stat-perf6.data", *flags.split())


def test_a_groups_metric_is_the_ratio_of_its_periods():
    lines = stint("script", "-i", GROUP, "-F", "time,period,event,metric").stdout.splitlines()
    assert len(lines) > 3 and len(lines) % 3 == 0
    for clock, ticks, metric in zip(*[map(str.split, lines)] * 3):
        assert metric[:2] == [clock[0], "metric:"] and metric[3] == "G/sec"
        assert float(metric[2]) == pytest.approx(int(ticks[1]) / int(clock[1]), abs=0.001)
    assert "READ" in refusal("script", "-i", SCHED, "-F", "+metric")
