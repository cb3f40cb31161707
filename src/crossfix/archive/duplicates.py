"""Mark records that repeat another. None is ever deleted."""

import os
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossfix.archive.store import is_corrected
from crossfix.errors import ImageError
from crossfix.geo import to_xyz
from crossfix.work import log, parallel_map

_RANKS = {"approved": 0, "pending": 1, "rejected": 2}
_RECOMPUTED = ("record", "position", "file name")

_SIDE = 16  # Pictures are compared as thumbnails with this many pixels a side.
_TOLERANCE = 8  # Matching thumbnails differ by at most this much, of 255, at every pixel.
_FEATURELESS = 8  # Below this standard deviation, different pictures can share a thumbnail.


def mark_duplicates(archive: pd.DataFrame, folder: Path, thin: float | None) -> pd.DataFrame:
    """Fill in `duplicate_of` and `duplicate_by`. Image paths start from `folder`.

    The original is the best vetted of its group, then the earliest. `thin` is a radius in metres.
    Marks for an image are kept, since the files may be gone. So are marks that a person made or
    removed.
    """
    order = archive.assign(
        rank=archive["status"].map(_RANKS), date=archive["date"].replace("", None)
    ).sort_values(["rank", "date"], kind="stable")
    rows = archive.loc[order.index].reset_index(drop=True)
    original = pd.Index(rows["id"]).get_indexer(pd.Index(rows["duplicate_of"]))
    own = np.arange(len(rows))
    by_person = is_corrected(rows, "duplicate_of").to_numpy()
    kept = (original >= 0) & (by_person | ~rows["duplicate_by"].isin(_RECOMPUTED).to_numpy())
    original, why = np.where(kept, original, own), np.where(kept, rows["duplicate_by"], "")
    why = why.astype(object)

    def mark(reason: str, keys: pd.Series[str] | pd.Series[int]) -> None:
        """Point each row that is not marked yet to the first such row with the same key."""
        keys = keys[(original == own)[keys.index]]
        firsts = keys.index.to_series().groupby(keys).transform("first")
        firsts = firsts[firsts.ne(firsts.index.to_series()) & ~by_person[firsts.index]]
        original[firsts.index], why[firsts.index] = firsts, reason

    mark("record", rows["record"])
    mark("image", _same_pictures(rows["image"][original == own], folder))
    if thin is not None:
        mark("position", _nearby(rows[original == own], thin))
        names = rows["image"].str.replace(".*/", "", regex=True).str.lower()
        mark("file name", names[names.ne("")])

    for _ in range(8):  # Each pass halves the chains of marks that lead to an original.
        original = original[original]
    marked = original != own
    rows["duplicate_of"] = np.where(marked, rows["id"].to_numpy()[original], "")
    rows["duplicate_by"] = np.where(marked, why, "")
    return rows.set_axis(order.index).sort_index()


def _nearby(rows: pd.DataFrame, radius: float) -> pd.Series[int]:
    """Give each row the first unmarked row within the radius, so that groups do not chain."""
    from scipy.spatial import KDTree

    points = to_xyz(rows["lat"], rows["lon"])
    tree, leader = KDTree(points), np.full(len(rows), -1)
    for row, point in enumerate(points):
        if leader[row] < 0:
            near = np.array(tree.query_ball_point(point, radius))
            leader[near[leader[near] < 0]] = row
    return pd.Series(leader, index=rows.index)


def _same_pictures(images: pd.Series[str], folder: Path) -> pd.Series[int]:
    """Number the rows whose image is on disk, giving the same picture the same number.

    Links and network paths are not followed.
    """
    local = images[images.ne("") & ~images.str.contains(r"^[/\\]{2}|://")]
    # Most exports come without their images, which one look for each subfolder shows.
    subfolders = local.str.replace(r"[^/\\]*$", "", regex=True)
    present = [name for name in subfolders.unique() if os.path.isdir(folder / name)]  # noqa: PTH112
    local = local[subfolders.isin(present)]
    names = [name for name in local.unique() if os.path.isfile(folder / name)]  # noqa: PTH113
    fingerprints = list(
        parallel_map(_fingerprint, [folder / name for name in names], "Comparing images")
    )
    firsts: dict[bytes, int] = {}
    groups = [firsts.setdefault(digest, row) for row, (digest, _) in enumerate(fingerprints)]
    thumbnails = {
        row: thumbnail for row in firsts.values() if (thumbnail := fingerprints[row][1]) is not None
    }
    leaders = _alike(thumbnails)
    numbers = {name: leaders.get(group, group) for name, group in zip(names, groups, strict=True)}
    local = local[local.isin(names)]
    return pd.Series([numbers[name] for name in local], index=local.index, dtype=int)


def _fingerprint(path: Path) -> tuple[bytes, NDArray[np.uint8] | None]:
    """Return a digest of the file, and a thumbnail if it has enough detail to go by."""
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
    """Give each thumbnail the first one that it matches.

    The mean colours of their quarters shortlist the pairs to compare.
    """
    if len(thumbnails) < 2:
        return {}

    from scipy.spatial import KDTree

    keys, pixels = list(thumbnails), np.stack(list(thumbnails.values()))
    quarters = pixels.reshape(-1, 2, _SIDE // 2, 2, _SIDE // 2, 3).mean(axis=(2, 4))
    tree = KDTree(quarters.reshape(len(keys), -1))
    leaders: dict[int, int] = {}
    for row, key in enumerate(keys):
        if key not in leaders:
            near = np.array(tree.query_ball_point(tree.data[row], _TOLERANCE / 2, p=np.inf))
            gaps = np.abs(pixels[near].astype(np.int16) - pixels[row]).max(axis=(1, 2, 3))
            for other in near[gaps <= _TOLERANCE]:
                leaders.setdefault(keys[other], key)
    return leaders
