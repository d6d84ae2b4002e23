"""The live page in headless Chromium."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PHONE = {"width": 375, "height": 740}

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    if not (path := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the page's tests need chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path) as browser,
    ):
        yield browser


@contextmanager
def visiting(browser, url, *, failures=(), routes=None, **options):
    """Open a page, and in the end check that it logged no error and asked nothing of other sites.

    Chromium logs a breach of the CSP as an error, and so too each failed request. `failures` has
    words of those that the test brings about. `routes` stand between the page and its server.
    """
    errors, asked = [], []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: asked.append(request.url))
        for pattern, handler in (routes or {}).items():
            page.route(pattern, handler)
        page.goto(url)
        yield page
    assert not [error for error in errors if not any(word in error for word in failures)]
    assert not [each for each in asked if not each.startswith(url.partition("#")[0])]
