import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from foveate.pages.review import Review
from tests.servers import program

SELECTED = ".item[aria-selected=true]"
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"


def launch(playwright):
    """The headless shell is preferred: the full browser also draws a window, for 1.4 s of CPU with each page."""
    chromium = shutil.which("chromium-headless-shell") or program("chromium")
    return playwright.chromium.launch(executable_path=chromium, args=QUIET.split())


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(browser):
    """Opens pages, narrow ones as a phone does.

    The test fails if one logs an error, unless `faults` are expected, or asks another host.
    """
    contexts, wrong = [], []

    def watch(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1", "localhost"):
            wrong.append(request.url)

    def open_page(url, faults=False, width=1280):
        phone = dict.fromkeys(("is_mobile", "has_touch"), width < 500)
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, **phone))
        page = contexts[-1].new_page()
        page.on("request", watch)
        page.on("pageerror", lambda error: wrong.append(error))
        page.on("console", lambda message: message.type == "error" and not faults and wrong.append(message.text))
        page.goto(url)
        return page

    yield open_page
    found = list(wrong)
    for context in contexts:
        context.close()
    assert not found


@pytest.fixture
def review():
    """Starts review servers, and gives their addresses."""
    servers = []
    yield lambda *arguments: servers.append(Review(*arguments)) or servers[-1].url
    for server in servers:
        server.close()


def saved(page):
    expect(page.locator("header")).not_to_contain_text("saving")
