"""Archives, opened where none of their binaries are."""

import gzip
import io
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from binary.kit import BASE, OTHER_SOURCE, Recording, build, build_id, functions, names
from binary.sourcekit import compile_inlined, expect_from
from harness import PROGRAMS, STINT, need, need_root, refusal, run, stint
from machine.jit_kit import Dump, TimedRecording
from unwind.support import CLOCK, MILLISECONDS

VIEWS = [["script", "-F", "+srcline"], ["report", "--stdio"]]


def travel(*kept):
    """Removes everything else from the working folder, which is also the home and so has the cache."""
    for path in Path().iterdir():
        if path.name not in kept:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def assert_same_after_travel(recording="perf.data", *flags, packing=()):
    """Gives the text of `script`."""
    before = [stint(*view, "-i", recording, *flags).stdout for view in VIEWS]
    assert "warning" not in stint("archive", "-i", recording, "-o", "trip.tar", *flags, *packing).stderr
    travel("trip.tar")
    assert [stint(*view, "-i", "trip.tar").stdout for view in VIEWS] == before
    sources = re.findall(r"(?:are|is) from (.*)", stint(*VIEWS[0], "-v", "-i", "trip.tar").stderr)
    assert all(source.startswith("trip.tar(") for source in sources), sources
    assert os.listdir() == ["trip.tar"]
    return before[0]


@pytest.fixture(scope="session")
def stacks(session_folder):
    program = session_folder / "archived"
    run("gcc", "-O2", "-g", "-pthread", "-o", program, PROGRAMS / "stacks.c")
    return program


@pytest.mark.parametrize("flags", ["--call-graph auto", "--call-graph dwarf -z", "--call-graph dwarf --threads"])
def test_stacks_through_the_vdso_and_libc_are_the_same(stacks, flags):
    stint("record", *CLOCK, *flags.split(), shutil.copy(stacks, "./program"), "vdso", MILLISECONDS)
    text = assert_same_after_travel()
    assert all(word in text for word in ("([vdso])", " ask_time+", " _start+", "stacks.c:"))


def test_stacks_in_the_loader_reach_its_root():
    stint("record", "-e", "page-faults:u", "-c", "1", "--call-graph", "dwarf", "true")
    assert "/ld-" in assert_same_after_travel()


def test_the_kernel_is_named_from_the_archive():
    need_root()
    stint("record", "-e", "cpu-clock", "-g", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=10")
    assert "vfs_read" in assert_same_after_travel("perf.data", packing=["-z", "0"])
    # The running kernel would give the same names, so show that it is not asked.
    Path("other.tar").write_bytes(Path("trip.tar").read_bytes().replace(b" vfs_read\n", b" its_twin\n"))
    assert "its_twin" in stint("script", "-i", "other.tar").stdout


def move_debug_information(program):
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, "program.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", program)


def share_with_dwz(program):
    run(need("dwz"), "-m", "common.debug", program, shutil.copy(program, "twin"))


def pack_split_dwarf(program):
    run(need("llvm-dwp"), "-e", program, "-o", "program.dwp")
    for unit in Path().glob("*.dwo"):
        unit.unlink()


@pytest.mark.parametrize("flags, change", [
    ([], move_debug_information), ([], share_with_dwz), (["-gsplit-dwarf"], id),
    (["-gsplit-dwarf", "-gdwarf-4"], pack_split_dwarf),
])
def test_inlined_frames_come_along_wherever_their_dwarf_was(flags, change):
    program = compile_inlined(*flags)
    expect_from(program)
    change(program)
    assert "(inlined)" in assert_same_after_travel()


def test_programs_of_one_size_keep_their_own_names_with_or_without_a_build_id():
    one, other = build("one", "-Wl,--build-id=none"), build("two", "-Wl,--build-id=none", source=OTHER_SOURCE)
    third = build("third")
    recording = Recording()
    for program, name in ((one, "hidden"), (other, "usurps"), (third, "exported")):
        recording.map(program, status=program.stat(), id=build_id(third) if program == third else None)
        recording.sample(BASE + functions(program)[name][0])
    recording.write()
    assert_same_after_travel()
    assert names("-i", "trip.tar") == ["hidden", "usurps", "exported"]


def test_a_jitdump_comes_along():
    TimedRecording().jit(Dump().load(100, "first", 0).load(200, "second", 0)).at(150).hit(0).at(250).hit(0).write()
    assert_same_after_travel()
    assert names("-i", "trip.tar") == ["first", "second"]


def test_a_jit_map_comes_along_from_symfs():
    os.makedirs("root/tmp")
    Path("root/tmp/perf-4242.map").write_text(f"{BASE:x} 10 generated\n")
    Recording().map("//anon").sample(BASE).write()
    assert " generated+" in assert_same_after_travel("perf.data", "--symfs", "root")


def record_hidden():
    program = build("program")
    Recording().map(program, id=build_id(program)).sample(BASE + functions(program)["hidden"][0]).write()
    return program


@pytest.fixture
def small():
    """The bytes of a plain archive with one sample, in hidden(). Nothing else is left."""
    record_hidden()
    stint("archive", "-z", "0")
    contents = Path("perf.data.tar").read_bytes()
    travel()
    return contents


def members_of(archive):
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def write_tar(members, *others):
    with tarfile.open("made.tar", "w", format=tarfile.GNU_FORMAT) as tar:
        for other in others:
            tar.addfile(other)
        for name, contents in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            tar.addfile(member, io.BytesIO(contents))


def test_it_is_a_tar_file_that_survives_tar_and_a_pipe(small):
    run("tar", "x", input=small, text=False)
    assert Path("stint-archive").read_text() == "1\n" and Path("recording/data").read_bytes().startswith(b"PERFILE2")
    again = run("tar", "c", ".", text=False).stdout
    travel()
    for archive in (small, again):
        assert b" hidden" in stint("script", "-F", "ip,sym", "-i", "-", input=archive, text=False).stdout


def test_it_is_made_from_a_pipe_and_into_one(stacks):
    piped = run(STINT, "record", *CLOCK, "-o", "-", shutil.copy(stacks, "./program"), "plain", 20, text=False).stdout
    archive = stint("archive", "-i", "-", "-o", "-", input=piped, text=False).stdout
    travel()
    Path("trip.tar").write_bytes(archive)
    assert "brief" in names("-i", "trip.tar")


def link(name, kind, target):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, str(target)
    return member


def test_names_and_links_in_an_archive_lead_nowhere(small, folder):
    members = members_of(small)
    [program] = [name for name in members if name.endswith("/elf")]
    Path("outside").write_bytes(members.pop(program))
    members |= {"../escaped": b"x", f"{folder}/absolute": b"x", "door/through": b"x"}
    os.makedirs("deep/tmp")
    for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE):
        write_tar(members, link("door", tarfile.SYMTYPE, folder), link(program, kind, folder / "outside"))
        before = sorted(folder.rglob("*"))
        options = {"cwd": "deep", "env": os.environ | {"TMPDIR": str(folder / "deep/tmp")}}
        assert names("-i", "../made.tar", **options) == ["[unknown]"]
        assert sorted(folder.rglob("*")) == before


def test_a_cut_archive_gives_its_samples_and_says_what_is_missing(small):
    Path("cut.tar").write_bytes(small[:-5000])
    result = stint("script", "-F", "ip,sym", "-i", "cut.tar")
    assert "[unknown]" in result.stdout and "cut off" in result.stderr and "the archive has no copy" in result.stderr


@pytest.mark.parametrize("change, words", [
    ({"stint-archive": b"3\n"}, "Use a newer stint"),
    ({"stint-archive": b"new"}, "has no version"),
    ({"stint-archive": None}, "`stint archive` did not make it"),
    ({"recording/data": None}, "holds no recording"),
    ({"recording/data": b""}, "made.tar"),
])
def test_what_is_no_archive_of_ours_is_refused(small, change, words):
    write_tar({name: contents for name, contents in (members_of(small) | change).items() if contents is not None})
    assert words in refusal("report", "-i", "made.tar")


def test_a_compressed_archive_is_told_how_to_open(small):
    Path("trip.tar.gz").write_bytes(gzip.compress(small))
    assert "-i -" in refusal("report", "-i", "trip.tar.gz")


def test_a_missing_binary_is_named_and_the_rest_is_archived():
    Recording().map("/no/such/program", id="ab" * 20).sample(BASE).write()
    assert "/no/such/program is not in the archive" in stint("archive").stderr
    assert names("-i", "perf.data.tar") == ["[unknown]"]


def test_nothing_is_replaced_by_an_archive_that_fails_or_would_hold_it():
    record_hidden()
    stint("archive")
    Path("junk").write_text("junk" * 100)
    before = {path: path.is_dir() or path.read_bytes() for path in Path().iterdir()}
    assert "would change the input" in refusal("archive", "-o", "perf.data")
    assert "would change the input" in refusal("archive", "-o", "program")
    assert "an archive already" in refusal("archive", "-i", "perf.data.tar")
    refusal("archive", "-i", "junk", "-o", "perf.data.tar")
    assert "No space left" in refusal("archive", "-o", "/dev/full")
    assert {path: path.is_dir() or path.read_bytes() for path in Path().iterdir()} == before


def zstd(contents, *flags):
    return run(need("zstd"), *flags, input=contents, text=False).stdout


def test_its_members_are_frames_that_zstd_unpacks():
    program = record_hidden()
    stint("archive")
    members = members_of(Path("perf.data.tar").read_bytes())
    frame = members[f"build-id/{build_id(program)}/elf.zst"]
    assert members["stint-archive"] == b"2\n"
    assert zstd(frame, "-d") == program.read_bytes() and len(frame) < program.stat().st_size / 3


@pytest.mark.parametrize("spoil, words", [
    (lambda frame: frame[:-9], "ends early"),
    (lambda frame: frame[:-1] + bytes([frame[-1] ^ 1]), "checksum"),
    (lambda frame: zstd(bytes(8 << 20)), "a thousand times"),
])
def test_a_bad_frame_is_named_and_not_used(small, spoil, words):
    members = members_of(small)
    [program] = [name for name in members if name.endswith("/elf")]
    write_tar(members | {f"{program}.zst": spoil(zstd(members[program]))})
    result = stint("script", "-F", "ip,sym", "-i", "made.tar")
    assert "[unknown]" in result.stdout and words in result.stderr
    write_tar(members | {"recording/data.zst": spoil(zstd(members["recording/data"]))})
    assert words in refusal("script", "-i", "made.tar")


def test_listed_builds_are_left_out():
    program = record_hidden()
    Path("ids").write_bytes(f"\ufeff\r\n {build_id(program).upper()} {program}\r\n{'':40} /no/id\r\n".encode())
    assert "warning" not in stint("archive", "--exclude-buildids", "ids").stderr
    assert list(members_of(Path("perf.data.tar").read_bytes())) == ["stint-archive", "recording/data"]
    Path("ids").write_text("libc\n")
    assert "'libc', which is no build id" in refusal("archive", "--exclude-buildids", "ids")


@pytest.mark.parametrize("flags", ["--call-graph dwarf", "-g --threads"])
def test_what_is_unpacked_reads_as_it_did(stacks, flags):
    stint("record", *CLOCK, *flags.split(), shutil.copy(stacks, "./program"), "plain", MILLISECONDS)
    before = [stint(*view).stdout for view in VIEWS]
    stint("archive")
    travel("perf.data.tar")
    stint("archive", "--unpack")
    assert [stint(*view).stdout for view in VIEWS] == before and "stacks.c:" in before[0]


def test_perf_reads_what_is_unpacked(small, perf):
    stint("archive", "--unpack", "-", input=small, text=False)
    assert " hidden" in run(perf, "script", "-F", "ip,sym").stdout


def test_unpacking_replaces_nothing(small):
    Path("perf.data.tar").write_bytes(small)
    for taken in (b"my notes", members_of(small)["recording/data"]):
        Path("perf.data").write_bytes(taken)
        assert "perf.data is there already" in refusal("archive", "--unpack")
        assert sorted(os.listdir()) == ["perf.data", "perf.data.tar"] and Path("perf.data").read_bytes() == taken
    stint("archive", "--unpack", "-o", "first.data")
    [cached] = Path(".debug").rglob("elf")
    before = cached.read_bytes()
    write_tar({name: data + b"more" * name.endswith("/elf") for name, data in members_of(small).items()})
    stint("archive", "--unpack", "made.tar", "-o", "second.data")
    assert cached.read_bytes() == before


def test_doubtful_names_are_not_unpacked_into_the_cache_which_has_no_warnings(small):
    sure, doubtful = (f"build-id/{byte * 20}" for byte in ("ab", "cd"))
    symbols = {f"{owner}/symbols-1000": b"1000 10 function\n" for owner in (sure, doubtful)}
    write_tar(members_of(small) | symbols | {f"{doubtful}/doubt": b"it may be another build"})
    assert "give -i the archive" in stint("archive", "--unpack", "made.tar").stderr
    assert list(Path(".debug").rglob("symbols-*")) == [Path(f".debug/.stint/{sure}/symbols-1000")]


def test_unpacking_writes_only_the_recording_and_the_cache(small, folder):
    members = members_of(small)
    [program] = [name for name in members if name.endswith("/elf")]
    id = program.split("/")[1]
    Recording().map("/../../escaped", id=id).sample(BASE).write()
    members["recording/data"] = Path("perf.data").read_bytes()
    travel()
    escapes = ["../escaped", f"{folder}/escaped", "door/escaped", "file/../../../escaped", "unit/1/../../../../escaped",
               "jit/100-0/map"]
    write_tar(members | dict.fromkeys(escapes, b"x") | {f"build-id/{'ab' * 20}/elf": members[program]},
              link("door", tarfile.SYMTYPE, folder))
    assert "is of another build" in stint("archive", "--unpack", "made.tar", status=4).stderr
    assert sorted(str(path) for path in Path().rglob("*") if path.is_file()) == [
        f".debug/unpacked/{id}/elf", "made.tar", "perf.data"]
