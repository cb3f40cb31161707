import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from crossfix.images.collage import panels
from crossfix.images.read import read_image


def scenery(seed, size=(300, 220)):
    blobs = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    return Image.fromarray(blobs).resize(size)


def posted(image):
    image.save(file := io.BytesIO(), "JPEG", quality=75)
    return read_image(file.getvalue())


@pytest.mark.parametrize(("gutter", "colour"), [(0, "white"), (2, "black"), (12, "white")])
@pytest.mark.parametrize(("columns", "rows"), [(2, 1), (1, 2), (2, 2), (3, 1), (3, 3)])
def test_each_photo_of_a_grid_gets_its_box(columns, rows, gutter, colour):
    across, down = 300 + gutter, 220 + gutter
    sheet = Image.new("RGB", (columns * across - gutter, rows * down - gutter), colour)
    corners = [(x * across, y * down) for x in range(columns) for y in range(rows)]
    for seed, corner in enumerate(corners):
        sheet.paste(scenery(seed), corner)
    found = np.array(panels(posted(sheet)))
    assert len(found) == len(corners)
    for x, y in corners:
        assert np.abs(found - (x, y, x + 300, y + 220)).max(axis=1).min() <= 4


def test_one_large_photo_beside_two_small_ones_at_any_size():
    sheet = scenery(0, (3000, 2000))
    sheet.paste(scenery(1, (1200, 1000)), (1800, 0))
    sheet.paste(scenery(2, (1200, 1000)), (1800, 1000))
    expected = [(0, 0, 1800, 2000), (1800, 0, 3000, 1000), (1800, 1000, 3000, 2000)]
    assert np.abs(np.subtract(panels(sheet), expected)).max() <= 8


def test_a_pole_a_block_of_text_and_a_tiny_picture_make_no_collage():
    pole, text = scenery(0, (600, 400)), scenery(0, (600, 400))
    ImageDraw.Draw(pole).rectangle((300, 0, 310, 260), "black")
    ImageDraw.Draw(text).rectangle((350, 0, 600, 400), "white")
    ImageDraw.Draw(text).text((370, 100), "Road closed\nat the bridge", "black", font_size=24)
    for image in pole, text, scenery(0, (5, 3)), scenery(0, (900, 2)).convert("L"):
        assert panels(image) == [(0, 0, *image.size)]


def test_real_street_photos_are_seldom_split(shared):
    paths = sorted((shared / "hurricane" / "photos").iterdir())
    assert sum(len(panels(read_image(path))) > 1 for path in paths) <= 0.01 * len(paths)
