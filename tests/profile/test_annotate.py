"""`annotate`, against objdump, llvm-symbolizer and `report`."""

import os
import re
import shutil
from pathlib import Path

import pytest

from binary.kit import BASE, Recording, build, build_id, functions, recording_of
from binary.sourcekit import INLINED, INSTRUCTION, compile_inlined, line_of, listing, llvm_frames, record_rising
from harness import need, refusal, run, stint
from machine.jit_kit import Dump, TimedRecording
from reading import saved, words
from synthetic import IN_KERNEL, Recording as Synthetic

OVERLOADS = """
namespace a { int work(int n) { return n + 1; } int work(char *p) { return *p; } }
namespace b { template <class T> T twice(T n) { return 2 * n; } template int twice(int); }
int work_more() { return 3; }
int main() {}
"""


@pytest.mark.parametrize("way", [[], ["--objdump", "objdump"]], ids=["zydis", "objdump"])
@pytest.mark.parametrize("link", ["-pie", "-no-pie"])
def test_each_instruction_has_its_own_samples_and_objdumps_address_and_mnemonic(link, way):
    code = record_rising(compile_inlined(link), "spin")
    shown = listing("spin", "-n", *way)
    assert [(count, address) for count, address, _, _ in shown] == [(n, at) for n, (at, _) in enumerate(code, 1)]
    for (_, _, _, ours), (_, theirs) in zip(shown, code):
        assert "nop" in ours or ours.split()[0] == theirs.split()[0]


def test_totals_are_reports_under_any_filter(known):
    stint("record", "-q", "-e", "cpu-clock:u", "-F", "2000", "--", known, "spin")
    for flags in ([], ["--time", "0%-50%"], ["--comms", "known", "--dsos", "known"]):
        rows = words("report", "-F", "period,sym", *flags)
        for name in ("first", "second"):
            [period] = [int(row[0]) for row in rows if row[-1] == name]
            assert sum(line[0] for line in listing(name, "--show-total-period", *flags)) == period
    assert sum(line[0] for line in listing("second")) == pytest.approx(100, abs=0.1)
    [share] = [float(row[0][:-1]) for row in words("report") if row[-1] == "second"]
    of_all = listing("second", "--percent-type", "global-period")
    assert sum(line[0] for line in of_all) == pytest.approx(share, abs=0.1)


def test_source_lines_are_llvms_and_the_hottest_comes_first():
    program = compile_inlined()
    code = record_rising(program, "spin")
    lines = [frames[0] for _, frames in llvm_frames(program, [address for address, _ in code])]
    hot, text = stint("annotate", "-n", "-l", "spin").stdout.split("\n\n", 1)
    found, line = [], None
    for row in text.splitlines():
        if heading := re.match(r" +:[ |]+(inlined.c:\d+)", row):
            line = heading[1]
        elif INSTRUCTION.match(row):
            found.append(line)
    assert found == lines
    counts = {line: sum(n for n, own in enumerate(lines, 1) if own == line) for line in lines}
    listed = [(line, int(count)) for count, line in re.findall(r"(\d+)  at \w+  (\S+)", hot)]
    assert dict(listed) == counts and [count for _, count in listed] == sorted(counts.values(), reverse=True)
    assert f"{line_of('inner works')} (inner)  sink += i * i; // inner works" in text


@pytest.mark.parametrize("way", [[], ["--objdump", "objdump"]], ids=["zydis", "objdump"])
def test_arrows_join_jumps_to_their_targets_and_calls_are_named(way):
    program = compile_inlined()
    record_rising(program, "spin")
    shown = listing("spin", *way)
    arrows = {address: drawn for _, address, drawn, _ in shown}
    jumps = {address: int(text.split()[1], 16) for _, address, _, text in shown if text.startswith("j")}
    assert jumps and {address for address, drawn in arrows.items() if ">" in drawn} == set(jumps.values())
    for ends in jumps.items():
        lane = arrows[min(ends)].index(",")
        assert arrows[max(ends)][lane] == "'"
        assert all(drawn[lane] in "|+" for address, drawn in arrows.items() if min(ends) < address < max(ends))
    record_rising(program, "mid")
    assert any(re.fullmatch(r"call +0x\w+ <spin>", text) for _, _, _, text in listing("mid", *way))


def test_intel_syntax_and_encodings():
    program = build("program", source="int f(int *p) { return *p; } int main() {}")
    recording_of(program, functions(program)["f"][0])
    assert re.search(r"8b 07 +mov +eax, (dword ptr )?\[rdi\]", stint("annotate", "-M", "intel", "--asm-raw").stdout)
    assert "not att or intel" in refusal("annotate", "-M", "motorola")


def test_arm64_code_is_read_on_any_machine():
    need("aarch64-linux-gnu-objdump")
    source = "int g(void); void f(int n) { while (n--) g(); } __attribute__((weak)) int g(void) { return 0; }"
    flags = "--target=aarch64-linux-gnu", "-nostdlib", "-static", "-fuse-ld=lld", "-Wl,--build-id,-e,f"
    program = build("program", *flags, source=source, compiler="clang")
    start, size = functions(program)["f"]
    recording_of(program, start + 8)
    shown = listing("f")
    assert [share for share, *_ in shown] == [100 * (at == 8) for at in range(0, size, 4)]
    assert any(text.startswith("bl") and text.endswith("<g>") for *_, text in shown)
    assert any(">" in arrows for _, _, arrows, _ in shown)


def test_a_short_name_is_enough_unless_it_fits_several():
    program = build("program", source=OVERLOADS, compiler="g++", language="c++")
    recording_of(program, *(start for name, (start, _) in functions(program).items() if name.startswith("_Z")))
    for name in ("twice", "b::twice", "twice<int>", "_ZN1b5twiceIiEET_S1_"):
        assert stint("annotate", name).stdout.startswith("# b::twice<int>:")
    for name in ("work", "a::work"):
        choices = refusal("annotate", name)
        assert "a::work(int)" in choices and "a::work(char*)" in choices and "work_more" not in choices
    for name in ("a::work(int)", "work(char*)"):
        assert stint("annotate", "-s", name).stdout.count("Disassembly") == 1
    assert "Did you mean work_more?" in refusal("annotate", "work_mroe")
    assert stint("annotate").stdout.count("Disassembly") == 4
    assert stint("annotate", "--percent-limit", "30").stdout == ""


def test_a_rebuilt_program_lends_no_code():
    program = build("program")
    recording_of(program, functions(program)["exported"][0])
    run("objcopy", "--only-keep-debug", program, "program.debug")
    stint("buildid-cache", "-a", "program.debug")
    build("program", "-O0")
    result = stint("annotate", "exported")
    assert "no instructions are shown" in result.stderr
    assert [(line[0], line[3]) for line in listing("exported")] == [(100, "0")]


def test_generated_code_comes_from_the_jitdump():
    TimedRecording().jit(Dump().load(1, "hot", 0x100, size=4)).at(5).hit(0x102).write()
    assert listing("hot") == [(100 * (at == 2), BASE + 0x100 + at, "", "nop") for at in range(4)]


def moved_source(contents):
    Path("old").mkdir()
    source = Path(shutil.copy(INLINED, "old")).resolve()
    run("gcc", "-O2", "-g", "-o", "program", source)
    record_rising(Path("program").resolve(), "spin")
    before = stint("annotate", "spin").stdout
    source.unlink()
    Path("inlined.c").write_bytes(contents)
    os.utime("inlined.c", (0, 0))
    return before, ("--prefix", ".", "--prefix-strip", len(source.parts) - 2)


@pytest.mark.parametrize("ending", [b"\r\n", b"\r", b"  \n"])
def test_moved_sources_are_found_however_they_were_saved(ending):
    before, prefix = moved_source(b"\xef\xbb\xbf" + INLINED.read_bytes().replace(b"\n", ending))
    lost = stint("annotate", "spin")
    assert "--prefix" in lost.stderr and line_of("inner works") in lost.stdout and "sink +=" not in lost.stdout
    found = stint("annotate", "spin", *prefix)
    assert (found.stdout, found.stderr) == (before, "")
    os.utime("inlined.c", (2**32, 2**32))
    assert "newer than the program" in stint("annotate", "spin", *prefix).stderr


def test_odd_names_and_source_stay_text():
    _, prefix = moved_source(INLINED.read_bytes().replace(b"inner works", b"\x1b[2J"))
    assert r"// \x1b[2J" in stint("annotate", "spin", *prefix).stdout
    recording = Synthetic()
    recording.function(b"a;b\n\x1b[31m</script>\xc3", 0xFFFF0000)
    recording.sample(0xFFFF0010, 1, mode=IN_KERNEL)
    saved(recording)
    assert stint("annotate", text=False).stdout.startswith(rb"# a;b\x0a\x1b[31m</script>" + b"\xc3: 100.00%")


def test_a_kernel_is_read_from_its_vmlinux_wherever_it_was_loaded():
    source = "void _text(void) {} int work(int n) { return n * 77; }"
    vmlinux = build("vmlinux", "-nostdlib", "-static", "-Wl,-e,work,--build-id", source=source)
    places, start = functions(vmlinux), 0xFFFFFFFF9A000000
    work = start + places["work"][0] - places["_text"][0]
    Recording().map_kernel(start, build_id(vmlinux)).sample(work, mode=1).write()
    assert listing("work", "-k", vmlinux)[0] == (100, work, "", "imul   $0x4d, %edi, %eax")


@pytest.mark.vm
def test_the_running_kernel_is_read_from_its_memory():
    stint("record", "-q", "-e", "cpu-clock:k", "--", "dd", "if=/dev/zero", "of=/dev/null", "count=3000")
    count, _, name = words("report", "-F", "sample,sym")[0]
    result = stint("annotate", "-n", name)
    assert "no instructions" not in result.stderr and "(bad)" not in result.stdout
    assert sum(float(line[0]) for line in INSTRUCTION.findall(result.stdout)) == int(count)


@pytest.mark.parametrize("flag", ["--wakers", "--objects"])
def test_flags_that_add_frames_are_refused(flag):
    said = refusal("annotate", flag)
    assert flag in said and "annotate shows none" in said
