"""Lanes follow the latest search, and a second look runs behind everything else."""

import io
import shutil
from contextlib import suppress

import pytest
from django.utils import timezone
from PIL import Image

from crossfix import GalleryError, ModelError, Position, Verdict
from crossfix.web.jobs import runner
from crossfix.web.jobs.inference import InferenceService
from crossfix.web.models import Job, JobType, Lane, Outage, Photo, State
from crossfix.web.workflow import decisions, queue

AWAY = Position(lat=26.5, lon=-81.93)


def fresh(photo):
    return Photo.objects.get(pk=photo.pk)


def work_later(app):
    Job.objects.exclude(not_before=None).update(not_before=timezone.now())
    app.work()


def test_a_gallery_that_comes_back_is_searched_without_being_asked(app, gallery):
    gallery.is_missing = True
    held, waiting = app.held(), app.opened()
    assert {held.lane, waiting.lane} == {Lane.UNSEARCHED}
    assert app.status(held)["problem"] == "Nothing was searched. scripted is not a gallery."
    assert "scripted is not a gallery" in app.client("ana").get(app.url("queue/")).text
    work_later(app)
    assert held.searches.count() == 1
    gallery.is_missing = False
    work_later(app)
    assert {fresh(held).lane, fresh(waiting).lane} == {Lane.REVIEW}
    answer = app.act("ana", "submit", held, position=str(app.here), precision="Street")
    assert answer.status_code == 200  # the search has not outdated her page


def test_the_area_bounds_every_search_and_one_that_misses_is_named(app, gallery):
    app.set_area("-82,26.4,-81.9,26.5")
    photo = app.held()
    gallery.answer = Verdict.LIKELY, app.here
    app.act("ana", "search", photo, area="-81.96,26.3,-81,27")
    app.work()
    assert gallery.areas[-1].bounds == pytest.approx((-81.96, 26.4, -81.9, 26.5))
    assert fresh(photo).lane == Lane.LIKELY
    assert "outside" in app.act("ana", "search", photo, area="-81,26,-80,27").json()["error"]

    app.set_area("10,10,11,11")
    app.work()
    assert (fresh(photo).lane, app.status(photo)["candidates"]) == (Lane.UNSEARCHED, [])
    for page in "settings/", "upload/", "queue/":
        assert "no imagery in the area" in app.client("ada").get(app.url(page)).text


def test_a_search_with_settings_that_changed_meanwhile_is_repeated(app, gallery):
    photo = app.upload()
    job = runner.next_job(runner.URGENT)
    app.set_area("-82,26.4,-81.9,26.5")
    runner.run(job, app.service)
    assert fresh(photo).state == State.PROCESSING
    app.work()
    assert photo.searches.count() == 1 and gallery.areas[-1] == app.activation.area


def test_triage_that_cannot_load_is_named_until_it_can(app, monkeypatch):
    def unreachable():
        raise ModelError("There is no network.")

    monkeypatch.setattr("crossfix.triage.Triage", unreachable)
    app.service = InferenceService()
    app.service.load_triage()
    assert "There is no network." in app.client("ana").get(app.url("upload/")).text
    assert "Triage could not look" in app.client("ana").get(app.opened().get_absolute_url()).text
    monkeypatch.setattr("crossfix.triage.Triage", lambda: app.triage)
    InferenceService().load_triage()
    assert not Outage.objects.exists()


def test_only_doubtful_photos_get_a_second_look_and_new_ones_go_first(app, gallery, second_look):
    doubtful = app.upload()
    app.work(runner.URGENT)
    gallery.answer = Verdict.LIKELY, app.here
    likely = app.upload()
    assert runner.next_job([JobType.SECOND_LOOK]) is None
    app.work(runner.URGENT)
    assert app.status(doubtful)["secondLook"] and not app.status(likely)["secondLook"]
    app.work()
    assert (likely.searches.count(), doubtful.searches.count()) == (1, 2)
    assert (fresh(doubtful).lane, fresh(doubtful).verdict) == (Lane.LIKELY, Verdict.LIKELY)
    answer = app.client("ana").get(f"/api/v1/photos/{doubtful.pk}").json()
    assert (answer["thorough"], answer["notes"]) == (True, ["The photo matched mirrored."])


def test_a_pin_from_before_the_second_look_still_counts(app, gallery, second_look):
    gallery.second_answer = Verdict.LIKELY, AWAY
    photo = app.held()
    seen = photo.searches.earliest("pk")
    record = {"position": str(app.here), "precision": "Street", "origin": "model"}
    assert app.act("ana", "submit", photo, search_id=seen.pk, **record).status_code == 200
    photo = fresh(photo)
    assert (photo.origin, photo.took_first, photo.verdict) == ("model", True, Verdict.REVIEW)


@pytest.mark.parametrize("meanwhile", ["submit", "search"])
def test_a_second_look_that_a_person_has_overtaken_is_dropped(app, gallery, second_look, meanwhile):
    photo = app.upload()
    app.work(runner.URGENT)
    queue.take(photo, app.ana)

    def overtake():
        if meanwhile == "submit":
            decisions.submit(photo, app.ana, app.here, precision="Street")
        else:
            app.act("ana", "search", photo, area="-82,26.4,-81.9,26.5")
            app.work(runner.URGENT)

    gallery.during_second_look = overtake
    runner.run(runner.next_job([JobType.SECOND_LOOK]), app.service)
    assert not photo.searches.filter(thorough=True).exists()


def test_without_the_larger_model_the_work_goes_on(app, gallery, second_look, fake_judge):
    def unreachable():
        raise ModelError("There is no network.")

    gallery.during_second_look = unreachable
    photo = app.upload()
    app.work([*runner.URGENT, JobType.SECOND_LOOK])
    status = app.status(photo)
    assert status["candidates"] and status["judging"] and not status["secondLook"]
    assert "second look cannot be loaded" in app.client("ana").get(app.url("queue/")).text
    Job.objects.filter(kind=JobType.JUDGE).delete()
    gallery.during_second_look = lambda: None
    work_later(app)
    assert app.status(photo)["thorough"] and not Outage.objects.exists()


def test_a_gallery_without_a_second_look_is_asked_once(app, gallery, second_look, fake_judge):
    def refuse():
        raise GalleryError("A second look needs a gallery of the default recipe.")

    gallery.during_second_look = refuse
    photo = app.upload()
    app.work([*runner.URGENT, JobType.SECOND_LOOK])
    assert len(gallery.areas) == 2 and not Outage.objects.exists()
    assert [job.kind for job in photo.jobs.all()] == [JobType.JUDGE]


def test_a_second_look_waits_for_a_missing_gallery(app, gallery, second_look):
    photo = app.upload()
    app.work(runner.URGENT)
    gallery.is_missing = True
    app.work()
    gallery.is_missing = False
    work_later(app)
    assert app.status(photo)["thorough"]


def test_second_looks_that_kill_their_process_are_paused(app, gallery, second_look):
    def die():
        raise SystemExit

    gallery.during_second_look = die
    photos = [app.upload() for _ in range(6)]
    for _ in range(20):
        with suppress(SystemExit):
            app.work()
    photos.append(app.opened())
    assert len(gallery.areas) == len(photos) + runner.ATTEMPTS
    assert "lack of memory" in app.client("ana").get(app.url("queue/")).text
    gallery.during_second_look = lambda: None
    work_later(app)
    assert app.status(photos[-1])["thorough"] and not Outage.objects.exists()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_animation_is_located_by_the_frame_that_people_see(town_app, town):
    first = Image.open(io.BytesIO(town_app.picture(size=(448, 336))))
    street = Image.open(town / "photos/0000.jpg")
    first.save(file := io.BytesIO(), "GIF", append_images=[street], save_all=True, duration=1000)
    assert town_app.opened(file.getvalue()).lane == Lane.NO_MATCH
    assert town_app.opened((town / "photos/0000.jpg").read_bytes()).lane == Lane.LIKELY


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_real_gallery_can_vanish_and_return_under_a_running_app(
    app, town, town_gallery, tmp_path
):
    folder = shutil.copytree(town_gallery.store.folder, tmp_path / "gallery")
    app.edit(gallery=str(folder))
    assert "Nothing is searched" not in app.client("ana").get(app.url("queue/")).text
    folder.rename(tmp_path / "unmounted")
    photo = app.opened((town / "photos/0000.jpg").read_bytes())
    assert photo.lane == Lane.UNSEARCHED
    assert "is not a gallery" in app.client("ana").get(app.url("queue/")).text
    assert app.client("ana").get(app.url("spot/"), {"position": "27, -85"}).status_code == 200
    (tmp_path / "unmounted").rename(folder)
    work_later(app)
    assert app.status(photo)["candidates"]
