"""Keep one street image for each spot and direction of view."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from crossfix.geo import to_xyz

SAME_VIEW = 45  # degrees


class Shot(NamedTuple):
    """What a listing says of an image."""

    id: str
    lat: float
    lon: float
    heading: float | None
    panorama: bool | None
    date: str
    credit: str = ""
    licence: str = ""
    link: str = ""  # to its file, if that lasts


def thinned(shots: Sequence[Shot], spacing: float) -> list[Shot]:
    """Those that no better one stands in for, best first, whatever their order was.

    A panorama stands in for all within `spacing`, and a flat image for those that look its way.
    """
    ranked = sorted(shots, key=lambda s: (bool(s.panorama), s.date, s.lat, s.lon, s.id))[::-1]
    if not (spacing and ranked):
        return ranked
    lat, lon, heading = np.array([(s.lat, s.lon, s.heading) for s in ranked], float).T
    tree, kept = KDTree(to_xyz(lat, lon)), np.ones(len(ranked), bool)
    for index, shot in enumerate(ranked):
        if not kept[index]:
            continue
        near = np.array(tree.query_ball_point(tree.data[index], 0.99 * spacing))
        near = near[near > index]
        if shot.panorama:
            kept[near] = False
        elif shot.heading is None:
            kept[near[np.isnan(heading[near])]] = False
        else:
            turn = np.abs(heading[near] - shot.heading)
            kept[near[(turn < SAME_VIEW) | (np.abs(turn - 360) < SAME_VIEW)]] = False
    return [shot for shot, keep in zip(ranked, kept, strict=True) if keep]
