"""Read a table as people save it: delimited text, a workbook, Parquet, JSON or a vector file."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from crossfix.errors import TableError
from crossfix.geo.vector import Layer, NotVectorError, check_size, read_layers
from crossfix.tables import grids, workbooks
from crossfix.tables.cells import identifiers, unguard
from crossfix.tables.headers import column_names
from crossfix.tables.position_columns import (
    GEOMETRY_COLUMNS,
    POSITION_NAMES,
    coordinate_cells,
    has_positions,
    point_cells,
)
from crossfix.work import log

# GDAL is offered every other file. One that it cannot open is read as delimited text, unless its
# name promises a vector format.
_TEXT_SUFFIXES = (".csv", ".tsv", ".psv", ".txt", "")
_VECTOR_SUFFIXES = (
    ".geojson",
    ".json",
    ".gpkg",
    ".shp",
    ".kml",
    ".kmz",
    ".zip",
    ".parquet",
    ".vrt",
)


class Part(NamedTuple):
    """One sheet or layer of a file, or the whole of a file that has neither."""

    name: str
    kind: str  # This is "sheet", "layer" or "table".
    table: pd.DataFrame  # The cells are stripped text, and the names are in lower snake_case.
    original: pd.DataFrame  # These are the same rows, with the file's own names and types.


@dataclass(frozen=True)
class _Names:
    """The column names that a caller looks for."""

    required: Sequence[str]
    expected: Sequence[str]
    known: Sequence[str]

    def of(self, header: Sequence[str]) -> list[str]:
        known = (*self.expected, *self.known, *POSITION_NAMES)
        return column_names(header, self.required, known)

    def score(self, row: Sequence[str]) -> int:
        """Count the required and expected names in a row that may be the header."""
        sought = (*self.required, *self.expected)
        if "lat" in sought:
            sought += POSITION_NAMES
        return len(set(sought).intersection(column_names(row, self.required, sought)))


def read_table(
    path: Path,
    *,
    required: Sequence[str] = (),
    expected: Sequence[str] = (),
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read one table from a file.

    A workbook gives its first sheet with the required columns. A vector file gives the features
    of all layers with those columns. Other layers, and other such sheets, are named in a warning.

    Args:
        path: Delimited text, a workbook, Parquet, JSON, or a vector file that GDAL reads.
        required: The columns that must be present. The header is the first row that has them.
        expected: Columns that help to find the header too, but may be absent.
        sheet: The name of the one sheet to read.

    Returns:
        Stripped text, with "" for an empty cell and names in lower snake_case. The index is each
        row's line number. If the file has geometry, or `lat` is asked for, `lat` and `lon` hold
        the position in whichever way the file gives it.

    Raises:
        TableError: The file is missing, unreadable or too large, or lacks a required column.
    """
    parts = read_parts(path, required=required, expected=expected, sheet=sheet)
    sought = {*required, *expected}
    tables = [_with_lat_lon(part.table, "lat" in sought) for part in parts]
    complete = [set(required) <= set(table.columns) for table in tables]
    scores = [len(sought.intersection(table.columns)) for table in tables]
    best = max(range(len(parts)), key=lambda number: (complete[number], scores[number]))
    if missing := [name for name in required if name not in tables[best]]:
        found = ", ".join(map(str, parts[best].original.columns))[:300]
        raise TableError(
            f"{path} has no column {' or '.join(missing)} (found: {found}): "
            f"name the columns {', '.join(required)}."
        )
    used = []
    for number, part in enumerate(parts):
        if number == best or (part.kind == "layer" and complete[number]):
            used.append(tables[number])
        elif part.kind == "layer":
            message = "The layer %r of %s lacks one of the columns %s, so it is left out."
            log.warning(message, part.name, path, ", ".join(required))
        elif required and complete[number]:
            message = "The sheet %r of %s is left out: only the sheet %r is read."
            log.warning(message, part.name, path, parts[best].name)
    return used[0] if len(used) == 1 else pd.concat(used).fillna("")


def read_parts(
    path: Path,
    *,
    required: Sequence[str] = (),
    expected: Sequence[str] = (),
    known: Sequence[str] = (),
    sheet: str | None = None,
) -> list[Part]:
    """Read every sheet or layer of a file that is not empty, without requiring any column.

    The arguments are those of `read_table`. `known` holds further names, to which those that a
    shapefile cut short are completed. A layer's points are in `GEOMETRY_COLUMNS`.
    """
    names = _Names(required, expected, known)
    with _reading(path):
        if path.suffix.lower() in workbooks.SUFFIXES:
            sheets = workbooks.sheet_grids(path, sheet)
            found = [_grid_part(path, name, "sheet", grid, names) for name, grid in sheets]
        elif (layers := _typed_layers(path)) is not None:
            found = list(_layer_parts(path, layers, names))
        else:
            found = [_grid_part(path, "", "table", grids.text_grid(path, names.score), names)]
    if not (parts := [part for part in found if part is not None]):
        raise TableError(f"{path} is empty: it needs a row of column names, then the data.")
    return parts


def sheet_names(path: Path) -> list[str]:
    """Return the names of a workbook's sheets. Other files have none."""
    if path.suffix.lower() not in workbooks.SUFFIXES:
        return []
    with _reading(path):
        return workbooks.sheet_names(path)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Check a file's size, and turn the errors of reading it into `TableError`."""
    try:
        check_size(path, path.stat().st_size)
        yield
    except FileNotFoundError:
        raise TableError(f"{path} does not exist: check the path.") from None
    except (IsADirectoryError, PermissionError) as error:
        raise TableError(f"{path} cannot be opened ({error.strerror}): check the path.") from None
    except (OSError, CalamineError, pa.ArrowException, zipfile.BadZipFile, zlib.error) as error:
        raise TableError(
            f"{path} is not a readable {path.suffix} file ({error}): save it again, or as CSV."
        ) from error


def _typed_layers(path: Path) -> list[Layer] | None:
    """Read a file whose columns have names and types. Return None for delimited text."""
    suffix = path.suffix.lower()
    if suffix in _TEXT_SUFFIXES:
        return None
    if suffix == ".json" and (text := grids.read_text(path)).lstrip().startswith("["):
        return [Layer(path.stem, grids.json_rows(path, text), None)]
    if suffix == ".parquet":
        stated = pq.read_metadata(path)
        grids.check_shape(path, stated.num_rows, stated.num_columns)
    try:
        return read_layers(path)
    except NotVectorError:
        if suffix in _VECTOR_SUFFIXES:
            raise
        return None


def _layer_parts(path: Path, layers: list[Layer], names: _Names) -> Iterator[Part]:
    """Number the features through all layers. In Parquet, as in a sheet, the names are line 1."""
    line = 2 if path.suffix.lower() == ".parquet" else 1
    for name, attributes, shapes in [layer for layer in layers if len(layer.attributes)] or layers:
        grids.check_shape(path, *attributes.shape)
        original = attributes.set_axis(pd.RangeIndex(line, line + len(attributes), name="line"))
        line += len(original)
        columns = list(grids.text_columns(original))
        header, cells = [name for name, _ in columns], [_tidy(column) for _, column in columns]
        table = _named(path, header, cells, names, original.index)
        if shapes is None:
            table = table[table.ne("").any(axis=1)]
        else:
            points = point_cells(shapes, table.index)
            table[list(GEOMETRY_COLUMNS)] = points
        if len(table.columns):
            yield Part(name, "layer", table, original.loc[table.index])


def _grid_part(path: Path, name: str, kind: str, grid: pd.DataFrame, names: _Names) -> Part | None:
    """Find the header of a grid, and drop empty rows and repeats of the header."""
    grid = grid.apply(_tidy)
    grid = _without(grid, [""] * grid.shape[1]).rename_axis("line")
    if grid.empty:
        return None
    # The header has the most names that are sought, or else is the first row that is no title.
    top = grid.head(grids.HEADER_WITHIN).to_numpy().tolist()
    scores = [(names.score(row), sum(map(bool, row)) > 1) for row in top]
    at_header = scores.index(max(scores))
    header, rows = top[at_header], grid.iloc[at_header + 1 :]
    rows = _without(rows, header)
    table = _named(path, header, [column for _, column in rows.items()], names, rows.index)
    return Part(name, kind, table, rows.set_axis(header, axis="columns"))


def _without(grid: pd.DataFrame, cells: Sequence[str]) -> pd.DataFrame:
    """Drop the rows that equal `cells`. The first few columns usually show that none does."""
    equal = pd.Series(True, index=grid.index)
    for (_, column), cell in zip(grid.items(), cells, strict=True):
        equal &= column.eq(cell)
        if not equal.any():
            return grid
    return grid[~equal]


def _tidy(column: pd.Series[str]) -> pd.Series[str]:
    return unguard(column.str.strip())


def _named(
    path: Path,
    header: Sequence[str],
    cells: Sequence[pd.Series[str]],
    names: _Names,
    index: pd.Index[int],
) -> pd.DataFrame:
    """Name the columns, leaving out those with neither name nor content, and exact copies."""
    columns: dict[str, pd.Series[str]] = {}
    for number, (name, column) in enumerate(zip(names.of(header), cells, strict=True), start=1):
        if name and name not in columns:
            columns[name] = identifiers(column) if name == "id" else column
        elif column.ne("").any() and not (name and column.equals(columns[name])):
            if name in names.required:
                raise TableError(f"{path} has two different columns {name}: remove or rename one.")
            columns[f"{name or 'column'}_{number}"] = column
    return pd.DataFrame(columns, index=index)


def _with_lat_lon(table: pd.DataFrame, is_sought: bool) -> pd.DataFrame:
    """Fill `lat` and `lon` from the geometry, and elsewhere from the best position columns.

    If a row's position cannot be had, a column `position_problem` gives `positions` the reason.
    """
    has_geometry = "point_lat" in table
    if not has_geometry and not (is_sought and has_positions(table)):
        return table
    sources = coordinate_cells(table)
    cells = next(sources)
    if has_geometry and (attributes := next(sources, None)) is not None:
        rows = cells["lat"].eq("") & attributes.ne("").any(axis=1)
        cells.loc[rows] = attributes[rows]
    table = table.drop(columns=list(GEOMETRY_COLUMNS), errors="ignore")
    table = table.assign(lat=cells["lat"], lon=cells["lon"])
    if cells["problem"].ne("").any():
        table["position_problem"] = cells["problem"]
    return table
