"""Where things go on the map of one photo's candidates. SVG units: x is east and y is south."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from crossfix.arrays import Floats, evenly_spaced
from crossfix.geo import EARTH_RADIUS, Position, east_north, offset
from crossfix.locate.results import Candidate, Result

WIDTH, HEIGHT = 360, 320
MARKER_RADIUS = 11

_MARGIN = 48  # room for wedges, the scale bar and the north arrow
_FINEST = 0.5  # metres per unit, so that a lone candidate still has surroundings
_CAMERA_REACH = 500  # metres that the map will grow to take in the camera's GPS
_DOT_SPACING = 6
_MOST_PROJECTED = 20_000

Point = tuple[float, float]


@dataclass(frozen=True)
class Marker:
    candidate: Candidate
    spot: Point  # the true position
    label: Point  # where its number goes: the spot, unless that would cover another

    @property
    def moved(self) -> bool:
        return self.label != self.spot


@dataclass(frozen=True)
class CandidateMap:
    markers: Sequence[Marker]
    camera: Point | None
    coverage: Sequence[Point]
    scale_metres: float
    scale_length: float
    width: int = WIDTH
    height: int = HEIGHT
    marker_radius: int = MARKER_RADIUS


@dataclass(frozen=True)
class _Frame:
    centre: Position
    metres_per_unit: float

    def project(self, lat_lon: Floats) -> Floats:
        east, north = east_north(lat_lon[:, 0], lat_lon[:, 1], self.centre)
        from_centre = np.column_stack([east, -north]) / self.metres_per_unit
        return np.asarray(from_centre + np.array([WIDTH, HEIGHT]) / 2)

    def point(self, position: Position) -> Point:
        x, y = self.project(_lat_lon([position]))[0].round(1).tolist()
        return x, y


def candidate_map(result: Result, coverage: Floats) -> CandidateMap:
    """Lay out a north-up map. `coverage` has a row of latitude and longitude for each image."""
    positions = [candidate.position for candidate in result.candidates]
    reach = max(_CAMERA_REACH, *map(positions[0].distance_to, positions))
    gps = result.camera_position
    frame = _fit([*positions, gps] if gps and gps.distance_to(positions[0]) <= reach else positions)
    camera = frame.point(gps) if gps else None
    if camera and not _inside(camera):
        camera = None

    markers: list[Marker] = []
    for candidate in result.candidates:
        spot = frame.point(candidate.position)
        label = _free_point(spot, [marker.label for marker in markers])
        markers.append(Marker(candidate, spot, label))

    scale = _round_down(frame.metres_per_unit * WIDTH / 3)
    length = round(scale / frame.metres_per_unit, 1)
    return CandidateMap(markers, camera, _dots(coverage, frame), scale, length)


def _lat_lon(positions: Sequence[Position]) -> Floats:
    return np.array([(position.lat, position.lon) for position in positions])


def _fit(positions: Sequence[Position]) -> _Frame:
    first = positions[0]
    lat, lon = _lat_lon(positions).T
    east, north = ((axis.min() + axis.max()) / 2 for axis in east_north(lat, lon, first))
    centre_lat, centre_lon = offset(first.lat, first.lon, east, north)
    centre = Position(lat=float(centre_lat), lon=float(centre_lon))
    extent = np.abs(east_north(lat, lon, centre)).max(axis=1)
    room = WIDTH / 2 - _MARGIN, HEIGHT / 2 - _MARGIN
    return _Frame(centre, max(_FINEST, float((extent / room).max())))


def _inside(point: Point) -> bool:
    x, y = point
    return min(x, WIDTH - x, y, HEIGHT - y) >= MARKER_RADIUS


def _free_point(spot: Point, taken: Sequence[Point]) -> Point:
    """The nearest point where a marker covers no other, or the spot itself on a full map."""
    for point in _outwards(spot):
        if _inside(point) and all(math.dist(point, t) > 2 * MARKER_RADIUS + 1 for t in taken):
            return point
    return spot


def _outwards(spot: Point) -> Iterator[Point]:
    yield spot
    for radius in range(2 * MARKER_RADIUS + 2, HEIGHT // 3, MARKER_RADIUS):
        for angle in map(math.radians, range(0, 360, 20)):
            x, y = spot[0] + radius * math.cos(angle), spot[1] + radius * math.sin(angle)
            yield round(x, 1), round(y, 1)


def _round_down(metres: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(metres))
    return power * next((step for step in (5, 2) if step * power <= metres), 1)


def _dots(coverage: Floats, frame: _Frame) -> list[Point]:
    """The coverage in view. It is cut before it is thinned, so a close map keeps its streets."""
    if not len(coverage):
        return []
    lat_reach = math.degrees(math.hypot(WIDTH, HEIGHT) / 2 * frame.metres_per_unit / EARTH_RADIUS)
    lon_reach = lat_reach / math.cos(math.radians(min(90, abs(frame.centre.lat) + lat_reach)))
    apart = np.abs(coverage[:, 1] - frame.centre.lon)
    near = np.flatnonzero(
        (np.abs(coverage[:, 0] - frame.centre.lat) <= lat_reach)
        & ((apart <= lon_reach) | (apart >= 360 - lon_reach))
    )
    points = frame.project(coverage[near[evenly_spaced(len(near), _MOST_PROJECTED)]])
    points = points[((points >= 0) & (points <= (WIDTH, HEIGHT))).all(axis=1)]
    _, first_in_cell = np.unique(points // _DOT_SPACING @ (HEIGHT, 1), return_index=True)
    return [(x, y) for x, y in points[first_in_cell].round().astype(int).tolist()]
