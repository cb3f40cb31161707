"""Photos with the street and aerial view of their place: a table, or the authors' folders."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from crossfix.arrays import Floats, Ints
from crossfix.errors import PositionError, TableError
from crossfix.images.read import find_images, has_picture_extension
from crossfix.sources.local import headings, located_rows, named_position
from crossfix.tables import numbers, read_table, resolve, sheet_names
from crossfix.work import log

COLUMNS = ["id", "photo", "street", "aerial", "lat", "lon", "heading", "split"]

_FOLDERS = {"photo": "vgi", "street": "svi", "aerial": "rsi"}
_POSITION = r"(-?\d+\.\d+)\s*,\s*(-?\d+\.\d+)"
_SETS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
    "gap": "gap",  # so that a split that was made here and saved can be read again
}


def read_triplets(path: Path) -> pd.DataFrame:
    """Read the usable rows, with `COLUMNS` first and the others as text. Warn of the rest."""
    if (path / "triplets.csv").is_file():
        path = path / "triplets.csv"
    authors = path.is_dir() or len(_split_sheets(path)) > 1
    rows = _authors_layout(path) if authors else _table(path)
    alone = rows["street"].isna() & rows["aerial"].isna()
    for photo in rows.loc[alone, "photo"]:
        log.warning("%s skipped: it has neither a street nor an aerial picture.", photo)
    rows = rows[~alone].reset_index(drop=True)
    if rows.empty:
        raise TableError(
            f"{path} has no usable triplet: each needs a position, a photo, and a street or "
            "aerial picture."
        )
    while (again := rows["id"].duplicated()).any():
        log.warning("%s: repeated ids, such as %r, were numbered.", path.name, rows.id[again].min())
        rows.loc[again, "id"] += "-" + (rows.groupby("id").cumcount()[again] + 1).astype(str)
    return rows[[*COLUMNS, *rows.columns.drop(COLUMNS)]]


def _table(path: Path) -> pd.DataFrame:
    table = read_table(path, required=["photo", "lat", "lon"])
    if "street" not in table and "aerial" not in table:
        raise TableError(f"{path} has neither a street nor an aerial column: add one or both.")
    table = table.assign(**{name: "" for name in COLUMNS if name not in table})
    for line, word in table["split"].drop_duplicates().items():
        if word and not _set_named(word):
            raise TableError(
                f"{path}, line {line}, has the split {word!r}: write train, validation or test."
            )
    table = located_rows(table, path)
    table = table.assign(
        id=table["id"].mask(table["id"] == "", table.index.to_series().astype(str)),
        heading=headings(table, path),
        split=table["split"].map(_set_named),
        **{role: _files(table[role], path) for role in _FOLDERS},
    )
    return table[table["photo"].notna()]


def _files(cells: pd.Series[str], path: Path) -> pd.Series:
    """The path in each cell, or None where there is no such file."""
    files = [resolve(path, cell) if cell else None for cell in cells]
    for at, (line, cell) in enumerate(cells.items()):
        if (file := files[at]) and file.is_file():
            continue
        files[at] = None
        if cells.name == "photo":
            log.warning("%s, line %s, skipped: there is no photo %r.", path.name, line, cell)
        elif cell:
            log.warning("%s, line %s: there is no file %r: left out.", path.name, line, cell)
    return pd.Series(files, index=cells.index, dtype=object)


def _set_named(word: str) -> str:
    """The set that a word such as "Val" or "80%train" stands for, or ""."""
    return _SETS.get(re.sub(r"[\W\d_]|set$", "", word.lower()), "")


def _split_sheets(path: Path) -> list[str]:
    return [sheet for sheet in sheet_names(path) if _set_named(sheet)]


def _authors_layout(path: Path) -> pd.DataFrame:
    """Read the folders VGI, SVI and RSI of the paper's authors, with their split workbook."""
    root = path if path.is_dir() else path.parent
    folders = {child.name.lower(): child for child in root.iterdir() if child.is_dir()}
    if "vgi" not in folders:
        raise TableError(
            f"{root} has no folder VGI: give one table of triplets with a split column, or the "
            "folder that holds triplets.csv, or VGI, SVI, RSI and their workbook."
        )
    photos, places = _named_files(folders["vgi"])
    rows = pd.DataFrame({"photo": photos, "lat": places[:, 0], "lon": places[:, 1]})
    for role in "street", "aerial":
        files, where = _named_files(folders.get(_FOLDERS[role]))
        found = [files[at] if at >= 0 else None for at in _match(places, where)]
        rows[role] = pd.Series(found, dtype=object)
    workbook = _workbook_in(root) if path == root else path
    if workbook is None or rows.empty:
        return rows.assign(id=(rows.index + 1).astype(str), heading=np.nan, split="")
    listed = pd.concat([_sheet(workbook, sheet, rows) for sheet in _split_sheets(workbook)])
    if unlisted := sorted(set(photos) - set(listed["photo"])):
        message = "Photos that %s does not list were skipped: %d, such as %s."
        log.warning(message, workbook.name, len(unlisted), unlisted[0].name)
    return listed.fillna(dict.fromkeys(listed.columns.drop(COLUMNS), ""))


def _named_files(folder: Path | None) -> tuple[list[Path], Floats]:
    """The pictures named `<lat>, <lon>.jpg`, and their positions."""
    files, places = [], []
    for file in find_images([folder] if folder else []):
        try:
            if (named := named_position(file)) is None or not has_picture_extension(file):
                raise PositionError("It is not named '<lat>, <lon>.jpg'.")
        except PositionError as error:
            log.warning("%s skipped: %s", file, error)
        else:
            files.append(file)
            places.append((named.lat, named.lon))
    return files, np.array(places, dtype=float).reshape(-1, 2)


def _workbook_in(folder: Path) -> Path | None:
    visible = [file for file in sorted(folder.iterdir()) if not file.name.startswith((".", "~$"))]
    found = [file for file in visible if len(_split_sheets(file)) > 1]
    if len(found) > 1:
        names = ", ".join(file.name for file in found)
        raise TableError(f"{folder} has several split workbooks ({names}): give the path of one.")
    if not found:
        log.warning("%s has no workbook with train and test sheets, so no split is given.", folder)
    return found[0] if found else None


def _sheet(workbook: Path, sheet: str, photos: pd.DataFrame) -> pd.DataFrame:
    """Read a sheet, and join each of its rows to the row of `photos` that it refers to."""
    table, places = read_table(workbook, sheet=sheet), photos[["lat", "lon"]].to_numpy()
    readings = [_match(positions, places) for positions in _positions_in(table)]
    at = max(readings, key=lambda reading: np.count_nonzero(reading >= 0))
    if len(table) and not (at >= 0).any():
        raise TableError(
            f"No row of {workbook}, sheet {sheet!r}, matches a photo in VGI (columns: "
            f"{', '.join(table.columns)[:300]}): add a column of file names, or lat and lon."
        )
    for line in table.index[at < 0]:
        log.warning("%s, %s, line %s, skipped: no one photo fits it.", workbook.name, sheet, line)
    table, split = table[at >= 0], _set_named(sheet)
    lines = f"{split}-" + table.index.to_series().astype(str)
    ids = table.get("id", lines)
    taken = {name: f"workbook_{name}" for name in [*_FOLDERS, "split"]}
    return table.rename(columns=taken).assign(
        **dict(photos.iloc[at[at >= 0]].set_axis(table.index)),
        id=ids.mask(ids == "", lines),
        heading=headings(table, workbook),
        split=split,
    )


def _positions_in(table: pd.DataFrame) -> Iterator[Floats]:
    """Yield each way of reading positions from a table: from file names, or from two columns."""
    for name in table.columns:
        yield table[name].str.extract(_POSITION).to_numpy(float)
    for lat in table.filter(regex=r"lat|(^|_)y$").columns:
        for lon in table.filter(regex=r"lon|lng|(^|_)x$").columns:
            yield np.column_stack([numbers(table[lat]), numbers(table[lon])])


def _match(positions: Floats, places: Floats) -> Ints:
    """The index in `places` of each position, or -1 if it matches none or several.

    Two positions match if they agree to the last digit that both give.
    """
    positions = np.nan_to_num(positions, nan=1000)
    off, at = cKDTree(places).query(positions, k=2, p=np.inf, distance_upper_bound=0.01)
    slack = np.maximum(_last_digit(positions), np.append(_last_digit(places), 0)[at[:, 0]])
    sure = (off[:, 0] < 1e-9) | ((off[:, 0] < 0.999 * slack) & (off[:, 1] >= slack))
    return np.asarray(np.where(sure, at[:, 0], -1))


def _last_digit(places: Floats) -> Floats:
    """The place value of each position's last decimal, counting three to seven decimals."""
    more = [(abs(places - places.round(digits)) > 1e-11).any(axis=1) for digits in range(3, 7)]
    place_value: Floats = 1e-3 / 10.0 ** np.sum(more, axis=0)
    return place_value
