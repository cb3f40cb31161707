"""A folder of triplets in the making: which records go in, and the copies of their pictures."""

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

Cells = dict[str, Any]

FORMAT = 1
VAGUE = ("Neighborhood", "City", "County")
DETAILS = ("distance_m", "date", "credit", "licence", "source")

_LARGEST = 2048  # pixels a side in a copy


def reasons_to_leave_out(archive: pd.DataFrame) -> "pd.Series[str]":
    """The first reason for each record, or ""."""
    return pd.Series("", index=archive.index).case_when(
        [
            (archive["status"].ne("approved"), "not approved: " + archive["status"]),
            (archive["duplicate_of"].ne(""), "duplicate: of " + archive["duplicate_of"]),
            (archive["precision"].isin(VAGUE), "not precisely placed: " + archive["precision"]),
            (archive["image"].eq(""), "no photo"),
            (archive["image"].map(is_address).astype(bool), "no photo: links are not fetched"),
        ]
    )


class Folder:
    """What was downloaded for a spot is noted, so that another run need not ask again."""

    def __init__(self, path: Path) -> None:
        self.path, self._notes = path, path / f".paired-{FORMAT}"
        if path.is_file() or (any(path.glob("[!.]*")) and not self._notes.is_dir()):
            raise OutputError(f"{path} holds something else: name a new folder.")

    def photo(self, archive: Path, cell: str) -> Cells:
        try:
            return {"photo": self._copy(read_bytes(resolve(archive, cell)), "photos")}
        except ImageError as error:
            return {"reason": f"unreadable photo: {error}"}

    def recall(self, role: str, question: str, spot: Spot) -> Cells | None:
        with suppress(OSError, ValueError, KeyError):
            cells: Cells = json.loads(self._note(role, question, spot).read_bytes())
            return cells if (self.path / cells[role]).is_file() else None
        return None

    def reference(self, role: str, question: str, spot: Spot, choices: Sequence[Picture]) -> Cells:
        """The cells of the first choice that can be read, or the `reason` for none."""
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
            cells |= {f"{role}_{name}": one for name, one in zip(DETAILS, details, strict=True)}
            if role == "street":
                cells["heading"] = picture.heading
            if picture.download:
                write_text(self._note(role, question, spot), json.dumps(cells))
            return cells
        return {"reason": reason}

    def claim(self) -> None:
        self._notes.mkdir(parents=True, exist_ok=True)

    def _note(self, role: str, question: str, spot: Spot) -> Path:
        asked = f"{role} {question} {spot.position} {spot.day}"
        return self._notes / f"{hashlib.sha256(asked.encode()).hexdigest()[:32]}.json"

    def _copy(self, content: bytes, subfolder: str) -> str:
        """Upright, and without the metadata that can name a person."""
        name = f"{subfolder}/{hashlib.sha256(content).hexdigest()[:20]}.jpg"
        if not (self.path / name).exists():
            image = read_image(content, at_least=_LARGEST // 2)
            image.thumbnail((_LARGEST, _LARGEST))
            with replacing(self.path / name) as scratch:
                image.save(scratch, quality=92)
        return name
