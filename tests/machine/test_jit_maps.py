"""A map of generated code is that of the process that ran, in the version that tells most of the recording."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from binary.kit import BASE, UNKNOWN, Recording, build, names
from harness import STINT, need_root, run, stint
from processes import wait_until

#: It faults once in each of two generated functions, and lives until its input ends.
SOURCE = r"""
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
static void touch(char *page) { *page = 1; }
int main(void) {
    char *code = mmap(0, 1 << 20, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, (void *)touch, 64), memcpy(code + 64, (void *)touch, 64);
    __builtin___clear_cache(code, code + 128);
    printf("%d %lx\n", getpid(), (long)code), fflush(stdout);
    for (int n = 0; getchar() != EOF; n++, puts(""), fflush(stdout))
        for (int i = 0; i < 2; i++)
            ((void (*)(char *))(code + 64 * i))(code + (2 * n + i + 1) * 65536);
}
"""


class Runtime:
    def __init__(self, process):
        self.process = process
        pid, code = process.stdout.readline().split()
        self.pid, self.code, self.map = int(pid), int(code, 16), Path(f"/tmp/perf-{int(pid)}.map")

    def lines(self, *functions):
        return "".join(f"{self.code + 64 * i:x} 40 {name}\n" for i, name in enumerate(functions) if name)

    def work(self):
        self.process.stdin.write(b"\n")
        self.process.stdout.readline()

    def end(self):
        self.process.stdin.close()
        self.process.wait()


@pytest.fixture
def start():
    runtimes = []

    def start(*prefix):
        command = [*prefix, build("runtime", source=SOURCE)]
        runtimes.append(Runtime(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)))
        return runtimes[-1]

    yield start
    for runtime in runtimes:
        runtime.end()
        runtime.map.unlink(missing_ok=True)


FAULTS = ["record", "-q", "-o", "perf.data", "-e", "page-faults:u", "-c", "1"]


def generated(*flags):
    lines = stint("script", "-F", "ip,sym,dso", *flags).stdout.splitlines()
    return [line.split()[1] for line in lines if ".map)" in line]


@pytest.mark.parametrize("ends", [False, True])
@pytest.mark.parametrize("before, mode, after, expected", [
    ([], "w", ["a", "b"], ["a", "b"]),
    (["stale", "kept"], "w", ["fresh"], ["fresh", "kept"]),
    (["ran"], "a", ["came_later", "was_buffered"], ["ran", "was_buffered"]),
])
def test_a_map_that_is_written_after_the_recording_counts(start, before, mode, after, expected, ends):
    runtime = start()
    if before:
        runtime.map.write_text(runtime.lines(*before))
    with subprocess.Popen([STINT, *FAULTS, "-p", str(runtime.pid), "cat"], stdin=subprocess.PIPE):
        wait_until(lambda: os.path.exists("perf.data"))
        runtime.work()
    with runtime.map.open(mode) as file:
        file.write(runtime.lines(*after))
    if ends:
        runtime.end()
    assert generated() == expected
    stint("archive", "-o", "packed")
    runtime.map.unlink()
    assert generated("-i", "packed") == expected


@pytest.mark.parametrize("own", [True, False])
def test_a_map_that_is_written_after_its_process_has_ended_is_anothers(start, own):
    runtime = start(STINT, *FAULTS)
    runtime.work()
    if own:
        runtime.map.write_text(runtime.lines("a", "b"))
    runtime.end()
    runtime.map.write_text(runtime.lines("other", "other"))
    assert generated() == (["a", "b"] if own else [UNKNOWN] * 2)


@pytest.mark.parametrize("recorder", ["stint", "perf"])
def test_a_map_that_is_older_than_its_process_is_anothers(start, recorder, perf):
    runtime = start(STINT if recorder == "stint" else perf, *FAULTS)
    runtime.map.write_text(runtime.lines("other", "other"))
    os.utime(runtime.map, (1e9, 1e9))
    runtime.work()
    runtime.end()
    assert generated() == [UNKNOWN] * 2


def test_the_map_of_the_pids_present_holder_is_not_that_of_an_older_recording(start):
    runtime = start()
    runtime.map.write_text(f"{BASE:x} 40 other\n")
    Recording(pid=runtime.pid).map("//anon").sample(BASE).write()
    os.utime("perf.data", (time.time() - 60,) * 2)
    assert names() == [UNKNOWN]
    assert names("--symfs", "/") == ["other"]


def test_the_map_of_a_process_here_is_not_that_of_another_machines(start):
    runtime = start()
    runtime.map.write_text(f"{BASE:x} 40 other\n")
    Recording("elsewhere", pid=runtime.pid).map("//anon").sample(BASE).write()
    assert names() == [UNKNOWN]
    assert names("--symfs", "/") == ["other"]


#: Two children get the same pid, in turn, and generate code at the same address. Each lists it under its argument.
SUCCESSION = r"""
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
static void touch(char *page) { *page = 1; }
int main(int count, char **names) {
    for (int i = 1; i < count; i++) {
        FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
        fputs("499", last), fclose(last);
        if (fork()) {
            wait(0), usleep(200000);
            continue;
        }
        char *code = mmap((void *)0x70000000, 1 << 20, 7, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        memcpy(code, (void *)touch, 64), __builtin___clear_cache(code, code + 64);
        ((void (*)(char *))code)(code + 65536);
        usleep(300000);
        if (*names[i]) fprintf(fopen("/tmp/perf-500.map", "w"), "70000000 40 %s\n", names[i]);
        return 0;
    }
}
"""


@pytest.mark.parametrize("listed", [("first", "second"), ("first", ""), ("", "second")])
def test_processes_that_hold_one_pid_in_turn_share_no_map(listed):
    need_root()
    program = build("succession", source=SUCCESSION)
    # The recorder is inside too, so that it sees the same pids. Its folder outlives the new /tmp.
    script = 'mount -t tmpfs none /tmp && PERF_BUILDID_DIR=/proc/self/cwd/.debug exec "$@"'
    run("cp", STINT, "stint")
    run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, "-", "./stint", *FAULTS, f"./{program.name}",
        *listed)
    first, second = generated()
    assert first in (listed[0], UNKNOWN) and second == (listed[1] or UNKNOWN)


def test_top_names_code_that_is_compiled_while_it_watches(start):
    runtime = start()
    runtime.map.write_text(runtime.lines("early"))
    command = [STINT, "top", "--stdio", "-d", "0.1", "-e", "page-faults:u", "-c", "1", "-p", str(runtime.pid)]
    with open("shown", "w") as shown, subprocess.Popen(command, stdout=shown):
        try:
            wait_until(Path("shown").read_text)
            runtime.work()
            wait_until(lambda: "early" in Path("shown").read_text())
            with runtime.map.open("a") as file:
                file.write(runtime.lines("usurper", "late"))
            runtime.work()
        finally:
            runtime.end()
    assert {"usurper", "late"} <= set(Path("shown").read_text().split())


DUMPER = r"""
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
static void touch(char *page) { *page = 1; }
int main(void) {
    char path[64], *code = mmap(0, 1 << 20, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct timespec now;
    sprintf(path, "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "w+");
    uint32_t head[10] = { 0x4A695444, 1, 40, MACHINE, 0, getpid() };
    fwrite(head, sizeof(head), 1, dump), fflush(dump);
    mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
    memcpy(code, (void *)touch, 64), __builtin___clear_cache(code, code + 64);
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t load[] = { 128ULL << 32, now.tv_sec * 1000000000ULL + now.tv_nsec, getpid() * 0x100000001ULL,
                        (uintptr_t)code, (uintptr_t)code, 64, 1 };
    fwrite(load, sizeof(load), 1, dump), fwrite("written", 8, 1, dump), fwrite(code, 64, 1, dump), fclose(dump);
    ((void (*)(char *))code)(code + 65536);
}
"""


def test_the_files_of_perf_inject_keep_their_names(perf):
    program = build("dumper", f"-DMACHINE={183 if os.uname().machine == 'aarch64' else 62}", source=DUMPER)
    run(perf, *FAULTS, "-k", "mono", program)
    run(perf, "inject", "--jit", "-i", "perf.data", "-o", "injected")
    result = stint("script", "-i", "injected", "-F", "ip,sym")
    assert "written" in result.stdout.split() and "jitted" not in result.stderr
