"""A gallery's folder: copies of the images, the search vectors, and a SQLite file for the rest.

Features are saved as they are made, keyed by content, so a build can resume. Readers see only
what `publish` has written, which it does in one transaction at the very end.
"""

import hashlib
import io
import json
import sqlite3
import uuid
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from crossfix.arrays import Arrays
from crossfix.errors import GalleryError
from crossfix.geo import Position

DATABASE = "gallery.sqlite"

ImageryType = Literal["street", "aerial"]

# Step N turns format N - 1 into format N, and a new gallery takes them all. A writer runs the
# steps that are missing. A reader changes nothing, so it must cope with every earlier format.
_MIGRATIONS = [
    """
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
""",
    """
ALTER TABLE views ADD COLUMN checksum INTEGER;
ALTER TABLE arrays ADD COLUMN checksum INTEGER;
CREATE TABLE origins (key TEXT NOT NULL, path_hash TEXT NOT NULL, PRIMARY KEY (key, path_hash));
""",
    """
CREATE TABLE ground_sizes (key TEXT PRIMARY KEY, metres REAL NOT NULL);
""",
]
FORMAT = len(_MIGRATIONS)


@dataclass(frozen=True, slots=True)
class Reference:
    """One image of the gallery."""

    kind: ImageryType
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
        """A number that stays the same in every build, and differs for any other image."""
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
    """Reads and writes a gallery. Threads may share it, since each call opens a connection."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.index_folder = self.folder / "index"
        self.cache_folder = self.folder / "cache"  # features of the second look, by model
        if not (folder / DATABASE).is_file():
            raise GalleryError(
                f"{folder} is not a gallery: make one with 'crossfix gallery build'."
            )
        if (found := self.format()) > FORMAT:
            raise GalleryError(
                f"{folder} has format {found}, and this crossfix reads up to {FORMAT}: upgrade it."
            )

    @classmethod
    def create(cls, folder: Path) -> Store:
        """Open the gallery in `folder` for writing: start it, or bring it to today's format."""
        (folder / DATABASE).touch()
        store = cls(folder)
        for done in range(store.format(), FORMAT):
            with store._transaction() as database:
                version = f"PRAGMA user_version = {done + 1}"
                database.executescript(f"BEGIN; {_MIGRATIONS[done]} {version}; COMMIT;")
        return store

    def format(self) -> int:
        """Give the version of the folder's format, or 0 if nothing has been written yet."""
        return int(self._rows("PRAGMA user_version")[0][0])

    def image_path(self, key: str) -> Path:
        return self.folder / "images" / key[:2] / f"{key}.jpg"

    def settings(self) -> dict[str, Any]:
        if not self.format():
            return {}
        return {name: json.loads(value) for name, value in self._rows("SELECT * FROM settings")}

    def set(self, **settings: object) -> None:
        with self._transaction() as database:
            _set(database, settings)

    def references(self) -> list[Reference]:
        return [Reference(*row[1:]) for row in self._rows("SELECT * FROM images ORDER BY id")]

    def catalogue(self) -> NDArray[np.void]:
        """List is_street, lat, lon and date of every image, in far less memory than references."""
        columns = [("is_street", bool), ("lat", float), ("lon", float), ("date", "M8[D]")]
        with self._transaction() as database:
            rows = database.execute("SELECT kind = 'street', lat, lon, date FROM images")
            return np.fromiter(rows, columns)

    def credits(self) -> list[tuple[str, str]]:
        """List each credit with its licence, the most used first."""
        return self._rows("SELECT credit, licence FROM images GROUP BY 1, 2 ORDER BY count(*) DESC")

    def references_by_id(self, ids: Iterable[int]) -> list[Reference]:
        return [Reference(*row) for row in self._by_id("images", ids)]

    def views_by_id(self, ids: Iterable[int]) -> list[View]:
        rows = self._by_id("views", ids)
        return [View(yaw, self._verified(*stored)) for _, _, yaw, *stored in rows]

    def view_ids(self, basis: str) -> dict[str, list[int]]:
        """Map the key of each image that was encoded in this basis to the ids of its views."""
        ids: dict[str, list[int]] = {}
        for key, view in self._rows("SELECT key, id FROM views WHERE basis = ?", basis):
            ids.setdefault(key, []).append(view)
        return ids

    def add_views(self, basis: str, images: Iterable[tuple[str, list[View]]]) -> None:
        """Save the views of some images, each given with its key, in place of earlier ones."""
        rows = [
            (basis, key, view.yaw, view.features, zlib.crc32(view.features))
            for key, views in images
            for view in views
        ]
        with self._transaction() as database:
            earlier = {row[:2] for row in rows}
            database.executemany("DELETE FROM views WHERE basis = ? AND key = ?", earlier)
            database.executemany("INSERT INTO views VALUES (NULL, ?, ?, ?, ?, ?)", rows)
            if rows:
                _set(database, {"building": True})

    def bundles(self, *names: str) -> list[Arrays]:
        """Load named groups of arrays, all from the same build. An absent group is empty."""
        condition = "WHERE bundle IN (SELECT value FROM json_each(?))"
        found = self._load_bundles(
            self._rows(f"SELECT * FROM arrays {condition}", json.dumps(names))
        )
        return [found.get(name, {}) for name in names]

    def all_bundles(self) -> Mapping[str, Arrays]:
        return self._load_bundles(self._rows("SELECT * FROM arrays"))

    def add_arrays(self, bundle: str, arrays: Arrays) -> None:
        with self._transaction() as database:
            _add_arrays(database, bundle, arrays)
            _set(database, {"building": True})

    def origins(self) -> list[tuple[str, str]]:
        """List the key of each image that came from a file, with a hash of that file's path."""
        return self._rows("SELECT key, path_hash FROM origins")

    def add_origins(self, origins: Iterable[tuple[str, str]]) -> None:
        with self._transaction() as database:
            database.executemany("INSERT OR IGNORE INTO origins VALUES (?, ?)", origins)

    def ground_sizes(self) -> dict[str, float]:
        """Map the key of each aerial tile whose size is known to its side in metres."""
        return dict(self._rows("SELECT key, metres FROM ground_sizes"))

    def add_ground_sizes(self, sizes: Mapping[str, float]) -> None:
        with self._transaction() as database:
            database.executemany("REPLACE INTO ground_sizes VALUES (?, ?)", sizes.items())

    def drop_damaged_features(self) -> int:
        """Delete the views and arrays that fail their checksums, and return how many there were.

        The gallery then counts as unfinished until a build has made them again.
        """
        with self._transaction() as database:
            database.create_function("crc32", 1, zlib.crc32)
            views = database.execute(
                "DELETE FROM views WHERE key IN "
                "(SELECT key FROM views WHERE checksum != crc32(features))"
            )
            arrays = database.execute(
                "DELETE FROM arrays WHERE bundle IN "
                "(SELECT bundle FROM arrays WHERE checksum != crc32(data))"
            )
            if dropped := views.rowcount + arrays.rowcount:
                _set(database, {"built": False, "building": True})
            return dropped

    def publish(
        self,
        references: Iterable[Reference],
        bundles: Mapping[str, Arrays],
        bases: Iterable[str],
        withdrawn: Collection[str] = (),
    ) -> None:
        """Replace what readers see, and drop the views and vectors that it does not use.

        `withdrawn` holds the keys of images of which no copy or feature may remain.
        """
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
            for table in "views", "origins", "ground_sizes":
                query = f"DELETE FROM {table} WHERE key IN (SELECT value FROM json_each(?))"
                database.execute(query, [json.dumps(list(withdrawn))])
            _set(database, {"building": False, "built": True, "edition": uuid.uuid4().hex})
            # Noted in the same transaction, so that the files go even if this process is killed.
            _set(database, {"withdrawn": list(withdrawn)})
        self.delete_withdrawn_files()
        used = {Path(str(arrays.get("file"))).stem for arrays in bundles.values()}
        for path in self.index_folder.iterdir():
            if path.stem not in used:
                with suppress(PermissionError):  # Windows keeps a file that a reader has mapped
                    path.unlink()

    def delete_withdrawn_files(self) -> None:
        """Delete the copies and cached features of the images that `publish` withdrew."""
        if keys := self.settings().get("withdrawn"):
            for key in keys:
                self.image_path(key).unlink(missing_ok=True)
                for path in self.cache_folder.glob(f"*/{key[:2]}/{key}*"):
                    path.unlink()
            self.set(withdrawn=[])

    def damaged(self, what: str) -> GalleryError:
        """Make the error that tells a user which part of the gallery is damaged."""
        return GalleryError(
            f"{what} of {self.folder} is missing or damaged: run its build again to mend it, or "
            "copy the whole gallery again."
        )

    def _load_bundles(self, rows: list[Any]) -> Mapping[str, Arrays]:
        found: dict[str, dict[str, NDArray[Any]]] = {}
        for bundle, name, *stored in rows:
            data = io.BytesIO(self._verified(*stored))
            found.setdefault(bundle, {})[name] = np.load(data, allow_pickle=False)
        return found

    def _verified(self, data: bytes, checksum: int | None = None) -> bytes:
        """Check stored bytes against their checksum. Format 1 wrote none."""
        if checksum not in (None, zlib.crc32(data)):
            raise self.damaged("A part of the database")
        return data

    def _by_id(self, table: Literal["images", "views"], ids: Iterable[int]) -> list[Any]:
        wanted = list(map(int, ids))
        query = f"SELECT * FROM {table} WHERE id IN (SELECT value FROM json_each(?))"
        rows = {row[0]: row[1:] for row in self._rows(query, json.dumps(wanted))}
        if rows.keys() != set(wanted):
            raise GalleryError(f"{self.folder} was rebuilt while it was open: open it again.")
        return [rows[row_id] for row_id in wanted]

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._transaction() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        address = f"{(self.folder / DATABASE).as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, uri=True, timeout=120)) as database, database:
                database.execute("PRAGMA secure_delete = ON")  # overwrite withdrawn features
                yield database
        except sqlite3.DatabaseError as error:
            raise GalleryError(
                f"{self.folder} cannot be used ({error}): check the disk, or build it anew."
            ) from error


def path_hash(path: Path) -> str:
    """Identify a source file, so that a shared gallery does not reveal its builder's folders."""
    return hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]


def _set(database: sqlite3.Connection, settings: Mapping[str, object]) -> None:
    rows = [(name, json.dumps(value)) for name, value in settings.items()]
    database.executemany("REPLACE INTO settings VALUES (?, ?)", rows)


def _add_arrays(database: sqlite3.Connection, bundle: str, arrays: Arrays) -> None:
    for name, array in arrays.items():
        np.save(data := io.BytesIO(), array, allow_pickle=False)
        row = bundle, name, data.getbuffer(), zlib.crc32(data.getbuffer())
        database.execute("REPLACE INTO arrays VALUES (?, ?, ?, ?)", row)
