"""A made-up recording of a real program, so that perf and stint read the same samples in every run."""

import re

from harness import need, run
from synthetic import CALLCHAIN, CPU, PLAIN, SECOND, USER_FRAMES, Recording

BASE = 0x55550000
SOURCE = """\
volatile long sum;
void work(void) {
    for (long i = 0; i < 100; i++)
        sum += i;
}
void outer(void) { work(); }
int main(void) { outer(); }
"""


def instructions_of(program, function):
    listing = run(need("objdump"), "-d", "--no-show-raw-insn", f"--disassemble={function}", program).stdout
    return [BASE + int(address, 16) for address in re.findall(r"^ +(\w+):\t", listing, re.M)]


def record_loop(folder, name):
    """Return a file with a sample on each instruction of `work`, under `outer` and `main`."""
    source, program, path = (folder / f"{name}{ending}" for ending in (".c", "", ".data"))
    source.write_text(SOURCE)
    run(need("cc"), "-g", "-O0", "-fPIE", "-pie", "-Wl,--build-id=0x" + "5a" * 20, "-o", program, source)
    recording = Recording(PLAIN | CALLCHAIN | CPU)
    recording.comm("long-named-loop")
    recording.mmap(str(program), BASE, 0x2000, build_id=b"\x5a" * 20)
    callers = [instructions_of(program, function)[-3] for function in ("outer", "main")]
    for step, address in enumerate(instructions_of(program, "work")):
        recording.sample(address, SECOND + 1234 * step**2, cpu=1, chain=[USER_FRAMES, address, *callers])
    path.write_bytes(recording.as_file())
    return path
