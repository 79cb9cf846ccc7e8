"""Whatever points into the manual leads somewhere."""

import re

import pytest

from docs.pages import PAGES, prose
from harness import ROOT

pytestmark = pytest.mark.plain


def links(text):
    return re.findall(r"\]\(([^)\s]+)\)", text)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_each_link_leads_to_a_file_and_a_heading():
    local = [(page, link) for page in PAGES for link in links(prose(page)) if "://" not in link]
    assert len(local) > len(PAGES)
    assert [(page.name, link) for page, link in local if not leads_somewhere(page, link)] == []


def test_each_page_is_in_a_table_of_the_readme():
    readme, *others = PAGES
    listed = re.findall(r"^\| \[[^]]+\]\(([^)]+)\) \|", prose(readme), re.M)
    assert sorted(ROOT / path for path in listed) == sorted(others)


def test_each_page_that_the_source_names_exists():
    folders = "bench examples fleet include packaging peers scripts src tests vm".split()
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*")
               if path.is_file() and path.suffix != ".pyc" and "recordings" not in path.relative_to(ROOT).parts]
    named = {(path, name.decode()) for path in sources for name in re.findall(rb"docs/[\w-]+\.md", path.read_bytes())}
    assert named and [(path, name) for path, name in named if not (ROOT / name).exists()] == []
