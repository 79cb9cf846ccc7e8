"""`flame` without a browser: the picture, folded stacks as input, and refusals."""

import random
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from render.flames import CALLS, ODD_NAMES, odd_recording, recording_of

from harness import CASES, STINT, refusal, run, stint
from reading import saved
from synthetic import Recording

SVG = "{http://www.w3.org/2000/svg}"
FOLDED = "main;parse;read_[k] 30\nmain;parse 10\nmain;größe of it_[i] 60\n"


def boxes(*flags, **options):
    """Each frame of a picture: its name, what its tip says after that, and its rectangles."""
    picture = ElementTree.fromstring(stint("flame", "--svg", "-o", "-", *flags, **options).stdout)
    assert {node.tag for node in picture.iter()} <= {SVG + tag for tag in ("svg", "g", "title", "rect", "text")}
    return [
        (*group.find(SVG + "title").text.rsplit(": ", 1), [rect.attrib for rect in group.findall(SVG + "rect")])
        for group in picture.iter(SVG + "g")
    ]


def tips(*flags, **options):
    return sorted((name, tip) for name, tip, _ in boxes(*flags, **options))


def hue(rectangle):
    return int(re.match(r"hsl\((\d+)", rectangle["fill"])[1])


def test_the_picture_has_a_frame_for_each_path_and_each_stands_on_its_caller():
    recording_of()
    expected = Counter()
    for stack, milliseconds, thread in CALLS:
        path = ("all", thread, *stack.split())
        expected.update({path[:depth + 1]: milliseconds for depth in range(len(path))})
    drawn = {}
    for name, tip, (place,) in sorted(boxes(), key=lambda box: -float(box[2][0]["y"])):
        x, y, width = (float(place[key]) for key in ("x", "y", "width"))
        callers = [path for path, (left, top, wide, _) in drawn.items() if top == y + 16 and left <= x < left + wide]
        drawn[(*(callers[0] if callers else ()), name)] = (x, y, width, tip)
    assert set(drawn) == set(expected)
    for path, (_, _, width, tip) in drawn.items():
        assert tip.startswith(f"{expected[path] / 10:.2f}%") and abs(width - 1.18 * expected[path]) < 1.1


@pytest.mark.parametrize("flags", [
    "", "--comms helper", "--tid 100", "--symbols plan,rare", "--time 2,4", "--time 50%/2", "--max-stack 1",
    "--dsos nowhere",
])
def test_the_total_is_that_of_report_under_each_filter(flags):
    recording_of()
    rows = stint("report", "-q", "-g", "none", "--no-children", "-F", "period,sym", *flags.split()).stdout
    total = sum(map(int, re.findall(r"^ *(\d+)", rows, re.M)))
    shown = dict(tips(*flags.split())).get("all", "0 ms").split()
    assert float(shown[-2]) * {"s": 1e9, "ms": 1e6}[shown[-1]] == total


@pytest.mark.parametrize("view, tip", [
    ("cpu", "48.000 ms"), ("wait", "1.766 s, waiting 1.766 s"), ("wall", "1.814 s, waiting 1.766 s"),
])
def test_a_picture_has_the_time_of_its_view(view, tip):
    drawn = boxes("-i", CASES / "offcpu/new-layout.data", "--view", view)
    assert ("all", f"100.00%, {tip}") in [box[:2] for box in drawn]
    assert any(190 < hue(place) < 250 for *_, places in drawn for place in places) == (view != "cpu")


def test_odd_names_stay_text_in_the_picture():
    names = Counter(name for name, _ in tips("-i", odd_recording(), "--title", "</text>\x1b\uffff"))
    assert names == {"all": 1, "main": len(ODD_NAMES), **{name: 2 for name in ODD_NAMES.values()}}


def test_a_baseline_colours_by_the_change_in_time():
    recording_of([("main parse leaf", 300, "old"), ("main plan leaf", 100, "old"), ("main same", 50, "old")], "a.data")
    recording_of([("main parse leaf", 100, "new"), ("main plan leaf", 200, "new"), ("main same", 50, "new")])
    drawn = {name: (tip, place["fill"]) for name, tip, (place,) in boxes("--baseline", "a.data")}
    assert drawn["parse"][0] == "28.57%, 100.000 ms, was 300.000 ms" and drawn["parse"][1].startswith("hsl(214,")
    assert drawn["plan"][0] == "57.14%, 200.000 ms, was 100.000 ms" and drawn["plan"][1].startswith("hsl(4,")
    assert ",0%," in drawn["same"][1]


def test_a_baseline_must_count_the_same_thing():
    recording_of()
    recording_of(name="faults.data", event=(1, 2))
    assert "page-faults" in refusal("flame", "--baseline", "faults.data")
    assert not Path("flame.html").exists()


def test_exported_stacks_draw_what_their_recording_does():
    recording_of()
    shares = [[(name, tip.split(",")[0]) for name, tip in drawn] for drawn in (
        tips(), tips("--folded", "-", input=stint("export", "--format", "folded").stdout),
    )]
    assert shares[0] == shares[1]


@pytest.mark.parametrize("text", [
    FOLDED, FOLDED.rstrip(), FOLDED.replace("\n", "\r\n"), FOLDED.replace("\n", "\r"), "\ufeff" + FOLDED,
    "# a comment\n\n" + FOLDED.replace("\n", "  \n\n"), re.sub(r" (\d)", r"\t\1", FOLDED), FOLDED.replace(";", "; "),
    FOLDED.replace("main;parse 10", "main;parse 4\nmain;parse 6"),
])
def test_folded_stacks_are_read_however_they_were_saved(text):
    Path("stacks").write_bytes(text.encode())
    assert tips("--folded", "stacks") == [
        ("all", "100.00%, 100"), ("größe of it (inlined)", "60.00%, 60"), ("main", "100.00%, 100"),
        ("parse", "40.00%, 40"), ("read", "30.00%, 30"),
    ]


@pytest.mark.parametrize("text", ["a;b 10 20\n", "a;b 0 20\r\na;c 5 0\r\n", "a;b\t10\t20\n", "# note\na;b  1.5  20\n",
                                  "a;b 1 2\na;c 3 4\na;d 5\n", "a;b 1\na;c 2\na;d 3\na;b 4 5\n"])
def test_folded_lines_with_two_counts_are_refused(text):
    assert "two counts" in refusal("flame", "--folded", "-", input=text)


@pytest.mark.parametrize("text", ["a;step 10 20\na 5\n", "a;step 10\t20\na;step 11\t5\n"])
def test_a_name_in_folded_stacks_may_end_in_a_number(text):
    assert dict(tips("--folded", "-", input=text))["step 10"] == "80.00%, 20"


def test_a_line_that_may_have_two_counts_is_not_read_in_silence():
    assert "line 2 ends in two numbers" in stint("flame", "--folded", "-", input="a 5\na;step 10 20\n").stderr


def test_folded_lines_may_cross_the_ends_of_reads():
    weights = [random.Random(line).randrange(1000) for line in range(30000)]
    text = "".join(f"{'a' * (weight % 90)};b {weight}\r\n" for weight in weights)
    assert dict(tips("--folded", "-", input=text))["all"] == f"100.00%, {sum(weights)}"
    assert "line 30001 " in refusal("flame", "--folded", "-", input=text + "oops")


@pytest.mark.parametrize("contents, cause", [
    (b"a;b 1\na;b\n", "line 2 does not end in a weight"), (b"a;b 1.5\n", "'1.5'"), (b"a;b -1\n", "'-1'"),
    (b"12\n", "line 1"), (b"\n", "no stacks"), (b"a 18446744073709551615\nb 1\n", "64 bits"),
    ("a 1\n".encode("utf-16"), "UTF-8"), (Recording().as_file(), "with -i"),
])
def test_bad_folded_stacks_are_refused_with_the_cause(contents, cause):
    assert cause in refusal("flame", "--folded", saved(contents, "stacks"))


@pytest.mark.parametrize("flags, cause", [
    ("-o perf.data", "would change the input"), ("-o other.data", "would be lost"), ("-o flame.png", ".svg"),
    ("-o nowhere/flame.html", "cannot create"), ("-o /dev/full", "No space"), ("--event cycles", "It has cpu-clock"),
    ("--view wait", "no waits"), ("--folded stacks --comms app", "cannot be used with --folded"),
    ("--folded stacks -o stacks", "would change the input"), ("-i - --baseline -", "both"),
    ("-i absent.data", "absent.data"), ("--folded /dev/zero", "not plain text"), ("-o flame.html.gz", ".svg"),
])
def test_a_mistake_is_named_and_loses_nothing(flags, cause):
    kept = [recording_of(), recording_of(name="other.data")]
    kept += [Path(saved(b"a 1\n", name)) for name in ("stacks", "flame.html")]
    before = [path.read_bytes() for path in kept]
    assert cause in refusal("flame", *flags.split())
    assert [path.read_bytes() for path in kept] == before


def test_standard_input_is_not_written_over():
    with open(saved(b"a 1\n", "stacks")) as stacks:
        result = stint("flame", "--folded", "-", "-o", "stacks", stdin=stacks, status=2)
    assert "would change the input" in result.stderr
    assert Path("stacks").read_text() == "a 1\n"


@pytest.mark.parametrize("dashes", [[], ["--"]])
def test_the_heading_is_the_recorded_command(dashes):
    command = ["awk", "BEGIN { for (i = 0; i != 1000000; i++); }"]
    stint("record", "-e", "cpu-clock", "-o", "awk", *dashes, *command)
    for flags, heading in [([], "awk"), (["--cmdlines"], " ".join(command))]:
        picture = ElementTree.fromstring(stint("flame", "-i", "awk", *flags, "--svg", "-o", "-").stdout)
        assert next(picture.iter(SVG + "text")).text == heading


@pytest.mark.parallel
@pytest.mark.parametrize("name", ["flame.html", "flame.svg"])
def test_the_result_is_the_same_at_any_number_of_workers(name):
    chance = random.Random(1)
    recording_of([([f"f{chance.randrange(9)}" for _ in range(4)], 1, f"t{step % 3}") for step in range(5000)])
    results = set()
    for workers in (1, 4):
        assert f"wrote {name}" in stint("flame", "-o", name, "--workers", workers).stderr
        results.add(Path(name).read_bytes())
    assert len(results) == 1


@pytest.mark.parametrize("command", ["flame -o", "export --format jsonl -o", "data convert -f --to-json"])
def test_a_write_that_fails_keeps_the_older_result(command):
    Path("result").write_text("older")
    line = f"trap '' XFSZ; ulimit -f 0; exec '{STINT}' {command} result -i '{CASES}/abi/plain.data'"
    assert "too large" in run("sh", "-c", line, status=1).stderr
    assert [path.read_text() for path in Path().iterdir()] == ["older"]
