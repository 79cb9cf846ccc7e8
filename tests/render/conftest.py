"""The browsers. Each is started once, when a test first needs it."""

import re

import pytest

from browser import Chromium, Firefox
from harness import need


@pytest.fixture(scope="session")
def chromium(session_folder):
    browser = Chromium(need("chromium"), session_folder / "chromium")
    yield browser
    browser.close()


@pytest.fixture(scope="session")
def firefox(session_folder):
    browser = Firefox(need("firefox-esr"), session_folder / "firefox")
    yield browser
    browser.close()


def watched(browser):
    """Whatever a test does, the page must not fail or fetch."""
    browser.resize(1280, 800)
    yield browser
    browser.value("0")
    faults, requests, browser.faults, browser.requests = browser.faults, browser.requests, [], []
    assert not faults
    assert all(re.match(r"file:.*/flame\.html|data:,", address) for address in requests), requests


@pytest.fixture
def page(chromium):
    yield from watched(chromium)


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.plain)])
def any_page(request):
    yield from watched(request.getfixturevalue(request.param))
