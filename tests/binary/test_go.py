"""Stripped Go programs. The expected names are those that binutils finds before stripping."""

import os
import shutil
import struct
import tempfile
from pathlib import Path

import pytest

from binary.kit import BASE, UNKNOWN, Recording, build, complaints, functions, names, sections
from harness import PROGRAMS, need, run

#: Go compiles its library once for each kind of build, which is too slow to repeat.
GO_CACHE = Path(tempfile.gettempdir(), f"stint-go-cache-{os.geteuid()}")
QUICKLY = "-gcflags=all=-N -l -dwarf=false"


def go_build(name, *flags, cgo=False):
    shutil.copy(PROGRAMS / "stacks.go", ".")
    Path("c.go").write_text('package main\n// int seven(void) { return 7; }\nimport "C"\nvar _ = C.seven()\n')
    settings = {"GOCACHE": str(GO_CACHE), "CGO_ENABLED": str(int(cgo)), "CC": "gcc", "GOFLAGS": "", "GOPROXY": "off"}
    run(need("go"), "build", "-o", name, *flags, "stacks.go", *["c.go"][:cgo], env=os.environ | settings, timeout=600)
    return Path(name).resolve()


def names_at(path, offsets):
    Recording().map(path, status=path.stat()).sample(*(BASE + offset for offset in offsets)).write()
    return names()


@pytest.mark.parametrize("mode, cgo", [("exe", False), ("pie", False), ("exe", True), ("pie", True)])
def test_a_stripped_program_has_the_names_of_its_symbol_table(mode, cgo):
    program = go_build("program", f"-buildmode={mode}", *[QUICKLY][:mode == "pie"], cgo=cgo)
    known = {name: at for name, at in functions(program).items() if name.startswith(("main.", "os.")) and at[1]}
    run("strip", program)
    offsets = [start + within for start, size in known.values() for within in (0, size - 1)]
    assert {"main.leaf", "main.mid"} <= set(known)
    assert names_at(program, offsets) == [name.removesuffix(".abi0") for name in known for _ in range(2)]


def old_table(magic, start):
    """The layouts of Go 1.2 and 1.16, for two functions of 4 bytes."""
    text = b"\0old.first\0old.second\0".ljust(24, b"\0")
    head = struct.pack("<IHBBQ", magic, 0, 1, 8, 2)
    if magic == 0xFFFFFFFB:
        index = struct.pack("<5Q", start, 56, start + 4, 72, start + 8)
        return head + index + struct.pack("<QI4xQI4x", start, 89, start + 4, 99) + text
    index = struct.pack("<5Q", start, 40, start + 4, 56, start + 8)
    entries = struct.pack("<QI4xQI4x", start, 1, start + 4, 11)
    return head + struct.pack("<6Q", 0, 64, 0, 0, 0, 88) + text + index + entries


def with_table(make_table):
    program = build("program", "-no-pie")
    address, offset = sections(program)[".text"]
    Path("table").write_bytes(make_table(address))
    run("objcopy", "--strip-all", "--add-section", ".gopclntab=table", program)
    return names_at(program, [offset, offset + 4, offset + 8])


@pytest.mark.parametrize("magic", [0xFFFFFFFB, 0xFFFFFFFA])
def test_older_layouts_are_read(magic):
    assert with_table(lambda address: old_table(magic, address)) == ["old.first", "old.second", UNKNOWN]


def test_a_layout_of_the_future_gives_no_names_and_says_so():
    assert with_table(lambda address: old_table(0xFFFFFFF2, address)) == [UNKNOWN] * 3
    assert "table of Go functions" in complaints()
