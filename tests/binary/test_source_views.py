"""How report and script show inlined frames and lines, on samples at known places of a known program."""

import re

import pytest
from binary.sourcekit import INLINED, compile_inlined, instructions, line_of, llvm_frames, mapped, samples_in

from harness import need, refusal, run, stint

WHOLE = [
    ("inner", line_of("inner works"), True),
    ("outer", line_of("outer calls"), True),
    ("spin", line_of("spin calls"), False),
    ("via", line_of("via calls"), True),
    ("mid", line_of("mid calls"), False),
    ("main", line_of("main calls"), False),
]
NAMES = [name + " (inlined)" * inlined for name, _, inlined in WHOLE]


class Places:
    """Addresses in the program: `work` is in inner(), `rest` in spin() itself, and `callers` are return addresses."""

    def __init__(self, *flags):
        self.program = compile_inlined(*flags)
        code = instructions(self.program)
        self.recording, shift = mapped(self.program)
        in_spin = [address for address, function, _ in code if function == "spin"]
        known = list(zip(in_spin, llvm_frames(self.program, in_spin)))
        self.works = [shift + address for address, (names, _) in known if names == ["inner", "outer"]]
        self.work, self.rest = self.works[0], shift + in_spin[-1]
        self.callers = [
            shift + after[0]
            for callee in ("<spin>", "<mid>")
            for before, after in zip(code, code[1:])
            if re.match("call|bl", before[2]) and callee in before[2]
        ]

    def write(self, *leaves):
        for leaf in leaves:
            self.recording.chain(leaf, *self.callers)
        self.recording.write()


@pytest.fixture
def places():
    return Places()


@pytest.fixture
def three_to_one(places):
    places.write(places.work, places.work, places.work, places.rest)
    return places


def report(*flags):
    return [" ".join(line.split()) for line in stint("report", "-q", *flags).stdout.splitlines() if line.strip(" |")]


def script_frames(*flags):
    return samples_in(stint("script", "-F", "ip,sym,srcline", *flags).stdout)


def test_a_caller_is_looked_up_in_its_call(three_to_one):
    assert script_frames()[0] == WHOLE


def test_one_address_has_other_frames_as_a_sample_than_as_a_return_address(places):
    places.recording.chain(places.work, *places.callers).chain(*places.callers).write()
    assert [[name for name, _, _ in sample[-3:]] for sample in script_frames()] == [
        ["via", "mid", "main"],
        ["after", "mid", "main"],
    ]
    rows = report("-s", "sym", "-g", "none")
    assert {"50.00% 0.00% [.] via (inlined)", "50.00% 0.00% [.] after (inlined)"} <= set(rows)


def test_no_inline_leaves_real_functions_with_their_innermost_lines(three_to_one):
    lines = [line_of(comment) for comment in ("inner works", "via calls", "main calls")]
    assert script_frames("--no-inline")[0] == list(zip(["spin", "mid", "main"], lines, [False] * 3))
    assert "inlined" not in stint("report", "--no-inline").stdout


@pytest.mark.parametrize("command", ["script", "report"])
def test_no_inline_opens_no_debug_information(three_to_one, command):
    assert "debug information of" in stint(command, "-v").stderr
    assert "debug information of" not in stint(command, "-v", "--no-inline").stderr


def test_max_stack_counts_real_frames(three_to_one):
    assert script_frames("--max-stack", "1")[0] == WHOLE[:3]


def test_full_paths_are_absolute(three_to_one):
    assert script_frames("--full-source-path")[0] == [(a, f"{INLINED.parent}/{b}", c) for a, b, c in WHOLE]
    assert report("-s", "srcfile", "-g", "none", "--no-children", "--full-source-path") == [f"100.00% {INLINED}"]


def test_a_line_needs_an_address(three_to_one):
    assert "Add the field ip" in refusal("script", "-F", "time,srcline")


def test_self_stays_with_the_real_function(three_to_one):
    assert sorted(report("-s", "sym", "-g", "none")) == [
        "100.00% 0.00% [.] main",
        "100.00% 0.00% [.] mid",
        "100.00% 0.00% [.] via (inlined)",
        "100.00% 100.00% [.] spin",
        "75.00% 0.00% [.] inner (inlined)",
        "75.00% 0.00% [.] outer (inlined)",
    ]


@pytest.mark.parametrize("key", ["sym", "symoff", "srcline", "srcfile", "dso"])
def test_recursion_through_an_inlined_function_counts_once(places, key):
    places.recording.chain(places.work, *[places.callers[0]] * 3).write()
    assert {row.split()[0] for row in report("-s", key, "-g", "none")} == {"100.00%"}


def test_trees_have_the_inlined_frames(three_to_one):
    assert report("--no-children", "-s", "dso", "-g", "folded") == [
        "100.00% program",
        "75.00% " + ";".join(NAMES),
        "25.00% " + ";".join(NAMES[2:]),
    ]


def test_a_tree_under_its_function_keeps_its_innermost_inlined_frame(places):
    places.write(places.work)
    assert report("--no-children", "-s", "sym") == ["100.00% [.] spin", "---" + NAMES[0], *NAMES[1:]]


@pytest.mark.parametrize("key, shares", [("srcline", ["100.00%"]), ("address", ["50.00%", "50.00%"])])
def test_trees_tell_lines_or_addresses_apart(places, key, shares):
    places.write(*places.works[:2])
    chain = ";".join(f"{name} {line}" + " (inlined)" * inlined for name, line, inlined in WHOLE)
    assert report("--no-children", "-g", f"folded,{key}")[1:] == [f"{share} {chain}" for share in shares]


def test_rows_by_line_have_the_innermost_line(places):
    places.write(*places.works[:2])
    assert report("--no-children", "-g", "none", "-s", "srcline,sym") == [f"100.00% {WHOLE[0][1]} [.] spin"]


def test_without_debug_information_a_place_stands_for_its_line(three_to_one):
    run("strip", "--strip-debug", three_to_one.program)
    offset = int(re.search(r"spin\+0x(\w+)", stint("script").stdout)[1], 16)
    assert report("--no-children", "-g", "none", "-s", "srcline")[0] == f"75.00% spin+{offset}"
    assert re.fullmatch(r"program\[\w+\]", script_frames()[0][0][1])


@pytest.mark.parametrize(
    "arguments",
    [
        "script",
        "script -F ip",
        "script -F +srcline",
        "script -G -F +srcline",
        "report -q --no-children -g srcline",
        "report -q --no-children -g address",
        "report -q --no-children -g none -s srcline,srcfile,sym",
        "report -q -s dso,sym",
    ],
)
def test_the_text_is_that_of_perf_where_it_has_no_fault(places, arguments):
    for leaf in (places.work, places.work, places.work, places.works[1]):
        places.recording.chain(leaf)
    places.recording.write()
    # A leaf alone is a chain that is cut, unless the kernel was asked for no more: exclude_callchain_user.
    with open("perf.data", "r+b") as file:
        file.seek(104 + 42)
        file.write(bytes([1 << 2 | 1 << 6]))
    theirs = run(need("perf7"), *arguments.split(), *["--stdio"] * arguments.startswith("report")).stdout
    assert stint(*arguments.split()).stdout.rstrip("\n") == theirs.rstrip("\n")


@pytest.mark.parallel
@pytest.mark.parametrize(
    "arguments", ["script -F +srcline", "report", "report -g address,0 -s srcline", "report -g srcline,0 -s symoff"]
)
def test_the_text_is_the_same_with_any_number_of_workers(places, arguments):
    _, shift = mapped(places.program)
    code = [shift + address for address, _, _ in instructions(places.program)]
    for number in range(6000):
        places.recording.chain(code[number % len(code)], code[number // 7 % len(code)], *places.callers)
    places.recording.write()
    assert len({stint(*arguments.split(), "--workers", count).stdout for count in (1, 2, 7)}) == 1
