"""All eight stages in Chromium. Set CROSSFIX_SHOTS to a folder to keep a picture of each page."""

import base64
import io
import os
import re
import shutil
import threading
from pathlib import Path

import pandas as pd
import pytest
from django.conf import settings
from PIL import Image

from crossfix.archive.store import read_archive
from crossfix.web import server
from crossfix.web.models import Photo

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")

LAPTOP, PHONE = {"width": 1440, "height": 900}, {"width": 390, "height": 844}
GIVE_FILE = """([kind, content]) => {
    const files = new DataTransfer();
    const bytes = Uint8Array.from(atob(content), (c) => c.charCodeAt(0));
    files.items.add(new File([bytes], `${kind}.jpg`));
    const event = kind == "paste" ? new ClipboardEvent(kind, {clipboardData: files})
        : new DragEvent(kind, {dataTransfer: files});
    document.dispatchEvent(event);
}"""


@pytest.fixture
def site(app):
    listening = server.listen(settings.CROSSFIX.model_copy(update={"port": 0}))
    (thread := threading.Thread(target=listening.run, daemon=True)).start()
    yield f"http://127.0.0.1:{listening.effective_port}"
    listening.task_dispatcher.shutdown()
    listening.trigger.pull_trigger(lambda: [one.close() for one in list(listening._map.values())])
    thread.join()


@pytest.fixture
def visit(site, app, monkeypatch):
    """Opens a browser for a person. Console errors and requests to other sites fail the test."""
    from playwright.sync_api import expect, sync_playwright

    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright's loop shares this thread
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    faults = []
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=[*quiet, "--no-first-run", "--disable-quic", "--disable-gpu"],
        )

        def open_page(name=None):
            page = browser.new_page(viewport=LAPTOP, base_url=site, reduced_motion="reduce")
            page.on("console", lambda line: line.type == "error" and faults.append(line.text))
            page.on("pageerror", lambda error: faults.append(error.stack))
            page.on("request", lambda one: one.url.startswith(site) or faults.append(one.url))
            if name:
                page.goto("/login/")
                look(page, "login")
                page.fill("[name=username]", name)
                page.fill("[name=password]", app.password)
                go(page, "Enter")
            return page

        yield open_page, faults
    assert faults == []


def go(page, *keys):
    """Press keys, the last of which leads to another page."""
    with page.expect_navigation():
        press(page, *keys)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def drag(page, selector, start, end):
    """Between two points, in fractions of the element."""
    box = page.locator(selector).bounding_box()
    start, end = (
        (box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end)
    )
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def look(page, name):
    """The page fits a phone and a laptop."""
    for size in PHONE, LAPTOP:
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], name
        if folder := os.environ.get("CROSSFIX_SHOTS"):
            page.wait_for_timeout(400)
            page.screenshot(path=Path(folder, f"{name}-{size['width']}.png"))


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_activation_from_start_to_finish(
    app, visit, town, town_gallery, fake_judge, monkeypatch
):
    from playwright.sync_api import expect

    (open_page, faults), truth = visit, pd.read_csv(town / "photos.csv")

    # 1. Activation
    admin = open_page("ada")
    admin.get_by_text("New activation").click()
    admin.get_by_label("Incident").fill("Synthetic Storm")
    admin.locator("[name=area]").fill("27, -85 within 400m")
    admin.locator("[name=gallery]").fill(str(town_gallery.store.folder))
    admin.get_by_label("Transportation").check()
    look(admin, "activate")
    admin.get_by_role("button", name="Activate").click()
    admin.wait_for_url("**/upload/")
    home = admin.url.removesuffix("upload/")

    # 2. Crowdsourcing: chosen, dropped and pasted
    page = open_page("ana")
    look(page, "home")
    page.goto(home + "upload/")
    page.set_input_files(
        "[type=file]", [*(town / name for name in truth.image[:2]), town / "photos.csv"]
    )
    for kind, image in zip(("drop", "paste"), truth.image[2:], strict=False):
        page.evaluate(GIVE_FILE, [kind, base64.b64encode((town / image).read_bytes()).decode()])
    page.get_by_label("Source link").fill("https://example.org/post")
    page.get_by_label("Caption").fill("Water on Main Street")
    page.get_by_label("Taken").fill("2024-09-27T08:30")
    page.get_by_role("button", name="Upload 5 photos").click()
    expect(page.locator("#progress")).to_have_text("4 of 5 saved.")
    expect(page.locator("#files")).to_contain_text("is not a picture")
    assert "415" in faults.pop()
    look(page, "upload")

    # 3. Triage. The verdicts are pinned, so that the judge is asked about one photo.
    monkeypatch.setattr("crossfix.locate.confidence.LIKELY", 0)
    app.work()
    page.goto(home + "queue/")
    expect(page.locator(".tile")).to_have_count(4)
    look(page, "queue")

    # 4 and 5. A likely photo takes two keys, with triage's labels.
    go(page, "n")
    likely = Photo.objects.get(holder=app.ana)
    expect(page.locator("#street .marks path").first).to_be_attached()
    expect(page.locator("#street .credit")).to_contain_text("Synthetic town")
    expect(page.locator("#street")).to_be_visible()
    expect(page.locator("#aerial")).to_be_hidden()  # this gallery has none
    bearing = page.locator(".bearing").text_content()
    press(page, "ArrowRight")
    expect(page.locator(".bearing")).not_to_have_text(bearing)
    look(page, "workspace")
    go(page, "a", "Enter")
    likely.refresh_from_db()
    assert (likely.origin, likely.precision, likely.took_first) == ("model", "Street", True)
    assert (likely.lifeline, likely.caption) == ("Transportation", "Water on Main Street")

    # The next is searched again in a drawn area, and then placed by hand.
    by_hand = Photo.objects.get(holder=app.ana)
    press(page, "w")
    drag(page, "#map", (0.2, 0.05), (0.8, 0.95))
    expect(page.locator("#search-note")).to_have_text("Searching…")
    monkeypatch.setattr("crossfix.locate.confidence.LIKELY", 2)
    monkeypatch.setattr("crossfix.locate.confidence.REVIEW", 0)
    app.work()
    expect(page.locator("#opinion")).to_contain_text("60 of 60 points")
    expect(page.locator("[name=position]")).to_be_empty()
    press(page, "e")
    expect(page.locator("#findings .finding")).to_have_count(30)
    look(page, "evidence")
    press(page, "Escape", "2", "a")
    expect(page.locator("#where")).to_contain_text("Candidate 2")
    drag(page, ".pin", (0.5, 0.4), (1.5, 0.4))
    expect(page.locator("#where")).to_contain_text("Placed by you")
    expect(page.locator("[name=precision]")).to_have_value("")
    press(page, "p")
    page.keyboard.insert_text("https://www.openstreetmap.org/?mlat=27.0002&mlon=-85.0003")
    with page.expect_response("**/spot/*"):
        press(page, "Enter")
    page.wait_for_timeout(100)
    press(page, "Shift+ArrowUp", "r", "e", "Escape", "l", "e", "Escape", "i", "t", "Space")
    look(page, "tags")
    go(page, "Escape", "Control+Enter")
    by_hand.refresh_from_db()
    assert (by_hand.origin, by_hand.precision, by_hand.lifeline) == ("person", "Exact", "Energy")
    assert (
        27.0002 < by_hand.lat < 27.0004 and by_hand.graphic and "Animals and Pets" in by_hand.tags
    )

    press(page, "q")
    page.keyboard.insert_text("Which street?")
    go(page, "Enter")
    press(page, "x")
    look(page, "aside")
    go(page, "Enter")
    expect(page.locator(".tile")).to_contain_text("Which street?")

    # 6. Quality control, while another admin gets to the second photo first.
    admin.goto(home + "review/")
    look(admin, "review")
    go(admin, "n")
    press(admin, "u")
    admin.get_by_label("Withhold the image").check()
    press(admin, "Escape")
    expect(admin.get_by_label("Withhold the image")).not_to_be_checked()
    press(admin, "i", "u")
    expect(admin.locator("#redact [name=graphic]")).to_be_checked()
    admin.locator("#redact [name=graphic]").uncheck()
    admin.locator(".canvas img").evaluate("image => image.decode()")
    drag(admin, ".canvas", (0.1, 0.3), (0.5, 0.7))
    look(admin, "redact")
    admin.get_by_role("button", name="Save").click()
    expect(admin.locator("#redact")).to_be_hidden()
    look(admin, "vet")
    go(admin, "Enter")
    app.act("abe", "reject", by_hand, reason="Other")
    press(admin, "Enter")
    expect(admin.get_by_role("alert")).to_contain_text("rejected by abe")
    assert "409" in faults.pop()
    look(admin, "conflict")
    admin.reload()
    go(admin, "o")
    press(admin, "y")
    expect(admin.locator("#history")).to_contain_text("Reopened ada")
    look(admin, "history")
    go(admin, "Escape", "Control+Enter")
    likely.refresh_from_db()
    assert likely.blurs == [pytest.approx([0.1, 0.3, 0.5, 0.7], abs=0.01)]

    # 7. Situational awareness, for the public only once the admin says so.
    public = open_page()
    public.goto(home)
    expect(public).to_have_url(re.compile("/login/"))
    admin.goto(home + "settings/")
    look(admin, "settings")
    admin.get_by_label("Public").check()
    go(admin, "Enter")
    public.goto(home)
    expect(public.locator(".total")).to_have_text("2")
    look(public, "situation")
    public.get_by_role("button", name="Energy").click()
    expect(public.locator(".total")).to_have_text("1")
    expect(public.locator(".cluster")).to_have_count(1)
    public.get_by_title("1 record").click()
    public.locator(".leaflet-popup").get_by_text("Graphic image").click()
    expect(public.locator(".leaflet-popup img")).to_be_visible()
    public.get_by_text("Export").click()
    look(public, "export")
    with public.expect_download() as download:
        public.get_by_text("CSV").click()
    assert len(pd.read_csv(download.value.path())) == 2
    public.goto(f"/records/{likely.pk}/")
    look(public, "record")

    # 8. Demobilization
    admin.goto(home + "demobilize/")
    expect(admin.locator("tr", has_text="All")).to_have_text(re.compile(r"3\s*1 33%\s*1"))
    admin.get_by_role("button", name="Close the activation").click()
    with admin.expect_download() as download:
        admin.get_by_role("link", name="Archive").click()
    download.value.save_as(archive := settings.CROSSFIX.folder / "archive.parquet")
    assert read_archive(archive)["status"].tolist() == ["approved"] * 2
    admin.get_by_label("Type purge").fill("purge")
    go(admin, "Enter")
    look(admin, "demobilize")
    assert not list(settings.CROSSFIX.folder.rglob("*.original"))
    kept = public.request.get(f"/photos/{likely.pk}/large.jpg").body()
    assert Image.open(io.BytesIO(kept)).size == (448, 336)
    for name in "people", "account":
        admin.goto(f"/{name}/")
        look(admin, name)
