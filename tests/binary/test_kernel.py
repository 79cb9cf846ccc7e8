"""Names for the kernel, its modules, BPF programs and the vdso."""

import functools
import gzip
import lzma
import os
import re
import struct
from pathlib import Path

import pytest

from binary.kit import BASE, KERNEL, SOURCE, UNKNOWN, Recording, build, build_id, complaints, functions, names
from harness import CASES, need, run, stint

LINKED, MOVED, MODULE = 0xFFFFFFFF81000000, 0xFFFFFFFF9A200000, 0xFFFFFFFFC0400000
OTHER_ID = "5a" * 20
KALLSYMS = f"""{LINKED:x} T _text
{LINKED + 0x100:x} T schedule
{LINKED + 0x200:x} t idle
{MODULE:x} t mod_first\t[my_mod]
{MODULE + 0x40:x} T mod_second\t[my_mod]
"""


def cache(id, name, leaf, contents):
    place = Path(".debug", name, id)
    place.mkdir(parents=True)
    (place / leaf).write_bytes(contents)
    Path(".debug/.build-id", id[:2]).mkdir(parents=True, exist_ok=True)
    Path(".debug/.build-id", id[:2], id[2:]).symlink_to(f"../../{name}/{id}")


@pytest.fixture(scope="session")
def running():
    """The running kernel's build id, the address of _text, and how far beyond that schedule() is."""
    found = re.findall(r"^(\w+) T (_text|schedule)$", Path("/proc/kallsyms").read_text(), re.M)
    addresses = {name: int(address, 16) for address, name in found}
    id = re.search(rb"\x14\0\0\0\x03\0\0\0GNU\0(.{20})", Path("/sys/kernel/notes").read_bytes(), re.S)
    if not addresses.get("_text") or not id:
        pytest.skip("the kernel hides its addresses, or has no build id")
    return id[1].hex(), addresses["_text"], addresses["schedule"] - addresses["_text"] + 4


@pytest.mark.parametrize("shift", [0, 0x1200000])
def test_the_running_kernel_names_its_own_build_wherever_that_was_loaded(running, shift):
    id, text, schedule = running
    Recording(host="elsewhere").map_kernel(text + shift, id).sample(text + shift + schedule, mode=KERNEL).write()
    assert names() == ["schedule"]


def test_the_running_kernel_never_names_another_build(running):
    _, text, schedule = running
    Recording().map_kernel(text, OTHER_ID).sample(text + schedule, mode=KERNEL).write()
    assert names() == [UNKNOWN]
    assert re.search(f"another kernel.*{OTHER_ID}.*--kallsyms", complaints())


@pytest.mark.parametrize("change", [None, "host", "release", "address", "boot"])
def test_without_a_build_id_it_must_be_this_very_boot(running, change):
    _, text, schedule = running
    text += 0x200000 if change == "address" else 0
    recording = Recording(**{change: "other"}) if change in ("host", "release") else Recording()
    recording.map_kernel(text).sample(text + schedule, mode=KERNEL).write()
    if change == "boot":
        os.utime("perf.data", (1000, 1000))
    assert names() == [UNKNOWN if change else "schedule"]


def test_a_real_recording_of_another_kernel_gets_bare_addresses():
    script = stint("script", "-i", CASES / "delay/cpu0-perf7.data", "-F", "ip,sym,dso").stdout
    in_kernel = [line.split()[1] for line in script.splitlines() if "[kernel.kallsyms]" in line]
    assert set(in_kernel) == {UNKNOWN}


def test_a_cached_list_of_another_boot_is_moved_but_not_its_modules():
    cache(OTHER_ID, "[kernel.kallsyms]", "kallsyms", KALLSYMS.encode())
    recording = Recording(host="elsewhere").map_kernel(MOVED, OTHER_ID).map("[my_mod]", MODULE, 0x4000, mode=KERNEL)
    recording.sample(MOVED + 0x1FF, MOVED + 0x200, MODULE, mode=KERNEL).write()
    assert names() == ["schedule", "idle", UNKNOWN]


@pytest.mark.parametrize("shift, name", [(0, "mod_second"), (-0x1000, UNKNOWN)])
def test_a_cached_list_names_a_module_only_where_it_was(shift, name):
    cache(OTHER_ID, "[kernel.kallsyms]", "kallsyms", KALLSYMS.encode())
    recording = Recording().map_kernel(LINKED, OTHER_ID).map("/gone/my-mod.ko", MODULE + shift, 0x4000, mode=KERNEL)
    recording.sample(MODULE + 0x40, mode=KERNEL).write()
    assert names() == [name]


@pytest.mark.parametrize(
    "text", [KALLSYMS, "\ufeff" + KALLSYMS.replace("\n", " \r\n\r\n").replace("\t", "    ").replace("ffff", "FFFF")]
)
def test_the_given_list_is_used_however_it_was_saved(text):
    Path("list").write_bytes(text.encode())
    recording = Recording().map_kernel(MOVED, OTHER_ID).map("[my_mod]", MODULE, 0x4000, mode=KERNEL)
    recording.sample(MOVED + 0x100, MODULE + 0x3F, MODULE + 0x40, mode=KERNEL).write()
    assert names("--kallsyms", "list") == ["schedule", "mod_first", "mod_second"]


def test_hidden_addresses_give_no_names_and_a_cure():
    Path("list").write_text(re.sub(r"(?m)^\w+", "0" * 16, KALLSYMS))
    Recording().map_kernel(LINKED).sample(LINKED + 0x100, mode=KERNEL).write()
    assert names("--kallsyms", "list") == [UNKNOWN]
    assert "kptr_restrict" in complaints("--kallsyms", "list")


def test_a_vmlinux_is_moved_if_it_is_the_build_that_ran():
    source = '__asm__(".text; .globl _text; _text: .skip 64");' + SOURCE
    flags = ["-nostdlib", "-static", "-fno-pie", "-mcmodel=kernel", f"-Wl,-e,main,-Ttext-segment={LINKED:#x}"]
    kernel = build("kernel", *flags, source=source)
    values = {line.split()[2]: int(line.split()[0], 16) for line in run("nm", kernel).stdout.splitlines()}
    address = MOVED + values["hidden"] - values["_text"]
    Recording().map_kernel(MOVED, OTHER_ID).sample(address, mode=KERNEL).write("other.data")
    assert names("-i", "other.data", "--vmlinux", kernel) == [UNKNOWN]
    assert "another build" in complaints("-i", "other.data", "--vmlinux", kernel)

    Recording(release="1.2").map_kernel(MOVED, build_id(kernel)).sample(address, mode=KERNEL).write()
    assert names() == [UNKNOWN]
    assert names("--vmlinux", kernel) == ["hidden"]
    Path("root/usr/lib/debug/boot").mkdir(parents=True)
    kernel.rename("root/usr/lib/debug/boot/vmlinux-1.2")
    assert names("--symfs", "root") == ["hidden"]
    assert names("--symfs", "root", "--ignore-vmlinux") == [UNKNOWN]


def zstd_frame(data):
    """One block that is stored as it is."""
    return b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(data)) + (len(data) << 3 | 1).to_bytes(3, "little") + data


@pytest.mark.parametrize(
    "suffix, pack", [("", bytes), (".xz", lzma.compress), (".gz", gzip.compress), (".zst", zstd_frame)]
)
def test_a_module_is_named_from_its_file(folder, suffix, pack):
    source = SOURCE + '__attribute__((section(".init.text"))) int starts(void) { return 1; }'
    built = build("built.ko", "-r", "-nostdlib", "-Wl,--build-id", source=source)
    values = {line.split()[2]: int(line.split()[0], 16) for line in run("nm", built).stdout.splitlines()}
    module = folder / f"my-mod.ko{suffix}"
    module.write_bytes(pack(built.read_bytes()))
    for id, expected in (build_id(built), ["hidden", "main"]), (OTHER_ID, [UNKNOWN] * 2):
        recording = Recording().map_kernel(MOVED, OTHER_ID).map(module, MODULE, 0x4000, id=id, mode=KERNEL)
        recording.sample(MODULE + values["hidden"], MODULE + values["main"], mode=KERNEL).write()
        assert names() == expected
    assert "[my_mod]" in stint("report", "--stdio").stdout


def test_a_bpf_program_has_its_name_while_it_is_loaded():
    recording = Recording().map_kernel(LINKED, OTHER_ID)
    for name, gone in (b"bpf_prog_1_one", 0), (b"bpf_prog_1_one", 1), (b"bpf_prog_2_two", 0):
        recording.add_side_band(17, 0, struct.pack("<QIHH16s", MODULE, 0x80, 1, gone, name))
        recording.sample(MODULE + 8, mode=KERNEL)
    recording.write()
    assert names() == ["bpf_prog_1_one", UNKNOWN, "bpf_prog_2_two"]


@pytest.fixture
def vdso():
    """A copy of this kernel's vdso, and an offset in its clock_getres."""
    start, end = (int(x, 16) for x in re.search(r"(\w+)-(\w+) .*\[vdso]", Path("/proc/self/maps").read_text()).groups())
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        Path("vdso.so").write_bytes(memory.read(end - start))
    return next(start for name, (start, _) in functions("vdso.so").items() if "clock_getres" in name)


@pytest.mark.parametrize("case", ["same id", "same boot", "other id", "other release", "32 bits"])
def test_our_own_vdso_names_only_what_ran_on_it(vdso, case):
    id = {"same id": build_id("vdso.so"), "32 bits": build_id("vdso.so"), "other id": OTHER_ID}.get(case)
    start = 0xF7F00000 if case == "32 bits" else BASE
    recording = Recording(release="1.2") if case in ("other release", "32 bits") else Recording()
    recording.map("[vdso]", start, 0x4000, 0x5000, id).sample(start + vdso).write()
    assert names()[0].endswith("clock_getres" if case.startswith("same") else UNKNOWN)


def test_another_kernels_vdso_comes_from_the_cache():
    library = build("lib.so", "-shared", "-fPIC")
    cache(build_id(library), "[vdso]", "vdso", library.read_bytes())
    Recording().map("[vdso]", id=build_id(library)).sample(BASE + functions(library)["exported"][0]).write()
    assert names() == ["exported"]


@functools.cache
def running_symbols():
    return Path("/proc/kallsyms").read_text().splitlines()


def listed_at(address):
    """The names of the running kernel's last symbol that does not lie above the address."""
    start = max(line[:16] for line in running_symbols() if line[:16] <= address)
    return {line.split()[2] for line in running_symbols() if line.startswith(start)}


@pytest.mark.vm
def test_real_modules_and_a_moved_kernel_have_perfs_names():
    # The test VM reads /usr through the modules of 9p.
    work = "echo 3 >/proc/sys/vm/drop_caches; ls -lR /usr/include/linux >/dev/null"
    flags = ["-o", "perf.data", "-N", "--no-bpf-event", "-e", "cpu-clock:k", "-g", "-F", "200"]
    run(need("perf"), "record", *flags, "sh", "-c", work)
    theirs = run("perf", "script", "-F", "ip,sym,dso").stdout
    ours = stint("script", "-F", "ip,sym,dso").stdout
    in_kernel = [re.findall(r"\b(ffff\w{12} \S+) \((.*)\)", script) for script in (ours, theirs)]
    assert any("9p" in binary and UNKNOWN not in frame for frame, binary in in_kernel[0])
    # perf now and then lacks the name of a module's function. The kernel's own list then decides.
    for (own, _), (other, _) in set(zip(*in_kernel, strict=True)):
        address, name = own.split()
        assert own == other or other == f"{address} {UNKNOWN}" and name in listed_at(address)
