"""The app in Chromium. Set CROSSFIX_SHOTS to a folder to keep a picture of each page."""

import os
import shutil
import threading
from pathlib import Path

import pytest
from django.conf import settings
from playwright.sync_api import expect, sync_playwright

from crossfix.web import server

LAPTOP, PHONE = {"width": 1440, "height": 900}, {"width": 390, "height": 844}


@pytest.fixture
def database_url():
    """The browser tests run on SQLite alone."""
    return lambda name: ""


@pytest.fixture(scope="module")
def chromium():
    if not (executable := shutil.which("chromium")):
        pytest.skip("needs chromium")
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    flags += ["--no-first-run", "--disable-quic", "--disable-gpu"]
    expect.set_options(timeout=30_000)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright's loop shares this thread
        yield playwright.chromium.launch(
            executable_path=executable,
            args=flags,
            ignore_default_args=["--disable-back-forward-cache"],
        )


@pytest.fixture
def site(app):
    listening = server.listen(settings.CROSSFIX.model_copy(update={"port": 0}))
    thread = threading.Thread(target=listening.run, daemon=True)
    thread.start()
    yield f"http://127.0.0.1:{listening.effective_port}"
    listening.task_dispatcher.shutdown()
    listening.trigger.pull_trigger(lambda: [c.close() for c in list(listening._map.values())])
    thread.join()


class Tab:
    """A Playwright page with the gestures that the tests need. It collects what goes wrong."""

    def __init__(self, page, site, faults):
        self.page, self.faults = page, faults
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda sent: sent.url.startswith(site) or faults.append(sent.url))

    def __getattr__(self, name):
        return getattr(self.page, name)

    def field(self, name):
        return self.locator(f"#record [name={name}]")

    def keys(self, *keys):
        for key in keys:
            self.keyboard.press(key)

    def go(self, *keys):
        """Press keys, the last of which leads to another page."""
        with self.expect_navigation():
            self.keys(*keys)

    def sign_in(self, name, password):
        self.fill("[name=username]", name)
        self.fill("[name=password]", password)
        self.go("Enter")

    def back(self):
        """Go Back, without waiting for a load, which a page from the browser's memory lacks."""
        self.evaluate("history.back()")

    def point(self, selector, x, y):
        """Return the pixel at fractions of an element's width and height."""
        box = self.locator(selector).bounding_box()
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def drag(self, selector, start, end):
        start, end = self.point(selector, *start), self.point(selector, *end)
        self.mouse.move(*start)
        self.mouse.down()
        self.mouse.move(*end, steps=3)
        self.mouse.up()

    def refresh(self):
        """Make the page ask the server now, as it does on returning to its tab."""
        self.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def lose_answer(self, pattern, *, delivered=True):
        """Lose the answer to the next such request, or with `delivered` off the request itself."""

        def lose(route):
            if delivered:
                route.fetch()
            route.abort()

        self.route(pattern, lose, times=1)

    def expect_refusal(self, status):
        """Take the browser's complaints about refused or lost requests off the list of faults."""
        while not (found := [fault for fault in self.faults if str(status) in fault]):
            self.wait_for_event("console")
        for fault in found:
            self.faults.remove(fault)

    def look(self, name):
        """Check that the page fits a phone and a laptop."""
        before = self.viewport_size
        for size in (PHONE,) if before == PHONE else (PHONE, LAPTOP):
            self.set_viewport_size(size)
            assert self.evaluate("document.documentElement.scrollWidth") <= size["width"], name
            if folder := os.environ.get("CROSSFIX_SHOTS"):
                self.wait_for_timeout(400)
                self.screenshot(path=Path(folder, f"{name}-{size['width']}.png"))


@pytest.fixture
def visit(chromium, site, app):
    """Opens a tab as a person. Console errors and requests to other sites fail the test."""
    faults, contexts = [], {}

    def open_tab(name=None, address=None, *, phone=False):
        key = name or object()  # a person's tabs share their cookies
        if key not in contexts:
            contexts[key] = chromium.new_context(
                viewport=PHONE if phone else LAPTOP,
                has_touch=phone,
                base_url=site,
                reduced_motion="reduce",
            )
            if name:
                session = app.client(name).cookies["sessionid"].value
                contexts[key].add_cookies([{"name": "sessionid", "value": session, "url": site}])
        tab = Tab(contexts[key].new_page(), site, faults)
        if address:
            tab.goto(address if isinstance(address, str) else address.get_absolute_url())
        return tab

    yield open_tab
    for context in contexts.values():
        context.close()
    assert faults == []
