"""Files that are cut, unfinished, followed by junk, or no recordings at all."""

import os
import random
import struct
import subprocess
from itertools import accumulate

import pytest

import synthetic
from harness import STINT, refusal, stint
from reading import saved, words
from synthetic import CALLCHAIN, PLAIN, READ, SECOND, Recording


def numbered(rng, count=40):
    """Samples of many sizes, each with its number as its period."""
    recording = Recording(PLAIN | CALLCHAIN)
    for number in range(1, count + 1):
        recording.sample(0x1000, number * SECOND, period=number, chain=[0x1000] * rng.randrange(6))
    return recording


def periods(result):
    return [int(word) for word in result.stdout.split()]


@pytest.mark.parametrize("container", ["file", "pipe"])
@pytest.mark.parametrize("compression", [None, 81, 83])
def test_a_recording_cut_at_any_byte_yields_exactly_its_whole_records(container, compression):
    rng = random.Random(f"{container}{compression}")
    recording, step = numbered(rng), 150
    inner_ends = list(accumulate(map(len, recording.records)))
    if compression:
        recording.compress(step, compression)
    whole = recording.as_file() if container == "file" else recording.as_pipe()
    start = 256 if container == "file" else len(recording.pipe_header())
    ends = [start + end for end in accumulate(map(len, recording.records))]
    near_ends = [end + shift for end in rng.sample(ends, 6) for shift in (-1, 0, 1, 8)]
    for cut in sorted({start, len(whole), *near_ends, *rng.sample(range(len(whole)), 25)}):
        outer = sum(end <= cut for end in ends)
        expected = sum(end <= outer * step for end in inner_ends) if compression else outer
        result = stint("script", "-F", "period", "-i", saved(whole[:cut]), status=None)
        assert periods(result) == list(range(1, expected + 1)), cut
        assert result.returncode == (0 if outer else 1) or (container == "pipe" and result.returncode == 0), cut
        could_be_whole = cut >= len(whole) or (container == "pipe" and (cut in ends or cut <= start))
        assert could_be_whole or "byte" in result.stderr or result.returncode, cut


def test_a_killed_recorders_file_is_read_to_its_end():
    recording = numbered(random.Random(1))
    result = stint("script", "-F", "period", "-i", saved(recording.file_header(0) + b"".join(recording.records)[:-3]))
    assert periods(result) == list(range(1, 40))
    offset = 256 + sum(map(len, recording.records[:-1]))
    assert f"at byte {offset}" in result.stderr and "did not finish" in result.stderr
    assert f"{len(recording.records[-1]) - 3} more bytes" in result.stderr and len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("junk", [b"[ perf record: Woken up 1 times ]\n", bytes(64), b"\x09\0\0\0\0\0\x04\0more"])
@pytest.mark.parametrize("form", [Recording.as_pipe, Recording.as_file])
def test_junk_at_the_end_is_left_out_with_its_offset(junk, form):
    whole = form(numbered(random.Random(2)))
    result = stint("script", "-F", "period", "-i", saved(whole + junk))
    assert periods(result) == list(range(1, 41))
    assert f"at byte {len(whole)}; {len(junk)} more bytes" in result.stderr


def test_damage_before_any_record_is_a_failure_but_an_empty_recording_is_not():
    recording = Recording()
    assert "no samples" in stint("report", "-i", saved(recording)).stderr
    recording.records = [bytes(64)]
    assert "at byte 256" in refusal("report", "-i", saved(recording))


def test_a_sample_that_claims_more_than_it_holds_is_left_out():
    recording = numbered(random.Random(3), 3)
    second = recording.records[1]
    recording.records[1] = second[:40] + struct.pack("<Q", 2**61 + 1) + second[48:]
    for command in (["script", "-F", "period"], ["report", "-q", "-g", "none", "--no-children", "-F", "period"]):
        result = stint(*command, "-i", saved(recording))
        assert sum(periods(result)) == 4 and "left out 1 sample" in result.stderr


def test_counters_of_an_unknown_layout_are_refused_by_their_bit():
    assert "read_format bit 9" in refusal("script", "-i", saved(Recording(PLAIN | READ, read_format=1 << 9)))


def test_a_compressed_record_past_the_limit_is_refused():
    recording = Recording()
    # A block that repeats one byte. Each pair of blocks is a record of 65,535 bytes.
    header = (8 << 3).to_bytes(3, "little") + recording.pack("IHH", 65, 0, 65535)
    body = (65527 << 3 | 2).to_bytes(3, "little") + b"\0"
    recording.add(81, b"\x28\xb5\x2f\xfd\0\x50" + (header + body) * 4300)
    assert "limit of 256 MiB" in refusal("report", "--stats", "-i", saved(recording))


@pytest.mark.parametrize("command", ["report", "script", "evlist", "buildid-list"])
def test_an_empty_missing_or_foreign_file_gets_one_line(command, folder):
    (folder / "empty").touch()
    (folder / "foreign").write_text("This is not a recording at all.\n")
    (folder / "folder").mkdir()
    for name, cause in [
        ("empty", "is empty"),
        ("missing", "No such file"),
        ("foreign", "not a perf.data"),
        ("folder", "not a recording"),
    ]:
        said = refusal(command, "-i", name)
        assert cause in said and name in said and len(said.splitlines()) == 1


def test_both_byte_orders_and_every_container_give_one_answer():
    fields = "+misc,+addr,+data_src,+weight,+cgroup,+iregs,+uregs,+brstack,+phys_addr,+data_page_size,+code_page_size"
    texts = {
        name: stint("script", "-F", fields, "-i", saved(data)).stdout for name, data in synthetic.every_form().items()
    }
    assert set(texts.values()) == {texts["little-file"]}
    assert texts["big-file"].split("\n")[:5] == [
        "example     100 [001] K         1.000000:          1 cpu-clock:             add8"
        "        68100142 |OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A              42 /group",
        "\t        ffff0010 helper+0x10 (helper)",
        "\t            1101 [unknown] (/nowhere/example)",
        "\t            1200 [unknown] (/nowhere/example)",
        " ABI:2    AX:0x1a    CX:0x1c  ABI:2    AX:0xa    BX:0xb "
        " 0xffff0008 (helper)/0xffff0010 (helper)/M/-/-/7/CALL/-"
        "              f00 4K 2M",
    ]


def test_a_path_that_is_no_regular_file_is_not_read(folder):
    os.mkfifo("fifo")
    recording = Recording()
    for index, path in enumerate([folder / "fifo", folder, "/dev/null"], 1):
        recording.mmap(str(path), index << 12, 0x1000)
        recording.sample(index << 12, index)
    assert stint("report", "-i", saved(recording), timeout=20).stderr.count("not a regular file") == 3


def test_a_pipe_is_printed_as_it_arrives():
    recording = Recording()
    for number in (1, 2, 3):
        recording.sample(0x1000, number * SECOND, period=number)
        recording.round()
    with subprocess.Popen(
        [STINT, "script", "-F", "period", "-i", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as script:
        script.stdin.write(recording.as_pipe())
        script.stdin.flush()
        # The last round is not safe until another has ended.
        assert [int(script.stdout.readline()) for _ in range(2)] == [1, 2]
        script.stdin.close()
        assert int(script.stdout.read()) == 3


def test_the_dump_shows_each_record_where_it_is():
    recording = synthetic.example()
    lines = [line for line in words("report", "-D", "-i", saved(recording)) if "PERF_RECORD" in " ".join(line)]
    offsets = [next(int(word, 16) for word in line if word.startswith("0x")) for line in lines]
    assert offsets == [
        256 + end - len(record) for end, record in zip(accumulate(map(len, recording.records)), recording.records)
    ]
    assert lines[4][4:] == [
        "PERF_RECORD_SAMPLE(IP,",
        "0x1):",
        "100/100:",
        "0xffff0010",
        "period:",
        "1",
        "addr:",
        "0xadd8",
    ]
