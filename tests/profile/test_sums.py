"""Sums stay exact past every limit of the tables and caches that they pass through."""

import random
from collections import Counter

import pytest

from reading import saved, words
from synthetic import CALLCHAIN, IN_KERNEL, KERNEL_FRAMES, PLAIN, USER_FRAMES, Recording

TEXT, FUNCTIONS, FUNCTION_SIZE = 0xFFFF0000, 64, 0x2000

pytestmark = pytest.mark.parallel
any_workers = pytest.mark.parametrize("workers", [1, 3])


def with_functions(fields=PLAIN):
    """They lie on both sides of 4 GiB."""
    recording = Recording(fields)
    for number in range(FUNCTIONS):
        recording.function(f"f{number}", TEXT + number * FUNCTION_SIZE, FUNCTION_SIZE)
    return recording


def function_at(address):
    return f"f{(address - TEXT) // FUNCTION_SIZE}"


def sums(path, keys, workers):
    """The samples and the period of each row, by its keys."""
    flags = "--no-children", "-g", "none", "-F", f"sample,period,{keys}", "--workers", workers
    rows = words("report", *flags, "-i", path)
    return {tuple(word for word in row[2:] if word != "[k]"): (int(row[0]), int(row[1])) for row in rows}


@any_workers
@pytest.mark.parametrize("fields", [PLAIN, PLAIN | CALLCHAIN])
def test_periods_of_any_size_add_up(fields, workers):
    recording = with_functions(fields)
    periods = [[2**42 - 1] * 1000, [1, 2**42, 2, 2**42 + 1, 3], [5, 2**62, 7, 2**63], [0, 0, 0], [2**32 - 1, 1] * 70]
    for number, its in enumerate(periods):
        for period in its:
            recording.sample(TEXT + number * FUNCTION_SIZE, 10, period=period, mode=IN_KERNEL)
    expected = {(f"f{number}",): (len(its), sum(its)) for number, its in enumerate(periods)}
    assert sums(saved(recording), "sym", workers) == expected


def test_one_place_takes_more_than_a_million_samples():
    recording = with_functions()
    recording.sample(TEXT, 10, period=3, mode=IN_KERNEL)
    recording.records[-1] *= 11_000
    recording.round()
    recording.records[-2:] *= 100
    assert sums(saved(recording), "sym", 1) == {("f0",): (1_100_000, 3_300_000)}


@any_workers
def test_more_places_than_a_worker_holds_lose_no_sample(workers):
    recording, chance, samples, periods = with_functions(), random.Random(1), Counter(), Counter()
    for pid in (1, 2):
        recording.comm(f"job{pid}", pid)
    for time in range(1, 251):
        pid = 1 + time % 2
        for _ in range(1000):
            address, period = TEXT + chance.getrandbits(19), 1 + chance.getrandbits(3)
            recording.add(9, recording.pack("QiiQQ", address, pid, pid, time, period), IN_KERNEL)
            key = f"job{pid}", function_at(address)
            samples[key] += 1
            periods[key] += period
        recording.round()
    assert sums(saved(recording), "comm,sym", workers) == {key: (samples[key], periods[key]) for key in samples}


@pytest.fixture(scope="module")
def many_chains():
    """They have more places than any cache of frames keeps, and each comes twice. Some are too long to hash fast."""
    recording, chance = with_functions(PLAIN | CALLCHAIN), random.Random(2)
    depths = [chance.choice([1, 2, 63, 64, 65, 66, 129, 300]) for _ in range(1200)]
    chains = [[TEXT + chance.getrandbits(19) for _ in range(depth)] for depth in depths] * 2
    for time, chain in enumerate(chains, 1):
        recording.sample(chain[0], time, chain=[KERNEL_FRAMES, *chain], mode=IN_KERNEL)
        recording.round()
    return recording, chains


@any_workers
def test_each_chain_keeps_its_frames_in_a_profile(many_chains, workers):
    recording, chains = many_chains
    lines = words("export", "--format", "folded", "--max-stack", 300, "--workers", workers, "-i", saved(recording))
    found = {tuple(name.removesuffix("_[k]") for name in stack.split(";")[:0:-1]): int(sum) for stack, sum in lines}
    assert found == Counter(tuple(map(function_at, chain)) for chain in chains)


@any_workers
def test_each_chain_keeps_its_frames_in_a_script(many_chains, workers):
    recording, chains = many_chains
    lines = words("script", "-F", "ip,sym", "--max-stack", 300, "--workers", workers, "-i", saved(recording))
    assert lines == [[f"{address:x}", function_at(address)] for chain in chains for address in chain]


@any_workers
def test_the_same_addresses_are_another_stack_after_each_mapping_and_in_each_process(workers):
    recording, expected = Recording(PLAIN | CALLCHAIN), Counter()
    for step in range(1, 200):
        pid, file = 1 + step % 3, f"file{step % 7}"
        recording.mmap(f"/{file}", 0x1000, 0x1000, pid=pid, time=2 * step)
        recording.sample(0x9000, 2 * step + 1, pid, period=step, chain=[USER_FRAMES, 0x9000, 0x1010])
        expected[f"[{file}]"] += step
    found = Counter()
    for stack, period in words("export", "--format", "folded", "--workers", workers, "-i", saved(recording)):
        found[stack.split(";")[1]] += int(period)
    assert found == expected


@pytest.mark.parametrize("paths", [("/a/same", "/b/same"), ("/b/same", "/a/same")])
def test_the_rows_of_two_files_of_one_name_do_not_depend_on_which_is_counted_first(paths):
    recording = Recording()
    for pid, path in enumerate(paths, 1):
        recording.mmap(path, 0x1000, 0x1000, pid=pid)
        recording.sample(0x1000, 10, pid)
    assert words("report", "-v", "-F", "sample,dso", "-i", saved(recording)) == [["1", "/a/same"], ["1", "/b/same"]]
