"""evlist and buildid-list."""

import re

import pytest

from harness import CASES, need, run, stint
from reading import words


@pytest.mark.parametrize("flags", ["", "-v", "-g", "-F"])
@pytest.mark.parametrize("name", ["groups/leader-reads.data", "tracepoints/sched.data", "formats/pipe-perf7.data"])
def test_the_events_are_listed_as_by_perf(name, flags):
    arguments = ["evlist", *flags.split(), "-i", CASES / name]
    # perf names a PMU and a tracepoint's number by the reader's machine, not the recording's.
    unlike = re.compile(r"# Tip.*\n| \((\w+:\w+|[a-z_]+)\)")
    assert unlike.sub("", stint(*arguments).stdout) == unlike.sub("", run(need("perf7"), *arguments, "-f").stdout)


def test_pmus_and_tracepoints_are_named_by_the_recording():
    assert "type: 10 (msr)" in stint("evlist", "-v", "-i", CASES / "groups/leader-reads.data").stdout
    assert "config: 0x136 (sched:sched_switch)" in stint("evlist", "-v", "-i", CASES / "tracepoints/sched.data").stdout


def test_the_table_of_build_ids_is_listed_as_by_perf(perf):
    arguments = ["buildid-list", "-f", "-i", CASES / "abi/plain.data"]
    assert sorted(stint(*arguments).stdout.splitlines()) == sorted(run(perf, *arguments).stdout.splitlines())


def test_build_ids_come_from_mappings_too():
    listed, hit = (words("buildid-list", *flags, "-i", CASES / "abi/attr144.data") for flags in ([], ["-H"]))
    assert ["05d16e04ab6584c440525a07f7799322301b25db", "/tmp/case/known"] in hit
    assert {path.rsplit("/")[-1] for _, path in listed} - {path.rsplit("/")[-1] for _, path in hit} == {
        "ld-linux-x86-64.so.2"
    }


def test_an_elf_files_own_id_is_listed(known):
    assert "Build ID: " + stint("buildid-list", "-i", known).stdout in run("readelf", "-n", known).stdout
