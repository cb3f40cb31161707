"""Write a map's SQLite file from a stream of features, in bounded memory."""

import json
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import compress, groupby, islice
from logging import getLogger
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from crossfix.errors import MapError, OutputError
from crossfix.files import replacing
from crossfix.geo.area import Box
from crossfix.osm import discs, extract, mercator
from crossfix.osm.features import ZOOM_LEVELS, Feature, NameType
from crossfix.osm.gazetteer import SCHEMA, VERSION
from crossfix.osm.names import Form, key_of, place_keys, route_keys, street_keys

log = getLogger(__name__)

Shapes = NDArray[np.object_]

_Name = tuple[NameType, str, tuple[str, bytes]]  # its type, key, spelling and discs

_BATCH = 10_000
_BATCH_BYTES = 10_000_000
_LARGE_KM2 = 1.0  # A lake or a park of this size is drawn even on the map of a region.
_TRAFFIC = {"motorway": 3, "primary": 4, "secondary": 3, "street": 1}  # a guess, by style
_KEYS = {NameType.STREET: street_keys, NameType.ROUTE: route_keys}
_SCRATCH_SCHEMA = """
CREATE TABLE scratch.parts (type, key, name, points);
CREATE TABLE scratch.keys (key, name, form);
CREATE TABLE scratch.addresses (street, number, x, y);
CREATE TABLE scratch.towns (name, x, y);
"""


def build_map(sources: Sequence[Path], path: Path, within: Box | None = None) -> None:
    """Index OpenStreetMap extracts and vector files as one map, which replaces `path` when whole.

    With `within`, only the features that reach into that box are kept.

    Raises:
        MapError: A source is missing or damaged, or the sources name nothing.
        TableError: A vector file cannot be read.
    """
    for source in sources:
        if not source.exists():
            raise MapError(f"{source} does not exist: give an extract, a vector file, or 'osm'.")
    credits = [extract.CREDIT if extract.is_extract(file) else file.name for file in sources]
    try:
        with (
            replacing(path) as partial,
            tempfile.TemporaryDirectory(dir=path.parent, prefix=".map-scratch") as scratch,
            closing(sqlite3.connect(partial)) as database,
        ):
            writer = _Writer(database, Path(scratch))
            features = _features(sources, Path(scratch))
            while batch := list(islice(features, _BATCH)):
                writer.add(batch if within is None else _inside(batch, within))
            if not writer.finish(", ".join(dict.fromkeys(credits))):
                raise MapError(
                    f"{', '.join(map(str, sources))} names no street or place: give a map of the "
                    "area that includes names."
                )
    except sqlite3.OperationalError as error:
        raise OutputError(f"{path} cannot be written ({error}): check the disk.") from error


def _features(sources: Sequence[Path], scratch: Path) -> Iterator[Feature]:
    for source in sources:
        if extract.is_extract(source):
            yield from extract.read_extract(source, scratch)
        else:
            from crossfix.osm.county import read_vector_file

            yield from read_vector_file(source)


def _inside(features: Sequence[Feature], box: Box) -> list[Feature]:
    west, south, east, north = shapely.bounds(_shapes(features)).T
    is_level = (north >= box.south) & (south <= box.north)
    # The box's east edge is over 180 where it crosses the antimeridian.
    overlaps = ((east >= box.west) & (west <= box.east)) | (west + 360 <= box.east)
    return list(compress(features, is_level & overlaps))


def _shapes(features: Sequence[Feature]) -> Shapes:
    return np.asarray(shapely.from_wkb(np.array([feature.wkb for feature in features], object)))


class _Writer:
    """Stores shapes as they come, and at the end gathers the points of each name."""

    def __init__(self, database: sqlite3.Connection, scratch: Path) -> None:
        self._database, self._shapes, self._features = database, 0, 0
        self._named, self._roads = discs.Density(120), discs.Density(50)
        self._corners: list[list[float]] = []
        database.execute("ATTACH ? AS scratch", [str(scratch / "scratch.sqlite")])
        database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA main.synchronous = OFF;"
            "PRAGMA scratch.synchronous = OFF; PRAGMA cache_size = -64000;"
            f"PRAGMA user_version = {VERSION}; {SCHEMA} {_SCRATCH_SCHEMA}"
        )

    def add(self, features: Sequence[Feature]) -> None:
        if not features:
            return
        in_degrees = _shapes(features)
        shapes = shapely.transform(in_degrees, lambda xy: mercator.project(xy[:, 1], xy[:, 0]))
        centres = shapely.centroid(shapes)
        middles = np.column_stack([shapely.get_x(centres), shapely.get_y(centres)])
        scales = mercator.metres_per_unit(middles[:, 1])
        self._add_shapes(features, shapes, shapely.area(shapes) * scales**2)
        self._add_names(features, shapes, middles, scales)
        self._add_addresses(features, shapes, middles)
        self._features += len(features)
        if self._features % (20 * _BATCH) == 0:
            log.info("Map: %s features read", f"{self._features:,}")

    def _add_shapes(
        self, features: Sequence[Feature], shapes: Shapes, areas: mercator.Points
    ) -> None:
        drawn = [row for row, feature in enumerate(features) if feature.style]
        boxes = shapely.bounds(shapes[drawn])[:, [0, 2, 1, 3]].tolist()
        rows, by_level = [], {level: list[tuple[float, ...]]() for level in range(3)}
        for row, wkb, box in zip(drawn, shapely.to_wkb(shapes[drawn]), boxes, strict=True):
            self._shapes += 1
            feature = features[row]
            rows.append((self._shapes, feature.style, feature.label, feature.radius, wkb))
            level = 0 if areas[row] > _LARGE_KM2 * 1e6 else ZOOM_LEVELS[feature.style]
            by_level[level].append((self._shapes, *box))
        self._database.executemany("INSERT INTO shapes VALUES (?, ?, ?, ?, ?)", rows)
        for level, entries in by_level.items():
            self._database.executemany(f"INSERT INTO boxes{level} VALUES (?, ?, ?, ?, ?)", entries)

    def _add_names(
        self,
        features: Sequence[Feature],
        shapes: Shapes,
        middles: mercator.Points,
        scales: mercator.Points,
    ) -> None:
        named = [row for row, feature in enumerate(features) if feature.names]
        radii = np.array([features[row].radius for row in named])
        points = discs.sample(shapes[named], middles[named], scales[named], radii)
        parts = [
            (name_type.value, key, name, blob)
            for row, blob in zip(named, points, strict=True)
            for name_type, name in features[row].names
            if (key := key_of(name))
        ]
        self._database.executemany("INSERT INTO parts VALUES (?, ?, ?, ?)", parts)
        self._named.add(middles[named], np.ones(len(named)))
        traffic = [_TRAFFIC.get(features[row].style, 0) for row in named]
        lengths = [len(blob) // discs.DISC_BYTES for blob in points]
        weights = np.repeat(np.array(traffic, float), lengths)
        self._roads.add(discs.unpack(points)[weights > 0, :2], weights[weights > 0])
        if named:
            self._corners += [middles[named].min(0).tolist(), middles[named].max(0).tolist()]

    def _add_addresses(
        self, features: Sequence[Feature], shapes: Shapes, middles: mercator.Points
    ) -> None:
        addresses, towns = [], []
        for feature, shape, middle in zip(features, shapes, middles.tolist(), strict=True):
            if feature.town:
                towns.append((feature.town, *middle))
            if not (feature.street and feature.numbers):
                continue
            street = key_of(feature.street)
            if len(feature.numbers) == 1:
                addresses.append((street, feature.numbers[0], *middle))
                continue
            shares = np.linspace(0, 1, 5)
            along = shapely.line_interpolate_point(shape, shares, normalized=True)
            numbers = np.interp(shares, (0, 1), feature.numbers).round().tolist()
            for number, point in zip(numbers, shapely.get_coordinates(along).tolist(), strict=True):
                addresses.append((street, int(number), *point))
        self._database.executemany("INSERT INTO scratch.addresses VALUES (?, ?, ?, ?)", addresses)
        self._database.executemany("INSERT INTO towns VALUES (?, ?, ?)", towns)

    def finish(self, credit: str) -> int:
        """Write the indexes and the summary, and return the number of names."""
        if not self._corners:
            return 0
        self._add_towns_of_addresses()
        counts, street_points = self._gather_names()
        self._database.executescript(
            """
            INSERT INTO main.keys SELECT key, name, min(form) FROM scratch.keys GROUP BY key, name;
            INSERT OR IGNORE INTO main.addresses SELECT * FROM scratch.addresses ORDER BY 1, 2;
            CREATE INDEX words_forwards ON words (letters, word);
            CREATE INDEX words_backwards ON words (letters, backwards);
            CREATE INDEX street_words ON words (word, street_points) WHERE street_points > 0;
            """
        )
        (counts["address"],) = self._database.execute(
            "SELECT count(*) FROM main.addresses"
        ).fetchone()
        box = [*np.min(self._corners, axis=0).tolist(), *np.max(self._corners, axis=0).tolist()]
        summary = {"credit": credit, "counts": counts, "street_points": street_points, "box": box}
        self._database.execute("INSERT INTO summary VALUES (?)", [json.dumps(summary)])
        self._database.commit()
        return sum(counts.values()) - counts.get(NameType.CATEGORY, 0)

    def _add_towns_of_addresses(self) -> None:
        """Make an area of each town that addresses name and that the map itself lacks."""
        areas = self._database.execute("SELECT key FROM parts WHERE type = 'area'")
        known = {key for (key,) in areas}
        cells = self._database.execute(
            "SELECT name, avg(x), avg(y) FROM towns GROUP BY name, round(x / 1000), round(y / 1000)"
            " HAVING count(*) >= 3"
        )
        towns = [row for row in cells if key_of(row[0]) not in known]
        if towns:
            points = shapely.points(mercator.degrees_of(np.array([row[1:] for row in towns])))
            encoded = np.asarray(shapely.to_wkb(points)).tolist()
            self.add(
                [
                    Feature(wkb, "postal", name, [(NameType.AREA, name)], 600)
                    for (name, *_), wkb in zip(towns, encoded, strict=True)
                ]
            )

    def _gather_names(self) -> tuple[dict[str, int], int]:
        parts = self._database.execute("SELECT * FROM parts ORDER BY type, key")
        groups = (
            (name_type, key, _joined(rows))
            for (name_type, key), rows in groupby(parts, lambda row: row[:2])
        )
        counts: dict[str, int] = {}
        number = street_points = 0
        while batch := list(_limited(groups)):
            points = discs.unpack([blob for *_, (_, blob) in batch])
            points[:, 3] = self._named.around(points[:, :2])
            points[:, 4] = self._roads.around(points[:, :2])
            names, keys, words, blobs, start = [], [], [], discs.pack(points), 0
            for name_type, key, (name, blob) in batch:
                number += 1
                counts[name_type] = counts.get(name_type, 0) + 1
                names.append((number, name_type, key, name, blobs[start : start + len(blob)]))
                start += len(blob)
                keys += [(text, number, int(form)) for text, form in set(_keys(name_type, key))]
                length = len(blob) // discs.DISC_BYTES if name_type == NameType.STREET else 0
                street_points += length
                if name_type != NameType.CATEGORY:
                    spelt = [word for word in key.split() if len(word) > 3]
                    words += [(word, word[::-1], len(word), length) for word in spelt]
            self._database.executemany("INSERT INTO names VALUES (?, ?, ?, ?, ?)", names)
            self._database.executemany("INSERT INTO scratch.keys VALUES (?, ?, ?)", keys)
            self._database.executemany(
                "INSERT INTO words VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
                "SET street_points = street_points + excluded.street_points",
                words,
            )
        return counts, street_points


def _joined(parts: Iterable[tuple[str, str, str, bytes]]) -> tuple[str, bytes]:
    """Give the first spelling of a name, and the points of all its parts."""
    rows = list(parts)
    return rows[0][2], b"".join(row[3] for row in rows)


def _limited(groups: Iterator[_Name]) -> Iterator[_Name]:
    """Take the next batch of names, which ends early if they have very many discs."""
    size = 0
    for group in islice(groups, _BATCH):
        yield group
        if (size := size + len(group[2][1])) > _BATCH_BYTES:
            return


def _keys(name_type: NameType, key: str) -> Iterable[tuple[str, Form]]:
    if name_type == NameType.CATEGORY:
        return [(key, Form.CATEGORY)]
    return _KEYS.get(name_type, place_keys)(key)
