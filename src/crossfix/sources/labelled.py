"""Photos whose positions are known, with the imagery to find them in."""

import hashlib
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from crossfix.geo import Position
from crossfix.images.read import read_bytes
from crossfix.sources.picture import Picture

OWN_PLACE = 1.0  # metres


@dataclass(frozen=True)
class Labelled:
    """A data set for training or evaluation."""

    photos: list[Picture]
    street: list[Picture]
    aerial: list[Picture]
    radius: float  # imagery within this many metres of a photo shows its place

    @classmethod
    def from_triplets(cls, triplets: pd.DataFrame) -> Labelled:
        """Make it from the table that `read_triplets` returns."""
        rows = triplets.to_dict("records")
        photos, street, aerial = (
            [_picture(row, column) for row in rows if isinstance(row[column], Path)]
            for column in ("photo", "street", "aerial")
        )
        return cls(photos, street, aerial, OWN_PLACE)


def _picture(row: dict[Any, Any], column: str) -> Picture:
    has_heading = column == "street" and not math.isnan(row["heading"])
    return Picture(
        read=partial(read_bytes, row[column]),
        source=str(row[column]),
        position=Position(lat=row["lat"], lon=row["lon"]),
        heading=row["heading"] if has_heading else None,
    )


def digest(picture: Picture) -> str:
    """A short hash of a picture's content, by which it can be recognised later."""
    return hashlib.sha256(picture.read()).hexdigest()[:12]
