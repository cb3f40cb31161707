import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from crossfix.images.read import read_image
from crossfix.images.screenshot import inner_picture


def scenery(size):
    return Image.fromarray(
        np.random.default_rng(0).integers(30, 226, (30, 40, 3), np.uint8)
    ).resize(size)


def page(size, top_colour, bottom_colour):
    image = ImageOps.colorize(Image.linear_gradient("L").resize(size), top_colour, bottom_colour)
    for y in range(10, size[1], 36):
        ImageDraw.Draw(image).text((20, y), "Stay safe out there, everyone", "grey", font_size=26)
    ImageDraw.Draw(image).ellipse((20, 40, 90, 110), "orange")
    return image


@pytest.mark.parametrize("colours", [("white", "white"), ("#15202b",) * 2, ("purple", "orange")])
@pytest.mark.parametrize(
    ("size", "box"), [((600, 1300), (60, 500, 580, 860)), ((1200, 700), (500, 150, 1000, 480))]
)
def test_the_picture_is_found_among_text(colours, size, box):
    image = page(size, *colours)
    image.paste(scenery((box[2] - box[0], box[3] - box[1])), box)
    image.save(file := io.BytesIO(), "JPEG", quality=80)
    assert inner_picture(read_image(file.getvalue())) == pytest.approx(box, abs=12)


def test_photos_and_plain_text_hold_no_picture():
    skyline = scenery((600, 400))
    heights = np.random.default_rng(1).integers(120, 260, 13).tolist()
    outline = [(0, 0), *zip(range(0, 601, 50), heights, strict=True), (600, 0)]
    ImageDraw.Draw(skyline).polygon(outline, "white")
    for image in (
        scenery((600, 400)),
        skyline,
        page((600, 900), "white", "white"),
        scenery((2, 900)),
    ):
        assert inner_picture(image) is None
