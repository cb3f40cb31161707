"""Read a table as people save it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from crossfix.errors import TableError
from crossfix.tables.cells import identifiers, unguard
from crossfix.tables.grids import (
    HEADER_WITHIN,
    feature_grid,
    json_grid,
    parquet_grid,
    sheet_grid,
    text_grid,
)
from crossfix.tables.headers import column_names

MAX_BYTES = 500_000_000

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FEATURES = (".geojson", ".gpkg", ".shp")


def read_table(
    path: Path,
    *,
    required: Sequence[str] = (),
    expected: Sequence[str] = (),
    sheet: str | None = None,
) -> pd.DataFrame:
    """A delimited text, spreadsheet, Parquet, JSON or vector file as stripped text or "".

    Names are in lower snake_case, and the index is each row's line number in the file. The header
    is the first row with the `required` names, on the first sheet that has them. `expected` names
    help to find it too, but may be absent.
    """
    sought = (*required, *expected)
    with _reading(path):
        if path.suffix.lower() in _WORKBOOKS:
            grid = _workbook_grid(path, sought, sheet)
        elif path.suffix.lower() == ".parquet":
            grid = parquet_grid(path)
        elif path.suffix.lower() == ".json":
            grid = json_grid(path)
        elif path.suffix.lower() in _FEATURES:
            grid = feature_grid(path)
        else:
            grid = text_grid(path, partial(_header_score, required=sought))
    grid = grid.apply(lambda column: unguard(column.str.strip()))
    grid = grid[grid.ne("").any(axis=1)]
    if grid.empty:
        raise TableError(f"{path} is empty: it needs a row of column names, then the data.")

    at = _header_at(grid, sought)
    header, rows = grid.iloc[at], grid.iloc[at + 1 :]
    names = column_names(header.tolist(), required)
    if missing := [name for name in required if name not in names]:
        found = ", ".join(cell for cell in header if cell)[:300]
        raise TableError(
            f"{path} has no column {' or '.join(missing)} (found: {found}): "
            f"name the columns {', '.join(required)}."
        )
    rows = rows[~rows.eq(header).all(axis=1)]
    return _named(rows, names, path, required).rename_axis("line")


def sheet_names(path: Path) -> list[str]:
    """The sheets of a workbook. Other files have none."""
    if path.suffix.lower() not in _WORKBOOKS:
        return []
    with _reading(path), CalamineWorkbook.from_path(path) as workbook:
        return workbook.sheet_names


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TableError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB: split it.")
        yield
    except FileNotFoundError:
        raise TableError(f"{path} does not exist: check the path.") from None
    except (IsADirectoryError, PermissionError) as error:
        raise TableError(f"{path} cannot be opened ({error.strerror}): check the path.") from None
    except (OSError, CalamineError, pa.ArrowException) as error:
        raise TableError(
            f"{path} is not a readable {path.suffix} file ({error}): save it again, or as CSV."
        ) from error


def _workbook_grid(path: Path, required: Sequence[str], sheet: str | None) -> pd.DataFrame:
    with CalamineWorkbook.from_path(path) as workbook:
        if sheet is not None and sheet not in workbook.sheet_names:
            names = ", ".join(workbook.sheet_names)
            raise TableError(f"{path} has no sheet {sheet!r}: choose one of {names}.")
        names_to_try = workbook.sheet_names if sheet is None else [sheet]
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names_to_try
        ]
    scores = [
        max((_header_score(row, required) for row in top.to_numpy().tolist()), default=-1)
        for top in (sheet_grid(path, each, HEADER_WITHIN) for each in sheets)
    ]
    return sheet_grid(path, sheets[scores.index(max(scores))])


def _header_score(row: Sequence[str], required: Sequence[str]) -> int:
    return len(set(required).intersection(column_names(row, required)))


def _header_at(grid: pd.DataFrame, required: Sequence[str]) -> int:
    """The first row with the most required names, or else the first that is no lone title."""
    top = grid.head(HEADER_WITHIN).to_numpy().tolist()
    scores = [(_header_score(row, required), sum(map(bool, row)) > 1) for row in top]
    return scores.index(max(scores))


def _named(
    rows: pd.DataFrame, names: list[str], path: Path, required: Sequence[str]
) -> pd.DataFrame:
    """Name the columns, leaving out those with neither name nor content, and exact copies."""
    columns: dict[str, pd.Series[str]] = {}
    for number, (name, (_, column)) in enumerate(zip(names, rows.items(), strict=True), start=1):
        if name and name not in columns:
            columns[name] = identifiers(column) if name == "id" else column
        elif column.ne("").any() and not (name and column.equals(columns[name])):
            if name in required:
                raise TableError(f"{path} has two different columns {name}: remove or rename one.")
            columns[f"{name or 'column'}_{number}"] = column
    return pd.DataFrame(columns, index=rows.index)
