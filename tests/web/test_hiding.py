"""What is hidden in one photo is hidden in every copy of it, and stays so after a purge."""

import io
import json
from functools import partial

import pandas as pd
import pytest

from crossfix.archive.store import read_archive
from crossfix.web.activations import lifecycle
from crossfix.web.jobs.inference import InferenceService
from crossfix.web.models import Lane, Photo
from crossfix.web.publishing import pictures
from crossfix.web.workflow import queue, redaction

HALF = [[0.0, 0.0, 0.5, 1.0]]
SMALL, LARGE = (240, 180), (480, 360)


def fresh(photo):
    return Photo.objects.get(pk=photo.pk)


def is_public(app, photo):
    return app.client("vera").get(f"/photos/{photo.pk}/large.jpg").status_code == 200


@pytest.mark.parametrize("hidden", [{"blurs": json.dumps(HALF)}, {"withheld": "on"}])
def test_copies_in_every_activation_are_hidden_until_an_admin_decides(app, hidden):
    first, link = app.activation, "https://example.org/repost"
    original, copy = app.approved(app.picture()), app.approved(app.picture(size=SMALL), source=link)
    app.activation = lifecycle.activate(app.ada, incident="Next Storm")
    elsewhere, unrelated = app.approved(app.picture(size=LARGE)), app.approved(app.picture(1))
    app.act("ada", "redact", copy, **hidden)  # any member hides the others
    app.service = InferenceService()  # the check for reposts needs no model
    late = app.approved(app.picture(size=(300, 225)))
    assert [is_public(app, photo) for photo in (original, elsewhere, late)] == [False] * 3
    assert is_public(app, unrelated)
    assert link not in app.client("vera").get(f"/records/{copy.pk}/").text

    app.act("ada", "redact", elsewhere, blurs=json.dumps(HALF))
    assert is_public(app, elsewhere) and not fresh(copy).hidden_as_copy
    app.activation = first
    assert "1 hidden copy" in app.client("ada").get(app.url("demobilize/")).text
    app.purge()
    assert not pictures.path(original, "large").exists()
    assert "hidden copy" not in app.client("ada").get(app.url("demobilize/")).text


def test_two_admins_who_hide_copies_in_two_activations_at_once_both_finish(app, at_once):
    here = app.approved(app.picture())
    app.activation = lifecycle.activate(app.ada, incident="Next Storm")
    there = app.approved(app.picture(size=SMALL))
    answers = at_once(
        partial(app.act, "ada", "redact", here, withheld="on"),
        partial(app.act, "abe", "redact", there, withheld="on"),
    )
    assert [answer.status_code for answer in answers] == [200, 200]
    assert fresh(here).withheld and fresh(there).withheld


@pytest.mark.parametrize(
    ("action", "data"),
    [("draft", {}), ("skip", {}), ("help", {"remark": "?"}), ("aside", {"reason": "Duplicate"})],
)
def test_graphic_holds_however_the_photo_is_left(app, action, data):
    copy, photo = app.approved(app.picture()), app.held(app.picture(size=SMALL))
    assert app.act("ana", action, photo, graphic="on", **data).status_code == 200
    assert fresh(photo).graphic and fresh(copy).graphic


def test_an_older_page_cannot_undo_a_cover_that_it_never_showed(app):
    photo = app.held()
    seen = {"seen_graphic": "false", "seen_redaction": photo.redaction_key}
    app.act("abe", "redact", photo, blurs=json.dumps(HALF), graphic="on")
    assert app.act("ada", "redact", photo, **seen).status_code == 409
    answer = app.act("ana", "submit", photo, position=str(app.here), precision="City", **seen)
    assert answer.status_code == 200
    assert (fresh(photo).blurs, fresh(photo).graphic) == (HALF, True)


def test_the_history_tells_uncovering_from_covering_and_hides_the_link(app):
    photo = app.held()
    record = {"position": str(app.here), "precision": "City", "source": "https://example.org/a"}
    app.act("ana", "submit", photo, **record)
    redaction.redact(photo, app.ada, blurs=HALF)
    assert "example.org" in app.history(photo) and "example.org" not in app.history(photo, "ana")
    redaction.redact(photo, app.ada, blurs=HALF)
    redaction.redact(photo, app.ada, blurs=[])
    assert list(photo.events.order_by("pk").values_list("kind", flat=True))[-3:] == [
        "submitted", "redacted", "uncovered",
    ]  # fmt: skip
    assert "Blurs removed: 1" in app.history(photo)


def test_after_a_purge_nothing_can_be_undone_and_a_copy_waits(app):
    original, copy = app.approved(app.picture()), app.approved(app.picture(size=SMALL))
    blurred = app.approved()
    redaction.redact(blurred, app.ada, blurs=HALF)
    app.purge()
    assert "permanent" in app.act("ada", "redact", blurred).json()["error"]
    assert app.act("ada", "reopen", blurred).status_code == 409
    app.act("ada", "redact", original, withheld="on")
    assert "cannot be restored" in app.act("ada", "redact", original).json()["error"]
    assert not pictures.path(original, "large").exists() and not is_public(app, copy)
    assert app.client("ada").get(f"/photos/{copy.pk}/large.jpg").status_code == 200
    app.act("ada", "redact", copy, withheld="on")
    assert not pictures.path(copy, "large").exists()


def test_a_purge_during_other_work_leaves_only_what_is_published(app, at_once, settings):
    kept, withheld = app.approved(), app.approved()
    for photo in kept, withheld:
        redaction.redact(photo, app.ada, blurs=HALF)
    lifecycle.close(app.activation, app.ada)
    purge = partial(app.client("ada").post, app.url("purge/"), {"confirm": "purge"})
    again = partial(app.client("abe").post, app.url("purge/"), {"confirm": "purge"})
    hide = partial(app.act, "abe", "redact", withheld, withheld="on", blurs=json.dumps(HALF))
    answers = at_once(purge, again, hide)
    assert [answer.status_code for answer in answers] == [302, 302, 200]
    left = set((settings.CROSSFIX.folder / "photos").glob("*/*/*"))
    assert left == {pictures.path(kept, size) for size in pictures.SIDES}
    assert app.activation.events.filter(kind="purged").count() == 1


def test_the_best_copy_is_the_original_unless_a_person_is_at_work(app):
    small, large = app.opened(app.picture(size=SMALL)), app.opened(app.picture(size=LARGE))
    assert (fresh(small).repost_of, fresh(small).lane) == (large, Lane.DOUBTFUL)
    with_gps = app.opened(app.picture(gps=app.here))
    assert {fresh(small).repost_of, fresh(large).repost_of} == {with_gps}
    assert (with_gps.repost_of, with_gps.lane) == (None, Lane.UNSEARCHED)

    taken = app.held(app.picture(1, SMALL))
    better = app.opened(app.picture(1, LARGE))
    assert better.repost_of == taken
    assert app.act("ben", "make-original", better).status_code == 403
    queue.take(better, app.ben)
    app.act("ben", "make-original", better)
    assert (fresh(taken).repost_of, fresh(better).repost_of) == (better, None)
    app.act("ada", "not-a-repost", taken)
    assert (fresh(taken).repost_of, fresh(taken).lane) == (None, Lane.UNSEARCHED)


def test_the_archive_counts_each_picture_once_and_says_whose_time_it_has(app, tmp_path):
    app.opened(app.picture(size=LARGE))  # the original, which nobody has located
    first = app.approved(app.picture(), taken=app.activation.created)
    second = app.approved(app.picture(size=SMALL))
    content = app.client("ada").get(app.url("archive.parquet", api=True)).content
    (path := tmp_path / "archive.parquet").write_bytes(content)
    archive = read_archive(path).set_index("id")
    assert archive["duplicate_of"].to_dict() == {
        str(first.key): "",
        str(second.key): str(first.key),
    }
    assert archive.loc[str(second.key), "duplicate_by"] == "image"
    table = app.client("ada").get(app.url("records.csv", api=True)).content
    for exported in pd.read_parquet(path), pd.read_csv(io.BytesIO(table)):
        times = exported.set_index("id")["time_from"].to_dict()
        assert times == {str(first.key): "given", str(second.key): "upload"}
