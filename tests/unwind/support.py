"""Records programs whose stacks are known, and reads the stacks back."""

import os
import platform
import re
from collections import Counter

import pytest

from harness import STINT, run

TRUNCATED = "[truncated]"
#: Only user space, so that root and a plain user see the same.
CLOCK = ["-e", "cpu-clock:u", "-c", "500000"]
MILLISECONDS = 50
#: What libc puts between a thread's root and the program, under any of its names or none.
LIBC = re.compile(r"__libc_start.*|_*clone3?|__GI___clone3?|start_thread|__restore_rt")
FRAME = re.compile(r"^\s+([0-9a-f]+) (.*?) \(([/\[].*)\)$", re.M)
HOT_SCRIPT = "function hotLoop() { let x = 0; for (let i = 0; i < 1e8; i++) x ^= i; return x; } hotLoop();"
#: Makes stacks.c say that it is ready, and wait for a line.
WAITING = os.environ | {"STACKS_WAIT": "1"}
ROOT = ["main", "libc", "_start"]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the code or the recording is for x86-64")


def record(program, mode, *more, graph="auto", prefix=(), flags=()):
    """Gives what the recorder said."""
    command = [STINT, "record", *CLOCK, *flags, "--call-graph", graph, program, mode, MILLISECONDS, *more]
    return run(*prefix, *command).stderr


def controlled():
    """Makes the FIFOs of programs/recorder_seen.h, and gives the recorder's flags for them."""
    for name in "control", "acknowledged":
        os.mkfifo(name)
        os.chmod(name, 0o666)
    return ["--control", "fifo:control,acknowledged"]


def frames_in(script):
    """Each sample's (address, name, file), from the leaf."""
    return [FRAME.findall(sample) for sample in script.split("\n\n") if sample.strip()]


def frames(*flags, tool=STINT, fields="ip,sym,dso"):
    return frames_in(run(tool, "script", "-f", "--no-inline", "-F", fields, *flags).stdout)


def stacks(*flags):
    """Each sample's names, from the leaf. A run of frames in libc is one `libc`."""
    result = []
    for sample in frames(*flags):
        names = ["libc" if "/libc.so" in path or LIBC.fullmatch(name) else name for _, name, path in sample]
        result.append([name for at, name in enumerate(names) if name != "libc" or names[at - 1:at] != ["libc"]])
    return result


def folded(*flags):
    """As stacks(), from what flame graphs and exports have. The library's frames are known by their names alone."""
    result = []
    for line in run(STINT, "export", "--format", "folded", "--no-inline", "-o", "-", *flags).stdout.splitlines():
        names, weight = line.rsplit(" ", 1)
        stack = ["libc" if LIBC.fullmatch(name) else name for name in names.split(";")[:0:-1]]
        result += [stack] * max(1, int(weight) // int(CLOCK[-1]))
    return result


def assert_callers(callers, found, leaves=(["brief", "spin"], ["spin"])):
    """Nearly all samples in the program's own work, of which there are many, have exactly these callers."""
    own = [stack for stack in found if stack[:1] in [leaf[:1] for leaf in leaves]]
    wrong = Counter(" ".join(stack) for stack in own if stack not in [leaf + callers for leaf in leaves])
    assert len(own) >= 10 and len(own) > len(found) / 2, Counter(" ".join(stack) for stack in found)
    assert sum(wrong.values()) <= len(own) // 100, wrong
