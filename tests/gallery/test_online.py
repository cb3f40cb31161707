"""Whole builds from the fake services."""

import json
import threading

import pytest
from PIL import Image

from crossfix import Gallery
from crossfix.encoders.encoder import Encoder
from crossfix.errors import CrossfixError, GalleryError
from crossfix.gallery import indexing

from ..sources.conftest import services  # noqa: F401
from ..sources.fakes import TOKEN, Photo

AREA = "-81.901,26.599,-81.899,26.603"


@pytest.fixture
def street(services, town):  # noqa: F811
    """Twelve photos 22 m apart, the last two taken after the storm."""
    services.photos += [
        Photo(26.6 + at / 5000, -81.9, "2023-01-05" if at > 9 else "2021-06-01", content=path)
        for at, path in enumerate(sorted((town / "photos").iterdir()))
    ]
    return services


@pytest.fixture
def build(tmp_path, tiny_backbone):
    options = {"street": "mapillary", "area": AREA, "model": tiny_backbone()}
    return lambda **more: Gallery.build(tmp_path / "gallery", **options | more)


def test_one_command_builds_from_two_services_and_keeps_no_token(
    run, street, town, tiny_backbone, tmp_path
):
    folder, page = tmp_path / "gallery", tmp_path / "result.html"
    code, out, err = run(
        *("gallery", "build", folder, "--street", "mapillary", "--area", AREA),
        *("--aerial", street.template + "?key=s3cret", "--credit", "NOAA", "--licence", "open"),
        *("--before", "28 Sep 2022", "--model", tiny_backbone()),
    )
    assert code == 0
    assert "10 street images" in err
    assert "2021-06-01" in out
    run("locate", folder, town / "photos" / "0004.jpg", "-o", page)
    link = 'href="https://www.mapillary.com/app/?pKey=4"'
    for words in "ana", "CC BY-SA", "NOAA", link, "26.600800":
        assert words in page.read_text(encoding="utf-8")
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert "s3cret" in TOKEN
    assert b"s3cret" not in stored + (out + err).encode()


def test_a_dry_run_counts_and_neither_downloads_nor_writes(run, street, tmp_path):
    code, out, _ = run(
        "gallery", "build", tmp_path / "new", "--street", "panoramax", "--area", AREA, "--dry-run"
    )
    assert code == 0
    assert out.startswith("12 street images")
    assert "to download" in out
    assert not street.asked("/assets")
    assert not list(tmp_path.iterdir())


def test_a_build_that_an_outage_stopped_fetches_only_the_rest(build, street, tmp_path):
    delivered, lock = [], threading.Lock()

    def fail_after_five(path):
        with lock:
            if path.startswith("/thumbs"):
                if len(delivered) >= 5:
                    return 503, b"down"
                delivered.append(path)
        return None

    street.interfere = fail_after_five
    with pytest.raises(CrossfixError, match="503"):
        build()
    with pytest.raises(GalleryError, match="unfinished"):
        Gallery.open(tmp_path / "gallery")
    street.interfere, street.seen = lambda path: None, []
    assert Gallery.plan(tmp_path / "gallery", street="mapillary", area=AREA).downloaded == 5
    assert build().info().street_images == 12
    assert len(set(street.asked("/thumbs")) - set(delivered)) == len(street.asked("/thumbs")) == 7


def test_refusal_of_every_image_is_no_gallery(build, street, tmp_path):
    street.interfere = lambda path: (403, b"no") if path.startswith("/thumbs") else None
    with pytest.raises(CrossfixError, match="403"):
        build()
    with pytest.raises(GalleryError, match="unfinished"):
        Gallery.open(tmp_path / "gallery")


def test_missing_images_are_counted_as_gaps(build, street, caplog):
    street.photos[3].status = street.photos[7].status = 404
    assert build().info().street_images == 10
    assert "no street imagery at 2 places" in caplog.text


def test_encoding_starts_before_the_downloads_end(build, street, monkeypatch):
    encoding, waited, patches = threading.Event(), [], Encoder.patches
    monkeypatch.setattr(indexing, "VIEWS_FOR_COMPRESSOR", 1)
    monkeypatch.setattr("crossfix.gallery.intake._in_encoding_order", iter)
    monkeypatch.setattr(Encoder, "patches", lambda *given: encoding.set() or patches(*given))
    street.interfere = lambda path: (
        waited.append(encoding.wait(30)) if path == "/thumbs/11" else None
    )
    assert build().info().views == 12
    assert waited == [True]


def test_an_unclear_date_is_refused(build):
    with pytest.raises(CrossfixError, match="not clearly one day"):
        build(before="01/02/2022")


def test_info_maps_where_imagery_is_and_how_old(run, build, street, tmp_path):
    folder = build().store.folder
    drawn = [line for line in run("gallery", "info", folder)[1].splitlines() if "│" in line]
    ages = [int(line.strip("│ ")[0].replace("+", "9")) for line in drawn]
    assert ages[0] <= ages[-1] - 1, "the newest photos are in the north"

    run("gallery", "info", folder, "-o", tmp_path / "map.geojson")
    cells = [
        one["properties"] for one in json.loads((tmp_path / "map.geojson").read_bytes())["features"]
    ]
    assert sum(cell["street"] for cell in cells) == 12
    assert {cell["street_newest"] for cell in cells} == {"2021-06-01", "2023-01-05"}
    run("gallery", "info", folder, "-o", tmp_path / "map.png")
    assert Image.open(tmp_path / "map.png").width > 800
