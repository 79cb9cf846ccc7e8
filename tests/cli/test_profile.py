"""`stint profile`, on programs whose running and waiting times are known."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import AS_NOBODY, PROGRAMS, STINT, need_root, refusal, run, stint
from reading import saved, words
from record.support import need_paranoid_2
from record.waiting import build, need_means
from stream.test_views import MS, UNSAMPLED, Waits


@pytest.fixture(scope="session")
def optimised(session_folder):
    program = session_folder / "optimised"
    flags = ["-O2", "-fomit-frame-pointer", "-fno-inline", "-fno-optimize-sibling-calls", "-pthread"]
    run("gcc", *flags, "-o", program, PROGRAMS / "known.c")
    return program


def milliseconds(screen, ending):
    number, unit = re.search(rf"^ *([\d.]+) (m?s) .*{ending}$", screen, re.M).group(1, 2)
    return float(number) * (1 if unit == "ms" else 1000)


@pytest.mark.parallel
@pytest.mark.parametrize("user", [[], AS_NOBODY], ids=["self", "nobody"])
def test_one_screen_says_what_ran_and_what_waited(optimised, user):
    if user:
        need_root()
    screen = run(*user, STINT, "profile", "--", optimised, "sleeps").stdout
    # A busy machine only makes a sleep longer.
    assert 790 <= milliseconds(screen, r"worker: worker > thread_wait \(once\)") < 1200
    assert 590 <= milliseconds(screen, r"optimised: main > long_wait \(once\)") < 1000
    assert 35 <= milliseconds(screen, "main > first") < 100
    assert 950 * 0.97 <= milliseconds(screen, "wall; these three are summed over 2 threads")
    assert 1750 * 0.95 <= milliseconds(screen, "waiting(, .* idle)?")
    assert re.search(r"Hottest functions.*\n.*%  first +optimised\n", screen)
    assert len(screen.splitlines()) < 40 and max(map(len, screen.splitlines())) <= 80

    assert "thread_wait" in stint("report", "-f", "--view", "wall").stdout
    assert "perf.data.html" in screen and Path("perf.data.html").read_text().lower().startswith("<!doctype html>")


def test_a_running_process_is_profiled_for_the_duration_and_left_alone(optimised):
    with subprocess.Popen(["sleep", "60"]) as sleeper:
        try:
            screen = stint("profile", "-o", "my profile", "-p", sleeper.pid, "--duration", "0.3").stdout
            assert sleeper.poll() is None
        finally:
            sleeper.kill()
    # The time that it takes to get ready is no part of the duration.
    assert 295 <= milliseconds(screen, "waiting, .* idle") < 5000
    assert "__libc_start" not in screen
    assert "-i 'my profile'" in screen
    assert {comm for comm, in words("script", "--view", "wait", "-F", "comm", "-i", "my profile")} == {"sleep"}


def test_a_command_is_ended_with_the_duration():
    assert 295 <= milliseconds(stint("profile", "--duration", "0.3", "sleep", "60").stdout, "wall") < 5000


def test_waits_without_a_whole_stack_are_listed_as_such(session_folder):
    need_paranoid_2()
    command = [*need_means("poll"), STINT, "profile", build(session_folder, "-fno-omit-frame-pointer")]
    screen = run(*command, "secret").stdout
    assert screen.split("Worth knowing")[1].count("[unsampled wait]") == 1
    assert milliseconds(screen, r": \[unsampled wait]") >= 380
    assert "(--off-cpu=poll)" in run(*command[:-1], "-v", "true").stdout
    assert ": ... > sleep_in_growing_frame > " in run(*command, "frames").stdout


def test_root_is_not_told_to_be_root():
    """It is made up, since on a busy machine most of the waiting is in waits that are long enough to be caught."""
    recording = Waits()
    for step in range(1, 51):
        recording.run(2 * step * MS - MS)
        recording.wait(2 * step * MS, MS, UNSAMPLED)
    screen = stint("profile", "-i", saved(recording.as_pipe())).stdout
    assert "[unsampled wait] is" in screen and "root" not in screen.lower()


def test_pids_are_shown_only_in_the_row_that_another_process_ended():
    recording = Waits()
    recording.run(MS)
    recording.wait(501 * MS, 500 * MS, 0x1200)
    recording.cause(1002 * MS, waker=("thread", 777, 777, "stranger"))
    recording.wait(1002 * MS, 500 * MS, 0x1300, 0x1400)
    screen = stint("profile", "-i", saved(recording.as_pipe())).stdout
    assert "ms  example: " in screen and "ms  example 100: " in screen and "ended by stranger 777" in screen


def test_it_ends_as_the_command_did_and_says_so():
    assert "the status 3" in stint("profile", "sh", "-c", "exit 3", status=3).stdout
    assert "Killed" in stint("profile", "sh", "-c", "kill -9 $$", status=-signal.SIGKILL).stdout


def test_ctrl_c_ends_the_recording_and_still_shows_it():
    command = [STINT, "profile", "sh", "-c", "echo started; exec sleep 60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "started\n"
        process.send_signal(signal.SIGINT)
        assert "Next" in process.stdout.read()
    assert process.returncode == 0


def test_mistakes_are_refused_before_anything_runs():
    assert "nothing to profile" in refusal("profile")
    assert "both" in refusal("profile", "-p", "1", "touch", "ran")
    assert "seconds" in refusal("profile", "--duration", "soon", "touch", "ran")
    assert "Give -o a file" in refusal("profile", "-o", "/dev/null", "touch", "ran")
    assert "no-such-program" in refusal("profile", "no-such-program")
    assert not list(Path().iterdir())


def test_a_crowded_cpu_is_named_as_the_cause(session_folder):
    screen = stint("profile", build(session_folder, "-fomit-frame-pointer"), "starve").stdout
    assert milliseconds(screen, "waiting for a CPU") > milliseconds(screen, "running") / 2
    assert "more threads wanted a CPU than there were" in " ".join(screen.split())


def test_the_wall_time_is_from_the_first_moment_to_the_last_whichever_threads_live(session_folder):
    screen = stint("profile", build(session_folder, "-fomit-frame-pointer"), "relay").stdout
    assert milliseconds(screen, "wall; these three are summed over 2 threads") >= 400


def test_the_note_on_missing_names_has_the_share_of_the_table(optimised):
    run("strip", "-o", "bare", optimised)
    screen = stint("profile", "--", "./bare", "spin").stdout
    share = re.search(r"([\d.]+)%  \[bare\]", screen)[1]
    assert float(share) > 80 and f"{share}% in bare has no function name: it is stripped" in " ".join(screen.split())
