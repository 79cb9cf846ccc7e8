"""The browser's table and flame graph."""

import re

import pytest

from harness import CASES, stint
from reading import saved, words
from synthetic import CALLCHAIN, PLAIN, Recording
from terminals import on_screen

BY_FUNCTION = ("report", "--sort", "comm,symbol")


def rows(lines):
    return [line.lstrip("+- ").split() for line in lines if re.match(r"([+-] )?\d", line)]


@pytest.mark.parametrize(
    "flags",
    [
        "-i groups/leader-reads.data -n",
        "-i formats/latency-stint.data --latency --sort parallelism,comm",
        "-i delay/threads.data --show-total-period --sort tid,dso",
        "-i offcpu/old-layout.data --view wait --no-children --comms worker",
        "-i tracepoints/raw-syscalls-pipe.data --sort comm --percent-limit 1 --time 0,",
        "-i guest/host.data --sort cpu,comm --cpu 1 --percent-limit 0.5",
    ],
)
def test_its_title_and_rows_are_those_of_the_text(flags):
    flags = [CASES / word if word.endswith(".data") else word for word in flags.split()]
    first_table = stint("report", "-g", "none", *flags).stdout.split("# Samples:")[1]
    expected = [line.split() for line in first_table.splitlines()[1:] if line.strip() and line[0] != "#"]
    with on_screen("report", *flags, width=250, height=60) as terminal:
        lines = terminal.shows(r"\? help")
    assert expected and rows(lines) == expected
    assert lines[0].startswith("Samples: " + " ".join(first_table.splitlines()[0].split()))
    assert re.search(r"Event count \(approx.\): \d+\b", first_table)[0] in lines[0]


def test_call_chains_unfold_and_turn_around(kitchen):
    with on_screen(*BY_FUNCTION) as terminal:
        terminal.shows(r"^\+ 62.00% 0.00% cook \[k\] main")
        terminal.press("+")
        terminal.lists("- 62.00% 0.00% cook [k] main", "- 62.00% bake", "42.00% knead", "20.00% heat")
        terminal.press("Down", "+")
        terminal.lists("+ 62.00% bake", "+ 62.00% 0.00% cook [k] bake")
        terminal.press("E")
        terminal.lists("- 38.00% 0.00% waiter [k] main", "- 38.00% serve", "30.00% walk")
        terminal.press("C")
        terminal.lacks("^- ")
        terminal.press("r", "End", "e")
        terminal.lists("- 20.00% 20.00% cook [k] heat", "- 20.00% bake", "main")


def test_branches_take_the_values_that_were_asked_for(kitchen):
    for style, branch in (("fractal", "67.74% knead"), ("period", "420 knead"), ("count", "42 knead")):
        with on_screen(*BY_FUNCTION, "-g", style) as terminal:
            terminal.press("e")
            terminal.lists(branch)


def test_a_hierarchy_unfolds_by_levels(kitchen):
    with on_screen(*BY_FUNCTION, "--hierarchy") as terminal:
        terminal.lists("Overhead Command / Symbol", "+ 62.00% cook", "+ 38.00% waiter")
        terminal.press("Down", "+")
        terminal.lists("- 38.00% waiter", "+ 30.00% [k] walk", "+ 8.00% [k] serve")


def test_it_zooms_to_a_thread_and_back(kitchen):
    with on_screen(*BY_FUNCTION) as terminal:
        terminal.press("t")
        assert {row[2] for row in rows(terminal.shows("Only thread cook", "heat"))} == {"cook"}
        terminal.press("F")
        terminal.shows(r"67.74% 67.74% cook \[k\] knead")
        terminal.press("T")
        terminal.shows(r"42.00% thread cook \(101\).*\n.*38.00% thread waiter \(103\).*\n.*20.00% thread cook \(102\)")
        terminal.press("End", "Enter")
        terminal.shows(r"100.00% 100.00% cook \[k\] heat")
        terminal.lacks("knead")
        terminal.press("Escape")
        terminal.shows(r"30.00% 30.00% waiter \[k\] walk")


def test_it_zooms_to_a_file_from_the_menu(spun):
    expected = [row for row in words("report", "-i", spun) if row[3:4] == ["known-with-lines"]]
    with on_screen("report", "-i", spun, width=200) as terminal:
        terminal.press("/", "second", "Enter", "Enter")
        terminal.shows("Zoom into file known-with-lines")
        terminal.press("d", "/", "C-u", "Enter")
        terminal.until(lambda lines: rows(lines) == expected)
        terminal.press("k")
        terminal.shows("Only the kernel", "No row is left")


def test_a_search_narrows_the_rows_as_it_is_typed(kitchen):
    with on_screen(*BY_FUNCTION) as terminal:
        terminal.press("/", "ea")
        terminal.until(lambda lines: [row[-1] for row in rows(lines)] == ["knead", "heat"])
        terminal.press("t", "Enter")
        terminal.until(lambda lines: [row[-1] for row in rows(lines)] == ["heat"])
        terminal.press("Escape")
        terminal.shows("walk")
        terminal.press("L", "lots", "Enter")
        terminal.shows("'lots' is not a percentage")
        terminal.press("L", "40%", "Enter")
        terminal.until(lambda lines: [row[-1] for row in rows(lines)] == ["main", "bake", "knead"])


def test_tab_goes_round_the_events():
    with on_screen("report", "-i", CASES / "offcpu/old-layout.data") as terminal:
        terminal.shows("Samples: 12 of event 'cpu-clock")
        terminal.press("Tab")
        terminal.shows(f"Samples: 4 of event 'offcpu-time'.* {604552803 + 315626722 + 50374552 + 800059042} ")
        terminal.press("BTab")
        terminal.shows("Samples: 12 of event")


def boxes(terminal, name):
    """The widths of the boxes on the first line that has a box of this name."""
    terminal.shows(f"▏{name}")
    line = next(line for line in terminal.text().splitlines() if f"▏{name}" in line)
    starts = [found.start() for found in re.finditer("▏", line)]
    return dict(zip((text.strip() for text in line.split("▏")[1:]), starts))


def test_a_flame_graph_gives_each_function_its_share_of_the_width(kitchen):
    with on_screen(*BY_FUNCTION, width=100) as terminal:
        terminal.press("g")
        terminal.shows("^100.00% 100 samples all$")
        assert boxes(terminal, "bake") == {"bake": 0, "serve": 62}
        assert boxes(terminal, "knead") == {"knead": 0, "heat": 42, "walk": 62}
        terminal.press("Down", "Down", "Down", "Right")
        terminal.shows("^20.00% 20 samples heat")
        terminal.press("Up", "Enter")
        terminal.lacks("walk")
        assert boxes(terminal, "knead") == {"knead": 0, "heat": round(100 * 42 / 62)}
        terminal.press("/", "ea", "Enter")
        terminal.shows("'ea' is in 62.00%")
        terminal.press("r")
        terminal.shows("▏serve")
        assert boxes(terminal, "knead") == {"knead": 0, "walk": 42, "heat": 72, "serve": 92}
        terminal.press("t", "Down", "Down", "Enter")
        terminal.shows("38.00% 38 samples all ")


def test_addresses_without_a_name_share_the_box_of_their_file():
    recording = Recording(PLAIN | CALLCHAIN)
    recording.mmap("/nowhere/gone.so", 0x1000, 0x1000)
    for step in range(300):
        address = (0x1000 if step < 225 else 0x9000) + step
        recording.sample(address, 1, chain=[address])
    with on_screen("report", "-i", saved(recording), width=100) as terminal:
        terminal.press("g")
        terminal.shows("▏all")
        assert terminal.text().splitlines()[3] == "▏[gone.so]".ljust(75) + "▏[unknown]"


def test_a_flame_graph_follows_the_cursor_into_a_deep_stack(made_of):
    with on_screen("report", "-i", made_of([("deep", 1, [f"level{depth}" for depth in range(200)], 1)])) as terminal:
        terminal.press("g", *["NPage"] * 20)
        terminal.cursor_is_on("level199")


ODD = ["</script>", "a;b", "new\nline", "\x1b[2Jwipe\x1b]2;title\x07", b"half\xe2\x82", "c1\x9b2J",
       "turn\u202eed", "%s%n"]
ESCAPED = ["</script>", "a;b", r"new\x0aline", r"\x1b[2Jwipe\x1b]2;title\x07", r"half\xe2\x82", r"c1\xc2\x9b2J",
           r"turn\xe2\x80\xaeed", "%s%n"]


def test_odd_names_stay_one_piece_of_text(made_of):
    made_of([(name, 200 + at, ["main", name], 20 - at) for at, name in enumerate(ODD)])
    with on_screen(*BY_FUNCTION, "--no-children", width=400) as terminal:
        assert [(row[1], row[3]) for row in rows(terminal.shows("help"))] == list(zip(ESCAPED, ESCAPED))
        terminal.press("T")
        terminal.shows(*(re.escape(f"thread {name} (") for name in ESCAPED))
        terminal.press("Down", "Down", "Down", "Down", "Enter", "a")
        terminal.shows(re.escape(f"Only thread {ESCAPED[3]} (203)"), re.escape(f"% {ESCAPED[3]} "), "No instructions")
        terminal.press("q", "t", "g")
        assert list(boxes(terminal, "a;b")) == ESCAPED
        assert terminal.tmux("display", "-p", "#{pane_title}") != "title\n"


@pytest.mark.parametrize(
    "locale, shown", [("C.UTF-8", "größe_大小"), ("C", r"gr\xc3\xb6\xc3\x9fe_\xe5\xa4\xa7\xe5\xb0\x8f")]
)
def test_letters_are_shown_if_the_locale_has_them(made_of, locale, shown):
    made_of([("plain", 1, ["größe_大小"], 1)])
    with on_screen(*BY_FUNCTION, LC_ALL=locale) as terminal:
        terminal.shows(re.escape(shown) + "$")
        terminal.press("?")
        assert "".join(terminal.shows("Keys")).isascii() == (locale == "C")
