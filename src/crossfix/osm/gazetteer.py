"""Look up names, addresses and shapes in a map's SQLite file."""

import json
import sqlite3
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crossfix.errors import MapError
from crossfix.geo import area
from crossfix.osm.discs import unpack
from crossfix.osm.features import NameType
from crossfix.osm.mercator import Points, degrees_of
from crossfix.osm.names import Form

VERSION = 1

SCHEMA = """
CREATE TABLE summary (json TEXT);
CREATE TABLE names (id INTEGER PRIMARY KEY, type TEXT, key TEXT, name TEXT, points BLOB);
CREATE TABLE keys (key TEXT, name INTEGER, form INTEGER, PRIMARY KEY (key, form, name))
    WITHOUT ROWID;
CREATE TABLE words (word TEXT PRIMARY KEY, backwards TEXT, letters INTEGER, street_points INTEGER)
    WITHOUT ROWID;
CREATE TABLE addresses (street TEXT, number INTEGER, x REAL, y REAL,
    PRIMARY KEY (street, number, x, y)) WITHOUT ROWID;
CREATE TABLE shapes (id INTEGER PRIMARY KEY, style TEXT, label TEXT, radius REAL, wkb BLOB);
CREATE VIRTUAL TABLE boxes0 USING rtree(id, west, east, south, north);
CREATE VIRTUAL TABLE boxes1 USING rtree(id, west, east, south, north);
CREATE VIRTUAL TABLE boxes2 USING rtree(id, west, east, south, north);
"""

_MOST_NAMES = 200  # that one key stands for; the fullest forms come first
_STRAY = 5  # times shorter than the streets whose short name it has
_WORD_INDEXES = ("words_forwards", "word", "?1"), ("words_backwards", "backwards", "?2")
_LAST_CHARACTER = "\U0010ffff"

Box = tuple[float, float, float, float]  # west, south, east, north, in Web Mercator


@dataclass(frozen=True, eq=False)
class Entry:
    """Everything of one type that a key stands for, such as all streets called "Main St"."""

    type: NameType
    form: Form
    names: Sequence[str]
    keys: Sequence[str]  # the key of each whole name
    discs: Points  # as `discs.unpack` gives them


class Shape(NamedTuple):
    """A shape to draw, in Web Mercator."""

    style: str
    label: str
    radius: float
    geometry: BaseGeometry


class Gazetteer:
    """A map that `build_map` wrote. Many threads may read it at once.

    Raises:
        MapError: The file is damaged, or has another version of the format.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        # A new map replaces the file and never changes it, so SQLite need not lock it.
        address = f"{path.absolute().as_uri()}?mode=ro&immutable=1"
        try:
            self._database = sqlite3.connect(address, uri=True, check_same_thread=False)
        except sqlite3.Error as error:
            raise self._damaged(error) from None
        if (version := self._rows("PRAGMA user_version")[0][0]) != VERSION:
            raise self._damaged(f"format {version}, where this version reads {VERSION}")
        summary = json.loads(self._rows("SELECT json FROM summary")[0][0])
        self.credit: str = summary["credit"]
        self.counts: dict[str, int] = summary["counts"]  # by NameType, and for "address"
        self.street_points: int = summary["street_points"]
        self.box: Box = tuple(summary["box"])
        self.probe = lru_cache(100_000)(self._probe)
        self.entries = lru_cache(4096)(self._entries)
        self.corrections = lru_cache(20_000)(self._corrections)
        self.completions = lru_cache(20_000)(self._completions)

    @property
    def bounds(self) -> area.Box:
        """The edges of the map in degrees."""
        return area.Box(*degrees_of(np.reshape(self.box, (2, 2))).ravel().tolist())

    @property
    def summary(self) -> str:
        """What the map holds, in words."""
        nouns = {"street": "street names", "landmark": "landmarks", "area": "areas"}
        nouns["address"] = "addresses"
        counts = (f"{self.counts.get(name, 0):,} {noun}" for name, noun in nouns.items())
        return f"{', '.join(counts)} ({self.credit})"

    def _probe(self, key: str) -> tuple[bool, bool]:
        """Tell whether this is a key, and whether a key with more words starts with it."""
        ((is_key, continues),) = self._rows(
            "SELECT EXISTS (SELECT 1 FROM keys WHERE key = ?1),"
            " EXISTS (SELECT 1 FROM keys WHERE key > ?1 || ' ' AND key < ?1 || '!')",
            key,
        )
        return bool(is_key), bool(continues)

    def _entries(self, key: str) -> list[Entry]:
        """Find what a key stands for. Of each type, only the fullest form is kept."""
        rows = self._rows(
            "SELECT type, form, names.name, names.key, points FROM keys"
            " JOIN names ON id = keys.name WHERE keys.key = ? ORDER BY form LIMIT ?",
            key,
            _MOST_NAMES,
        )
        # A stray way called "West 27th" must not hide the whole of West 27th Street.
        full, short = (
            sum(len(row[4]) for row in rows if row[:2] == (NameType.STREET, form))
            for form in (Form.FULL, Form.SHORT)
        )
        if 0 < _STRAY * full < short:
            rows = [
                (row[0], Form.SHORT, *row[2:]) if row[:2] == (NameType.STREET, Form.FULL) else row
                for row in rows
            ]
        fullest = {row[0]: row[1] for row in reversed(rows)}
        # "Chase" is one shop's whole name and another's short one, and may mean either.
        fullest[NameType.LANDMARK] = max(fullest.get(NameType.LANDMARK, 0), Form.SHORT)
        groups: dict[tuple[str, int], list[Any]] = {}
        for name_type, form, *name in rows:
            if form <= fullest[name_type]:
                groups.setdefault((name_type, form), []).append(name)
        entries = []
        for (name_type, form), group in groups.items():
            names, keys, blobs = zip(*group, strict=True)
            entries.append(Entry(NameType(name_type), Form(form), names, keys, unpack(blobs)))
        return entries

    def _corrections(self, word: str) -> list[str]:
        """Find the words in names that are one slip from this one, or two if it is long."""
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        # One slip leaves the first or the last half of a word whole, and two slips often do.
        slips, half = 2 if len(word) >= 9 else 1, (len(word) - 1) // 2
        rows = self._rows(
            " UNION ALL ".join(
                f"SELECT group_concat(word, ' ') FROM words INDEXED BY {index}"
                f" WHERE letters IN (?4 - 1, ?4, ?4 + 1)"
                f" AND {column} BETWEEN {start} AND {start} || ?3"
                for index, column, start in _WORD_INDEXES
            ),
            word[:half],
            word[::-1][:half],
            _LAST_CHARACTER,
            len(word),
        )
        words = list(dict.fromkeys(" ".join(row[0] or "" for row in rows).split()))
        found = process.extract(word, words, scorer=OSA.distance, score_cutoff=slips, limit=4)
        return [other for other, distance, _ in found if distance]

    def _completions(self, start: str) -> list[str]:
        """Find the words that start so, as "Penn" does "Pennsylvania", longest streets first."""
        rows = self._rows(
            "SELECT word FROM words WHERE word > ?1 AND word < ?1 || ?2"
            " AND length(word) > length(?1) + 2 ORDER BY street_points DESC LIMIT 2",
            start,
            _LAST_CHARACTER,
        )
        return [word for (word,) in rows]

    def addresses(self, street: Entry, lowest: int, highest: int) -> Points:
        """Find a street's addresses in a range of house numbers, as rows of x, y and number."""
        query = "SELECT x, y, number FROM addresses WHERE street = ? AND number BETWEEN ? AND ?"
        rows = [row for key in street.keys for row in self._rows(query, key, lowest, highest)]
        return np.array(rows, float).reshape(-1, 3)

    def shapes(
        self, box: Box, level: int, styles: Sequence[str], *, named: bool = False, limit: int = -1
    ) -> list[Shape]:
        """Find the shapes of these styles that may touch a box, up to a level of detail.

        With `named`, those without a label are left out.
        """
        query = " UNION ALL ".join(
            f"SELECT style, label, radius, wkb FROM boxes{shown} CROSS JOIN shapes USING (id)"
            " WHERE east >= ?1 AND north >= ?2 AND west <= ?3 AND south <= ?4"
            " AND instr(?5, style) AND length(label) >= ?7"
            for shown in range(level + 1)
        )
        rows = self._rows(f"{query} LIMIT ?6", *box, " ".join(styles), limit, named)
        geometries = shapely.from_wkb(np.array([row[3] for row in rows], object))
        return [
            Shape(style, label, radius, geometry)
            for (style, label, radius, _), geometry in zip(rows, geometries, strict=True)
        ]

    def _rows(self, query: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._database.execute(query, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise self._damaged(error) from None

    def _damaged(self, cause: object) -> MapError:
        return MapError(
            f"{self.path} cannot be read ({cause}): add the map again with `gallery build --map`."
        )
