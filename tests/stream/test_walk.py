"""What every reader of samples shares."""

import json
import re
from pathlib import Path

import synthetic
from harness import stint
from reading import saved
from synthetic import CALLCHAIN, IN_KERNEL, KERNEL_FRAMES, PLAIN, USER_FRAMES


def test_a_broken_chain_stands_for_its_leaf_in_every_reader():
    recording = synthetic.Recording(PLAIN | CALLCHAIN)
    recording.function("leaf", 0xF000)
    recording.function("caller", 0xF100)
    recording.sample(0xF001, 1, chain=[KERNEL_FRAMES, 0xF001, 0xF101, 2**64 - 99, 0x1005], mode=IN_KERNEL)
    saved(recording.as_file())
    assert stint("script", "-F", "ip,sym").stdout.split() == ["f001", "leaf"]
    stint("data", "convert", "--to-json", "out.json")
    sample, = json.loads(Path("out.json").read_text())["samples"]
    assert [frame["symbol"] for frame in sample["callchain"]] == ["leaf"]
    assert re.findall(r"\[k\] (\w+)", stint("report", "--stdio", "-g", "none").stdout) == ["leaf"]


def test_a_place_without_a_name_keeps_the_address_that_it_has_in_each_process():
    recording = synthetic.Recording(PLAIN | CALLCHAIN)
    for time, pid in enumerate([1, 2, 1, 3], 1):
        recording.mmap("/absent", pid << 20, 0x1000, pid=pid, time=time)
        chain = [USER_FRAMES, pid << 20 | 0x10, pid << 20 | 0x20]
        for _ in range(100):
            recording.sample(chain[1], time, pid, chain=chain)
    report = stint("report", "--stdio", "--no-children", "--sort", "dso", "-g", "folded,0,caller,count", "-i",
                   saved(recording.as_file())).stdout
    assert sorted(re.findall(r"(?m)^\d+ 0x.*", report)) == [
        "100 0x200020;0x200010", "100 0x300020;0x300010", "200 0x100020;0x100010"]


def test_the_library_writers_names_are_user_code_even_after_an_address_that_nothing_maps():
    exclude_kernel, ksymbol, named = 5, 29, 0xFFFFA00000000000
    recording = synthetic.Recording(PLAIN | CALLCHAIN, flags=(synthetic.SAMPLE_ID_ALL, exclude_kernel, ksymbol))
    recording.comm("program")
    for time in range(1, 3001):
        recording.sample(0xFFFFFFFF81000000, time, chain=[USER_FRAMES, 0xFFFFFFFF81000000])
        recording.round()
    recording.function("late", named, 16, time=4000)
    recording.sample(named, 4000, period=1000, chain=[KERNEL_FRAMES, named], mode=IN_KERNEL)
    assert re.search(r"25\.00% +\[\.\] late", stint("report", "--stdio", "--no-children", "--sort", "sym", "-i",
                                                    saved(recording.as_file())).stdout)
