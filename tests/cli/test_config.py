"""What ~/.perfconfig makes of -g."""

import os
import struct
from pathlib import Path

import pytest

from harness import refusal, stint
from record.support import CLOCK, Recording

CALLCHAIN, EXCLUDE_CALLCHAIN_USER = 1 << 5, 1 << 22


def mode_of(*flags, **options):
    stint("record", *CLOCK, *flags, "true", **options)
    event = Recording().events[0]
    bits, copy = struct.unpack_from("Q40xI", event.attr.ljust(128, b"\0"), 40)
    if not event.sample_type & CALLCHAIN:
        return None
    return f"dwarf,{copy}" if copy else "auto" if bits & EXCLUDE_CALLCHAIN_USER else "fp"


@pytest.mark.parametrize("text", [
    "[call-graph]\n\trecord-mode = auto\n",
    "[call-graph]\r\n\trecord-mode = auto\r\n",
    "[call-graph]\rrecord-mode = auto\r",
    "\ufeff\n\n  [ Call-Graph ]  \n\n Record-Mode=AUTO  ",
    "# mine\n[report \"a b\"]\nx\ny = \"a;b\" \\\n c\n[call-graph] record-mode = \"auto\" ; why\n",
    "call-graph.record-mode = auto\n",
    "[call-graph]\nrecord-mode = fp\n[call-graph]\nrecord-mode = auto # the later one\n",
    "[record]\ncall-graph = auto\n",
])
def test_perfconfig_as_people_save_it_gives_g_its_meaning(text):
    Path(".perfconfig").write_bytes(text.encode())
    assert mode_of("-g") == "auto"


def test_flags_come_before_settings():
    assert mode_of("-g") == "fp"
    Path(".perfconfig").write_text("[call-graph]\nrecord-mode = dwarf\ndump-size = 4096\n")
    assert mode_of() is None
    assert mode_of("-g") == mode_of("--call-graph", "dwarf") == "dwarf,4096"
    assert mode_of("--call-graph", "dwarf,512") == "dwarf,512"
    assert mode_of("-g", "--call-graph", "fp") == mode_of("--call-graph", "fp", "-g") == "fp"
    assert mode_of("-g", "--no-call-graph") is None
    assert mode_of("-g", env=os.environ | {"PERF_CONFIG": "/dev/null"}) == "fp"


@pytest.mark.parametrize("text, words", [
    (b"\n[call-graph]\nrecord-mode = atuo\n", ".perfconfig:3: call-graph.record-mode: there is no call graph mode"),
    (b"record-mode = auto\n", ".perfconfig:1: the setting is in no section"),
    (b"[call-graph\nrecord-mode = auto\n", ".perfconfig:1: a ] must follow"),
    (b"[call-graph]\r\nrecord-mode: auto\r\n", ".perfconfig:2: a = must follow"),
    (b"[call-graph]\nrecord-mode = \"auto\n", "the quote is not closed"),
    ("[call-graph]\n".encode("utf-16"), "Save it as UTF-8"),
    (b"#" * (2 << 20), "limit"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_perfconfig_names_its_line_and_stops_only_g(text, words):
    Path(".perfconfig").write_bytes(text)
    assert words in refusal("record", *CLOCK, "-g", "true")
    stint("record", *CLOCK, "--call-graph", "auto", "true")
