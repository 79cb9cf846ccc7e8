"""With enough workers, several read a file's next pieces at once."""

import random

import pytest

from harness import stint
from reading import saved
from synthetic import PLAIN, RAW, Recording

pytestmark = pytest.mark.parallel

SAMPLES = 6000


def made_up(longest_from=SAMPLES):
    """About 24 MiB, whose records lie across every boundary. From a sample on, some are as long as a record can be."""
    rng, recording = random.Random(1), Recording(PLAIN | RAW)
    for number in range(SAMPLES):
        words = 8000 if number >= longest_from and number % 10 == 0 else rng.randrange(1000)
        recording.sample(0x1000 + number, 1 + number, raw=bytes(8 * words + 4))
        if number % 100 == 99:
            recording.round()
    return recording


def read_alike(path):
    """The addresses and the messages, which must not depend on the workers."""
    alone, *others = (stint("script", "-i", path, "-F", "ip", "--workers", workers) for workers in (1, 3, 8))
    assert all((other.stdout, other.stderr) == (alone.stdout, alone.stderr) for other in others)
    return [int(word, 16) - 0x1000 for word in alone.stdout.split()], alone.stderr


@pytest.mark.parametrize("longest_from", [SAMPLES, SAMPLES * 2 // 3])
def test_every_record_is_read_once(longest_from):
    assert read_alike(saved(made_up(longest_from))) == (list(range(SAMPLES)), "")


def test_damage_ends_the_reading_at_its_place():
    recording = made_up()
    recording.records[101 * 50] = bytes(len(recording.records[101 * 50]))
    addresses, messages = read_alike(saved(recording))
    assert addresses == list(range(5000))
    assert "not a record" in messages


def test_a_file_that_is_cut_off_is_read_up_to_the_cut():
    recording = made_up()
    size = 256 + sum(map(len, recording.records[: 101 * 50])) + 20
    addresses, messages = read_alike(saved(recording.as_file()[:size]))
    assert addresses == list(range(5000))
    assert "is cut off" in messages
