"""Describe where a photo from the air lies, and draw the imagery as its camera would see it."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from crossfix.arrays import Floats
from crossfix.gallery.ground import Ground
from crossfix.gallery.mosaic import Sheet, Tile, centres_of, paint, shows_ground_twice, stacked
from crossfix.gallery.store import Reference
from crossfix.geo import Position, metres, to_xyz
from crossfix.locate.air import Placement
from crossfix.locate.confidence import verdict
from crossfix.locate.results import Candidate, Footprint
from crossfix.matching import poses

_VIEW_SIDE = 560  # pixels along the longer side
_LARGEST_MOSAIC = 1400  # pixels a side
_UNSEEN = 205, 210, 215  # the colour of sky, and of ground that has no imagery


@dataclass(frozen=True)
class AerialView:
    """Aerial imagery of one date, turned and warped to match a photo from the air."""

    image: Image.Image
    tile: Reference  # the one at its centre, for the date and the credit
    caption: str  # its date, and whether it is the earlier or the later of two

    @property
    def credited_caption(self) -> str:
        return " · ".join(filter(None, [self.caption, self.tile.credit, self.tile.licence]))


def candidate_at(
    ground: Ground, placement: Placement, size: tuple[int, int], rank: int, chance: float
) -> Candidate:
    """Make the candidate for a placement of a picture that has `size` pixels."""
    (lat, lon), sheet, camera = placement.degrees, placement.block.sheet, placement.alignment.pose
    cell, position = sheet.metres(lat), Position(lat=lat, lon=lon)
    matrix = poses.homography(poses.centred(camera)) @ poses.from_pixels(size)
    matrix = np.diag([cell, cell, 1]) @ matrix @ np.diag([*size, 1])
    left, right, above = _mapped(matrix, np.array([[0, 0.5], [1, 0.5], [0.5, 0.49]]))
    corners = zip(*sheet.degrees(poses.outline(camera, size)), strict=True)
    footprint = Footprint(
        outline=tuple(Position(lat=float(lat), lon=float(lon)) for lat, lon in corners),
        tilt=abs(float(np.degrees(camera[poses.TILT]))),
        width_m=float(np.hypot(*(right - left))),
        aspect=size[0] / size[1],
        homography=tuple(map(tuple, matrix.tolist())),
    )
    tiles = _at_centre(ground, position, footprint)
    return Candidate(
        rank=rank,
        position=position,
        confidence=chance,
        verdict=verdict(chance),
        heading=float(np.degrees(np.arctan2(above[0], -above[1])) % 360),
        aerial=tiles[-1 if placement.block.is_newer else 0].reference if tiles else None,
        basis="aerial",
        radius_m=round(cell),
        footprint=footprint,
    )


def aerial_views(ground: Ground | None, candidate: Candidate) -> list[AerialView]:
    """Draw the imagery in a footprint: the oldest, and then the newest if there are two dates."""
    position, footprint = candidate.position, candidate.footprint
    if not ground or not footprint:
        return []
    sheet = Sheet.at(position.lat)
    corners = sheet.cells(*np.transpose([(at.lat, at.lon) for at in footprint.outline]))
    corner, cells = corners.min(axis=0), float(np.ptp(corners, axis=0).max())
    cell = sheet.metres(position.lat)
    lat, lon = sheet.degrees(corner + cells / 2)
    tiles = ground.tiles_near(float(lat), float(lon), 0.71 * cells * cell)

    width, height = (round(_VIEW_SIDE * min(1, footprint.aspect**power)) for power in (1, -1))
    size = max(width, 1), max(height, 1)
    side = int(np.clip(cells * cell / footprint.width_m * width, 1, _LARGEST_MOSAIC))
    east, south = sheet.cells(position.lat, position.lon) - corner
    to_mosaic = np.array([[1 / cell, 0, east], [0, 1 / cell, south], [0, 0, cells / side]])
    to_view = np.diag([*size, 1]) @ np.linalg.inv(to_mosaic @ np.array(footprint.homography))
    outline = _mapped(to_view, (corners - corner) * side / cells)

    def draw(chosen: list[Tile]) -> Image.Image:
        mosaic = paint(ground.store, chosen, sheet, corner, cells, side)
        view = Image.fromarray(poses.cut_to(poses.warp(mosaic, to_view, size), outline))
        image = Image.new("RGB", size, _UNSEEN)
        image.paste(view, mask=view)
        return image

    tops = _at_centre(ground, position, footprint)
    views = []
    for is_later, top in enumerate(tops):
        others = {tile.flight for tile in tops if tile is not top}
        chosen = stacked((t for t in tiles if t.flight not in others), newest_on_top=bool(is_later))
        views.append(AerialView(draw(chosen), top.reference, _caption(top, tops)))
    return views


def _at_centre(ground: Ground, position: Position, footprint: Footprint) -> list[Tile]:
    """Give the nearest tile, or that of the oldest and of the newest flight if those overlap."""
    tiles = ground.tiles_near(position.lat, position.lon, 0)
    tiles = tiles or ground.tiles_near(position.lat, position.lon, footprint.width_m)
    away = metres(centres_of(tiles), to_xyz(position.lat, position.lon))
    tiles = [tiles[at] for at in np.argsort(away)]
    if not shows_ground_twice(tiles):
        return tiles[:1]
    return [choose(tiles, key=lambda tile: tile.flight) for choose in (min, max)]


def _caption(tile: Tile, shown: list[Tile]) -> str:
    """Name imagery by its date, and as earlier or later where the dates tell."""
    date, source = tile.flight
    dates = [other.reference.date for other in shown]
    if all(dates) and len(set(dates)) > 1:
        return f"{'Earlier' if date == min(dates) else 'Later'} imagery, {date}"
    return f"Imagery, {date or source}"


def _mapped(matrix: Floats, points: Floats) -> Floats:
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return np.asarray(mapped[:, :2] / mapped[:, 2:])
