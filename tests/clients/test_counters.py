"""The command lines of the clients that count with perf, and what each takes from the answers."""

import os
import re
from pathlib import Path

import pytest

from harness import run
from processes import with_mount

TOPLEV_EVENTS = ["page-faults", "task-clock", "duration_time", "emulation-faults", "context-switches"]
TOPLEV_GROUPS = "{page-faults,task-clock},duration_time,{emulation-faults,context-switches}"


def fields(text, separator):
    """Every line that is not a comment or empty is a row."""
    return [[field.strip() for field in line.split(separator)] for line in text.splitlines() if line[:1] not in "#"]


def plain(event):
    """A plain user's events count in user space alone, and say so."""
    return re.sub(r":u$|(?<=/)u$", "", event)


@pytest.fixture
def toplev(link):
    """Runs `perf stat` with descriptor 3 on a file, and gives the rows there."""
    def stat(*arguments, prefix=()):
        run(*prefix, "sh", "-c", 'exec "$@" 3>log', "-", link, "stat", "-x;", "--log-fd", "3", *arguments)
        return fields(Path("log").read_text(), ";")

    return stat


@pytest.mark.parametrize("interval", ["-I", "--interval-print"])
def test_jmh_perfnorm_finds_time_count_and_event_in_fields_1_2_and_4(as_perf, interval):
    # No machine has this event of the software PMU.
    line = f"stat --log-fd 2 --field-separator , --event page-faults,software/config=999/ {interval} 20 sleep 0.1"
    rows = fields(as_perf(line).stderr, ",")
    assert rows and [plain(row[3]) for row in rows] == ["page-faults", "software/config=999/"] * (len(rows) // 2)
    times = [float(row[0]) for row in rows[::2]]
    assert times == sorted(set(times)) and {row[1] for row in rows[1::2]} == {"<not supported>"}
    assert 10 < sum(int(row[1]) for row in rows[::2] if row[1] != "<not counted>") < 1000


def test_jmh_perf_finds_the_heading_and_each_comment(as_perf, known):
    text = as_perf("stat --log-fd 2 --delay 1 --detailed --detailed --detailed", known, "spin").stderr
    counts = text.split("Performance counter stats")[1]
    assert re.search(r"^ +[\d,.]+ msec +task-clock\S* +# +[\d.]+ +CPUs utilized", counts, re.M)
    assert re.search(r"^ +(<not supported>|<not counted>|[\d,]+) +L1-dcache-prefetches", counts, re.M)
    assert all("#" in line for line in counts.splitlines() if "/sec" in line)


def test_toplev_probes_with_a_descriptor(link):
    result = run("sh", "-c", 'exec "$@" 3>log', "-", link, "stat", "--log-fd", "3", "true")
    assert "Performance counter stats" in Path("log").read_text() and "counter stats" not in result.stderr


@pytest.mark.parametrize("interval", [[], ["-I", "20"]], ids=["whole", "intervals"])
def test_toplev_gets_rows_in_the_order_asked(toplev, interval):
    rows = [row[bool(interval):] for row in toplev(*interval, "-e", TOPLEV_GROUPS, "sleep", "0.1")]
    assert rows and [plain(row[2]) for row in rows] == TOPLEV_EVENTS * (len(rows) // 5)
    assert sum(int(row[0]) for row in rows[2::5]) >= 10**8
    assert {row[0] for row in rows[3::5]} <= {"0", "<not counted>"}


def test_toplev_is_told_what_was_not_counted(toplev):
    assert toplev("-D", "600000", "-e", "page-faults", "true")[0][0] == "<not counted>"


def test_toplev_names_raw_events_in_groups(toplev):
    # A core PMU whose type is that of the software events, of which 2 is page faults and 8 emulation faults.
    os.makedirs("devices/cpu/format")
    for name, text in {"type": "1", "format/event": "config:0-7", "format/umask": "config:8-15"}.items():
        Path("devices/cpu", name).write_text(f"{text}\n")
    events = ["cpu/event=0x8,umask=0x0/", "cpu/event=0x2,umask=0x0/"]
    rows = toplev("-e", "{%s},page-faults" % ",".join(events), "true",
                  prefix=with_mount("--bind", "devices", "/sys/bus/event_source/devices"))
    assert [row[2] for row in rows] == [*events, "page-faults"]
    assert rows[0][0] == "0" and rows[1][0] == rows[2][0] != "0"


def test_toplev_reads_counts_back(as_perf):
    live = fields(as_perf("stat record -x; -o counts -e {page-faults,task-clock} true").stderr, ";")
    again = fields(as_perf("stat report -x; -i counts").stderr, ";")
    assert [row[:5] for row in again] == [row[:5] for row in live] and int(live[0][0]) > 10


@pytest.mark.vm
@pytest.mark.parametrize("flags, places", [
    ("-A", [["CPU0"], ["CPU1"]]),
    ("-A --percore-show-thread", [["CPU0"], ["CPU1"]]),
    ("--per-core", [["S0-D0-C0", "1"], ["S0-D0-C1", "1"]]),
    ("--per-socket", [["S0", "2"]]),
])
def test_toplev_gets_each_place_before_its_counts(toplev, flags, places):
    rows = toplev("-a", *flags.split(), "-e", "{page-faults,cpu-clock},emulation-faults", "true")
    for place in places:
        own = [row[len(place):] for row in rows if row[:len(place)] == place]
        assert [row[2] for row in own] == ["page-faults", "cpu-clock", "emulation-faults"] and float(own[1][0]) > 0
    assert len(rows) == 3 * len(places)
