"""Each command and flag of perf is taken, or refused by name with the nearest thing that stint has."""

import re
import shutil

import pytest

from cli.syntax import commands, flags, refused_commands, refused_flags, spelling, stock_flags
from harness import ROOT, refusal, run

pytestmark = pytest.mark.plain


def stock_commands(perf):
    return set(run(perf, "--list-cmds").stdout.split())


def shared_commands(*perfs):
    theirs = {"", *(command for perf in perfs for command in stock_commands(perf))}
    # perf answers for these with the flags of their first word.
    vague = ("lock futexes", "mem record")
    return [command for command in commands() if command not in vague and command.split(" ")[0] in theirs]


def taken(command):
    """By each name that perf may have for it."""
    names = {spelling(flag): flag for flag in flags(command)}
    return {name.replace("--no-", "--"): flag for name, flag in names.items()} | names


def test_the_page_names_the_commands_that_are_missing():
    [sentence] = re.findall(r"These commands are refused: ([^.]*)\.", (ROOT / "docs/compatibility.md").read_text())
    assert set(re.findall(r"`([\w-]+)`", sentence)) == set(refused_commands())


def test_each_missing_command_is_refused_with_the_nearest_thing():
    for command in [*refused_commands(), *(f"kvm {word}" for word in refused_commands("kvm"))]:
        assert re.match(rf"stint: the command {command} is not supported\. \S.{{10}}", refusal(*command.split(), "-a"))


def test_each_missing_flag_is_refused_with_the_nearest_thing():
    for command in commands():
        for name in map(spelling, refused_flags(command)):
            assert re.match(rf"stint: {name} is not supported\. \S+ \S", refusal(*command.split(), name)), command


def test_each_command_of_perf_is_taken_or_refused(perf):
    assert stock_commands(perf) <= {*commands(), *refused_commands()}
    theirs = set(run(perf, "kvm", "--list-cmds", status=None).stdout.split())
    assert theirs == {"record", "report", "buildid-list", *refused_commands("kvm")}


def test_each_flag_of_perf_is_taken_as_perf_takes_it_or_is_refused(perf):
    for command in shared_commands(perf):
        ours, refused = taken(command), {spelling(flag): flag for flag in refused_flags(command)}
        for flag in stock_flags(perf, command):
            name = spelling(flag)
            assert name in ours or name in refused, (command, name)
            same = ours.get(name) or refused[name]
            assert flag.letter in (None, same.letter), (command, flag, same)
            if name in ours and flag.value != "unknown":
                assert (same.value == "needed") <= bool(flag.value) <= bool(same.value), (command, flag, same)


def test_only_commands_that_a_perf_has_are_refused():
    if not shutil.which("perf") or not shutil.which("perf7"):
        pytest.skip("needs both perf 6.1 and 7.2")
    assert set(refused_commands()) <= stock_commands("perf") | stock_commands("perf7")
