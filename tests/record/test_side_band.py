"""No flood of samples costs a mapping, and a flood of mappings costs names only until the recorder has looked again."""

import os
import re
import subprocess
from collections import Counter

import pytest

from binary.kit import build, names
from harness import PROGRAMS, STINT, run
from processes import wait_until


@pytest.mark.parametrize("mappings", [0, 20000])
@pytest.mark.parametrize("flags", ["-m 1", "-m 1 --threads", "-m 4 --call-graph auto,1024"])
def test_a_library_that_took_anothers_place_has_its_own_names(flags, mappings, capfd):
    for name in ("first", "second"):
        build(f"{name}.so", "-shared", "-fPIC", source=f"void in_{name}(char *page) {{ *page = 1; }}")
    program = build("plugins", "-ldl", source=(PROGRAMS / "plugins.c").read_text())
    command = [STINT, "record", "-q", "-e", "page-faults:u", "-c", "1", *flags.split(), "taskset", "-c",
               str(min(os.sched_getaffinity(0))), program, str(mappings)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as recorder:
        rounds = []

        def is_named():
            rounds.append(recorder.stdin.write(b"\n"))
            return os.path.exists("perf.data") and "in_second" in names("-G", status=None)

        wait_until(is_named)
    assert recorder.returncode == 0
    seen = names("-G")
    since = [name for name in seen[seen.index("in_second"):] if name.startswith("in_")]
    assert set(since) == {"in_second"}
    # The first can have no more samples than fitted in the ring while the recorder was stopped.
    assert Counter(seen)["in_first"] <= 128
    if mappings:
        # Whether any sample is left without a name depends on how soon the recorder looks again.
        assert "records of mappings and tasks" in capfd.readouterr().err
        # Those mappings are no samples.
        said = run(STINT, "report", "--stdio", "-g", "none").stderr
        assert all(int(count) < mappings / 2 for count in re.findall(r"dropped (\d+)", said))


CROWD = """
#include <pthread.h>
#include <unistd.h>
static void *idle(void *unused) { return pause(), unused; }
int main(void) {
    pthread_t thread;
    char byte;
    for (int i = 1; i < 200; i++) pthread_create(&thread, 0, idle, 0);
    return write(1, "\\n", 1) + read(0, &byte, 1) < 0;
}
"""


@pytest.mark.parametrize("flags", [[], ["--call-graph", "auto"]])
def test_attaching_needs_only_one_descriptor_for_each_thread_and_cpu(flags):
    limit = 200 * os.sysconf("SC_NPROCESSORS_ONLN") + 64
    with subprocess.Popen([build("crowd", "-pthread", source=CROWD)], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as crowd:
        crowd.stdout.readline()
        run("prlimit", f"--nofile={limit}", STINT, "record", "-e", "cpu-clock:u", *flags, "-p", str(crowd.pid), "true")
    assert run(STINT, "script", "--show-task-events").stdout.count("PERF_RECORD_COMM") >= 200
