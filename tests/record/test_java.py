"""A JVM is named and unwound with no flag. Its stacks are known from Shop.java. It is the `java` on PATH."""

import os
import re
import signal
import subprocess
from bisect import bisect
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from cli.test_profile_screen import part, serving, user  # noqa: F401
from harness import AS_NOBODY, PROGRAMS, STINT, need, need_root, run, stint
from processes import finish, started, wait_until
from unwind.support import CLOCK, TRUNCATED, on_x86

pytestmark = on_x86
SOURCE = PROGRAMS / "Shop.java"
#: From the root. A sample may be anywhere on one of them.
PATHS = [["main", "paths", "buy", "price", "checksum"], ["main", "paths", "sell", "stock", "tally"]]
DATA = Path("perf.data")
UNTIL_ENDED = "600000"


@pytest.fixture(scope="session")
def java(session_folder):
    run(need("javac"), "-J-XX:TieredStopAtLevel=1", "-d", session_folder, SOURCE)
    return [need("java"), "-cp", str(session_folder)]


@contextmanager
def launched(*command):
    """Yields stint, which is running Shop. The JVM is ended afterwards, and what stint printed is in `said`."""
    with subprocess.Popen([*map(str, command), UNTIL_ENDED], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True) as recorder:
        pid = int(next(line for line in recorder.stdout if line.strip().isdigit()))
        try:
            yield recorder
        finally:
            os.kill(pid, signal.SIGTERM)
            recorder.said = recorder.stdout.read()
    assert "Sanitizer" not in recorder.said and "runtime error:" not in recorder.said, recorder.said


def wait_for_names(*names):
    """They are in the file as soon as the recorder has met them."""
    wait_until(lambda: DATA.exists() and all(name in DATA.read_bytes() for name in names))


def cpu_seconds(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13])) / 100


def record_attached(prefix, *command, event=CLOCK):
    """Records some of the work of a JVM that is warm, and gives the stacks of its main thread."""
    with serving(*prefix, *command, UNTIL_ENDED) as jvm:
        wait_until(lambda: cpu_seconds(jvm.pid) > 0.5)
        with started(*prefix, STINT, "record", *event, "--call-graph", "auto", "-p", jvm.pid) as recorder:
            wait_for_names(b"Shop.main")
            before = DATA.stat().st_size
            wait_until(lambda: DATA.stat().st_size > before + 120_000)
            recorder.send_signal(signal.SIGINT)
            assert "-XX:" not in finish(recorder, -signal.SIGINT)
        jvm.terminate()
        jvm.wait()
    samples = stint("script", "-f", "--comms", "java", "-F", "ip,sym").stdout.strip().split("\n\n")
    return [[line.split(None, 1)[1] for line in sample.strip().splitlines()] for sample in samples]


def assert_whole_and_true(found):
    own = [[name[len("Shop."):] for name in reversed(stack) if name.startswith("Shop.")] for stack in found]
    whole = [path for path, stack in zip(own, found) if path and stack[-1] != TRUNCATED]
    assert len(found) > 100 and len(whole) >= 0.95 * len(found), Counter(map(tuple, found))
    crossed = [path for path in whole if not any(path == true[:len(path)] for true in PATHS)]
    assert len(crossed) <= len(whole) / 100, crossed
    return Counter(path[-1] for path in whole)


def test_an_attached_jvm_has_whole_stacks_with_the_methods_and_lines_that_were_inlined(java, user):  # noqa: F811
    # This collector has loops poll, which is how one that was inlined is known.
    found = record_attached(user, *java, "-XX:+UseG1GC", "Shop", "paths")
    leaves = assert_whole_and_true(found)
    assert min(leaves["checksum"], leaves["tally"]) > len(found) / 10, leaves
    line = next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if "price's call" in text)
    script = stint("script", "-f", "-F", "ip,sym,srcline").stdout
    lines = re.findall(r"Shop\.checksum\n.*\n.*Shop\.price\n\s*(\S+)", script)
    assert set(lines) == {f"Shop.java:{line}"}


@pytest.mark.parametrize("flags", [
    ["-Xint"],
    ["-XX:-Inline", *(f"-XX:CompileCommand={order}" for order in ("quiet", "exclude,*.price", "exclude,*.tally"))],
], ids=["interpreted", "mixed"])
def test_frames_that_are_being_made_or_left_have_their_true_callers(java, flags):
    # Precise, as the default event is where there is a PMU.
    found = record_attached([], *java, *flags, "Shop", "calls", event=["-e", "cpu-clock:upp", "-c", "500000"])
    assert {"price", "tally"} <= set(assert_whole_and_true(found))


def test_a_pools_hot_method_and_its_wait_are_on_the_first_screen(java, user, monkeypatch):  # noqa: F811
    # On a starved machine, the waits for a CPU take rows too.
    monkeypatch.setenv("LINES", "60")
    with launched(*user, STINT, "profile", "--", *java, "Shop", "pool") as recorder:
        for _ in range(20):
            recorder.stdout.readline()
        wait_for_names(b"Shop.checksum", b"Shop.askSupplier")
    screen = recorder.said
    assert any("Shop.checksum" in row for row in part(screen, "Hottest functions")), screen
    assert "Shop.order > Shop.askSupplier > java.lang.Thread.sleep" in " ".join(screen.split()), screen
    assert "-XX:" not in screen


def test_code_at_an_address_that_is_used_again_never_has_anothers_name(java):
    with launched(STINT, "record", *CLOCK, "-k", "monotonic", "--call-graph", "auto", *java, "-Xbatch", "Shop",
                  "churn") as recorder:
        lines = [recorder.stdout.readline() for _ in range(25)]
    # The end of the last one is not told.
    turns = [(int(time), name) for name, time in re.findall(r"^(Copy\d+) (\d+)$", "".join(lines), re.M)]
    ran, named = 0, Counter()
    for sample in stint("script", "-F", "time,ip,sym", "--ns").stdout.strip().split("\n\n"):
        turn = bisect(turns, (int(sample.split(":")[0].replace(".", "")),))
        if 0 < turn < len(turns):
            ran += 1
            named.update(name == turns[turn - 1][1] for name in re.findall(r" (Copy\d+)\.applyAsInt", sample))
    assert ran > 50 and not named[False], named


def test_a_jvm_that_may_not_be_read_gets_one_note(java):
    need_root()
    with launched("setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace", STINT, "record", *CLOCK,
                  "--call-graph", "auto", *AS_NOBODY, *java, "Shop", "paths") as recorder:
        # Such a mark ends each stack of its code.
        wait_until(lambda: DATA.read_bytes().count((2 ** 63 - 1).to_bytes(8, "little")) > 500)
    notes = re.findall(r"Java's frames in process \d+ are unknown: (.*?)\.", recorder.said)
    assert notes == ["cannot read its memory: Permission denied"]
