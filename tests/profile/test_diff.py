"""`diff`, against stock perf, `report`, and recordings whose changes are known."""

import os
import random
import re

import pytest

from binary.kit import build, functions, recording_of
from comparing import MS, profile
from harness import refusal, run, stint
from reading import saved, words
from stream.test_views import Waits
from synthetic import SECOND, Recording


def marked(*arguments):
    return {row[-1] for row in words("diff", *arguments) if any(word.endswith("*") for word in row)}


@pytest.fixture(scope="module")
def program(session_folder):
    names = "get", "put", "read_all", "sort", "hash"
    source = "".join(f"int {name}(int n) {{ return n * {at + 3}; }}" for at, name in enumerate(names))
    return build(session_folder / "five", source=source + "int main() {}")


def sampled(program, name, **counts):
    places = functions(program)
    recording_of(program, *(places[function][0] for function, count in counts.items() for _ in range(count)))
    os.rename("perf.data", name)
    return name


@pytest.mark.parametrize("flags", [
    "", "-c delta -p", "-c ratio -F", "-c wdiff:2,3 -F -p", "-t , -p", "-c ratio -t ,", "-o 0 -s sym", "-q",
    "-S get,put --percentage relative", "-d five", "third -o 2",
])
def test_the_table_is_perfs(perf, program, flags):
    sampled(program, "old", get=50, put=30, read_all=13, sort=7)
    sampled(program, "new", get=11, put=47, read_all=15, hash=3)
    sampled(program, "third", get=20, put=31, read_all=2, sort=9, hash=60)
    arguments = ["old", "new", *flags.split()]
    # perf 6.1 has its own name for an event that the recording does not name.
    assert stint("diff", "--no-marks", *arguments).stdout == run(perf, "diff", *arguments).stdout.replace(":HG", "")


def test_sums_are_reports(known):
    for name in ("spin", "late"):
        stint("record", "-q", "-e", "cpu-clock:u", "-F", "1000", "-g", "-o", name, "--", known, name)
    for flags in ([], ["--children"]):
        table = stint("diff", "-c", "time", "-p", "-t", "|", "-q", "-d", "known", *flags, "spin", "late").stdout
        rows = {row[-1].split()[-1]: row for row in (line.split("|") for line in table.splitlines())}
        shares = {row[-1]: row[0] for row in words("report", "-i", "spin", "-g", "none", "-d", "known")}
        for name in ("first", "second", "main") if flags else ():
            assert rows[name][0].strip() + "%" == shares[name]
        for column, name in () if flags else ((1, "spin"), (6, "late")):
            expected = words("report", "-i", name, "--no-children", "-g", "none", "-d", "known", "-F", "period,sym")
            assert {row[-1]: int(row[0]) for row in expected} == {
                name: int(row[column]) for name, row in rows.items() if int(row[column])
            }


@pytest.mark.parametrize("steady", [90, 100, 112])
def test_a_caller_that_became_three_times_cheaper_heads_the_list(steady):
    profile("old", {"main parse copy": 300, "main reply copy": 100})
    profile("new", {"main reply copy": steady, "main parse copy": 100}, start=0xFFFF8000)
    assert words("diff", "-s", "sym", "old", "new") == [["100.00%", "+0.00%", "[k]", "copy"]]
    rows = words("diff", "--children", "-s", "sym", "old", "new")
    assert rows[0] == ["75.00%", "300.00", "100.00", "-200.00*", "-66.7%", "[k]", "parse"]
    assert marked("--children", "old", "new") == {"parse", "copy", "main"}


def test_recursion_counts_once():
    profile("old", {"main walk walk walk": 10})
    assert [row[:2] for row in words("diff", "--children", "old", "old")] == [["100.00%", "10.00"]] * 2


@pytest.mark.parametrize("period", [MS, 7 * MS])
def test_noise_is_not_marked_at_any_frequency_and_a_real_change_is(period):
    draw = random.Random(period)
    names = [f"f{number}" for number in range(60)]

    def counts(period, **factors):
        means = [3000 / rank * factors.get(name, 1) * MS / period / 4 for rank, name in enumerate(names, 1)]
        return {name: sum(draw.random() < 0.02 for _ in range(round(mean * 50))) for name, mean in zip(names, means)}

    profile("old", counts(MS))
    profile("same", counts(period), period)
    profile("new", counts(period, f2=3), period)
    for method in ("delta", "ratio", "time", "wdiff:1,1"):
        assert marked("-c", method, "old", "same") == set()
        assert "f2" in marked("-c", method, "old", "new")
    assert marked("-c", "time", "old", "new") == {"f2"}


@pytest.mark.parametrize("new, limit, status", [
    ({"a": 1000, "b": 1000}, 0, 0),
    ({"a": 1030, "b": 990}, 0, 0),  # noise
    ({"a": 300, "b": 1000}, 5, 0),  # b's share rose, and nothing got slower
    ({"a": 1400, "b": 1000}, 19, 3),
    ({"a": 1400, "b": 1000}, 21, 0),
    ({"a": 1400, "b": 600}, 19, 3),
    ({"a": 1000, "b": 1000, "c": 200}, 9, 3),
    ({"a": 1250, "b": 1250}, "20%", 3),  # only the total
    ({"a": 6000, "b": 1000}, 240, 3),
])
def test_fail_above_judges_real_growth_against_the_baselines_total(new, limit, status):
    result = stint("diff", "--fail-above", limit, profile("old", {"a": 1000, "b": 1000}), profile("new", new),
                   status=status)
    assert ("above --fail-above" in result.stderr) == bool(status) and "[k] a" in result.stdout


@pytest.mark.parametrize("view", [[], ["--view", "wait"], ["--view", "wall"]])
@pytest.mark.parametrize("old, new, status", [(100, 1000, 3), (2, 4, 0)])
def test_a_wait_is_judged_by_its_length_though_it_is_one_sample(view, old, new, status):
    for name, length in ("old", old), ("new", new):
        recording = Waits()
        recording.run(SECOND)
        recording.wait(3 * SECOND, length * MS, 0x1200)
        saved(recording.as_pipe(), name)
    stint("diff", "--fail-above", "5", *view, "old", "new", status=status)


def test_a_rebuild_matches_though_its_file_and_clones_are_renamed():
    source = 'int a(int n) { return n + 1; } int b(int) __asm__("b.isra.%d"); int b(int n) { return n * 9; }'
    old = build("app-1", source=source % 0 + "int main() {}")
    new = build("app-2", "-O0", source="int main() {}" + source % 7)
    other = build("other", source="int c(int n) { return n; } int main() {}")
    sampled(old, "old", **{"a": 3, "b.isra.0": 1})
    sampled(new, "new", **{"a": 1, "b.isra.7": 4})
    assert words("diff", "old", "new") == [
        ["75.00%", "-55.00%", "app-1", "[.]", "a"], ["25.00%", "+55.00%", "app-1", "[.]", "b.isra.0"],
    ]
    assert "app-2 is compared with app-1" in stint("diff", "old", "new").stderr
    assert "other" in stint("diff", "old", sampled(other, "third", c=1, main=1)).stdout


def test_python_files_are_not_taken_for_each_other_by_the_names_that_all_have():
    for name in "old", "new":
        recording = Recording()
        recording.sample(recording.runtime_function(0, "<module>", f"{name}.py")(1), 1)
        saved(recording.as_file(), name)
    result = stint("diff", "old", "new")
    assert "old.py" in result.stdout and "new.py" in result.stdout and "compared with" not in result.stderr


def test_odd_names_stay_one_cell():
    names = (b"</script>", b"a;b", b"new\nline", b"\x1b[31m", b"half\xc3")
    profile("old", {(name,): 1 for name in names})
    rows = stint("diff", "-q", "-t", ";", "-s", "sym", "old", "old", text=False).stdout.splitlines()
    cells = {row.split(b";")[2][4:] for row in rows}
    assert cells == {b"</script>", b"a.b", rb"new\x0aline", rb"\x1b[31m", b"half\xc3"}


def test_the_default_files_and_a_span_for_each():
    profile("perf.data.old", {"a": 4})
    profile("perf.data", {"a": 2, "b": 2})
    assert words("diff", "-s", "sym") == [["100.00%", "-50.00%", "[k]", "a"], ["+50.00%", "[k]", "b"]]
    assert words("diff", "-s", "sym", "--time", ":,1.000000004") == [["100.00%", "+0.00%", "[k]", "a"]]


@pytest.mark.parametrize("arguments, cause", [
    ("old faults", "faults has no samples of cpu-clock"),
    ("old empty", "empty has no samples"),
    ("old missing", "missing"),
    ("-c wdiff old old", "two whole weights"),
    ("-c mean old old", "not delta"),
    ("-o 2 old old", "only recordings 0 to 1"),
    ("-s time old old", "cannot be compared by time"),
    ("--fail-above -1 old old", "not a percentage"),
    ("--fail-above 1 -S typo old old", "no sample is left"),
    ("--stream old old", "--stream"),
])
def test_what_cannot_be_compared_is_refused(arguments, cause):
    profile("old", {"a": 1})
    profile("faults", {"a": 1}, event=(1, 2))
    profile("empty", {})
    assert re.search(cause, refusal("diff", *arguments.split()))
