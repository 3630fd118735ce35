"""Headless Chromium and Firefox, for the report's tests and its benchmark."""

import shutil
import socket
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
# Tables and figures that would have to be scrolled, and words that reach past the edge of their figure.
CUT_OFF = """[
    ...[...document.querySelectorAll('.plot, .scroller')].filter((each) => each.scrollWidth > each.clientWidth + 1),
    ...[...document.querySelectorAll('svg text')].filter((text) => {
        const [own, frame] = [text, text.ownerSVGElement].map((each) => each.getBoundingClientRect());
        const past = [frame.left - own.left, own.right - frame.right, frame.top - own.top, own.bottom - frame.bottom];
        return own.width && Math.max(...past) > 2;
    }),
].map((each) => each.textContent.slice(0, 80))"""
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
def firefox(folder):
    """Playwright drives only its own build of Firefox, so the usual one is driven through Marionette."""
    from marionette_driver.marionette import Marionette

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    saving = {"browser.download.folderList": 2, "browser.download.dir": str(folder)}
    driver = Marionette(bin=FIREFOX, port=port, headless=True, gecko_log=str(folder / "firefox.log"), prefs=saving)
    try:
        driver.start_session()
        driver.set_window_rect(width=1300, height=1000)
        driver.timeout.implicit = 120
        yield driver
    finally:
        driver.cleanup()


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
