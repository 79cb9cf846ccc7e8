"""kvm is record, report and buildid-list with perf's defaults for hosts and guests."""

import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import STINT, need, need_root, refusal, run, stint
from machine.guest_kit import REAL
from reading import words

SIDES = [
    ("", "perf.data.guest", ["exclude_host"], 600), ("--guest", "perf.data.guest", ["exclude_host"], 600),
    ("--host", "perf.data.kvm", [], 2344), ("--host --guest", "perf.data.kvm", [], 2344),
    ("--host --no-guest", "perf.data.host", ["exclude_guest"], 1744),
]


@pytest.mark.parametrize("flags, name, excluded, samples", SIDES)
def test_the_sides_choose_the_file_the_events_and_the_samples(flags, name, excluded, samples):
    stint("kvm", *flags.split(), "record", "-N", "-e", "cpu-clock:u", "true")
    assert os.listdir() == [name]
    attr = stint("evlist", "-v", "-i", name).stdout.splitlines()[0]
    assert re.findall(r"exclude_(?:host|guest)", attr) == excluded and "IDENTIFIER" in attr
    shutil.copy(REAL / "host.data", name)
    assert sum(int(row[0]) for row in words("kvm", *flags.split(), "report", "-F", "sample,comm")) == samples
    assert stint("kvm", *flags.split(), "buildid-list").stdout == stint("buildid-list", "-i", name).stdout


def test_shares_are_of_all_samples_as_in_perf():
    arguments = ["kvm", "-i", REAL / "host.data", "report", "--stdio", "-s", "sym"]
    theirs = next(line.split() for line in run(need("perf"), *arguments).stdout.splitlines() if "[u]" in line)
    assert theirs in words(*arguments)


@pytest.mark.parametrize("arguments, cause", [
    ("", "needs a command"), ("stat", "kvm stat is not supported"), ("--no-guest report", "--host"),
    ("-o x report", "only for kvm record"), ("--guest-code report", "--guest-code is not supported"),
])
def test_what_it_lacks_is_refused(arguments, cause):
    assert cause in refusal("kvm", *arguments.split())


@pytest.mark.parametrize("flags", [[], ["--threads"], ["--call-graph", "auto"]])
def test_the_recorder_stores_the_cycle_counters_of_guests_as_they_come(flags):
    need_root()
    if run("unshare", "-m", "mount", "-t", "tmpfs", "none", "/sys/kernel/debug", status=None).returncode:
        pytest.skip("a private stand-in for debugfs cannot be mounted")
    for vm, numbers in (("41-9", [-5]), ("42-11", [7, 3 << 31, 32])):
        Path(f"{vm}/vcpu0").mkdir(parents=True)
        for name, number in zip(["tsc-offset", "tsc-scaling-ratio", "tsc-scaling-ratio-frac-bits"], numbers):
            Path(f"{vm}/vcpu0/{name}").write_text(f"{number}\n")
    kvm = "/sys/kernel/debug/kvm"
    start = f'mount -t tmpfs none /sys/kernel/debug && mkdir {kvm} && cp -r 41-9 {kvm} && exec "$@"'
    run("unshare", "-m", "sh", "-c", start, "-", STINT, "kvm", "-o", "out", "record", "-N", *flags, "-e", "cpu-clock:u",
        "sh", "-c", f"cp -r 42-11 {kvm}/new && mv {kvm}/new {kvm}/42-11")
    stint("repair", "-i", "out", "-o", "repaired")
    found = re.findall(b"stintgc1(.{32})", Path("repaired").read_bytes(), re.S)
    assert [struct.unpack("QqQQ", record) for record in found] == [(41, -5, 1, 0), (42, 7, 3 << 31, 32)]
