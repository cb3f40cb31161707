"""The real data that the benchmarks share, which of it may tune, and synthetic overlays."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from crossfix.geo import metres, to_xyz
from crossfix.images.storm import storm
from crossfix.locate.query import Media, Photo

DATA = Path(__file__).parents[2] / "shared" / "data"
SOCIAL = sorted((DATA / "social" / "photos").glob("*.jpg"))

_PART_OF_TOWN = 150  # metres around a hurricane photo


def read(name, table):
    """Read "photos" or "gallery" of "london" or "hurricane", and mark the rows that may tune.

    London's even-numbered areas tune, and every second place of the hurricane town.
    """
    rows = pd.read_csv(DATA / name / f"{table}.csv")
    rows["path"] = [DATA / name / image for image in rows.image]
    if name == "london":
        return rows.assign(tuning=rows.area % 2 == 0)
    return rows.assign(tuning=rows.place // 2 % 2 == 0 if table == "photos" else True)


def surroundings(name, xyz):
    """Give a function that marks the rows of a gallery in a photo's own area or part of town."""
    if name == "hurricane":
        return lambda photo: metres(xyz, to_xyz(photo.lat, photo.lon)) <= _PART_OF_TOWN
    images = read(name, "gallery")
    nearest = metres(xyz[:, None], to_xyz(images.lat, images.lon)).argmin(axis=1)
    return lambda photo: images.area.to_numpy()[nearest] == photo.area


def media(*images):
    """Make one file of a query for each picture."""
    return [Media("photo", [[Photo.of(image)]], None) for image in images]


def stormy(image, seed):
    """Add simulated flood water, haze, cropping and recompression."""
    return storm(image, np.random.default_rng(seed))


def _badge(draw):
    draw.rounded_rectangle((20, 20, 260, 200), 20, "navy", "yellow", 8)
    draw.ellipse((40, 50, 130, 140), "red")
    draw.text((140, 40), "7", "white", font_size=100)
    draw.text((45, 145), "NEWS LIVE", "white", font_size=38)


def _banner(draw):
    draw.rectangle((60, 690, 1140, 760), "darkred")
    draw.rectangle((60, 760, 1140, 840), "white")
    draw.text((80, 695), "BREAKING NEWS: STORM WATCH", "white", font_size=56)
    draw.text((80, 770), "Residents are urged to stay indoors", "black", font_size=60)


def _watermark(draw):
    draw.text((230, 330), "© StreetCam", (255, 255, 255, 150), font_size=130, stroke_width=3)


def _time_stamp(draw):
    text = "2024/09/27 14:03:11  DASHCAM X2  31 MPH"
    draw.text((20, 20), text, "yellow", font_size=52, stroke_width=2, stroke_fill="black")


def _dashboard(draw):
    draw.ellipse((-300, 640, 1500, 1300), (35, 35, 40))
    draw.ellipse((150, 700, 520, 1070), None, "grey", 30)
    draw.rectangle((640, 730, 900, 860), "steelblue", "silver", 8)
    for x in range(950, 1150, 25):
        draw.line((x, 760, x, 860), "silver", 6)
    draw.rounded_rectangle((420, 20, 760, 150), 30, (20, 20, 20), "grey", 8)


OVERLAYS = {
    "badge": _badge,
    "banner": _banner,
    "watermark": _watermark,
    "time stamp": _time_stamp,
    "dashboard": _dashboard,
}


def overlaid(image, kind):
    """Draw a synthetic overlay of this kind on a picture."""
    layer = Image.new("RGBA", (1200, 900))
    OVERLAYS[kind](ImageDraw.Draw(layer))
    layer = layer.resize(image.size, Image.Resampling.LANCZOS)
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")
