"""A name that a header declares means one thing in the whole project."""

import collections
import json
import re
import shlex

from harness import BUILD, ROOT, run

SOURCES = ROOT / "src"
DEFINITION = re.compile(r"\b(?:struct|enum|union) (\w+) \{")


def test_all_headers_can_be_included_together(folder):
    headers = sorted(path.relative_to(SOURCES) for path in SOURCES.rglob("*.h") if not path.name.endswith(".bpf.h"))
    (folder / "all.c").write_text("".join(f'#include "{header}"\n' for header in headers))
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    words = next(shlex.split(entry["command"]) for entry in commands if entry["file"].endswith("base/text.c"))
    flags = [word for word in words if word.startswith(("-I", "-isystem", "-D", "-std"))]
    run("env", "-C", BUILD, "gcc", "-fsyntax-only", "-Werror", *flags, folder / "all.c")


def test_no_file_gives_a_type_of_a_header_another_meaning():
    homes = collections.defaultdict(list)
    for path in SOURCES.rglob("*.[ch]"):
        for tag in DEFINITION.findall(path.read_text()):
            homes[tag].append(str(path.relative_to(SOURCES)))
    assert "profile" in homes
    shared = {tag: paths for tag, paths in homes.items() if any(path.endswith(".h") for path in paths)}
    assert {tag: paths for tag, paths in shared.items() if len(paths) > 1} == {}


def test_no_two_of_our_own_records_have_one_magic_number():
    magics = [(bytes.fromhex(digits)[::-1], name) for path in SOURCES.rglob("*.[ch]")
              for name, digits in re.findall(r"#define (\w+_MAGIC) 0x([0-9a-f]{16})", path.read_text())]
    assert (b"stintop1", "OPENING_MAGIC") in magics
    counts = collections.Counter(magic for magic, _ in magics)
    assert [(magic, name) for magic, name in magics if counts[magic] > 1] == []
