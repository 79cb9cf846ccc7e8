"""The manual's pages, and their code blocks."""

import re
import textwrap
from collections import namedtuple

from harness import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^( *)```(.*)\n((?s:.*?))^\1```$", re.M)

#: `mark` is the word after the language, if any. `output` is what a console block shows besides its commands.
Block = namedtuple("Block", "language mark commands output")


def prose(page):
    return FENCED.sub("", page.read_text())


def blocks(page):
    for _, label, body in FENCED.findall(page.read_text()):
        language, _, mark = label.partition(" ")
        body = textwrap.dedent(body)
        if language == "console":
            command = re.compile(r"^\$ ((?:.*\\\n)*.*\n)", re.M)
            yield Block(language, mark, "".join(command.findall(body)), command.sub("", body))
        elif language == "sh":
            yield Block(language, mark, body, "")
        else:
            yield Block(language, mark, "", body)
