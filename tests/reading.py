"""What the tests of the reading commands share."""

import csv
import re
from pathlib import Path

import pytest

from harness import CASES, PUBLIC, stint


def corpus(folder):
    """One parameter for each recording in a folder's table of expected values."""
    table = folder / "expected.tsv"
    if not table.exists():
        return [
            pytest.param(None, id=folder.name, marks=pytest.mark.skip(reason=f"{folder.name} recordings are absent"))
        ]
    with table.open() as lines:
        rows = list(csv.DictReader(lines, delimiter="\t"))
    return [pytest.param({**row, "path": folder / row["path"]}, id=row["path"]) for row in rows]


EVERY_RECORDING = corpus(CASES) + corpus(PUBLIC)


def public(name):
    if not (PUBLIC / name).exists():
        pytest.skip("the public recordings are absent")
    return PUBLIC / name


def saved(recording, name="perf.data"):
    """Write a synthetic recording, or bytes, into the working folder."""
    Path(name).write_bytes(recording if isinstance(recording, bytes) else recording.as_file())
    return name


def sample_count(stats):
    """The number of samples in the text of `report --stats`."""
    found = re.search(r"^ +SAMPLE events: +(\d+)", stats, re.M)
    return int(found[1]) if found else 0


def words(*arguments, **options):
    """The words of each line of stint's output that is not empty or a comment."""
    lines = stint(*arguments, **options).stdout.splitlines()
    return [line.split() for line in lines if line.strip() and not line.startswith("#")]
