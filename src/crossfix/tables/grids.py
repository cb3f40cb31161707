"""Each kind of table file as a grid of text, indexed by line number."""

import _csv
import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from charset_normalizer import from_bytes
from python_calamine import CalamineSheet

from crossfix.errors import TableError

TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
HEADER_WITHIN = 50  # rows
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000  # rows times columns, empty cells too

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t| "
_CHUNK = 5_000  # rows held as Python strings at a time

csv.field_size_limit(max(csv.field_size_limit(), 2**26))  # outlines as text exceed the default


def text_grid(path: Path, header_score: Callable[[Sequence[str]], int]) -> pd.DataFrame:
    """Delimited text, split by the separator that gives the best header, then the evenest rows."""
    text = _text(path)

    def fit(separator: str) -> tuple[int, int]:
        rows = list(islice(_reader(text[:200_000], separator), HEADER_WITHIN))
        widths = [len(row) for row in rows if len(row) > 1 and separator != " "]
        return max(map(header_score, rows), default=0), max(map(widths.count, widths), default=0)

    if declared := re.match(r'"?sep=(.)"?[^\w\r\n]*(?=[\r\n])', text, re.IGNORECASE):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = max(_SEPARATORS, key=fit)

    reader = _reader(text, separator, strict=True)
    chunks: list[pd.DataFrame] = []
    rows: list[list[str]] = []
    starts = [1]

    def frame() -> pd.DataFrame:
        widths = [*map(len, rows), *(chunk.shape[1] for chunk in chunks)]
        _check_shape(path, len(starts) - 1, max(widths, default=0))
        return _frame(rows)

    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num + 1)
            if len(rows) == _CHUNK:
                chunks.append(frame())
                rows = []
    except csv.Error as error:
        raise TableError(
            f"{path}, line {starts[-1]}, has a stray or unclosed quote ({error}): correct it."
        ) from None
    return pd.concat([*chunks, frame()]).fillna("").set_axis(starts[:-1])


def sheet_grid(path: Path, sheet: CalamineSheet, rows: int | None = None) -> pd.DataFrame:
    last_row, last_column = sheet.end or (0, 0)
    _check_shape(path, last_row + 1, last_column + 1)
    cells = sheet.to_python(skip_empty_area=False, nrows=rows) if sheet.height else []
    grid = _frame([[cell_text(cell) for cell in row] for row in cells])
    return grid.set_axis(range(1, len(grid) + 1))


def parquet_grid(path: Path) -> pd.DataFrame:
    """Numbered like the same table in a spreadsheet: the names are line 1."""
    stated = pq.read_metadata(path)
    _check_shape(path, stated.num_rows, stated.num_columns)
    table = pq.read_table(path)
    if b"geo" in (table.schema.metadata or {}) and "lat" not in table.column_names:
        return feature_grid(path)
    columns = [
        pa.chunked_array([[name], *_column_text(column).chunks], pa.string())
        for name, column in zip(table.column_names, table.columns, strict=True)
        if not name.startswith("__index_level_")
    ]
    grid = pd.DataFrame({at: pd.array(column, dtype=TEXT) for at, column in enumerate(columns)})
    return grid.fillna("").set_axis(range(1, len(grid) + 1))


def json_grid(path: Path) -> pd.DataFrame:
    """A list of objects, as `write_table` makes it, or else GeoJSON. The first is line 1."""
    if not (text := _text(path)).lstrip().startswith("["):
        return feature_grid(path)
    try:
        records = json.loads(text, parse_float=str, parse_int=str)
        names = list(dict.fromkeys(name for record in records for name in record))
        _check_shape(path, len(records), len(names))
        rows = [[record.get(name) for name in names] for record in records]
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise TableError(f"{path} is no JSON list of rows: save it again, or as CSV.") from None
    return _frame([names, *(["" if cell is None else str(cell) for cell in row] for row in rows)])


def feature_grid(path: Path) -> pd.DataFrame:
    """A vector file's attributes, and its points in degrees. The first feature is line 1."""
    from crossfix.geo.regions import read_features

    features = read_features(path)
    points = features.geometry.where(features.geom_type.eq("Point") & ~features.is_empty)
    table = pd.DataFrame(features).drop(columns="geometry")
    table = table.assign(point_lat=points.y, point_lon=points.x)
    cells = [[str(name), *_feature_text(column)] for name, column in table.items()]
    return pd.DataFrame({at: pd.array(column, dtype=TEXT) for at, column in enumerate(cells)})


def _text(path: Path) -> str:
    """With no sample to guess from, a byte order mark decides, or else the first that fits."""
    content = path.read_bytes()
    found = from_bytes(
        content, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if found is None:
        raise TableError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252: save it as CSV UTF-8 or .xlsx."
        )
    return str(found)


def _check_shape(path: Path, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise TableError(
            f"{path} is over the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS // 10**6} million "
            "cells: delete unused columns and stray cells, or split it."
        )


def _feature_text(column: "pd.Series[str]") -> list[str]:
    return [cell_text(cell) for cell in column.astype(object).where(column.notna(), "")]


def _reader(text: str, separator: str, *, strict: bool = False) -> "_csv.Reader":
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _frame(rows: list[list[str]]) -> pd.DataFrame:
    columns = enumerate(zip_longest(*rows, fillvalue=""))
    cells = {at: pd.array(pa.array(column, pa.large_string()), TEXT) for at, column in columns}
    return pd.DataFrame(cells, index=range(len(rows)))


def cell_text(cell: object) -> str:
    """Spreadsheets hold every number as a float, but the id 7 is not "7.0"."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _column_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # lists and geometries
        cells = ["" if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([cells], pa.string())
