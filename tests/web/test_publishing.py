import io
import json
import zipfile
from datetime import timedelta
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from django.db import connection
from django.utils import timezone
from PIL import Image

from crossfix.archive.store import read_archive
from crossfix.geo import Position
from crossfix.report.longitudinal.study import select_records
from crossfix.sources.triplets import read_triplets
from crossfix.web.activations import lifecycle
from crossfix.web.models import Photo
from crossfix.web.publishing import pictures
from crossfix.web.workflow import decisions, redaction

NASTY = '=cmd|"/c" <script>alert(1)</script> ]]> & \x0b é'
WORLD = {"box": "-180,-90,180,90"}
LEFT_HALF = json.dumps([[0, 0, 0.5, 1]])


def detail(jpeg):
    """How much neighbouring pixels differ, on the left and on the right."""
    steps = np.abs(np.diff(np.asarray(Image.open(io.BytesIO(jpeg)), float), axis=1))
    return steps[:, :70].mean(), steps[:, 90:].mean()


def feed(app, who="vera"):
    features = app.client(who).get(app.url("feed.geojson", api=True)).json()["features"]
    return [feature["properties"] for feature in features]


def test_exports_hold_approved_records_and_keep_text_as_text(app, tmp_path):
    app.edit(public=True)

    def export(extension):
        content = app.client().get(app.url(f"records.{extension}", api=True)).content
        (path := tmp_path / f"records.{extension}").write_bytes(content)
        return path

    assert all(gpd.read_file(export(kind)).empty for kind in ("geojson", "gpkg"))
    photo, _ = app.approved(caption=NASTY, damage="Major"), app.submitted()
    for extension in "geojson", "gpkg", "kml":
        [point] = (features := gpd.read_file(export(extension))).geometry
        assert (point.y, point.x) == (app.here.lat, app.here.lon)
        assert extension == "kml" or features["caption"].tolist() == [NASTY]
    [row] = pd.read_csv(export("csv")).to_dict("records")
    assert (row["caption"], row["lon"], row["damage"]) == ("'" + NASTY, -81.95, "Major")
    kml = ElementTree.parse(export("kml"))
    assert "<script>" not in kml.find(".//{*}description").text
    assert kml.find(".//{*}Data[@name='caption']/{*}value").text == NASTY.replace("\x0b", " ")
    assert "<script>alert" not in app.client().get(f"/records/{photo.pk}/").text


def test_public_output_names_nobody(app):
    app.ana.username, app.ada.username = "quixote", "quixotic"
    app.ana.save(), app.ada.save()
    app.edit(public=True)
    photo = app.approved()
    exports = (app.url(f"records.{kind}", api=True) for kind in ("geojson", "csv", "gpkg", "kml"))
    for target in "/", app.url(), app.url("cards/"), f"/records/{photo.pk}/", *exports:
        answer = app.client().get(target)
        assert answer.status_code == 200
        assert b"quixot" not in answer.content and b"a.jpg" not in answer.content


def test_the_map_counts_and_feed_follow_each_change(app):
    def shown(**filters):
        found = app.client("vera").get(app.url("clusters/"), WORLD | filters).json()["clusters"]
        return sum(cluster["count"] for cluster in found)

    old = app.approved(damage="Major", taken=timezone.now() - timedelta(days=3))
    assert (shown(), len(feed(app))) == (1, 1)
    app.approved(lifeline="Energy")
    assert [shown(), shown(damage="Major"), shown(lifeline="Energy"), shown(hours=6)] == [
        2,
        1,
        1,
        1,
    ]
    assert ">1</b> of 2 approved" in app.client("vera").get(app.url(), {"damage": "Major"}).text
    target = app.url("feed.geojson", api=True)
    seen = {"If-None-Match": app.client("vera").get(target)["ETag"]}
    assert app.client("vera").get(target, headers=seen).status_code == 304
    decisions.reopen(old, app.ada)
    assert app.client("vera").get(target, headers=seen).status_code == 200
    assert (shown(), [record["lifeline"] for record in feed(app)]) == (1, ["Energy"])


def test_a_blur_holds_in_every_size_and_beats_the_browser_cache(app):
    photo, vera = app.approved(source="https://example.org/post"), app.client("vera")
    targets = [f"/photos/{photo.pk}/{size}.jpg" for size in pictures.SIDES]
    before = [vera.get(target) for target in targets]
    for wrong in "[[0,0,2,1]]", "[[0,0]]", '"abc"', "[[0,0,NaN,1]]", "7":
        assert app.act("ada", "redact", photo, blurs=wrong).status_code == 400
    app.act("ada", "redact", photo, blurs=LEFT_HALF)
    for target, old in zip(targets, before, strict=True):
        assert "no-store" in old["Cache-Control"]
        left, right = detail(vera.get(target).content)
        assert left < right / 10 and min(detail(old.content)) > right / 2
    assert feed(app)[0]["source"] == ""
    assert "example.org" not in vera.get(f"/records/{photo.pk}/").text


def test_withheld_and_graphic_images(app):
    app.edit(public=True)
    withheld, graphic = app.approved(), app.approved(graphic=True)
    app.act("ada", "redact", withheld, withheld="on")
    for size in pictures.SIDES:
        target = f"/photos/{withheld.pk}/{size}.jpg"
        statuses = [app.client(who).get(target).status_code for who in (None, "vera", "ana", "ada")]
        assert statuses == [404, 404, 404, 200]
    assert [record["image"] for record in feed(app, None)] == ["", ""]
    for target in app.url(), app.url("cards/"), f"/records/{graphic.pk}/":
        assert 'src="/photos/' not in app.client().get(target).text


@pytest.mark.parametrize("hidden", [{"withheld": True}, {"blurs": [[0, 0, 0.5, 0.5]]}])
def test_volunteers_get_the_link_to_a_hidden_image_only_to_locate_it(app, hidden):
    link = "https://example.org/post"
    done, waiting = app.submitted(source=link), app.opened(source=link)
    for photo in done, waiting:
        redaction.redact(photo, app.ada, **hidden)
    for who, photo, gets in ("ana", done, False), ("ana", waiting, True), ("ada", done, True):
        for target in photo.get_absolute_url(), f"/api/v1/photos/{photo.pk}":
            assert (link in app.client(who).get(target).text) == gets


def test_the_archive_is_what_report_reads(app, tmp_path):
    assert app.client("ada").get(app.url("archive.parquet", api=True)).status_code == 400
    app.approved(hazard="Tropical Cyclone", damage="Major", tags=["Debris", "Shelters"])
    decisions.reject(app.submitted(), app.ada, "Duplicate", "ask ana")
    app.submitted(), app.opened()
    content = app.client("ada").get(app.url("archive.parquet", api=True)).content
    (path := tmp_path / "archive.parquet").write_bytes(content)
    archive = read_archive(path)
    assert sorted(archive["status"]) == ["approved", "pending", "rejected"]
    assert set(archive["removal_reason"]) == {"", "Duplicate"}
    [row] = select_records(archive, everything=False)[0].to_dict("records")
    assert (row["id"], row["state"], row["year"]) == (feed(app)[0]["id"], "FL", timezone.now().year)
    assert (row["hazard"], row["lifeline"]) == ("Tropical Cyclone", "Transportation")
    assert (row["damage"], row["precision"], row["tags"]) == ("Major", "Street", "Debris; Shelters")


def test_the_triplets_are_what_train_reads(town_app, town, tmp_path):
    app, truth = town_app, pd.read_csv(town / "photos.csv")
    photos = []
    for row in truth[:4].itertuples():
        photo = app.held((town / row.image).read_bytes())
        first = Position(**photo.searches.get().candidates[0]["position"])
        position = Position(lat=row.lat, lon=row.lon) if photos else first
        decisions.submit(photo, app.ana, position, precision="City" if row.Index == 3 else "Street")
        decisions.approve(photo, app.ada, position)
        photos.append(photo)
    app.act("ada", "redact", photos[1], blurs=LEFT_HALF)
    app.act("ada", "redact", photos[2], withheld="on")
    answer = app.client("ada").get(app.url("triplets.zip", api=True))
    zipfile.ZipFile(io.BytesIO(b"".join(answer.streaming_content))).extractall(tmp_path / "t")
    triplets = read_triplets(tmp_path / "t")
    assert triplets["id"].tolist() == [str(photo.key) for photo in photos[:2]]
    assert triplets["position_from"].tolist() == ["model", "person"]
    assert triplets["street"].notna().all() and triplets["heading"].notna().all()
    assert set(triplets["street_credit"]) == {"Synthetic town"}
    blurred = pictures.shown(Photo.objects.get(pk=photos[1].pk), "large")
    assert triplets["photo"][1].read_bytes() == blurred
    accepted = pd.read_csv(tmp_path / "t/first-candidate.csv", index_col="verdict")
    assert accepted.loc["all"].tolist() == [4, 1, 1]


def test_a_purge_leaves_only_what_is_published(app, settings):
    blurred, withheld, _ = app.approved(), app.approved(), app.opened()
    app.act("ada", "redact", blurred, blurs=LEFT_HALF)
    app.act("ada", "redact", withheld, withheld="on")

    def purge(word="purge"):
        data = {"confirm": word, "version": app.activation.version}
        return app.client("ada").post(app.url("purge/"), data).status_code

    assert purge() == 409
    lifecycle.close(app.activation, app.ada)
    assert (purge("yes"), purge()) == (400, 302)
    left = set((settings.CROSSFIX.folder / "photos").glob("*/*/*"))
    assert left == {pictures.path(blurred, size) for size in pictures.SIDES}
    assert all(np.divide(*detail(file.read_bytes())) < 0.1 for file in left)
    assert app.client("ada").get(f"/photos/{blurred.pk}/original").status_code == 404
    assert "Image withheld" in app.client("ada").get(withheld.get_absolute_url()).text
    assert len(feed(app)) == 2


def stored_bytes():
    """The database's own files, with their free space."""
    if connection.vendor == "sqlite":
        file = connection.settings_dict["NAME"]
        return b"".join(part.read_bytes() for part in file.parent.glob(f"{file.name}*"))
    with connection.cursor() as cursor:
        cursor.execute("CHECKPOINT")
        cursor.execute(
            "SELECT pg_read_binary_file(pg_relation_filepath(part)) FROM pg_class, "
            "unnest(ARRAY[oid, reltoastrelid]) AS part WHERE relname = 'web_photo'"
        )
        return b"".join(content for (content,) in cursor.fetchall())


def test_a_purge_leaves_no_small_copy_of_what_is_hidden(app):
    content = app.jpeg()
    whole, later, blurred, withheld = (app.approved() for _ in range(4))
    photos = whole, later, blurred, withheld, app.opened(content)
    redaction.redact(blurred, app.ada, blurs=json.loads(LEFT_HALF))
    redaction.redact(withheld, app.ada, withheld=True)

    def traces():
        """Pages cut a value at unknown places, so several pieces of each are sought."""
        stored = stored_bytes()
        return [
            any(bytes(photo.fingerprint)[-end : 32 - end] in stored for end in range(64, 999, 99))
            for photo in photos
        ]

    assert traces() == [True] * 5
    lifecycle.close(app.activation, app.ada)
    lifecycle.purge(app.activation, app.ada)
    assert traces() == [True, True, False, False, False]

    app.act("ada", "redact", later, blurs=LEFT_HALF)
    assert np.divide(*detail(pictures.path(later, "large").read_bytes())) < 0.1
    app.act("ada", "reject", whole, reason="Other")
    assert not any(pictures.path(whole, size).exists() for size in pictures.SIDES)
    assert traces() == [False] * 5

    app.activation = lifecycle.activate(app.ada, incident="Next Storm")
    assert app.opened(content).repost_of is None  # the running worker has forgotten it too
