"""Inlined frames and lines at every instruction are those of llvm-symbolizer, however the DWARF is stored."""

import os
import random
import re
import shutil
from pathlib import Path

import pytest
from binary.kit import KERNEL, Recording, build_id, sections
from binary.sourcekit import compile_inlined, expect_from, instructions, llvm_frames, record_each, stint_frames

from harness import need, run, stint

CONTAINERS = """
#include <algorithm>
#include <vector>
namespace shapes { struct Box { int side; int area() const { return side * side; } }; }
int main(int argc, char **argv)
{
    std::vector<shapes::Box> boxes(argc);
    std::sort(boxes.begin(), boxes.end(), [](auto &a, auto &b) { return a.area() < b.area(); });
    return boxes[0].side;
}
"""
#: rustup finds its compiler through the real home.
OWN_ENVIRONMENT = dict(os.environ)
RUST = """
mod shapes { #[inline(always)] pub fn area(side: &usize) -> usize { unsafe { std::ptr::read_volatile(side) * 3 } } }
fn main() { std::process::exit(shapes::area(&std::env::args().count()) as i32) }
"""


def inlined_names(*flags):
    return set(re.findall(r"^\t *\w+ (.*) \(inlined\)$", stint("script", "-F", "ip,sym", *flags).stdout, re.M))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags",
    ["-gdwarf-2", "-gdwarf-4", "-gdwarf-5", "-gdwarf64", "-no-pie", "-fuse-ld=lld", "-ffunction-sections"],
)
def test_each_version_and_layout_is_read(compiler, flags):
    expected = expect_from(compile_inlined(flags, compiler=compiler))
    assert stint_frames() == (expected, "")


def test_functions_are_named_across_units_after_lto():
    expected = expect_from(compile_inlined("-flto"))
    assert stint_frames() == (expected, "")


def test_a_32_bit_library_is_read():
    expected = expect_from(compile_inlined("-m32", "-shared", "-fPIC", "-nostdlib"))
    assert stint_frames() == (expected, "")


def test_units_are_found_where_only_some_are_listed():
    Path("other.c").write_text("int other(int n) { return n * 5; }")
    run("gcc", "-O2", "-g", "-c", "other.c")
    expected = expect_from(compile_inlined("other.o", compiler="clang"))
    assert stint_frames() == (expected, "")


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_discarded_code_lends_nothing_to_the_code_at_its_addresses(linker, version):
    body = "ghost(n);" * 400
    Path("dead.c").write_text(
        "static inline __attribute__((always_inline)) void ghost(volatile long *n) { *n += *n * 77; }\n"
        f"void dead(volatile long *n) {{ {body} }}\nint kept(void) {{ return 1; }}\n"
    )
    flags = (f"-fuse-ld={linker}", version, "-ffunction-sections", "-Wl,--gc-sections,-u,kept", "dead.c")
    program = compile_inlined(*flags)
    record_each(program, [address for address, _, _ in instructions(program)])
    assert inlined_names() == {"inner", "outer", "via", "after"}
    assert stint("script", "-F", "ip,srcline").stdout.count("dead.c:2") == 0


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_names_read_as_in_the_source(compiler):
    run(need(compiler), "-O2", "-g", "-Wl,--build-id", "-o", "program", "-xc++", "-", input=CONTAINERS)
    expected = expect_from(Path("program").resolve())
    assert stint_frames() == (expected, "")
    assert "shapes::Box::area" in inlined_names()
    assert "shapes::Box::area() const" in inlined_names("-v")


def test_functions_of_an_unnamed_namespace_are_named():
    expect_from(compile_inlined(compiler="g++"))
    assert {"inner", "outer"} <= inlined_names()


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names_read_as_in_the_source(flags):
    Path("program.rs").write_text(RUST)
    run(need("rustc"), "-O", "-g", *flags, "program.rs", env=OWN_ENVIRONMENT)
    program = Path("program").resolve()
    expected = expect_from(program)
    assert stint_frames() == (expected, "")
    record_each(program, [address for address, function, _ in instructions(program) if "7program4main" in function])
    assert "program::shapes::area" in inlined_names()


@pytest.mark.parametrize("packing", ["zlib", "zlib-gnu", "zstd"])
@pytest.mark.parametrize("separate", [False, True])
def test_compressed_sections_give_the_same_frames(packing, separate):
    program = compile_inlined()
    expected = expect_from(program)
    if separate:
        run("objcopy", "--only-keep-debug", f"--compress-debug-sections={packing}", program, "program.debug")
        run("objcopy", "--strip-debug", "--add-gnu-debuglink=program.debug", program)
    else:
        run("objcopy", f"--compress-debug-sections={packing}", program)
    assert stint_frames() == (expected, "")


@pytest.mark.parallel
@pytest.mark.parametrize("backwards", [False, True])
def test_the_c_library_is_read_from_its_compressed_debug_file(backwards):
    libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
    id = build_id(libc)
    debug = Path(f"/usr/lib/debug/.build-id/{id[:2]}/{id[2:]}.debug")
    if not debug.exists():
        pytest.skip("the C library's debug file is not installed")
    sized = re.findall(r"^(\w+) (\w+) [tTW] ", run("nm", "-nS", debug).stdout, re.M)
    addresses = sorted({int(start, 16) + int(size, 16) // 2 for start, size in sized[::5]}, reverse=backwards)
    record_each(libc, addresses)
    # It prefers an alias such as __GI_strlen for a name, so only the lines are compared.
    assert [lines for _, lines in stint_frames()[0]] == [lines for _, lines in llvm_frames(libc, addresses)]


def shared_by_dwz(*flags):
    program = compile_inlined()
    expected = expect_from(program)
    shutil.copy(program, "twin")
    run(need("dwz"), *flags, program, "twin")
    return expected


@pytest.mark.parametrize("flags", [[], ["-r"], ["--dwarf-5"]])
def test_names_come_from_the_file_that_dwz_shares(flags):
    expected = shared_by_dwz("-m", Path("common.debug").resolve(), *flags)
    assert stint_frames() == (expected, "")


@pytest.mark.parametrize("replaced", [False, True])
def test_without_the_file_that_dwz_shares_no_frame_is_blank(replaced):
    expected = shared_by_dwz("-m", "common.debug")
    Path("common.debug").unlink()
    if replaced:
        compile_inlined("-O1", name="common.debug")
    frames, complaint = stint_frames()
    assert len(frames) == len(expected) and all(all(names) for names, _ in frames)
    assert [lines[-1] for _, lines in frames] == [lines[-1] for _, lines in expected]
    assert complaint.count("common.debug") == 1


def split(compiler, version):
    """The frames that a plain build has, with perf.data of the split one."""
    program = compile_inlined(version, "-gsplit-dwarf", compiler=compiler)
    addresses = [address for address, function, _ in instructions(program) if function in ("spin", "mid", "extra")]
    record_each(program, addresses)
    return llvm_frames(compile_inlined(version, compiler=compiler, name="plain"), addresses)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("packed", [False, True])
def test_split_dwarf_gives_the_frames_of_a_plain_build(compiler, version, packed):
    if packed and (compiler, version) == ("gcc", "-gdwarf-5"):
        pytest.skip("llvm-dwp 14 never ends on gcc's DWARF 5")
    expected = split(compiler, version)
    if packed:
        objects = list(Path().glob("*.dwo"))
        run(need("llvm-dwp"), "-o", "program.dwp", *objects)
        for path in objects:
            path.unlink()
    assert stint_frames() == (expected, "")


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_inlined_frames_that_clang_left_in_the_program_need_no_dwo(version):
    expected = expect_from(compile_inlined(version, compiler="clang"))
    program = compile_inlined(version, "-gsplit-dwarf", "-fsplit-dwarf-inlining", compiler="clang")
    record_each(program, [address for address, _, _ in instructions(program)])
    assert [path.unlink() for path in Path().glob("*.dwo")]
    assert stint_frames() == (expected, "") and any(names for names, _ in expected)


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("source", ["../src/spin.c", "absolute"])
@pytest.mark.parametrize("where", ["top", "top/build", "."])
def test_annotate_finds_sources_under_a_relative_build_folder(version, source, where):
    top = Path("top").resolve()
    for folder in "src", "build":
        (top / folder).mkdir(parents=True)
    (top / "src/spin.c").write_text("int main(int n, char **v) { return n * 3; /* triples */ }\n")
    run("gcc", "-g", version, f"-ffile-prefix-map={top}=.", top / "src/spin.c" if source == "absolute" else source,
        "-Wl,--build-id", cwd=top / "build")
    program = top / "build/a.out"
    record_each(program, [address for address, function, _ in instructions(program) if function == "main"])
    listing = stint("annotate", "--stdio", "-i", Path("perf.data").resolve(), "main", cwd=where)
    assert "/* triples */" in listing.stdout and not listing.stderr


def test_a_dwo_of_another_build_is_not_used():
    expected = split("gcc", "-gdwarf-5")
    shutil.copy("program-extra.dwo", "program-inlined.dwo")
    frames, complaint = stint_frames()
    assert {name for names, _ in frames for name in names} == {"twice"}
    assert [lines[0] for _, lines in frames] == [lines[0] for _, lines in expected]
    assert "program-inlined.dwo" in complaint


def test_a_kernel_is_read_where_it_was_moved_to():
    start, linked = 0xFFFFFFFF9A000000, 0xFFFFFFFF81000000
    flags = ("-fno-pic", "-no-pie", "-mcmodel=kernel", "-nostdlib", f"-Wl,-emain,-Ttext={linked:#x}")
    vmlinux = compile_inlined(*flags, "-Wl,--defsym=_text=ADDR(.text)", name="image")
    addresses = [address for address, _, _ in instructions(vmlinux)]
    recording = Recording().map_kernel(start, build_id(vmlinux))
    for address in addresses:
        recording.chain(address - linked + start, mode=KERNEL)
    recording.write()
    assert stint_frames("--vmlinux", vmlinux) == (llvm_frames(vmlinux, addresses), "")


@pytest.mark.parametrize("flags", [[], ["-gz"]])
def test_damage_costs_inlined_names_but_never_a_frame(flags):
    program = compile_inlined(*flags)
    expect_from(program)
    real = stint("script", "-F", "ip,sym", "--no-inline").stdout
    sound, places = program.read_bytes(), sections(program)
    start = places[".debug_aranges"][1]
    end = max(offset for name, (_, offset) in places.items() if name.startswith(".debug_"))
    chance, complaints = random.Random(1), ""
    for _ in range(30):
        damaged = bytearray(sound)
        for _ in range(chance.choice([1, 4, 40])):
            damaged[chance.randrange(start, end)] = chance.choice([0, 0xFF, chance.randrange(256)])
        program.write_bytes(damaged)
        result = stint("script", "-F", "ip,sym")
        assert re.sub(r"^.* \(inlined\)\n", "", result.stdout, flags=re.M) == real
        complaints += result.stderr + stint("report", "-s", "srcline").stderr
    assert "is damaged" in complaints
