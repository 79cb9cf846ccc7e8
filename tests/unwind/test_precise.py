"""A precise sample has its event's address, and the stack of a later instant. Each gets the address of another here."""

import struct
from collections import Counter
from pathlib import Path

import pytest

from harness import STINT, run, stint
from unwind.support import CLOCK, ROOT, TRUNCATED, on_x86, stacks

#: Each function has one caller, and lasts a few instructions. No skid is so long as to reach into exit().
SOURCE = """#include <unistd.h>
volatile long sink;
#define F __attribute__((noinline)) void
F leaf() { sink++; sink++; }
F large() { volatile long room[9]; room[0] = sink; leaf(); sink = room[0]; }
F other() { sink++; sink++; }
F small() { other(); sink++; }
F both() { large(); small(); sink++; }
int main() { for (int i = 0; i < 40000000; i++) both(); _exit(0); }
"""
CALLERS = {"leaf": "large", "large": "both", "other": "small", "small": "both", "both": "main"}
ATTR, SAMPLE, PRECISE_IP = 64, 9, 1 << 16


def true_stack(name):
    return ROOT if name == "main" else [name, *true_stack(CALLERS[name])]


def record_with_skid(flags, in_registers):
    run("gcc", "-O2", flags, "-o", "program", "-xc", "-", input=SOURCE)
    run("sh", "-c", f"{STINT} record {' '.join(CLOCK)} -c 200000 --call-graph dwarf,2048 -o - ./program >perf.data")
    data, at, address = bytearray(Path("perf.data").read_bytes()), 16, None
    while at < len(data):
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind == ATTR:
            struct.pack_into("<Q", data, at + 48, struct.unpack_from("<Q", data, at + 48)[0] | PRECISE_IP)
        elif kind == SAMPLE:
            own = data[at + 8:at + 16]
            # The registers have it next.
            for place in [at + 8, data.index(own, at + 16)][:1 + in_registers]:
                data[place:place + 8] = address or own
            address = own
        at += size
    Path("perf.data").write_bytes(data)
    return [stack for stack in stacks() if stack[0] in (*CALLERS, "main")]


@on_x86
@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_a_stack_that_moved_on_is_right_or_marked(flags):
    found = record_with_skid(flags, True)
    marked = [stack for stack in found if stack[-1] == TRUNCATED]
    wrong = [stack for stack in found if stack not in marked and stack != true_stack(stack[0])]
    wrong += [stack for stack in marked if stack[:-1] != true_stack(stack[0])[:len(stack) - 1]]
    assert len(found) > 100 and 10 < len(marked) < len(found) - 10
    assert not wrong, Counter(map(tuple, wrong))
    assert "are precise samples" in stint("script").stderr


@on_x86
def test_registers_that_are_all_of_the_later_instant_give_the_events_stack():
    found = record_with_skid("-fomit-frame-pointer", False)
    right = [stack for stack in found if stack == true_stack(stack[0])]
    assert len(right) > len(found) / 2 and all(stack in right or stack[1:] == [TRUNCATED] for stack in found)
