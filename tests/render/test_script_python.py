"""`script -s` and `-g`: what a script's handlers are given, against what perf 7 gives the same script."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import synthetic
from harness import CASES, STINT, need, refusal, run, stint
from looping import record_loop
from processes import read_line, started
from reading import saved
from synthetic import CALLCHAIN, EVERYTHING, IN_KERNEL, KERNEL_FRAMES, PLAIN, SECOND, Recording

SCHED, SYSCALLS = CASES / "tracepoints/sched.data", CASES / "tracepoints/raw-syscalls.data"
#: perf 7 forgets the name of a thread that has exited.
BEFORE_EXITS = ["--time", ",87"]
AS_A_JOB = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
OPENING = """
import os, sys
sys.path.append(os.environ["PERF_EXEC_PATH"] + "/scripts/python/Perf-Trace-Util/lib/Perf/Trace")
from perf_trace_context import *
from Core import *
"""
#: Left out: perf's attr is as long as its own headers say, and stint keeps no binding. perf leaves a hole in the tuples
#: of `values` unless losses are counted, and names the stored recordings' kernels by the running one.
TIDY = """
def tidy(event, names=True):
    event["attr"] = event["attr"][8:48]
    event["sample"]["values"] = [(each[0], each[1]) for each in event["sample"]["values"]]
    for frame in event["callchain"]:
        frame.get("sym", {}).pop("binding", None)
    return event if names else {key: event[key] for key in ("ev_name", "attr", "sample", "raw_buf", "comm")}
"""


def script(text, name="script.py"):
    Path(name).write_text(OPENING + TIDY + text)
    return name


def perfs_usr():
    """The wrapper names the system that has perf's Python."""
    return re.search(r"(\S+/usr)/lib/", Path(shutil.which(need("perf7"))).read_text())[1]


def perf_says(*arguments, **options):
    usr = perfs_usr()
    added = {"PYTHONHOME": usr, "PERF_EXEC_PATH": f"{usr}/lib/perf-core", "PYTHONDONTWRITEBYTECODE": "1"}
    return run("perf7", "script", "-f", *arguments, env=os.environ | added, **options).stdout


def same(recording, text, *flags):
    arguments = ["-i", recording, *flags, "-s", script(text)]
    ours = stint("script", *arguments).stdout
    assert ours.splitlines() == perf_says(*arguments).splitlines()
    assert ours
    return ours


@pytest.fixture(scope="module")
def loop(session_folder):
    return record_loop(session_folder, "python-loop")


def chains(*names):
    recording = Recording(PLAIN | CALLCHAIN)
    recording.comm(names[0])
    for at, name in enumerate(names):
        recording.function(name, 0xFFFF0000 + 0x100 * at)
    chain = [0xFFFF0008 + 0x100 * at for at in range(len(names))]
    for step in range(3):
        recording.sample(chain[0], SECOND + step, chain=[KERNEL_FRAMES, *chain], mode=IN_KERNEL)
    return recording


def test_a_samples_dictionary_is_perfs(loop):
    text = same(loop, "def process_event(e): print(tidy(e))")
    assert "'name': 'main'" in text and "'sym_srcline'" in text and "'dso_map_end'" in text


def test_a_script_can_ask_for_the_instruction_and_the_source(loop):
    asks = "def process_event(e): c = perf_script_context; print(perf_sample_insn(c), *perf_sample_srccode(c))"
    text = stint("script", "-i", loop, "-s", script(asks)).stdout
    theirs = perf_says("-i", loop, "-s", "script.py")
    assert text == theirs and text.startswith("b") and ".c 4         sum += i;\n" in text


def test_every_field_of_a_sample_is_perfs():
    recording = saved(synthetic.example(fields=EVERYTHING & ~synthetic.USER_STACK & ~synthetic.AUX))
    text = same(recording, "def process_event(e): print(tidy(e, False), e['brstack'][0]['cycles'], e['brstacksym'])")
    assert "'weight': 42" in text and "LVL L1" in text


def test_registers_are_perfs():
    assert "R15:0x" in same(CASES / "abi/intr-regs.data", "def process_event(e): print(e['iregs'])")


def test_each_member_of_a_group_has_its_own_id_and_period():
    handler = "def process_event(e): print(e['ev_name'], e['sample']['id'], e['sample']['period'])"
    assert "msr/tsc/" in same(CASES / "groups/leader-reads.data", handler)


def test_a_tracepoint_goes_to_its_own_handler_or_to_trace_unhandled():
    text = same(
        SCHED,
        """
def trace_begin(): print("begin", sys.argv, __name__)
def trace_end(): print("end")
def process_event(event): print("never")
def sched__sched_switch(name, context, *rest):
    print(name, rest, common_pc(context), common_flags(context), flag_str(name, "prev_state", rest[9]))
def sched__sched_waking(name, context, cpu, secs, nsecs, pid, comm, chain, a, b, c, d, event):
    print(name, a, b, c, d, tidy(event, False))
def trace_unhandled(name, context, fields): print(name, fields)
""",
        *BEFORE_EXITS,
    )
    assert text.startswith("begin ['script.py'] __main__\n") and text.endswith("end\n")
    assert "sched__sched_process_fork {" in text and " S\n" in text and "never" not in text


@pytest.mark.parametrize("name", ["raw-syscalls", "raw-syscalls-pipe", "kernel-strings"])
def test_arrays_signs_and_pointers_are_perfs(name):
    same(CASES / f"tracepoints/{name}.data", "def trace_unhandled(n, c, fields, e): print(fields, tidy(e, False))")


def test_switches_are_perfs():
    assert "True" in same(CASES / "offcpu/switches.data", "def context_switch(*all): print(all)")


def test_throttling_is_perfs():
    recording = chains("a")
    for kind in 5, 6:
        recording.sideband(kind, recording.words(2 * SECOND + kind, 1, 1), 100, 100, 2 * SECOND + kind)
    handlers = "def throttle(*all): print('on', all)\ndef unthrottle(*all): print('off', all)"
    assert len(same(saved(recording), handlers).splitlines()) == 2


def test_counts_go_to_the_stat_handlers():
    counts = (CASES / "formats/stat-pipe-perf7.data").read_bytes()
    script("def stat__cs(*all): print('cs', all)\ndef stat__interval(time): print(time)")
    ours = stint("script", "-i", "-", "-s", "script.py", input=counts, text=False).stdout
    assert ours == perf_says("-i", "-", "-s", "script.py", input=counts, text=False) and ours.startswith(b"cs (-1, ")
    script("def stat__page_faults(cpu, thread, time, value, enabled, running): print(value)")
    assert stint("script", "-i", CASES / "formats/stat-perf6.data", "-s", "script.py").stdout == "48\n"


def test_the_modules_answer_as_perfs():
    text = """
import contextlib
with contextlib.redirect_stdout(None):
    from Util import *
sums, nested = {}, autodict()
for value in 5, 8, 1:
    add_stats(sums, "key", value)
nested[1][2] = 3
define_flag_field("e", "f", "|")
for value, name in (0, "none"), (3, "both"), (1, "one"), (4, "four"):
    define_flag_value("e", "f", value, name)
    define_symbolic_value("e", "f", value, name)
head = EventHeaders(1, 2, 3000, 4, "comm", [])
print(sums, nested[1][2], avg(7, 2), nsecs(2, 5), nsecs_nsecs(2500000000), strerror(-2), strerror(9999), FUTEX_CMD_MASK)
print([(flag_str("e", "f", i), symbol_str("e", "f", i), trace_flag_str(i), taskState(i)) for i in range(65)])
import EventClass
for size in 0, 143, 144, 176, 184:
    event = EventClass.create_event("n", "c", "d", "s", bytes(range(size)))
    print(type(event).__name__, sorted(vars(event).items()), event.show(), event.event_num)
print(vars(head), head.ts(), head.ts_format(), syscall_name(9999), perf_config_get("a.b"), perf_config_get("a.c"))
"""
    Path.home().joinpath(".perfconfig").write_text("[a]\nb = set\n")
    assert "set None" in same(SYSCALLS, text)


def test_perfs_own_stackcollapse_runs_unchanged(loop):
    flags = ["-i", loop]
    flags += ["-s", f"{perfs_usr()}/lib/perf-core/scripts/python/stackcollapse.py", "--", "--include-tid"]
    ours = stint("script", *flags).stdout
    assert ours == perf_says(*flags) and ";main;" in ours


def test_system_calls_have_the_names_of_the_recorded_machine():
    text = "from Util import *\nprint(syscall_name(0), syscall_name(59), syscall_name(-1), nsecs_str(5 * 10**9 + 7))"
    assert stint("script", "-i", SYSCALLS, "-s", script(text)).stdout == "read execve -1     5.000000007\n"


def test_the_generated_script_prints_what_perfs_does_in_both():
    perf_says("-i", SCHED, "-g", "python")
    Path("perf-script.py").rename("theirs.py")
    stint("script", "-i", SCHED, "-g", "python")
    flags = ["-i", SCHED, *BEFORE_EXITS, "-s"]
    expected = perf_says(*flags, "theirs.py")
    assert "prev_state=S" in expected and perf_says(*flags, "perf-script.py") == expected
    for name in "theirs.py", "perf-script.py":
        assert stint("script", *flags, name).stdout == expected


def test_generating_again_keeps_an_edited_script():
    stint("script", "-i", SCHED, "-g", "python")
    edited = Path("perf-script.py").read_text() + "# mine\n"
    Path("perf-script.py").write_text(edited)
    for _ in range(2):
        stint("script", "-i", SYSCALLS, "-g", "python", status=None)
    assert edited in [path.read_text() for path in Path().glob("perf-script.py*")]


def test_names_from_a_recording_stay_data():
    names = ["\x1b[2J'\"\\", "cos\nsystem\n(S'touch run'\ntR.", "__import__('os').mkdir('run')", "é"]
    recording = saved(chains(*names, "BROKEN").as_file().replace(b"BROKEN", b"not\xff\xfe8"))
    handler = "import json\ndef process_event(e): print(json.dumps([f['sym']['name'] for f in e['callchain']]))"
    first = stint("script", "-i", recording, "-s", script(handler)).stdout.splitlines()[0]
    assert json.loads(first) == [*names, r"not\xff\xfe8"]
    stint("script", "-i", recording, "-g", "python")
    text = stint("script", "-i", recording, "-s", "perf-script.py").stdout
    assert r"\x1b[2J" in text and "\x1b" not in text and not Path("run").exists()


def test_a_format_with_odd_names_generates_a_script_that_runs():
    data = SCHED.read_bytes().replace(b"sched\0", b's"-)\\\0').replace(b"target_cpu", b"print_item")
    recording = saved(data.replace(b"int prio;", b"int from;").replace(b"REC->prio", b"REC->from"))
    stint("script", "-i", recording, "-g", "python")
    text = stint("script", "-i", recording, "-s", "perf-script.py").stdout
    assert re.search(r'^s"-\)\\__sched_waking .* from=\d+, print_item=\d', text, re.M)


def test_a_script_may_change_what_it_is_given():
    handler = """
def process_event(e):
    print(e)
    for part in e["callchain"][0]["sym"], e["callchain"][1], e["sample"]["values"], e["sample"], e["brstack"], e:
        part.clear()
"""
    lines = stint("script", "-i", saved(chains("a", "b")), "-s", script(handler)).stdout.splitlines()
    assert len(lines) == 3 and len({re.sub(r"'time': \d+", "", line) for line in lines}) == 1


def test_more_frames_than_are_remembered_arrive_right_while_the_script_asks_questions():
    recording = Recording(PLAIN | CALLCHAIN)
    recording.function("wide", 0xFFFF0000, 1 << 20)
    for step in range(800):
        chain = [0xFFFF0000 + (step * 100 + at) % 70000 for at in range(100)]
        recording.sample(chain[0], step + 1, chain=[KERNEL_FRAMES, *chain], mode=IN_KERNEL)
    handler = """
seen = []
def process_event(e):
    assert perf_sample_srcline(perf_script_context) == (None, 0) and e["symbol"] == "wide"
    seen.extend((frame["sym_off"], frame["sym"]["name"]) for frame in e["callchain"])
def trace_end(): print(seen == [(at % 70000, "wide") for at in range(80000)])
"""
    assert stint("script", "-i", saved(recording), "-s", script(handler)).stdout == "True\n"


def test_a_script_gets_its_arguments_and_its_folder_but_not_the_working_one():
    Path("tools").mkdir()
    Path("tools/neighbour.py").write_text("word = 'beside'")
    Path("pickle.py").write_text("raise SystemExit('planted')")
    name = script("import neighbour\nprint(neighbour.word, sys.argv[1:])", "tools/main")
    for flags in ["a", "-v"], ["--", "a", "-v"]:
        assert stint("script", "-i", SCHED, "-s", f"python:{name}", *flags).stdout == "beside ['a', '-v']\n"


@pytest.mark.parametrize(
    "text, status, said",
    [
        ("def process_event(e): 1 / 0", 1, "ZeroDivisionError"),
        ("def process_event(e): sys.exit(7)", 7, ""),
        ("def process_event(e): os.kill(os.getpid(), 9)", 1, "Killed"),
        ("print 'old'", 1, "SyntaxError"),
    ],
)
def test_a_scripts_failure_is_stints(text, status, said):
    name = script(text + "\ndef trace_end(): print('end')")
    result = stint("script", "-i", saved(chains("a")), "-s", name, status=status)
    assert said in result.stderr and "stint_script" not in result.stderr and not result.stdout


def test_what_cannot_be_run_is_refused_by_name():
    assert "not Python" in refusal("script", "-s", "a.pl") and "not Python" in refusal("script", "-g", "perl")
    assert "cannot read absent.py" in refusal("script", "-s", "absent.py")
    bare = os.environ | {"PATH": "/nowhere"}
    assert "cannot run python3" in refusal("script", "-i", SCHED, "-s", script(""), env=bare)


def test_a_reader_that_has_gone_ends_it_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    argv = [STINT, "script", "-i", SCHED, "-s", script("def trace_unhandled(*all): print(all)")]
    result = subprocess.run(argv, stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert result.returncode == 0 and b"Broken" not in result.stderr


def test_a_failure_shows_though_our_parent_ignores_its_children():
    name = script("def process_event(e): sys.exit(7)")
    ignore = {"preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)}
    stint("script", "-i", saved(chains("a")), "-s", name, status=7, **ignore)


def test_ctrl_c_still_gives_trace_end():
    handlers = "def process_event(e): os.killpg(0, 2) if e['sample']['time'] == 10**9 else 0\n"
    name = script(handlers + "def trace_end(): print('end')")
    result = stint("script", "-i", saved(chains("a")), "-s", name, **AS_A_JOB)
    assert result.stdout == "end\n" and "interrupted" in result.stderr


def test_ctrl_c_loses_nothing_that_a_pipes_writer_still_sends():
    recording = Recording(PLAIN)
    for time in range(1, 2001):
        recording.sample(0x1000, time)
        recording.round()
    data = recording.as_pipe()
    handlers = """
times = []
def process_event(e):
    times.append(e["sample"]["time"])
    if len(times) == 1: print("begun", flush=True)
def trace_end(): print(len(times))
"""
    # The first part ends with a round, as a recorder's pass does.
    rest = sum(map(len, recording.records[-2 * 1990:]))
    with started(STINT, "script", "-i", "-", "-s", script(handlers), **AS_A_JOB) as process:
        process.stdin.write(data[:-rest])
        assert read_line(process.stdout) == "begun\n"
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(data[-rest:], timeout=60)[0] == b"2000\n" and process.returncode == 0


def test_report_flamegraph_and_gecko_give_our_exports():
    saved(chains("leaf", "root"))
    stint("script", "report", "flamegraph", "--allow-download")
    stint("flame")
    assert Path("flamegraph.html").read_bytes() == Path("flame.html").read_bytes()
    stint("script", "-i", "perf.data", "report", "gecko", "--save-only", "out.json")
    assert Path("out.json").read_text() == stint("export", "--format", "firefox").stdout
    assert re.findall(r"^  (\w+)", stint("script", "-l").stdout, re.M) == ["flamegraph", "gecko"]
    assert "record -g" in refusal("script", "flamegraph", "sleep", 1)
