"""inject copies a recording whole, and adds build ids, files of generated code and call chains."""

import os
import re
import signal
import struct
import subprocess
from pathlib import Path

import pytest

import synthetic
from binary.kit import BASE, OTHER_SOURCE, Recording, build, build_id, functions, names, symbols_in
from harness import CASES, STINT, need, refusal, run, stint
from machine.jit_kit import Dump, TimedRecording
from reading import corpus, sample_count, saved


def script(path, *flags):
    return stint("script", "-i", path, *flags).stdout


@pytest.mark.parametrize("case", corpus(CASES))
def test_a_recording_is_the_same_after_a_pipe_and_back(case):
    piped = stint("inject", "-i", case["path"], text=False).stdout
    stint("inject", "-o", "out", input=piped, text=False)
    fields = ["-F", "-sym,-symoff"] if int(case["samples"]) else []
    assert script("out", *fields) == script(case["path"], *fields)
    assert stint("buildid-list", "-i", "out").stdout == stint("buildid-list", "-i", case["path"]).stdout


@pytest.mark.parametrize("form", synthetic.every_form())
def test_perf_reads_each_form_from_our_pipe(form, perf):
    piped = stint("inject", input=synthetic.every_form()[form], text=False).stdout
    text = run(perf, "script", "-i", "-", "-G", "-F", "period,ip", input=piped, text=False).stdout
    assert text.split()[::2] == [b"1", b"2", b"3", b"4"]


@pytest.mark.parametrize("flags", [[], ["-b"], ["--convert-callchain"]])
def test_unknown_records_pass_through_unchanged(flags):
    recording = synthetic.example()
    strangers = [recording.record(200, b"of a later tool", 7),
                 recording.record(40, b"of a later kernel" + bytes(63), 2),
                 recording.record(65, b"somebody's padding".ljust(72))]
    recording.records[5:5] = strangers
    for output in ("out", "-"):
        result = stint("inject", "-i", saved(recording), "-o", output, *flags, text=False)
        assert b"".join(strangers) in (result.stdout if output == "-" else Path(output).read_bytes())
        assert b"skipped" not in result.stderr


def test_what_is_piped_in_comes_before_a_perf_data():
    saved(b"not this one")
    stint("inject", "-o", "out", input=synthetic.example().as_pipe(), text=False)
    assert sample_count(stint("report", "--stats", "-i", "out").stdout) == 4


def test_the_output_may_not_be_the_input():
    contents = Path(saved(synthetic.example())).read_bytes()
    assert "would change the input" in refusal("inject", "-b", "-i", "perf.data", "-o", "./perf.data")
    with open("perf.data") as source:
        assert "would change the input" in refusal("inject", "-b", "-o", "perf.data", stdin=source)
    assert Path("perf.data").read_bytes() == contents


def test_a_failure_midway_leaves_the_old_output():
    Path("out").write_text("earlier")
    limited = 'trap "" XFSZ; ulimit -f 100; exec "$@"'
    inject = [STINT, "inject", "-i", CASES / "guest/host.data", "-o", "out"]
    assert "cannot write" in run("bash", "-c", limited, "-", *inject, status=1).stderr
    assert os.listdir() == ["out"] and Path("out").read_text() == "earlier"


def test_a_flag_that_we_lack_is_refused_by_name():
    assert "--itrace is not supported" in refusal("inject", "--itrace")


@pytest.mark.parametrize("output", ["out", "-"])
def test_build_ids_are_listed_for_the_files_that_were_hit_or_for_all(output):
    hit, idle = build("hit"), build("idle", source=OTHER_SOURCE)
    Recording().map(hit, status=hit.stat(), length=1 << 20).map(idle, BASE + (1 << 20), status=idle.stat()).sample(
        BASE + functions(hit)["hidden"][0]).write()
    for flag, programs in (("-b", [hit]), ("--buildid-all", [hit, idle])):
        result = stint("inject", flag, "-i", "perf.data", "-o", output, text=False)
        if output == "-":
            Path("out").write_bytes(result.stdout)
        expected = [f"{build_id(program)} {program}" for program in programs]
        assert stint("buildid-list", "-i", "out").stdout.splitlines() == expected
        assert expected[0] in run(need("perf"), "buildid-list", "-i", "out").stdout
    stint("buildid-cache", "-a", hit)
    hit.unlink()
    assert names("-i", "out") == ["hidden"]


def test_the_id_of_a_file_that_did_not_run_is_not_listed():
    program = build("program")
    before = program.stat()
    build("successor", source=OTHER_SOURCE).rename(program)
    recording = Recording().map(program, status=before).sample(BASE).write()
    assert "not the one that was recorded" in stint("inject", "-b", "-i", "perf.data", "-o", "out").stderr
    recording.map(program, status=program.stat()).sample(BASE).write()
    assert "several builds" in stint("inject", "-b", "-i", "perf.data", "-o", "out").stderr
    assert stint("buildid-list", "-i", "out").stdout == ""


def test_perf_names_generated_code_from_our_files(perf):
    dump = Dump().load(10, "early", 0).load(30, "late", 0).move(50, 2, 0, 64)
    recording = TimedRecording().at(2).jit(dump).at(20).hit(1).end_round().at(35).map("//anon").at(40).hit(1)
    recording.end_round().at(60).hit(65).write()
    stint("inject", "--jit", "-i", "perf.data", "-o", "out")
    os.remove("jit-4242.dump")
    assert sorted(Path().glob("jitted-*")) == [Path("jitted-4242-1.so"), Path("jitted-4242-2.so")]
    theirs = symbols_in(run(perf, "script", "-i", "out", "-F", "ip,sym").stdout)
    assert theirs == names("-i", "out") == ["early", "late", "late"]


def test_a_later_process_with_the_same_pid_leaves_the_earlier_ones_files():
    for name in ("first", "second", "second"):
        TimedRecording().at(2).jit(Dump().load(10, name, 0)).at(20).hit(1).end_round().write()
        stint("inject", "--jit", "-i", "perf.data", "-o", name)
    os.remove("jit-4242.dump")
    assert names("-i", "first") == ["first"] and names("-i", "second") == ["second"]
    assert len(list(Path().glob("jitted-*"))) == 2


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_takes_back_the_files_that_were_new(ending):
    dump = Dump().load(10, "first", 0)
    TimedRecording().at(2).jit(dump).at(20).hit(1).end_round().write()
    stint("inject", "--jit", "-i", "perf.data", "-o", "earlier")
    for number in range(20000):
        dump.load(11, f"f{number}", 0)
    TimedRecording().at(2).jit(dump).at(20).hit(1).end_round().write()
    before = sorted(os.listdir())
    with subprocess.Popen([STINT, "inject", "--jit", "-i", "perf.data", "-o", "out"]) as process:
        while not Path("jitted-4242-3.so").exists():
            assert process.poll() is None
        process.send_signal(ending)
    assert process.returncode == -ending and sorted(os.listdir()) == before


def test_the_files_of_generated_code_are_laid_out_as_perfs():
    rows = [(0, 10, b"a.js"), (4, 300, b"\xff"), (9, 7, b"b.js")]
    dump = Dump().add(2, 5, struct.pack("<QQ", BASE, 3)
                      + b"".join(struct.pack("<QII", BASE + at, line, 0) + file + b"\0" for at, line, file in rows))
    dump.add(4, 5, struct.pack("<QQQ", 48, 20, 48) + bytes(range(48))).load(6, "hello", 0, size=13)
    TimedRecording().at(2).jit(dump).at(10).hit(1).end_round().write()
    seen = []
    for tool in (lambda *flags: run(need("perf"), *flags), stint):
        Path("jitted-4242-1.so").unlink(missing_ok=True)
        tool("inject", "-j", "-i", "perf.data", "-o", "out")
        mapping = re.search(r"\[(\S+ @ \S+).*jitted", script("out", "--show-mmap-events"))[1]
        seen.append((mapping,
                     run("objdump", "-s", "-j.text", "-j.eh_frame", "-j.eh_frame_hdr", "jitted-4242-1.so").stdout))
    assert seen[0] == seen[1]
    places = run("addr2line", "-se", "jitted-4242-1.so", *(hex(128 + at) for at in (0, 3, 4, 9, 12))).stdout.split()
    assert places == ["a.js:10", "a.js:10", "a.js:300", "b.js:7", "b.js:7"]


def test_jit_needs_the_dump_and_its_clock():
    TimedRecording(clock=None).jit(Dump().load(1, "function", 0)).hit(1).write()
    assert "-k mono" in refusal("inject", "-j", "-i", "perf.data", "-o", "out")
    os.remove("jit-4242.dump")
    assert "jit-4242.dump, and there is no such file" in refusal("inject", "-j", "-i", "perf.data", "-o", "out")
    assert os.listdir() == ["perf.data"]


@pytest.mark.parallel
@pytest.mark.parametrize("events", ["cpu-clock:u", "{cpu-clock,task-clock}:uS"])
def test_copies_of_stacks_become_the_chains_that_they_gave(known, events):
    stint("record", "-e", events, "-c", "2000000", "--call-graph", "dwarf", "--", known, "spin")
    stint("inject", "--convert-callchain", "--workers", "3", "-i", "perf.data", "-o", "out")
    assert script("out") == script("perf.data")
    assert Path("out").stat().st_size < Path("perf.data").stat().st_size / 10
    for perf in ("perf", "perf7"):
        assert "STACK_USER" not in run(need(perf), "evlist", "-v", "-i", "out").stdout
        stacks = [stack.split()[1::2]
                  for stack in run(perf, "script", "-i", "out", "-F", "ip,sym").stdout.split("\n\n")]
        hot = [stack for stack in stacks if stack[:1] == ["second"]]
        assert len(hot) > 50 and all("main" in stack and stack[-1] == "_start" for stack in hot)


@pytest.mark.parametrize("lacking", [0, synthetic.CALLCHAIN])
def test_the_other_fields_of_a_converted_sample_stay(lacking):
    stint("inject", "--convert-callchain", "-i", saved(synthetic.example(fields=synthetic.EVERYTHING & ~lacking)),
          "-o", "out")
    fields = ["-F", "+addr,+data_src,+weight,+iregs,+brstack,+phys_addr,+cgroup,+code_page_size"]
    assert script("out", *fields) == script("perf.data", *fields)


def test_there_must_be_stacks_to_convert():
    assert "--call-graph dwarf" in refusal("inject", "--convert-callchain", "-i",
                                           saved(synthetic.example(fields=synthetic.PLAIN)), "-o", "out")
