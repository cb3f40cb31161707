import csv

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from crossfix.images.panorama import is_panorama, perspective
from crossfix.images.read import read_image


def sphere():
    blobs = np.random.default_rng(0).integers(0, 256, (16, 32, 3), dtype=np.uint8)
    return Image.fromarray(np.tile(blobs, (1, 3, 1))).resize((1536, 256)).crop((512, 0, 1024, 256))


def test_whole_and_cut_panoramas_are_recognised():
    assert is_panorama(sphere())
    assert is_panorama(sphere().crop((0, 80, 512, 176)))


def test_a_step_in_exposure_at_the_seam_does_not_hide_a_panorama():
    shaded = np.asarray(sphere()) * np.linspace(0.5, 1, 512)[:, None]
    assert is_panorama(Image.fromarray(shaded.astype(np.uint8)))


def test_wide_flat_pictures_are_not():
    assert not is_panorama(sphere().crop((0, 0, 400, 200)))
    assert not is_panorama(ImageOps.pad(sphere().crop((0, 0, 256, 256)), (512, 256)))
    assert not is_panorama(Image.new("RGB", (512, 256), "grey"))


def test_real_pictures(shared):
    with (shared / "panoramas" / "pairs.csv").open() as file:
        for row in csv.DictReader(file):
            picture = read_image(shared / "panoramas" / row["street"])
            wide = picture if row["kind"] == "panorama" else ImageOps.fit(picture, (512, 256))
            assert is_panorama(wide) == (row["kind"] == "panorama"), row["street"]


@pytest.mark.parametrize("width", [720, 2880])
@pytest.mark.parametrize(
    ("spot", "yaw", "expected"),
    [
        ((90, 0), 90, (100, 100)),
        ((180, 0), -180, (100, 100)),
        ((-170, 0), 160, (157.7, 100)),
        ((0, 30), 720, (100, 42.3)),
    ],
)
def test_a_spot_appears_where_it_should(width, spot, yaw, expected):
    east, up = np.meshgrid(
        (np.arange(width) + 0.5) * 360 / width - 180,
        90 - (np.arange(width / 2) + 0.5) * 360 / width,
    )
    panorama = Image.fromarray(np.hypot((east - spot[0] + 180) % 360 - 180, up - spot[1]) < 2)
    view = perspective(panorama.convert("L"), yaw=yaw, fov=90, size=(200, 200))
    rows, columns = np.nonzero(np.asarray(view) > 127)
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx(expected, abs=0.7)


def test_a_cut_panorama_gives_the_middle_of_the_whole_view():
    whole = np.asarray(perspective(sphere(), yaw=30, fov=90, size=(200, 200)), float)
    cut = np.asarray(perspective(sphere().crop((0, 80, 512, 176)), yaw=30, fov=90, size=(200, 200)))
    assert len(cut) == pytest.approx(200 * np.tan(np.radians(33.75)), abs=3)
    margin = (200 - len(cut)) // 2
    assert np.abs(whole[margin:-margin] - cut).mean() < 1


def test_fine_detail_does_not_alias():
    noise = np.random.default_rng(0).integers(0, 256, (2048, 4096), dtype=np.uint8)
    assert np.std(perspective(Image.fromarray(noise), yaw=0, fov=90, size=(128, 128))) < 10


@pytest.mark.parametrize("colour", ["black", "white", "steelblue"])
@pytest.mark.parametrize("bars", [(0, 30), (40, 40), (25, 0)])
def test_bars_that_run_into_both_edges_are_no_seam(bars, colour):
    dull = Image.blend(sphere().crop((0, 0, 400, 130)), Image.new("RGB", (400, 130), "grey"), 0.8)
    for picture, expected in (dull, False), (sphere().crop((0, 50, 512, 210)), True):
        framed = ImageOps.expand(picture, (0, bars[0], 0, bars[1]), colour)
        ImageDraw.Draw(framed).text((9, framed.height - 20), "2024/09/26 14:03 42 km/h", "yellow")
        assert is_panorama(framed) == expected
