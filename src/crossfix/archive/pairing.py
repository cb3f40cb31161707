"""Choose the records that can become triplets, and copy their pictures into a folder."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from crossfix.archive.sources import is_address
from crossfix.errors import ImageError, OutputError
from crossfix.files import replacing, write_text
from crossfix.images.read import read_bytes, read_image
from crossfix.sources.nearby import Spot
from crossfix.sources.picture import Gap, Picture
from crossfix.tables import resolve

Cells = dict[str, Any]  # These are part of one row of triplets.csv, by column.

FORMAT = 1
VAGUE = ("Neighborhood", "City", "County")
_DETAILS = ("distance_m", "date", "credit", "licence", "source")

_LARGEST = 2048  # A copy has at most this many pixels a side.


def detail_columns(role: str) -> list[str]:
    """Return the columns that describe a triplet's street or aerial picture."""
    return [f"{role}_{name}" for name in _DETAILS]


def reasons_to_leave_out(archive: pd.DataFrame) -> pd.Series[str]:
    """Return the first reason to leave each record out, or "" for a usable record."""
    return pd.Series("", index=archive.index).case_when(
        [
            (archive["status"].ne("approved"), "not approved: " + archive["status"]),
            (archive["duplicate_of"].ne(""), "duplicate: of " + archive["duplicate_of"]),
            (archive["precision"].isin(VAGUE), "not precisely placed: " + archive["precision"]),
            (archive["image"].eq(""), "no photo"),
            (archive["image"].map(is_address).astype(bool), "no photo: links are not fetched"),
        ]
    )


class TripletFolder:
    """The output folder. It remembers each download, so that another run need not ask again.

    A `role` is "street" or "aerial". A `query` names the source and the options it was asked with.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._cache = path, path / f".paired-{FORMAT}"
        if path.is_file() or (any(path.glob("[!.]*")) and not self._cache.is_dir()):
            raise OutputError(f"{path} holds something else: name a new folder.")

    def copy_photo(self, archive: Path, cell: str) -> Cells:
        """Copy the photo that a record names. Return its path, or the `reason` for none."""
        try:
            return {"photo": self._copy(read_bytes(resolve(archive, cell)), "photos")}
        except ImageError as error:
            return {"reason": f"unreadable photo: {error}"}

    def cached(self, role: str, query: str, spot: Spot) -> Cells | None:
        """Return what an earlier run downloaded for this spot, if its picture is still there."""
        with suppress(OSError, ValueError, KeyError):
            cells: Cells = json.loads(self._cache_file(role, query, spot).read_bytes())
            return cells if (self.path / cells[role]).is_file() else None
        return None

    def copy_reference(
        self, role: str, query: str, spot: Spot, choices: Sequence[Picture]
    ) -> Cells:
        """Copy the first choice that can be read. Return its cells, or the `reason` for none."""
        reason = f"no {role} imagery"
        for picture in choices:
            try:
                cells: Cells = {role: self._copy(picture.read(), role)}
            except Gap:
                continue
            except ImageError as error:
                reason = f"unreadable {role} imagery: {error}"
                continue
            metres = round(spot.position.distance_to(picture.position), 1)
            details = metres, picture.date, picture.credit, picture.licence, picture.source
            cells |= dict(zip(detail_columns(role), details, strict=True))
            if role == "street":
                cells["heading"] = picture.heading
            if picture.download:
                write_text(self._cache_file(role, query, spot), json.dumps(cells))
            return cells
        return {"reason": reason}

    def create(self) -> None:
        """Create the folder, marked as one that later runs may write to."""
        self._cache.mkdir(parents=True, exist_ok=True)

    def _cache_file(self, role: str, query: str, spot: Spot) -> Path:
        key = f"{role} {query} {spot.position} {spot.day}"
        return self._cache / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"

    def _copy(self, content: bytes, subfolder: str) -> str:
        """Save a picture upright and without metadata, which can name a person."""
        name = f"{subfolder}/{hashlib.sha256(content).hexdigest()[:20]}.jpg"
        if not (self.path / name).exists():
            image = read_image(content, at_least=_LARGEST // 2)
            image.thumbnail((_LARGEST, _LARGEST))
            with replacing(self.path / name) as scratch:
                image.save(scratch, quality=92)
        return name
