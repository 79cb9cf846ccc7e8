"""Each guest is a machine of its own, whose tasks and files explain the host's samples in it."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from binary.kit import BASE, build, functions
from harness import refusal, stint
from machine.guest_kit import ANY, REAL, REAL_GUEST, TEXT, Machine, guest_ids, install, lines, real_mount
from reading import words
from synthetic import CALLCHAIN, CPU, IDENTIFIER, KERNEL_FRAMES, PLAIN, USER_FRAMES, padded

WHO = "machine_pid,vcpu,comm,pid,ip,sym,dso"
SIDE_BAND = ["--show-task-events", "--show-mmap-events", "--show-switch-events"]


@pytest.fixture(params=["perf's", "stint's"])
def real(request):
    if request.param == "perf's":
        return REAL / "injected.data"
    stint("inject", "-i", REAL / "host.data", "-o", "merged", REAL_GUEST)
    return "merged"


def test_the_real_pair_gives_its_known_answers(real, known):
    assert guest_ids(stint("report", "-D", "-i", real).stdout) == [(20, -1, 196, 193, 0), (21, -1, 197, 193, 1)]
    text = lines("-i", real, "-F", "+machine_pid,+vcpu", *SIDE_BAND)
    assert Counter(line[:16] for line in text if line.startswith("VM:") and "PERF_RECORD" in line) == {
        "VM: 193 VCPU:000": 2576, "VM: 193 VCPU:001": 2145}
    assert sum(line.startswith("VM:") and "PERF_RECORD" not in line for line in text) == 517 + 83
    rows = words("kvm", "-i", real, "--guestmount", real_mount(known), "report", "-F", "sample,vcpu,pid,dso,sym")
    assert ["10", "001", "136:known", "known", "[u]", "first"] in rows
    assert ["48", "001", "136:known", "known", "[u]", "second"] in rows
    assert sum(int(row[0]) for row in rows if row[-1] == "native_write_msr") == 84


def test_an_archive_carries_the_guests_files(real, known):
    files = ["--only-guests", "--dsos", "known,[guest.kernel.kallsyms.193],[9pnet]"]
    before = lines("-i", real, *files, "--guestmount", real_mount(known))
    stint("archive", "-i", real, "--guestmount", "mount", "-o", "all.tar")
    shutil.rmtree("mount")
    assert lines("-i", "all.tar", *files) == before and sum(" second+" in line for line in before) == 48


def merged(*guests, tail=True, **options):
    """Guest n has one VCPU, whose id is 2 + n. All machines have a process 100 that maps /bin/work at BASE."""
    host = Machine(1 + len(guests), **options)
    host.comm("on-host")
    host.mmap("/bin/work", BASE, 1 << 20)
    for id, pid in enumerate(guests, 2):
        host.on(1).hypervisor(pid)
        host.index((id, ANY, pid + 1, pid, 0), tail=tail)
        host.on(id, in_guest=True).kernel()
        host.comm(f"in-{pid}")
        host.mmap("/bin/work", BASE, 1 << 20)
        host.switch(10, 0, 100)
    return host.on(1)


def twins():
    host = merged(500, 600)
    address = install(500, "alpha")
    assert install(600, "gamma") == address
    for time in (20, 30):
        host.guest_sample(address, time, 500)
        host.guest_sample(address, time + 1, 600)
        host.sample(address, time + 2)
    return host, address


def test_equal_pids_never_mix():
    host, address = twins()
    flags = ["-i", host.save("merged"), "--guestmount", "mount"]
    assert lines(*flags, "-F", WHO) == 2 * [
        f"VM: 500 VCPU:000 in-500 100 {address:x} alpha (/bin/work)",
        f"VM: 600 VCPU:000 in-600 100 {address:x} gamma (/bin/work)",
        f"on-host 100 {address:x} [unknown] (/bin/work)",
    ]
    assert words("report", *flags, "-F", "sample,pid") == [
        ["2", "100:on-host"], ["2", "100:in-500"], ["2", "100:in-600"]]
    assert [row[:3] + row[-1:] for row in words("report", *flags, "-F", "sample,machine_pid,vcpu,sym")[1:]] == [
        ["2", "500", "000", "alpha"], ["2", "600", "000", "gamma"]]


def test_an_export_keeps_equal_pids_apart():
    stint("export", "-i", twins()[0].save("merged"), "--format", "firefox", "-o", "out.json")
    threads = json.loads(Path("out.json").read_text())["threads"]
    tids = {thread["name"]: thread["tid"] for thread in threads}
    assert tids == {"on-host": 100, "in-500": 10000100, "in-600": 20000100}


def test_too_many_guests_are_refused():
    host = Machine()
    for pid in range(1, 5000):
        host.guest_sample(TEXT, pid, pid)
    assert "limit of 4096 virtual machines" in refusal("report", "-i", host.save("host"))


@pytest.mark.parametrize("flags, shown", [
    ("--machine-pid 600", "in-600"), ("--machine-pid 0,500", "in-500 on-host"), ("--vcpu 0", "in-500 in-600"),
    ("--vcpu 1", ""), ("--only-host", "on-host"), ("--only-guests --machine-pid 0-500", "in-500"),
])
def test_filters_pick_machines_and_vcpus(flags, shown):
    host = merged(500, 600)
    host.sample(BASE, 20)
    for pid in (500, 600):
        host.guest_sample(BASE, 20, pid)
    flags = ["-i", host.save("merged"), *flags.split()]
    assert sorted(lines(*flags, "-F", "comm")) == shown.split()
    assert words("report", *flags, "-s", "comm") == [["33.33%", name] for name in shown.split()]


def test_an_index_without_its_tail_names_no_guest():
    host = merged(500, tail=False)
    host.guest_sample(BASE, 20, 500)
    host.sample(BASE, 21)
    assert lines("-i", host.save("merged"), "-F", WHO) == [
        f"VM: 500 VCPU:000 CPU 0/KVM 500 {BASE:x} [unknown] ([unknown])", f"on-host 100 {BASE:x} [unknown] (/bin/work)"]
    dump = stint("report", "-D", "-i", "merged").stdout
    assert "id: 2  idx: 0  cpu: -1  tid: 501\n" in dump and not guest_ids(dump)


def test_each_part_of_a_split_index_has_its_own_tail():
    host = Machine(5)
    host.index((1, 0, ANY), tail=False)
    host.index((2, ANY, 501, 500, 0), (3, ANY, 502, 500, 1))
    host.index((4, ANY, 503, 500, 2), (5, 1, ANY, 0, 0))
    for vcpu in range(3):
        host.on(2 + vcpu, in_guest=True).switch(10, 0, 100 + vcpu)
        host.guest_sample(BASE, 20 + vcpu, 500, vcpu)
    seen = lines("-i", host.save("merged"), "-F", "machine_pid,vcpu,tid")
    assert seen == [f"VM: 500 VCPU:00{n} 10{n}" for n in range(3)]


@pytest.mark.parallel
def test_a_sample_goes_to_the_task_of_its_own_time_across_windows():
    host, expected = merged(500), []
    host.guest_sample(BASE, 5, 500)
    for step in range(1, 12001):
        time, task = 100 * step, 1000 + step % 7
        # The file has the sample before the switch that it follows.
        host.guest_sample(BASE, time + 1, 500)
        if step % 3 == 1:
            host.on(2, in_guest=True).switch(time, 0, task)
        expected.append(str(task) if step % 3 == 1 else expected[-1])
        host.guest_sample(BASE, time + 2, 500)
        host.sample(BASE, time + 3)
        if step % 50 == 0:
            host.round()
    seen = lines("-i", host.save("merged"), "--only-guests", "--workers", "3", "-F", "tid")
    assert seen == ["501"] + [task for task in expected for _ in range(2)]


def test_a_sample_without_frames_is_its_own_chain():
    host = merged(500, fields=PLAIN | CPU | IDENTIFIER | CALLCHAIN)
    address = install(500, "alpha")
    host.guest_sample(address, 20, 500, chain=[KERNEL_FRAMES, USER_FRAMES])
    seen = lines("-i", host.save("merged"), "--guestmount", "mount", "-F", "comm,ip,sym")
    assert seen[:2] == ["in-500", f"{address:x} alpha"]


def test_a_guests_kernel_is_not_taken_for_the_hosts():
    host = Machine(2)
    host.kernel()
    host.index((2, ANY, 501, 500, 0))
    running = bytes.fromhex(stint("buildid-list", "-k").stdout)
    body = host.pack("iiQQQB3x20sII", -1, 0, TEXT, 1 << 24, TEXT, len(running), running, 5, 2)
    host.on(2, in_guest=True).sideband(10, body + padded("[kernel.kallsyms]_text"), 0, 0, 0, 1 << 14)
    host.sample(TEXT + 16, 20, mode=1)
    assert lines("-i", host.save("merged"), "-F", "ip,sym") == [f"{TEXT + 16:x} [unknown]"]


def test_the_host_never_lends_its_names():
    program = build("work", "-shared", "-nostdlib", source="int hosts(int n) { return n + 1; }")
    address = BASE + functions(program)["hosts"][0]
    Path("kallsyms").write_text(f"{TEXT:x} T _text\n{TEXT + 16:x} T hosts_kernel\n")
    host = merged(500)
    host.features = {}
    for machine in (1, 2):
        host.on(machine, in_guest=machine == 2).mmap(str(program), BASE, 1 << 20)
        host.kernel()
    host.guest_sample(address, 20, 500)
    host.guest_sample(TEXT + 16, 21, 500)
    host.sample(address, 22)
    host.sample(TEXT + 16, 23, mode=1)
    result = stint("script", "-i", host.save("merged"), "--kallsyms", "kallsyms", "--symfs", "/", "-F", "ip,sym")
    assert result.stdout.split()[1::2] == ["[unknown]", "[unknown]", "hosts", "hosts_kernel"]
    assert "--guestkallsyms" in result.stderr and "--guestmount" in result.stderr


MODULE = 0xFFFFFFFFC0001000
KALLSYMS = f"{TEXT:x} T _text\n{TEXT + 16:x} T in_core\n{MODULE:x} t in_module\t[ext4]\n"
MODULES = f"ext4 8192 1 - Live {MODULE:#x}\nhidden 4096 0 - Live 0x0000000000000000\n"


def unmerged():
    host = Machine()
    host.hypervisor(500, 2)
    host.guest_sample(TEXT + 17, 20, 500, vcpu=1)
    host.guest_sample(MODULE + 1, 21, 500)
    return host.save("host")


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff\r\n" + text.replace("\n", " \r\n")])
def test_a_guests_kernel_is_named_without_any_record_of_it(saved):
    Path("mount/500/proc").mkdir(parents=True)
    Path("mount/500/proc/kallsyms").write_text(saved(KALLSYMS))
    Path("mount/500/proc/modules").write_text(saved(MODULES))
    files = ["--guestkallsyms", "mount/500/proc/kallsyms", "--guestmodules", "mount/500/proc/modules"]
    for flags, kernel in ((files, "[guest.kernel.kallsyms]"),
                          (["--guestmount", "mount"], "[guest.kernel.kallsyms.500]")):
        assert lines("-i", unmerged(), *flags, "-F", "vcpu,ip,sym,dso") == [
            f"VCPU:001 {TEXT + 17:x} in_core ({kernel})", f"VCPU:000 {MODULE + 1:x} in_module ([ext4])"]


def test_a_list_of_modules_that_is_none_is_refused():
    Path("kallsyms").write_text(KALLSYMS)
    assert "kallsyms is not a list of modules" in refusal("script", "-i", unmerged(), "--guestmodules", "kallsyms")
    assert "cannot read nowhere" in refusal("report", "-i", "host", "--guestmount", "nowhere")


def test_a_guests_vmlinux_is_moved_to_where_its_kernel_was():
    source = "int _text(void) { return 0; } int in_core(int n) { return n + 1; }"
    image = functions(build("vmlinux", "-static", "-nostdlib", "-fno-toplevel-reorder", "-Wl,-e_text", source=source))
    host = merged(500)
    host.guest_sample(TEXT + image["in_core"][0] - image["_text"][0], 20, 500)
    assert lines("-i", host.save("merged"), "--guestvmlinux", "vmlinux", "-F", "ip,sym")[0].endswith(" in_core")


def test_generated_code_is_named_by_the_guests_own_map():
    host = merged(500, 600)
    for id, pid in ((2, 500), (3, 600)):
        Path(f"mount/{pid}/tmp").mkdir(parents=True)
        Path(f"mount/{pid}/tmp/perf-100.map").write_text(f"1000 10 compiled_in_{pid}\n")
        host.on(id, in_guest=True).mmap("//anon", 0x1000, 0x1000)
        host.guest_sample(0x1001, pid, pid)
    assert lines("-i", host.save("merged"), "--guestmount", "mount", "-F", "ip,sym") == [
        "1001 compiled_in_500", "1001 compiled_in_600"]


@pytest.mark.parametrize("rounds", [False, True])
def test_a_kernel_that_is_mapped_late_does_not_change_earlier_samples(rounds):
    Path("kallsyms").write_text(KALLSYMS)
    host = merged(500)
    for time in range(1, 3000):
        host.guest_sample(TEXT + 17, time, 500)
        if rounds:
            host.round()
    place = host.pack("iiQQQ", -1, 0, TEXT, 1 << 24, TEXT) + padded("[kernel.kallsyms]_text")
    host.on(2, in_guest=True).sideband(1, place, 0, 0, 5000, 1)
    host.on(1).guest_sample(TEXT + 17, 5001, 500)
    seen = lines("-i", host.save("merged"), "--guestkallsyms", "kallsyms", "-F", "ip,sym")
    assert seen == [f"{TEXT + 17:x} in_core"] * 3000
