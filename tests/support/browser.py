"""Headless Chromium, for the report's tests and its benchmark."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@contextmanager
def opened(browser, path, wait_for="body[data-drawn]"):
    """The page, which must log nothing and ask for nothing for as long as it is open."""
    page, complaints = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    page.on(
        "request",
        lambda request: (
            request.url == path.as_uri() or request.url.startswith("blob:") or complaints.append(request.url)
        ),
    )
    try:
        page.goto(path.as_uri())
        page.wait_for_selector(wait_for, timeout=120_000)
        yield page
        assert complaints == []
    finally:
        page.close()


def look_up(page, name):
    """The sheet of that name, once its figures are drawn."""
    page.keyboard.press("Escape")
    page.evaluate("delete document.getElementById('lookup').dataset.drawn")
    page.get_by_label("Look up anything").fill(name)
    page.keyboard.press("Enter")
    page.wait_for_selector("#lookup[open][data-drawn]")
    return page.locator("#lookup")
