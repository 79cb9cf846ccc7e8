"""Names from the binary itself, however it was linked."""

import lzma
import os
import re
import struct
from pathlib import Path

import pytest

from binary.kit import BASE, UNKNOWN, Recording, build, complaints, functions, names, recording_of, sections, symbols_in
from harness import need, run

#: rustup finds its compiler through the real home.
OWN_ENVIRONMENT = dict(os.environ)
LINKERS = ["bfd", "lld", "mold"]
CALLS = """
int alpha(void), beta(void), gamma_(void);
void *escaped(void) { return gamma_; }
int to_alpha(void) { return alpha(); }
int to_beta(void) { return beta(); }
int to_gamma_(void) { return gamma_(); }
"""
CALLED = ["alpha", "beta", "gamma_"]


def link_with(linker):
    need(f"ld.{linker}")
    return f"-fuse-ld={linker}"


def build_for(target, *flags, **options):
    flags = (f"--target={target}", link_with("lld"), "-nostdlib", "-shared", "-fPIC", "-Wl,--build-id", *flags)
    return build("lib.so", *flags, compiler="clang", **options)


def offset_of(path, address):
    """Of code, which is all in one segment."""
    start, offset = sections(path)[".text"]
    return address - start + offset


def x86_callee(path, function):
    code = run("objdump", "-d", f"--disassemble={function}", path).stdout
    return offset_of(path, int(re.findall(r"(?:call|jmp) +([0-9a-f]+) <", code)[-1], 16))


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("form", ["-pie", "-no-pie", "-static"])
def test_both_ends_of_each_function_are_named(linker, form):
    program = build("program", link_with(linker), form)
    places = functions(program)
    wanted = ["hidden", "exported", "main"]
    recording_of(program, *(places[name][0] + at for name in wanted for at in (0, places[name][1] - 1)))
    assert names() == [name for name in wanted for _ in range(2)]


@pytest.mark.parametrize(
    "target", ["i386-linux-gnu", "aarch64_be-linux-gnu", "powerpc-linux-gnu", "thumbv7-linux-gnueabi", "riscv64-linux"]
)
def test_any_word_size_and_byte_order_is_read(target):
    library = build_for(target, *(["-mno-relax"] if "riscv" in target else []))
    places = functions(library)
    recording_of(library, *(places[name][0] & ~1 for name in ("hidden", "exported")))
    assert names() == ["hidden", "exported"]


def test_a_gap_between_functions_has_no_name():
    program = build("program", "-falign-functions=256")
    start, size = functions(program)["hidden"]
    recording_of(program, start + size)
    assert names() == [UNKNOWN]


def test_the_inner_of_nested_symbols_wins_and_the_outer_resumes():
    source = """.text; .type outer, @function; .type inner, @function
        outer: .skip 16; inner: .skip 16; .size inner, 16; .skip 16; .size outer, 48"""
    library = build("lib.so", "-shared", "-nostdlib", source=source + "\n", language="assembler")
    start = functions(library)["outer"][0]
    recording_of(library, start, start + 16, start + 32)
    assert names() == ["outer", "inner", "outer"]


def test_every_function_of_libc_has_the_name_that_perf_gives():
    libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
    recording_of(libc, *sorted({start for start, _ in functions(libc).values()}))
    theirs = symbols_in(run(need("perf"), "script", "-F", "ip,sym").stdout)
    assert len(theirs) > 1000
    assert names() == theirs


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("flags", ["-Wl,-z,lazy", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibt", "-m32"])
def test_x86_stubs_are_named_for_their_targets(linker, flags):
    flags = (link_with(linker), "-O2", "-shared", "-fPIC", "-nostdlib", *flags.split())
    library = build("lib.so", *flags, source=CALLS)
    recording_of(library, *(x86_callee(library, f"to_{name}") + at for name in CALLED for at in (0, 7)))
    assert names() == [f"{name}@plt" for name in CALLED for _ in range(2)]


@pytest.mark.parametrize("flags", ["-Wl,-z,lazy", "-Wl,-z,now", "-m32"])
def test_retpoline_stubs_are_named_to_their_ends(flags):
    library = build("lib.so", link_with("lld"), "-O2", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,retpolineplt", flags,
                    source=CALLS)
    last = 15 if "now" in flags else 31
    recording_of(library, *(x86_callee(library, f"to_{name}") + at for name in CALLED for at in (0, last)))
    assert names() == [f"{name}@plt" for name in CALLED for _ in range(2)]


@pytest.mark.parametrize("flags", ["-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv,-z,now", "-fuse-ld=lld"])
@pytest.mark.parametrize("harm", ["no sections", "cut after the segments", "zeroed sections", "wrong class"])
def test_a_file_that_runs_has_the_names_that_the_loader_sees(flags, harm):
    source = "int getpid(void); int exported(void) { return getpid(); } int main(void) { return !exported(); }"
    program = build("program", "-rdynamic", "-fno-inline", flags, source=source)
    start, size = functions(program)["exported"]
    recording_of(program, start, start + size - 1, x86_callee(program, "exported"))
    image = bytearray(program.read_bytes())
    (table,) = struct.unpack_from("<Q", image, 0x28)
    if harm == "no sections":
        image[0x28:0x30], image[0x3A:0x40] = bytes(8), bytes(6)
    elif harm == "wrong class":
        image[4:6] = b"\1\2"
    else:
        image[table:] = bytes(len(image) - table if harm == "zeroed sections" else 0)
    program.write_bytes(image)
    run(program)
    assert names() == ["exported", "exported", "getpid@plt"]


@pytest.mark.parametrize("flags", [[], ["-mbranch-protection=standard", "-Wl,-z,pac-plt"]])
def test_arm64_stubs_are_named_for_their_targets(flags):
    library = build_for("aarch64-linux-gnu", "-O2", *flags, source=CALLS)
    image, places, stubs = library.read_bytes(), functions(library), []
    for name in CALLED:
        last = sum(places[f"to_{name}"]) - 4
        (branch,) = struct.unpack_from("<I", image, last)
        assert branch >> 25 == 0b0001010, "a forward branch"
        stubs += [last + 4 * (branch & 0x1FFFFFF) + at for at in (0, 12)]
    recording_of(library, sections(library)[".plt"][1] + 8, *stubs)
    assert names() == [".plt"] + [f"{name}@plt" for name in CALLED for _ in range(2)]


@pytest.mark.parametrize("form", ["-pie", "-static"])
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_stub_for_an_ifunc_has_its_name(linker, form):
    source = """
        static int chosen(void) { return 0; }
        static void *resolve(void) { return chosen; }
        int picked(void) __attribute__((ifunc("resolve")));
        int main(void) { return picked(); }"""
    program = build("program", link_with(linker), form, source=source)
    recording_of(program, x86_callee(program, "main"))
    assert names() == ["picked@plt"]


def test_init_does_not_swallow_the_head_of_the_plt():
    program = build("program", source="int puts(const char *); int main(void) { return puts(0); }")
    recording_of(program, sections(program)[".init"][1], sections(program)[".plt"][1])
    assert names() == ["_init", ".plt"]


def test_a_stripped_program_names_its_exports_and_says_why_not_the_rest():
    program = build("program", "-rdynamic")
    places = functions(program)
    run("strip", program)
    recording_of(program, places["hidden"][0], places["exported"][0])
    assert names() == [UNKNOWN, "exported"]
    assert re.search(r"program: it is stripped.*without -s", complaints())


@pytest.mark.parametrize("sound", [True, False])
def test_mini_debug_info_is_joined_with_the_exports(sound):
    program = build("program", "-rdynamic")
    places = functions(program)
    run("objcopy", "--only-keep-debug", program, "mini")
    run("objcopy", "-S", "--keep-symbol=hidden", "mini")
    Path("mini.xz").write_bytes(lzma.compress(Path("mini").read_bytes())[: None if sound else 100])
    run("objcopy", "-S", "--add-section", ".gnu_debugdata=mini.xz", program)
    recording_of(program, places["hidden"][0], places["exported"][0])
    assert names() == ["hidden" if sound else UNKNOWN, "exported"]
    assert (".gnu_debugdata is damaged" in complaints()) != sound


def test_cpp_names_read_as_in_the_source():
    source = """
        namespace { __attribute__((noinline)) int unnamed(int n) { return n * 3; } }
        namespace shapes { template <class T> struct box { __attribute__((noinline)) T area(T n); }; }
        template <class T> T shapes::box<T>::area(T n) { return unnamed(n) + 1; }
        int main(int n, char **) { return shapes::box<int>().area(n); }"""
    program = build("program", "-O0", source=source, compiler="g++", language="c++")
    places = functions(program)
    recording_of(program, *(places[name][0] for word in ("unnamed", "area") for name in places if word in name))
    assert names() == ["(anonymous namespace)::unnamed", "shapes::box<int>::area"]


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names_read_as_in_the_source(flags):
    source = "#![no_std] pub mod inner { #[inline(never)] pub fn work(n: u64) -> u64 { n ^ 5 } }"
    flags = ["-O", "--crate-name=demo", "--crate-type=lib", "--emit=obj", *flags]
    run(need("rustc"), *flags, "-", input=source, env=OWN_ENVIRONMENT)
    run("gcc", "-shared", "-nostdlib", "-o", "lib.so", "demo.o")
    library = Path("lib.so").resolve()
    recording_of(library, *(start for name, (start, _) in functions(library).items() if "work" in name))
    assert names() == ["demo::inner::work"]


def test_a_cut_file_gets_no_names_and_a_cause():
    program = build("program")
    recording_of(program, functions(program)["hidden"][0])
    program.write_bytes(program.read_bytes()[:9000])
    assert names() == [UNKNOWN]
    assert "damaged" in complaints()


def jit_names(folder, text, *addresses):
    (folder / "tmp").mkdir(exist_ok=True)
    (folder / "tmp/perf-4242.map").write_bytes(text.encode())
    Recording().map("//anon", 0x1000).sample(*addresses).write()
    return names("--symfs", folder)


def test_the_later_line_of_a_jit_map_wins(folder):
    text = "1000 100 old\n1040 10 JS:*new one.js:1\n2000 10 first\n2000 10 second\n"
    expected = ["old", "JS:*new one.js:1", "old", UNKNOWN, "second"]
    assert jit_names(folder, text, 0x1000, 0x1040, 0x1050, 0x1100, 0x2000) == expected


@pytest.mark.parametrize(
    "text",
    [
        "1a00 10 a b\r\n2000 1f c\r\n",
        "1a00 10 a b\r2000 1f c",
        "\ufeff0x1A00 0X10 a b\n\n\n0x0000000000002000 0x000000000000001F c",
        "# made by hand\n  1a00\t10   a b  \n \n2000 1f\tc\t\n",
    ],
)
def test_a_jit_map_may_be_saved_any_way(folder, text):
    assert jit_names(folder, text, 0x1A00, 0x201E) == ["a b", "c"]


def test_generated_code_of_an_unknown_runtime_asks_for_a_map():
    Recording(pid=0x7FFFFFF0).map("//anon").sample(BASE).write()
    assert "Have the runtime write that map" in complaints()
