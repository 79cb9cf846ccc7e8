"""Annotated code in the browser."""

import re

from harness import stint
from terminals import on_screen

HOT_LOOP = r"\b(dec|jnz|jne)\b"


def shares(text):
    """By address, for the instructions that have one."""
    found = re.findall(r"^ *(\d+\.\d\d) +(?:: +)?([0-9a-f]{4,}):? ", text, re.M)
    return {address: share for share, address in found if float(share)}


def test_annotate_opens_on_the_hottest_instruction_with_its_source_and_arrow(spun):
    expected = shares(stint("annotate", "-i", spun, "second").stdout)
    hottest = max(expected, key=lambda address: float(expected[address]))
    with on_screen("annotate", "-i", spun, "second", height=12) as terminal:
        terminal.cursor_is_on(f"^{expected[hottest]} {hottest} .*{HOT_LOOP}")
        terminal.shows(r"__asm__ volatile.*known\.c:\d+ \(burn\)", r"┌▶ dec .*\n.*└─ jn[ez]")
        terminal.resize(120, 100)
        terminal.until(lambda lines: shares("\n".join(lines)) == expected and len(lines) > 40)
        terminal.press("q")
        assert terminal.ended() == 0


def test_its_keys_search_follow_jumps_and_hide_the_source(spun):
    with on_screen("report", "-i", spun, "--no-children") as terminal:
        terminal.press("a")
        terminal.shows("% second known-with-lines")
        terminal.press("Home", "/", "dec ", "Enter", "Down")
        terminal.cursor_is_on(r"jn[ez]")
        terminal.press("Enter")
        terminal.cursor_is_on("dec")
        terminal.press("Left")
        terminal.cursor_is_on(r"jn[ez]")
        terminal.press("s")
        terminal.lacks(r"known\.c")
        terminal.cursor_is_on(r"jn[ez]")
        terminal.press("End", "H", "t")
        terminal.cursor_is_on(r"^\d+ [0-9a-f]+ .*" + HOT_LOOP)
        terminal.press("q")
        terminal.cursor_is_on(r"\[\.\] second")


def test_a_function_that_is_only_a_caller_says_so(kitchen):
    with on_screen("report") as terminal:
        terminal.press("a")
        terminal.shows("No sample fell in main itself")
