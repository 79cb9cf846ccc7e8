"""The page's source, against `annotate`, and which files it may quote."""

import base64
import os
import re
import shutil
import zlib
from pathlib import Path

import pytest
from binary.kit import BASE, Recording as Mapped, functions as offsets_in
from binary.sourcekit import INLINED, compile_inlined, line_of, listing, record_rising
from binary.test_source_views import Places
from render.pages import show

from harness import PROGRAMS, refusal, run, stint
from reading import saved
from synthetic import CALLCHAIN, PLAIN, USER_FRAMES, Recording

SECRET = "the password is swordfish"


def source_part():
    """As text, or nothing."""
    found = re.search(r'<script id="source-part"[^>]*>(.*?)<', Path("flame.html").read_text())
    return zlib.decompress(base64.b64decode(found[1] + "==")).decode() if found else ""


def choose(page, name):
    page.press("/", *f"/^{name}$/", "Enter", "4")
    page.settle()
    assert page.text("#chosen") == name


def lines(page):
    """Self, Total, the place and the text of each line."""
    return [row for row in page.rows("#source-rows") if len(row) == 4]


def script_recording(*sampled):
    """Each is a file and the line of a sample. All are called from the first line of the first."""
    recording = Recording(PLAIN | CALLCHAIN)
    main = recording.runtime_function(0, "main", sampled[0][0])
    places = {file: recording.runtime_function(number, "hot", file) for number, file in enumerate(dict(sampled), 1)}
    for time, (file, line) in enumerate(sampled, 1):
        recording.sample(places[file](line), time, chain=[USER_FRAMES, places[file](line), main(1)])
    return saved(recording.as_file())


def test_lines_have_the_shares_of_annotate_also_where_they_were_inlined(any_page):
    record_rising(compile_inlined(), "spin")
    hot = stint("annotate", "-l", "spin").stdout.split("\n\n")[0]
    expected = {line: f"{share}%" for share, line in re.findall(r"([\d.]+) +at \w+ +inlined\.c:(\d+)", hot)}
    show(any_page, "--source-dir", PROGRAMS)
    choose(any_page, "spin")
    assert len(expected) > 2 and {place: own for own, _, place, _ in lines(any_page) if own} == expected
    text = INLINED.read_text().expandtabs().splitlines()
    assert all(shown == text[int(place) - 1] for *_, place, shown in lines(any_page))
    assert f"inner (inlined) {INLINED}" in any_page.text(".passage") and any_page.text("#quotes")
    assert "main calls" not in source_part()


def test_a_caller_and_an_inlined_function_have_their_lines(page):
    places = Places()
    places.write(places.work, places.work, places.work, places.rest)
    for name, comment, shares in ("main", "main calls", ["", "100.00%"]), ("inner", "inner works", ["100.00%"] * 2), (
            "spin", "spin calls", ["", "75.00%"]):
        show(page, "--source-dir", PROGRAMS)
        choose(page, name)
        assert [*shares, line_of(comment).split(":")[1]] in [row[:3] for row in lines(page)]


def test_without_source_instructions_have_the_shares_of_annotate(any_page):
    record_rising(compile_inlined("-g0"), "spin")
    show(any_page)
    any_page.click("#to-source")
    any_page.settle()
    assert [(own, int(place, 16), text) for own, _, place, text in lines(any_page)] == [
        (f"{share:.2f}%", address, text) for share, address, _, text in listing("spin")]
    assert not any_page.text("#quotes")


def test_what_has_no_line_is_shown_so_that_the_shares_add_up(page):
    script_recording(("App.java", 0), ("App.java", 0), ("App.java", 0), ("App.java", 7))
    show(page)
    choose(page, "hot")
    assert lines(page) == [["75.00%", "75.00%", "", "(code without a line)"], ["25.00%", "25.00%", "7", ""]]


def test_lines_are_not_shown_for_a_part_of_a_function(page):
    recording = Recording(PLAIN | CALLCHAIN)
    shared, own = (recording.runtime_function(at, name, "app.py") for at, name in enumerate(["shared", "own"]))
    for pid in 1, 2:
        recording.comm(f"app{pid}", pid, pid)
    for time, (address, pid) in enumerate([(shared(1), 1), (shared(2), 2), (shared(2), 2), (own(5), 1)], 1):
        recording.sample(address, time, pid, pid, chain=[USER_FRAMES, address])
    show(page, "-i", saved(recording.as_file()), fragment="#thread=1/app1")
    choose(page, "own")
    assert lines(page) == [["100.00%", "100.00%", "5", ""]] and not page.text("#widen")
    page.press("Escape")
    choose(page, "shared")
    assert not lines(page) and re.search("all 3 .* chosen 1", page.text("#source-note"))
    page.click("#widen")
    assert [row[0] for row in lines(page)] == ["33.33%", "66.67%"] and page.text("#thread") == "All threads"


def test_source_stays_text_and_only_the_neighbours_of_sampled_lines_are_there(any_page):
    odd = "</script><img src=x>  &amp; <!-- größe"
    text = [f"line {number}" for number in range(1, 41)]
    text[19], text[20] = odd, "\x1b[31m\tred"
    file = Path(saved("\r\n".join(text).encode() + b"\xff", "<b>.py")).resolve()
    script_recording((file, 20), (file, 20), (file, 20), (file, 40))
    show(any_page, "--source-dir", ".")
    choose(any_page, "hot")
    shown = {int(place): (own, code) for own, _, place, code in lines(any_page)}
    assert list(shown) == [*range(17, 24), *range(37, 41)] and "line 30" not in source_part()
    assert [shown[line] for line in (20, 21, 40)] == [
        ("75.00%", odd), ("", "\\x1b[31m   red"), ("25.00%", "line 40\\xff")]
    assert any_page.text(".passage").startswith(str(file)) and any_page.value("document.images.length") == 0


def test_a_recording_from_elsewhere_gets_lines_but_no_private_text(page):
    os.mkdir("project")
    os.mkdir("project-private")
    for name in "settings.py", "project-private/key.py":
        Path(name).write_text(SECRET)
    Path("project/app.py").write_text("print('hello')")
    os.symlink("../settings.py", "project/link.py")
    here = os.getcwd()
    names = ["settings.py", "project-private/key.py", "project/link.py", "project/../settings.py", "project/app.py"]
    paths = [*names, *(f"{here}/{name}" for name in names), f"/usr/include/../..{here}/settings.py"]
    script_recording(*((path, 1) for path in paths), ("/usr/include/stdio.h", 1))
    show(page)
    assert SECRET not in source_part() and "hello" not in source_part()
    assert Path("/usr/include/stdio.h").read_text().splitlines()[0] in source_part()
    choose(page, "main")
    assert lines(page) == [["", "100.00%", "1", ""]] and "--source-dir" in page.text(".passage")
    for flags in ["--source-dir", "project"], ["--prefix", "project"]:
        stint("flame", *flags)
        assert SECRET not in source_part() and "hello" in source_part()
    assert "cannot enter absent" in refusal("flame", "--source-dir", "absent")


def test_a_recording_that_does_not_know_a_binarys_build_gets_none_of_its_code():
    program = compile_inlined("-g0")
    start, _ = offsets_in(program)["spin"]
    Mapped().map(program, status=program.stat()).sample(BASE + start).write()
    stint("flame")
    assert '"instructions":[]' in source_part()
    stint("flame", "--source-dir", ".")
    assert '"instructions":[["' in source_part()


def test_ones_own_recording_has_its_source_until_it_is_copied():
    Path("probe").touch()
    try:
        os.setxattr("probe", "user.probe", b"")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    saved(f"{SECRET}\n".encode() * 9, "key")
    os.chmod("key", 0o600)
    Path("spin.c").write_text(
        "#include <time.h>\nvolatile long sink;\nvoid other(void);\n"
        "int main(void) { while (clock() < 200000) { for (int i = 0; i < 99999; i++) sink++; other(); } }\n"
        '#line 1 "key"\nvoid other(void) { for (int i = 0; i < 99999; i++) sink++; }\n')
    os.chmod("spin.c", 0o600)
    run("gcc", "-g", "-o", "spin", "spin.c")
    stint("record", "-e", "cpu-clock:u", "--", "./spin")
    os.rename("perf.data", "moved.data")
    assert "--no-source" in stint("flame", "-i", "moved.data").stderr
    assert "while (clock()" in source_part() and "/key" in source_part() and SECRET not in source_part()
    stint("flame", "-i", "moved.data", "--no-source")
    assert not source_part()
    shutil.copy2("moved.data", "copy.data")
    assert os.listxattr("copy.data")
    stint("flame", "-i", "copy.data")
    assert "spin.c" in source_part() and "while (clock()" not in source_part()
