"""The page of `flame`, driven in a headless browser: its graphs, sums and address."""

import re
from pathlib import Path

from binary.test_source_views import Places
from render.flames import MS, ODD_NAMES, odd_recording, recording_of
from render.pages import colour, functions, reported, show, spot, tip
from stream.test_critical import Story
from stream.test_views import PREEMPTED, Waits

from harness import CASES, stint
from reading import saved
from synthetic import USER_FRAMES, Recording


def test_the_table_has_the_sums_of_report_and_sorts_by_any_column(page):
    recording_of()
    show(page)
    assert page.text("#total") == "1 s cpu-clock · 7 samples"
    assert functions(page) == reported()
    assert list(functions(page))[:3] == ["leaf", "plan", "rare"]
    page.click("th [value=total]")
    assert list(functions(page)) == ["main", "leaf", "parse", "plan", "recurse", "rare"]
    page.click("th [value=name]")
    page.click("th [value=name]")
    assert list(functions(page)) == sorted(reported(), reverse=True)


def test_a_function_has_its_callers_and_callees_and_recursion_counts_once(page):
    recording_of()
    show(page, fragment="#show=functions")
    page.press("ArrowDown")
    assert page.text("#chosen") == "plan" and not page.each("#graph", "1")
    assert page.rows("#callers") == [["30.00%", "parse"], ["22.00%", "main"]]
    assert page.rows("#callees") == [["37.00%", "leaf"]]
    page.click("#callees tr")
    page.click("#callers tr:last-child")
    assert page.text("#chosen") == "recurse"
    assert sorted(page.rows("#callers")) == [["14.00%", "main"], ["14.00%", "recurse"]]


def test_a_click_zooms_and_the_address_keeps_it(page):
    recording_of()
    show(page)
    assert [tip(page, 2, share)[:2] for share in (0.3, 0.7, 0.9)] == [
        ["parse", "60.00%, 600 ms"], ["plan", "22.00%, 220 ms"], ["recurse", "14.00%, 140 ms"],
    ]
    page.drag(spot(page, 2, 0.7), spot(page, 2, 0.7))
    assert tip(page, 2, 0.1)[0] == "plan" and tip(page, 3, 0.7)[:2] == ["leaf", "17.00%, 170 ms"]
    assert not tip(page, 3, 0.8)
    fragment = page.value("location.hash")
    page.value("history.back()")
    page.wait_for("document.getElementById('unzoom').hidden")
    page.open("flame.html", fragment)
    assert page.text("#unzoom") == page.text("#chosen") == "plan"


def test_the_keys_walk_both_graphs(page):
    recording_of()
    show(page)
    page.press("ArrowUp", "ArrowUp", "ArrowRight")
    assert page.text("#status").startswith("plan · 22.00%")
    page.press("Enter", "ArrowUp", "Enter", "Backspace")
    assert page.text("#unzoom") == "plan"
    page.press("2", "ArrowDown")
    assert page.text("#status").startswith("leaf · 81.00%") and not page.text("#unzoom")
    assert tip(page, 2, 0.2)[:2] == ["plan", "37.00%, 370 ms"] and tip(page, 2, 0.5)[:2] == ["parse", "30.00%, 300 ms"]
    page.press("?")
    assert "Zoom" in page.text("#help")


def test_search_gives_the_share_of_stacks_that_match(page):
    recording_of()
    show(page)
    page.press("/", *"PLAN")
    assert page.text("#matched") == "52.00% matched" and list(functions(page)) == ["plan"]
    assert colour(page, 2, 0.7) == "bg" and colour(page, 2, 0.3) != "bg"
    page.press("Escape", "/", *"/^(plan|parse)$/")
    assert page.text("#matched") == "82.00% matched"
    page.press("Escape", "/", *"/(/")
    assert page.text("#matched") == "Not a valid pattern"


def test_a_dragged_range_and_a_picked_thread_give_the_sums_of_those_filters(page):
    recording_of()
    show(page)
    strip = page.place("#strip")
    page.drag(*((strip["x"] + strip["width"] * share, strip["y"] + 10) for share in (0.6, 0.1)))
    assert page.text("#total") == "470 ms cpu-clock · 3 samples"
    assert functions(page) == reported("--time", "2,4")
    page.press("t", *"help")
    assert page.text(".pick") == "helper (101)40.00%"
    page.press("Enter")
    assert page.text("#thread") == "helper (101)"
    page.open("flame.html", page.value("location.hash"))
    assert functions(page) == reported("--time", "2,4", "--comms", "helper")
    page.click("#range")
    assert functions(page) == reported("--comms", "helper")
    page.press("r", "ArrowRight")
    assert page.text("#empty") and page.text("#range").startswith("0 to ")


def test_odd_names_stay_text_everywhere(page):
    show(page, "-i", odd_recording(), "--title", "</title></script>", fragment="#roots=true")
    names = set(ODD_NAMES.values())
    assert set(functions(page)) == names | {"main"}
    page.press("t")
    assert {text.split(" (")[0] for text in page.each("li li .pick .name", "it.textContent")} == names
    page.press("Escape")
    for row in (1, 3):
        assert {tip(page, row, (place + 0.5) / len(names))[0] for place in range(len(names))} == names
    assert page.text("#title") == "</title></script>" and page.value("document.images.length") == 0
    page.press("/", *"</script>")
    page.open("flame.html", page.value("location.hash"))
    assert page.text("#matched") == "12.50% matched" and page.text("#chosen") == "</script>"


def test_running_waiting_and_wall_are_a_key_apart(page):
    recording = Waits()
    for step in range(1, 21):
        recording.run(1000 * MS + step * MS)
    recording.wait(1090 * MS, 70 * MS, 0x1200, 0x1800)
    recording.wait(1100 * MS, 10 * MS, PREEMPTED, USER_FRAMES, 0x1100, 0x1800)
    show(page, "-i", saved(recording.as_pipe()))
    assert page.text("#total") == "100 ms wall · 20 samples"
    assert tip(page, 1, 0.5)[1:3] == ["100.00%, 100 ms", "80 ms waiting"]
    assert (colour(page, 1, 0.15), colour(page, 1, 0.15, 7), colour(page, 1, 0.25, 7)) == ("br", "rb", "br")
    assert functions(page)["[preempted]"] == ("10.00%", "10.00%")
    page.press("v")
    assert page.text("#total") == "20 ms running · 20 samples"
    page.press("v")
    assert page.text("#total") == "80 ms waiting"
    # A range in the middle of a wait has that part of it.
    page.open("flame.html", "#range=7-12")
    assert page.text("#range") == "35 ms to 60 ms" and page.text("#total").startswith("25 ms wall")


def test_the_critical_path_has_the_same_buttons_and_strip(page):
    story = Story()
    story.waited(100, 0, 80 * MS, 200)
    story.running(100, 80 * MS, 100 * MS)
    story.waited(200, 0, 70 * MS, "timer")
    story.running(200, 70 * MS, 100 * MS)
    story.ended(200, 100 * MS)
    story.ended(100, 101 * MS)
    show(page, "--view", "critical", "--time", ",5.1", "-i", story.file())
    assert page.text("#total") == "100 ms critical path · 30 samples"
    page.press("v")
    assert page.text("#total") == "30 ms running · 30 samples"
    page.open("flame.html", "#range=2-4")
    assert re.fullmatch(r"(\d+) ms to (\d+) ms", page.text("#range"))
    start, end = map(int, re.findall(r"\d+", page.text("#range")))
    assert page.text("#total").startswith(f"{end - start} ms critical path")


def test_a_range_has_exactly_its_part_of_each_wait_in_a_sum(page):
    recording = Waits()
    for step in range(0, 100, 2):
        recording.run(1000 * MS + step * MS)
    recording.spans(1099 * MS, (1007 * MS, 1033 * MS, 26 * MS), (1040 * MS, 1060 * MS, 10 * MS))
    recording.wait(1099 * MS, 36 * MS, 0x1200, 0x1800)
    show(page, "-i", saved(recording.as_pipe()))
    for slots, times, total in [("0-10", "0 to 50 ms", 31), ("1-2", "5 ms to 10 ms", 3), ("3-7", "15 ms to 35 ms", 18)]:
        page.open("flame.html", f"#view=wait&range={slots}")
        assert (page.text("#range"), page.text("#total")) == (times, f"{total} ms waiting")


def test_a_long_name_loses_its_template_arguments_before_its_end(page):
    name = "(anonymous namespace)::map<" + "pair<int, int>, " * 40 + "int>::operator<<"
    show(page, "--folded", saved(f"{name} 1".encode(), "stacks"))
    page.value("labels = []; CanvasRenderingContext2D.prototype.fillText = text => labels.push(text)")
    page.press("ArrowUp")
    assert set(page.value("labels")) == {"all", "map<…>::operator<<"} and tip(page, 1, 0.5)[0] == name


def test_waits_that_perf_summed_count_but_have_no_time(page):
    show(page, "-i", CASES / "offcpu/old-layout.data")
    assert page.text("#total") == "1.819 s wall · 12 samples"
    page.press("r", "ArrowRight")
    page.press(*["ArrowRight"] * 50, shift=True)
    assert page.text("#total") == "48 ms wall · 12 samples"


def test_kinds_of_frame_have_their_colours_in_light_and_dark(page):
    recording_of(user_root=True)
    show(page)
    for theme, paper in (("Dark", "rgb(255, 255, 255)"), ("Light", "rgb(23, 24, 27)")):
        assert page.text("#theme") == theme and page.value("getComputedStyle(document.body).backgroundColor") == paper
        assert (tip(page, 1, 0.5)[2], colour(page, 1, 0.5)[0]) == ("user, app", "r")
        assert (tip(page, 2, 0.5)[2].split(",")[0], colour(page, 2, 0.5)[0]) == ("kernel", "g")
        page.press("d")


def test_inlined_frames_are_told_apart_and_self_stays_with_the_real_function(page):
    places = Places()
    places.write(places.work, places.work, places.work, places.rest)
    show(page)
    assert functions(page) == reported()
    assert page.text("#legend") == "userinlined"
    file = Path(places.program).name
    assert tip(page, 4, 0.1)[::2] == ["spin", f"user, {file}"]
    assert tip(page, 5, 0.1)[::2] == ["outer", f"user, inlined, {file}"]


def test_each_event_is_a_view(page):
    path = CASES / "tracepoints/sched.data"
    counts = re.findall(r"# Samples: (\d+) +of event '(.*)'", stint("report", "-i", path).stdout)
    show(page, "-i", path)
    assert len(counts) > 1
    for count, event in counts:
        assert page.text("#total").endswith(f"{event} · {count} sample" + "s" * (count != "1"))
        page.press("v")


def test_a_baseline_gives_each_function_its_change(page):
    recording_of([("main parse leaf", 600, "old"), ("main plan leaf", 100, "old"), ("main gone", 100, "old")], "a.data")
    recording_of([("main parse leaf", 100, "new"), ("main plan leaf", 300, "new")])
    show(page, "--baseline", "a.data")
    assert page.text("#total") == "400 ms cpu-clock · 2 samples · was 800 ms: −400 ms (×0.50)"
    assert {row[6]: row[1] for row in page.rows("#function-rows")} == {
        "parse": "−500 ms", "main": "−400 ms", "leaf": "−300 ms", "plan": "+200 ms", "gone": "−100 ms",
    }
    page.click("[value=before]")
    assert tip(page, 2, 0.8)[::2] == ["gone", "was 100 ms: −100 ms (gone)"]
    assert tip(page, 2, 0.95)[::2] == ["plan", "was 100 ms: +200 ms (×3.00)"]
    page.click("#shares")
    assert tip(page, 2, 0.3)[2] == "was 300 ms: −200 ms (×0.33)"


def test_a_deep_stack_scrolls_and_a_long_table_grows(page):
    Path("stacks").write_text(";".join(f"f{depth}" for depth in range(3000)) + " 5\n")
    show(page, "--folded", "stacks")
    assert page.text("#total") == "5" and len(functions(page)) == 100
    page.value("document.getElementById('graph').scrollTop = 0; new Promise(done => requestAnimationFrame(done))")
    place = page.place("#graph-canvas")
    page.mouse("Moved", place["x"] + 50, place["y"] + 5)
    assert page.text("#tip div").startswith("f2999")
    page.value("document.getElementById('more').click()")
    assert page.text("#more") == "Show more (1,900 left)"


def test_no_samples_and_a_garbled_address_still_give_a_page(page):
    show(page, "-i", saved(Recording()))
    assert page.text("#empty")
    page.press("ArrowUp", "Enter", "2", "3", "v", "ArrowDown")
    recording_of()
    show(page, fragment="#show=x&view=9&range=9-2&zoom=99-1&chosen=77&sort=x&widths=before&theme=%ff")
    assert functions(page) == reported() and tip(page, 1, 0.5)[0] == "main"
