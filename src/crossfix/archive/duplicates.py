"""Mark records that repeat another. None is ever deleted."""

from pathlib import Path

import numpy as np
import pandas as pd

from crossfix.archive.pictures import same_pictures
from crossfix.geo import to_xyz

_RANKS = {"approved": 0, "pending": 1, "rejected": 2}
_RECOMPUTED = ("record", "position", "file name")


def mark_duplicates(archive: pd.DataFrame, folder: Path, thin: float | None) -> pd.DataFrame:
    """Fill in `duplicate_of` and `duplicate_by`. Image paths start from `folder`.

    The original is the best vetted of its group, then the earliest. `thin` is a radius in metres.
    Marks for an image, or made by a person, are kept: the evidence may no longer be at hand.
    """
    order = archive.assign(
        rank=archive["status"].map(_RANKS), date=archive["date"].replace("", None)
    ).sort_values(["rank", "date"], kind="stable")
    rows = archive.loc[order.index].reset_index(drop=True)
    original = pd.Index(rows["id"]).get_indexer(pd.Index(rows["duplicate_of"]))
    own = np.arange(len(rows))
    kept = (original >= 0) & ~rows["duplicate_by"].isin(_RECOMPUTED).to_numpy()
    original, why = np.where(kept, original, own), np.where(kept, rows["duplicate_by"], "")
    why = why.astype(object)

    def mark(reason: str, keys: "pd.Series[str] | pd.Series[int]") -> None:
        """Among the rows not marked yet, each points to the first with the same key."""
        keys = keys[(original == own)[keys.index]]
        firsts = keys.index.to_series().groupby(keys).transform("first")
        firsts = firsts[firsts.ne(firsts.index.to_series())]
        original[firsts.index], why[firsts.index] = firsts, reason

    mark("record", rows["record"])
    mark("image", same_pictures(rows["image"][original == own], folder))
    if thin is not None:
        mark("position", _nearby(rows[original == own], thin))
        names = rows["image"].str.replace(".*/", "", regex=True).str.lower()
        mark("file name", names[names.ne("")])

    for _ in range(8):  # follow each chain of marks to its start
        original = original[original]
    marked = original != own
    rows["duplicate_of"] = np.where(marked, rows["id"].to_numpy()[original], "")
    rows["duplicate_by"] = np.where(marked, why, "")
    return rows.set_axis(order.index).sort_index()


def _nearby(rows: pd.DataFrame, radius: float) -> "pd.Series[int]":
    """The first unmarked row within the radius of each, so that a street does not chain up."""
    from scipy.spatial import KDTree

    points = to_xyz(rows["lat"], rows["lon"])
    tree, leader = KDTree(points), np.full(len(rows), -1)
    for at, point in enumerate(points):
        if leader[at] < 0:
            near = np.array(tree.query_ball_point(point, radius))
            leader[near[leader[near] < 0]] = at
    return pd.Series(leader, index=rows.index)
