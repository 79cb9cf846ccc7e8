"""Code may move in a file that keeps its build id, and a symbol without a size has no claim on what follows."""

import shutil
import struct
from pathlib import Path

import pytest

from binary.kit import BASE, KERNEL, UNKNOWN, Recording, build, build_id, functions, names, recording_of, sections
from harness import need, run, stint

PAGE = 4096
PROGRAM = """
#include <stdio.h>
void before(void) { __asm__(".fill 12000, 1, 0x90"); }
int hot(int n) { return n * 0x12345 + puts(""); }
void after(void) { __asm__(".fill 12000, 1, 0x90"); }
int main(int argc, char **argv) { return hot(argc); }
"""


def code_mapping(path):
    """The address, length and offset with which a loader maps the code, by readelf."""
    [row] = [line.split() for line in run("readelf", "-lW", path).stdout.splitlines() if " R E " in line]
    offset, address, size = int(row[1], 16), int(row[2], 16), int(row[4], 16)
    return address - address % PAGE, -(-(offset % PAGE + size) // PAGE) * PAGE, offset - offset % PAGE


def ran(path, shown_as, base=0):
    """A recording in which this very file ran `hot` and the stub of puts."""
    start, length, offset = code_mapping(path)
    places = functions(path)["hot"][0], sections(path)[".plt"][1] + 16
    recording = Recording().map(shown_as, base + start, length, offset, build_id(path))
    return recording.sample(*(base + start - offset + place for place in places))


@pytest.fixture
def layouts():
    """One build, before and after patchelf."""
    plain = build("plain", "-g", "-no-pie", "-fno-toplevel-reorder", "-fcf-protection=none", source=PROGRAM)
    run(need("patchelf"), "--set-rpath", "$ORIGIN/../lib", "--output", "patched", plain)
    assert build_id(plain) == build_id("patched") and functions(plain)["hot"] != functions("patched")["hot"]
    return {"plain": plain, "patched": Path("patched").resolve()}


@pytest.mark.parametrize("recorded, found", [("plain", "patched"), ("patched", "plain")])
@pytest.mark.parametrize("place", ["path", "cache", "symfs", "archive"])
def test_either_layout_of_a_build_names_the_other(layouts, recorded, found, place):
    path, flags = Path("program").resolve(), []
    ran(layouts[recorded], path).write()
    if place == "cache":
        stint("buildid-cache", "-a", layouts[found])
    elif place == "symfs":
        Path(f"root{path}").parent.mkdir(parents=True)
        shutil.copy(layouts[found], f"root{path}")
        flags = ["--symfs", "root"]
    else:
        shutil.copy(layouts[found], path)
    if place == "archive":
        stint("archive", "-o", "packed")
        path.unlink()
        flags = ["-i", "packed"]
    assert names(*flags) == ["hot", "puts@plt"]
    assert "<stdin>:4" in stint("script", "-F", "ip,sym,srcline", *flags).stdout
    assert "0x12345" in stint("annotate", "--stdio", *flags, "hot").stdout


def test_both_layouts_may_run_in_one_recording(layouts):
    recording = ran(layouts["plain"], layouts["plain"])
    start, length, offset = code_mapping(layouts["patched"])
    recording.map(layouts["plain"], start, length, offset, build_id(layouts["plain"]))
    recording.sample(start - offset + functions(layouts["patched"])["hot"][0]).write()
    assert names() == ["hot", "puts@plt", "hot"]


def test_a_debug_file_from_before_names_a_patched_program(layouts):
    run("objcopy", "--only-keep-debug", layouts["plain"], "debug")
    stint("buildid-cache", "-a", "debug")
    ran(layouts["patched"], "/nowhere/program").write()
    assert names()[0] == "hot"


def test_a_library_whose_code_lay_elsewhere_in_its_file_keeps_its_names():
    library = build("library", "-shared", "-fPIC", "-fno-toplevel-reorder", source=PROGRAM)
    _, length, offset = code_mapping(library)
    recording = Recording().map(library, BASE, length, offset + 2 * PAGE, build_id(library))
    recording.sample(BASE - offset + functions(library)["hot"][0]).write()
    assert names() == ["hot"]


@pytest.mark.parametrize("form", ["-no-pie", "-pie"])
@pytest.mark.parametrize("split", [False, True])
def test_a_copy_with_other_addresses_gives_the_same_names(form, split):
    program = build("program", "-g", form, "-fno-toplevel-reorder", source=PROGRAM)
    ran(program, program, BASE if form == "-pie" else 0).write()
    if split:
        run("objcopy", "--only-keep-debug", program, "debug")
        run("objcopy", "-S", "--add-gnu-debuglink=debug", program)
    run("objcopy", "--change-addresses", "0x2000", program)
    assert names()[0] == "hot"
    # objcopy leaves a file's own DWARF at the old addresses.
    assert not split or "<stdin>:4" in stint("script", "-F", "ip,sym,srcline").stdout


def test_stacks_are_unwound_by_a_patched_program():
    source = PROGRAM.replace('n * 0x12345 + puts("")', "++pages[1 << 19]").replace("hot(argc)", "hot(argc) - 1")
    program = build("program", "-no-pie", "-fno-toplevel-reorder", "-fno-inline",
                    source="char pages[1 << 20];" + source)
    stint("record", "-N", "-e", "page-faults:u", "-c", "1", "--call-graph", "dwarf", program)
    offset = functions(program)["hot"]
    run(need("patchelf"), "--set-rpath", "$ORIGIN/../lib", program)
    assert functions(program)["hot"] != offset
    stacks = [names for text in stint("script", "-F", "ip,sym").stdout.split("\n\n")
              if (names := text.split()[1::2])[:1] == ["hot"]]
    assert stacks and all(stack[1] == "main" and stack[-1] == "_start" for stack in stacks)


def test_data_moves_with_the_code():
    source = PROGRAM + "int first[2048] = {1}, second[2048] = {1};"
    plain = build("plain", "-no-pie", "-fno-toplevel-reorder", source=source)
    address, offset = sections(plain)[".data"]
    [second] = [int(line.split()[0], 16) for line in run("nm", plain).stdout.splitlines() if line.endswith(" second")]
    recording = Recording().map(plain, address - address % PAGE, 5 * PAGE, offset - offset % PAGE, build_id(plain))
    recording.records[-1] = recording.records[-1].replace(struct.pack("<II", 5, 2), struct.pack("<II", 3, 2))
    recording.sample(second).write()
    run(need("patchelf"), "--set-rpath", "$ORIGIN/../lib", plain)
    assert names() == ["second"]


SIZELESS = r"""
__asm__(".text\n.globl bare\n.type bare,@function\nbare: nop\nnop\nret\n");
__attribute__((used, noinline)) static int hidden(int n) { return n * 3 + 1; }
__asm__(".text\n.globl framed\n.type framed,@function\nframed: .cfi_startproc\nnop\nret\n.cfi_endproc\n"
        ".type local,@function\nlocal: nop\nret\n.size local,2\n"
        ".globl last\n.type last,@function\nlast: nop\nret\n.globl label\n.hidden label\nlabel: nop\nret\n");
"""


@pytest.mark.parametrize("strip, expected", [
    ("--strip-all", ["bare", UNKNOWN, "framed", UNKNOWN]),
    ("--strip-symbol=hidden", ["bare", UNKNOWN, "framed", "local"]),
])
def test_a_symbol_without_a_size_ends_where_another_function_begins(strip, expected):
    library = build("library", "-shared", "-fPIC", "-fno-toplevel-reorder", source=SIZELESS)
    places = functions(library)
    run("strip", strip, library)
    recording_of(library, *(places[name][0] + 1 for name in ("bare", "hidden", "framed", "local")))
    assert names() == expected


def test_a_hidden_label_ends_a_symbol_without_a_size():
    library = build("library", "-shared", "-fPIC", "-fno-toplevel-reorder", source=SIZELESS)
    [label] = [int(line.split()[0], 16) for line in run("nm", library).stdout.splitlines() if line.endswith(" label")]
    address, offset = sections(library)[".text"]
    recording_of(library, functions(library)["last"][0], label - address + offset)
    assert names() in (["last", UNKNOWN], ["last", "label"])


@pytest.mark.parametrize("order", [1, -1])
def test_a_module_lends_no_name_to_what_lies_behind_its_code(order):
    low, high = 0xFFFFFFFFC0000000, 0xFFFFFFFFC0001000
    Path("kallsyms").write_text(
        f"ffffffff81000000 T _text\n{low:x} t in_low\t[low]\n{high:x} t in_high\t[high]\n"
        f"{high + 0x800:x} t program\t[bpf]\n"
    )
    recording = Recording().map_kernel(0xFFFFFFFF81000000)
    # A module's size includes its data, which lies elsewhere.
    for name, start in [("[low]", low), ("[high]", high)][::order]:
        recording.map(name, start, 0x4000, mode=KERNEL)
    recording.sample(low + 1, high + 1, high + 0x801, mode=KERNEL).write()
    assert names("--kallsyms", "kallsyms") == ["in_low", "in_high", UNKNOWN]


def test_files_of_one_name_have_a_row_each_where_paths_are_shown():
    recording = Recording()
    for number, folder in enumerate(("one", "two")):
        recording.map(f"/nowhere/{folder}/same.so", BASE + number * PAGE, PAGE)
    recording.sample(BASE, BASE + PAGE, BASE + PAGE, BASE + PAGE).write()

    def rows(*flags):
        lines = stint("report", "--stdio", "-s", "dso", *flags).stdout.splitlines()
        return [line.split() for line in lines if "same.so" in line]

    assert rows() == [["100.00%", "same.so"]]
    assert rows("-v") == [["75.00%", "/nowhere/two/same.so"], ["25.00%", "/nowhere/one/same.so"]]
