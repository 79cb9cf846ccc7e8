"""Asks stint and llvm-symbolizer for the frames at each instruction of a program."""

import json
import re
from pathlib import Path

from harness import PROGRAMS, need, run, stint
from binary.kit import BASE, Recording, build_id, sections

INLINED = PROGRAMS / "inlined.c"
FRAME = re.compile(r"^\t *[0-9a-f]+ (.*)\n  (.*?)( \(inlined\))?$", re.M)
INSTRUCTION = re.compile(r"^ *([\d.]+) : +([0-9a-f]+):   ([ ,'+|>-]*)(.*)$", re.M)
#: A second unit, so that the first is not the only one in any table.
EXTRA = """
static inline __attribute__((always_inline)) int twice(volatile int *n) { return *n * 2 + *n; }
int extra(volatile int *n) { return twice(n) ? twice(n + 1) : 7; }
"""


def compile_inlined(*flags, compiler="gcc", name="program"):
    Path("extra.c").write_text(EXTRA)
    run(need(compiler), "-O2", "-g", "-Wl,--build-id", *flags, "-o", name, "extra.c", INLINED)
    return Path(name).resolve()


def line_of(comment):
    [number] = [at for at, text in enumerate(INLINED.read_text().splitlines(), 1) if text.endswith(f"// {comment}")]
    return f"inlined.c:{number}"


def instructions(program):
    """The link-time address, function and text of each instruction in .text that a sized symbol covers."""
    symbols = re.findall(r"^(\w+) (\w+) [tTwW] (.*)", run("nm", "-S", program).stdout, re.M)
    ends = {int(start, 16): int(start, 16) + int(size, 16) for start, size, _ in symbols}
    found, function, end = [], None, 0
    for line in run("objdump", "-d", "--no-show-raw-insn", "-j", ".text", program).stdout.splitlines():
        if label := re.match(r"(\w+) <(.*)>:", line):
            function, end = label[2], ends.get(int(label[1], 16), 0)
        elif (code := re.match(r" *(\w+):\t(.*)", line)) and int(code[1], 16) < end:
            found.append((int(code[1], 16), function, code[2]))
    return found


def mapped(program):
    """A recording that maps the program, and what to add to its link-time addresses there."""
    address, offset = sections(program)[".text"]
    return Recording().map(program, id=build_id(program)), BASE + offset - address


def record_each(program, addresses):
    recording, shift = mapped(program)
    for address in addresses:
        recording.chain(address + shift)
    recording.write()


def listing(*flags):
    """The measure, address, arrows and text of each instruction."""
    found = INSTRUCTION.findall(stint("annotate", *flags).stdout)
    return [(float(measure), int(address, 16), arrows, text) for measure, address, arrows, text in found]


def record_rising(program, function):
    """The Nth instruction of a function gets N samples."""
    code = [(address, text) for address, name, text in instructions(program) if name == function]
    recording, shift = mapped(program)
    for number, (address, _) in enumerate(code, 1):
        recording.sample(*[address + shift] * number)
    recording.write()
    return code


def samples_in(script):
    """For each sample, its frames: the function, the line, and whether it is inlined."""
    return [
        [(name, line, bool(tag)) for name, line, tag in FRAME.findall(sample)]
        for sample in script.strip("\n").split("\n\n")
    ]


def stint_frames(*flags):
    """For each sample: the inlined functions, as mangled, and the line in every function. Then any warnings."""
    result = stint("script", "-F", "ip,sym,srcline", "--no-demangle", *flags)
    frames = [
        (
            [name for name, _, inlined in sample if inlined],
            [None if line.endswith("]") else line for _, line, _ in sample],
        )
        for sample in samples_in(result.stdout)
    ]
    return frames, "".join(re.findall(r".*warning.*", result.stderr))


def llvm_line(frame):
    """Where DWARF has no line, it gives line 0 of a file from the symbol table, which has no folder."""
    path = frame["FileName"]
    return f"{Path(path).name}:{frame['Line']}" if frame["Line"] or "/" in path else None


def llvm_frames(program, addresses):
    question = "".join(f"{address:#x}\n" for address in addresses)
    answers = run(need("llvm-symbolizer"), "--output-style=JSON", "--no-demangle", "-e", program, input=question)
    return [
        (
            [frame["FunctionName"] for frame in frames[:-1]],
            [llvm_line(frame) for frame in frames],
        )
        for frames in (json.loads(line)["Symbol"] for line in answers.stdout.splitlines())
    ]


def expect_from(program, most=4000):
    """Write perf.data with a sample at each instruction, or at MOST of them, and return the frames of each."""
    addresses = [address for address, _, _ in instructions(program)]
    addresses = addresses[:: len(addresses) // most + 1]
    expected = llvm_frames(program, addresses)
    assert any(len(names) > 1 for names, _ in expected)
    record_each(program, addresses)
    return expected
