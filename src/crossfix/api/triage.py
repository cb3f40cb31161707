"""Triage a batch of photos."""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import pandas as pd
from PIL import Image
from pydantic import ConfigDict, TypeAdapter

from crossfix.cache import remembered
from crossfix.choices import Runtime
from crossfix.errors import FingerprintError, ImageError, TableError
from crossfix.images.read import find_images, read_bytes
from crossfix.tables import read_table
from crossfix.triage import Assessment, Triage
from crossfix.triage.fingerprint import FORMAT, fingerprint, read_photo
from crossfix.triage.reposts import Reposts
from crossfix.work import each, log

Paths = Iterable[str | Path] | str | Path
Value = TypeVar("Value")

_COLUMNS = [
    "photo", "relevant", "kind", "hazard", "lifeline", "damage", "duplicate_of", "duplicate_in",
    "error", "fingerprint",
]  # fmt: skip
_Name = tuple[str, str | None]  # a photo, and the earlier folder or table that holds it
_BASE64 = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


def triage_photos(
    photos: Paths,
    *,
    earlier: Paths = (),
    model: str | Path | None = None,
    runtime: Runtime | str = Runtime.AUTO,
) -> pd.DataFrame:
    """A row of suggestions for every photo, in order. An unreadable one has only its `error`.

    `duplicate_of` names the first photo with the same picture, in this batch or in `earlier`:
    folders of photos, or saved results of this function.
    """
    files = find_images(_paths(photos))
    if not files:
        raise ImageError("There is no photo to triage: name a picture, or a folder that has some.")
    triage, reposts = Triage(model, runtime), Reposts[_Name]()
    for source in _paths(earlier):
        _add_earlier(source, files, reposts)

    rows: list[dict[str, object]] = []
    originals: dict[_Name, _Name] = {}
    for file, seen in _looks(files, triage.assess, Assessment, triage.identity, "Triaging"):
        if isinstance(seen, ImageError):
            rows.append({"photo": str(file), "error": str(seen)})
            continue
        name, row = (str(file), None), vars(seen) | {"kind": seen.kind.value}
        if match := reposts.original_of(seen.fingerprint):
            originals[name] = originals.get(match, match)
            row["duplicate_of"], row["duplicate_in"] = originals[name]
        reposts.add(name, seen.fingerprint)
        rows.append(row | {"photo": str(file), "fingerprint": b64encode(seen.fingerprint).decode()})
    table = pd.DataFrame(rows, columns=_COLUMNS)
    if table["error"].notna().all():
        raise ImageError("There is no readable photo to triage: name a picture or a folder.")
    return table.astype(dict.fromkeys(_COLUMNS, "string") | {"relevant": float}).round(6)


def _add_earlier(source: Path, batch: Sequence[Path], reposts: Reposts[_Name]) -> None:
    if source.is_dir() or source.suffix.lower() in Image.registered_extensions():
        if not source.exists() or not (found := find_images([source])):
            raise ImageError(f"There is no earlier photo in {source}: check the path.")
        own = {file.resolve() for file in batch}  # no photo is a repost of itself
        files = [file for file in found if file.resolve() not in own]
        for file, seen in _looks(files, _fingerprint, bytes, FORMAT, "Reading earlier photos"):
            if not isinstance(seen, ImageError):
                reposts.add((str(file), str(source)), seen)
        return
    table = read_table(source, required=["photo", "fingerprint"])
    for line, photo, text in table.loc[
        table["fingerprint"].ne(""), ["photo", "fingerprint"]
    ].itertuples():
        try:
            reposts.add((photo, str(source)), b64decode(text))
        except (FingerprintError, ValueError) as error:
            raise TableError(
                f"The fingerprint in line {line} of {source} is damaged or from another version "
                "of crossfix: give the folder of those photos instead."
            ) from error


def _looks(
    files: Sequence[Path],
    look: Callable[[Path], Value],
    shape: type[Value],
    depends_on: object,
    label: str,
) -> Iterator[tuple[Path, Value | ImageError]]:
    """Each file's outcome is cached under its content, so that a batch resumes where it ended."""
    stored = TypeAdapter(tuple[shape], config=_BASE64)  # type: ignore[valid-type]

    def cached(file: Path) -> Value | ImageError:
        try:
            key = "triage", depends_on, hashlib.sha256(read_bytes(file)).hexdigest()
            return remembered(stored, key, lambda: (look(file),))[0]
        except ImageError as error:
            log.warning("Skipped: %s", error)
            return error

    return zip(files, each(cached, files, label), strict=True)


def _fingerprint(file: Path) -> bytes:
    return fingerprint(read_photo(file))


def _paths(given: Paths) -> list[Path]:
    return [Path(one) for one in ([given] if isinstance(given, str | Path) else given)]
