"""Each command and flag of perf is taken or refused by name, and docs/compatibility.md says which."""

import re
import shutil

import pytest

from cli.syntax import commands, flags, refused_commands, refused_flags, spelling, stock_flags
from harness import ROOT, refusal, run

pytestmark = pytest.mark.plain


def table(heading):
    """The rows under a heading of the page, by the command in their first cell."""
    section = (ROOT / "docs/compatibility.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `perf ?([^`]*)` \| (.*) \|$", section, re.M)
    return {command: cells.split(" | ") for command, cells in rows}


def listed_flags():
    rows = table("Flags that are refused")
    return {command: set(re.findall(r"`(-[\w-]+)`", cells[0])) for command, cells in rows.items()}


def shared_commands():
    # perf has no such subcommand, and answers for it with the flags of `lock`.
    ours = [command for command in commands() if command != "lock futexes"]
    return [command for command in ours if command.split(" ")[0] in ("", *table("Commands"))]


def taken(command):
    """By each name that perf may have for it."""
    names = {spelling(flag): flag for flag in flags(command)}
    return {name.replace("--no-", "--"): flag for name, flag in names.items()} | names


def test_the_page_agrees_with_the_tables():
    states = {command: cells[0] for command, cells in table("Commands").items()}
    assert set(states.values()) == {"same", "different", "missing"}
    assert {command for command, state in states.items() if state == "missing"} == set(refused_commands())
    assert {command for command, state in states.items() if state != "missing"} <= set(commands())
    for command, names in listed_flags().items():
        assert names <= {spelling(flag) for flag in refused_flags(command)}, command
        assert states.get(command.split(" ")[0]) != "same"


def test_each_missing_command_is_refused_with_the_nearest_thing():
    for command in [*refused_commands(), *(f"kvm {word}" for word in refused_commands("kvm"))]:
        assert re.match(rf"stint: the command {command} is not supported\. \S.{{10}}", refusal(*command.split(), "-a"))


def test_each_listed_flag_is_refused_with_the_nearest_thing():
    for command, names in listed_flags().items():
        for name in names:
            assert re.match(rf"stint: {name} is not supported\. \S+ \S", refusal(*command.split(), name)), command


def test_the_page_has_each_command_of_perf(perf):
    assert set(run(perf, "--list-cmds").stdout.split()) <= set(table("Commands"))
    theirs = set(run(perf, "kvm", "--list-cmds", status=None).stdout.split())
    assert theirs == {"record", "report", "buildid-list", *refused_commands("kvm")}


def test_each_flag_of_perf_is_taken_as_perf_takes_it_or_is_listed(perf):
    listed = listed_flags()
    for command in shared_commands():
        ours, refused = taken(command), {spelling(flag): flag for flag in refused_flags(command)}
        for flag in stock_flags(perf, command):
            name = spelling(flag)
            assert name in ours or name in listed.get(command, ()), (command, name)
            same = ours.get(name) or refused[name]
            assert flag.letter in (None, same.letter), (command, flag, same)
            if name in ours and flag.value != "unknown":
                assert (same.value == "needed") <= bool(flag.value) <= bool(same.value), (command, flag, same)


def test_the_page_lists_only_what_a_perf_has():
    if not shutil.which("perf") or not shutil.which("perf7"):
        pytest.skip("needs both perf 6.1 and 7.2")
    theirs = {word for perf in ("perf", "perf7") for word in run(perf, "--list-cmds").stdout.split()}
    assert set(table("Commands")) == theirs
    for command, names in listed_flags().items():
        known = {spelling(flag) for perf in ("perf", "perf7") for flag in stock_flags(perf, command)}
        assert names <= known or command == "archive", command
