import io

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageOps

from crossfix import Gallery, Position, Verdict
from crossfix.errors import GalleryError, PositionError
from crossfix.images.read import read_image


@pytest.fixture(scope="module")
def truth(town):
    return pd.read_csv(town / "photos.csv")


@pytest.fixture(scope="module")
def results(town, town_gallery):
    return town_gallery.locate_all(town / "photos")


@pytest.fixture(scope="module")
def surest(results):
    return max(results, key=lambda result: result.best.confidence)


def test_most_photos_are_placed_and_face_the_right_way(results, truth):
    pairs = list(zip(results, truth.itertuples(), strict=True))
    errors = [
        one.best.position.distance_to(Position(lat=row.lat, lon=row.lon)) for one, row in pairs
    ]
    turns = [abs((one.best.heading - row.heading + 180) % 360 - 180) for one, row in pairs]
    assert np.mean(np.array(errors) <= 25) >= 0.7
    assert np.median(turns) < 20


def test_confidence_falls_with_rank(results):
    for result in results:
        chances = [candidate.confidence for candidate in result.candidates]
        assert 1 > chances[0] > chances[-1] > 0
        assert chances == sorted(chances, reverse=True)


def test_a_result_depends_on_pixels_alone(town_gallery, surest, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (10.0, 0.0, 0.0), 3: "W", 4: (20.0, 0.0, 0.0)}
    exif[ExifTags.Base.Orientation] = 6
    turned = read_image(surest.photo).transpose(Image.Transpose.ROTATE_90)
    turned.save(path := tmp_path / "27.0, -85.0.png", exif=exif)
    for form in path, path.read_bytes(), Image.open(path):
        alone = town_gallery.locate(form)
        assert alone.candidates == surest.candidates
        assert alone.camera_position == Position(lat=10, lon=-20)


def captioned(image):
    posted = ImageOps.expand(image, (0, 90, 0, 0), "white")
    ImageDraw.Draw(posted).text((20, 25), "my street right now", "black", font_size=34)
    return posted


@pytest.mark.parametrize(
    "post",
    [
        captioned,
        lambda image: ImageOps.pad(image, (450, 900)),
        lambda image: image.crop((90, 0, 360, 336)),
        lambda image: image.resize((8000, 6000)),
        lambda image: image.convert("CMYK"),
    ],
    ids=["captioned", "letterboxed", "portrait", "48 megapixels", "CMYK"],
)
def test_photos_as_they_are_posted(town_gallery, surest, post):
    post(read_image(surest.photo)).save(file := io.BytesIO(), "JPEG")
    assert town_gallery.locate(file.getvalue()).best.position.distance_to(surest.best.position) < 25


@pytest.mark.parametrize("noise", [0, 255])
def test_a_picture_of_nothing_is_no_match(town_gallery, noise):
    pixels = np.random.default_rng(0).integers(0, noise + 1, (300, 400, 3), dtype=np.uint8)
    assert town_gallery.locate(Image.fromarray(pixels)).verdict == Verdict.NO_MATCH


def test_near_restricts_the_search(town_gallery, surest):
    elsewhere = surest.candidates[-1].reference.position
    result = town_gallery.locate(surest.photo, near=elsewhere.usng, within="20 m")
    assert [one.reference.position for one in result.candidates] == [elsewhere]
    assert result.verdict != Verdict.LIKELY


def test_near_outside_the_gallery_says_so(town_gallery, surest):
    with pytest.raises(GalleryError, match="no imagery within 2,000 m"):
        town_gallery.locate(surest.photo, near="N 45° 25.495' W 075° 41.740'")
    with pytest.raises(PositionError, match="no centre"):
        town_gallery.locate(surest.photo, within=500)


def test_runtimes_can_be_searched_together(town_gallery, surest):
    exact = Gallery.open(town_gallery.store.folder, runtime="float32").locate(surest.photo)
    assert exact.best.reference == surest.best.reference
    assert exact.best.confidence == pytest.approx(surest.best.confidence, abs=0.05)


def test_real_photos_are_found_and_strangers_are_not(shared, tmp_path):
    for name in "gallery", "photos":
        table = pd.read_csv(shared / "london" / f"{name}.csv").query("area in (17, 21)")
        table["image"] = [shared / "london" / image for image in table.image]
        table.to_csv(tmp_path / f"{name}.csv")
    gallery = Gallery.build(tmp_path / "london", street=tmp_path / "gallery.csv")
    assert gallery.evaluate(tmp_path / "photos.csv").rates()["street"]["R@1"].percent > 70
    strangers = gallery.locate_all(sorted((shared / "social" / "photos").iterdir())[1:60:4])
    assert Verdict.LIKELY not in {result.verdict for result in strangers}
