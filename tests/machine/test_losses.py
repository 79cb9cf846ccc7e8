"""What a lost record may have replaced has no name, and all else keeps its own."""

import struct

import pytest

from binary.kit import BASE, UNKNOWN, build, build_id, complaints, functions, names
from machine.jit_kit import TimedRecording

NO_MAPPING, SIDE_BAND = 1 << 14, 1 << 15
STEP = 1 << 24


def process(unloads):
    """A program, a library that it needs through another, and a plug-in. Gives an address in each."""
    files = {}
    for name, flags in (("inner", []), ("outer", ["./inner.so"]), ("plugin", [])):
        files[name] = build(f"{name}.so", "-shared", "-Wl,--no-as-needed", *flags, source=f"void {name}(void) {{}}")
    source = f"#include <dlfcn.h>\nint main(int n, char **v) {{ return {'dlclose(v)' if unloads else 0}; }}"
    files["main"] = build("program", "-Wl,--no-as-needed", "./outer.so", "-ldl", source=source)
    recording = TimedRecording()
    for number, path in enumerate(files.values()):
        recording.map(path, BASE + number * STEP, STEP, id=build_id(path))
    return recording, files, [n * STEP + functions(path)[name][0] for n, (name, path) in enumerate(files.items())]


def lose(recording, misc=0):
    return recording.add_side_band(2, misc, struct.pack("<QQ", 0, 7))


@pytest.mark.parametrize("unloads, misc, plugin", [
    (True, 0, UNKNOWN), (False, 0, "plugin"), (True, NO_MAPPING, "plugin"),
])
def test_only_a_library_that_can_be_unloaded_loses_its_names(unloads, misc, plugin):
    recording, files, places = process(unloads)
    lose(recording.at(2).hit(*places).at(3), misc).at(4).hit(*places)
    recording.at(5).map(files["plugin"], BASE + 2 * STEP, STEP, id=build_id(files["plugin"])).hit(*places).write()
    assert names() == [*files, "inner", "outer", plugin, "main", *files]
    assert ("the program unloads libraries" in complaints()) == (plugin == UNKNOWN)


def test_a_child_has_the_same_doubt():
    recording, _, places = process(True)
    lose(recording.at(2).fork(77).at(3)).at(4).hit(*places).fork(78).hit(*places).write()
    assert names() == ["inner", "outer", UNKNOWN, "main"] * 2


def test_the_program_before_an_exec_names_nothing_after_a_loss():
    recording, _, places = process(False)
    lose(recording.at(2).exec().at(3)).at(4).hit(*places).write()
    assert names() == [UNKNOWN] * 4


@pytest.mark.parametrize("host, misc, guest", [
    ("host", 0, UNKNOWN), ("libjvm", 0, "guest"), ("libjvm", SIDE_BAND, UNKNOWN),
])
def test_a_plugin_that_unloads_puts_only_later_ones_in_doubt(host, misc, guest):
    recording, files, places = process(False)
    closer = "#include <dlfcn.h>\nvoid host(void *p) { dlclose(p); }"
    for number, (name, source) in enumerate([("host", closer), ("guest", "void guest(void) {}")], len(files)):
        path = build(f"{name.replace('host', host)}.so", "-shared", "-fPIC", source=source)
        recording.map(path, BASE + number * STEP, STEP, id=build_id(path))
        places.append(number * STEP + functions(path)[name][0])
    lose(recording.at(2), misc).at(3).hit(*places).write()
    assert names() == [*files, "host", guest]


def test_the_program_before_its_parents_exec_is_not_a_childs():
    recording, _, places = process(False)
    lose(recording.at(2).exec().at(3).fork(77).at(4)).at(5).hit(*places).write()
    assert names() == [UNKNOWN] * 4


@pytest.mark.parametrize("misc, between", [(0, "main"), (SIDE_BAND, UNKNOWN)])
def test_a_program_at_a_fixed_address_is_in_doubt_only_if_an_exec_may_be_lost(misc, between):
    program = build("program", "-no-pie")
    place, recording = 0x400000 - BASE + functions(program)["main"][0], TimedRecording()

    def mapped():
        return recording.map(program, 0x400000, 0x2000, id=build_id(program))

    # It runs itself again, so the second mapping is just like the first.
    mapped().at(2).exec().at(3)
    lose(mapped().at(4), misc).at(5).hit(place).at(6)
    mapped().at(7).hit(place).write()
    assert names() == [between, "main"]
