"""A gallery's folder: copies of the images, the search vectors, and a SQLite file for the rest.

Features are saved as they are made, keyed by content, so a build can resume. Readers see only
what `publish` has written, which it does in one transaction at the very end.
"""

import hashlib
import io
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from crossfix.arrays import Arrays
from crossfix.errors import GalleryError
from crossfix.geo import Position

FORMAT = 1
DATABASE = "gallery.sqlite"

Kind = Literal["street", "aerial"]

_SCHEMA = f"""
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE images (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL, lat REAL NOT NULL,
    lon REAL NOT NULL, heading REAL, source TEXT NOT NULL, credit TEXT NOT NULL,
    licence TEXT NOT NULL, date TEXT NOT NULL
);
CREATE TABLE views (
    id INTEGER PRIMARY KEY AUTOINCREMENT, basis TEXT NOT NULL, key TEXT NOT NULL, yaw REAL,
    features BLOB NOT NULL
);
CREATE INDEX views_by_content ON views (basis, key);
CREATE TABLE arrays (bundle TEXT, name TEXT, data BLOB NOT NULL, PRIMARY KEY (bundle, name));
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True, slots=True)
class Reference:
    """One image of the gallery."""

    kind: Kind
    key: str  # a hash of its content
    lat: float
    lon: float
    heading: float | None
    source: str
    credit: str
    licence: str
    date: str = ""  # when it was taken, as YYYY-MM-DD

    @property
    def id(self) -> int:
        """The same in every build, so that an open gallery never mistakes one for another."""
        identity = f"{self.kind} {self.key} {self.lat:.7f} {self.lon:.7f}"
        return int.from_bytes(hashlib.sha256(identity.encode()).digest()[:7])

    @property
    def position(self) -> Position:
        return Position(lat=self.lat, lon=self.lon)


@dataclass(frozen=True)
class View:
    """One encoded picture of an image: the whole of it, or one direction of a panorama."""

    yaw: float | None  # degrees clockwise from a panorama's centre column
    features: bytes


class Store:
    """Safe to share between threads: each call has a connection of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.index_folder = self.folder / "index"
        if not (folder / DATABASE).is_file():
            raise GalleryError(
                f"{folder} is not a gallery: make one with 'crossfix gallery build'."
            )
        if (found := self._rows("PRAGMA user_version")[0][0]) > FORMAT:
            raise GalleryError(
                f"{folder} has format {found}, and this crossfix reads up to {FORMAT}: upgrade it."
            )

    @classmethod
    def create(cls, folder: Path) -> "Store":
        """Open the gallery in `folder`, or start one."""
        (folder / DATABASE).touch()
        store = cls(folder)
        if not store._rows("SELECT 1 FROM sqlite_master"):
            with store._transaction() as database:
                database.executescript(_SCHEMA)
        return store

    def image_path(self, key: str) -> Path:
        return self.folder / "images" / key[:2] / f"{key}.jpg"

    def settings(self) -> dict[str, Any]:
        if not self._rows("SELECT 1 FROM sqlite_master"):
            return {}
        return {name: json.loads(value) for name, value in self._rows("SELECT * FROM settings")}

    def set(self, **settings: object) -> None:
        with self._transaction() as database:
            _set(database, settings)

    def references(self) -> list[Reference]:
        return [Reference(*row[1:]) for row in self._rows("SELECT * FROM images ORDER BY id")]

    def catalogue(self) -> NDArray[np.void]:
        """Of each image: is_street, lat, lon and date. Far smaller than the references."""
        columns = [("is_street", bool), ("lat", float), ("lon", float), ("date", "M8[D]")]
        with self._transaction() as database:
            rows = database.execute("SELECT kind = 'street', lat, lon, date FROM images")
            return np.fromiter(rows, columns)

    def credits(self) -> list[tuple[str, str]]:
        """Each credit with its licence, the most used first."""
        return self._rows("SELECT credit, licence FROM images GROUP BY 1, 2 ORDER BY count(*) DESC")

    def references_by_id(self, ids: Iterable[int]) -> list[Reference]:
        return [Reference(*row) for row in self._by_id("images", ids)]

    def views_by_id(self, ids: Iterable[int]) -> list[View]:
        return [View(*row[2:]) for row in self._by_id("views", ids)]

    def view_ids(self, basis: str) -> dict[str, list[int]]:
        """The views of each image that has been encoded in this way."""
        ids: dict[str, list[int]] = {}
        for key, view in self._rows("SELECT key, id FROM views WHERE basis = ?", basis):
            ids.setdefault(key, []).append(view)
        return ids

    def add_views(self, basis: str, images: Iterable[tuple[str, list[View]]]) -> None:
        rows = [(basis, key, view.yaw, view.features) for key, views in images for view in views]
        with self._transaction() as database:
            database.executemany("INSERT INTO views VALUES (NULL, ?, ?, ?, ?)", rows)
            if rows:
                _set(database, {"building": True})

    def bundles(self, *names: str) -> list[Arrays]:
        """Named arrays, all from the same build. A bundle that is absent is empty."""
        found: dict[str, dict[str, NDArray[Any]]] = {name: {} for name in names}
        query = "SELECT * FROM arrays WHERE bundle IN (SELECT value FROM json_each(?))"
        for bundle, name, data in self._rows(query, json.dumps(names)):
            found[bundle][name] = np.load(io.BytesIO(data), allow_pickle=False)
        return list(found.values())

    def add_arrays(self, bundle: str, arrays: Arrays) -> None:
        with self._transaction() as database:
            _add_arrays(database, bundle, arrays)
            _set(database, {"building": True})

    def publish(
        self,
        references: Iterable[Reference],
        bundles: Mapping[str, Arrays],
        bases: Iterable[str],
        **settings: object,
    ) -> None:
        """Replace what readers see, and drop the views and vectors that it does not use."""
        with self._transaction() as database:
            database.execute("DELETE FROM images")
            database.executemany(
                "INSERT INTO images VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                ((reference.id, *astuple(reference)) for reference in references),
            )
            database.execute("DELETE FROM arrays")
            for bundle, arrays in bundles.items():
                _add_arrays(database, bundle, arrays)
            database.execute(
                "DELETE FROM views WHERE basis NOT IN (SELECT value FROM json_each(?))",
                [json.dumps(list(bases))],
            )
            _set(database, settings)
        used = {Path(str(arrays.get("file"))).stem for arrays in bundles.values()}
        for path in self.index_folder.iterdir():
            if path.stem not in used:
                with suppress(PermissionError):  # Windows keeps a file that a reader has mapped
                    path.unlink()

    def _by_id(self, table: Literal["images", "views"], ids: Iterable[int]) -> list[Any]:
        wanted = [int(one) for one in ids]
        query = f"SELECT * FROM {table} WHERE id IN (SELECT value FROM json_each(?))"
        rows = {row[0]: row[1:] for row in self._rows(query, json.dumps(wanted))}
        if rows.keys() != set(wanted):
            raise GalleryError(f"{self.folder} was rebuilt while it was open: open it again.")
        return [rows[one] for one in wanted]

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._transaction() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        address = f"{(self.folder / DATABASE).as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, uri=True, timeout=120)) as database, database:
                yield database
        except sqlite3.DatabaseError as error:
            raise GalleryError(
                f"{self.folder} cannot be used ({error}): check the disk, or build it anew."
            ) from error


def _set(database: sqlite3.Connection, settings: Mapping[str, object]) -> None:
    rows = [(name, json.dumps(value)) for name, value in settings.items()]
    database.executemany("REPLACE INTO settings VALUES (?, ?)", rows)


def _add_arrays(database: sqlite3.Connection, bundle: str, arrays: Arrays) -> None:
    for name, array in arrays.items():
        np.save(data := io.BytesIO(), array, allow_pickle=False)
        database.execute("REPLACE INTO arrays VALUES (?, ?, ?)", (bundle, name, data.getbuffer()))
