"""The project's own checks fail when they should."""

import hashlib

import pytest

from harness import ROOT, run

SCRIPTS = ROOT / "scripts"


def check_floors(folder, home, header, status):
    (folder / "src" / home).mkdir(parents=True)
    (folder / "src" / home / "file.c").write_text(f"#include <stdio.h>\n#include {header}\n")
    return run(SCRIPTS / "check-floors", folder, status=status).stderr


@pytest.mark.parametrize("header", ['"base/text.h"', '"machine/maps.h"', '"maps.h"', '"stint/error.h"'])
def test_an_include_may_stay_home_or_go_down(folder, header):
    assert check_floors(folder, "machine", header, 0) == ""


@pytest.mark.parametrize("header", ['"render/text.h"', "<render/text.h>", '"../render/text.h"'])
def test_an_include_may_not_go_up(folder, header):
    assert "file.c:2: machine/ may not include render/" in check_floors(folder, "machine", header, 1)


def test_an_include_may_not_go_sideways(folder):
    assert "same floor" in check_floors(folder, "machine", '"kernel/ring.h"', 1)


def test_a_folder_must_have_a_floor(folder):
    assert "attic is on no floor" in check_floors(folder, "attic", '"base/text.h"', 1)


def check_library(folder, source, status):
    (folder / "part.c").write_text(f"#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n{source}\n")
    run("gcc", "-O2", "-fPIC", "-c", "part.c")
    run("ar", "rc", "library.a", "part.o")
    return run(SCRIPTS / "check-library", "library.a", status=status).stderr


def test_the_library_may_hold_constant_tables_and_end_a_child(folder):
    assert check_library(folder, 'const char *const names[] = { "a" }; void end(void) { _exit(1); }', 0) == ""


@pytest.mark.parametrize("source, fault", [
    ("int next(void) { static int count; return count++; }", "writable global count"),
    ("int limit = 3;", "writable global limit"),
    ("__thread int depth;", "writable global depth"),
    ('void say(void) { printf("hello\\n"); }', "uses puts"),
    ('void say(int n) { fprintf(stderr, "%d", n); }', "uses stderr"),
    ("void end(void) { exit(1); }", "uses exit"),
])
def test_the_library_may_not_keep_globals_print_or_exit(folder, source, fault):
    assert fault in check_library(folder, source, 1)


@pytest.mark.parametrize("status, last_line, total", [
    (0, "3 passed, 0 failed, 1 skipped", "3 passed, 0 failed, 1 skipped"),
    (1, "3 passed, 2 failed, 0 skipped", "3 passed, 2 failed, 0 skipped"),
    (2, "3 passed, 0 failed, 0 skipped", "3 passed, 1 failed, 0 skipped"),
    (0, "", "1 passed, 0 failed, 0 skipped"),
    (125, "the guest stopped early", "0 passed, 1 failed, 0 skipped"),
])
def test_a_stage_that_fails_is_never_counted_as_clean(folder, status, last_line, total):
    (folder / "log").write_text(f"9 passed, 9 failed, 9 skipped\n{last_line}\n")
    script = f'. "$0"; tally {status} log; totals'
    assert run("bash", "-c", script, SCRIPTS / "common.sh", status=min(status, 1)).stdout == total + "\n"


@pytest.mark.parametrize("content, status", [(b"a recording", 0), (b"another", 1)])
def test_a_fetched_recording_is_kept_only_with_its_checksum(folder, content, status):
    (folder / "site/owner/name/c0ffee").mkdir(parents=True)
    (folder / "site/owner/name/c0ffee/perf.data").write_bytes(content)
    digest = hashlib.sha256(b"a recording").hexdigest()
    (folder / "origins.tsv").write_text(f"path\nkind/one.data\towner/name\tc0ffee\tperf.data\t{digest}\n")
    (folder / "expected.tsv").write_text("path\n")
    run(SCRIPTS / "fetch-recordings", folder, folder / "public", (folder / "site").as_uri(), status=status)
    kept = sorted(path.name for path in (folder / "public").rglob("*.*"))
    assert kept == ([] if status else ["expected.tsv", "one.data"])
