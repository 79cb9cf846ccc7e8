"""What the release stored opens whole today: each kind of file is made by the release, and both builds sum it."""

import fcntl
import gzip
import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, ROOT, STINT, need, need_root, open_to_all, run, stint
from processes import started, wait_until
from reading import sample_count

RELEASE = "1b3b0ed"
CLOCK = ["-e", "cpu-clock", "-F", "2000"]
OWN_FUNCTIONS = {"main", "first", "second", "worker", "long_wait", "short_wait"}

pytestmark = pytest.mark.plain


@pytest.fixture(scope="session")
def release():
    """The release's command. It is built once for each build folder, whatever the number of workers."""
    git = [need("git"), "-c", f"safe.directory={ROOT}", "-C", ROOT]
    if run(*git, "cat-file", "-e", f"{RELEASE}^{{commit}}", status=None).returncode:
        pytest.skip(f"this is no clone with the commit {RELEASE}")
    home = BUILD / f"release-{RELEASE}"
    home.mkdir(exist_ok=True)
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "stint").exists():
            source = home / "source"
            shutil.rmtree(source, ignore_errors=True)
            source.mkdir()
            run("tar", "-x", "-C", source, input=run(*git, "archive", RELEASE, text=False).stdout, text=False)
            run("meson", "setup", "-Dbuildtype=plain", "-Dtests=disabled", "build", cwd=source, timeout=600)
            run("ninja", "-C", "build", "stint", cwd=source, timeout=1800)
            (source / "build" / "stint").rename(home / "stint")
            shutil.rmtree(source)
    return open_to_all(home / "stint")


def table(program, path, *flags):
    """The sum of a report's figures for each event and last cell."""
    sums, event = Counter(), None
    for line in run(program, "report", "--stdio", "-i", path, "-g", "none", "-t", "|", *flags).stdout.splitlines():
        if line.startswith("# Samples:"):
            event = line.split("'")[1]
        elif line.strip() and not line.startswith("#"):
            figure, key = line.split("|")
            sums[event, key.split()[-1]] += int(figure)
    return sums


def stacks(folded):
    """The sums of folded stacks, told apart by the program's own functions alone."""
    sums = Counter()
    for stack, weight in (line.rsplit(" ", 1) for line in folded.splitlines()):
        sums[tuple(name for name in stack.split(";") if name in OWN_FUNCTIONS)] += int(weight)
    return sums


def recorded_chains(program, path):
    """The same from `script`, which mends no chain."""
    sums = Counter()
    for sample in run(program, "script", "--no-inline", "-F", "period,ip,sym", "-i", path).stdout.split("\n\n"):
        if sample.strip():
            period, *words = sample.split()
            sums[tuple(name for name in reversed(words) if name in OWN_FUNCTIONS)] += int(period)
    return sums


def leaves(folded):
    """The sums by the last frame, for chains into which today's exports put the callers that the kernel passed over."""
    return stacks("\n".join(line.rsplit(";", 1)[-1] for line in folded.splitlines()))


def sums(program, path, waits=False):
    attrs = run(program, "evlist", "-v", "-i", path).stdout
    walked = "CALLCHAIN" in attrs and "exclude_callchain_user" not in attrs
    found = {
        "samples": sample_count(run(program, "report", "--stats", "-i", path).stdout),
        "threads": table(program, path, "--no-children", "-F", "period,tid"),
        "functions": {key: period for key, period in table(program, path, "--no-children", "-F", "period,sym").items()
                      if key[1] in OWN_FUNCTIONS},
    }
    for view in ("cpu", "wait", "wall") if waits else ():
        found[view] = table(program, path, "--no-children", "--view", view, "-F", "period,state")
    for view in ("cpu", "wait") if waits else ("cpu",):
        folded = run(program, "export", "--format", "folded", "--view", view, "-i", path, status=None).stdout
        found[view, "stacks"] = leaves(folded) if walked else stacks(folded)
    if walked:
        found["chains"] = recorded_chains(program, path)
    return found


def check_sums(then, path, waits=False):
    assert then["samples"] and any(name == "first" for _, name in then["functions"])
    assert sums(STINT, path, waits) == then


@pytest.mark.parametrize("flags", ["", "-g", "--call-graph dwarf,2048", "--call-graph auto", "-g -z", "-g --threads"])
def test_a_recording(release, known, flags):
    run(release, "record", *CLOCK, *flags.split(), known, "late")
    check_sums(sums(release, "perf.data"), "perf.data")


def test_a_pipe(release, known):
    piped = run(release, "record", *CLOCK, "-g", "-o", "-", known, "late", text=False).stdout
    Path("piped").write_bytes(piped)
    check_sums(sums(release, "piped"), "piped")
    folded = stint("export", "--format", "folded", "-i", "-", input=piped, text=False).stdout
    assert leaves(folded.decode()) == sums(release, "piped")["cpu", "stacks"]


@pytest.mark.parametrize("means", ["bpf", "switch", "poll"])
def test_waits(release, known, means):
    if means != "poll":
        need_root()
    probe = run(release, "record", f"--off-cpu={means}", "-N", "-o", "/dev/null", "true", status=None)
    if probe.returncode:
        pytest.skip(f"the release cannot use {means} here: {probe.stderr}")
    run(release, "record", *CLOCK, f"--off-cpu={means}", "--off-cpu-thresh", "100", "--call-graph", "auto", known,
        "sleeps")
    then = sums(release, "perf.data", waits=True)
    assert then["wall"]["wall-time", "blocked"]
    check_sums(then, "perf.data", waits=True)


def test_what_profile_kept(release, known):
    run(release, "profile", "-o", "kept.data", "--", known, "sleeps")
    check_sums(sums(release, "kept.data", waits=True), "kept.data", waits=True)


@pytest.mark.parametrize("flags", [[], ["-z"], ["--threads"]])
def test_a_killed_recording(release, known, flags):
    # The command ends when its input does, so it outlives the recorder by no more than the test.
    with started(release, "record", *CLOCK, "-g", *flags, "sh", "-c", f"{known} late; echo; read x") as recorder:
        recorder.stdout.readline()
        wait_until(lambda: "second" in run(release, "report", "--stdio", status=None).stdout)
    check_sums(sums(release, "perf.data"), "perf.data")


def test_an_archive_without_its_binary(release, known):
    run(release, "record", *CLOCK, "-N", "--call-graph", "dwarf,2048", shutil.copy(known, "./gone"), "late")
    then = sums(release, "perf.data")
    run(release, "archive", "-o", "kept.tar")
    os.remove("gone")
    check_sums(then, "kept.tar")


def test_the_cache_without_its_binary(release, known):
    run(release, "record", *CLOCK, "--call-graph", "dwarf,2048", shutil.copy(known, "./gone"), "late")
    then = sums(release, "perf.data")
    os.remove("gone")
    check_sums(then, "perf.data")
    assert stint("buildid-cache", "-l").stdout == run(release, "buildid-cache", "-l").stdout


@pytest.mark.parametrize("flags", [[], ["-I", "100"]])
def test_counts(release, known, flags):
    def counts(text):
        return [line.split(";")[:5 if flags else 4] for line in text.splitlines() if "-" in line and ";" in line]

    live = run(release, "stat", "record", "-x;", *flags, "-e", "task-clock,page-faults", known, "late").stderr
    assert len(counts(live)) >= 2 and counts(stint("stat", "report", "-x;").stderr) == counts(live)


def test_exported_rows(release, known):
    def rows(program):
        run(program, "export", "--format", "jsonl", "--label", "release=1", "-o", "rows.gz")
        found = [json.loads(line) for line in gzip.open("rows.gz")]
        os.remove("rows.gz")
        return sorted((row for row in found if row["function"] in OWN_FUNCTIONS), key=str)

    run(release, "record", *CLOCK, "-k", "mono", "--call-graph", "auto", known, "late")
    # A query joins old rows with new ones, so every column keeps its value, and a stack its id.
    then, now = rows(release), rows(STINT)
    assert then and len(now) == len(then)
    assert [{column: new[column] for column in old} for old, new in zip(then, now)] == then

    run(release, "export", "--format", "folded", "-o", "stacks.txt")
    weights = stacks(Path("stacks.txt").read_text())
    stint("flame", "--folded", "stacks.txt", "-o", "stacks.svg")
    drawn = re.findall(r"<title>second: [\d.]+%, (\d+)<", Path("stacks.svg").read_text())
    assert sum(map(int, drawn)) == sum(weight for stack, weight in weights.items() if "second" in stack) > 0
