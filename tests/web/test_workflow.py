import html
import json
import re
from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone

from crossfix.errors import ConflictError
from crossfix.geo import Position
from crossfix.web.activations import lifecycle
from crossfix.web.models import Activation, Draft, Lane, Origin, Photo, State
from crossfix.web.workflow import decisions, lists, queue

RECORD = {"position": "26.45, -81.95", "precision": "Exact", "lifeline": "Energy"}


def fresh(photo):
    return Photo.objects.get(pk=photo.pk)


def test_the_queue_goes_by_priority_and_then_by_need(app):
    plain = app.opened()
    returned = app.submitted()
    decisions.send_back(returned, app.ada, "Wrong street")
    app.triage.says["lifeline"] = "Energy"
    urgent = app.opened()
    app.triage.says["kind"] = "meme"
    meme = app.opened()
    assert list(queue.waiting(app.activation)) == [returned, plain, urgent, meme]
    app.edit(priorities=["Energy"])
    assert list(queue.waiting(app.activation)) == [urgent, returned, plain, meme]
    assert queue.take_next(app.activation, app.ben, Lane.DOUBTFUL) == meme


def test_pages_of_the_queue_list_each_photo_once(app, monkeypatch):
    monkeypatch.setattr(lists, "PAGE_SIZE", 2)
    app.edit(priorities=["Energy"])
    for lifeline in "Energy", None, "Energy", None, "Energy":
        app.triage.says["lifeline"] = lifeline
        app.opened()
    listed, link = [], ["", ""]
    while link:
        page = app.client("ana").get(app.url("queue/") + html.unescape(link[1])).text
        listed += map(int, re.findall(r'id="open-(\d+)"', page))
        link = re.search(r'id="more" class="button" href="(.*?)"', page)
    assert listed == [photo.pk for photo in queue.waiting(app.activation)]


def test_volunteers_who_ask_at_once_get_different_photos(app, at_once):
    photos, people = [app.opened() for _ in range(3)], [app.ana, app.ben, app.ada, app.abe]
    taken = at_once(*(partial(queue.take_next, app.activation, user) for user in people))
    assert sorted(got.pk for got in taken if got) == [photo.pk for photo in photos]
    assert [queue.take_next(app.activation, user) for user in people] == taken


def test_a_hold_lapses_and_the_late_volunteer_is_told(app):
    photo = app.held()
    assert "ana is working" in app.act("ben", "take", photo).json()["error"]
    assert app.act("ben", "submit", photo, **RECORD).status_code == 409
    Photo.objects.update(held_until=timezone.now() - timedelta(seconds=1))
    assert queue.take_next(app.activation, app.ben) == photo
    assert "taken by ben" in app.act("ana", "submit", photo, **RECORD).json()["error"]
    assert app.act("ana", "hold", photo).status_code == 409


def test_help_and_skipping_pass_a_photo_to_somebody_else(app):
    first, second = app.held(), app.opened()
    assert app.act("ana", "help", first).status_code == 400
    answer = app.act("ana", "help", first, remark="Which bridge?")
    assert answer.json() == {"next": second.get_absolute_url()}
    assert app.act("ana", "skip", fresh(second)).json() == {"next": app.url("queue/")}
    helped = queue.take_next(app.activation, app.ben)
    assert (helped, helped.lane, helped.note) == (first, Lane.HELP, "Which bridge?")


def test_a_point_needs_a_readable_position_and_a_precision(app):
    photo = app.held()
    for wrong in {"precision": ""}, {"position": "57983, 12"}, {"position": ""}, {"tags": "x"}:
        assert app.act("ana", "submit", photo, **RECORD | wrong).status_code == 400
    app.act("ana", "submit", photo, **RECORD | {"position": "N 45° 25.495’ W 075° 41.740’"})
    photo = fresh(photo)
    assert (photo.lat, photo.lon) == pytest.approx((45.424917, -75.695667))
    assert (photo.state, photo.origin, photo.holder) == (State.SUBMITTED, Origin.PERSON, None)


def test_two_admins_at_once_make_one_change_that_can_be_undone(app, at_once):
    photo = app.submitted()
    answers = at_once(
        *(partial(app.act, admin, "approve", photo, **RECORD) for admin in ("ada", "abe"))
    )
    assert sorted(answer.status_code for answer in answers) == [200, 409]
    winner = photo.events.get(kind="approved").actor
    assert any(f"approved by {winner}" in answer.json().get("error", "") for answer in answers)
    with pytest.raises(ConflictError):  # also for one who read it before the other wrote
        decisions.reject(photo, app.abe, "Other")
    app.act("abe", "reopen", fresh(photo))
    assert fresh(photo).state == State.SUBMITTED


def test_who_did_what_is_kept(app):
    photo = app.submitted()
    assert app.act("ada", "return", photo).status_code == 400
    assert app.act("ada", "reject", photo).status_code == 400
    app.act("ada", "return", photo, remark="Look again")
    assert app.act("ada", "approve", fresh(photo), **RECORD).status_code == 409
    app.act("ben", "take", photo)
    app.act("ben", "aside", fresh(photo), reason="Not locatable")
    app.act("abe", "reject", fresh(photo), reason="Not relevant", remark="Old")
    assert (fresh(photo).note, fresh(photo).position) == ("Not relevant: Old", None)
    app.act("ada", "reopen", fresh(photo))
    assert fresh(photo).state == State.SET_ASIDE
    assert list(photo.events.order_by("pk").values_list("kind", "actor__username")) == [
        ("uploaded", "ana"), ("triaged", None), ("taken", "ana"), ("submitted", "ana"),
        ("returned", "ada"), ("taken", "ben"), ("set_aside", "ben"), ("rejected", "abe"),
        ("reopened", "ada"),
    ]  # fmt: skip


def test_the_origin_of_a_position_is_worked_out_by_the_server(town_app, town):
    app = town_app
    photo = app.held((town / "photos/0000.jpg").read_bytes())
    first, second = (Position(**found["position"]) for found in photo.searches.get().candidates[:2])
    for position, took_first in (second, False), (first, True):
        queue.take(photo, app.ana)
        app.act("ana", "submit", photo, position=str(position), precision="Street")
        photo = fresh(photo)
        assert (photo.origin, photo.took_first) == (Origin.MODEL, took_first)
        if not took_first:
            decisions.send_back(photo, app.ada, "No")
    app.act("ada", "approve", photo, **RECORD, position_confirmed="on")
    assert fresh(photo).origin == Origin.PERSON
    assert photo.events.get(kind="approved").details["lat"] == 26.45


def test_searching_again_stays_in_the_drawn_area(town_app, town):
    app = town_app
    photo = app.held((town / "photos/0000.jpg").read_bytes())
    last = photo.searches.get().candidates[-1]["reference"]
    box = [last["lon"] - 1e-4, last["lat"] - 1e-4, last["lon"] + 1e-4, last["lat"] + 1e-4]

    def search(area):
        assert app.act("ana", "search", fresh(photo), area=area).status_code == 200
        assert app.client("ana").get(f"/photos/{photo.pk}/candidates/").json()["searching"]
        app.work()
        return app.client("ana").get(f"/photos/{photo.pk}/candidates/").json()

    [only] = search(",".join(map(str, box)))["candidates"]
    assert (only["lat"], only["lon"]) == pytest.approx((last["lat"], last["lon"]), abs=1e-4)
    nowhere = search("10,10,11,11")
    assert "no imagery" in nowhere["problem"] and nowhere["candidates"] == [only]
    for wrong in str(town / "street.csv"), "nan,1,2,3", "1,2":
        assert app.act("ana", "search", fresh(photo), area=wrong).status_code == 400


def test_a_gallery_that_is_set_later_is_searched_and_judged(
    app, town, town_gallery, fake_judge, monkeypatch
):
    monkeypatch.setattr("crossfix.locate.confidence.LIKELY", 2)
    monkeypatch.setattr("crossfix.locate.confidence.REVIEW", 0)
    photo = app.opened((town / "photos/0000.jpg").read_bytes())
    app.edit(gallery=str(town_gallery.store.folder))
    app.work()
    assert fresh(photo).lane == Lane.REVIEW
    evidence = app.client("ana").get(f"/photos/{photo.pk}/candidates/").json()["evidence"][0]
    assert "60 of 60 points" in evidence and "&lt;b&gt;alike" in evidence


def test_settings_are_checked_and_saved_once(app, tmp_path):
    from django.core.files.uploadedfile import SimpleUploadedFile

    def save(**data):
        data = {"incident": "Cyclone", "version": app.activation.version} | data
        return app.client("ada").post(app.url("settings/"), data)

    assert "is not a gallery" in save(gallery=tmp_path).text
    assert "not an area" in save(area="somewhere").text
    assert "a.geojson" in save(area_file=SimpleUploadedFile("a.geojson", b"{")).text
    assert save(area="176,-19,-178,-16").status_code == 302
    assert save(public="on").status_code == 409
    saved = Activation.objects.get()
    assert saved.area.contains(-17, -179) and not saved.public
    spot = app.client("ana").get(app.url("spot/"), {"position": "26.45, -81.95"}).json()
    assert spot["outside"]


def test_a_closed_activation_takes_no_work_but_allows_a_takedown(app):
    approved, held, waiting = app.approved(), app.held(), app.upload()
    lifecycle.close(app.activation, app.ada)
    app.work()
    assert "closed" in app.act("ana", "submit", held, **RECORD).json()["error"]
    with pytest.raises(ConflictError):
        app.upload()
    assert app.act("ada", "reject", approved, reason="Other").status_code == 200
    lifecycle.resume(app.activation, app.ada)
    app.work()
    assert fresh(waiting).state == State.OPEN


def test_one_photo_goes_to_one_of_those_who_take_it_or_decide_at_once(app, at_once):
    photo = app.opened()
    answers = at_once(*(partial(app.act, who, "take", photo) for who in ("ana", "ben", "ada")))
    assert sorted(answer.status_code for answer in answers) == [302, 409, 409]
    photo = app.submitted()
    answers = at_once(
        partial(app.act, "ana", "withdraw", photo),
        partial(app.act, "ada", "approve", photo, **RECORD),
    )
    assert sorted(answer.status_code for answer in answers) == [200, 409]


def test_a_claimed_origin_counts_only_if_the_position_bears_it_out(app, gallery):
    elsewhere = Position(lat=26.46, lon=-81.95)
    photo = app.held(app.picture(gps=app.here))  # its first candidate is on the same spot
    for position, claimed, stored in [
        (app.here, "camera", "camera"),
        (app.here, "model", "model"),
        (app.here, "person", "person"),
        (elsewhere, "camera", "person"),
        (elsewhere, "model", "person"),
    ]:
        app.act("ana", "submit", fresh(photo), **RECORD | {"position": position, "origin": claimed})
        assert fresh(photo).origin == stored
        assert app.act("ben", "withdraw", fresh(photo)).status_code == 409
        assert app.act("ana", "withdraw", fresh(photo)).status_code == 200


def test_a_position_far_from_the_gallery_must_be_confirmed(app, gallery):
    photo, swapped = app.held(), RECORD | {"position": "-81.95, 26.45"}
    assert "confirm it" in app.act("ana", "submit", photo, **swapped).json()["error"]
    assert app.act("ana", "submit", photo, **swapped, position_confirmed="on").status_code == 200


def test_drafts_pass_on_in_the_queue_and_stay_private_in_review(app):
    def draft(who, photo):
        page = app.client(who).get(photo.get_absolute_url()).text
        return json.loads(re.search(r'id="setup".*?>(.*?)</script>', page)[1])["draft"]

    photo, unfinished = app.held(), RECORD | {"position": "26.4", "precision": ""}
    assert app.act("ben", "draft", photo, **unfinished).status_code == 409
    app.act("ana", "aside", photo, reason="Duplicate", **unfinished)
    app.act("ada", "reject", fresh(photo), reason="Other")
    app.act("ada", "reopen", fresh(photo))
    assert fresh(photo).note == "Duplicate"
    app.act("ada", "return", fresh(photo), remark="It is not")
    assert draft("ben", photo)["position"] == "26.4"

    photo = app.submitted()
    app.act("ada", "draft", photo, **unfinished)
    assert draft("ada", photo)["lifeline"] == "Energy"
    assert draft("abe", photo) == draft("ana", photo) == {}
    app.act("ada", "return", photo, remark="Finish this", **unfinished)
    assert draft("ana", photo)["lifeline"] == "Energy"
    app.purge()
    assert not Draft.objects.exists()


def test_the_time_and_the_link_can_be_corrected(app):
    taken = timezone.now() - timedelta(days=1)
    photo = app.held(taken=taken, source="https://example.org/a")
    assert "future" in app.act("ana", "submit", photo, **RECORD, taken="2999-01-01T00:00").text
    app.act("ana", "submit", photo, **RECORD, taken=f"{taken:%Y-%m-%dT%H:%M}")
    assert (fresh(photo).taken, fresh(photo).source) == (taken, "https://example.org/a")
    app.act("ada", "approve", fresh(photo), **RECORD, taken="", source="https://example.org/b")
    assert (fresh(photo).taken, fresh(photo).source) == (None, "https://example.org/b")
    assert "Time cleared, was" in app.history(photo)
