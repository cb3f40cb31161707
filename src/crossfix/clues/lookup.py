"""Find the one place that a name stands for, as `--near` and `--area` need it."""

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from crossfix.clues.clues import Clues
from crossfix.clues.search import Search
from crossfix.clues.tokens import tokenize
from crossfix.errors import MapError
from crossfix.geo.area import Area
from crossfix.osm import mercator
from crossfix.osm.discs import SPACING, cells_of, plain_discs
from crossfix.osm.features import NameType
from crossfix.osm.gazetteer import Gazetteer
from crossfix.osm.mercator import Points
from crossfix.osm.names import Form, key_of
from crossfix.osm.places import place_name

LEAST_MARGIN = 100.0  # metres round a street or a landmark that is given as an area

_GAP = 400.0  # metres; parts of a name that lie further apart are different places
_CHOICES = 6
_RIVAL = 1.5  # log-odds by which the best reading of a phrase must lead the next


def area_named(gazetteer: Gazetteer, name: str, margin: float = LEAST_MARGIN) -> Area:
    """Give the area within `margin` metres of a street, junction, address, landmark or town.

    Raises:
        MapError: The map has no such place, or several. The message then lists them.
    """
    places = _whole_name(gazetteer, name) or _phrase(gazetteer, name)
    if not places:
        raise MapError(
            f"The gallery's map has no place called {name[:120]!r}: check the spelling, or give "
            "a position such as 51.5007,-0.1246."
        )
    if len(places) > 1:
        choices = "; ".join(_describe(gazetteer, discs) for discs in places[:_CHOICES])
        more = "; and others" if len(places) > _CHOICES else ""
        raise MapError(
            f"{name[:120]!r} fits several places, so add a town or a cross street, or give one's "
            f"position: {choices}{more}."
        )
    discs = places[0]
    # A quarter more closes the gaps between the discs that cover a polygon.
    radii = (1.25 * discs[:, 2] + max(margin, SPACING)) / mercator.metres_per_unit(discs[:, 1])
    outline = shapely.union_all(shapely.buffer(shapely.points(discs[:, :2]), radii))
    in_degrees = shapely.transform(outline, mercator.degrees_of)
    return Area.from_geojson(shapely.geometry.mapping(in_degrees))


def _whole_name(gazetteer: Gazetteer, name: str) -> list[Points]:
    """Find the separate places that have this very name, the largest first."""
    entries = [entry for entry in gazetteer.entries(key_of(name)) if entry.form <= Form.SHORT]
    if not entries:
        return []
    # A town is meant before the shops that are named after it, and so is a street.
    ranks = [(entry.form, entry.type == NameType.LANDMARK) for entry in entries]
    best = [entry for entry, rank in zip(entries, ranks, strict=True) if rank == min(ranks)]
    return _separate(np.concatenate([entry.discs for entry in best]))


def _separate(discs: Points) -> list[Points]:
    """Group discs that touch or nearly touch."""
    scale = float(mercator.metres_per_unit(discs[0, 1]))
    cells = cells_of(discs[:, :2], _GAP / 4 / scale)
    _, kept, cell_of_disc = np.unique(cells, return_index=True, return_inverse=True)
    xy, reaches = discs[kept, :2], (_GAP + 2 * discs[kept, 2]) / scale
    neighbours = cKDTree(xy).query_ball_point(xy, reaches)
    rows = np.repeat(np.arange(len(xy)), [len(found) for found in neighbours])
    graph = coo_array((np.ones(len(rows)), (rows, np.concatenate(neighbours))), (len(xy),) * 2)
    groups = connected_components(graph, directed=False)[1][cell_of_disc]
    largest = np.argsort(-np.bincount(groups), kind="stable")[: _CHOICES + 1]
    return [discs[groups == group] for group in largest]


def _phrase(gazetteer: Gazetteer, name: str) -> list[Points]:
    """Read a phrase such as "Main St, Springfield" or "14th and U" as a caption is read."""
    found = Clues()
    found.add(f"at {name}", gazetteer)
    spots = Search(found, gazetteer).spots(_CHOICES + 1)
    needed = {token.word for token in tokenize(name, gazetteer) if not token.is_common}
    spots = [spot for spot in spots if needed <= set(key_of(" ".join(spot.quotes)).split())]
    if not spots:
        return []
    if street := _street_in_town(found):
        return street
    rivals = [s for s in spots if s.features["share"] > spots[0].features["share"] - _RIVAL]
    points = np.array([mercator.point_of(spot.position) for spot in rivals])
    return _separate(plain_discs(points))


def _street_in_town(found: Clues) -> list[Points] | None:
    """For one name and its town, give all the places of that name in the town."""
    if len(found.clues) != 2:
        return None
    named, town = (clue.meanings for clue in found.clues)
    for area in (meaning.discs for meaning in town if meaning.type == NameType.AREA):
        discs = named[-1].discs if named[-1].type == "address" else named[0].discs
        inside = area.nearest(discs.xy, _GAP)[0] <= _GAP
        if inside.any():
            return _separate(discs.rows[inside])
    return None


def _describe(gazetteer: Gazetteer, discs: Points) -> str:
    xy = discs[:, :2]
    x, y = xy[np.square(xy - xy.mean(axis=0)).sum(axis=1).argmin()]
    position = mercator.position_of(x, y)
    return f"{place_name(gazetteer, position)} ({position.lat:.5f},{position.lon:.5f})".lstrip()
