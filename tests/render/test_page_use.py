"""The page in both browsers: small windows, comparisons, the keyboard, narrow matches, long names and many threads."""

import re
from pathlib import Path

import pytest
from binary.test_source_views import Places
from render.flames import MS, recording_of
from render.pages import colour, functions, in_sight, pixels, reported, show, spot, spy_on_labels, tip
from stream.test_views import PREEMPTED, Waits

from comparing import profile
from harness import stint
from reading import saved
from synthetic import IN_KERNEL, SECOND, USER_FRAMES, Recording

COPY = "__memmove_avx_unaligned_erms"
LIT = (162, 28, 175, 255)
pytestmark = pytest.mark.plain


@pytest.fixture
def page(any_page):
    return any_page


def resize(page, width, height):
    page.resize(width, height)
    page.wait_for(f"innerWidth == {width}")
    page.value("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def compare(page):
    """`parse` trebles, `gone` goes, and `rare` is noise."""
    profile("old.data", {"main load parse": 300, "main load": 200, "main gone": 100, "main reply": 400})
    profile("perf.data", {"main load parse": 900, "main load": 200, "main reply": 410, "main rare": 3})
    show(page, "--baseline", "old.data")


def test_a_small_window_shows_the_callers_with_their_names(page):
    deep = " ".join(f"level{depth}" for depth in range(60))
    recording_of([(f"{deep} {COPY} leaf", 300, "app"), (f"{deep} other leaf", 100, "helper")])
    show(page)
    for size in (683, 650), (390, 667), (820, 650):
        resize(page, *size)
        assert page.text("#chosen") == "leaf"
        assert [seen and seen[0] for seen in in_sight(page, "#callers .name")] == [COPY, "other"]
        assert page.each("#callers .name", "it.scrollWidth <= it.clientWidth") == [True, True]
        assert page.value("document.documentElement.scrollWidth") <= size[0]


def test_a_comparison_has_room_for_names_at_every_width(page):
    compare(page)
    page.press("3")
    for width in 400, 620, 801, 880, 960, 1400:
        resize(page, width, 700)
        assert min(page.each("#function-rows .scoped", "it.parentElement.clientWidth")) >= 150
        assert in_sight(page, "#function-rows .name")[0][0] == "parse"
        heads, cells = (page.each(f"#functions {part}", "1") for part in ("th", "tbody tr:first-child td"))
        assert len(heads) == len(cells) and "+600 ms*" in page.text("#function-rows tr:first-child td")


def test_before_gives_the_shares_of_the_baseline(page):
    compare(page)
    page.click("[value=before]")
    assert {row[6]: (row[2], row[4]) for row in page.rows("#function-rows") if row[6] != "rare"} == reported(
        "-i", "old.data")
    assert page.rows("#callers") == [["30.00%", "load"]] and tip(page, 2, 0.1)[:2] == ["load", "50.00%, 500 ms"]
    page.press("/", *"gone")
    assert page.text("#matched") == "10.00% matched"


def test_a_comparison_has_the_order_and_the_marks_of_diff(page):
    compare(page)

    def diffed(*flags):
        table = stint("diff", "--children", "-s", "sym", *flags, "old.data", "perf.data").stdout
        return [(line.split()[-1], "*" in line) for line in table.splitlines() if "[k]" in line]

    def shown():
        return [(row[6], row[1].endswith("*")) for row in page.rows("#function-rows")]

    assert shown() == diffed() and page.text("#chosen") == "parse"
    assert {("parse", True), ("rare", False), ("reply", False)} <= set(shown())
    assert colour(page, 3, 0.2)[0] == "r" and tip(page, 2, 0.999)[::3] == ["rare", "within sampling noise"]
    assert len(set(pixels(page, "#graph-canvas", *spot(page, 2, 0.9988))[0][:3])) == 1
    page.click("#shares")
    assert dict(shown()) == dict(diffed("-c", "delta")) != dict(diffed())


def test_the_keys_move_among_callers_and_the_graph_shows_its_focus(page):
    recording_of()
    show(page)
    page.value("document.getElementById('functions').focus()")
    while not page.value("document.activeElement.matches('#callers tr')"):
        page.press("Tab")
    page.press("ArrowDown")
    assert (page.text("#chosen"), page.text(":focus")) == ("leaf", "30.00%parse")
    page.press("Enter")
    assert (page.text("#chosen"), page.text(":focus")) == ("parse", "60.00%main")
    page.value("document.activeElement.blur()")
    page.press("ArrowUp")
    assert page.each("#graph:focus", "getComputedStyle(it).outlineStyle") == ["solid"]


def test_escape_closes_the_list_of_threads_and_keeps_the_range(page):
    recording_of()
    show(page, fragment="#range=2-20")
    chosen = page.text("#range")
    page.press("t")
    assert chosen and page.text("#threads")
    page.press("Escape")
    assert (page.text("#threads"), page.text("#range")) == ("", chosen)


def test_frames_under_a_pixel_are_marked_and_each_is_a_key_away(page):
    stacks = b"main;wide 1000000\nmain;a;needle 30\nmain;b;c;needle 20\nmain;d 10\nmain;wide;needle 5\n"
    show(page, "--folded", saved(stacks, "stacks"))

    def is_marked(row):
        return LIT in pixels(page, "#graph-canvas", *spot(page, row, 0), 1280)

    assert not is_marked(2)
    page.press("/", *"needle", "Enter")
    assert is_marked(2) and is_marked(3)
    seen = []
    for key in "nnnnNN":
        page.press(key)
        seen.append(page.text("#status").split(", ")[1].split()[0])
    assert seen == ["5", "30", "20", "5", "20", "30"] and page.text("#unzoom") == "needle"
    page.press("Escape", "0")
    page.click("#function-rows tr:nth-child(3)")
    assert page.text("#chosen") == "d" and is_marked(2) and not is_marked(3)
    page.click("#function-rows tr")
    assert LIT in pixels(page, "#graph-canvas", spot(page, 2, 0.5)[0], spot(page, 2.5, 0)[1], 1, 19)


def test_inverted_has_the_hottest_function_of_the_table(page):
    places = Places()
    places.write(places.work, places.work, places.work, places.rest)
    show(page, fragment="#show=inverted")
    name, (own, _) = next(iter(functions(page).items()))
    assert (name, own) == ("spin", "100.00%")
    assert tip(page, 1, 0.1)[:2] == tip(page, 1, 0.9)[:2] == ["spin", "100.00%, 4 ns"]


def test_long_names_keep_their_ends_and_the_share_stays_in_sight(page):
    scope = "std::__detail::_Executor<" + "__gnu_cxx::__normal_iterator<char const*, std::string>, " * 9 + "true>::"
    names = [f"{scope}_M_handle_{what}" for what in ("repeat", "match", "alternative")]
    stacks = "".join(f"main;{name};{scope}_M_dfs {30 - at}\n" for at, name in enumerate(names))
    show(page, "--folded", saved(stacks.encode(), "stacks"))
    resize(page, 700, 700)
    spy_on_labels(page)
    page.press("2", "ArrowDown", "Enter")
    ends = {f"::{name.split('::')[-1]}" for name in names}
    assert {label[label.rindex("::"):] for label in page.value("labels") if "_M_handle" in label} == ends
    assert {text for text, _ in in_sight(page, "#callers .name")} == ends
    assert page.each("#callers .name, #status .facts", "it.scrollWidth <= it.clientWidth") == [True] * 4
    assert in_sight(page, "#status .facts")[0][0].startswith(" · 100.00%")


def test_a_frame_too_narrow_for_the_last_part_of_its_name_has_the_start_of_that(page):
    show(page, "--folded", saved(b"wide 95\nscope::last_part_of_a_long_name 5\n", "stacks"))
    spy_on_labels(page)
    page.press("ArrowUp")
    assert any(re.fullmatch("last.*…", label) for label in page.value("labels"))


def test_the_threads_of_a_build_are_listed_by_program_with_a_filter(page):
    recording = Recording()
    recording.function("work", 0xFFFF0000)
    threads = [("cc1", pid, pid) for pid in range(1001, 1900)]
    threads = [("sh", 50, 50), *threads, ("ld", 50, 50), ("ld-pool", 50, 51), ("ld-pool", 50, 52), ("make", 10, 10)]
    for time, (name, pid, tid) in enumerate(threads):
        recording.comm(name, pid, tid, SECOND + time * MS)
        recording.sample(0xFFFF0001, SECOND + time * MS + 1, pid, tid, MS, mode=IN_KERNEL)
    show(page, "-i", saved(recording))

    def entries():
        return page.each(".pick", "it.textContent")

    page.click("#thread")
    assert entries() == ["All threads100.00%", "cc1×89999.45%", "ld×30.33%", "make (10)0.11%", "sh (50)0.11%"]
    page.press(*["ArrowDown"] * 3, "ArrowRight")
    assert entries()[3:5] == ["ld-pool×20.22%", "ld (50)0.11%"]
    page.press("Enter")
    assert page.text("#total") == "3 ms cpu-clock · 3 samples"
    page.press("t", *"POOL")
    assert entries() == ["ld-pool×20.22%", "ld-pool (51)0.11%", "ld-pool (52)0.11%"]
    page.press("Escape", "t", *"1899", "Enter")
    assert (page.text("#thread"), page.text("#total")) == ("cc1 (1899)", "1 ms cpu-clock · 1 sample")


def test_a_page_that_was_cut_says_so(page):
    recording_of()
    stint("flame")
    whole = Path("flame.html").read_bytes()
    for length in len(whole) // 2, whole.index(b'<script id="timeline-part') + 80, len(whole) - 100:
        Path("flame.html").write_bytes(whole[:length])
        page.load("flame.html")
        page.wait_for("/cut short/.test(document.body.innerText) && !/Functions/.test(document.body.innerText)")


def test_a_pattern_has_flags_back_undoes_a_search_and_names_keep_their_spaces(page):
    show(page, "--folded", saved(b"main;do_PAGE_fault 1\nmain;two  spaces 3\n", "stacks"))
    page.press("/", *"/page_fault/i")
    assert page.text("#matched") == "25.00% matched"
    page.value("history.back()")
    page.wait_for("document.getElementById('search').value == ''")
    assert len(functions(page)) == 3
    for selector in "#chosen", "#function-rows .name":
        page.value(f"getSelection().selectAllChildren(document.querySelector('{selector}'))")
        assert page.value("getSelection().toString()").strip() == "two  spaces"


def luminance(parts):
    linear = [part / 3294.6 if part <= 10 else ((part / 255 + 0.055) / 1.055) ** 2.4 for part in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_every_label_has_enough_contrast_in_light_and_dark(page):
    stacks = "".join(f"{kind or 'user'}{at}{kind} 1\n" for kind in ("", "_[i]", "_[k]", "_[j]") for at in range(8))
    show(page, "--folded", saved(stacks.encode(), "stacks"))
    spy_on_labels(page)
    page.press("d", "d")
    grounds = page.value("grounds")
    assert len(grounds) >= 2 * 33
    for ink, ground in grounds:
        darker, lighter = sorted([luminance(bytes.fromhex(ink[1:])), luminance(ground[:3])])
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, (ink, ground)


def test_a_real_function_is_chosen_on_a_busy_machine(page):
    recording = Waits()
    work = recording.runtime_function(0, "work", "app.py")(1)
    recording.run(1000 * MS, address=work)
    recording.wait(1100 * MS, 90 * MS, PREEMPTED, USER_FRAMES, work)
    show(page, "-i", saved(recording.as_pipe()))
    assert list(functions(page))[0] == "[preempted]" and page.text("#chosen") == "work"
    assert re.match(r"91 ms wall", page.text("#total"))
