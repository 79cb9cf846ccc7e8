"""inject --guest-data brings guests' records into their host's recording."""

import os
import shutil
from pathlib import Path

import pytest

from binary.kit import BASE
from harness import refusal, run, stint
from machine.guest_kit import REAL, REAL_GUEST, Machine, guest, guest_ids, install, lines
from synthetic import CPU, ID, PLAIN, SECOND

EVERY_LINE = "--ns -F +machine_pid,+vcpu,-cpu,-dso --show-task-events --show-mmap-events --show-switch-events".split()


def merge(host, *guests, **options):
    """Each guest is its recording, and what follows its path."""
    flags = [f"--guest-data={machine.save(f'guest{n}')},{rest}" for n, (machine, rest) in enumerate(guests)]
    return stint("inject", "-i", host.save("host"), "-o", "merged", *flags, **options)


def host_of(*pids, vcpus=1, clock=(), **options):
    host = Machine(**options)
    if clock is not None:
        host.clock(*clock)
    for pid in pids:
        host.hypervisor(pid, vcpus)
    return host


def switch_times():
    return [line.split(":")[0] for line in lines("-i", "merged", "--ns", "-F", "time", "--show-switch-events")
            if " IN " in line]


@pytest.mark.parametrize("output", ["merged", "-"])
def test_perf_reads_the_merge_as_it_reads_its_own(perf, output):
    result = stint("inject", "-i", REAL / "host.data", "-o", output, REAL_GUEST, text=False)
    if output == "-":
        Path("merged").write_bytes(result.stdout)
    ours, theirs = (run(perf, "script", "-i", path, "--guestmount", REAL / "guestmount", *EVERY_LINE)
                    for path in ("merged", REAL / "injected.data"))
    for wanted, count in ((lambda line: line.startswith("VM:"), 4721), (lambda line: " :19" in line, 600)):
        found = [line for line in ours.stdout.splitlines() if wanted(line)]
        assert len(found) == count and found == [line for line in theirs.stdout.splitlines() if wanted(line)]
    assert "out of order" not in ours.stderr
    assert run(perf, "evlist", "-i", "merged").stdout.split()[-1] == "dummy:G"


def test_build_ids_come_along_and_find_the_cached_program(known):
    stint("inject", "-i", REAL / "host.data", "-o", "merged", REAL_GUEST)
    listed = [set(stint("buildid-list", "-i", path).stdout.splitlines())
              for path in ("merged", REAL / "host.data", REAL / "guest.data")]
    assert listed[0] == listed[1] | {line.replace("[kernel.kallsyms]", "[guest.kernel.kallsyms.193]")
                                     for line in listed[2]}
    if stint("buildid-list", "-i", known).stdout.strip() + " /tmp/case/known" not in listed[2]:
        pytest.skip("this compiler makes another build of known.c than the one that was recorded")
    stint("buildid-cache", "-a", known)
    assert len(lines("-i", "merged", "--symbols", "second")) == 48


@pytest.mark.parametrize("form", ["plain", "compressed", "big-endian", "piped host", "piped guest"])
def test_two_guests_with_the_same_pids_and_ids_stay_apart(form):
    order = ">" if form == "big-endian" else "<"
    host, guests = host_of(500, 600, vcpus=2, order=order), []
    for pid, name in ((500, "alpha"), (600, "gamma")):
        address = install(pid, name)
        inner = guest(2, order=order)
        inner.comm(f"in-{pid}")
        inner.mmap("/bin/work", BASE, 1 << 20)
        inner.on(2).switch(10, 0, 100)
        inner.sample(address, 11)
        inner.switch(1000, 100, 0)
        host.guest_sample(address, pid, pid, vcpu=1)
        guests.append(inner.compress(100) if form == "compressed" else inner)
    host = host.compress(70) if form == "compressed" else host
    paths = [machine.save(f"in{n}") for n, machine in enumerate([host, *guests])]
    piped = {"piped host": 0, "piped guest": 2}.get(form)
    fed = {} if piped is None else {"input": Path(paths[piped]).read_bytes()}
    paths = ["-" if n == piped else path for n, path in enumerate(paths)]
    flags = [f"--guest-data={paths[1]},500,0", "--guest-data", f"{paths[2]},600,0"]
    stint("inject", "-i", paths[0], "-o", "merged", *flags, text=False, **fed)
    assert guest_ids(stint("report", "-D", "-i", "merged").stdout) == [
        (2, -1, 501, 500, 0), (3, -1, 502, 500, 1), (4, -1, 601, 600, 0), (5, -1, 602, 600, 1)]
    assert lines("-i", "merged", "--guestmount", "mount", "-F", "machine_pid,vcpu,comm,pid,ip,sym") == [
        f"VM: 500 VCPU:001 in-500 100 {address:x} alpha", f"VM: 600 VCPU:001 in-600 100 {address:x} gamma"]


def test_a_long_index_is_split_and_perf_reads_every_part(perf):
    cpus = 3000
    host, inner = host_of(500, vcpus=cpus), guest(cpus)
    for vcpu in (0, 1363, 1364, cpus - 1):
        inner.on(vcpu + 1).switch(10 + vcpu, 0, 100)
    merge(host, (inner, "500,0"))
    expected = [(2 + vcpu, -1, 501 + vcpu, 500, vcpu) for vcpu in range(cpus)]
    for dump in (stint("report", "-D", "-i", "merged").stdout, run(perf, "report", "-D", "-i", "merged").stdout):
        assert guest_ids(dump) == expected and dump.count("PERF_RECORD_ID_INDEX") == 3
    assert [line.split()[0] for line in lines("-i", "merged", "-F", "vcpu", "--show-switch-events")[::2]] == [
        "VCPU:000", "VCPU:1363", "VCPU:1364", "VCPU:2999"]


def stored(host, pid, offset, ratio=1, bits=0):
    host.add(65, b"stintgc1" + host.words(pid, offset % 2**64, ratio, bits) + bytes(32))


@pytest.mark.parametrize("given, kept, expected", [
    ("500,1000", None, "5.000002500"), ("500,-1000", None, "5.000004500"),
    ("500,0xfffffffffffffc18", None, "5.000004500"),
    ("500,1000,2", None, "5.000001250"), ("500", (1000,), "5.000002500"), ("500", (1000, 3 << 31, 32), "5.000001666"),
    ("500,-1000", (1000,), "5.000004500"),
])
def test_times_go_through_the_cycle_counters(given, kept, expected):
    # The guest's cycle is 2 ns, and its time of 7,300 ns is cycle 3,500. The host's is 1 ns, from 5 s.
    host, inner = host_of(500, clock=(3, 8, 5 * SECOND)), guest(clock=(1, 4, 300))
    inner.switch(7300, 0, 100)
    host.guest_sample(BASE, 5 * SECOND + 1, 500)
    if kept:
        stored(host, 500, 77)
        stored(host, 500, *kept)
        stored(host, 600, 88)
    assert "warning" not in merge(host, (inner, given)).stderr
    assert switch_times() == [expected]


def test_without_cycle_counters_the_time_of_day_aligns_them():
    host, inner = host_of(500, clock=None), guest(clock=None)
    host.features[29] = host.pack("IIQQ", 1, 1, 1000 * SECOND, 50 * SECOND)
    inner.features[29] = inner.pack("IIQQ", 1, 1, 1002 * SECOND, 7 * SECOND)
    inner.switch(8 * SECOND, 0, 100)
    assert "time of day" in merge(host, (inner, "500")).stderr
    assert switch_times() == ["53.000000000"]


def test_merged_records_keep_the_promise_of_the_rounds(perf):
    host, inner = host_of(500), guest()
    for step in range(1, 40):
        inner.switch(100 * step, 0, 100 + step)
        host.guest_sample(BASE, 100 * step + 50, 500)
        if step % 3 == 0:
            host.round()
    merge(host, (inner, "500,0"))
    assert lines("-i", "merged", "-F", "tid") == [str(100 + step) for step in range(1, 40)]
    result = run(perf, "script", "-i", "merged", "--ns", "-F", "time", "--show-switch-events")
    times = [line.split(":")[0] for line in result.stdout.splitlines()]
    assert len(times) >= 2 * 39 and times == sorted(times) and "out of order" not in result.stderr


@pytest.mark.parametrize("name", ["fc_vcpu {}", "vcpu{}", "crosvm_vcpu{}", "kvm-vcpu-{}"])
def test_other_hypervisors_names_for_vcpus_serve(name):
    host = host_of()
    host.hypervisor(500, 2, name)
    merge(host, (guest(2), "500,0"))
    index = guest_ids(stint("report", "-D", "-i", "merged").stdout)
    assert [row[2:] for row in index] == [(501, 500, 0), (502, 500, 1)]


def nameless():
    host = host_of()
    host.hypervisor(500, 1, "qemu")
    return host


@pytest.mark.parametrize("host, inner, cure", [
    (host_of(500, fields=PLAIN), guest(), "host have no sample ids. Record with --sample-identifier"),
    (host_of(500, fields=PLAIN | ID), guest(), "--sample-identifier"),
    (host_of(500), guest(fields=PLAIN | CPU), "guest0 have no sample ids. Record with --sample-identifier"),
    (host_of(500), Machine(), "Record the guest with -a"),
    (nameless(), guest(), "debug-threads=on"),
    (host_of(700), guest(), "names no thread of process 500"),
    (host_of(500), guest(2), "has CPU 1, but"),
    (host_of(500), guest(clock=None), "guest0 has no clock data"),
    (host_of(500, clock=None), guest(), "-k mono"),
])
def test_a_missing_precondition_is_named_with_its_cure(host, inner, cure):
    assert cure in merge(host, (inner, "500,0"), status=2).stderr
    assert sorted(os.listdir()) == ["guest0", "host"]


def test_an_offset_that_is_needed_and_unknown_is_asked_for():
    inject = ["inject", "-i", REAL / "host.data", "-o", "out"]
    assert "kvm/193-*/vcpu0/tsc-offset" in refusal(*inject, f"--guest-data={REAL}/guest.data,193")
    assert "misses the host's recording" in stint(*inject, f"--guest-data={REAL}/guest.data,193,0").stderr


def test_samples_that_the_guest_cannot_explain_are_told():
    host, inner = host_of(500), guest()
    for time in (20, 40):
        host.guest_sample(BASE, time, 500)
    assert "--switch-events" in merge(host, (inner, "500,0")).stderr
    inner.switch(30, 0, 100)
    assert "1 of the guest's 2 samples are later" in merge(host, (inner, "500,0")).stderr
    assert "no sample in the guest" in merge(host_of(500), (inner, "500,0")).stderr


def test_a_sample_after_the_guests_recording_goes_to_none_of_its_tasks():
    host, inner, address = host_of(500), guest(), install(500, "alpha")
    inner.mmap("/bin/work", BASE, 1 << 20)
    inner.switch(10, 0, 100)
    inner.comm("bystander", 200, time=30)
    for time in (20, 10**7):
        host.guest_sample(address, time, 500)
    merge(host, (inner, "500,0"))
    assert lines("-i", "merged", "--guestmount", "mount", "-F", "pid,ip,sym") == [
        f"100 {address:x} alpha", f"500 {address:x} [unknown]"]


def test_a_merged_file_takes_another_guest_but_not_the_same():
    merge(host_of(500, 600), (guest(), "500,0"))
    stint("inject", "-i", "merged", "-o", "both", "--guest-data=guest0,600,0")
    assert [row[0::3] for row in guest_ids(stint("report", "-D", "-i", "both").stdout)] == [(2, 500), (3, 600)]
    assert "already" in refusal("inject", "-i", "merged", "-o", "again", "--guest-data=guest0,500,0")
    assert "twice" in refusal("inject", "-i", "host", "-o", "again", "--guest-data=guest0,500,0",
                              "--guest-data=guest0,500,0")


@pytest.mark.parametrize("value", [
    "guest", ",1", "guest,", "guest,0", "guest,qemu", "guest,1,", "guest,1,1.5", "guest,1,0,0", "guest,1,0,nan",
    "guest,1,0,1,1", "guest,4294967297",
])
def test_a_bad_value_is_refused(value):
    assert "--guest-data: " in stint("inject", "-o", "out", f"--guest-data={value}", status=2).stderr


def test_the_output_may_not_be_a_guests_recording():
    shutil.copy(REAL / "guest.data", "guest")
    assert "would change the input" in refusal("inject", "-i", REAL / "host.data", "-o", "guest",
                                               "--guest-data=guest,193,0")
    assert Path("guest").read_bytes() == (REAL / "guest.data").read_bytes()
