"""The page on which one expert scores the sample. It is given nothing that the model said."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from crossfix.errors import ImageError
from crossfix.images.read import read_image
from crossfix.reasoning.indicators import Indicator
from crossfix.report.pages import data_uri, write_page
from crossfix.work import log

ROLES = {"photo": "Photo", "street": "Street view", "aerial": "Aerial view"}

_SIDE = 1024  # pixels
_SCRIPT = Path(__file__).with_name("templates") / "review.js"


@dataclass(frozen=True)
class Item:
    name: str
    pictures: Mapping[str, str]  # data URIs by caption, and "" for a view that is missing

    @classmethod
    def of(cls, name: str, files: Mapping[str, Path | None]) -> "Item":
        """Only pixels are kept: no file name, and no metadata."""
        return cls(name, {caption: _picture(files[role]) for role, caption in ROLES.items()})


def write_sheet(
    path: Path, expert: str, items: Sequence[Item], indicators: Sequence[Indicator]
) -> None:
    script = _SCRIPT.read_text(encoding="utf-8")
    write_page(
        "review.html",
        path,
        title=f"Review sheet for {expert}",
        expert=expert,
        items=items,
        indicators=indicators,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _picture(file: Path | None) -> str:
    try:
        return data_uri(read_image(file, at_least=_SIDE), _SIDE) if isinstance(file, Path) else ""
    except ImageError as error:
        log.warning("Shown as missing: %s", error)
        return ""
