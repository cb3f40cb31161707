"""Where things go on the map of one photo's candidates. SVG units: x is east and y is south."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from crossfix.arrays import Floats, evenly_spaced
from crossfix.geo import EARTH_RADIUS, Position
from crossfix.locate.results import Candidate, Result
from crossfix.osm import mercator

WIDTH, HEIGHT = 360, 320
MARKER_RADIUS = 11

_MARGIN = 48  # room for wedges, the scale bar and the north arrow
_FINEST = 1.0  # metres per unit, so that a lone candidate still has surroundings
_CAMERA_REACH = 500  # metres that the map will grow to take in the camera's GPS
_PLAUSIBLE = 0.02  # the confidence from which a candidate must be on the map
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
class Frame:
    """A north-up view in Web Mercator, in which a gallery's map is drawn too."""

    centre: Position
    metres_per_unit: float
    width: int = WIDTH
    height: int = HEIGHT

    @classmethod
    def around(cls, discs: Sequence[tuple[Position, float]], width: int, height: int) -> Frame:
        """Fit the view to some positions, each with the metres round it that must show."""
        positions, radii = zip(*discs, strict=True)
        view = cls(positions[0], 1, 0, 0)
        points = view.project(_lat_lon(positions))
        low = (points - np.array(radii)[:, None]).min(axis=0)
        high = (points + np.array(radii)[:, None]).max(axis=0)
        x, y = mercator.point_of(view.centre) + (low + high) / 2 * (1, -1) * view._map_units
        units = ((high - low) / (width - 2 * _MARGIN, height - 2 * _MARGIN)).max() * view._map_units
        metres = max(_FINEST, float(units * mercator.metres_per_unit(y)))
        return cls(mercator.position_of(x, y), metres, width, height)

    @property
    def _map_units(self) -> float:
        """How many units of Web Mercator one unit of the view spans."""
        y = mercator.point_of(self.centre)[1]
        return self.metres_per_unit / float(mercator.metres_per_unit(y))

    @property
    def box(self) -> tuple[float, float, float, float]:
        """West, south, east and north in Web Mercator."""
        (x, y), half = mercator.point_of(self.centre), self._map_units / 2
        across, up = self.width * half, self.height * half
        return x - across, y - up, x + across, y + up

    @property
    def scale_metres(self) -> float:
        return _round_down(self.metres_per_unit * WIDTH / 3)

    @property
    def scale_length(self) -> float:
        return round(self.scale_metres / self.metres_per_unit, 1)

    def project(self, lat_lon: Floats) -> Floats:
        east = (lat_lon[:, 1] - self.centre.lon + 180) % 360 - 180
        from_centre = mercator.project(lat_lon[:, 0], east) - mercator.project(self.centre.lat, 0)
        return np.asarray(
            from_centre * (1, -1) / self._map_units + (self.width / 2, self.height / 2)
        )

    def point(self, position: Position) -> Point:
        x, y = self.project(_lat_lon([position]))[0].round(1).tolist()
        return x, y


@dataclass(frozen=True)
class CandidateMap:
    frame: Frame
    markers: Sequence[Marker]
    camera: Point | None
    coverage: Sequence[Point]
    marker_radius: int = MARKER_RADIUS


def candidate_map(result: Result, coverage: Floats) -> CandidateMap:
    """Lay out a north-up map. `coverage` has a row of latitude and longitude for each image.

    It is fitted to the candidates that have a real chance, so that their streets can be read.
    """
    best, gps = result.best, result.camera_position
    plausible = [candidate for candidate in result.candidates if candidate.confidence >= _PLAUSIBLE]
    discs = [(candidate.position, 0.0) for candidate in plausible or result.candidates]
    reach = max(_CAMERA_REACH, *(best.position.distance_to(position) for position, _ in discs))
    if gps and gps.distance_to(best.position) <= reach:
        discs.append((gps, 0))
    discs += [(corner, 0.0) for corner in (best.footprint.outline if best.footprint else ())]
    frame = Frame.around([*discs, (best.position, best.radius_m or 0)], WIDTH, HEIGHT)
    camera = frame.point(gps) if gps else None
    if camera and not _inside(camera):
        camera = None

    markers: list[Marker] = []
    for candidate in result.candidates:
        if _inside(spot := frame.point(candidate.position)):
            label = _free_point(spot, [marker.label for marker in markers])
            markers.append(Marker(candidate, spot, label))
    return CandidateMap(frame, markers, camera, _dots(coverage, frame))


def _lat_lon(positions: Sequence[Position]) -> Floats:
    return np.array([(position.lat, position.lon) for position in positions])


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


def _dots(coverage: Floats, frame: Frame) -> list[Point]:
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
