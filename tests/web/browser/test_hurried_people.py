"""What hurried people do: double clicks, Back, reloads, second tabs, bad lines and phones."""

import io
import json
import re

import numpy as np
import pytest
from django.contrib.sessions.models import Session
from PIL import Image
from playwright.sync_api import expect

from crossfix import Area, ModelError, Position, Verdict
from crossfix.web.jobs import runner
from crossfix.web.jobs.inference import report_outage
from crossfix.web.models import Activation, Draft, Outage, Photo, State, Token, User
from crossfix.web.workflow import decisions, redaction

AWAY = Position(lat=26.5, lon=-81.93)  # 5.9 km from app.here
WHOLE = [[0, 0, 1, 1]]
PASTE = """(text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text", text);
    document.body.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
}"""


def fresh(photo):
    return Photo.objects.get(pk=photo.pk)


def detail(image):
    """Return how much neighbouring pixels differ on the screen."""
    image.evaluate("image => image.decode()")
    pixels = np.asarray(Image.open(io.BytesIO(image.screenshot())).convert("L"), float)
    return np.abs(np.diff(pixels[10:-10, 10:-10])).mean()


def as_upload(name, content):
    return {"name": name, "mimeType": "image/jpeg", "buffer": content}


# Hidden means hidden


def test_a_hidden_image_leaves_the_map_its_popup_and_the_page_behind(app, visit):
    photo = app.approved(source="https://example.org/post")
    record = visit("vera", f"/records/{photo.pk}/")
    clear = detail(record.locator(".frame img"))
    record.get_by_text("All records").click()
    situation = visit("vera", app.url())
    situation.get_by_title("1 record").click()
    expect(situation.locator(".frame img")).to_have_count(2)

    redaction.redact(photo, app.ada, blurs=WHOLE)
    situation.refresh()
    expect(situation.locator(".frame img[src*='?v=']")).to_have_count(2)
    record.back()
    expect(record.locator(".halves img[src*='?v=']")).to_be_visible()
    assert detail(record.locator(".frame img")) < clear / 5
    expect(record.get_by_text("example.org")).to_have_count(0)

    redaction.redact(photo, app.ada, withheld=True)
    for tab in record, situation:
        tab.refresh()
        expect(tab.locator(".frame img")).to_have_count(0)
    decisions.reject(photo, app.ada, "Other")
    record.refresh()
    expect(record.get_by_role("heading", name="Not found")).to_be_visible()
    record.expect_refusal(404)


def test_a_copy_waits_for_an_admin_and_a_purge_is_final(app, visit):
    original, copy = app.approved(app.picture()), app.approved(app.picture(size=(240, 180)))
    admin = visit("ada", original)
    admin.keys("u")
    admin.locator("#add-blur").click()
    with admin.expect_navigation():
        admin.get_by_role("button", name="Save").click()
    expect(admin.locator(".toast")).to_contain_text("Its copy is hidden")
    assert not fresh(copy).is_shown
    admin.goto(app.url("review/"))
    admin.get_by_text("Hidden copies").click()
    admin.look("hidden-copies")
    admin.go("n")
    admin.look("hidden-copy")
    admin.keys("u")
    admin.locator("#add-blur").click()
    admin.get_by_label("Withhold the image").uncheck()
    with admin.expect_navigation():
        admin.get_by_role("button", name="Save").click()
    assert fresh(copy).is_shown and fresh(original).is_shown
    admin.keys("y")
    expect(admin.locator("#history")).to_contain_text("Image no longer withheld")

    app.purge()
    admin.reload()
    admin.keys("x")
    expect(admin.locator("#reject")).to_contain_text("deletes the image for good")
    admin.keys("Escape", "u")
    expect(admin.locator("#redact")).to_contain_text("deletes the image for good")
    admin.get_by_text("Remove the last").click()
    expect(admin.get_by_role("alert")).to_contain_text("permanent")
    admin.look("purged-redact")


def test_an_older_tab_cannot_switch_a_person_back_on(app, visit):
    newer, older = visit("ada", "/people/"), visit("ada", "/people/")
    ana = newer.locator("form", has_text=re.compile(r"^\s*ana"))
    ana.get_by_label("Active").uncheck()
    ana.get_by_text("Save").click()
    expect(newer.locator(".toast")).to_contain_text("ana is switched off")
    older.locator("form", has_text=re.compile(r"^\s*ana")).get_by_text("Save").click()
    expect(older.get_by_role("alert")).to_contain_text("now switched off")
    older.expect_refusal(409)
    assert not User.objects.get(username="ana").is_active

    newer.locator("[name=role]").first.select_option("Viewer")
    for name in "Cem Y", "cem":
        newer.get_by_label("Name").fill(name)
        with newer.expect_navigation():
            newer.get_by_text("Add person").dblclick()
    expect(newer.locator(".notice")).to_contain_text("Send this link to cem")
    newer.look("people-link")
    assert User.objects.get(username="cem").get_role_display() == "Viewer"


# The stored position is the one meant


def test_the_pin_moves_only_when_it_is_meant_to(app, gallery, visit):
    gallery.answer = Verdict.REVIEW, app.here, AWAY
    photo = app.held(app.picture(gps=app.here))
    tab = visit("ana", photo)
    position, precision, where = (
        tab.field("position"),
        tab.field("precision"),
        tab.locator("#where"),
    )
    tab.keys("a")
    expect(where).to_contain_text("Candidate 1")
    accepted, scale = position.input_value(), tab.locator(".leaflet-control-scale-line").first

    for pause in 0, 350:  # a quick double click, and one that is slower than the pin waits
        before = scale.get_attribute("style"), scale.text_content()
        tab.mouse.click(*tab.point("#map", 0.8, 0.5))
        tab.wait_for_timeout(pause)
        tab.mouse.down(click_count=2)
        tab.mouse.up(click_count=2)
        tab.wait_for_timeout(350)
        assert (position.input_value(), precision.input_value()) == (accepted, "Street")
        assert (scale.get_attribute("style"), scale.text_content()) != before
    for text in "Flooding on 5th Street", "26.1, -81.1":
        tab.evaluate(PASTE, text)
    expect(tab.get_by_text("Nothing was pasted")).to_have_count(2)
    expect(position).to_have_value(accepted)

    tab.keys("2")
    expect(tab.locator("#apart")).to_have_text(
        "The pin is 5.9 km from candidate 2, which is shown."
    )
    tab.look("pin-apart")
    precision.select_option("Exact")
    tab.mouse.click(*tab.point("#map", 0.3, 0.3))
    expect(where).to_contain_text("Placed by you")
    expect(precision).to_have_value("")
    tab.keys("Control+z")
    expect(where).to_contain_text("Candidate 1")
    assert (position.input_value(), precision.input_value()) == (accepted, "Exact")

    tab.keys("2", "a", "1")
    tab.get_by_title("The camera’s GPS").click()
    expect(where).to_contain_text("The camera’s GPS")
    expect(precision).to_have_value("")
    tab.keys("a")
    position.fill(accepted)
    expect(precision).to_have_value("")
    tab.keys("Escape", "d", "i", "g")
    expect(tab.field("damage")).to_have_value("Minor")
    tab.go("r", "r", "Enter")
    photo = fresh(photo)
    assert (photo.origin, photo.precision, photo.graphic) == ("camera", "Exact", True)


def test_a_vague_candidate_gets_no_precision_unasked(app, gallery, visit):
    gallery.radius_m = 1200
    tab = visit("ana", app.held())
    tab.keys("a")
    expect(tab.locator("#where")).to_contain_text("Candidate 1")
    expect(tab.field("precision")).to_have_value("")
    gallery.answer = (Verdict.NO_MATCH,)
    tab.goto(app.opened().get_absolute_url())
    expect(tab.locator("#search-note")).to_contain_text("words name no place")


def test_a_swapped_position_is_questioned_and_can_be_withdrawn(app, visit):
    app.set_area("26.45, -81.95 within 5km")
    photo = app.held()
    tab = visit("ana", photo)
    tab.field("precision").select_option("Exact")
    tab.field("position").fill("-81.95, 26.45")
    tab.keys("Control+Enter")
    expect(tab.locator("#far")).to_contain_text("Outside the activation’s area")
    tab.look("far")
    tab.keys("Enter")  # a second hasty Enter goes back
    expect(tab.locator("#far")).to_be_hidden()
    tab.keys("Control+Enter")
    with tab.expect_navigation():
        tab.get_by_text("Submit it anyway").click()
    assert fresh(photo).lat == -81.95
    tab.look("queue-sent")
    tab.locator(f"#sent-{photo.pk}").click()
    with tab.expect_navigation():
        tab.get_by_role("button", name="Withdraw").click()
    tab.keys("Enter")
    tab.get_by_text("Swap latitude").click()
    expect(tab.field("precision")).to_have_value("")
    tab.go("r", "r", "Enter")
    assert (fresh(photo).position, fresh(photo).state) == (app.here, State.SUBMITTED)


def test_candidates_change_only_when_the_volunteer_asks(app, gallery, second_look, visit):
    gallery.second_answer = Verdict.LIKELY, AWAY
    photo = app.upload()
    app.work(runner.URGENT)
    tab = visit("ana", photo, phone=True)
    tab.go("Enter")
    expect(tab.locator("#search-remarks")).to_contain_text("A second look is on its way")
    tab.keys("a")
    app.work()
    tab.refresh()
    expect(tab.locator("#newer")).to_contain_text("has a 90% chance")
    expect(tab.locator("#status")).to_have_text("Needs review")
    expect(tab.locator(".candidate")).to_have_text(re.compile("40%"))
    expect(tab.locator("#where")).to_contain_text("Candidate 1")
    tab.look("second-look")
    tab.get_by_text("Show its candidates").tap()
    expect(tab.locator("#notes")).to_contain_text("The photo matched mirrored.")
    expect(tab.field("position")).to_be_empty()
    expect(tab.locator("#status")).to_have_text("Likely")
    tab.get_by_text("Undo the move").tap()
    expect(tab.locator("#where")).to_contain_text("A candidate of an earlier search")

    tab.keys("1", "a")
    accepted = tab.field("position").input_value()
    tab.locator("#map").scroll_into_view_if_needed()
    for _ in range(2):
        tab.touchscreen.tap(*tab.point("#map", 0.8, 0.3))
    tab.wait_for_timeout(350)
    expect(tab.field("position")).to_have_value(accepted)

    tab.get_by_text("Search this view").tap()
    expect(tab.locator("#search-note")).to_have_text("Searching…")
    tab.lose_answer("**/candidates/", delivered=False)
    tab.expect_refusal("ERR_FAILED")
    app.work(runner.URGENT)
    tab.get_by_text("Submit and go on").scroll_into_view_if_needed()
    expect(tab.locator("#search-note")).to_contain_text("so it is cleared")
    expect(tab.locator("#search-note")).to_be_in_viewport()
    expect(tab.field("position")).to_be_empty()
    tab.look("search-feedback")


# Work is never thrown away


def test_a_draft_survives_a_reload_a_blur_an_ended_session_and_a_colleague(app, gallery, visit):
    photo = app.held(caption="Water")
    ana = visit("ana", photo)
    ana.keys("a")
    ana.field("damage").select_option("Major")
    ana.reload()  # at once, before the server has it
    expect(ana.locator("#where")).to_contain_text("Candidate 1")
    expect(ana.locator("#draft-note")).to_have_text("Draft saved")

    Session.objects.all().delete()
    ana.field("caption").fill("Water at the bridge")
    expect(ana.locator("#draft-note")).to_contain_text("in this browser only")
    ana.refresh()
    expect(ana.locator("#connection")).to_have_text(
        "Your session has ended: sign in again. Sign in"
    )
    ana.locator("#connection a").click()
    ana.expect_refusal(401)
    ana.sign_in("ana", app.password)
    expect(ana.field("caption")).to_have_value("Water at the bridge")

    redaction.redact(photo, app.ada, blurs=WHOLE)
    ana.refresh()
    expect(ana.locator("#photo img[src*='?v=']")).to_be_visible()
    ana.keys("i", "q")
    ana.keyboard.insert_text("Which bridge?")
    ana.go("Enter")
    assert fresh(photo).graphic

    ben = visit("ben", photo)
    ben.go("Enter")
    expect(ben.locator(".panel")).to_contain_text("ana: Which bridge?")
    expect(ben.locator("#draft")).to_contain_text("ana’s draft")
    ben.look("draft")
    ben.keys("k")
    ben.field("taken").fill("2024-09-27T08:30")
    ben.field("source").fill("https://example.org/post")
    ben.look("time-and-link")
    ben.keys("Enter")
    ben.lose_answer("**/submit/")
    ben.get_by_text("Submit and go on").click()
    expect(ben.get_by_role("alert")).to_contain_text("may or may not be saved")
    ben.expect_refusal("ERR_FAILED")
    ben.go("Enter")
    expect(ben.locator(".toast")).to_contain_text(f"Photo {photo.pk} is submitted")
    photo = fresh(photo)
    assert (photo.origin, photo.damage, photo.caption) == ("model", "Major", "Water at the bridge")
    assert (photo.taken.hour, photo.source) == (8, "https://example.org/post")
    assert photo.events.filter(kind="submitted").count() == 1 and not Draft.objects.exists()


def test_an_admin_keeps_corrections_and_starts_from_the_volunteers_reason(app, visit):
    photo, unseen, aside = app.submitted(caption="Old"), app.submitted(), app.held()
    decisions.set_aside(aside, app.ana, "Not relevant", "A beach")
    admin = visit("ada", photo)
    admin.field("damage").select_option("")
    admin.field("caption").fill("New")
    admin.keys("Escape", "b")
    admin.keyboard.insert_text("Check the pin")
    admin.go("Enter")
    assert (fresh(photo).damage, fresh(photo).caption) == ("", "New")
    admin.goto(photo.get_absolute_url())
    admin.keys("y")
    expect(admin.locator("#history")).to_contain_text("Damage cleared, was Minor")
    expect(admin.locator("#history")).to_contain_text("Caption: “Old” → “New”")
    admin.look("history-changes")
    admin.goto(unseen.get_absolute_url())
    admin.mouse.move(*admin.point("#send", 0.5, 0.5))
    admin.mouse.down(click_count=2)  # the second half of a double click on the page before
    admin.mouse.up(click_count=2)
    expect(admin.locator("#where")).to_contain_text("Placed by a person")
    admin.wait_for_timeout(300)
    assert fresh(unseen).state == State.SUBMITTED
    admin.goto(aside.get_absolute_url())
    admin.go("x", "Enter")
    assert fresh(aside).note == "Not relevant: A beach"


def test_forms_keep_their_fields_and_act_once(app, visit, tmp_path):
    area = Area.parse("26.45, -81.95 within 5km")
    (outline := tmp_path / "county.geojson").write_text(json.dumps(area.geojson))
    admin = visit("ada", "/activations/new/", phone=True)
    visit("ada", "/login/").sign_in("ada", app.password)  # which outdates the first tab's form
    admin.get_by_label("Incident").fill("Second Storm")
    admin.fill("[name=gallery]", "nowhere")
    admin.set_input_files("[name=area_file]", outline)
    admin.get_by_role("button", name="Activate").click()
    expect(admin.get_by_label("Use county.geojson")).to_be_checked()
    expect(admin.get_by_role("alert")).to_be_in_viewport()
    admin.look("activate-refused")
    admin.fill("[name=gallery]", "")
    admin.get_by_role("button", name="Activate").dblclick(delay=20)
    admin.wait_for_url("**/upload/")
    expect(admin.get_by_text("Nothing is searched")).to_be_visible()
    assert Activation.objects.get(incident="Second Storm").area.km2 == pytest.approx(area.km2)
    admin.get_by_role("link", name="Settings").click()
    admin.look("settings-empty")
    admin.get_by_text("Delete the activation").dblclick()
    expect(admin.locator(".toast")).to_contain_text("deleted")
    assert Activation.objects.count() == 1

    admin.goto("/account/")
    admin.get_by_label("What it is for").fill("map")
    admin.go("Enter")
    expect(admin.locator("code")).to_contain_text("cfx_")
    admin.reload()
    assert Token.objects.count() == 1
    admin.goto(app.url("demobilize/"))
    admin.get_by_role("link", name="Archive").click()
    expect(admin.get_by_role("alert")).to_contain_text("nothing to archive")
    admin.expect_refusal(400)


def test_an_upload_on_a_phone_says_what_became_of_each_file(app, visit):
    known = app.jpeg()
    app.approved(known, caption="First")
    tab, held = visit("ana", app.url("upload/"), phone=True), []
    tab.set_input_files("[type=file]", as_upload("known.jpg", known))
    tab.get_by_label("Caption").fill("Second")
    tab.get_by_label("Source link").fill("https://example.org/post")
    tab.get_by_label("Graphic").check()
    tab.route("**/upload/", lambda route: held.append(route), times=1)
    tab.get_by_role("button", name="Upload 1 photo").tap()
    tab.get_by_label("Caption").fill("For the next batch")
    held.pop().continue_()
    expect(tab.locator("#files")).to_contain_text("Added to it: graphic mark. Not kept: caption")
    expect(tab.get_by_label("Source link")).to_be_empty()
    expect(tab.get_by_label("Caption")).to_have_value("For the next batch")

    files = [as_upload("notes.jpg", b"text"), *(as_upload("a.jpg", app.jpeg()) for _ in range(3))]
    tab.set_input_files("[type=file]", files)
    tab.get_by_role("button", name="Upload 4 photos").tap()
    expect(tab.locator("#progress")).to_have_text("3 of 4 saved.")
    expect(tab.get_by_text("is not a picture")).to_be_in_viewport()
    tab.expect_refusal(415)
    tab.look("upload-refused")


# The app says what happened


def test_a_volunteer_corrects_the_original_and_a_time_in_the_future(app, visit):
    small, large = app.opened(app.picture(size=(240, 180))), app.opened(app.picture())
    assert fresh(small).repost_of == large
    tab = visit("ana", small, phone=True)
    tab.go("Enter")
    tab.field("position").fill(str(app.here))
    tab.field("precision").select_option("Exact")
    tab.look("repost")
    with tab.expect_navigation():
        tab.get_by_text("This is the original").dblclick()
    expect(tab.locator(".panel")).to_contain_text(f"the original of photo {large.pk}")
    assert fresh(large).repost_of == small

    tab.get_by_role("button", name="Time and link").tap()
    tab.field("taken").fill("2999-01-01T08:30")
    tab.get_by_role("button", name="Done").tap()
    tab.get_by_text("Submit and go on").tap()
    expect(tab.get_by_role("alert")).to_contain_text("in the future")
    expect(tab.get_by_role("alert")).to_be_in_viewport()
    tab.expect_refusal(400)
    tab.look("future")
    tab.get_by_role("alert").tap()
    expect(tab.get_by_role("alert")).to_have_count(0)
    expect(tab.field("precision")).to_have_value("Exact")


def test_open_pages_say_what_keeps_photos_from_being_searched(app, gallery, visit):
    photo = app.held()
    queue_tab, workspace = visit("ana", app.url("queue/"), phone=True), visit("ana", photo)
    app.set_area("10,10,11,11")
    report_outage(Outage.Service.TRIAGE, ModelError("There is no network."))
    app.work()
    for tab in queue_tab, workspace:
        tab.refresh()
    expect(queue_tab.get_by_text("no imagery in the area")).to_be_in_viewport()
    expect(queue_tab.get_by_text("Triage cannot be loaded")).to_be_in_viewport()
    expect(queue_tab.locator(".tile")).to_contain_text("Not searched")
    queue_tab.look("problems")
    expect(workspace.locator("#search-note")).to_contain_text("Nothing was searched")
    expect(workspace.locator("#status")).to_have_text("Not searched")
    expect(workspace.locator(".candidate")).to_have_count(0)
    workspace.look("unsearched")


def test_every_record_at_one_spot_can_be_opened(app, visit):
    photos = {f"/records/{app.approved().pk}/" for _ in range(10)}
    tab, listed = visit("vera", app.url()), set()
    tab.get_by_title("10 records").click()  # which zooms in
    tab.get_by_title("10 records").click()
    for page in "1 to 8 of 10", "9 to 10 of 10":
        if listed:
            tab.get_by_text("Older").click()
        expect(tab.locator(".leaflet-popup")).to_contain_text(page)
        listed |= {
            link.get_attribute("href") for link in tab.locator(".leaflet-popup .record a").all()
        }
    tab.look("popup")
    assert listed == photos
