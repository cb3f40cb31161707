import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from crossfix.images.borders import content_box
from crossfix.images.read import read_image


def scene():
    blobs = np.random.default_rng(0).integers(40, 215, (24, 32, 3), dtype=np.uint8)
    return Image.fromarray(blobs).resize((320, 240))


def posted(picture):
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=60)
    return read_image(file.getvalue())


@pytest.mark.parametrize("colour", ["black", "white"])
@pytest.mark.parametrize("pad", [(0, 45, 0, 45), (61, 0, 61, 0), (13,) * 4, (0, 0, 0, 0)])
@pytest.mark.parametrize("scale", [1, 5])
def test_bars_and_frames_are_trimmed(colour, pad, scale):
    framed = ImageOps.expand(scene(), pad, colour)
    box = content_box(posted(ImageOps.scale(framed, scale)))
    assert np.divide(box, scale) == pytest.approx([*pad[:2], pad[0] + 320, pad[1] + 240], abs=3)


@pytest.mark.parametrize(("ground", "ink"), [("white", "black"), ("black", "white")])
def test_captions_are_trimmed(ground, ink):
    meme = ImageOps.expand(scene(), (0, 70, 0, 40), ground)
    for top, text in [(8, "BREAKING: water on the\nhigh street today"), (320, "Stay safe")]:
        ImageDraw.Draw(meme).text((8, top), text, ink, ImageFont.load_default(20))
    assert content_box(posted(meme)) == pytest.approx((0, 70, 320, 310), abs=3)


@pytest.mark.parametrize("sky", ["white", "black"])
def test_a_flat_sky_is_kept(sky):
    picture = scene()
    skyline = [(0, 0), (320, 0), (320, 60), (250, 60), (250, 130), (90, 150), (60, 40), (0, 90)]
    ImageDraw.Draw(picture).polygon(skyline, sky)
    assert content_box(posted(picture)) == (0, 0, 320, 240)


@pytest.mark.parametrize("size", [(64, 48), (1, 1), (4000, 32)])
def test_a_blank_picture_is_kept(size):
    assert content_box(Image.new("RGB", size)) == (0, 0, *size)


def test_real_street_photos_are_kept(shared):
    pictures = map(read_image, sorted((shared / "london" / "gallery").iterdir())[::8])
    assert all(content_box(picture) == (0, 0, *picture.size) for picture in pictures)
