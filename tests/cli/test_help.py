"""Help, man pages and completion, which all come from the flag tables."""

import itertools
import json
import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest

from cli.syntax import commands, flags, outer_commands, refused_flags, spelling
from harness import BUILD, STINT, need, refusal, run, stint


def test_help_starts_with_examples_and_fits_a_screen():
    for command in commands():
        lines = stint(*command.split(), "--help").stdout.splitlines()
        assert lines[0].startswith(f"  stint {command}") and "--help-all" in lines[-1], command
        assert len(lines) <= 24 and max(map(len, lines)) <= 80, command


def test_help_puts_each_command_under_one_question():
    rows = dict(re.findall(r"^  (\w.*\?) +(.*)", stint("--help").stdout, re.M))
    assert sorted(", ".join(rows.values()).split(", ")) == sorted(outer_commands()[1:])
    assert rows["Why is it slow, or waiting?"].startswith("profile")


def test_there_are_several_ways_to_ask():
    short, full = stint("record", "--help").stdout, stint("record", "--help-all").stdout
    assert short == stint("record", "-h").stdout == stint("help", "record").stdout
    assert full == stint("help", "record", "--all").stdout and max(map(len, full.splitlines())) <= 80
    assert "--kernel-callchains" in full and "--kernel-callchains" not in short
    assert stint().stdout == stint("-h").stdout == stint("help").stdout
    assert stint("help", "stat", "report").stdout == stint("stat", "report", "-h").stdout
    assert "Did you mean record?" in refusal("help", "recrod")


@pytest.mark.plain
def test_the_flags_in_the_examples_exist():
    names = commands()
    for command in names:
        for line in stint(*command.split(), "--help").stdout.split("\n\n")[0].splitlines():
            words = re.search(r"stint ([^|)>#]*)", line)[1]
            named = [name for name in names if name and f" {name} " in f" {words} "]
            known = {word for name in named for flag in flags(name) for word in flag[:2]}
            for word in re.findall(r"(?<= )(--[\w-]+|-\w)", words):
                assert word in known or word.replace("--no-", "--") in known, line


@pytest.fixture(scope="module")
def pages(session_folder):
    made = {}
    for command in outer_commands():
        made[command] = session_folder / ("-".join(["stint", *command.split()]) + ".1")
        made[command].write_text(stint("help", "--format", "man", *command.split()).stdout)
    return made


@pytest.mark.plain
def test_the_man_pages_are_clean_and_have_every_flag(pages):
    assert run(need("mandoc"), "-Tlint", "-Wwarning", *pages.values()).stdout == ""
    for command in commands():
        shown = re.sub(".\b", "", run("mandoc", "-Tascii", pages[command.split(" ")[0]]).stdout)
        for flag in flags(command) + refused_flags(command):
            assert re.search(rf"^ +(-\w, )?{spelling(flag)}\b", shown, re.M), (command, flag)
        assert stint(*command.split(), "-h").stdout.splitlines()[0].strip() in shown


def test_a_man_page_is_dated_as_the_build_asks():
    page = stint("help", "--format", "man", "stat", env=os.environ | {"SOURCE_DATE_EPOCH": "86400"}).stdout
    assert page.startswith(".TH STINT-STAT 1 1970-01-02 ")


@pytest.mark.plain
def test_each_command_has_a_page_installed_and_nothing_is_named_for_perf(pages):
    installed = [Path(path) for path in json.loads((BUILD / "meson-info/intro-installed.json").read_text()).values()]
    assert {path.name for path in installed if path.parent.name == "man1"} == {page.name for page in pages.values()}
    completions = [path.name for path in installed if re.search("completions|site-functions", str(path))]
    assert sorted(completions) == ["_stint", "stint"]
    for shell in ("bash", "zsh"):
        assert not re.search(r"^.*(complete|compdef) .*\bperf\b", stint("help", "--format", shell).stdout, re.M)


COMPLETIONS = {
    "stint ann": "stint annotate",
    "stint --no-pager buildid-l": "stint --no-pager buildid-list",
    "stint record --switch-ev": "stint record --switch-events",
    "stint record --kco": "stint record --kco",
    "stint record -g --call-graph dw": "stint record -g --call-graph dwarf",
    "stint record --off-cpu=po": "stint record --off-cpu=poll",
    "stint record -e cpu-clock,alignment-f": "stint record -e cpu-clock,alignment-faults",
    "stint record -o report a-prog": "stint record -o report a-program",
    "stint record -- a-program --switch-ev": "stint record -- a-program --switch-ev",
    "stint record a-program my.d": "stint record a-program my.data",
    "stint report -i my.d": "stint report -i my.data",
    "stint report --input=my.d": "stint report --input=my.data",
    "stint report --symfs my.": "stint report --symfs my.folder",
    "stint report --no-chi": "stint report --no-children",
    "stint diff my.data --fail": "stint diff my.data --fail-above",
    "stint diff my.d": "stint diff my.data",
    "stint top --iter": "stint top --iterations",
    "stint stat -x , repo": "stint stat -x , report",
    "stint stat report --inp": "stint stat report --input",
    "stint kvm --host report --percent-l": "stint kvm --host report --percent-limit",
    "stint data c": "stint data convert",
}
SHELLS = {
    "bash": (["--norc", "--noprofile"], "set -u; source functions/_stint"),
    "zsh": (["-f"], "bindkey -e; fpath=($PWD/functions $fpath); autoload compinit; compinit -u -D"),
}


@pytest.mark.plain
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(shell, folder):
    for name in ("functions", "bin", "my.folder"):
        os.mkdir(name)
    Path("my.data").touch()
    Path("functions/_stint").write_text(stint("help", "--format", shell).stdout)
    Path("bin/stint").symlink_to(STINT)
    Path("bin/a-program").symlink_to("/bin/true")
    arguments, setup = SHELLS[shell]
    ours, theirs = pty.openpty()
    environment = {"PATH": f"{folder}/bin:/usr/bin:/bin", "TERM": "dumb", "HOME": str(folder), "INPUTRC": "/dev/null"}
    with subprocess.Popen(["setsid", "-wc", need(shell), *arguments, "-i"], stdin=theirs, stdout=theirs, stderr=theirs,
                          env=environment) as process:
        prompts = (f"ready{number}" for number in itertools.count())

        def enter(keys):
            """Types a line, and waits for the next prompt, which differs from one that is only drawn again."""
            prompt = next(prompts)
            os.write(ours, f"{keys}\x05; PS1={prompt}'> '\n".encode())
            shown = b""
            while f"{prompt}> ".encode() not in shown:
                assert select.select([ours], [], [], 60)[0], shown
                shown += os.read(ours, 1 << 16)
            return shown.decode()

        try:
            enter(setup)
            for typed, completed in COMPLETIONS.items():
                shown = enter(f"{typed}\t\x01echo >line ")
                assert Path("line").read_text().rstrip("\n=/") == completed, shown
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_man_shows_a_page_that_is_not_installed():
    need("man")
    assert "--coalesce" in stint("help", "--man", "c2c").stdout
    assert "cannot run man" in refusal("help", "-m", env={"PATH": "/nowhere"})
