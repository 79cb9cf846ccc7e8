"""Programs that are built against the installed library, through pkg-config: the examples, and a printer of samples."""

import os
import re
import shutil
from collections import Counter, namedtuple

import pytest

import synthetic
from harness import AS_NOBODY, CASES, PROGRAMS, ROOT, need, run, stint
from installing import build_against, install
from reading import saved
from stream.test_views import Waits

pytestmark = pytest.mark.plain

INLINES, LINES = 1, 2
KERNEL, INLINED = 1, 2
RUNNING, BLOCKED, PREEMPTED = range(3)
Sample = namedtuple("Sample", "thread pid tid cpu time period event state weight address machine vcpu fields frames")
Frame = namedtuple("Frame", "function file address flags source line")


@pytest.fixture(scope="module")
def installed(session_folder):
    return install(session_folder / "installed")


@pytest.fixture(scope="module")
def program(installed, session_folder):
    def build(name):
        source = PROGRAMS / f"{name}.c" if name == "print_samples" else ROOT / "examples" / f"{name}.c"
        path = session_folder / name
        return path if path.exists() else build_against(installed, source, path)
    return build


def samples_in(text):
    samples = []
    for line in text.splitlines():
        first, *rest = line.split("\t")
        if first:
            fields = dict(field.split("=", 1) for field in rest[11:])
            samples.append(Sample(first, *map(int, rest[:5]), rest[5], *map(int, rest[6:11]), fields, []))
        else:
            samples[-1].frames.append(Frame(*rest[:2], int(rest[2], 16), int(rest[3]), rest[4], int(rest[5])))
    return samples


def folded_by(tool, *more):
    """Each sample of perf.data as read_stacks prints it, from the text of `script`."""
    lines = []
    for sample in run(tool, "script", "-F", "period,ip,sym", *more).stdout.strip().split("\n\n"):
        period, *frames = sample.strip().splitlines()
        lines.append(";".join(frame.split(None, 1)[1] for frame in reversed(frames)) + " " + period.strip())
    return lines


@pytest.mark.parametrize("compiler, language, standard", [
    ("gcc", "c", "c99"), ("gcc", "c", "c17"), ("g++", "c++", "c++11"),
])
def test_each_header_compiles_alone_and_links(installed, compiler, language, standard):
    for header in sorted((ROOT / "include" / "stint").iterdir()):
        source = f"#include <stint/{header.name}>\nint main(void) {{ stint_error_free(0); return 0; }}\n"
        run(need(compiler), f"-std={standard}", "-pedantic-errors", "-Wall", "-Wextra", "-Wshadow", "-Werror",
            *installed.cflags, "-x", language, "-", *installed.libs, input=source)
        run("./a.out")


def test_nothing_is_installed_under_the_name_perf_unless_asked(installed, session_folder):
    names = {path.name for path in (session_folder / "installed").rglob("*")}
    assert "stint" in names and "perf" not in names


def test_the_library_exports_the_functions_of_its_headers_and_no_more(installed):
    headers = "".join(path.read_text() for path in (ROOT / "include" / "stint").iterdir())
    declared = set(re.findall(r"^STINT_\w+ [^(]*\b(stint_\w+)\(", headers, re.MULTILINE))
    symbols = [line.split()[1:] for line in run("nm", "-D", "--defined-only", installed.library).stdout.splitlines()]
    exported = [name.split("@@STINT_") for kind, name in symbols if kind != "A"]
    assert {name for name, _ in exported} == declared
    assert re.search(r"\(SONAME\).*\[libstint\.so\.0\]", run("readelf", "-d", installed.library).stdout)


def test_the_library_imports_nothing_that_exits_or_handles_signals(installed):
    imported = set(re.findall(r" U (\w+)", run("nm", "-D", installed.library).stdout))
    assert "malloc" in imported and not imported & {"exit", "sigaction", "signal", "stdout", "stderr", "setlocale"}


@pytest.mark.parametrize("call_graph", ["fp", "dwarf"])
def test_read_stacks_finds_the_known_shares_and_the_names_that_perf_does(program, known, call_graph):
    run(need("perf"), "record", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-c", "4000000", "-o", "perf.data",
        "--call-graph", call_graph, known, "spin")
    lines = run(program("read_stacks")).stdout.splitlines()
    tails = Counter(";".join(line.split(";")[-2:]) for line in lines)
    assert 2 < tails["main;second 4000000"] / tails["main;first 4000000"] < 4.5
    # Only where perf is in one of the two: it cannot unwind the rare sample in the vdso.
    both = zip(lines, folded_by("perf", "--no-inline"), strict=True)
    pairs = [(ours, theirs) for ours, theirs in both if re.search(r";(first|second) \d+$", theirs)]
    assert len(pairs) > len(lines) / 2
    assert all(ours.split(";")[-2:] == theirs.split(";")[-2:] for ours, theirs in pairs)


@pytest.mark.parametrize("case", ["abi/plain.data", "formats/zstd-perf6.data", "groups/leader-reads.data",
                                  "tracepoints/sched.data", "offcpu/switches.data"])
def test_samples_have_the_fields_that_perf_gives_them(program, case):
    shutil.copy(CASES / case, "perf.data")
    theirs = run(need("perf"), "script", "--ns", "-F", "comm,pid,tid,time,period,event").stdout.splitlines()
    ours = samples_in(run(program("print_samples"), "perf.data").stdout)
    assert len(ours) > 10
    for sample, line in zip(ours, theirs, strict=True):
        thread = f":{sample.tid}" if sample.thread == "-" else sample.thread
        time = f"{sample.time // 10**9}.{sample.time % 10**9:09}"
        assert f"{thread} {sample.pid}/{sample.tid} {time}: {sample.period} {sample.event}:" == " ".join(line.split())


def test_samples_come_in_order_of_time_from_a_pipe_and_each_has_a_frame(program):
    recording = synthetic.Recording(synthetic.PLAIN | synthetic.CALLCHAIN | synthetic.CPU)
    recording.function("in_kernel", 0xF000)
    recording.mmap("/absent", 0x1000, 0x1000)
    chain = [synthetic.KERNEL_FRAMES, 0xF001, synthetic.USER_FRAMES, 0x1002, 0x9000]
    recording.sample(0xF001, 30, cpu=3, chain=chain, mode=synthetic.IN_KERNEL)
    recording.sample(0x1001, 10)
    recording.sample(0x1003, 20, chain=[synthetic.USER_FRAMES, 0x1003, 0x1004, 2**64 - 99, 0x1005])
    result = run(program("print_samples"), "-", input=recording.as_pipe(), text=False)
    samples = samples_in(result.stdout.decode())
    assert [(s.time, s.cpu, s.thread, [frame[:4] for frame in s.frames]) for s in samples] == [
        (10, 0, "-", [("-", "/absent", 0x1001, 0)]),
        (20, 0, "-", [("-", "/absent", 0x1003, 0)]),
        (30, 3, "-", [("in_kernel", "-", 0xF001, KERNEL), ("-", "/absent", 0x1002, 0), ("-", "-", 0x9000, 0)]),
    ]
    assert re.search(r"warning\t.*/absent: there is no such file", result.stderr.decode())


def read_samples(program, path):
    return samples_in(run(program("print_samples"), path).stdout)


def test_a_tracepoints_numbers_strings_and_arrays_are_those_that_perf_prints(program):
    def both(case, event):
        shutil.copy(CASES / "tracepoints" / case, "perf.data")
        lines = run(need("perf"), "script", "-F", "event,trace").stdout.splitlines()
        theirs = [line for line in lines if event in line]
        ours = [sample.fields for sample in read_samples(program, "perf.data") if sample.event.endswith(event)]
        assert len(ours) > 100
        return zip(ours, theirs, strict=True)
    for fields, line in both("sched.data", "sched_switch"):
        assert "prev_comm={prev_comm} prev_pid={prev_pid} prev_prio={prev_prio} ".format(**fields) in line
        assert line.endswith("next_comm={next_comm} next_pid={next_pid} next_prio={next_prio}".format(**fields))
    for fields, line in both("raw-syscalls.data", "sys_enter"):
        arguments = ", ".join(f"{int(number):x}" for number in fields["args"].split(","))
        assert list(fields) == ["id", "args"] and line.endswith(f"NR {fields['id']} ({arguments})")
    assert [fields["ret"] for fields, _ in both("raw-syscalls.data", "sys_exit")].count("-9") == 7


@pytest.mark.parametrize("order", "<>")
def test_a_sample_has_its_weight_and_data_address_if_they_were_recorded(program, order):
    for fields, wanted in (synthetic.EVERYTHING, (900, 0xDA7A)), (synthetic.PLAIN, (0, 0)):
        recording = synthetic.Recording(fields, order)
        recording.sample(0x1000, 1, weight=900, address=0xDA7A)
        sample, = read_samples(program, saved(recording.as_file()))
        assert (sample.weight, sample.address) == wanted
        assert (sample.state, sample.machine, sample.vcpu, sample.fields) == (RUNNING, 0, -1, {})


def test_a_wait_has_its_waker_and_its_object(program):
    recording = Waits()
    recording.mmap("/other", 0x1000, 0x1000, pid=200)
    recording.cause(9, waker=("thread", 200, 201, "writer"), chain=[synthetic.USER_FRAMES, 0x1300, 0x1400],
                    on=("pipe", 7, ""))
    recording.wait(9, 5, 0x1200)
    recording.wait(20, 5, 0x1200)
    first, second = read_samples(program, saved(recording.as_pipe()))
    assert first.fields == {"on": "3 7 pipe:[7]", "waker": "1 200/201 writer /other:1300 /other:1400"}
    assert first.frames == second.frames and first.frames[0].file == "/nowhere" and not second.fields


def test_a_wait_tells_whether_its_thread_was_blocked_or_preempted(program):
    recording = synthetic.Recording(synthetic.PLAIN | synthetic.CALLCHAIN, event=(1, 10))
    recording.add(78, recording.words(2, 1) + synthetic.padded("offcpu-time"))
    for time, ip in enumerate([0x1000, 2**63 - 2], 1):
        recording.sample(ip, time, chain=[synthetic.USER_FRAMES, ip])
    assert [s.state for s in read_samples(program, saved(recording.as_file()))] == [BLOCKED, PREEMPTED]
    samples = read_samples(program, CASES / "offcpu/new-layout.data")
    states = Counter((sample.event == "offcpu-time", sample.state) for sample in samples)
    assert states == {(False, RUNNING): 12, (True, BLOCKED): 4}


def test_a_guests_sample_tells_its_machine_and_vcpu(program):
    samples = read_samples(program, CASES / "guest/injected.data")
    assert Counter(sample.machine for sample in samples) == {0: 1614 + 130, 193: 517 + 83}
    assert {sample.vcpu for sample in samples if sample.machine} == {0, 1}


def test_stacks_that_are_cut_give_a_warning(program):
    shutil.copy(PROGRAMS / "known.c", "known.c")
    run("gcc", "-O1", "-pthread", "-o", "known", "known.c")
    stint("record", "-N", "-e", "cpu-clock:u", "--call-graph", "dwarf,8", "./known", "spin")
    assert re.search(r"warning\t.* end in \[truncated\]", run(program("print_samples"), "perf.data").stderr)


def test_a_cut_file_gives_its_whole_samples_and_a_warning(program):
    recording = synthetic.Recording()
    recording.features.clear()
    for time in range(1, 11):
        recording.sample(0x1000, time)
    result = run(program("print_samples"), saved(recording.as_file()[:-5]))
    assert len(samples_in(result.stdout)) == 9 and "warning\t" in result.stderr


def test_inlined_functions_and_lines_come_when_asked_for_and_symfs_finds_a_moved_file(program, folder):
    source = PROGRAMS / "inlined.c"
    run("gcc", "-O2", "-g", "-o", "inlined", source)
    stint("record", "-N", "-e", "cpu-clock:u", "--call-graph", "auto", "./inlined")
    moved = folder / "root" / folder.relative_to("/")
    moved.mkdir(parents=True)
    shutil.move("inlined", moved)

    def stacks(flags, *symfs):
        return [s.frames for s in samples_in(run(program("print_samples"), "perf.data", flags, *symfs).stdout)]

    def line_of(comment):
        return next(number for number, line in enumerate(source.read_text().splitlines(), 1) if line.endswith(comment))
    assert not any(frames[0].function == "spin" for frames in stacks(0))
    plain = [[(f.function, f.source) for f in frames[:2]] for frames in stacks(0, "root")]
    assert [("spin", "-"), ("mid", "-")] in plain
    frames = next(frames for frames in stacks(INLINES | LINES, "root") if frames[0].function == "inner")
    assert [(f.function, f.flags, f.source, f.line) for f in frames[:4]] == [
        ("inner", INLINED, str(source), line_of("inner works")),
        ("outer", INLINED, str(source), line_of("outer calls")),
        ("spin", 0, str(source), line_of("spin calls")),
        ("via", INLINED, str(source), line_of("via calls")),
    ]


STACKS = ["main;parse;lex 1000", "main;eval (x.py:3);sort<int>(int*, int*) 3000", "main;parse;lex 4000", "[idle] 2000"]


def test_write_stacks_makes_a_file_that_perf_and_stint_read_with_names(program, perf):
    stacks = [*STACKS, "main;" + "x" * 4000 + " 1"]
    run(program("write_stacks"), input="\n".join(stacks))
    assert folded_by(perf) == stacks
    assert run(program("read_stacks")).stdout.splitlines() == stacks
    for report, mode in (lambda *words: run(perf, *words), "k"), (stint, "."):
        result = report("report", "--stdio", "--no-children", "-g", "none", "--sort", "comm,sym")
        assert re.search(rf"(?m)^ +(50\.00|49\.99)% +folded +\[[{mode}]\] lex\b", result.stdout)
        assert "of event 'cpu-clock'" in result.stdout and result.stderr == ""


def test_write_stacks_takes_text_as_people_save_it_and_writes_to_a_pipe(program, perf):
    text = "".join(f" {stack} \r\n\r\n" for stack in STACKS)
    saved(run(program("write_stacks"), "-", input=text.encode(), text=False).stdout)
    assert folded_by(perf) == STACKS
    assert "line 2 " in run(program("write_stacks"), input="main 1\nmain\n", status=1).stderr


def test_measure_region_counts_and_samples_only_its_region_as_a_plain_user(program, perf):
    user = AS_NOBODY if os.geteuid() == 0 else []
    result = run(*user, program("measure_region"))
    counts = {name.split(":")[0]: int(count) for name, count in map(str.split, result.stdout.splitlines())}
    # It works for 100 ms in the region, after 150 ms outside it. A hypervisor may add to the clock.
    assert counts["task-clock"] > 95e6 and counts["page-faults"] < 20 and result.stderr == ""
    stacks = folded_by(perf, "-f")
    assert len([stack for stack in stacks if re.match(r"_start;.*;main;what_matters\b", stack)]) > 25
    assert not any("warm_up" in stack for stack in stacks)
