"""For the same command line, the attrs are perf 7.2's."""

import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import STINT, need, need_root, run
from processes import started, with_mount, with_tracefs
from record.support import attrs

#: Each is given cpu-clock unless it names events, since stint and perf fall back to different clocks.
LINES = """
-g
-F 99
-F max
-c 100000
-c 100000 -P
--no-period --no-timestamp
-n
-i
--per-thread
--per-thread -T --sample-cpu
-p PID
-t PID
-D 5 -g
-D 5 -p PID
-D 5 -c 100000 -s -W -R --all-kernel --switch-events
-d --phys-data --data-page-size --code-page-size
-k mono -I --user-regs
--intr-regs=ax,ip --transaction --sample-mem-info
--all-user --namespaces --all-cgroups
--call-graph dwarf
--call-graph dwarf,1001 -g
--call-graph dwarf --user-regs=ax,bx
--call-graph fp,20 --user-callchains
-g --kernel-callchains
--overwrite
--control fd:0
--threads -z
--buildid-all --no-bpf-event
-B --no-buildid-mmap --data-mmap
-e cpu-clock:u,page-faults:k
-e task-clock:pp,cs --sample-identifier
-e {cpu-clock,page-faults}
-e {cpu-clock,page-faults}:S -g -c 100000 --running-time
-e {cpu-clock,page-faults:S}
-e cpu-clock:S
-e cpu-clock/period=100000/,page-faults/freq=10,call-graph=fp/
-e cpu-clock/call-graph=dwarf,stack-size=1024/,page-faults/call-graph=no/ -g
-e cpu-clock/max-stack=5,time=0,no-inherit,name=mine/
-e cpu-clock/overwrite/,page-faults
-e mem:0x1000:w
-e dummy -g -R
-e cs,dummy --call-graph dwarf
-e cs/no-inherit/,faults
-e cs/freq=100/,faults -n
-e sched:sched_switch
-e sched:sched_switch,cpu-clock -F 10 -g
""".strip().splitlines()


def record_with_both(folder, number, line, prefix=(), pid=0):
    words = shlex.split(line.replace("PID", str(pid)))
    for name, program in (("ours", STINT), ("theirs", "perf7")):
        run(*prefix, program, "record", "-N", *([] if "-e" in words else ["-e", "cpu-clock"]), *words,
            "-o", folder / f"{name}-{number}", "--", "true")
    # perf would mount tracefs itself to name a tracepoint, and leave it mounted.
    return attrs(folder / f"ours-{number}", prefix), attrs(folder / f"theirs-{number}", prefix)


def test_attrs_equal_those_of_perf_7(folder):
    need("perf7")
    need_root()
    # perf spends most of its time on the kernel's symbols, if it finds any.
    prefix = [*with_tracefs(), *with_mount("--bind", "/dev/null", "/proc/kallsyms")]
    # perf sleeps for a second at its end, so many run at once.
    with started("cat", stdout=subprocess.DEVNULL) as idle, ThreadPoolExecutor(24) as pool:
        results = list(pool.map(lambda item: record_with_both(folder, *item, prefix, idle.pid), enumerate(LINES)))
    assert all(ours for ours, _ in results)
    assert {line: pair for line, pair in zip(LINES, results) if pair[0] != pair[1]} == {}


@pytest.mark.vm
@pytest.mark.parametrize("line", ["-a -g -G /", "-C 0 -c 10000000 -D 5 --switch-events"])
def test_attrs_for_cpus_equal_those_of_perf_7(folder, line):
    need("perf7")
    ours, theirs = record_with_both(folder, 0, line + " --no-bpf-event --synth=no")
    assert ours == theirs and len(ours) == 2
