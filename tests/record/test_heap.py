"""--heap on programs whose every allocation is known: tests/programs/heap.c has the sizes."""

import json
import os
import re
import signal
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import AS_NOBODY, PROGRAMS, STINT, need, need_root, refusal, run, stint
from tracing import why_no_bpf
from processes import finish, started, wait_until

IN_REAL_HOME = dict(os.environ)
MIB = 1 << 20
PAGE = 4096
ALLOCATORS = {"glibc": "", "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}
FAMILY = {
    "by_aligned_alloc": 1024, "by_memalign": 1001, "by_valloc": 1002, "by_posix_memalign": 1003, "by_realloc": 100005,
    "survives_realloc": 1007, "by_mmap": 65 * PAGE, "by_mremap": 30 * PAGE, "survives_mremap": 7 * PAGE,
}
OPERATORS = {"leak_one": 1100, "leak_array": 1200, "leak_aligned": 1280, "leak_nothrow": 1300, "leak_after_throw": 1400}


def phases(count):
    sizes = {
        "allocated": {"temporary": 600, "leak_small": 24, "leak_large": 100, "cache": 300, "late": 50},
        "peak": {"leak_small": 24, "leak_large": 100, "cache": 300},
        "leaked": {"leak_small": 24, "leak_large": 100, "late": 50},
    }
    return {view: {site: size * count for site, size in sites.items()} for view, sites in sizes.items()}


def compiled(folder, name, *flags, source="heap.c"):
    program = folder / name
    if not program.exists():
        compiler = need("g++") if source.endswith(".cpp") else "gcc"
        run(compiler, "-O2", "-D_GNU_SOURCE", "-pthread", *flags, "-o", program, PROGRAMS / source)
    return program


@pytest.fixture(scope="session")
def heap(session_folder):
    return compiled(session_folder, "heap")


@pytest.fixture(scope="session")
def operators(session_folder):
    return compiled(session_folder, "operators", "-std=c++17", source="heap_operators.cpp")


@pytest.fixture(params=ALLOCATORS)
def allocator(request):
    """The library that gives a program each allocator in turn."""
    library = ALLOCATORS[request.param]
    if library not in run("/sbin/ldconfig", "-p").stdout:
        pytest.skip(f"{library} is not installed")
    return library


def preloading(library):
    """stint itself may have a sanitizer, so only the command gets it."""
    return "sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {library}" exec "$@"', "sh"


def record(*command, interval=1, **options):
    return stint("record", "-N", f"--heap={interval}", "--", *command, **options)


def stacks(view, *flags):
    lines = stint("export", "-f", "--format", "folded", "-o", "-", "--view", view, *flags).stdout.splitlines()
    return {tuple(line.rsplit(" ", 1)[0].split(";")): int(line.rsplit(" ", 1)[1]) for line in lines}


def sites(view, *flags):
    """The bytes of each function that asked for memory."""
    sums = Counter()
    for stack, size in stacks(view, *flags).items():
        sums[stack[-1]] += size
    return sums


def assert_has(found, expected):
    assert {site: found[site] for site in expected} == expected


def screen(*flags):
    return json.loads(stint("profile", "-f", "-i", "perf.data", "--json", *flags).stdout)


def test_every_allocation_is_exact_in_all_three_views_with_whole_stacks(heap):
    record(heap, "phases", 5000)
    for view, expected in phases(5000).items():
        assert sites(view) == expected
    assert all(stack[1] == "_start" and stack[-3:-1] == ("main", "phases") for stack in stacks("allocated"))


def test_a_service_that_puts_itself_in_the_background_is_told_of():
    result = record("sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!")
    os.kill(int(result.stdout), signal.SIGKILL)
    assert f"but process {int(result.stdout)} still runs" in result.stderr
    assert "still runs" not in record("sh", "-c", "sleep 0 & wait").stderr


def test_samples_estimate_each_site_within_a_tenth(heap):
    # The smallest site has 1,900 samples, so a tenth is over four times even a Poisson process's deviation.
    record(heap, "phases", 20000, interval=256)
    for view, expected in phases(20000).items():
        assert_has(sites(view), {site: pytest.approx(size, rel=0.1) for site, size in expected.items()})


def test_the_screen_gives_errors_that_hold_the_truth(heap):
    stint("record", "-N", "--heap", heap, "phases", 100000)
    shown = screen()
    for view, expected in phases(100000).items():
        rows = {row["path"][-1]: row for row in shown[view]["sites"]}
        for site, size in expected.items():
            assert 0 < rows[site]["error"] < size and abs(rows[site]["bytes"] - size) < 3 * rows[site]["error"]
    assert shown["resident_bytes"] > 30 * MIB


def test_each_function_of_the_family_is_seen_once_with_each_allocator(heap, allocator):
    record(*preloading(allocator), heap, "family")
    assert_has(sites("leaked"), FAMILY | {"before_realloc": 0, "freed_after_failure": 0, "before_mremap": 0})
    ours = {stack[-1]: size for stack, size in stacks("allocated").items() if stack[-2:-1] == ("family",)}
    ours.pop("by_reallocarray", None)
    assert ours == FAMILY | {"before_realloc": 1004, "freed_after_failure": 1008, "by_mmap": 100 * PAGE,
                             "before_mremap": 10 * PAGE}
    assert sum(size for stack, size in stacks("leaked").items() if "by_reallocarray" in stack) == 1006


def operator_sites():
    leaked = stacks("leaked").items()
    return {site: sum(size for stack, size in leaked if site in stack) for site in [*OPERATORS, "delete_each"]}


def test_each_form_of_new_is_seen_once_and_may_throw(operators, allocator):
    record(*preloading(allocator), operators)
    assert operator_sites() == OPERATORS | {"delete_each": 0}
    assert_has(sites("leaked"), {"leak_one": 1100, "leak_array": 1200})


def test_a_plugin_in_cxx_that_a_program_in_c_loads_and_unloads(heap, folder):
    compiled(folder, "plugin.so", "-std=c++17", "-shared", "-fPIC", source="heap_operators.cpp")
    record(heap, "plugin")
    assert operator_sites() == OPERATORS | {"delete_each": 0}


def test_rusts_default_allocator_is_seen():
    Path("leak.rs").write_text("fn forget() { vec![1u8; 70001].leak(); }\nfn main() { forget(); }\n")
    run(need("rustc"), "leak.rs", env=IN_REAL_HOME)
    record("./leak")
    assert sum(size for stack, size in stacks("leaked").items() if "leak::forget" in stack) == 70001


def test_hundreds_of_threads_free_each_others_blocks(heap):
    record(heap, "threads", 200)
    assert_has(sites("allocated"), {"handed_over": 200 * 40 * 1000, "left_by_thread": 200 * 3000})
    assert_has(sites("leaked"), {"handed_over": 0, "left_by_thread": 200 * 3000})
    assert not any("[truncated]" in stack for stack in stacks("allocated"))


def test_a_child_has_its_own_heap_which_ends_with_it(heap):
    record(heap, "children", 4)
    assert_has(sites("leaked"), {"in_parent": MIB, "in_child": 8 * MIB, "after_exec": 3 * MIB})
    assert_has(sites("peak"), {"in_parent": MIB, "in_child": 0, "after_exec": 3 * MIB})


def test_a_fibres_stack_is_not_read_past_its_end(heap):
    record(heap, "fibre")
    assert sites("leaked")["on_fibre"] == 4001


def test_a_stack_past_the_copy_keeps_its_site_and_is_offered_no_flag():
    Path("deep.c").write_text("void *malloc(unsigned long); int main(void)"
                              "{ volatile char room[70000] = {0}; return !malloc(77) + room[0]; }")
    run("gcc", "-fno-builtin", "-o", "deep", "deep.c")
    said = record("./deep").stderr
    assert "deeper than the 64 KB that were copied" in said and "--call-graph" not in said
    assert sites("leaked")["main"] == 77


def test_a_killed_program_leaves_its_last_state(heap):
    record(heap, "killed", 3000, status=-signal.SIGKILL)
    assert sites("leaked") == {"leak_large": 300000}


def test_time_gives_what_was_held_at_a_moment(heap):
    record(heap, "phases", 100)
    times = [line.split(":")[0].strip() for line in stint("script", "--ns", "-F", "time").stdout.splitlines()]
    # Six allocations a turn, of which the last is the cache's.
    tenth, end = times[59], times[-1]
    assert sites("leaked", "--time", tenth) == phases(10)["peak"]
    assert sites("peak", "--time", f",{tenth}") == phases(10)["peak"]
    assert sites("allocated", "--time", f",{tenth}")["temporary"] == 6000
    assert sites("peak", "--time", f"{times[600]},{end}") == phases(100)["leaked"]
    assert sites("leaked", "--time", "0%-100%") == phases(100)["leaked"]
    assert "one moment" in refusal("report", "--view", "peak", "--time", "10%/1,10%/3")


def test_report_flame_pprof_and_the_gate_are_in_bytes(heap):
    record(heap, "phases", 1000)
    os.rename("perf.data", "old.data")
    record(heap, "phases", 1200)
    assert "208800 bytes (204 KiB)" in stint("report", "--stdio", "--view", "leaked").stdout
    stint("flame", "--view", "leaked", "-o", "flame.svg")
    assert "leak_large: 57.47%, 117 KiB" in Path("flame.svg").read_text()
    gate = "diff", "--view", "leaked", "old.data", "perf.data", "--fail-above"
    failed = stint(*gate, 10, status=None)
    assert failed.returncode > 2 and "leak_large" in failed.stderr and "170 KiB -> 204 KiB" in failed.stdout
    stint(*gate, 25)
    stint("export", "--format", "pprof", "--view", "leaked", "-o", "out")
    top = run(need("go"), "tool", "pprof", "-top", "-unit=B", "out").stdout
    assert re.search(r"120000B .* leak_large", top), top


def test_stock_perf_reads_the_allocations(heap, perf):
    record(heap, "phases", 100)
    lines = run(perf, "script", "-G", "-F", "period,ip,sym").stdout.splitlines()
    assert sum(int(line.split()[0]) for line in lines if line.endswith(" cache")) == 30000


@contextmanager
def obeying(*command):
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def do_the_work(process):
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_program_runs_on_when_the_recorder_dies_or_stalls(heap, blow):
    with obeying(STINT, "record", "-N", "--heap=1", heap, "obedient", 50000) as recorder:
        recorder.send_signal(blow)
        try:
            do_the_work(recorder)
        finally:
            recorder.send_signal(signal.SIGCONT)
        notes = recorder.communicate()[1]
    if blow == signal.SIGSTOP:
        assert "did not keep up" in notes and "did not keep up" in stint("report", "--stdio").stderr
        assert sites("leaked")["temporary"] == 0


def test_a_leak_in_a_service_is_first_on_a_plain_users_screen(heap):
    need_root()
    requests = 2500
    result = run(*AS_NOBODY, STINT, "profile", "--heap", "--", heap, "service", requests)
    shown, text = screen(), result.stdout
    assert shown["leaked"]["sites"][0]["path"][-1] == "load_table"
    assert re.search(r"Peak heap .* the resident size reached", text)
    # It makes up for each pause, so one of under half a step leaves every step rising.
    late_ms = max(int(re.search(r"(\d+) ms late", result.stderr)[1]), shown["elapsed_ns"] // 10**6 - requests)
    if late_ms > requests / 16:
        pytest.skip(f"the machine held up the service for {late_ms} ms, so its growth may not have been steady")
    first = next(line for line in text.splitlines() if " > " in line)
    assert first.endswith("a second  main > service > remember_session"), text


def test_what_is_not_seen_is_said_when_recording_and_when_reading(session_folder):
    said = record(compiled(session_folder, "static_heap", "-static"), "phases", 10).stderr
    assert "static_heap is linked statically" in said
    assert "linked statically" in stint("report", "--stdio", "--view", "peak").stderr
    assert "No allocation was seen" in stint("profile", "-i", "perf.data").stdout
    assert "true did not load stint's preload" in record("env", "-i", "/bin/true").stderr
    assert "warning" not in record("sh", "-c", "/bin/true; exec /bin/true").stderr.lower()


def test_go_is_told_that_its_own_heap_is_not_seen():
    assert "is written in Go" in record(need("go"), "version").stderr


@pytest.mark.plain
def test_the_jvm_is_told_that_its_objects_are_not_seen():
    assert "java is a JVM" in record(need("java"), "-Xint", "-Xshare:auto", "-version", interval="1M").stderr


def test_a_program_with_its_own_malloc_is_told_so():
    Path("own.c").write_text("void *__libc_malloc(unsigned long); void *malloc(unsigned long size)"
                             "{ return __libc_malloc(size); } int main(void) { return 0; }")
    run("gcc", "-rdynamic", "-o", "own", "own.c")
    assert "own has its allocator linked in" in record("./own").stderr


def test_pythons_allocations_have_python_frames():
    Path("leak.py").write_text("kept = [None] * 50000\ndef hoard(turn):\n    kept[turn] = bytes(467)\n"
                               "def waste():\n    bytes(967)\n"
                               "def serve():\n    for turn in range(50000):\n        hoard(turn)\n        waste()\n"
                               "serve()\n")
    # A bytes object has 33 bytes more. Python keeps the smaller one in its own arenas.
    record(need("/usr/bin/python3"), "-S", "leak.py", interval="8K")
    for function, size in ("hoard", 500), ("waste", 1000):
        found = sum(bytes_ for stack, bytes_ in stacks("allocated").items()
                    if re.search(rf"\bserve\b.*\b{function}\b", ";".join(stack)))
        assert found == pytest.approx(50000 * size, rel=0.15)


def test_what_cannot_be_is_refused_with_the_cure(heap):
    for flags, cure in ((["--heap=0"], "1 for every"), (["--heap=lots"], "64K"), (["--heap", "-a"], "or -p"),
                        (["--heap", "--no-inherit"], "Any thread"), (["--heap", "--switch-output"], "--time")):
        assert cure in refusal("record", *flags, "true")
    stint("record", "-N", "-e", "cpu-clock", "true")
    assert "Record with --heap" in refusal("report", "--view", "leaked")


@pytest.mark.parametrize("parent_mode, mode, is_used", [(0o1777, 0o755, True), (0o1777, 0o777, False),
                                                        (0o777, 0o755, False)])
def test_the_preload_is_kept_only_where_no_other_user_can_replace_it(heap, parent_mode, mode, is_used):
    own = Path(f"parent/stint-{os.geteuid()}").absolute()
    own.mkdir(parents=True)
    own.chmod(mode)
    own.parent.chmod(parent_mode)
    record(heap, "fibre", env=os.environ | {"TMPDIR": str(own.parent)})
    assert sites("leaked")["on_fibre"] == 4001 and any(own.iterdir()) == is_used


def record_attached(process):
    need_root()
    if why_no_bpf() or not Path("/sys/bus/event_source/devices/uprobe").exists():
        pytest.skip(why_no_bpf() or "this kernel has no uprobes")
    with started(STINT, "record", "-N", "--heap=1", "-p", process.pid) as recorder:
        wait_until(lambda: os.path.exists("perf.data") or recorder.poll() is not None)
        do_the_work(process)
        process.communicate()
        assert process.returncode == 0
        notes = finish(recorder)
    assert "microseconds" in notes and "lost" not in notes, notes


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_probes_see_the_same_in_a_running_process(session_folder, flags):
    # All its samples fit in one ring, however late the recorder comes.
    with obeying(compiled(session_folder, "static_heap" if flags else "heap", *flags), "obedient", 10) as process:
        record_attached(process)
    for view, expected in phases(10).items():
        assert sites(view) == expected


def test_probes_see_each_function_with_each_allocator(heap, allocator):
    with obeying("env", f"LD_PRELOAD={allocator}", heap, "obedient", 0) as process:
        record_attached(process)
    assert_has(sites("leaked"), FAMILY | {"before_realloc": 0, "freed_after_failure": 0, "before_mremap": 0})


def test_probes_see_each_form_of_new_and_let_it_throw(operators, allocator):
    with obeying("env", f"LD_PRELOAD={allocator}", operators, "obedient") as process:
        record_attached(process)
    assert operator_sites() == OPERATORS | {"delete_each": 0}


def test_a_plain_user_is_told_what_p_takes(heap):
    need_root()
    with obeying(*AS_NOBODY, heap, "obedient", 1) as process:
        said = run(*AS_NOBODY, STINT, "record", "--heap", "-p", process.pid, status=1).stderr
    assert "--heap -- COMMAND" in said
