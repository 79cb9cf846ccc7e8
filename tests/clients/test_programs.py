"""The clients' own programs find in stint's recordings what they find in perf's."""

import glob
import json
import re
import struct
from collections import Counter
from pathlib import Path

import pytest

from clients.text import assert_25_75, with_branches
from harness import PROGRAMS, need, run
from reading import sample_count, saved
from record.support import CLOCK, Recording

pytestmark = pytest.mark.plain

DWARF = "--call-graph dwarf --sample-cpu --switch-events"
SAMPLE_USER_REGISTERS_AND_STACK = 3 << 12


def installed(pattern, package):
    return max(glob.glob(pattern), default=None) or pytest.skip(f"{package} is not installed")


@pytest.fixture(scope="module")
def program(session_folder):
    """With the relocations that BOLT wants, the DWARF that create_gcov reads, and no frame pointers."""
    path = session_folder / "optimisable"
    run("gcc", "-O1", "-gdwarf-4", "-fomit-frame-pointer", "-fno-inline", "-no-pie", "-pthread", "-Wl,-q", "-o", path,
        PROGRAMS / "known.c")
    return path


def drop_kernel_symbols(path):
    """create_gcov gives up at one. The kernel writes it when an interrupt frees any process's BPF program."""
    kernel_symbol, end_of_round = 17, struct.pack("<IHH", 68, 0, 8)
    data = bytearray(path.read_bytes())
    start, length = struct.unpack_from("<QQ", data, 40)
    kept, at = bytearray(), start
    while at < start + length:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        kept += data[at:at + size] * (kind != kernel_symbol)
        at += size
    data[start:at] = kept + end_of_round * ((length - len(kept)) // len(end_of_round))
    path.write_bytes(data)


@pytest.fixture(scope="module")
def recorded(program, link, session_folder):
    """Gives stint's recording of `known spin` with these flags, and perf's."""
    def both(flags=""):
        paths = [session_folder / f"{name}{flags.replace(' ', '')}.data" for name in ("ours", "theirs")]
        for recorder, path in zip((link, need("perf")), paths):
            if not path.exists():
                run(recorder, "record", "-N", "--no-bpf-event", *CLOCK, *flags.split(), "-o", path, program, "spin")
                drop_kernel_symbols(path)
        return paths

    return both


def counted_by_perf(path):
    """How many samples of a recording fell in each of the two functions."""
    counts = Counter(run("perf", "script", "-G", "-F", "ip,sym", "-i", path).stdout.split())
    assert_25_75(counts["first"], counts["second"])
    return {name: counts[name] for name in ("first", "second")}


def test_perf2bolt_writes_the_same_profile_through_stint_as_through_perf(program, recorded, linked):
    # By any other name it acts as llvm-bolt.
    perf2bolt = installed("/usr/lib/llvm-*/bin/perf2bolt", "bolt")
    for path in recorded():
        said = run(perf2bolt, "-nl", "-p", path, "-o", "ours", program, env=linked).stdout
        run(perf2bolt, "-nl", "-p", path, "-o", "theirs", program)
        lines = Path("ours").read_text().splitlines()
        assert "matched build-id" in said and sorted(lines) == sorted(Path("theirs").read_text().splitlines())
        rows = [line.split() for line in lines[1:]]
        for function, count in counted_by_perf(path).items():
            assert sum(int(row[3]) for row in rows if row[1] == function) == count


def test_llvm_profgen_does_too(program, linked):
    profgen = installed("/usr/lib/llvm-*/bin/llvm-profgen", "llvm")
    need("perf")
    loop = re.search(r"^ +(\w+):\s+jne +(\w+) <first", run("objdump", "-d", "--no-show-raw-insn", program).stdout, re.M)
    saved(with_branches(program, int(loop[1], 16), int(loop[2], 16)))
    for name, options in (("ours", {"env": linked}), ("theirs", {})):
        run(profgen, "--perfdata=perf.data", f"--binary={program}", "--format=text", f"--output={name}", **options)
    assert re.match(r"first:[1-9]", Path("ours").read_text()) and Path("ours").read_text() == Path("theirs").read_text()


def test_create_gcov_finds_each_functions_samples(program, recorded):
    for path in recorded():
        said = run(need("create_gcov"), f"--binary={program}", f"--profile={path}", "--gcov=out", "--use_lbr=false",
                   "-gcov_version=1").stderr
        totals = dict(re.findall(r"^(\w+) total:(\d+)", run("dump_gcov", "-gcov_version=1", "out").stdout, re.M))
        # It gives a line the count of its busiest instruction, and the loop has two.
        for function, count in counted_by_perf(path).items():
            assert 0.45 * count <= int(totals.get(function, 0)) <= count, (path, said)


@pytest.mark.parametrize("mode, is_copied", [("fp", False), ("auto", False), ("dwarf", True)])
def test_pprofs_converter_would_find_no_copied_stacks_unless_asked(as_perf, program, mode, is_copied):
    as_perf(f"record -e cpu-clock --call-graph {mode}", program, "calls")
    recording = Recording()
    assert Path("perf.data").read_bytes().startswith(b"PERFILE2") and recording.mappings("/optimisable")
    assert bool(recording.events[0].sample_type & SAMPLE_USER_REGISTERS_AND_STACK) == is_copied
    assert "COMPRESSED" not in as_perf("report --stats").stdout


def test_hotspots_parser_reads_every_sample_and_unwinds_to_main(recorded):
    parser = installed("/usr/lib/*/libexec/hotspot-perfparser", "hotspot")
    # Debian builds it without zstd, so it reads nobody's -z.
    for path in recorded(DWARF):
        stats = run(parser, "--input", path, "--print-stats").stdout
        assert f"samples: {sample_count(run('perf', 'report', '--stats', '-i', path).stdout)}\n" in stats
        # Each name in its stream follows its length.
        stream = run(parser, "--input", path, text=False).stdout
        assert all(len(name).to_bytes(4, "big") + name in stream for name in (b"first", b"second", b"main"))


def samply_stacks(path, program):
    """The names of the program's functions in each sample, from the leaf."""
    run("samply", "import", "--save-only", "-o", "out.json", path)
    profile = json.loads(Path("out.json").read_text())
    thread = max(profile["threads"], key=lambda thread: thread["samples"]["length"])
    symbols = [line.split() for line in run("nm", "-S", "--defined-only", program).stdout.splitlines()]
    spans = {row[3]: range(int(row[0], 16), int(row[0], 16) + int(row[1], 16)) for row in symbols if len(row) == 4}

    def names(stack):
        while stack is not None:
            frame = thread["stackTable"]["frame"][stack]
            resource = thread["funcTable"]["resource"][thread["frameTable"]["func"][frame]]
            if resource >= 0 and profile["libs"][thread["resourceTable"]["lib"][resource]]["name"] == program.name:
                address = 0x400000 + thread["frameTable"]["address"][frame]
                yield next((name for name, span in spans.items() if address in span), "?")
            else:
                yield "elsewhere"
            stack = thread["stackTable"]["prefix"][stack]

    return [list(names(stack)) for stack in thread["samples"]["stack"]]


def test_samply_finds_each_functions_samples_under_main(program, recorded, as_perf):
    need("samply")
    as_perf("record -e cpu-clock -c 1000000 --call-graph auto -o auto.data", program, "spin")
    for path in (*recorded(DWARF), "auto.data"):
        stacks = Counter(tuple(stack[:2]) for stack in samply_stacks(path, program))
        assert {name: stacks[name, "main"] for name in ("first", "second")} == counted_by_perf(path)
