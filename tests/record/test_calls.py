"""`stint calls` on programs whose calls are known. A sleep gives a least length, which holds on any machine."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import AS_NOBODY, PROGRAMS, STINT, need, need_root, refusal, run, stint
from processes import wait_until
from record.waiting import MS, need_means

EVERYWHERE = pytest.mark.parametrize("where", ["here", pytest.param("vm", marks=pytest.mark.vm)])
THROWER = """
#include <cstdio>
#include <stdexcept>
#include <unistd.h>
namespace shop {
__attribute__((noipa)) int order(int n) { usleep(1000); if (n % 3 == 0) throw std::runtime_error("no"); return n; }
__attribute__((noipa)) int retry(int n) { try { return order(n) + 1; } catch (...) { usleep(1000); return 0; } }
}
int main() { int sum = 0; for (int n = 0; n < 30; n++) sum += shop::retry(n); fprintf(stderr, "sum %d\\n", sum); }
"""


@pytest.fixture(scope="module")
def timed(session_folder):
    need_means("bpf")
    run("gcc", "-O2", "-pthread", "-o", session_folder / "timed", PROGRAMS / "timed.c")
    return session_folder / "timed"


def calls(*arguments):
    """Return what is said of each function, the notes as one text, and the lines that the command printed."""
    *lines, last = run(*need_means("bpf"), STINT, "calls", "--json", *arguments).stdout.splitlines()
    answer = json.loads(last)
    return {function["name"]: function for function in answer["functions"]}, "\n".join(answer["notes"]), lines


def at_least(function, nanoseconds):
    """How many calls took that long, which is a bound of the histogram."""
    return sum(step["count"] for step in function["histogram"] if step["least_ns"] >= nanoseconds)


def tally(function):
    return function["count"], function["untimed"]


class Obedient:
    """The program that makes 100 calls of small() for each line."""

    def __init__(self, program):
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.process.stdout.readline()
        self.tell("call")
        self.plain = self.code()

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)
        self.pid, self.address = map(int, self.process.stdout.readline().split())

    def code(self):
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), 16, self.address)

    def attach(self, output="perf.data"):
        recorder = subprocess.Popen([STINT, "calls", "small", "-p", str(self.pid), "--json", "-o", output],
                                    stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        # The file appears once the probes are on.
        wait_until(lambda: Path(output).exists() or recorder.poll() is not None)
        return recorder

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()


@pytest.mark.parametrize("scene, state, cause, least_ms", [("waits", "blocked", "reload_settings", 200),
                                                           ("runs", "running", "rebuild_index", 100)])
def test_the_cause_of_one_slow_request_in_200_is_named(timed, scene, state, cause, least_ms):
    handle = calls("handle", "--", timed, "server", scene)[0]["handle"]
    assert tally(handle) == (1000, 0) and at_least(handle, least_ms * MS) >= 5
    # On a loaded machine the slow calls also wait for a CPU.
    first = next(found for found in handle["causes"] if found["state"] != "preempted")
    assert (first["state"], first["path"][:2]) == (state, ["handle", cause])
    assert first["ordinary_ns"] < first["slow_ns"] / 10
    assert f"handle > {cause}" in " ".join(stint("calls", "-i", "perf.data").stdout.split())

    stacks = stint("export", "--format", "folded", "--view", "slow", "-o", "-").stdout
    assert f"handle;{cause}" in stacks and ";ask" not in stacks


def test_stock_perf_reads_the_recording(timed, perf):
    calls("descend", "--", timed, "recursion")
    assert "descend" in run(perf, "script", "-F", "event,ip,sym").stdout


def test_recursive_calls_in_threads_each_have_their_own_time(timed):
    descend = calls("descend", "--", timed, "recursion")[0]["descend"]
    assert tally(descend) == (40, 0)
    assert at_least(descend, 2 * MS) == 40 and at_least(descend, 5 * MS) >= 24 and at_least(descend, 10 * MS) >= 8


def test_a_call_that_longjmp_leaves_is_counted_and_lends_no_time_to_the_next(timed):
    functions, notes, (longest,) = calls("attempt", "--", timed, "longjmp")
    assert tally(functions["attempt"]) == (10, 10) and functions["attempt"]["max_ns"] <= int(longest)
    assert "10 more calls of attempt have no time" in notes


def test_exceptions_are_still_caught_and_their_calls_counted():
    need_means("bpf")
    run(need("g++"), "-O2", "-x", "c++", "-o", "shop", "-", input=THROWER)
    result = stint("calls", "shop::*", "--json", "--", "./shop")
    assert "sum 320" in result.stderr
    functions = {function["name"]: tally(function) for function in json.loads(result.stdout)["functions"]}
    assert functions == {"shop::order": (20, 10), "shop::retry": (30, 0)}


def test_fibres_survive_and_their_calls_may_end_in_any_order(timed):
    function = calls("yield_once", "--", timed, "fibres")[0]["yield_once"]
    assert tally(function) == (3, 0) and at_least(function, 5 * MS) == 3


def test_go_survives_while_its_stacks_move():
    need_means("bpf")
    shutil.copy(PROGRAMS / "timed.go", ".")
    run(need("go"), "build", "timed.go", timeout=300)
    functions, _, lines = calls("main.wait", "main.grow", "--", "./timed")
    assert lines == ["20100"]
    assert tally(functions["main.grow"]) == (1608, 0)
    assert tally(functions["main.wait"]) == (160, 0) and at_least(functions["main.wait"], 2 * MS) == 160


@EVERYWHERE
def test_a_call_lasts_through_its_tail_call_and_a_loop_is_no_new_call(timed, where):
    functions = calls("jumps_*", "nap", "counts_down", "--", timed, "tail-calls")[0]
    assert tally(functions["counts_down"]) == tally(functions["jumps_within"]) == (10, 0)
    assert tally(functions["nap"]) == (20, 0) and tally(functions["jumps_out"]) in ((9, 1), (10, 0))
    for name in "nap", "jumps_within", "jumps_out":
        assert at_least(functions[name], 2 * MS) == functions[name]["count"]


def test_a_function_of_a_library_is_found(timed):
    function = calls("usleep", "--", timed, "recursion")[0]["usleep"]
    assert function["file"].startswith("libc") and tally(function) == (40, 0)


def test_a_function_that_is_called_very_often_gets_a_note_with_the_cost(timed):
    functions, notes, (line,) = calls("small", "tiny", "--", timed, "hammer", 20000)
    assert int(line) == sum(4 * number + 1 for number in range(20000))
    assert tally(functions["small"]) == tally(functions["tiny"]) == (20000, 0)
    assert functions["small"]["cost_ns"] > 20000 * 100
    assert "the probes of small fire so often that timing distorts the run. That cost" in notes


def test_a_hot_function_keeps_its_count_when_its_probes_move_to_its_callers_and_back(timed):
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 10):
        pytest.skip("before Linux 6.10 the probes stay where they are")
    with Obedient(timed) as program:
        recorder = program.attach()
        before, rounds = program.code(), 0
        while program.code() == before:
            assert (rounds := rounds + 1) < 10000
            program.tell("call")
        program.tell("call")
        # A call through a pointer might be to another function the next time.
        program.tell("pointer")
        wait_until(lambda: program.code() == before)
        program.tell("pointer")
    count, untimed = tally(json.loads(recorder.communicate()[0])["functions"][0])
    assert count + untimed == 100 * (rounds + 3) and untimed <= 100


def test_two_runs_on_one_process_both_count_every_call_though_its_file_is_gone(timed):
    with Obedient(shutil.copy(timed, "./gone")) as program:
        os.unlink("gone")
        recorders = [program.attach("first.data"), program.attach("second.data")]
        program.tell("call")
    assert program.process.returncode == 0
    for recorder in recorders:
        assert tally(json.loads(recorder.communicate()[0])["functions"][0]) == (100, 0)


@pytest.mark.parametrize("cpus, told", [([min], "1 child process"), ([max, min], "2 child processes")])
def test_a_child_gets_probes_of_its_own(timed, cpus, told):
    """A recorder that was held up meets the fork on the first CPU first."""
    with Obedient(timed) as program:
        recorder = program.attach()

        def links():
            return run("ls", "-l", f"/proc/{recorder.pid}/fd", status=None).stdout.count("bpf_link")

        before = links()
        recorder.send_signal(signal.SIGSTOP)
        for choose in cpus:
            os.sched_setaffinity(program.pid, {choose(os.sched_getaffinity(0))})
            program.tell("fork")
        recorder.send_signal(signal.SIGCONT)
        # One for the entry, and one for the return.
        wait_until(lambda: links() == before + 2 * len(cpus))
        program.tell("call")
    answer = json.loads(recorder.communicate()[0])
    assert tally(answer["functions"][0]) == (100, 0) and told in str(answer["notes"])


@EVERYWHERE
def test_no_probe_is_left_after_kill_9(timed, where):
    with Obedient(timed) as program:
        recorder = program.attach()
        assert program.code() != program.plain
        recorder.kill()
        recorder.communicate()
        wait_until(lambda: program.code() == program.plain)
        program.tell("call")


@pytest.mark.vm
def test_a_function_of_the_kernel_is_timed_in_the_command_and_its_children_alone(timed):
    with subprocess.Popen(["sh", "-c", "while :; do sleep 0.1; done"]) as stranger:
        try:
            functions = calls("hrtimer_nanosleep", "--kernel", "--", "sh", "-c", f"{timed} recursion; true")[0]
        finally:
            stranger.kill()
    function = functions["hrtimer_nanosleep"]
    assert function["file"] is None and tally(function) == (40, 0) and at_least(function, 2 * MS) == 40


def test_an_unknown_name_gets_the_nearest_and_nothing_runs(timed):
    said = refusal("calls", "reload_setings", "--", timed, "longjmp")
    assert "no function reload_setings in timed, its libraries or the kernel" in said
    assert "Did you mean reload_settings" in said and not Path("perf.data").exists()
    assert "only chooses which variant" in refusal("calls", "strlen", "--", timed, "longjmp")


def test_a_plain_user_is_told_the_cure(timed):
    need_root()
    assert "sudo" in run(*AS_NOBODY, STINT, "calls", "handle", "--", timed, "longjmp", status=1).stderr


@pytest.mark.parametrize("words, cause", [
    (["--", "true"], "no function is named"), (["main"], "no command and no -p"),
    (["main", "-p", "1", "--", "true"], "both a command and -p"), (["-i", "x", "--", "true"], "makes none"),
    (["main", "--slower-than", "5", "--", "true"], "with its unit"),
])
def test_a_mistaken_command_line_is_refused(words, cause):
    assert cause in refusal("calls", *words)
