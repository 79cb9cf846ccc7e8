"""When the browser opens, and what becomes of the terminal."""

import random
import signal
from pathlib import Path

import pytest

from harness import CASES, STINT, need, refusal, run
from synthetic import Recording
from reading import saved
from terminals import eventually, on_screen, terminal_with


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGABRT, signal.SIGUSR1])
def test_a_signal_leaves_the_terminal_as_it_was(kitchen, number):
    with on_screen("report") as terminal:
        terminal.shows("knead")
        assert terminal.state() == ["1", "0", "1"]
        terminal.signal(number)
        assert terminal.ended() == 128 + number


def test_so_does_ctrl_c_in_a_prompt(kitchen):
    with on_screen("report") as terminal:
        terminal.shows("knead")
        terminal.press("/", "C-c")
        assert terminal.ended() == 128 + signal.SIGINT


def test_ctrl_z_gives_the_terminal_back_until_fg(kitchen):
    script = f"set -m; stty -g >$NOTES/before; {STINT} report; stty -g >$NOTES/stopped; read; fg"
    with terminal_with(script + "; echo $? >$NOTES/status; stty -g >$NOTES/after; sleep 600") as terminal:
        terminal.shows("knead")
        terminal.press("C-z")
        assert terminal.note("stopped") == terminal.note("before")
        eventually(lambda: terminal.state() == ["0", "1", "0"])
        terminal.press("Enter")
        terminal.shows("knead")
        terminal.press("Down")
        terminal.cursor_is_on("bake")
        terminal.leave()


def test_it_ends_when_the_terminal_does_even_if_hangups_are_ignored(kitchen):
    with terminal_with(f"trap '' HUP; {STINT} report; echo $? >{Path.cwd()}/status") as terminal:
        terminal.shows("knead")
    eventually(lambda: Path("status").exists() and Path("status").read_text() == "0\n")


def test_a_resize_keeps_the_cursor_in_view(made_of):
    made_of([("many", 1, [f"function{count}"], count) for count in range(1, 40)])
    with on_screen("report", "--sort", "symbol", height=50) as terminal:
        terminal.press("End")
        terminal.cursor_is_on("function1$")
        terminal.resize(50, 8)
        terminal.until(lambda lines: len(lines) == 8 and lines[-1].startswith("? help"))
        terminal.cursor_is_on("function1$")
        terminal.resize(130, 45)
        terminal.shows("function39$", "function1$", "q quit")


@pytest.mark.parametrize("flags", [[], ["--hierarchy"], ["-i", CASES / "groups/leader-reads.data", "--sort", "tid"]])
def test_no_keys_at_any_size_upset_it(spun, flags):
    keys = "Up Down Down Left Right PPage NPage Home End Tab BTab Enter Enter BSpace".split()
    keys += list("+eECragg/tTdk01FLHViw?nNsjoRpb")
    chance = random.Random(8)
    with on_screen("report", "-i", spun, *flags) as terminal:
        terminal.shows("help")
        for size in [(1, 1), (3, 2), (12, 4), (200, 3), (20, 60), (80, 24)]:
            terminal.resize(*size)
            for _ in range(12):
                # An x closes any menu, whose last entry would leave.
                terminal.press(*" ".join(chance.choices(keys, k=6)).replace("Enter", "Enter x").split())
        # Leaving by a key, after all the others, shows that it lived through them.
        terminal.press("x", "Escape")


def test_notes_are_shown_inside_and_again_at_the_end():
    recording = Recording()
    recording.mmap("/nowhere/gone", 0x1000, 0x1000)
    recording.sample(0x1000, 1)
    with on_screen("report", "-i", saved(recording)) as terminal:
        terminal.shows("^w notes")
        terminal.press("w")
        terminal.shows("Notes and warnings", "/nowhere/gone")
        terminal.leave()
        terminal.shows("^stint: ", "/nowhere/gone")


@pytest.mark.parametrize(
    "flags, options",
    [
        (["--stdio"], {}),
        (["-t", ","], {}),
        ([], {"TERM": "dumb"}),
        ([], {"TERM": "no-such-terminal"}),
        ([], {"before": "echo text |"}),
        ([], {"before": r"printf '[tui]\r\n Report = Off\r\n' >.perfconfig;"}),
    ],
)
def test_text_is_printed_where_the_browser_is_not_wanted_or_cannot_run(kitchen, flags, options):
    with on_screen("report", "-g", "none", *flags, PAGER="cat", **options) as terminal:
        assert terminal.ended() == 0
        terminal.shows("^# Event count", "knead")


def test_tui_takes_a_recording_from_a_pipe():
    with on_screen("report", "--tui", "-i", "-", before=f"cat {CASES}/formats/pipe-perf6.data |") as terminal:
        terminal.shows("Samples: 99 of", r"\? help")


def test_tui_is_refused_where_it_cannot_be(kitchen):
    assert "--tui needs a terminal" in refusal("report", "--tui")
    assert "--tui does not work with --stats" in refusal("report", "--tui", "--stats")
    with on_screen("report", "--tui", TERM="no-such-terminal") as terminal:
        assert terminal.ended() == 1
        terminal.shows("cannot draw on the terminal 'no-such-terminal'")


def test_no_color_leaves_colour_out(kitchen):
    with on_screen("report", NO_COLOR="1") as terminal:
        terminal.shows("knead")
        assert "\x1b[7m" in terminal.text("-e") and "8;5;" not in terminal.text("-e")


def test_other_commands_do_not_load_the_terminal_library():
    assert "curses" not in run(need("ldd"), STINT).stdout
