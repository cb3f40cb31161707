import pytest
from PIL import Image, ImageDraw, ImageFont

from crossfix.clues.pictures import Line, passages, read_text


def line(text, left, top):
    return Line(text, left, top, left + 0.012 * len(text), top + 0.03)


def test_the_post_in_a_screenshot_is_read_without_its_author():
    picture = Image.new("RGB", (720, 1280), "white")
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(30)
    draw.text((110, 200), "Juniper Park", "black", font)
    draw.text((110, 238), "@juniper", "gray", font)
    draw.text((30, 330), "Water over the road at 14th\nand U Street right now", "black", font)
    assert read_text(picture) == [("Water over the road at 14th and U Street right now", "overlay")]


@pytest.mark.parametrize("size", [(640, 480), (1, 1), (3000, 8)])
def test_a_picture_without_text(size):
    assert read_text(Image.new("RGB", size, "tan")) == []


@pytest.mark.parametrize(
    "mark",
    [
        line("© Juniper Park", 0.4, 0.5),
        line("Photo: Mill Road Studio", 0.4, 0.5),
        line("brookvale.com", 0.4, 0.5),
        line("@brookvale", 0.4, 0.5),
        line("Ashford Herald", 0.02, 0.94),
    ],
)
def test_watermarks_are_left_out_and_signs_are_kept(mark):
    assert passages([mark, line("MILL ROAD", 0.5, 0.3)]) == [("MILL ROAD", "sign")]


def test_a_banner_at_the_edge_is_kept():
    banner = line("Crews close Main Street in Brookvale", 0.02, 0.94)
    assert passages([banner]) == [(banner.text, "overlay")]
