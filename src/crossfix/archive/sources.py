"""Read the files and services that an import names, each as one or more tables of text."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from crossfix.archive.columns import KNOWN_NAMES
from crossfix.archive.labels import Meanings
from crossfix.archive.store import STORED_COLUMNS, is_archive, own_columns
from crossfix.errors import ArchiveError
from crossfix.files import is_among
from crossfix.tables.position_columns import POSITION_NAMES, has_positions
from crossfix.tables.read import read_parts
from crossfix.work import log

TOKEN = "ARCGIS_TOKEN"


class Source(NamedTuple):
    """A sheet, a layer or a whole file."""

    name: str
    folder: Path  # Its image paths start from here.
    table: pd.DataFrame | None  # The output has none, since the caller has read it already.


def is_address(source: str | Path) -> bool:
    """Return whether a source is a web address and not a file."""
    return bool(re.match(r"https?://", str(source), re.IGNORECASE))


def read_sources(
    sources: Sequence[str | Path], meanings: Meanings, attachments: Path | None, output: Path
) -> Iterator[Source]:
    """Yield the tables of all sources. The token goes only to the server of the first address."""
    addresses = [str(source) for source in sources if is_address(source)]
    for source in sources:
        if is_among(output, [source]):
            yield Source(output.name, output.parent, None)
            continue
        if not is_address(source):
            yield from _file_sources(Path(source), meanings)
            continue

        from crossfix.archive.arcgis import read_layers
        from crossfix.http import address, same_server

        trusted = same_server(address(str(source)), address(addresses[0]))
        token = os.environ.get(TOKEN, "") if trusted else ""
        for name, table in read_layers(str(source), token, attachments):
            yield Source(name, Path(), table)


def rebased(images: pd.Series[str], start: Path, end: Path) -> pd.Series[str]:
    """Make paths that start from one folder start from another. Links lose their query."""
    start, end = start.resolve(), end.resolve()
    try:
        way = Path(os.path.relpath(start, end)).as_posix()
    except ValueError:  # The folders are on different drives.
        way = start.as_posix()
    images = images.str.replace(r"(?i)^(https?://)(?:[^/]*@)?([^?#]*).*", r"\1\2", regex=True)
    relative = images.ne("") & ~images.str.match(r"/|[A-Za-z][A-Za-z0-9+]*:")
    if way != ".":
        images = images.mask(relative, way + "/" + images)
    return images.str.removeprefix(end.as_posix().rstrip("/") + "/")


def _file_sources(path: Path, meanings: Meanings) -> Iterator[Source]:
    """Yield each sheet or layer that has positions, and name the others in a warning."""
    expected = (*POSITION_NAMES, *meanings.columns)
    parts = read_parts(path, expected=expected, known=(*KNOWN_NAMES, *STORED_COLUMNS))
    usable = [part for part in parts if has_positions(part.table, meanings.columns)]
    if not usable:
        found = ", ".join(map(str, parts[0].original.columns))[:300]
        raise ArchiveError(
            f"{path} has no positions (found: {found}): name two columns lat and lon."
        )
    # Other layers beside an archive are its user's own, such as shelters, and are no records.
    archives = [part for part in usable if part.kind == "layer" and is_archive(part.table)][:1]
    for part in parts:
        if any(part is used for used in archives or usable):
            name = f"{path.name} [{part.name}]" if len(parts) > 1 and not archives else path.name
            if is_archive(part.table) and len(own := own_columns(part).columns):
                message = "Columns added to %s are kept only when it is updated in place: %s."
                log.warning(message, path, ", ".join(own))
            yield Source(name, path.parent, part.table)
        else:
            cause = "is not the archive" if archives else "has no positions"
            log.warning("The %s %r of %s %s, so it is left out.", part.kind, part.name, path, cause)
