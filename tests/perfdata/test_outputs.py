"""No command's output destroys, shares or exposes a user's files."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import AS_NOBODY, STINT, need_root, refusal, run, stint
from processes import finish, read_line, started, wait_until
from reading import saved
from synthetic import example

RECORDERS = ["record -N -o {} true", "record -N --threads -o {} true", "stat record -e faults -o {} true",
             "repair -i in -o {}", "inject -i in -o {}"]
DERIVED = ["flame -i in -o {}", "export --format folded -i in -o {}", "data convert -f -i in --to-json {}"]
RESULTS = [*DERIVED, "list -o {} sw", "stat -v -e faults -o {} true"]
ARCHIVER = "archive -i in -o {}"
EVERY = [*RECORDERS, *RESULTS, ARCHIVER]
SOMEONE = 54321


@pytest.fixture(autouse=True)
def source():
    before = os.umask(0o022)
    Path(saved(example(), "in")).chmod(0o600)
    yield
    os.umask(before)


def words(line, name="out"):
    return line.format(name).split()


def outputs():
    return sorted(path.name for path in Path().glob("out*"))


def mode(path):
    return Path(path).stat().st_mode & 0o777


def waiting(*argv):
    """A run whose command has started, and lasts until its input is closed."""
    return started(STINT, *argv, "sh", "-c", "echo ready; cat")


@pytest.mark.parametrize("line", EVERY)
def test_files_that_stint_did_not_write_survive_any_number_of_runs(line):
    Path("out").write_text("notes")
    Path("out.old").write_text("older notes")
    assert "the earlier out is now out.old.1" in stint(*words(line)).stderr
    for _ in range(3):
        stint(*words(line))
    assert Path("out.old").read_text() == "older notes" and Path("out.old.1").read_text() == "notes"
    assert outputs() == ["out", "out.old", "out.old.1", *["out.old.2"] * (line in RECORDERS)]


@pytest.mark.parametrize("line", RESULTS)
def test_a_result_that_was_edited_is_the_users(line):
    stint(*words(line))
    with open("out", "r+") as result:
        result.write("!")
    stint(*words(line))
    assert Path("out.old").read_text().startswith("!")


def test_counts_that_were_appended_are_still_stints_but_a_users_heading_is_not():
    for flags in ([], ["--append"], []):
        stint("stat", "-e", "faults", "-o", "out", *flags, "true")
    assert outputs() == ["out"]
    Path("out").write_text("heading\n")
    for flags in (["--append"], []):
        stint("stat", "-e", "faults", "-o", "out", *flags, "true")
    assert Path("out.old").read_text().startswith("heading\n# started")


@pytest.mark.parametrize("line", [*RESULTS, ARCHIVER, "stat --append -o {} true"])
def test_only_a_recording_takes_the_place_of_one(line):
    shutil.copy("in", "out")
    assert "is a recording" in refusal(*words(line))
    assert Path("out").read_bytes() == Path("in").read_bytes()


def test_no_archive_is_ever_deleted():
    recordings = [example().as_file(), example(">").as_file(), example().as_pipe()]
    for recording in recordings:
        stint("archive", "-z", "0", "-i", saved(recording, "in"), "-o", "out")
    for _ in range(3):
        stint("repair", "-i", "in", "-o", "out")
    for name, recording in zip(["out.old", "out.old.1", "out.old.2"], recordings):
        with tarfile.open(name) as archive:
            assert archive.extractfile("recording/data").read() == recording


@pytest.mark.parametrize("line", EVERY)
def test_a_folder_that_only_looks_like_a_recording_is_left_alone(line):
    for name in ("out", "next.old"):
        Path(name).mkdir()
        Path(name, "data").write_text("mine")
    assert "is a directory" in refusal(*words(line))
    for _ in range(2):
        stint(*words(line, "next"))
    assert Path("out/data").read_text() == Path("next.old/data").read_text() == "mine"


def test_a_log_behind_dev_stdout_is_added_to():
    Path("log").write_text("earlier\n")
    run("sh", "-c", '"$@" >>log', "-", STINT, "stat", "-x,", "-e", "faults", "-o", "/dev/stdout", "true")
    assert Path("log").read_text().startswith("earlier\n# started")


@pytest.mark.parametrize("line", [RESULTS[1], RESULTS[3]])
def test_what_is_printed_next_does_not_overwrite_dev_stdout(line):
    stint(*words(line))
    run("sh", "-c", '{ echo before; "$@"; echo after; } >log', "-", STINT, *words(line, "/dev/stdout"))
    assert Path("log").read_text() == f"before\n{Path('out').read_text()}after\n"


def test_dev_stdout_may_be_a_socket():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        subprocess.run([STINT, "stat", "-e", "faults", "-o", "/dev/stdout", "true"], stdout=theirs, check=True)
        assert ours.recv(100).startswith(b"# started")


@pytest.mark.parametrize("flag", ["--timestamp-filename", "--switch-output"])
def test_a_recording_that_ends_with_a_timestamp_displaces_nothing(flag):
    shutil.copy("in", "out")
    saved(example().as_pipe(), "out.old")
    stint("record", "-N", flag, "-o", "out", "true")
    assert Path("out").read_bytes() == Path("in").read_bytes() and Path("out.old").read_bytes() == example().as_pipe()
    assert [name[:6] for name in outputs()] == ["out", "out.20", "out.ol"]


def test_a_switched_file_has_its_binaries_cached_while_the_recorder_goes_on():
    shell = Path(shutil.which("sh")).resolve()
    script = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done; echo ready; cat"
    with started(STINT, "--buildid-dir", "cache", "record", "-e", "cpu-clock:u", "--switch-output", "-o", "out", shell,
                 "-c", script) as recorder:
        read_line(recorder.stdout)
        recorder.send_signal(signal.SIGUSR2)
        wait_until(lambda: list(Path().glob("out.2*")))
        assert [kept.read_bytes() for kept in Path(f"cache{shell}").glob("*/elf")] == [shell.read_bytes()]


def test_only_a_recording_is_deleted_for_being_one_too_many():
    with started(STINT, "record", "-N", "--switch-output", "--switch-max-files", "1", "-o", "out", "sh", "-c",
                 "echo; cat") as recorder:
        read_line(recorder.stdout)
        recorder.send_signal(signal.SIGUSR2)
        wait_until(lambda: list(Path().glob("out.2*")))
        first, = Path().glob("out.2*")
        first.write_text("mine")
        finish(recorder)
    assert first.read_text() == "mine"


@pytest.mark.parametrize("line", EVERY)
def test_no_file_of_a_recordings_directory_is_replaced(line):
    stint("record", "-N", "--threads", "-o", "parts", "true")
    Path("parts/data.0").write_bytes(b"records")
    assert "a part of a recording" in refusal(*words(line, "parts/data.0"))
    assert Path("parts/data.0").read_bytes() == b"records"


def test_a_file_that_a_user_made_for_root_stays_the_users_in_every_run():
    need_root()
    Path("out").touch(0o600)
    os.chown("out", SOMEONE, SOMEONE)
    for _ in range(2):
        stint(*words(RESULTS[-1]))
    assert outputs() == ["out"] and Path("out").stat().st_uid == SOMEONE


@pytest.mark.parametrize("line", [*EVERY, "stat --append -o {} true"])
@pytest.mark.parametrize("target", ["notes", "absent"])
def test_another_users_link_in_a_shared_folder_is_not_followed(folder, line, target):
    need_root()
    folder.chmod(0o1777)
    Path("notes").write_text("mine")
    os.symlink(target, "planted")
    os.lchown("planted", SOMEONE, SOMEONE)
    os.symlink("planted", "out")
    assert "another user's link" in refusal(*words(line))
    assert sorted(os.listdir()) == ["in", "notes", "out", "planted"] and Path("notes").read_text() == "mine"


@pytest.mark.parametrize("line", [RECORDERS[0], RESULTS[0], RESULTS[-1]])
def test_nothing_is_written_into_another_users_file_in_a_shared_folder(folder, line):
    need_root()
    folder.chmod(0o1777)
    os.mkfifo("fifo")
    with open("out", "w+") as planted:
        for name in ("fifo", "out"):
            os.chown(name, SOMEONE, SOMEONE)
        assert "another user's file" in refusal(*words(line, "fifo"))
        stint(*words(line))
        assert planted.read() == "" and Path("out").stat().st_uid == 0


@pytest.mark.parametrize("first", ["record -N -o out", "record -N --threads -o out", "stat -e faults -o out"])
def test_a_name_that_a_run_is_writing_is_not_taken_from_it(first):
    with waiting(*first.split()) as live:
        assert read_line(live.stdout) == "ready\n"
        wait_until(Path("out").exists)
        inode = Path("out").stat().st_ino
        for line in [*RECORDERS, RESULTS[-1]]:
            assert "another run is writing out" in refusal(*words(line))
        finish(live)
    assert outputs() == ["out"] and Path("out").stat().st_ino == inode


def test_a_live_recording_that_was_moved_to_old_is_not_rotated_away():
    with waiting("record", "-N", "-o", "out") as live:
        wait_until(Path("out").exists)
        os.rename("out", "next.old")
        for _ in range(3):
            stint("record", "-N", "-o", "next", "true")
        finish(live)
    assert b"echo ready" in Path("next.old").read_bytes()


def test_a_recording_that_its_command_deletes_is_put_back():
    stint("record", "-N", "-o", "out", "sh", "-c", "until rm out; do :; done")
    assert "until rm out" in stint("report", "-i", "out", "--header-only").stdout


def test_two_profiles_in_a_folder_each_have_their_own_recording_and_page():
    with waiting("profile") as first:
        wait_until(Path("perf.data").exists)
        screen = stint("profile", "sh", "-c", ": second").stdout
        assert "-i perf-2.data" in screen and "perf-2.data.html" in screen
        assert b"-i perf.data " in first.communicate(timeout=120)[0]
    assert b"echo ready" in Path("perf.data").read_bytes() and b": second" in Path("perf-2.data").read_bytes()
    assert mode("perf.data.html") == mode("perf-2.data.html") == 0o600


def test_profile_moves_a_directory_aside_as_record_does():
    stint("record", "-N", "--threads", "true")
    stint("profile", "true")
    assert Path("perf.data").is_file() and Path("perf.data.old/data").is_file()


def test_settings_that_are_made_at_once_are_all_kept():
    run("sh", "-c", 'for n in 1 2 3 4 5 6 7 8; do "$0" config "some.key$n=1" & done; wait', STINT)
    assert len(stint("config").stdout.split()) == 8


@pytest.mark.parametrize("line", ["repair -i - -o out", "inject -i - -o out", "data convert -i - --to-json out"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_leaves_nothing(folder, line, number):
    def has_output(process):
        # It closes descriptors meanwhile.
        with contextlib.suppress(FileNotFoundError):
            return any(os.readlink(path).startswith(f"{folder}/") for path in Path(f"/proc/{process.pid}/fd").iterdir())

    with started(STINT, *line.split()) as process:
        process.stdin.write(example().as_pipe())
        wait_until(lambda: has_output(process))
        process.send_signal(number)
        assert process.wait(60) == -number
    assert os.listdir() == ["in"]


@pytest.mark.parametrize("line", DERIVED)
def test_a_result_is_as_private_as_its_recording(line):
    for given in (0o644, 0o640, 0o600):
        Path("in").chmod(given)
        stint(*words(line))
        assert mode("out") == given


@pytest.mark.parametrize("line", ["flame -i closed/in", "flame -i in --baseline closed/in", "flame -i -"])
def test_a_closed_folder_a_baseline_and_a_pipe_count_too(line):
    Path("in").chmod(0o644)
    Path("closed").mkdir(0o700)
    shutil.copy("in", "closed")
    stint(*line.split(), input=example().as_pipe(), text=False)
    assert mode("flame.html") == 0o600


def test_so_does_a_file_of_counts():
    stint("stat", "record", "-e", "faults", "true")
    stint("stat", "report", "-o", "out")
    assert mode("out") == 0o600


@pytest.mark.parametrize("line", [RECORDERS[0], *RECORDERS[2:], ARCHIVER])
def test_a_recording_in_an_empty_files_place_is_private(line):
    Path("out").touch(0o644)
    stint(*words(line))
    assert mode("out") == 0o600 and outputs() == ["out"]


def test_a_plain_user_needs_no_right_to_list_the_folder():
    need_root()
    Path("drop").mkdir()
    Path("drop").chmod(0o733)
    run(*AS_NOBODY, STINT, "record", "-N", "-o", "drop/out", "true")
    assert os.listdir("drop") == ["out"]
