"""What stint and stock perf say of their own commands and flags."""

import re
from collections import namedtuple
from functools import cache

from harness import run, stint

#: `value` is "needed", "optional" or None.
Flag = namedtuple("Flag", "letter name value")


def spelling(flag):
    return flag.name or flag.letter


@cache
def outer_commands():
    """stint itself, which has no name, and each command of one word."""
    return ["", *stint("--list-cmds").stdout.split()]


@cache
def commands():
    """With the inner ones that have flags of their own: `sched map`, but not `sched record`."""
    inner = [f"{command} {word}" for command in outer_commands()[1:]
             for word in re.findall(r"^  (\S+)", sections(command).get("Commands", ""), re.M)]
    return outer_commands() + [name for name in inner if f"usage: stint {name}" in stint(*name.split(), "-h").stdout]


@cache
def sections(command):
    parts = re.split(r"^((?:Flags|Commands).*):\n", stint(*command.split(), "--help-all").stdout, flags=re.M)
    return dict(zip(parts[1::2], parts[2::2]))


def flags_in(text, indent):
    rows = re.findall(rf"^ {{{indent}}}(?:(-\w)(?:, (--[\w-]+))?| {{4}}(--[\w-]+))( ?\[| \S|)", text, re.M)
    return [Flag(letter or None, name or alone or None, "optional" if "[" in value else "needed" if value else None)
            for letter, name, alone, value in rows]


def flags(command):
    return flags_in(sections(command).get("Flags", ""), 2)


def refused_flags(command):
    return flags_in(sections(command).get("Flags of perf that are refused", ""), 2)


def refused_commands(command=""):
    return re.findall(r"^  (\S+)", sections(command).get("Commands of perf that are refused", ""), re.M)


@cache
def stock_flags(perf, command):
    # It is a script, and has no help.
    if command == "archive":
        return []
    found = flags_in(run(perf, *command.split(), "-h", status=None).stderr, 4) if command else []
    hidden = set(run(perf, *command.split(), "--list-opts", status=None).stdout.split())
    hidden -= {flag.name for flag in found} | {"--help", "--list-cmds", "--list-opts"}
    return found + [Flag(None, name, "unknown") for name in sorted(hidden)]
