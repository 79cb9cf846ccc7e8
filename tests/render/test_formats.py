"""pprof, firefox, perfetto, jsonl and `data convert`: their totals are report's, and real readers accept them."""

import codecs
import gzip
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import CASES, PROGRAMS, need, refusal, run, stint
from reading import saved, words
from stream.test_views import MS, PREEMPTED, Waits
from synthetic import CALLCHAIN, IN_KERNEL, KERNEL_FRAMES, PLAIN, SECOND, WEIGHT, Recording

ODD = (b"</script>", b"a;b", b"new\nline", b"\x1b[31m", b"half\xc3", b'"quoted\\')
AS_JSON = {name.decode(errors="replace") for name in ODD}
ESCAPED = {"</script>", "a;b", r"new\x0aline", r"\x1b[31m", r"half\xc3", '"quoted\\'}
FILTERS = [[], ["--time", "20%-70%", "--symbols", "spin,mid"]]


@pytest.fixture(scope="module")
def recorded(session_folder):
    program, path = session_folder / "exported", session_folder / "exported.data"
    run("gcc", "-O2", "-g", "-fno-omit-frame-pointer", "-o", program, PROGRAMS / "inlined.c")
    stint("record", "-q", "-N", "-k", "mono", "-e", "cpu-clock:u", "-g", "-o", path, "--", program, "2", "3")
    return path


def reported(measure, *flags):
    """By function. Exports call the places without one after their file."""
    sums = Counter()
    for value, file, _, name in words("report", "--no-children", "-g", "none", "-F", f"{measure},dso,sym", *flags):
        sums[f"[{file.strip('[]')}]" if re.fullmatch("0x.*|0+", name) else name] += int(value)
    assert sums
    return sums


def odd_recording():
    recording = Recording(PLAIN | CALLCHAIN)
    for at, name in enumerate(ODD):
        recording.comm(name, tid=100 + at)
        recording.function(name, 0xFFFF0000 + 0x100 * at)
        place = 0xFFFF0008 + 0x100 * at
        recording.sample(place, SECOND + at, tid=100 + at, chain=[KERNEL_FRAMES, place], mode=IN_KERNEL)
    return saved(recording)


def pprof(*flags):
    return run(need("go"), "tool", "pprof", *flags, "out").stdout


def pprof_flat(*flags):
    table = pprof("-top", "-noinlines", "-nodefraction=0", "-unit=ns", *flags)
    found = re.findall(r"^ *(\d+)(?:ns)? +(?:\S+ +){3}\S+%  (.*)", table, re.M)
    return +Counter({name: int(flat) for flat, name in found})


@pytest.mark.parametrize("flags", FILTERS)
def test_pprof_reads_reports_totals(recorded, flags):
    stint("export", "-i", recorded, "--format", "pprof", "-o", "out", *flags)
    assert pprof_flat() == reported("period", "-i", recorded, *flags)


def test_pprof_has_inlined_frames_counts_labels_and_odd_names(recorded):
    stint("export", "-i", recorded, "--format", "pprof", "-o", "out", "--label", "zone=north")
    assert pprof_flat("-sample_index=samples") == reported("sample", "-i", recorded)
    traces = pprof("-traces")
    assert re.search(r" inner \(inline\)\n +outer \(inline\)\n +spin\n", traces) and re.search("zone: +north", traces)
    stint("export", "-i", odd_recording(), "--format", "pprof", "-o", "out")
    assert set(pprof_flat()) == ESCAPED


def firefox_threads(*flags):
    return json.loads(stint("export", "--format", "firefox", *flags).stdout)["threads"]


@pytest.mark.parametrize("flags", FILTERS)
def test_firefox_has_reports_totals(recorded, flags):
    found = Counter()
    for thread in firefox_threads("-i", recorded, *flags):
        for table in (value for value in thread.values() if isinstance(value, dict)):
            assert {len(column) for column in table.values() if isinstance(column, list)} == {table["length"]}
        samples, stacks, frames = thread["samples"], thread["stackTable"], thread["frameTable"]
        assert samples["time"] == sorted(samples["time"])
        assert all(prefix is None or prefix < at for at, prefix in enumerate(stacks["prefix"]))
        for stack, milliseconds in zip(samples["stack"], samples["weight"]):
            while frames["inlineDepth"][stacks["frame"][stack]]:
                stack = stacks["prefix"][stack]
            name = thread["funcTable"]["name"][frames["func"][stacks["frame"][stack]]]
            found[thread["stringArray"][name]] += round(milliseconds * 1e6)
    assert found == reported("period", "-i", recorded, *flags)


def waiting_recording():
    """It runs, is blocked for 30 ms, waits 5 ms for a CPU, and runs again."""
    recording = Waits(wait_fields=CALLCHAIN | WEIGHT)
    recording.run(SECOND + 10 * MS)
    recording.wait(SECOND + 50 * MS, 30 * MS, 0x1200, 0x1800, weight=1)
    recording.wait(SECOND + 55 * MS, 5 * MS, PREEMPTED, 0x1200, weight=1)
    recording.run(SECOND + 70 * MS)
    recording.ran(SECOND + 70 * MS, 25 * MS, True)
    return saved(recording.as_pipe())


def test_firefox_has_each_wait_as_a_marker_with_its_stack():
    thread, = firefox_threads("-i", waiting_recording())
    markers, names = thread["markers"], thread["stringArray"]
    assert (thread["samples"]["time"], thread["samples"]["weight"]) == ([0, 60], [1, 1])
    found = zip(map(names.__getitem__, markers["name"]), markers["startTime"], markers["endTime"])
    assert list(found) == [("blocked", 10, 40), ("preempted", 40, 45)]
    leaves = [names[thread["stackTable"]["frame"][data["cause"]["stack"]]] for data in markers["data"]]
    assert leaves == ["[nowhere]", "[preempted]"]


def test_firefox_calls_weights_samples_only_if_they_add_up_to_the_samples():
    recording = Recording(event=(0, 0))
    for at, period in enumerate((1000, 3000)):
        recording.sample(0x1000, SECOND + at, period=period)
    profile = json.loads(stint("export", "--format", "firefox", "-i", saved(recording)).stdout)
    samples = profile["threads"][0]["samples"]
    assert (samples["weightType"], samples["weight"]) == ("samples", [0.5, 1.5])
    assert profile["meta"]["extra"][0]["entries"][1]["value"] == 2000


def test_firefox_keeps_odd_names():
    threads = firefox_threads("-i", odd_recording())
    assert {thread["name"] for thread in threads} == {thread["stringArray"][0] for thread in threads} == AS_JSON


#: The part of Perfetto's schema that the export uses.
PERFETTO = """syntax = "proto2";
message Trace { repeated Packet packet = 1; }
message Packet { optional uint64 time = 8; optional Interned interned = 12; optional Sample sample = 66;
                 optional Tree tree = 2; optional Event event = 11; }
message Event { optional uint64 type = 9; optional string name = 23; }
message Tree { repeated Text thread = 2; }
message Text { optional uint64 id = 1; optional string text = 2; }
message Frame { optional uint64 id = 1; optional uint64 name = 2; }
message Stack { optional uint64 id = 1; repeated uint64 frames = 2; }
message Interned { repeated Text name = 5; repeated Frame frame = 6; repeated Stack stack = 7; }
message Sample { optional uint64 stack = 4; optional uint64 count = 6; }
"""


def perfetto(*flags):
    trace = stint("export", "--format", "perfetto", "--no-inline", *flags, text=False).stdout
    assert run(need("protoc"), "--decode_raw", input=trace, text=False).stdout.startswith(b"1 {")
    Path("trace.proto").write_text(PERFETTO)
    return run("protoc", "--decode=Trace", "trace.proto", input=trace, text=False).stdout.decode()


def texts_in(trace, kind):
    found = re.findall(kind + r' {\s+id: (\d+)\s+text: "(.*)"', trace)
    return {number: codecs.decode(text, "unicode_escape") for number, text in found}


@pytest.mark.parametrize("flags", FILTERS)
def test_perfetto_has_reports_totals(recorded, flags):
    trace = perfetto("-i", recorded, *flags)
    names, frames = texts_in(trace, "name"), dict(re.findall(r"frame {\s+id: (\d+)\s+name: (\d+)", trace))
    leaves = dict(re.findall(r"stack {\s+id: (\d+)(?:\s+frames: (\d+))+", trace))
    samples = re.findall(r"sample {\s+stack: (\d+)\s+count: (\d+)", trace)
    assert Counter(names[frames[leaves[stack]]] for stack, _ in samples) == reported("sample", "-i", recorded, *flags)
    assert int(samples[-1][1]) == sum(reported("period", "-i", recorded, *flags).values())
    times = [int(time) for time in re.findall(r"time: (\d+)", trace)]
    assert times == sorted(times)


def test_perfetto_has_a_threads_states_end_to_end():
    trace = perfetto("-i", waiting_recording())
    edges = re.findall(r'time: (\d+)\s+event {\s+type: \d(?:\s+name: "(\w+)")?', trace)
    found = [(name, (int(start) - SECOND) / MS, (int(end) - SECOND) / MS)
             for (start, name), (end, _) in zip(edges[::2], edges[1::2])]
    assert found == [("running", 10, 20), ("blocked", 20, 50), ("preempted", 50, 55), ("running", 55, 70)]
    assert trace.count("sample {") == 2


@pytest.mark.parametrize("flags", ["--view wall", "--view wait", "-e offcpu-time"])
def test_perfetto_refuses_waits_as_samples_for_want_of_weights(flags):
    path = CASES / "offcpu/old-layout.data"
    assert "no weights" in refusal("export", "--format", "perfetto", "-i", path, "-o", "trace", *flags.split())
    assert not Path("trace").exists()


@pytest.mark.parametrize("heavy, status", [(110, 0), (900, 2)])
def test_perfetto_refuses_samples_whose_number_would_mislead(heavy, status):
    recording = Recording()
    for at, period in enumerate((100, heavy)):
        recording.function(f"f{at}", 0xFFFF0000 + 0x100 * at)
        recording.sample(0xFFFF0000 + 0x100 * at, SECOND + at, period=period, mode=IN_KERNEL)
    stint("export", "--format", "perfetto", "-i", saved(recording), "-o", "trace", status=status)


def test_perfetto_keeps_odd_names():
    trace = perfetto("-i", odd_recording())
    assert set(texts_in(trace, "name").values()) == set(texts_in(trace, "thread").values()) == ESCAPED


def rows(*flags):
    return [json.loads(line) for line in stint("export", "--format", "jsonl", *flags).stdout.split("\n")[:-1]]


def summed(found, measure):
    return sum((Counter({row["function"]: row[measure]}) for row in found), Counter())


@pytest.mark.parametrize("flags", FILTERS)
def test_jsonl_has_reports_totals(recorded, flags):
    found = rows("-i", recorded, *flags)
    assert summed(found, "period") == reported("period", "-i", recorded, *flags)
    assert summed(found, "samples") == reported("sample", "-i", recorded, *flags)


@pytest.mark.parametrize("view", ["cpu", "wait", "wall"])
def test_jsonl_and_pprof_have_reports_totals_in_each_view(known, view, session_folder):
    path = session_folder / "waits-exported.data"
    if not path.exists():
        stint("record", "-q", "--off-cpu", "-e", "cpu-clock", "-F", "500", "-g", "--user-callchains", "-o", path, "--",
              known, "late")
    table = stint("report", "-q", "--no-children", "-g", "none", "-F", "period,sym", "-i", path, "--view", view).stdout
    period, _, name = table.strip().splitlines()[0].split(None, 2)
    total = sum(int(line.split()[0]) for line in table.splitlines() if line.strip())
    stint("export", "-i", path, "--view", view, "--format", "pprof", "-o", "out")
    for found in (summed(rows("-i", path, "--view", view), "period"), pprof_flat()):
        assert (found[name], sum(found.values())) == (int(period), total)


def test_a_wait_with_kernel_frames_is_exported_under_the_call_that_report_names(known):
    stint("record", "-q", "--off-cpu", "-e", "cpu-clock", "-F", "500", "-g", "--", known, "late")
    slept = Counter()
    for row in rows("--view", "wait"):
        files = [row["files"][index] for index in row["stack_files"]]
        slept[[name for name, file in zip(row["stack"], files) if "kernel" not in file][-1]] += row["period"]
    assert slept["main"] == reported("period", "--view", "wait")["main"] >= 400_000_000


def test_jsonl_names_the_host_the_builds_and_the_labels_and_is_gzipped_by_name(recorded):
    flags = "-i", recorded, "--label", "release=1=2", "--label", 'say="hi"'
    stint("export", "--format", "jsonl", "-o", "rows.jsonl.gz", *flags)
    found = [json.loads(line) for line in gzip.open("rows.jsonl.gz")]
    assert found == rows(*flags)
    row = max(found, key=lambda row: row["period"])
    assert row["host"] == run("uname", "-n").stdout.strip() and row["labels"] == {"release": "1=2", "say": '"hi"'}
    assert row["stack"][-3:] == ["spin", "outer", "inner"] and row["files"][row["stack_files"][-1]] == "exported"
    assert row["build_ids"][row["stack_files"][-1]] in run("readelf", "-n", recorded.with_suffix("")).stdout.split()
    assert 0 <= recorded.stat().st_mtime - row["time"] < 120 and row["time"] % 60 == 0


def host(name, start, extra=()):
    """Two threads of one name sample main > work for 30 s from 1000.5 s after 1970."""
    recording = Recording(PLAIN | CALLCHAIN)
    recording.features |= {3: recording.string(name), 29: recording.pack("IIQQ", 1, 1, 1000 * SECOND, start)}
    for at, function in enumerate([*extra, "main", "work"], -len(extra)):
        recording.function(function, start + 0x100 * at)
    for tid in (100, 101):
        recording.comm("pool", tid=tid)
    for second in range(30):
        time, chain = start + second * SECOND + SECOND // 2, [KERNEL_FRAMES, start + 0x108, start + 8]
        recording.sample(chain[1], time, tid=100 + second % 2, chain=chain, mode=IN_KERNEL)
    return saved(recording, name)


def test_jsonl_has_a_row_for_each_stack_thread_name_and_bucket_with_one_id_everywhere():
    one = rows("-i", host("one", 0xFFFF0000), "--bucket", "12")
    assert [(row["time"], row["samples"]) for row in one] == [(996, 8), (1008, 12), (1020, 10)]
    assert rows("-i", "one", "--bucket", "12", "--tid", "100,101") == one
    other = rows("-i", host("other", 0xABC0000000, ["another"]), "--bucket", "12")
    assert [{**row, "host": "one"} for row in other] == one and other[0]["host"] == "other"
    # Stored exports depend on this value.
    assert one[0]["stack_id"] == "0c5483349d790b28"


def test_jsonl_keeps_odd_names_and_tells_their_stacks_apart():
    found = rows("-i", odd_recording())
    assert {row["thread"] for row in found} == {row["function"] for row in found} == AS_JSON
    assert len({row["stack_id"] for row in found}) == len(ODD)


@pytest.mark.parametrize("kind", ["pprof", "firefox", "perfetto", "jsonl"])
@pytest.mark.parallel
def test_an_export_is_the_same_on_any_number_of_workers_and_may_be_empty(recorded, kind):
    one, many = (stint("export", "-i", recorded, "--format", kind, "--workers", n, text=False).stdout for n in (1, 4))
    assert one == many
    assert "no samples" in stint("export", "-i", saved(Recording()), "--format", kind, "-o", "out").stderr


@pytest.mark.parametrize("flags, cause", [
    ("jsonl --label release", "not KEY=VALUE"),
    ("jsonl --label a=1 --label a=2", "given twice"),
    ("jsonl --bucket 0", "at least 1"),
    ("firefox --label a=1", "no place for --label"),
    ("pprof -o perf.data", "would change the input"),
    ("pprof -o /dev/full", "No space left"),
])
def test_mistakes_are_refused(flags, cause):
    odd_recording()
    assert cause in refusal("export", "--format", *flags.split())


def converted(*flags):
    return json.loads(stint("data", "convert", "--to-json", "-", *flags).stdout)


def test_to_json_is_perfs(perf, known):
    run(perf, "record", "-q", "-e", "cpu-clock:u", "-F", "200", "-g", "-o", "perf.data", "--", known, "late")
    run(perf, "data", "convert", "--to-json", "theirs")
    stint("data", "convert", "--to-json", "ours")
    ours, theirs = (json.loads(Path(name).read_text()) for name in ("ours", "theirs"))
    # perf lacks some names that stint finds.
    for frame in (frame for both in (ours, theirs) for sample in both["samples"] for frame in sample["callchain"]):
        if frame.get("symbol") not in ("first", "second", "main"):
            frame.update(symbol=None, dso=None)
    assert ours == theirs and len(ours["samples"]) == sum(reported("sample").values())
    assert "Give -f" in refusal("data", "convert", "--to-json", "ours")
    stint("data", "convert", "-f", "--to-json", "ours")


def test_to_json_has_tracepoint_fields_and_odd_names():
    samples = converted("-i", CASES / "tracepoints/raw-syscalls.data")["samples"]
    assert (samples[0]["id"], samples[0]["ret"], samples[0]["cpu"]) == ("59", "0", 0)
    samples = converted("-i", odd_recording())["samples"]
    assert {sample["comm"] for sample in samples} == {sample["callchain"][0]["symbol"] for sample in samples} == AS_JSON
    assert "--to-ctf" in refusal("data", "convert", "--to-ctf", "out")
