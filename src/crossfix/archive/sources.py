"""Files and services, each as one or more tables of text."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from crossfix.archive.columns import POSITION_NAMES, Columns
from crossfix.archive.meanings import Meanings
from crossfix.archive.places import has_positions
from crossfix.errors import ArchiveError, TableError
from crossfix.tables import read_table, sheet_names
from crossfix.work import log

TOKEN = "ARCGIS_TOKEN"


class Source(NamedTuple):
    name: str
    folder: Path  # that its image paths start from
    table: pd.DataFrame


def is_address(source: str | Path) -> bool:
    return bool(re.match(r"https?://", str(source), re.IGNORECASE))


def read_sources(
    sources: Sequence[str | Path], meanings: Meanings, attachments: Path | None
) -> Iterator[Source]:
    """The token goes only to the server of the first address."""
    addresses = [str(source) for source in sources if is_address(source)]
    for source in sources:
        if not is_address(source):
            yield from _sheets(Path(source), meanings)
            continue

        from crossfix.archive.arcgis import read_layers
        from crossfix.http import address, same_server

        trusted = same_server(address(str(source)), address(addresses[0]))
        token = os.environ.get(TOKEN, "") if trusted else ""
        for name, table in read_layers(str(source), token, attachments):
            yield Source(name, Path(), table)


def rebased(images: "pd.Series[str]", start: Path, end: Path) -> "pd.Series[str]":
    """Paths that start from one folder, made to start from another. Links lose their query."""
    start, end = start.resolve(), end.resolve()
    try:
        way = Path(os.path.relpath(start, end)).as_posix()
    except ValueError:  # on another drive
        way = start.as_posix()
    images = images.str.replace(r"(?i)^(https?://)(?:[^/]*@)?([^?#]*).*", r"\1\2", regex=True)
    relative = images.ne("") & ~images.str.match(r"/|[A-Za-z][A-Za-z0-9+]*:")
    if way != ".":
        images = images.mask(relative, way + "/" + images)
    return images.str.removeprefix(end.as_posix().rstrip("/") + "/")


def _sheets(path: Path, meanings: Meanings) -> Iterator[Source]:
    sheets: list[str | None] = [*sheet_names(path)] or [None]
    skipped: dict[str | None, Exception] = {}
    for sheet in sheets:
        try:
            table = read_table(path, expected=(*POSITION_NAMES, *meanings.columns), sheet=sheet)
            if not has_positions(Columns(table.head(0), meanings.columns)):
                raise ArchiveError(
                    f"{path} has no positions (found: {', '.join(table.columns)[:300]}): "
                    "name two columns lat and lon."
                )
        except (ArchiveError, TableError) as error:
            skipped[sheet] = error
            continue
        yield Source(
            path.name if len(sheets) == 1 else f"{path.name} [{sheet}]", path.parent, table
        )
    if len(skipped) == len(sheets):
        raise skipped[sheets[0]]
    for sheet in skipped:
        log.warning("The sheet %r of %s has no positions, so it is left out.", sheet, path)
