"""What is piped in is what is read, and no pipe keeps a command from its signals."""

import fcntl
import os
import re
import select
import signal
import socket
from pathlib import Path

import pytest

from harness import STINT, need_root, run, stint
from processes import finish, read_line, started, wait_until
from reading import saved
from synthetic import example

READERS = ["report --stdio", "script", "evlist", "buildid-list", "export --format folded", "flame -o -",
           "data convert --to-json -", "inject", "archive -o -"]


@pytest.fixture(autouse=True)
def recordings():
    """Reading perf.data is an error, which tells it from the good one."""
    saved(b"stale" * 100)
    saved(example().as_pipe(), "fresh")


def piped(feeder, line="script", **options):
    return run("sh", "-c", f'{feeder} | "$0" {line}', STINT, **options)


@pytest.mark.parametrize("line", READERS)
def test_every_reader_takes_a_piped_recording_before_perf_data(line):
    # A pipe has no date but that of its reading, as in perf.
    expected, found = (re.sub(rb"captured[- ]on.*", b"", piped("cat fresh", words, text=False).stdout)
                       for words in (f"{line} -i -", line))
    assert found == expected


def test_so_does_stat_report():
    assert "faults" in piped('"$0" stat record -e faults -o - true', "stat report").stderr


@pytest.mark.parametrize("feeder", ["{ sleep 1.2; cat fresh; }", "{ head -c 3 fresh; sleep 1; tail -c +4 fresh; }",
                                    "{ sleep 1.2 >/dev/null; cat fresh; }", '"$0" archive -i fresh -o -'])
def test_a_slow_command_is_waited_for_and_an_archive_is_known(feeder):
    assert piped(feeder).stdout == stint("script", "-i", "fresh").stdout


def test_a_file_or_a_socket_is_read_too():
    expected = stint("script", "-i", "fresh").stdout
    ours, theirs = socket.socketpair()
    with ours, theirs, open("fresh") as file:
        ours.sendall(Path("fresh").read_bytes())
        ours.shutdown(socket.SHUT_WR)
        assert stint("script", stdin=theirs).stdout == stint("script", stdin=file).stdout == expected


@pytest.mark.parametrize("contents", [None, b"", b"next\nlines\n"], ids=["idle", "empty", "text"])
def test_a_pipe_without_a_recording_is_left_alone(contents):
    saved(example())
    reader, writer = os.pipe()
    with open(reader, "rb") as output, open(writer, "wb") as feed:
        if contents is not None:
            feed.write(contents)
            feed.close()
        result = stint("script", stdin=output)
        assert result.stdout == stint("script").stdout and "so this is perf.data" in result.stderr
        feed.close()
        assert output.read() == (contents or b"")


@pytest.mark.parametrize("feeder", ['"$0" record -e bogus -o - true', "cat absent", "{ sleep 0.7; false; }"])
def test_a_feeder_that_failed_is_an_error_and_never_the_old_file(feeder):
    saved(example())
    result = piped(feeder, status=1)
    assert not result.stdout and "standard input" in result.stderr


def test_the_last_turn_of_a_loop_over_a_pipe_still_reads_perf_data():
    saved(example())
    assert run("sh", "-c", 'echo a | while read -r _; do "$0" script; done', STINT).stdout == stint("script").stdout


def test_a_compressed_recording_is_an_error_and_never_the_old_file():
    saved(example())
    assert "standard input" in piped("gzip <fresh", status=1).stderr


def test_a_baseline_on_standard_input_leaves_perf_data_to_be_the_profile():
    saved(example())
    piped("cat fresh", "flame --baseline -")
    assert Path("flame.html").exists()


def test_the_owner_that_counts_is_that_of_the_file_that_was_opened():
    need_root()
    # The FIFO is ours when stint looks, and another's once the open has returned.
    os.mkfifo("fifo")
    for line in ("script", "evlist", "repair -o made", "inject -b -o made", "archive -o made"):
        os.chown("fifo", 0, 0)
        with started(STINT, *line.split(), "-i", "fifo") as reader:
            wait_until(lambda: Path(f"/proc/{reader.pid}/wchan").read_text() in ("wait_for_partner", "fifo_open"))
            os.chown("fifo", 54321, 54321)
            run("sh", "-c", "cat fresh >fifo", status=None)
            assert "not owned by you" in finish(reader, 1)


def blocks_signals(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("SigBlk:")[1].split()[0], 16) >> (signal.SIGTERM - 1) & 1


WRITERS = ["record -N -o fifo", "stat record -e faults -I 10 -o fifo", "stat -e faults -I 10 -o fifo"]


@pytest.mark.parametrize("line", WRITERS)
def test_a_signal_ends_the_wait_for_a_fifos_reader(line):
    os.mkfifo("fifo")
    with started(STINT, *line.split(), "touch", "ran") as process:
        wait_until(lambda: blocks_signals(process) or "nanosleep" in Path(f"/proc/{process.pid}/wchan").read_text())
        process.terminate()
        finish(process, -signal.SIGTERM)
    assert not Path("ran").exists()


@pytest.mark.parametrize("line, number", zip(WRITERS, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]))
def test_one_signal_ends_a_writer_whose_reader_has_stalled(line, number):
    os.mkfifo("fifo")
    with open(os.open("fifo", os.O_RDWR | os.O_NONBLOCK), "r+b", buffering=0) as fifo:
        fcntl.fcntl(fifo, fcntl.F_SETPIPE_SZ, 1 << 20)
        with started(STINT, *line.split(), "sh", "-c", "echo ready; exec cat") as process:
            assert "ready\n" in (read_line(process.stdout) if "stat record" not in line else read_line(process.stderr))
            while fifo.write(b"\0" * 4096) or fifo.write(b"\0"):
                pass
            assert not select.select([], [fifo], [], 0)[1]
            process.send_signal(number)
            assert process.wait(60) == -number
