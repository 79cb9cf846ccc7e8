"""`diff --json` and `--markdown`, on recordings whose changes are known."""

import json
from xml.etree import ElementTree

import pytest

from comparing import MS, profile
from harness import need, refusal, run, stint

ODD_NAMES = ["operator|", "a`b``c", "`x`", "**bold**", "<img src=x>", "[link](http://x)", "@user",
             "two  spaces", "&amp;"]


@pytest.fixture
def pair():
    return (profile("old.data", {"main parse": 300, "main reply": 600, "main gone": 100}),
            profile("new.data", {"main parse": 600, "main reply": 610, "main fresh": 40}))


def rendered(markdown):
    html = run(need("cmark-gfm"), "-e", "table", "-e", "autolink", "--unsafe", input=markdown).stdout
    return ElementTree.fromstring(f"<body>{html}</body>")


def cells(page):
    return [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]


def test_json_has_the_totals_and_marks(pair):
    result = json.loads(stint("diff", "--json", "-c", "time", "-s", "sym", *pair).stdout)
    assert result["recordings"] == ["old.data", "new.data"] and result["gate"] is None
    event, = result["events"]
    assert event["unit"] == "ns"
    assert event["totals"] == [{"samples": 1000, "period": 1000 * MS, "share": 100},
                               {"samples": 1250, "period": 1250 * MS, "share": 100, "change": 250 * MS, "marked": True}]
    assert event["rows"][0] == {
        "keys": {"symbol": "parse", "mode": "k"},
        "figures": [{"samples": 300, "period": 300 * MS, "share": 30},
                    {"samples": 600, "period": 600 * MS, "share": 48, "change": 300 * MS, "marked": True}]}
    assert {row["keys"]["symbol"]: row["figures"][1]["marked"] for row in event["rows"]} == {
        "parse": True, "gone": True, "fresh": True, "reply": False}


def test_a_ratio_to_nothing_is_null(pair):
    event, = json.loads(stint("diff", "--json", "-c", "ratio", *pair).stdout)["events"]
    changes = {row["keys"]["symbol"]: row["figures"][1]["change"] for row in event["rows"]}
    assert changes == {"parse": 2, "reply": pytest.approx(610 / 600), "gone": 0, "fresh": None}


def test_both_forms_have_the_verdict(pair):
    result = stint("diff", "--json", "--fail-above", "5", *pair, status=3)
    gate = json.loads(result.stdout)["gate"]
    assert gate["verdict"] == "fails" and "parse" in gate["reason"] and gate["reason"] in result.stderr
    assert "**Gate: passes.**" in stint("diff", "--markdown", "--fail-above", "50", *pair).stdout


def test_markdown_is_a_table_with_real_changes_in_bold(pair):
    page = rendered(stint("diff", "--markdown", "-c", "time", "-s", "sym", *pair).stdout)
    assert cells(page)[:2] == [["Baseline", "Base ms", "New ms", "Change ms", "Growth", "Symbol"],
                               ["30.00%", "300.00", "600.00", "+300.00", "+100.0%", "parse (kernel)"]]
    assert [bold.text for bold in page.iter("strong")] == ["+300.00", "-100.00", "+40.00"]
    assert "Total: 1000.00 ms -> 1250.00 ms (+25.0%*)" in "".join(page.itertext())


def test_markdown_keeps_every_marked_row_and_counts_the_rest():
    quiet = {f"quiet{number}": 1000 for number in range(30)}
    old = profile("old.data", quiet)
    new = profile("new.data", {**{name: 1070 for name in quiet}, "fresh": 40})
    markdown = stint("diff", "--markdown", "-c", "time", "-s", "sym", old, new).stdout
    assert len(cells(rendered(markdown))) == 22 and "fresh" in markdown and "And 10 more rows." in markdown


def test_names_stay_text():
    old = profile("old.data", {(name,): 5 for name in [*ODD_NAMES, "a\\|b", "bell\a"]})
    page = rendered(stint("diff", "--markdown", "-s", "sym", old, old).stdout)
    assert {row[-1].removesuffix(" (kernel)") for row in cells(page)[1:]} == {*ODD_NAMES, "a\\x5c|b", "bell\\x07"}
    assert {node.tag for node in page.iter()} == {"body", "p", "code", "table", "thead", "tbody", "tr", "th", "td"}
    event, = json.loads(stint("diff", "--json", "-s", "sym", old, old).stdout)["events"]
    assert {row["keys"]["symbol"] for row in event["rows"]} > set(ODD_NAMES)


def test_two_forms_at_once_are_refused(pair):
    assert "only one of" in refusal("diff", "--json", "--markdown", *pair)
    assert "only one of" in refusal("diff", "--json", "-t,", *pair)
