"""Pipes, compression, directories, several files, and the flight recorder."""

import os
import signal
import stat
from pathlib import Path

import pytest

from harness import STINT, refusal, run, stint
from processes import ask, finish, read_line, serving, started, wait_until
from record.support import CLOCK, COMPRESSED, LOST, SAMPLE, Recording, by_symbol, quiet_output


def dumps():
    return sorted(Path().glob("perf.data.2*"))


@pytest.mark.parametrize("flags", [[], ["-z"]])
def test_a_pipe_holds_only_the_recording(subject, marks, perf, flags):
    result = stint("record", *marks, *flags, "-o", "-", "sh", "-c", f"echo words; {subject} marks 500", text=False)
    assert result.stdout.startswith(b"PERFILE2\x10") and b"words\n" in result.stderr
    for command in (["script", "-F", "ip,sym"], ["report", "--stdio", "-n"]):
        read = run(perf, *command, "-i", "-", input=result.stdout, text=False)
        assert not read.stderr.strip() and (read.stdout.count(b"main") == 500 or b" 500  subject" in read.stdout)
    assert not Path("perf.data").exists()


def test_a_fifo_gets_the_pipe_format_and_a_device_stays_a_device():
    os.mkfifo("fifo")
    with started("cat", "fifo") as reader:
        stint("record", "-N", "-o", "fifo", "true")
        assert reader.stdout.read().startswith(b"PERFILE2\x10")
    assert stat.S_ISFIFO(os.stat("fifo").st_mode) and os.listdir() == ["fifo"]


def test_the_recorder_stops_when_its_reader_goes(subject):
    with started(STINT, "record", "-o", "-", subject, "busy", "1", "60000") as recorder:
        recorder.stdout.read(16)
        recorder.stdout.close()
        assert recorder.wait(60) == 1 and b"standard output" in recorder.stderr.read()


@pytest.mark.parametrize("flag", ["-z", "-z=5", "--compression-level=19"])
def test_compression_keeps_every_sample(subject, marks, perf, flag):
    assert "ratio is" in stint("record", *marks, "-g", flag, subject, "marks", "3000").stderr
    assert Recording().of(COMPRESSED) and not Recording().of(SAMPLE) and os.path.getsize("perf.data") < 3000 * 20
    assert by_symbol(perf) == {"main": 3000}


def test_perf_unpacks_records_that_shrank_a_lot_without_complaint(subject, marks, perf):
    stint("record", *marks, "-z", "--call-graph", "dwarf", subject, "marks", "3000")
    read = run(perf, "script", "-G", "-F", "tid")
    assert "decompress" not in read.stderr
    assert read.stdout.split() == stint("script", "-G", "-F", "tid").stdout.split() != []


@pytest.mark.parallel
@pytest.mark.parametrize("flags", ["--threads", "--threads=core -z", "--threads=package", "--threads=numa",
                                   "--threads=0/0"])
def test_threads_write_a_directory(subject, marks, perf, flags):
    each_cpu = [f"taskset -c {cpu} {subject} marks 300 &" for cpu in sorted(os.sched_getaffinity(0))[:4]]
    for _ in range(3):
        said = stint("record", *marks, *flags.split(), "sh", "-c", " ".join(each_cpu) + " wait").stderr
    assert f"({300 * len(each_cpu)} samples" in said
    assert by_symbol(perf) == by_symbol(perf, "perf.data.old") == {"main": 300 * len(each_cpu)}
    assert len(os.listdir("perf.data")) == 1 + os.sysconf("SC_NPROCESSORS_ONLN")


def test_each_switched_file_names_its_own_samples(subject, marks, perf):
    with serving(STINT, "record", "-N", *marks, "--switch-output", "sh", "-c", f"{subject} serve; true") as recorder:
        for count, commands in enumerate(["m", "mm"], 1):
            ask(recorder, commands)
            recorder.send_signal(signal.SIGUSR2)
            wait_until(lambda: len(dumps()) == count and os.path.exists("perf.data"))
        ask(recorder, "mmm")
        assert "in 3 files (600 samples)" in finish(recorder)
    assert [by_symbol(perf, path, "dso") for path in dumps()] == [{f"({subject})": count} for count in (100, 200, 300)]
    assert not os.path.exists("perf.data")


def test_files_switch_at_a_size_and_only_the_last_are_kept(subject, marks):
    with serving(STINT, "record", *marks, "--switch-output=3K", "--switch-max-files=2", subject, "serve") as recorder:
        for _ in range(3):
            ask(recorder, "m")
            assert "Dump" in read_line(recorder.stderr)
        finish(recorder)
    assert len(dumps()) == 2 and all(Recording(path).features for path in dumps())


def test_files_switch_at_a_time(subject):
    with serving(STINT, "record", "--switch-output=1s", subject, "serve") as recorder:
        wait_until(dumps)
        finish(recorder)
    assert len(dumps()) >= 2


def test_max_size_stops_the_recording(subject, perf):
    said = stint("record", "-N", *CLOCK, "--max-size", "8K", subject, "busy", "1", "60000").stderr
    assert "--max-size" in said and 8192 < os.path.getsize("perf.data") < 200000
    assert by_symbol(perf)["work"] > 100


def test_the_flight_recorder_writes_the_latest_samples_only_when_asked(subject, marks, perf):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    with serving(STINT, "record", "-N", *marks, "--overwrite", "-m", "1", *pinned, subject, "serve") as recorder:
        ask(recorder, "m" * 50)
        wait_until(lambda: os.path.exists("perf.data") and Recording().mappings("/subject"))
        assert not Recording().samples()
        recorder.send_signal(signal.SIGUSR2)
        assert "Dumped" in read_line(recorder.stderr)
        dumped = len(Recording().samples())
        assert dumped == os.sysconf("SC_PAGESIZE") // 32
        ask(recorder, "m")
        finish(recorder)
    times = [sample["time"] for sample in Recording().samples()]
    assert times == sorted(set(times)) and by_symbol(perf, field="dso") == {f"({subject})": dumped + 100}
    assert len(quiet_output(perf, "evlist").split()) == 1


def test_the_flight_recorder_can_dump_to_files_of_their_own(subject, marks, perf):
    with serving(STINT, "record", "-N", *marks, "--overwrite", "--switch-output", subject, "serve") as recorder:
        ask(recorder, "mm")
        recorder.send_signal(signal.SIGUSR2)
        wait_until(lambda: dumps() and os.path.exists("perf.data"))
        ask(recorder, "m")
        finish(recorder)
    assert [by_symbol(perf, path, "dso") for path in dumps()] == [{f"({subject})": 200}, {f"({subject})": 100}]


def test_samples_that_come_during_a_dump_are_counted_and_not_blamed_on_small_rings(subject):
    flags = ["-N", "-e", "cpu-clock", "-c", "50000", "-m", "16", "--overwrite"]
    with started(STINT, "record", *flags, subject, "busy", "2", "60000") as recorder:
        def dump_shows_loss():
            recorder.send_signal(signal.SIGUSR2)
            assert "Dumped" in read_line(recorder.stderr)
            return Recording().of(LOST)

        wait_until(lambda: os.path.exists("perf.data"))
        wait_until(dump_shows_loss)
        recorder.send_signal(signal.SIGTERM)
        said = finish(recorder, -signal.SIGTERM)
    assert "while the rings were dumped" in said and "want of room" not in said


def test_the_earlier_recording_becomes_old():
    for _ in range(2):
        stint("record", "-N", "true")
    earlier = Path("perf.data").read_bytes()
    stint("record", "-N", "true")
    assert Path("perf.data.old").read_bytes() == earlier and Recording().features
    assert sorted(os.listdir()) == ["perf.data", "perf.data.old"]


def test_a_folder_of_other_files_is_never_replaced():
    Path("results").mkdir()
    Path("results/notes").write_text("mine")
    assert "holds more than a recording" in refusal("record", "-o", "results", "true")
    assert os.listdir("results") == ["notes"]


def test_a_link_leads_to_the_recording_even_before_there_is_one():
    for name in ("here", "there"):
        os.mkdir(name)
    os.symlink("../there/kept.data", "here/perf.data")
    for expected in ({"kept.data"}, {"kept.data", "kept.data.old"}):
        stint("record", "-o", "here/perf.data", "true")
        assert set(os.listdir("there")) == expected and os.listdir("here") == ["perf.data"]
