import io
import socket
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from crossfix.errors import CrossfixError, ModelError
from crossfix.web.accounts import people
from crossfix.web.activations import lifecycle
from crossfix.web.forms import parse_past_time
from crossfix.web.jobs import runner
from crossfix.web.jobs.inference import InferenceService
from crossfix.web.models import Job, Lane, Photo, State
from crossfix.web.publishing import pictures
from crossfix.web.workflow import intake


@pytest.fixture
def send(app):
    token = {"Authorization": f"Bearer {people.new_token(app.ana, 'script')}"}

    def post(content, **about):
        data = {"file": SimpleUploadedFile("storm.HEIC", content), **about}
        return app.client().post(app.url("photos", api=True), data, headers=token)

    return post


def test_a_photo_is_kept_once_and_its_link_is_not_fetched(app, send, at_once):
    content = app.jpeg()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        link = f"http://127.0.0.1:{listener.getsockname()[1]}/post"
        about = {"source": link, "caption": "Main St", "taken": "2024-01-01T08:00:00-05:00"}
        answers = at_once(*[lambda: send(content, **about)] * 3)
        app.work()
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert sorted(answer.status_code for answer in answers) == [200, 200, 201]
    photo = Photo.objects.get()
    assert (photo.source, photo.taken.hour, photo.state) == (link, 13, State.OPEN)
    assert pictures.path(photo, pictures.ORIGINAL).read_bytes() == content


def test_bad_uploads_are_refused_with_the_reason(app, send, monkeypatch):
    Image.new("RGB", (200, 200)).save(png := io.BytesIO(), "PNG")
    monkeypatch.setattr(intake, "MAX_PIXELS", 30_000)
    monkeypatch.setattr(intake, "MAX_BYTES", 50_000)
    for answer, words in [
        (send(b"<svg onload=alert(1)>"), "not a picture"),
        (send(app.jpeg()[:2000]), "truncated"),
        (send(png.getvalue()), "megapixels"),
        (send(app.jpeg() + bytes(50_000)), "MB"),
        (send(b""), "empty"),
        (send(app.jpeg(), source="javascript:alert(1)"), "valid URL"),
        (send(app.jpeg(), taken="2999-01-01"), "future"),
        (send(app.jpeg(), caption="a\0b"), "Null"),
    ]:
        assert answer.status_code in (400, 415)
        assert words in answer.json()["error"]
    assert not Photo.objects.exists()


def test_copies_are_upright_and_carry_no_metadata(app):
    tags = Image.Exif()
    tags[ExifTags.Base.Artist], tags[ExifTags.Base.Orientation] = "Ana Secret", 6
    tags[ExifTags.IFD.GPSInfo] = {1: "S", 2: (38.0, 1.5, 0.0), 3: "E", 4: (145.0, 15.0, 0.0)}
    photo = app.approved(app.jpeg(exif=tags, comment="Ana Secret", xmp=b"Ana Secret"))
    assert (photo.camera_lat, photo.camera_lon) == (-38.025, 145.25)
    for size in pictures.SIDES:
        copy = app.client("vera").get(f"/photos/{photo.pk}/{size}.jpg").content
        assert b"Secret" not in copy and b"Exif" not in copy
        assert Image.open(io.BytesIO(copy)).size == (120, 160)
    assert app.client("ana").get(f"/photos/{photo.pk}/original.jpg").status_code == 404


def test_triage_only_suggests(app):
    photo = app.opened()
    assert (photo.lifeline, photo.damage) == ("Transportation", "Minor")
    assert (photo.hazard, photo.tags) == ("Flood", ["Highway or Road"])
    app.triage.says |= {"relevant": 0.1, "kind": "meme"}
    meme = app.opened()
    assert (meme.state, meme.lane) == (State.OPEN, Lane.DOUBTFUL)
    assert "takes this for a meme" in app.client("ana").get(meme.get_absolute_url()).text


def test_a_repost_is_found_from_an_earlier_activation_after_a_restart(app, town):
    original = app.opened((town / "photos/0001.jpg").read_bytes())
    app.activation = lifecycle.activate(app.ada, incident="Next Storm")
    app.service = InferenceService(app.triage)
    Image.open(town / "photos/0001.jpg").resize((320, 240)).save(small := io.BytesIO(), "JPEG")
    repost = app.opened(small.getvalue())
    assert (repost.repost_of, repost.lane) == (original, Lane.DOUBTFUL)
    assert "from Test Flood" in app.client("ana").get(repost.get_absolute_url()).text


def test_a_photo_that_kills_the_worker_does_not_block_the_queue(app, monkeypatch):
    poison, fine = app.upload(), app.upload()
    suggest, seen = app.service.triage, []

    def die_on_poison(photo):
        seen.append(photo.pk)
        if photo == poison:
            raise SystemExit
        return suggest(photo)

    monkeypatch.setattr(app.service, "triage", die_on_poison)
    for _ in range(runner.ATTEMPTS):
        with pytest.raises(SystemExit):
            app.work()
    app.work()
    assert seen == [poison.pk, fine.pk, poison.pk, poison.pk]
    assert set(Photo.objects.values_list("state", flat=True)) == {State.OPEN}
    assert poison.searches.get().problem == runner.GAVE_UP
    assert not Job.objects.exists()


def test_without_its_models_the_queue_still_fills(app, monkeypatch):
    def unreachable():
        raise ModelError("There is no network.")

    monkeypatch.setattr("crossfix.triage.Triage", unreachable)
    app.service = InferenceService()
    app.service.load_triage()
    app.edit(gallery="gone")
    photo = app.opened()
    assert (photo.state, photo.lane) == (State.OPEN, Lane.UNSEARCHED)
    assert "is not a gallery" in photo.searches.get().problem


def test_the_api_lists_changes_and_gives_candidates(town_app, send, town):
    app, client = town_app, town_app.client("ana")
    sent = send((town / "photos/0000.jpg").read_bytes()).json()
    first = client.get(app.url("photos", api=True)).json()
    assert [listed["state"] for listed in first["photos"]] == ["processing"]
    assert client.get(app.url("photos", api=True), {"after": first["after"]}).json()["photos"] == []
    app.work()
    [changed] = client.get(app.url("photos", api=True), {"after": first["after"]}).json()["photos"]
    assert (changed["id"], changed["state"]) == (sent["id"], "open")
    found = client.get(f"/api/v1/photos/{sent['id']}").json()["candidates"]
    assert [candidate["rank"] for candidate in found] == list(range(1, len(found) + 1))
    assert found[0]["street"]["credit"] == "Synthetic town"


def test_the_api_guesses_nothing(app, send):
    for word in "no", "0", "False", "off", "":
        assert send(app.jpeg(), graphic=word).json()["graphic"] is False
    assert send(app.jpeg(), graphic="yes").json()["graphic"] is True
    soon = (timezone.now() + timedelta(hours=3)).isoformat()
    two_files = [SimpleUploadedFile(name, app.jpeg()) for name in "ab"]
    for about, words in [
        ({"graphic": "maybe"}, "true or false"),
        ({"taken": "03/04/2024"}, "ISO 8601"),
        ({"taken": soon}, "future"),
        ({"file": two_files}, "several files"),
        ({"other": SimpleUploadedFile("b", app.jpeg())}, "several files"),
        ({"caption": ["one", "two"]}, "more than once"),
    ]:
        answer = send(app.jpeg(), **about)
        assert answer.status_code == 400 and words in answer.json()["error"]
    assert Photo.objects.count() == 6


@given(st.text() | st.datetimes(timezones=st.none() | st.just(UTC)).map(datetime.isoformat))
def test_a_time_is_refused_or_lies_in_the_past(text):
    with suppress(CrossfixError):
        assert parse_past_time(text).year in range(1970, timezone.now().year + 2)


def test_details_of_a_known_file_are_kept_or_named(app, send):
    content, link = app.jpeg(), "https://example.org/post"
    photo = app.opened(content, caption="First")
    answer = send(content, caption="Second", source=link, graphic="true").json()
    assert (answer["added"], answer["not_kept"]) == (["source", "graphic"], ["caption"])
    assert (answer["caption"], answer["source"], answer["graphic"]) == ("First", link, True)
    assert send(content, caption="First", source=link).json()["message"] == ""
    assert f"Source link: {link}" in app.history(photo)

    app.approved(content := app.jpeg())  # whose new caption nobody would have vetted
    answer = send(content, caption="Unread").json()
    assert (answer["caption"], answer["not_kept"]) == ("", ["caption"])
