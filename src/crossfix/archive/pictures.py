"""Which records show the same picture, even under another name or saved at another size."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossfix.errors import ImageError
from crossfix.work import each, log

_SIDE = 16  # pixels of the thumbnails that are compared
_TOLERANCE = 8  # of 255, at every pixel
_FEATURELESS = 8  # the deviation below which different pictures can share a thumbnail


def same_pictures(images: "pd.Series[str]", folder: Path) -> "pd.Series[int]":
    """A number for each row whose image is on disk, shared by rows with the same picture.

    Links and network paths are not followed.
    """
    local = images[images.ne("") & ~images.str.contains(r"^[/\\]{2}|://")]
    root = f"{folder}{os.sep}"
    names = [
        name
        for name in local.unique().tolist()
        if os.path.isfile(name if os.path.isabs(name) else root + name)  # noqa: PTH113, PTH117
    ]
    looks = list(each(_look, [folder / name for name in names], "Comparing images"))
    firsts: dict[bytes, int] = {}
    groups = np.array([firsts.setdefault(digest, at) for at, (digest, _) in enumerate(looks)], int)
    thumbnails = {at: look for at in firsts.values() if (look := looks[at][1]) is not None}
    leaders = _alike(thumbnails)
    numbers = {name: leaders.get(group, group) for name, group in zip(names, groups, strict=True)}
    local = local[local.isin(names)]
    return pd.Series([numbers[name] for name in local], index=local.index, dtype=int)


def _look(path: Path) -> tuple[bytes, NDArray[np.uint8] | None]:
    """A digest of the file, and a thumbnail if it has enough detail to go by."""
    from hashlib import sha256

    from PIL import Image

    from crossfix.images.read import read_bytes, read_image

    digest = os.fsencode(path)
    try:
        content = read_bytes(path)
        digest = sha256(content).digest() if content else digest
        picture = read_image(content, at_least=16 * _SIDE)
    except ImageError:
        log.warning("%s is no readable picture, so only exact copies of it are found.", path)
        return digest, None
    thumbnail = np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))
    return digest, thumbnail if thumbnail.std(axis=(0, 1)).max() >= _FEATURELESS else None


def _alike(thumbnails: dict[int, NDArray[np.uint8]]) -> dict[int, int]:
    """The first thumbnail that each matches. Their quarters' mean colours shortlist the pairs."""
    if len(thumbnails) < 2:
        return {}

    from scipy.spatial import KDTree

    keys, pixels = list(thumbnails), np.stack(list(thumbnails.values()))
    quarters = pixels.reshape(-1, 2, _SIDE // 2, 2, _SIDE // 2, 3).mean(axis=(2, 4))
    tree = KDTree(quarters.reshape(len(keys), -1))
    leaders: dict[int, int] = {}
    for at, key in enumerate(keys):
        if key not in leaders:
            near = np.array(tree.query_ball_point(tree.data[at], _TOLERANCE / 2, p=np.inf))
            gaps = np.abs(pixels[near].astype(np.int16) - pixels[at]).max(axis=(1, 2, 3))
            for other in near[gaps <= _TOLERANCE]:
                leaders.setdefault(keys[other], key)
    return leaders
