"""Split triplets into training, validation and test sets that lie apart, and report leaks.

Rows that lie too near another set are left out, and their split is called "gap". A spot is a
distinct position, which several rows may share. Positions are Earth-centred x, y and z in metres.
"""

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

from crossfix.arrays import Floats, Ints, Mask, evenly_spaced
from crossfix.choices import SplitBy
from crossfix.errors import TableError
from crossfix.geo import to_xyz
from crossfix.work import log

GAP = 100  # metres between two sets

# Inside this module a set is its index in _SET_NAMES.
_SET_NAMES = np.array(["train", "validation", "test", "gap"])
_TRAIN, _VALIDATION, _TEST, _DROPPED = 0, 1, 2, -1
_SHARES = np.array([0.7, 0.1, 0.2])
_MIN_ROWS = 12
# The gap is narrowed through these values until the sets have _ENOUGH_ROWS usable rows.
_GAPS = (GAP, 75, 50, 35, 25, 10, 1)
_ENOUGH_ROWS = 30
# Clusters are kept whole if that leaves this share of the rows usable.
_MIN_USABLE_SHARE = 0.75
_CELL_SIZE = 25  # metres
_GROUP_COLUMNS = {
    SplitBy.EVENT: ("event", "incident", "activation"),
    SplitBy.YEAR: ("year", "date", "creation_date"),
}


def split(triplets: pd.DataFrame, by: SplitBy = SplitBy.DISTANCE) -> pd.DataFrame:
    """Return a copy whose column `split` says train, validation, test or gap in every row.

    A split that the table already has is kept, and its leaks are logged. If there is no validation
    set, one is taken from the training rows.
    """
    xyz = to_xyz(triplets["lat"], triplets["lon"])
    names = triplets.get("split", pd.Series("", triplets.index)).to_numpy(object, copy=True)
    is_blank = names == ""
    if not is_blank.all():
        for leak in leaks(triplets):
            log.warning("%s", leak)
        if is_blank.any():
            log.warning("Rows without a split count as training rows: %d.", is_blank.sum())
            held_out = _spots(xyz[(names == "validation") | (names == "test")])
            names[is_blank] = np.where(_is_near(xyz[is_blank], held_out, GAP), "gap", "train")
    elif len(triplets) < _MIN_ROWS:
        raise TableError(
            f"{len(triplets)} triplets are too few to split: give {_MIN_ROWS} or more, or "
            "fill in a split column."
        )
    elif by == SplitBy.DISTANCE:
        names = _SET_NAMES[_split_by_distance(xyz, _SHARES)]
    else:
        names = _SET_NAMES[_split_by_group(xyz, _group_labels(triplets, by), by)]

    is_training = names == "train"
    if is_training.any() and not (names == "validation").any():
        shares = _SHARES[:_TEST] / _SHARES[:_TEST].sum()
        names[is_training] = _SET_NAMES[_split_by_distance(xyz[is_training], shares)]
    return triplets.assign(split=names.astype(str))


def leaks(triplets: pd.DataFrame) -> list[str]:
    """Return a sentence for each way in which held-out rows depend on the rows of another set."""
    rows = triplets[triplets["split"].isin(_SET_NAMES[:_DROPPED])]
    xyz, names = to_xyz(rows["lat"], rows["lon"]), rows["split"].to_numpy()
    sentences = []
    for held_out, other in ("test", "train"), ("test", "validation"), ("validation", "train"):
        near = _is_near(xyz[names == held_out], _spots(xyz[names == other]), GAP)
        if near.any():
            sentences.append(
                f"{near.sum()} of {len(near)} {held_out} rows lie within {GAP} m of a {other} "
                "row, which flatters the scores: empty the split column to split by distance."
            )
    # Only photos of equal size can be copies, so only those are read.
    rows = _shared_between_sets(rows, [photo.stat().st_size for photo in rows["photo"]])
    digests = [hashlib.sha256(photo.read_bytes()).hexdigest() for photo in rows["photo"]]
    copies = _shared_between_sets(rows, digests)
    if len(copies):
        sentences.append(
            f"{len(copies)} rows, such as id {copies['id'].min()}, have the same photo as a row "
            "of another set: keep each photo in one set."
        )
    return sentences


def _shared_between_sets(rows: pd.DataFrame, keys: list[int] | list[str]) -> pd.DataFrame:
    """Return the rows whose key also occurs in another set."""
    return rows[rows["split"].groupby(np.array(keys)).transform("nunique") > 1]


def _group_labels(triplets: pd.DataFrame, by: SplitBy) -> pd.Series[str]:
    """Return each row's event or year, or "" where it is unknown."""
    column = next((name for name in _GROUP_COLUMNS[by] if name in triplets), None)
    if column is None:
        raise TableError(f"The triplets have no column {by}: add one, or split by distance.")
    labels = triplets[column].fillna("").astype(str).str.casefold()
    if by == SplitBy.YEAR:
        labels = labels.str.extract(r"\b((?:19|20)\d\d)\b", expand=False).fillna("")
    if labels[labels != ""].nunique() < 2:
        raise TableError(f"The column {column} holds fewer than two {by}s: split by distance.")
    if unknown := labels.eq("").sum():
        log.warning("Rows of no known %s were left out of every set: %d.", by, unknown)
    return labels


def _split_by_group(xyz: Floats, labels: pd.Series[str], by: SplitBy) -> Ints:
    """Put each event or year wholly in one set. With only two, there is no validation set."""
    sizes = labels[labels != ""].value_counts().sort_index()
    if by == SplitBy.YEAR:
        set_of_group = _assign_in_order(sizes.to_numpy())
    else:
        hashes = [crc32(label.encode()) for label in sizes.index]
        set_of_group = _assign_by_hash(sizes.to_numpy(), hashes, _SHARES)
    sets = labels.map(pd.Series(set_of_group, sizes.index)).fillna(_DROPPED).to_numpy(int)

    def split_with_gap(gap: float) -> Ints:
        kept = sets.copy()
        for held_out in _TEST, _VALIDATION:
            too_near = _is_near(xyz, _spots(xyz[kept == held_out]), gap)
            kept[(kept < held_out) & too_near] = _DROPPED
        return kept

    shares = np.where(np.isin([_TRAIN, _VALIDATION, _TEST], set_of_group), _SHARES, 0)
    return _with_widest_gap(split_with_gap, np.ones(len(xyz), int), shares)


def _split_by_distance(xyz: Floats, shares: Floats) -> Ints:
    """Put whole clusters in each set, or cut the area into regions where that uses more rows."""
    spots, spot_of_row, counts = np.unique(xyz, axis=0, return_inverse=True, return_counts=True)
    cluster_of_spot, hashes = _clusters(spots)
    cluster_sizes = np.bincount(cluster_of_spot, counts).astype(int)
    by_cluster = _assign_by_hash(cluster_sizes, hashes, shares)[cluster_of_spot]
    usable_rows = partial(_usable_rows, counts=counts, shares=shares)
    if usable_rows(by_cluster) >= _MIN_USABLE_SHARE * len(xyz):
        return by_cluster[spot_of_row.ravel()]

    def split_with_gap(gap: float) -> Ints:
        return max(by_cluster, _cut_into_regions(spots, counts, shares, gap), key=usable_rows)

    return _with_widest_gap(split_with_gap, counts, shares)[spot_of_row.ravel()]


def _with_widest_gap(split_with_gap: Callable[[float], Ints], counts: Ints, shares: Floats) -> Ints:
    """Return the split with the widest gap that leaves every set enough rows."""
    split_with_gap = cache(split_with_gap)

    def usable_rows(gap: float) -> float:
        return _usable_rows(split_with_gap(gap), counts, shares)

    if usable_rows(GAP) >= _ENOUGH_ROWS:
        return split_with_gap(GAP)
    enough = min(_ENOUGH_ROWS, 2 / 3 * usable_rows(_GAPS[-1]))
    if not enough:
        raise TableError(
            "The triplets lie at too few different spots to make separate sets: add other "
            "places, or give train, validation and test in a split column."
        )
    gap = next(gap for gap in _GAPS if usable_rows(gap) >= enough)
    if gap < GAP:
        message = "Sets %d m apart would be too small, so the gap is %d m: scores may be flattered."
        log.warning(message, GAP, gap)
    return split_with_gap(gap)


def _usable_rows(sets: Ints, counts: Ints, shares: Floats) -> float:
    """Rate a split by the most rows that could be drawn from it in exactly these shares."""
    totals = [counts[sets == index].sum() / share for index, share in enumerate(shares) if share]
    return float(min(totals))


def _clusters(spots: Floats) -> tuple[Ints, list[int]]:
    """Group spots into clusters that lie over GAP apart.

    Returns each spot's cluster, and for each cluster a hash of where it lies.
    """
    cells, cell_of_spot = np.unique(
        (spots // _CELL_SIZE).astype("<i8"), axis=0, return_inverse=True
    )
    reach = GAP / _CELL_SIZE + np.sqrt(3)  # the gap and a cell's diagonal, in cells
    pairs = cKDTree(cells).query_pairs(reach, output_type="ndarray")
    links = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(len(cells), len(cells)))
    _, cluster_of_cell = connected_components(links, directed=False)
    _, first_cells = np.unique(cluster_of_cell, return_index=True)
    hashes = [crc32(cell.tobytes()) for cell in cells[first_cells]]
    return cluster_of_cell[cell_of_spot.ravel()], hashes


def _assign_in_order(sizes: Ints) -> Ints:
    """Give the earliest groups to training, the next to validation and the latest to the test."""
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    first_validation, first_test = map(int, np.searchsorted(middles, _SHARES.cumsum()[:_TEST]))
    first_test = min(max(first_test, 2), len(sizes) - 1)
    first_validation = max(min(first_validation, first_test - 1), 1)
    return np.digitize(range(len(sizes)), [first_validation, first_test])


def _assign_by_hash(sizes: Ints, hashes: list[int], shares: Floats) -> Ints:
    """Fill the test set and then the validation set with whole groups, in the order of `hashes`.

    The largest group always stays in the training set.
    """
    sets = np.full(len(sizes), _TRAIN)
    order = np.argsort(hashes, kind="stable")
    order = order[order != sizes.argmax()]
    for held_out in range(len(shares) - 1, _TRAIN, -1):
        room = shares[held_out] * sizes.sum() + 0.5
        reserved = held_out - 1  # One group is left for each set that is still to be filled.
        for group in order[sets[order] == _TRAIN][reserved:]:
            if sizes[group] <= room:
                sets[group] = held_out
                room -= sizes[group]
        remaining = order[sets[order] == _TRAIN]
        if len(remaining):
            smallest = remaining[sizes[remaining].argmin()]
            comes_closer = sizes[smallest] < 2 * room - 1  # Overshooting misses the share by less.
            if held_out not in sets or (comes_closer and len(remaining) > reserved):
                sets[smallest] = held_out
    return sets


def _cut_into_regions(spots: Floats, counts: Ints, shares: Floats, gap: float) -> Ints:
    """Slice the held-out sets off the area's edges, in the directions that lose fewest rows.

    The directions are compared on a sample of 1,000 rows.
    """
    centred = spots - spots.mean(axis=0)
    # On the plane that fits the spots best, a spot is a complex number, so a product rotates it.
    plane = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, 1:] @ np.array([1j, 1])
    spot_of_row = np.repeat(np.arange(len(counts)), counts)
    sampled_spots = spot_of_row[evenly_spaced(len(spot_of_row), 1000)]
    sample, sample_counts = np.unique(sampled_spots, return_counts=True)

    def usable_rows(depths: Floats) -> float:
        sets = _slice_edges(spots[sample], sample_counts, depths[:, sample], shares, gap)
        return _usable_rows(sets, sample_counts, shares)

    directions = 1j ** np.arange(0, 4, 0.5)  # every 45°
    rotations = [1j, -1, -1j] if len(shares) == 3 else [1j]  # from the test's edge to validation's
    candidates = (
        np.real([plane * direction * rotation, plane * direction])
        for direction, rotation in product(directions, rotations)
    )
    return _slice_edges(spots, counts, max(candidates, key=usable_rows), shares, gap)


def _slice_edges(spots: Floats, counts: Ints, depths: Floats, shares: Floats, gap: float) -> Ints:
    """Give each held-out set the spots nearest its edge, and drop the spots within `gap` of those.

    `depths` has a row for each held-out set, with each spot's distance from that set's edge. Wider
    slices leave fewer training rows, so bisection finds the width at which the shares are right.
    """
    low, high = 0.0, 1.0
    splits = []
    for _ in range(7):
        kept_share = (low + high) / 2
        targets = kept_share * shares * counts.sum()
        sets = np.full(len(spots), _TRAIN)
        for held_out in range(len(shares) - 1, _TRAIN, -1):
            free = np.flatnonzero(sets == _TRAIN)
            free = free[np.argsort(depths[held_out - 1, free], kind="stable")]
            taken = free[counts[free].cumsum() - counts[free] < targets[held_out]]
            sets[free[_is_near(spots[free], spots[taken], gap)]] = _DROPPED
            sets[taken] = held_out
        splits.append(sets)
        if counts[sets == _TRAIN].sum() >= targets[_TRAIN]:
            low = kept_share
        else:
            high = kept_share
    return max(splits, key=partial(_usable_rows, counts=counts, shares=shares))


def _is_near(points: Floats, others: Floats, gap: float) -> Mask:
    near: Mask = cKDTree(others).query(points, distance_upper_bound=gap)[0] < gap
    return near


def _spots(points: Floats) -> Floats:
    """Drop repeated points, which a k-d tree cannot divide and would search one by one."""
    return np.unique(points, axis=0)
