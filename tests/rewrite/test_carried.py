"""Recordings that carry their names, read where none of their binaries are."""

import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from binary.kit import BASE, KERNEL, OTHER_SOURCE, UNKNOWN, Recording, build, build_id, functions, names, recording_of
from binary.sourcekit import compile_inlined, expect_from
from harness import AS_NOBODY, PROGRAMS, STINT, need, need_root, refusal, run, stint
from machine.jit_kit import Dump, TimedRecording
from rewrite.test_archive import travel
from unwind.support import CLOCK, MILLISECONDS

VIEWS = [["script", "-F", "+srcline", "--full-source-path"], ["script", "--no-inline", "-F", "+srcline"],
         ["report", "--stdio"], ["report", "--stdio", "--no-children", "-s", "srcline"],
         ["export", "--format", "folded", "-o", "-"]]
NAMES_BIT = 72 + 240 // 8


def carry(*flags, recording="perf.data"):
    return stint("inject", "--names", "-i", recording, "-o", "trip.data", *flags)


def read_bare(views=VIEWS):
    """With an empty folder for the root, so that not even the C library is found."""
    travel("trip.data")
    os.mkdir("empty")
    return [stint(*view, "-i", "trip.data", "--symfs", "empty").stdout for view in views]


def assert_same_after_travel(*flags, views=VIEWS):
    """Gives the text of the first view."""
    before = [stint(*view, *flags).stdout for view in views]
    assert "warning" not in carry(*flags).stderr
    assert read_bare(views) == before
    return before[0]


def section_of(path):
    """Where the names' entry is in the table of features, and the section's offset and size."""
    contents = Path(path).read_bytes()
    assert contents[NAMES_BIT] & 1
    before = bin(int.from_bytes(contents[72:NAMES_BIT], "little")).count("1")
    entry = sum(struct.unpack_from("<QQ", contents, 40)) + 16 * before
    return entry, *struct.unpack_from("<QQ", contents, entry)


def carried(path):
    _, offset, size = section_of(path)
    return run(need("zstd"), "-d", input=Path(path).read_bytes()[offset + 1:offset + size], text=False).stdout


def without_names(source, target):
    """As the recorder left it."""
    entry, offset, _ = section_of(source)
    contents = Path(source).read_bytes()
    Path(target).write_bytes(contents[:entry + 8] + bytes(8) + contents[entry + 16:offset])


@pytest.fixture(scope="session")
def stacks(session_folder):
    program = session_folder / "carried"
    run("gcc", "-O2", "-g", "-pthread", "-o", program, PROGRAMS / "stacks.c")
    return program


@pytest.mark.parametrize("command", ["record --names --call-graph auto -z", "record --names -g", "profile"])
def test_a_recorder_adds_what_the_binaries_would_give(stacks, command):
    flags = CLOCK if "record" in command else []
    stint(*command.split(), *flags, "-o", "trip.data", "--", shutil.copy(stacks, "./program"), "plain", MILLISECONDS)
    without_names("trip.data", "perf.data")
    before = [stint(*view).stdout for view in VIEWS]
    assert read_bare() == before and "stacks.c:" in before[0]


def test_a_directory_carries_names(stacks):
    stint("record", "--names", "--threads", *CLOCK, "-o", "trip.data", shutil.copy(stacks, "./program"), "plain", 100)
    assert "brief" in read_bare([["script"]])[0]


def test_every_instruction_keeps_its_inlined_frames_and_lines():
    expect_from(compile_inlined())
    assert "(inlined)" in assert_same_after_travel()


def test_callers_that_frame_pointers_hid_are_put_back_without_the_code():
    program = build("program", "-O1", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer", source="""
        __attribute__((noinline)) int leaf(int x) { return x * 7; }
        __attribute__((noinline)) int hidden(int x) { return leaf(x) + 1; }
        int main(int count) { return hidden(count) + 1; }""")
    after_call = re.search(r"call .*<hidden>\n +(\w+):", run("objdump", "-d", program).stdout)[1]
    Recording().map(program, id=build_id(program)).chain(BASE + functions(program)["leaf"][0],
                                                         BASE + int(after_call, 16)).write()
    assert "main;hidden;leaf" in assert_same_after_travel(views=VIEWS[::-1])


def test_the_reader_still_chooses_how_cpp_names_are_shown():
    program = build("program", source="int area(int, char) { return 1; } int main() {}", compiler="g++", language="c++")
    recording_of(program, functions(program)["_Z4areaic"][0])
    assert_same_after_travel()
    assert names("-i", "trip.data") == ["area"] and names("-i", "trip.data", "--no-demangle") == ["_Z4areaic"]


def test_one_build_at_two_paths_still_has_one_row_for_a_function():
    program = build("program")
    os.mkdir("twin")
    os.link(program, "twin/program")
    recording = Recording()
    for path in (program, Path("twin/program").resolve()):
        recording.map(path, id=build_id(program)).sample(BASE + functions(program)["hidden"][0])
    recording.write()
    assert_same_after_travel()


def test_generated_code_keeps_its_names_and_their_times():
    TimedRecording().jit(Dump().load(100, "first", 0).load(200, "second", 0)).at(150).hit(0).at(250).hit(0).write()
    assert_same_after_travel()
    assert names("-i", "trip.data") == ["first", "second"]


def test_a_map_keeps_which_of_two_names_came_later():
    os.makedirs("root/tmp")
    Path("root/tmp/perf-4242.map").write_text(f"{BASE + 8:x} 20 older\n{BASE:x} 10 newer\n")
    Recording().map("//anon").sample(BASE + 9, BASE + 0x18).write()
    carry("--symfs", "root")
    travel("trip.data")
    assert names("-i", "trip.data") == ["newer", "older"]


def test_only_what_the_samples_need_is_carried_and_no_source_text():
    Path("main.c").write_text('int unsampled(void) { return 1; }\nint main(void) { return 0; /* secret */ }\n')
    run("gcc", "-g3", "-o", "program", "main.c")
    recording_of(Path("program").resolve(), functions("program")["main"][0])
    carry()
    body = carried("trip.data")
    assert b"main.c" in body and not re.search(b"unsampled|secret|return", body)


def test_the_kernel_is_named_without_its_list_unless_one_is_given():
    start = 0xffffffff81000000
    for name, function in (("list", "sampled"), ("other", "overruled")):
        Path(name).write_text(f"{start:x} T _text\n{start + 64:x} T {function}\n{start + 128:x} T unsampled\n")
    Recording(host="elsewhere").map_kernel(start, "ab" * 20).sample(start + 70, mode=KERNEL).write()
    Path(f".debug/.build-id/ab/{'ab' * 19}").mkdir(parents=True)
    shutil.move("list", f".debug/.build-id/ab/{'ab' * 19}/kallsyms")
    carry()
    travel("trip.data", "other")
    assert names("-i", "trip.data") == ["sampled"] and b"unsampled" not in carried("trip.data")
    assert names("-i", "trip.data", "--kallsyms", "other") == ["overruled"]


def test_a_user_who_cannot_see_the_kernel_carries_nothing_of_it(folder):
    need_root()
    if run(*AS_NOBODY, "grep", " _text$", "/proc/kallsyms").stdout.strip("0")[0] != " ":
        pytest.skip("this kernel shows its addresses to all")
    stint("record", "-N", "-e", "cpu-clock:k", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=10")
    assert set(names()) - {UNKNOWN}
    folder.chmod(0o777)
    Path("perf.data").chmod(0o644)
    run(*AS_NOBODY, STINT, "inject", "--names", "-i", "perf.data", "-o", "trip.data")
    assert not any(name.encode() + b"\0" in carried("trip.data") for name in names())


def test_a_binary_that_is_there_serves_what_was_not_carried():
    program = build("program", "-g", source="""
        __attribute__((noipa)) int hidden(int x) { return x * 7; }
        int main(int count) { return hidden(count) + 1; }""")
    recording_of(program, functions(program)["main"][0])
    before = stint("annotate", "--stdio").stdout
    carry()
    assert stint("annotate", "--stdio", "-i", "trip.data").stdout == before and "<hidden>" in before


def test_a_debug_file_that_comes_later_fills_in_what_had_no_name():
    program = build("program")
    recording_of(program, functions(program)["hidden"][0])
    shutil.copy(program, "full")
    run("strip", program)
    carry()
    program.unlink()
    result = stint("report", "--stdio", "-i", "trip.data")
    assert "hidden" not in result.stdout and "it is stripped" in result.stderr
    stint("buildid-cache", "-a", "full")
    assert names("-i", "trip.data") == ["hidden"]


def test_doubtful_names_give_way_to_the_file_under_symfs():
    program = build("program", "-Wl,--build-id=none")
    Recording().map(program).sample(BASE + functions(program)["hidden"][0]).write()
    carry("--symfs", "/")
    result = stint("script", "-i", "trip.data")
    assert "hidden" in result.stdout and "no build id" in result.stderr
    true_file = Path(f"root{program}")
    true_file.parent.mkdir(parents=True)
    assert names("-i", "trip.data", "--symfs", "root") == ["hidden"]
    run("objcopy", "--redefine-sym", "hidden=ran", program, true_file)
    assert names("-i", "trip.data", "--symfs", "root") == ["ran"]


def test_names_outlive_a_rebuild_and_further_copies():
    program = build("program")
    Recording().map(program, status=program.stat()).sample(BASE + functions(program)["hidden"][0]).write()
    carry()
    stint("inject", "-b", "-i", "trip.data", "-o", "listed.data")
    build("program", source=OTHER_SOURCE)
    stint("repair", "-i", "listed.data", "-o", "repaired.data")
    stint("inject", "--names", "-i", "repaired.data", "-o", "again.data")
    assert names("-i", "again.data") == ["hidden"]


@pytest.mark.parametrize("flag", ["-B", "--mmap2-buildid-all"])
def test_names_are_not_silently_parted_from_mappings_that_get_build_ids(flag):
    program = build("program")
    Recording().map(program, status=program.stat()).sample(BASE + functions(program)["hidden"][0]).write()
    assert "Run inject again" in refusal("inject", "--names", flag, "-i", "perf.data", "-o", "trip.data")
    carry()
    assert "inject --names" in stint("inject", flag, "-i", "trip.data", "-o", "ids.data").stderr
    carry(recording="ids.data")
    assert "warning" not in stint("inject", flag, "-i", "trip.data", "-o", "again.data").stderr
    travel("again.data")
    assert names("-i", "again.data") == ["hidden"]


def test_perf_reads_it_as_if_it_had_no_names(stacks, perf):
    stint("record", "--names", *CLOCK, "-g", "-o", "trip.data", stacks, "plain", 50)
    without_names("trip.data", "perf.data")
    plain, named = (run(perf, "script", "-i", name) for name in ("perf.data", "trip.data"))
    assert (named.stdout, named.stderr) == (plain.stdout, plain.stderr) and "brief" in named.stdout
    run(perf, "report", "--stdio", "--header", "-i", "trip.data")


@pytest.fixture
def small():
    """A recording that carries the name of its one sample, whose program is still there."""
    program = build("program")
    recording_of(program, functions(program)["hidden"][0])
    carry()
    return Path("trip.data").read_bytes()


def test_a_recorder_that_is_killed_while_it_adds_names_leaves_a_whole_file(small):
    _, offset, size = section_of("trip.data")
    without_names("trip.data", "perf.data")
    with open("perf.data", "ab") as file:
        file.write(small[offset:offset + size // 2])
    assert stint("report", "--stdio").stderr == ""


@pytest.mark.parametrize("at, words", [(0, "needs a newer stint"), (-1, "checksum")])
def test_names_that_cannot_be_read_give_way_to_the_binaries(small, at, words):
    _, offset, size = section_of("trip.data")
    spoilt = bytearray(small)
    spoilt[offset + at % size] ^= 2
    Path("trip.data").write_bytes(spoilt)
    result = stint("script", "-F", "ip,sym", "-i", "trip.data")
    assert " hidden" in result.stdout and words in result.stderr


def test_a_binary_that_gives_no_names_is_told_of():
    Recording().map("/no/such/program", id="ab" * 20).sample(BASE).write()
    assert "/no/such/program gives no names" in carry().stderr


def test_what_cannot_carry_names_is_refused_before_it_runs(small):
    for flags, words in (("-o -", "needs a file"), ("--switch-output", "inject"), ("--call-graph dwarf", "auto")):
        assert words in refusal("record", "--names", *flags.split(), "--", "touch", "ran")
    assert "Name a file" in refusal("inject", "--names") and not Path("ran").exists()
    assert "cannot hold the names" in stint("inject", "-i", "trip.data", text=False).stderr.decode()


def test_copies_of_stacks_must_become_chains(stacks):
    stint("record", *CLOCK, "--call-graph", "dwarf", shutil.copy(stacks, "./program"), "plain", 50)
    assert "--convert-callchain" in refusal("inject", "--names", "-o", "trip.data")
    before = stint(*VIEWS[0]).stdout
    carry("--convert-callchain")
    assert read_bare(VIEWS[:1]) == [before]
