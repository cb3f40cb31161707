"""The data that the benchmarks share, and the split between tuning and reporting."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from crossfix.geo import metres, to_xyz
from crossfix.images.read import read_image
from crossfix.images.storm import storm

DATA = Path(__file__).parents[2] / "shared" / "data"
GALLERY = DATA / "london" / "gallery.csv"
PHOTOS = DATA / "london" / "photos.csv"
SOCIAL = sorted((DATA / "social" / "photos").glob("*.jpg"))


def read(table):
    """Even-numbered areas tune. Odd-numbered ones decide nothing."""
    rows = pd.read_csv(table)
    paths = [table.parent / name for name in rows.image]
    return rows.assign(path=paths, tuning=rows.area % 2 == 0)


def areas(xyz):
    """The area of each row of a gallery's index."""
    images = read(GALLERY)
    return images.area.to_numpy()[metres(xyz[:, None], to_xyz(images.lat, images.lon)).argmin(1)]


def stormy(path, seed):
    """The photo with simulated flood water, haze, cropping and recompression."""
    storm(read_image(path), np.random.default_rng(seed)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
