"""The app with a real gallery, through all eight stages of an activation."""

import base64
import io
import re

import pandas as pd
import pytest
from django.conf import settings
from PIL import Image
from playwright.sync_api import expect

from crossfix.archive.store import read_archive
from crossfix.web.models import Photo

GIVE_FILE = """([kind, content]) => {
    const files = new DataTransfer();
    const bytes = Uint8Array.from(atob(content), (c) => c.charCodeAt(0));
    files.items.add(new File([bytes], `${kind}.jpg`));
    const event = kind == "paste" ? new ClipboardEvent(kind, {clipboardData: files})
        : new DragEvent(kind, {dataTransfer: files});
    document.dispatchEvent(event);
}"""


def test_a_better_match_outside_the_area_is_named(town_app, visit, town):
    places = pd.read_csv(town / "street.csv")
    far = places.loc[
        ((places.lat - places.lat[0]).abs() + (places.lon - places.lon[0]).abs()).idxmax()
    ]
    town_app.set_area(f"{far.lat}, {far.lon} within 40m")
    tab = visit("ana", town_app.held((town / "photos/0000.jpg").read_bytes()))
    expect(tab.locator("#status")).to_have_text("Not found")
    expect(tab.locator("#notes")).to_contain_text("lies outside the search area")
    tab.look("notes")


def test_an_activation_from_start_to_finish(
    app, visit, town, town_gallery, fake_judge, monkeypatch
):
    truth = pd.read_csv(town / "photos.csv")

    # 1. Activation
    admin = visit(address="/login/")
    admin.look("login")
    admin.sign_in("ada", app.password)
    admin.get_by_text("New activation").click()
    admin.get_by_label("Incident").fill("Synthetic Storm")
    admin.locator("[name=area]").fill("27, -85 within 400m")
    admin.locator("[name=gallery]").fill(str(town_gallery.store.folder))
    admin.get_by_label("Transportation").check()
    admin.look("activate")
    admin.get_by_role("button", name="Activate").click()
    admin.wait_for_url("**/upload/")
    home = admin.url.removesuffix("upload/")

    # 2. Crowdsourcing: chosen, dropped and pasted
    page = visit("ana", "/")
    page.look("home")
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
    page.expect_refusal(415)
    page.look("upload")

    # 3. Triage. The verdicts are pinned, so that the judge is asked about one photo.
    monkeypatch.setattr("crossfix.locate.confidence.LIKELY", 0)
    app.work()
    page.goto(home + "queue/")
    expect(page.locator(".tile")).to_have_count(4)
    page.look("queue")

    # 4 and 5. A likely photo takes two keys, with triage's labels.
    page.go("n")
    likely = Photo.objects.get(holder=app.ana)
    expect(page.locator("#street .marks path").first).to_be_attached()
    expect(page.locator("#street .credit")).to_contain_text("Synthetic town")
    expect(page.locator("#street")).to_be_visible()
    expect(page.locator("#aerial")).to_be_hidden()  # this gallery has none
    bearing = page.locator(".bearing").text_content()
    page.keys("ArrowRight")
    expect(page.locator(".bearing")).not_to_have_text(bearing)
    page.look("workspace")
    page.go("a", "Enter")
    likely.refresh_from_db()
    assert (likely.origin, likely.precision, likely.took_first) == ("model", "Street", True)
    assert (likely.lifeline, likely.caption) == ("Transportation", "Water on Main Street")

    # The next is searched again in a drawn area, and then placed by hand.
    by_hand = Photo.objects.get(holder=app.ana)
    page.keys("w")
    page.drag("#map", (0.2, 0.05), (0.8, 0.95))
    expect(page.locator("#search-note")).to_have_text("Searching…")
    monkeypatch.setattr("crossfix.locate.confidence.LIKELY", 2)
    monkeypatch.setattr("crossfix.locate.confidence.REVIEW", 0)
    app.work()
    expect(page.locator("#opinion")).to_contain_text("60 of 60 points")
    expect(page.locator("[name=position]")).to_be_empty()
    page.keys("e")
    expect(page.locator("#findings .finding")).to_have_count(30)
    page.look("evidence")
    page.keys("Escape", "2", "a")
    expect(page.locator("#where")).to_contain_text("Candidate 2")
    page.drag(".pin", (0.5, 0.4), (1.5, 0.4))
    expect(page.locator("#where")).to_contain_text("Placed by you")
    expect(page.locator("[name=precision]")).to_have_value("")
    page.keys("p")
    page.keyboard.insert_text("https://www.openstreetmap.org/?mlat=27.0002&mlon=-85.0003")
    with page.expect_response("**/spot/*"):
        page.keys("Enter")
    page.wait_for_timeout(100)
    page.keys("Shift+ArrowUp", "r", "r", "l", "Shift+E", "i", "t", "Space")
    page.look("tags")
    page.go("Escape", "Control+Enter")
    by_hand.refresh_from_db()
    assert (by_hand.origin, by_hand.precision, by_hand.lifeline) == ("person", "Exact", "Energy")
    assert (
        27.0002 < by_hand.lat < 27.0004 and by_hand.graphic and "Animals and Pets" in by_hand.tags
    )

    page.keys("q")
    page.keyboard.insert_text("Which street?")
    page.go("Enter")
    page.keys("x")
    page.look("aside")
    page.go("Enter")
    expect(page.locator(".tile")).to_contain_text("Which street?")

    # 6. Quality control, while another admin gets to the second photo first.
    admin.goto(home + "review/")
    admin.look("review")
    admin.go("n")
    admin.keys("u")
    admin.get_by_label("Withhold the image").check()
    admin.keys("Escape")
    expect(admin.get_by_label("Withhold the image")).not_to_be_checked()
    admin.keys("i", "u")
    expect(admin.locator("#redact [name=graphic]")).to_be_checked()
    admin.locator("#redact [name=graphic]").uncheck()
    admin.locator(".canvas img").evaluate("image => image.decode()")
    admin.drag(".canvas", (0.1, 0.3), (0.5, 0.7))
    admin.look("redact")
    with admin.expect_navigation():
        admin.get_by_role("button", name="Save").click()
    admin.look("vet")
    admin.go("Enter")
    app.act("abe", "reject", by_hand, reason="Other")
    admin.keys("Enter")
    expect(admin.get_by_role("alert")).to_contain_text("rejected by abe")
    admin.expect_refusal(409)
    admin.look("conflict")
    admin.reload()
    admin.go("o")
    admin.keys("y")
    expect(admin.locator("#history")).to_contain_text("Reopened ada")
    admin.look("history")
    admin.go("Escape", "Control+Enter")
    likely.refresh_from_db()
    assert not likely.graphic
    assert likely.blurs == [pytest.approx([0.1, 0.3, 0.5, 0.7], abs=0.01)]

    # 7. Situational awareness, for the public only once the admin says so.
    public = visit()
    public.goto(home)
    expect(public.page).to_have_url(re.compile("/login/"))
    admin.goto(home + "settings/")
    admin.look("settings")
    admin.get_by_label("Public").check()
    admin.go("Enter")
    public.goto(home)
    expect(public.locator(".total")).to_have_text("2")
    public.look("situation")
    public.get_by_role("button", name="Energy").click()
    expect(public.locator(".total")).to_have_text("1")
    expect(public.locator(".cluster")).to_have_count(1)
    public.get_by_title("1 record").click()
    public.locator(".leaflet-popup").get_by_text("Graphic image").click()
    expect(public.locator(".leaflet-popup img")).to_be_visible()
    public.get_by_text("Export").click()
    public.look("export")
    with public.expect_download() as download:
        public.get_by_text("CSV").click()
    assert len(pd.read_csv(download.value.path())) == 2
    public.goto(f"/records/{likely.pk}/")
    public.look("record")

    # 8. Demobilization
    admin.goto(home + "demobilize/")
    expect(admin.locator("tr", has_text="All")).to_have_text(re.compile(r"3\s*1 33%\s*1"))
    admin.get_by_role("button", name="Close the activation").click()
    with admin.expect_download() as download:
        admin.get_by_role("link", name="Archive").click()
    download.value.save_as(archive := settings.CROSSFIX.folder / "archive.parquet")
    assert read_archive(archive)["status"].tolist() == ["approved"] * 2
    admin.get_by_label("Type purge").fill("purge")
    admin.go("Enter")
    admin.look("demobilize")
    assert not list(settings.CROSSFIX.folder.rglob("*.original"))
    kept = public.request.get(f"/photos/{likely.pk}/large.jpg").body()
    assert Image.open(io.BytesIO(kept)).size == (448, 336)
    for name in "people", "account":
        admin.goto(f"/{name}/")
        admin.look(name)
