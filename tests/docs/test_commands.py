"""The commands that the pages show work, and print what the pages say. CONTRIBUTING.md explains the blocks' marks."""

import contextlib
import os
import re
import shlex
from pathlib import Path

import pytest

from cli.syntax import commands, flags
from docs.pages import PAGES, blocks
from docs.supplies import GUEST, SUPPLIES, TSC_OFFSET, build_service
from harness import ROOT, STINT, run, stint
from processes import started

pytestmark = pytest.mark.plain

NOT_RUN = {"whole-machine", "kvm", "installs", "outside"}
#: Whatever these show installs packages, or runs for minutes.
NOT_RUN_PAGES = {"CONTRIBUTING.md", "install.md", "performance.md"}
#: Where a reader would wait or press a key, the test takes less time.
SHORTER = {
    r"(sleep|--duration) 10\b": r"\1 0.5",
    r"\bstint top (?!.*--iterations)": "stint top --iterations 1 -d 1 ",
}


def is_run(page, block):
    return block.commands and block.mark not in NOT_RUN and page.name not in NOT_RUN_PAGES


def pages_with(condition):
    chosen = [page for page in PAGES if any(condition(page, block) for block in blocks(page))]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


@contextlib.contextmanager
def placeholders_filled(script):
    script = script.replace("guest.data,PID", f"guest.data,{GUEST},{TSC_OFFSET}")
    for pattern, shorter in SHORTER.items():
        script = re.sub(pattern, shorter, script)
    if not re.search(r"\bPID\b", script):
        yield script
        return
    with started("./program", "serve") as server:
        yield re.sub(r"\bPID\b", str(server.pid), script)


def words(text):
    """Those that are the same on any machine, which figures, units and the C library's inner names are not."""
    return set(re.findall(r"\b[A-Za-z]\w{2,}", re.sub(r"\S+@\S+", "", text)))


def remove_jit_maps():
    for pid in set(stint("script", "-G", "-F", "pid").stdout.split()):
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


@pages_with(is_run)
def test_the_commands_of_a_page_work_in_order(page, folder, monkeypatch, request):
    os.mkdir("bin")
    Path("bin/stint").symlink_to(STINT)
    monkeypatch.setenv("PATH", f"{folder}/.local/bin:{folder}/bin:{os.environ['PATH']}")
    build_service("program")
    if page.name in SUPPLIES:
        SUPPLIES[page.name](request)
    for block in blocks(page):
        if not is_run(page, block):
            continue
        with placeholders_filled(block.commands) as script:
            # -e would overlook a failure on the left of &&.
            result = run("bash", "-euo", "pipefail", "-c", script.replace(" && ", "; "), status=None)
        if re.search(r"-- (node|java) ", script):
            remove_jit_maps()
        printed = result.stdout + result.stderr
        assert (result.returncode != 0) == (block.mark == "fails"), script + printed
        assert words(block.output) - words(printed) == set(), script + printed


def simple_commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        command = []
        for word in [*lexer, ";"]:
            if word.strip(lexer.punctuation_chars):
                command += [word] if command or word != "sudo" else []
            elif command:
                yield command
                command = []


def before_the_operands(arguments):
    """The names of the command, and its flags with their values. After these, --help is parsed and nothing runs."""
    known, command, taken, rest = commands(), "", [], iter(arguments)
    for word in rest:
        if word.startswith("-") and word != "--":
            name, attached = word.partition("=")[::2] if word.startswith("--") else (word[:2], word[2:])
            found = [flag for flag in flags(command) if {name, name.replace("--no-", "--")} & {flag.letter, flag.name}]
            assert found and (found[0].value or not attached), f"stint {command} has no flag {word}"
            taken += [word, next(rest)] if found[0].value == "needed" and not attached else [word]
        elif command in ("", "kvm") or f"{command} {word}" in known:
            command = word if command in ("", "kvm") else f"{command} {word}"
            assert command in known
            taken.append(word)
        else:
            break
    return taken


@pages_with(lambda page, block: block.commands and not is_run(page, block))
def test_commands_that_cannot_run_here_are_well_formed_and_their_flags_and_scripts_exist(page):
    for block in blocks(page):
        if is_run(page, block):
            continue
        run("bash", "-n", input=block.commands)
        for program, *arguments in simple_commands(block.commands):
            if program == "stint":
                assert "--help-all" in stint(*before_the_operands(arguments), "--help").stdout
            elif re.match(r"\w+/", program):
                assert os.access(ROOT / program, os.X_OK), program


def test_no_command_escapes_by_the_label_of_its_block():
    for page in PAGES:
        for block in blocks(page):
            assert block.mark in {"", "fails", *NOT_RUN}, (page.name, block)
            assert block.commands or not re.search(r"^(\$ |stint [a-z]+ -)", block.output, re.M), (page.name, block)
