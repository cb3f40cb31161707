"""The page on which one expert scores a review's sample. It holds nothing that the model said."""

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

_CAPTIONS = {"photo": "Photo", "street": "Street view", "aerial": "Aerial view"}
_SIDE = 1024  # pixels
_SCRIPT = Path(__file__).with_name("templates") / "review.js"


@dataclass(frozen=True)
class SheetItem:
    """The pictures of one sampled photo, under the code that the experts know it by."""

    name: str
    pictures: Mapping[str, str]  # data URIs by caption, and "" for a view that is missing

    @classmethod
    def read(cls, name: str, files: Mapping[str, Path | None]) -> SheetItem:
        """Read the pictures by role. Only their pixels are kept, without names or metadata."""
        return cls(name, {caption: _embed(files[role]) for role, caption in _CAPTIONS.items()})


def write_sheet(
    path: Path, expert: str, items: Sequence[SheetItem], indicators: Sequence[Indicator]
) -> None:
    """Write one expert's page, which works offline and saves their answers as a CSV file."""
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


def _embed(file: Path | None) -> str:
    """Return the picture as a data URI, or "" if there is none or it cannot be read."""
    if not isinstance(file, Path):
        return ""
    try:
        return data_uri(read_image(file, at_least=_SIDE), _SIDE)
    except ImageError as error:
        log.warning("Shown as missing: %s", error)
        return ""
