"""The page's timeline and its buttons for further views, in recordings whose every moment is known."""

import re
from pathlib import Path

import pytest
from render.flames import recording_of
from render.pages import functions, pixels, reported, show, spy_on_labels
from stream.test_critical import START, Simulation, Story, between
from stream.test_views import MS, PREEMPTED, leb128

from harness import PROGRAMS, run, stint
from reading import words

AXIS, ROW, LABELS = 17, 18, 170
INK, LIT = (29, 29, 27, 255), (162, 28, 175, 255)
LINE = "server --token '</script><img src=x>  two'"


def request():
    """For 100 ms: a client waits for a pipe until a server, which sleeps and then lacks a CPU, has run."""
    story = Story()
    fetch, main = (story.runtime_function(number, name, "app.py")(1) for number, name in enumerate(["fetch", "main"]))
    story.comm("client")
    story.comm("server", pid=200)
    story.own(b"stintar1", leb128(1) + leb128(200) + LINE.encode() + b"\0")
    story.at(0)
    story.counted_spans(80 * MS, 100, [(0, 80 * MS, 80 * MS, 1)])
    story.cause(START + 80 * MS, 100, ("thread", 200, 200, ""), on=("pipe", 7, ""))
    story.wait(START + 80 * MS, 80 * MS, fetch, main, weight=1)
    story.at(80 * MS)
    story.running(100, 80 * MS, 100 * MS, main)
    story.waited(200, 0, 40 * MS, "timer")
    story.waited(200, 40 * MS, 60 * MS, None, PREEMPTED)
    story.running(200, 60 * MS, 100 * MS)
    story.ended(200, 100 * MS)
    story.ended(100, 100 * MS + 1)
    return story.file()


def at(page, row, share):
    """A point in a row, at a share of the time in sight, or on its label."""
    place = page.place("#lanes-canvas")
    x = 20 if share is None else LABELS + (place["width"] - LABELS) * share
    return round(place["x"] + x), round(place["y"] + AXIS + ROW * (row + 0.5))


def tip(page, row, share=None):
    page.mouse("Moved", *at(page, row, share))
    return page.each("#tip div", "it.textContent")


def state_at(page, row, share):
    red, _, blue, _ = pixels(page, "#lanes-canvas", *at(page, row, share))[0]
    return "running" if red > blue else "blocked" if blue > red else "preempted"


def milliseconds(text):
    number, unit = text.split()[:2]
    return float(number) * {"µs": 1e-3, "ms": 1, "s": 1e3}[unit]


def test_a_wait_has_its_stack_its_object_and_an_arrow_from_its_waker(any_page):
    page = any_page
    show(page, "-i", request(), fragment="#show=timeline")
    assert [state_at(page, 0, share) for share in (0.1, 0.7, 0.9)] == ["blocked", "blocked", "running"]
    assert [state_at(page, 1, share) for share in (0.1, 0.5, 0.7)] == ["blocked", "preempted", "running"]
    assert tip(page, 1, 0.5) == ["Waiting for a CPU for 20 ms"]
    x, y = at(page, 1, 0.8)
    assert INK not in pixels(page, "#lanes-canvas", x - 3, y, 6)
    page.drag(at(page, 0, 0.3), at(page, 0, 0.3))
    assert page.text("#wait-title") == "Blocked for 80 ms"
    assert page.text("#wait-facts div").splitlines() == [
        "client (100), 0 to 80 ms", "on pipe:[7]", "woken by server (200)"]
    assert page.text("#wait-stack li").split() == ["fetch", "main"]
    assert INK in pixels(page, "#lanes-canvas", x - 3, y, 6)
    page.press("ArrowDown")
    assert page.text("#wait-title") == "Blocked for 40 ms" and "woken by timer" in page.text("#wait-facts")
    page.press("Escape")
    assert not page.text("#wait-title") and page.text("#chosen")


def test_the_critical_path_is_a_button_and_can_be_lit(any_page):
    page, file = any_page, request()
    show(page, "-i", file)
    assert page.text("#views button").splitlines() == ["Running", "Waiting", "Wall", "Critical path"]
    page.click("[value=critical]")
    assert page.text("#total").startswith("100 ms critical path")
    expected = reported("-i", file, "--view", "critical")
    assert all(functions(page)[name] == expected[name] for name in ("main", "[preempted]"))
    page.press("5")
    page.settle()
    page.click("#path")

    def is_lit(row, share):
        x, y = at(page, row, share)
        return pixels(page, "#lanes-canvas", x, y - 6) == [LIT]

    assert [[is_lit(row, share) for share in (0.2, 0.5, 0.7, 0.9)] for row in (0, 1)] == [
        [False, False, False, True], [True, True, True, False]]


def test_a_drag_narrows_the_graph_and_the_zoom_goes_under_a_millisecond(any_page):
    page, file = any_page, request()
    show(page, "-i", file, fragment="#show=timeline&wait=1")
    page.drag(at(page, 1, 0.71), at(page, 1, 0.89))
    assert page.text("#range") == "70 ms to 90 ms" and page.text("#total").startswith("40 ms wall")
    assert functions(page)["main"] == reported("-i", file, "--view", "wall", *between((70 * MS, 90 * MS)))["main"]
    page.press(*"+++++")
    assert milliseconds(page.text("#span")) == pytest.approx(18 / 32, rel=0.02)
    assert [state_at(page, 0, share) for share in (0.45, 0.55)] == ["blocked", "running"]
    page.press("1")
    assert page.text("#total").startswith("40 ms wall")


def test_command_lines_stay_text_and_are_there_only_if_asked_for(any_page):
    page, file = any_page, request()
    show(page, "-i", file, fragment="#show=timeline")
    assert [tip(page, row)[0] for row in (0, 1)] == ["client (100)", "server (200)"]
    show(page, "-i", file, "--cmdlines", fragment="#show=timeline")
    assert tip(page, 1) == [f"server (200): {LINE}"] and page.value("document.images.length") == 0
    page.press("t", *"token", "Enter")
    assert [tip(page, row)[:1] for row in (2, 1)] == [[], ["server (200)"]]


@pytest.mark.parametrize("seed", range(2))
def test_each_lane_has_the_times_of_report(page, seed):
    file = Simulation(seed).file()
    expected = {}
    for view, key in ("wall", "state"), ("critical", "cpu"):
        for period, thread, state in words("report", "-i", file, "--view", view, "--no-children", "-g", "none",
                                           "-F", f"period,pid,{key}" if view == "wall" else "period,pid,overhead"):
            state = state.replace("preempted", "waiting for a CPU") if view == "wall" else "on the critical path"
            expected[int(thread.split(":")[0]), state] = int(period) / MS
    show(page, "-i", file, fragment="#show=timeline")
    shown = {}
    for row in range(len({tid for tid, _ in expected})):
        name, *times = tip(page, row)
        tid = int(re.search(r"\((\d+)\)", name)[1])
        shown.update({(tid, text.split(" ", 2)[2]): milliseconds(text) for text in times})
    assert shown == pytest.approx(expected, abs=0.01)


def test_short_waits_fill_their_share_of_a_lane(page):
    story = Story()
    story.waits_in(100, [(0, 4 * MS, MS, 50)], "timer")
    story.running(100, 4 * MS, 8 * MS)
    show(page, "-i", story.file(), fragment="#show=timeline")
    assert tip(page, 0, 0.1)[0] == "Blocked for 1 ms, in short waits over 4 ms"
    assert tip(page, 0)[1:3] == ["7 ms running", "1 ms blocked"]


def test_a_long_wait_that_is_told_late_counts_no_running_twice(page):
    story = Story()
    story.running(100, 0, 10 * MS)
    story.waited(100, 10 * MS, 20 * MS, "timer")
    story.running(100, 3000 * MS, 3010 * MS)
    story.counted_spans(3020 * MS, 100, [(20 * MS, 3000 * MS, 2980 * MS, 1)])
    story.wait(START + 3020 * MS, 2980 * MS, 0x1200, weight=1)
    story.at(3020 * MS)
    story.counted_spans(3030 * MS, 100, [(0, 10 * MS, 1, 0)])
    story.ran(START + 3030 * MS, 1, True)
    story.at(3030 * MS)
    show(page, "-i", story.file(), fragment="#show=timeline")
    assert tip(page, 0)[1:3] == ["20 ms running", "2.99 s blocked"]


def test_unsampled_running_counts_as_no_samples(page):
    story = Story()
    story.running(100, 0, 10 * MS)
    story.running(200, 0, 90 * MS, None)
    story.ended(200, 90 * MS)
    file = story.file()
    for flags in [], ["--baseline", file]:
        show(page, "-i", file, *flags)
        assert "[unsampled running]" in page.text("#function-rows") and " wall · 10 samples" in page.text("#total")


def test_only_the_lanes_in_sight_are_drawn(page):
    story = Story()
    for tid in range(100, 1100):
        story.waited(tid, 0, tid * 1000 + MS, "timer")
    show(page, "-i", story.file(), fragment="#show=timeline")
    spy_on_labels(page)
    page.value("document.getElementById('lanes').scrollTop = 1e9")
    page.wait_for("labels.some(label => label.endsWith(' 1099'))")
    assert page.value("new Set(labels).size") < 100


def test_samples_alone_give_lanes_and_a_pipe_or_a_flag_gives_none(page):
    recording_of([("main", 1000, "app"), ("main", 1000, "helper"), ("main", 1000, "helper")])
    show(page, fragment="#show=timeline")
    assert tip(page, 0) == ["app (100)"] and "only at its samples" in page.text("#timeline-note")
    assert tip(page, 2) == ["helper (101)", "2 s running"]
    piped = {"input": Path(request()).read_bytes(), "text": False}
    for flags, options in (["--no-timeline"], {}), (["-i", "-"], piped):
        said = stint("flame", *flags, **options).stderr
        assert ("a pipe has no timeline" in str(said)) == bool(options)
        page.open("flame.html", "#show=timeline")
        assert "Timeline" not in page.text("#shows") and page.text("#total")


def test_the_heaps_views_are_buttons_in_bytes_over_its_size(any_page):
    page = any_page
    run("gcc", "-O1", "-D_GNU_SOURCE", "-pthread", "-o", "heap", PROGRAMS / "heap.c")
    stint("record", "--heap=1", "--", "./heap", "phases", "300")
    show(page)
    assert page.text("#views button").splitlines() == ["Allocated", "Peak", "Leaked"]
    for view in "allocated", "peak", "leaked":
        page.click(f"[value={view}]")
        rows = words("report", "--view", view, "--no-children", "-g", "none", "-F", "period")
        total = sum(int(row[0]) for row in rows)
        size = re.match(rf"([\d.]+) KiB(?= {view})", page.text("#total"))
        assert float(size[1]) * 1024 == pytest.approx(total, rel=0.001)
        assert functions(page)["leak_large"] == reported("--view", view)["leak_large"]
        assert view != "peak" or page.text("#heap-size") == f"The heap's size, up to {size[0]}"
