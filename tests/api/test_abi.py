"""The ABI is that of the baseline, and the check of that sees what would break a program."""

import re
import shutil

import pytest

from harness import ROOT, need, run

pytestmark = pytest.mark.plain

CHECK = ROOT / "scripts" / "check-abi"


def test_the_abi_is_that_of_the_baseline():
    need("abidiff")
    run(CHECK)


def test_the_baseline_has_the_public_structs_and_no_others():
    headers = "".join(path.read_text() for path in (ROOT / "include" / "stint").iterdir())
    structs = re.findall(r"<(?:class|union)-decl name='(\w+)'(.*)", (ROOT / "src/api/libstint.abi").read_text())
    assert {name for name, _ in structs} == set(re.findall(r"^struct (\w+)", headers, re.MULTILINE))
    laid_out = {name for name, rest in structs if "is-declaration-only='yes'" not in rest}
    assert laid_out == set(re.findall(r"^struct (\w+) \{", headers, re.MULTILINE))


def test_each_break_is_named_and_a_private_change_is_not(folder):
    need("abidiff")
    for part in ("include", "src"):
        shutil.copytree(ROOT / part, folder / part)
    for path, old, new in [
        ("include/stint/stint.h", "int32_t pid, tid, cpu;", "int32_t tid, pid, cpu;"),
        ("include/stint/stint.h", "STINT_READ_LINES = 1 << 1", "STINT_READ_LINES = 1 << 2"),
        ("src/api/libstint.map", "stint_counter_stop;", ""),
        ("src/api/reader.c", "struct stint_reader {", "struct stint_reader { int private_member;"),
    ]:
        (folder / path).write_text((folder / path).read_text().replace(old, new))
    report = run(CHECK, folder, status=1).stderr
    assert "tid' offset changed" in report and "STINT_READ_LINES" in report
    assert re.search(r"\[D\].*stint_counter_stop", report) and "private_member" not in report
