"""Names from jitdumps that are made up, so that every sample has a known answer."""

import os
import random
import struct
from pathlib import Path

import pytest

from binary.kit import BASE, UNKNOWN, build, build_id, complaints, functions, names
from harness import stint
from machine.jit_kit import IN_CYCLES, Dump, TimedRecording


@pytest.mark.parametrize("order", "<>")
def test_an_address_is_named_by_the_function_that_it_held_at_the_time(order):
    dump = Dump(order=order).load(100, "first", 0).load(200, "second", 0, 8)
    TimedRecording().jit(dump).at(50).hit(0).at(150).hit(0, 15, 16).at(250).hit(0, 8).write()
    assert names() == [UNKNOWN, "first", "first", UNKNOWN, "second", "first"]


def test_a_function_that_moves_takes_its_name_along():
    dump = Dump().load(100, "mover", 0).load(110, "stayer", 16).move(200, 1, 0, 64)
    TimedRecording().jit(dump).at(150).hit(4, 68).at(250).hit(4, 20, 68).write()
    assert names() == ["mover", UNKNOWN, UNKNOWN, "stayer", "mover"]
    lines = stint("script", "-F", "ip,sym,symoff,dso").stdout.splitlines()
    assert lines[-1].split()[1:] == ["mover+0x4", "(/tmp/perf-4242.map)"]
    assert "40.00%  mover" in stint("report", "--stdio", "--sort", "symbol").stdout.replace("[.] ", "")


def test_names_survive_a_later_mprotect():
    TimedRecording().jit(Dump().load(100, "kept", 0)).at(200).map("//anon", BASE, 4096).at(300).hit(0).write()
    assert names() == ["kept"]


def test_a_file_that_is_mapped_over_generated_code_has_its_own_names():
    program = build("program")
    offset = functions(program)["hidden"][0]
    recording = TimedRecording().jit(Dump().load(100, "gone", offset)).at(150).hit(offset)
    recording.at(200).map(program, id=build_id(program)).at(300).hit(offset).write()
    assert names() == ["gone", "hidden"]


def test_a_child_has_what_was_compiled_before_its_fork_until_it_calls_exec():
    recording = TimedRecording().jit(Dump().load(100, "shared", 0).load(300, "the parent's", 0))
    recording.at(200).fork(4343).at(400).hit(0).at(500).exec().map("//anon").at(600).hit(0).write()
    assert names() == ["shared", UNKNOWN]


def test_a_second_exec_does_not_bring_back_what_the_first_ended():
    recording = TimedRecording().jit(Dump().load(100, "ended", 0)).at(150).hit(0)
    recording.at(200).exec().map("//anon").at(300).hit(0).at(400).exec().write()
    assert names() == ["ended", UNKNOWN]


def test_what_was_compiled_before_the_recording_began_is_named():
    TimedRecording().at(1000).jit(Dump().load(10, "old", 0).load(20, "early", 0)).at(1001).hit(0).write()
    assert names() == ["early"]


def test_on_another_clock_only_addresses_with_one_function_are_named_and_the_flag_is_given():
    dump = Dump().load(10**12, "alone", 0).load(10**12, "one", 16).load(10**13, "other", 16)
    TimedRecording(clock=None).jit(dump).at(100).hit(0, 16).write()
    assert names() == ["alone", UNKNOWN]
    assert "-k mono" in complaints()


def test_times_in_cycles_are_converted():
    recording = TimedRecording(clock=None).add(79, 0, struct.pack("<3Q", 10, 512, 1000))  # 1000 + cycles / 2
    recording.jit(Dump(IN_CYCLES).load(2000, "first", 0).load(4001, "second", 0))
    recording.at(1990).hit(0).at(2990).hit(0).at(3010).hit(0).write()
    assert names() == [UNKNOWN, "first", "second"]


def test_other_kinds_of_entry_and_an_unfinished_last_one_do_no_harm():
    dump = Dump().add(2, 90, bytes(300000)).add(4, 90, bytes(24)).add(77, 90, b"").load(100, "whole", 0, 1 << 20)
    dump.load(110, "cut", 0).parts[-1] = dump.parts[-1][:-1]
    TimedRecording().jit(dump).at(200).hit(0, 999999).write()
    assert names() == ["whole", "whole"] and not complaints()


def test_damage_keeps_the_functions_before_it_and_is_told():
    dump = Dump().load(100, "sound", 0)
    dump.parts.append(bytes(64))
    TimedRecording().jit(dump).at(200).hit(0).write()
    assert names() == ["sound"] and "jit-4242.dump is damaged at byte 118" in complaints()


@pytest.mark.parametrize("harm, words", [(os.unlink, "no such file"), (lambda at: at.write_text("x" * 99), "begin")])
def test_a_dump_that_cannot_be_read_is_named_in_the_message(harm, words):
    TimedRecording().jit(Dump().load(100, "lost", 0)).at(200).hit(0).write()
    harm(Path("jit-4242.dump"))
    assert names() == [UNKNOWN] and "jit-4242.dump" in complaints() and words in complaints()


@pytest.mark.parallel
def test_overlapping_loads_in_any_order_agree_with_a_plain_search_across_windows():
    chance = random.Random(5)
    loads = [(10 * n, f"f{n}", chance.randrange(2000), chance.choice([1, 7, 30, 900])) for n in range(1, 4001)]
    dump = Dump()
    for load in sorted(loads, key=lambda load: load[0] + chance.randrange(50)):
        dump.load(*load)
    recording, memory, expected = TimedRecording().jit(dump), [UNKNOWN] * 3000, []
    for time, name, at, size in loads:
        memory[at:at + size] = [name] * size
        offsets = [chance.randrange(3000) for _ in range(20)]
        recording.at(time + 5).hit(*offsets).end_round()
        expected += [memory[offset] for offset in offsets]
    recording.write()
    assert names() == expected


@pytest.mark.parametrize("step", [0, 16])
def test_200000_functions_are_named_whether_or_not_they_share_an_address(step):
    dump, recording = Dump(), TimedRecording()
    for n in range(200000):
        dump.load(10 + 2 * n, f"f{n}", n * step)
    recording.jit(dump)
    for n in range(0, 200000, 3):
        recording.at(11 + 2 * n).hit(n * step)
    recording.write()
    assert names() == [f"f{n}" for n in range(0, 200000, 3)]


@pytest.mark.parametrize("before", [True, False])
@pytest.mark.parametrize("path, flag", [
    ("/usr/bin/node", "--perf-basic-prof"),
    ("/usr/lib/jvm/lib/server/libjvm.so", "DumpPerfMapAtExit"),
    ("/usr/lib/libpython3.13.so.1.0", "-X perf"),
    ("/usr/share/dotnet/libcoreclr.so", "DOTNET_PerfMapEnabled"),
    ("/usr/bin/node_exporter", "Have the runtime write"),
])
def test_unnamed_code_gets_the_flag_of_its_own_runtime_alone(path, flag, before):
    recording = TimedRecording(pid=2**22 + 1)
    mappings = [(path, 4096, 4096), ("/memfd:doublemapper (deleted)" if "dotnet" in path else "//anon",)]
    for mapping in mappings if before else reversed(mappings):
        recording.map(*mapping)
    recording.at(5).hit(0).write()
    said = complaints()
    assert [word for word in ("--perf-basic-prof", "DumpPerfMapAtExit", "-X perf", "DOTNET_PerfMapEnabled",
                              "Have the runtime write") if word in said] == [flag]
