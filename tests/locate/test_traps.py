"""What is no evidence of a place never makes a wrong one likely."""

import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageOps

from crossfix import Gallery, Position, Verdict
from crossfix.images.read import read_image
from crossfix.matching import overlays


def badge(image, left=8, top=8):
    draw = ImageDraw.Draw(image := image.copy())
    draw.rectangle((left, top, left + 90, top + 68), "navy", "yellow", 4)
    draw.ellipse((left + 8, top + 10, left + 42, top + 44), "red")
    draw.text((left + 48, top + 6), "7", "white", font_size=40)
    draw.text((left + 10, top + 48), "NEWS LIVE", "white", font_size=15)
    return image


def time_stamp(image):
    draw = ImageDraw.Draw(image := image.copy())
    draw.text((8, 8), "2024/09/27 14:03:11 DASHCAM 31 MPH", "yellow", font_size=22, stroke_width=1)
    return image


def dark(level, noise=0):
    pixels = level + np.random.default_rng(0).normal(0, noise, (336, 448, 1)) + np.zeros(3)
    return Image.fromarray(pixels.clip(0, 255).astype("u1"))


@pytest.fixture(scope="module")
def photos(town):
    return [read_image(path) for path in sorted((town / "photos").iterdir())]


@pytest.fixture(scope="module")
def trapped(town, photos, tmp_path_factory):
    """Six of the town's photos, two of them with overlays, and one black frame."""
    folder = tmp_path_factory.mktemp("trapped")
    images = [badge(photos[0]), time_stamp(photos[1]), *photos[2:6], dark(3, 2)]
    for at, image in enumerate(images):
        image.save(folder / f"{at}.jpg", quality=90)
    table = pd.read_csv(town / "photos.csv").head(7)
    table.assign(image=[f"{at}.jpg" for at in range(7)]).to_csv(folder / "street.csv")
    return Gallery.build(folder / "g", street=folder / "street.csv")


@pytest.mark.parametrize(("overlay", "owner"), [(badge, "0.jpg"), (time_stamp, "1.jpg")])
def test_a_shared_overlay_is_no_evidence(trapped, photos, overlay, owner):
    results = trapped.locate_all(map(overlay, photos[7:]))
    drawn = [result for result in results if result.best.reference.source == owner]
    assert all(result.verdict == Verdict.NO_MATCH for result in drawn)
    assert any("logo" in " ".join(result.notes) for result in results)


def test_a_photo_with_an_overlay_still_finds_its_own_place(trapped, photos):
    found = trapped.locate(badge(photos[3].crop((30, 20, 430, 320)).resize(photos[3].size))).best
    assert (found.reference.source, found.verdict) == ("3.jpg", Verdict.LIKELY)


@pytest.mark.parametrize("box", [(90, 0, 360, 336), (100, 60, 400, 280), (0, 0, 448, 250)])
def test_a_crop_of_a_gallery_image_is_no_overlay(trapped, photos, box):
    result = trapped.locate(photos[3].crop(box))
    assert (result.best.reference.source, result.verdict, result.notes) == ("3.jpg", "likely", [])


def test_a_gallerys_own_image_is_no_overlay(trapped, photos):
    result = trapped.locate(badge(photos[0]))
    assert (result.best.reference.source, result.verdict, result.notes) == ("0.jpg", "likely", [])


def test_overlays_are_found_where_they_are_and_only_if_both_have_them(photos):
    boxes = np.array(overlays.in_same_position(badge(photos[0]), badge(photos[7])))
    assert len(boxes) and boxes[:, 2:].max() < 0.35
    assert not overlays.in_same_position(badge(photos[0]), photos[7])


@pytest.mark.parametrize(
    "image",
    [dark(0), dark(255), dark(3, 2), dark(128, 1), Image.linear_gradient("L")],
    ids=["black", "white", "dark noise", "fog", "gradient"],
)
def test_a_blank_photo_does_not_match_a_blank_frame(trapped, image):
    result = trapped.locate(image)
    assert (result.verdict, result.best.confidence) == (Verdict.NO_MATCH, 0)


def test_the_blank_half_of_a_photo_does_not_match_a_blank_frame(trapped, photos):
    ImageDraw.Draw(image := photos[9].copy()).ellipse((-200, 60, 700, 900), "black")
    found = trapped.locate(image).best
    assert found.reference.source != "6.jpg" or found.verdict == Verdict.NO_MATCH


@pytest.fixture(scope="module")
def surest(town, town_gallery):
    return max(town_gallery.locate_all(town / "photos"), key=lambda result: result.best.confidence)


def test_a_mirrored_photo_is_found_and_marked_as_it_was_given(town_gallery, surest):
    result = town_gallery.locate(ImageOps.mirror(read_image(surest.photo)))
    assert "mirrored" in result.notes[0]
    assert result.best.position.distance_to(surest.best.position) < 5
    assert result.best.heading == pytest.approx(surest.best.heading, abs=5)
    x, x_before = (np.mean([m.photo[0] for m in r.best.matches]) for r in (result, surest))
    assert x == pytest.approx(1 - x_before, abs=0.03)


@pytest.mark.parametrize("rank", [2, 3, 4])
def test_a_hint_that_misses_is_not_trusted_and_the_better_match_is_named(
    town_gallery, surest, rank
):
    result = town_gallery.locate(surest.photo, near=surest.candidates[rank - 1].position, within=20)
    assert result.verdict == Verdict.NO_MATCH
    [note] = result.notes
    lat, lon = map(float, re.findall(r"-?\d+\.\d+", note))
    assert Position(lat=lat, lon=lon).distance_to(surest.best.position) < 10


def test_a_hint_that_is_right_costs_nothing(town_gallery, surest):
    result = town_gallery.locate(surest.photo, near=surest.best.position, within=60)
    assert (result.verdict, result.notes) == (Verdict.LIKELY, [])
