"""Train, validation and test sets that lie apart, and the leaks in sets that do not."""

import hashlib
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from crossfix.arrays import Floats, Ints, Mask, spread
from crossfix.choices import SplitBy
from crossfix.errors import TableError
from crossfix.geo import to_xyz
from crossfix.work import log

GAP = 100  # metres

# Inside this module a set is its index here. Shares are listed from the training set on, and the
# last set is filled first.
_SETS = np.array(["train", "validation", "test", "gap"])
_DROPPED = -1
_SHARES = np.array([0.7, 0.1, 0.2])
_NARROWER = (GAP, 75, 50, 35, 25, 10, 1)
_FEWEST_ROWS = 12
_ENOUGH = 30  # rows, shared out in proportion, for which the gap is narrowed
_CELL = 25  # metres
_GROUP_COLUMNS = {
    SplitBy.EVENT: ("event", "incident", "activation"),
    SplitBy.YEAR: ("year", "date", "creation_date"),
}


def split(triplets: pd.DataFrame, by: SplitBy = SplitBy.DISTANCE) -> pd.DataFrame:
    """A copy with train, validation, test or gap in every row's `split`. A given one is kept."""
    xyz = to_xyz(triplets["lat"], triplets["lon"])
    sets = triplets.get("split", pd.Series("", triplets.index)).to_numpy(object, copy=True)
    if (sets != "").any():
        for leak in leaks(triplets):
            log.warning("%s", leak)
        if (blank := sets == "").any():
            log.warning("Rows without a split count as training rows: %d.", blank.sum())
            held_out = xyz[(sets == "validation") | (sets == "test")]
            sets[blank] = np.where(_near(xyz[blank], _unique(held_out), GAP), "gap", "train")
    elif len(triplets) < _FEWEST_ROWS:
        raise TableError(
            f"{len(triplets)} triplets are too few to split: give {_FEWEST_ROWS} or more, or "
            "fill in a split column."
        )
    elif by == SplitBy.DISTANCE:
        sets = _SETS[_by_distance(xyz, _SHARES)]
    else:
        sets = _SETS[_by_group(xyz, _groups(triplets, by), by)]
    if (training := sets == "train").any() and not (sets == "validation").any():
        sets[training] = _SETS[_by_distance(xyz[training], _SHARES[:2] / _SHARES[:2].sum())]
    return triplets.assign(split=sets.astype(str))


def leaks(triplets: pd.DataFrame) -> list[str]:
    """A sentence for each way in which held-out rows are not independent of the others."""
    rows = triplets[triplets["split"].isin(_SETS[:3])]
    xyz, sets, found = to_xyz(rows["lat"], rows["lon"]), rows["split"].to_numpy(), []
    for held_out, other in ("test", "train"), ("test", "validation"), ("validation", "train"):
        near = _near(xyz[sets == held_out], _unique(xyz[sets == other]), GAP)
        if near.any():
            found.append(
                f"{near.sum()} of {len(near)} {held_out} rows lie within {GAP} m of a {other} "
                "row, which flatters the scores: empty the split column to split by distance."
            )
    rows = _across_sets(rows, [photo.stat().st_size for photo in rows["photo"]])
    digests = [hashlib.sha256(photo.read_bytes()).hexdigest() for photo in rows["photo"]]
    if len(copies := _across_sets(rows, digests)):
        found.append(
            f"{len(copies)} rows, such as id {copies['id'].min()}, have the same photo as a row "
            "of another set: keep each photo in one set."
        )
    return found


def _across_sets(rows: pd.DataFrame, keys: list[int] | list[str]) -> pd.DataFrame:
    return rows[rows["split"].groupby(np.array(keys)).transform("nunique") > 1]


def _groups(triplets: pd.DataFrame, by: SplitBy) -> "pd.Series[str]":
    column = next((name for name in _GROUP_COLUMNS[by] if name in triplets), None)
    if column is None:
        raise TableError(f"The triplets have no column {by}: add one, or split by distance.")
    groups = triplets[column].fillna("").astype(str).str.casefold()
    if by == SplitBy.YEAR:
        groups = groups.str.extract(r"\b((?:19|20)\d\d)\b", expand=False).fillna("")
    if groups[groups != ""].nunique() < 2:
        raise TableError(f"The column {column} holds fewer than two {by}s: split by distance.")
    if unknown := groups.eq("").sum():
        log.warning("Rows of no known %s were left out of every set: %d.", by, unknown)
    return groups


def _by_group(xyz: Floats, groups: "pd.Series[str]", by: SplitBy) -> Ints:
    """Two groups give no validation set."""
    sizes = groups[groups != ""].value_counts().sort_index()
    dealt: Ints
    if by == SplitBy.YEAR:
        middles = (sizes.cumsum() - sizes / 2).to_numpy() / sizes.sum()
        validation, test = np.searchsorted(middles, _SHARES.cumsum()[:2])
        test = min(max(test, 2), len(sizes) - 1)
        dealt = np.digitize(range(len(sizes)), [max(min(validation, test - 1), 1), test])
    else:
        dealt = _deal(sizes.to_numpy(), [crc32(name.encode()) for name in sizes.index], _SHARES)
    sets = groups.map(pd.Series(dealt, sizes.index)).fillna(_DROPPED).to_numpy(int)

    def keep_apart(gap: float) -> Ints:
        kept = sets.copy()
        for held_out in 2, 1:
            kept[(kept < held_out) & _near(xyz, _unique(xyz[kept == held_out]), gap)] = _DROPPED
        return kept

    return _widest(keep_apart, np.ones(len(xyz), int), _SHARES * np.isin(range(3), dealt))


def _by_distance(xyz: Floats, shares: Floats) -> Ints:
    spots, spot_of, rows = np.unique(xyz, axis=0, return_inverse=True, return_counts=True)
    cluster_of, keys = _clusters(spots)
    whole = _deal(np.bincount(cluster_of, rows), keys, shares)[cluster_of]
    if _worth(whole, rows, shares) >= 0.75 * len(xyz):
        return whole[spot_of.ravel()]

    def attempt(gap: float) -> Ints:
        options = whole, _regions(spots, rows, shares, gap)
        return max(options, key=partial(_worth, rows=rows, shares=shares))

    return _widest(attempt, rows, shares)[spot_of.ravel()]


def _widest(attempt: Callable[[float], Ints], rows: Ints, shares: Floats) -> Ints:
    """The attempt with the widest gap that leaves every set enough rows."""
    attempt = cache(attempt)
    if _worth(attempt(GAP), rows, shares) >= _ENOUGH:
        return attempt(GAP)
    enough = min(_ENOUGH, 2 / 3 * _worth(attempt(_NARROWER[-1]), rows, shares))
    if not enough:
        raise TableError(
            "The triplets lie at too few different spots to make separate sets: add other "
            "places, or give train, validation and test in a split column."
        )
    gap = next(gap for gap in _NARROWER if _worth(attempt(gap), rows, shares) >= enough)
    if gap < GAP:
        message = "Sets %d m apart would be too small, so the gap is %d m: scores may be flattered."
        log.warning(message, GAP, gap)
    return attempt(gap)


def _worth(sets: Ints, rows: Ints, shares: Floats) -> float:
    """The most rows that could be drawn from these sets in exactly these shares."""
    return float(min(rows[sets == at].sum() / share for at, share in enumerate(shares) if share))


def _clusters(spots: Floats) -> tuple[Ints, list[int]]:
    """Each spot's cluster, over GAP from any other, and a hash of where each cluster is."""
    cells, cell_of = np.unique((spots // _CELL).astype("<i8"), axis=0, return_inverse=True)
    pairs = cKDTree(cells).query_pairs(GAP / _CELL + np.sqrt(3), output_type="ndarray")
    links = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(len(cells), len(cells)))
    _, cluster_of = connected_components(links, directed=False)
    _, firsts = np.unique(cluster_of, return_index=True)
    return cluster_of[cell_of.ravel()], [crc32(cell.tobytes()) for cell in cells[firsts]]


def _deal(sizes: Ints, keys: list[int], shares: Floats) -> Ints:
    """Fill the held-out sets with whole groups, in the order of their keys. The largest trains."""
    sets, order = np.zeros(len(sizes), int), np.argsort(keys, kind="stable")
    order = order[order != sizes.argmax()]
    for held_out in range(len(shares) - 1, 0, -1):
        room = shares[held_out] * sizes.sum() + 0.5
        for group in order[sets[order] == 0][held_out - 1 :]:  # leave one for the next set
            if sizes[group] <= room:
                sets[group], room = held_out, room - sizes[group]
        if len(left := order[sets[order] == 0]):
            smallest = left[sizes[left].argmin()]
            if held_out not in sets or (sizes[smallest] < 2 * room - 1 and len(left) >= held_out):
                sets[smallest] = held_out
    return sets


def _regions(spots: Floats, rows: Ints, shares: Floats, gap: float) -> Ints:
    """Slice the held-out sets off the edges, in the directions that lose least on a sample."""
    centred = spots - spots.mean(axis=0)
    plane = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, 1:] @ np.array([1j, 1])
    sample, counts = np.unique(
        np.repeat(np.arange(len(rows)), rows)[spread(rows.sum(), 1000)], return_counts=True
    )
    tries = []
    for way, turn in product(1j ** np.arange(0, 4, 0.5), [1j, -1, -1j][: 2 * len(shares) - 3]):
        depths = np.real([plane * way * turn, plane * way])
        sets = _slices(spots[sample], counts, depths[:, sample], shares, gap)
        tries.append((_worth(sets, counts, shares), depths))
    return _slices(spots, rows, max(tries, key=lambda one: one[0])[1], shares, gap)


def _slices(spots: Floats, rows: Ints, depths: Floats, shares: Floats, gap: float) -> Ints:
    """Each held-out set takes the shallowest spots left, as many as the training set can match."""
    low, high, tries = 0.0, 1.0, []
    for _ in range(7):
        kept, sets = (low + high) / 2, np.zeros(len(spots), int)
        for held_out in range(len(shares) - 1, 0, -1):
            left = np.flatnonzero(sets == 0)
            left = left[np.argsort(depths[held_out - 1, left], kind="stable")]
            taken = left[rows[left].cumsum() - rows[left] < kept * shares[held_out] * rows.sum()]
            sets[left[_near(spots[left], spots[taken], gap)]] = _DROPPED
            sets[taken] = held_out
        tries.append(sets)
        matched = rows[sets == 0].sum() >= kept * shares[0] * rows.sum()
        low, high = (kept, high) if matched else (low, kept)
    return max(tries, key=partial(_worth, rows=rows, shares=shares))


def _near(points: Floats, others: Floats, gap: float) -> Mask:
    near: Mask = cKDTree(others).query(points, distance_upper_bound=gap)[0] < gap
    return near


def _unique(points: Floats) -> Floats:
    """A tree cannot divide copies of one point, and would compare with them one by one."""
    return np.unique(points, axis=0)
