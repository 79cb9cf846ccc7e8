"""Each setting of ~/.perfconfig does what its flag does, and what it does for perf."""

import os
import re
from pathlib import Path

import pytest

from harness import STINT, need, need_root, refusal, run, stint
from record.support import CLOCK
from render.test_report import calls, table  # noqa: F401

pytestmark = pytest.mark.usefixtures("calls")
FILE = Path(".perfconfig")


def configure(*settings):
    lines = (re.sub(r"(.*?)\.", r"[\1]\n", setting, count=1) for setting in settings)
    FILE.write_text("".join(f"{line}\n" for line in lines))


def report(*flags):
    return stint("report", "--stdio", *flags).stdout


REPORTS = [
    ("report.children=false", "-g none", "--no-children"),
    ("report.percent-limit=30", "--no-children", "--percent-limit 30"),
    ("report.sort_order=sym,dso", "-g none --no-children", "-s sym,dso"),
    ("report.sort_order=sym", "-g none --no-children -s +cpu", "-s sym,cpu"),
    ("hist.percentage=relative", "-g none --no-children -S plan,rare", "--percentage relative"),
    ("call-graph.print-type=folded", "--no-children", "-g folded"),
    ("call-graph.order=caller", "--no-children", "-g caller"),
    ("call-graph.threshold=15", "--no-children", "-g 15"),
    ("call-graph.print-limit=2", "--no-children", "-g 0.5,2"),
]


@pytest.mark.parametrize("setting, flags, same", REPORTS)
def test_a_setting_of_report_does_what_its_flag_does(setting, flags, same):
    without, expected = report(*flags.split()), report(*flags.split(), *same.split())
    configure(setting)
    assert report(*flags.split()) == expected != without


@pytest.mark.parametrize("setting, flags", [case[:2] for case in REPORTS])
def test_a_setting_of_report_does_what_it_does_for_perf(setting, flags):
    need("perf7")
    configure(setting)
    assert table(report(*flags.split())) == table(run("perf7", "report", "--stdio", *flags.split()).stdout)


@pytest.mark.parametrize("setting, flags", [
    ("report.children=no", "--children"),
    ("report.children=yes", "--hierarchy"),
    ("report.percent-limit=30", "--percent-limit 1"),
    ("report.percent-limit=30", "--no-percent-limit"),
    ("report.sort_order=dso", "-s sym"),
    ("report.sort_order=", ""),
    ("call-graph.threshold=15", "--percent-limit 1"),
    ("top.children=false", ""),
])
def test_a_flag_overrides_a_setting_and_another_commands_setting_does_nothing(setting, flags):
    expected = report(*flags.split())
    configure(setting)
    assert report(*flags.split()) == expected


def test_settings_of_diff_and_stat():
    diff = ["diff", "perf.data", "perf.data"]
    expected = stint(*diff, "-c", "ratio").stdout
    configure("diff.compute=ratio", "stat.no-csv-summary")
    assert stint(*diff).stdout == expected
    assert "summary" not in stint("stat", "-x,", "-I1000", "--summary", "-e", "task-clock", "true").stderr


def test_settings_choose_the_cache_and_whether_record_fills_it():
    configure("buildid.dir=~/kept", "record.build-id=no-cache")
    stint("record", *CLOCK, "--buildid-all", "true")
    assert not Path("kept").exists()
    configure("buildid.dir=~/kept", "record.build-id=cache")
    stint("record", *CLOCK, "--buildid-all", "true")
    assert Path("kept/.build-id").is_dir() and not Path(".debug").exists()
    configure("buildid.dir=/dev/null")
    assert not stint("record", "-q", *CLOCK, "--buildid-all", "true").stderr and not Path(".debug").exists()


@pytest.mark.parametrize("setting, command, words", [
    ("annotate.demangle=maybe", "annotate", "'maybe' is not true or false"),
    ("annotate.disassembler_style=arm", "top", "'arm' is not att or intel"),
    ("call-graph.print-type=round", "top", "'round' is not supported"),
    ("record.build-id=all", "record", "'all' is none of cache, no-cache, skip, mmap"),
    ("report.percent-limit=1,5", "report", "'1,5' is not a percentage"),
    ("pager.report=less", "report", "'less' is not true or false"),
])
def test_a_bad_value_is_named_with_its_line(setting, command, words):
    configure(setting)
    said = refusal(command, *["true"] * (command in ("record", "top")))
    assert f".perfconfig:2: {setting.split('=')[0]}: {words}" in said
    stint("evlist")


def test_each_setting_that_is_said_to_be_used_has_a_flag_in_its_commands():
    text = " ".join(stint("config", "--help-all").stdout.split())
    names = re.search(r"stint uses (.*), pager.COMMAND", text)[1].split(", ")
    assert len(names) > 30
    switches = [name for name in names if not re.search(r"call-graph|style|percentage|id|beauti|compute|add_", name)]
    for value in ("0", "1"):
        configure(*(f"{name}={value}" for name in switches), "trace.tracepoint_beautifiers=libtraceevent")
        for command in ("annotate", "report", "top", "diff", "record", "stat", "trace"):
            # Settings are taken before the flags, so it is the flag that fails.
            flag = "--workers" if command in ("annotate", "report", "top", "diff") else "--delay"
            assert refusal(command, flag, "x").startswith(f"stint: {flag}"), command


def test_a_file_that_cannot_be_read_is_named_once():
    expected = report()
    FILE.write_text("[report]\nchildren: false\n")
    result = stint("report", "--stdio")
    assert result.stdout == expected and result.stderr.count(".perfconfig:2: a = must follow the key") == 1


def test_no_program_is_taken_from_another_users_file():
    need_root()
    configure("annotate.objdump=/bin/false")
    assert "passed over" not in stint("report", "--stdio").stderr
    os.chown(FILE, 65534, 65534)
    assert "annotate.objdump is passed over" in stint("report", "--stdio").stderr


def test_debug_verbose_is_the_commands_own_v():
    assert stint("--debug", "verbose=1", "evlist").stdout == stint("evlist", "-v").stdout != stint("evlist").stdout
    assert stint("--debug", "verbose=0", "evlist").stdout == stint("evlist").stdout
    said = stint("--debug", "verbose=2", "record", *CLOCK, "true").stderr
    assert "perf_event_attr:" in said
    assert "Give verbose=N" in refusal("--debug", "stderr", "report")


def test_debug_verbose_gives_whole_paths_as_in_perf():
    stint("record", *CLOCK, "--", "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done")
    for program in STINT, need("perf7"):
        for level in 0, 1:
            text = run(program, "--debug", f"verbose={level}", "report", "--stdio", "-s", "dso").stdout
            assert ("/libc.so" in text) == bool(level)


def test_empty_kinds_of_record_are_listed_on_request_as_in_perf():
    line = "          THROTTLE events:          0  ( 0.0%)\n"
    assert line not in report("--stats") and line in report("--stats", "--no-skip-empty")
    configure("report.skip-empty=false")
    assert line in report("--stats") and line in run(need("perf7"), "report", "--stats").stdout


def test_a_debug_file_gains_the_details_and_loses_nothing():
    Path("log").write_text("kept\n")
    said = stint("--debug-file", "log", "record", "-vv", *CLOCK, "true").stderr
    assert "perf_event_attr:" not in said and "Captured" in said
    assert Path("log").read_text().startswith("kept\n") and "perf_event_attr:" in Path("log").read_text()
