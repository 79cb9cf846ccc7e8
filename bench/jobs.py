"""The reading jobs that the benchmarks share, and how one is timed."""

from __future__ import annotations

import fcntl
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

PERFS = ("perf7", "perf")
PIPE_BYTES = 1 << 20


@dataclass(frozen=True)
class Job:
    name: str
    recording: str
    arguments: str
    goal: float
    peers: Sequence[str] = PERFS
    #: The peers disagree with each other on a few aliases and PLT stubs.
    agreement: float = 0.95
    most_mib: int | None = None


JOBS = (
    Job("report-flat", "flat", "report --stdio --no-inline", 35),
    Job("report-children", "fp", "report --stdio --no-inline -g none", 170),
    Job("report-tree", "fp", "report --stdio --no-inline --no-children", 65),
    Job("report-forks", "build", "report --stdio --no-inline -g none", 18),
    Job("script-flat", "flat", "script --no-inline", 14),
    Job("script-stacks", "fp", "script --no-inline", 22),
    # samply only unwinds, and prints nothing: it is given the easier task.
    Job("script-dwarf", "dwarf", "script --no-inline", 5, (*PERFS, "samply")),
    # perf 6.1 finds no inlined frames here. addr2line agrees with perf7 on 93% of samples.
    Job("script-inline", "inline", "script --inline", 200, ("perf7",), 0.85),
    Job("report-tracepoints", "tracepoints", "report --stdio", 10, agreement=1),
    Job("script-tracepoints", "tracepoints", "script", 8, agreement=1),
)
#: Only `compare` and `count-instructions` run these.
ANALYSIS_JOBS = (
    Job("sched-latency", "sched", "sched latency", 4, agreement=1, most_mib=64),
    # perf loses each thread's last run, and measures across the joins of the repeated recording.
    Job("sched-timehist", "sched", "sched timehist", 5, agreement=0.99, most_mib=64),
)


def command(program: str, job: Job, recording: Path) -> list[str]:
    if program == "samply":
        return [program, "import", "--save-only", "-o", os.devnull, str(recording)]
    return [program, *job.arguments.split(), "-i", str(recording)]


@contextmanager
def cold_environment() -> Iterator[dict[str, str]]:
    """Yield variables under which a program has nothing cached."""
    with tempfile.TemporaryDirectory() as home:
        yield {"PATH": os.environ["PATH"], "HOME": home, "PERF_PAGER": "cat"}


@contextmanager
def cold_output(argv: Sequence[str], stdin: IO[bytes] | None = None) -> Iterator[IO[bytes]]:
    """Start a program with nothing cached, and yield its output. It must succeed."""
    with cold_environment() as env:
        with subprocess.Popen(
            argv, env=env, bufsize=0, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            assert process.stdout
            fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            yield process.stdout
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, argv)


@contextmanager
def piped(path: Path | None) -> Iterator[IO[bytes] | None]:
    """Yield a pipe that brings a file, if one is given."""
    if path is None:
        yield None
        return
    with subprocess.Popen(["cat", str(path)], stdout=subprocess.PIPE) as cat:
        yield cat.stdout


def measure(argv: Sequence[str], runs: int, pipe_in: Path | None = None) -> tuple[float, int]:
    """Return the best wall time in seconds and that run's peak memory in MiB."""
    results = []
    for _ in range(runs):
        with tempfile.NamedTemporaryFile("r") as usage, piped(pipe_in) as stdin:
            start = time.perf_counter()
            with cold_output(["/usr/bin/time", "-f", "%M", "-o", usage.name, *argv], stdin) as output:
                # cat hands the draining to a program that does nothing else.
                subprocess.run(["cat"], stdin=output, stdout=subprocess.DEVNULL, check=True)
            results.append((time.perf_counter() - start, int(usage.read()) // 1024))
    return min(results)
