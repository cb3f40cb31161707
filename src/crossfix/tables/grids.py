"""Each kind of table file as a grid of text, indexed by line number."""

import _csv
import csv
import io
import re
from collections.abc import Callable, Sequence
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineSheet

from crossfix.errors import TableError

TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
HEADER_WITHIN = 50  # rows

_SEPARATORS = ",;\t| "
_CHUNK = 5_000  # rows held as Python strings at a time

csv.field_size_limit(max(csv.field_size_limit(), 2**26))  # outlines as text exceed the default


def text_grid(path: Path, header_score: Callable[[Sequence[str]], int]) -> pd.DataFrame:
    """Delimited text, split by the separator that gives the best header, then the evenest rows."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise TableError(f"{path} is not UTF-8 text: save it as CSV UTF-8 or as .xlsx.") from None

    def fit(separator: str) -> tuple[int, int]:
        rows = list(islice(_reader(text[:200_000], separator), HEADER_WITHIN))
        widths = [len(row) for row in rows if len(row) > 1 and separator != " "]
        return max(map(header_score, rows), default=0), max(map(widths.count, widths), default=0)

    if declared := re.match(r'"?sep=(.)"?[^\w\r\n]*(?=[\r\n])', text, re.IGNORECASE):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = max(_SEPARATORS, key=fit)

    reader = _reader(text, separator, strict=True)
    chunks, rows, starts = [], [], [1]
    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num + 1)
            if len(rows) == _CHUNK:
                chunks.append(_frame(rows))
                rows = []
    except csv.Error as error:
        raise TableError(
            f"{path}, line {starts[-1]}, has a stray or unclosed quote ({error}): correct it."
        ) from None
    return pd.concat([*chunks, _frame(rows)]).fillna("").set_axis(starts[:-1])


def sheet_grid(sheet: CalamineSheet, rows: int | None = None) -> pd.DataFrame:
    cells = sheet.to_python(skip_empty_area=False, nrows=rows) if sheet.height else []
    grid = _frame([[cell_text(cell) for cell in row] for row in cells])
    return grid.set_axis(range(1, len(grid) + 1))


def parquet_grid(path: Path) -> pd.DataFrame:
    """Numbered like the same table in a spreadsheet: the names are line 1."""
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


def feature_grid(path: Path) -> pd.DataFrame:
    """A vector file's attributes, and its points in degrees. The first feature is line 1."""
    from crossfix.geo.regions import read_features

    features = read_features(path)
    points = features.geometry.where(features.geom_type.eq("Point") & ~features.is_empty)
    table = pd.DataFrame(features).drop(columns="geometry")
    table = table.assign(point_lat=points.y, point_lon=points.x)
    cells = [[str(name), *_feature_text(column)] for name, column in table.items()]
    return pd.DataFrame({at: pd.array(column, dtype=TEXT) for at, column in enumerate(cells)})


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
