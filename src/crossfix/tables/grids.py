"""Turn delimited text and typed columns into grids of text, indexed by line number."""

import _csv
import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crossfix.errors import TableError
from crossfix.tables.cells import TEXT, cell_text

HEADER_WITHIN = 50  # The header is sought in this many rows.
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000  # This is rows times columns, so empty cells count too.

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t| "
_CHUNK = 1_000  # Only this many rows are held as Python strings at a time.

csv.field_size_limit(max(csv.field_size_limit(), 2**26))  # Outlines as text exceed the default.


def text_grid(path: Path, header_score: Callable[[Sequence[str]], int]) -> pd.DataFrame:
    """Read delimited text.

    The separator is the one that gives the best `header_score`, and then the most even rows.
    """
    text = read_text(path)

    def fit(separator: str) -> tuple[int, int]:
        rows = list(islice(_reader(text[:200_000], separator), HEADER_WITHIN))
        widths = [len(row) for row in rows if len(row) > 1 and separator != " "]
        header = max(rows, key=header_score, default=[])
        if (score := header_score(header)) and len(header) == 1:
            return score, 0  # The table has one column, and the separator is part of its cells.
        return score, max(map(widths.count, widths), default=0)

    if declared := re.match(r'"?sep=(.)"?[^\w\r\n]*(?=[\r\n])', text, re.IGNORECASE):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = max(_SEPARATORS, key=fit)

    return rows_grid(path, _numbered_rows(path, _reader(text, separator, strict=True)))


def rows_grid(path: Path, rows: Iterator[tuple[int, Sequence[object]]]) -> pd.DataFrame:
    """Make a grid of text from line numbers and rows of any length. Columns count from 0."""
    lines: list[int] = []
    chunks: list[pa.Table] = []
    width = 0
    while chunk := list(islice(rows, _CHUNK)):
        chunk_lines, cells = zip(*chunk, strict=True)
        lines += chunk_lines
        width = max(width, *map(len, cells))
        check_shape(path, len(lines), width)
        columns = list(zip_longest(*cells, fillvalue="")) or [("",) * len(cells)]
        chunks.append(pa.table({str(n): _cells_text(column) for n, column in enumerate(columns)}))
    if not chunks:
        return pd.DataFrame()
    table = pa.concat_tables(chunks, promote_options="default")
    texts = (pd.array(column.combine_chunks().fill_null(""), TEXT) for column in table.columns)
    return pd.DataFrame(dict(enumerate(texts)), index=pd.Index(lines))


def json_rows(path: Path, text: str) -> pd.DataFrame:
    """Parse a JSON list of objects, as `write_table` makes it. Numbers keep their spelling."""
    try:
        records = json.loads(text, parse_float=str, parse_int=str)
        # A list of GeoJSON features holds its columns under "properties".
        records = [
            row | row["properties"] if isinstance(row.get("properties"), dict) else row
            for row in records
        ]
        names = list(dict.fromkeys(name for record in records for name in record))
        check_shape(path, len(records), len(names))
        rows = [[record.get(name) for name in names] for record in records]
    except ValueError, TypeError, AttributeError, RecursionError:
        raise TableError(f"{path} is no JSON list of rows: save it again, or as CSV.") from None
    return pd.DataFrame(rows, columns=names, dtype=object)


def text_columns(frame: pd.DataFrame) -> Iterator[tuple[str, pd.Series[str]]]:
    """Yield typed columns as text. A nested value gives columns such as `location.lat`."""
    for name, column in frame.items():
        if _is_nested(column):
            records = [cell if isinstance(cell, dict) else {"": cell} for cell in column.tolist()]
            nested = pd.DataFrame(records, index=frame.index, dtype=object)
            yield from ((f"{name}.{key}", cells) for key, cells in text_columns(nested))
        else:
            yield str(name), pd.Series(_column_text(column), frame.index, TEXT).fillna("")


def read_text(path: Path) -> str:
    """Decode a file by its byte order mark, or else in the first encoding that fits all of it."""
    from charset_normalizer import from_bytes

    content = path.read_bytes()
    found = from_bytes(
        content, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if found is None:
        raise TableError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252: save it as CSV UTF-8 or .xlsx."
        )
    return str(found)


def check_shape(path: Path, rows: int, columns: int) -> None:
    """Raise `TableError` if a table has too many columns or cells."""
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise TableError(
            f"{path} is over the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS // 10**6} million "
            "cells: delete unused columns and stray cells, or split it."
        )


def _reader(text: str, separator: str, *, strict: bool = False) -> _csv.Reader:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _numbered_rows(path: Path, reader: _csv.Reader) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the line on which it starts."""
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise TableError(
            f"{path}, line {line}, has a stray or unclosed quote ({error}): correct it."
        ) from None


def _is_nested(column: pd.Series[Any]) -> bool:
    if isinstance(column.dtype, pd.ArrowDtype):
        return bool(pa.types.is_struct(column.dtype.pyarrow_dtype))
    return column.dtype == object and any(isinstance(cell, dict) for cell in column.to_numpy())


def _cells_text(cells: Sequence[object]) -> pa.Array:
    """Return a column as an array of text. Arrow is fast, but converts only cells of one type."""
    if cells[0] == "" and cells.count("") == len(cells):
        return pa.nulls(len(cells), pa.large_string())
    with suppress(pa.ArrowTypeError):
        return pa.array(cells, pa.large_string())
    values = np.array(cells, dtype=object)
    is_float = np.array([type(cell) is float for cell in cells])
    others = pa.array(map(cell_text, values[~is_float]), pa.large_string())
    floats = _arrow_text(pa.array(values[is_float].astype(float)))
    order = np.argsort(np.argsort(is_float, kind="stable"))
    return pa.concat_arrays([others, floats]).take(order)


def _column_text(column: pd.Series[Any]) -> Any:
    if isinstance(column.dtype, pd.ArrowDtype):
        with suppress(pa.ArrowException):  # Arrow has no text for lists and binary values.
            return pd.array(_arrow_text(pa.array(column)), TEXT)
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return ["" if missing else cell_text(cell) for cell, missing in cells]


def _arrow_text(values: pa.Array) -> pa.Array:
    """Cast to text. Arrow gives a large float an exponent, but such a float is mostly an id."""
    text = values.cast(pa.large_string())
    if pa.types.is_floating(values.type) and pc.any(pc.match_substring(text, "e+")).as_py():
        cells = (None if cell is None else cell_text(cell) for cell in values.to_pylist())
        return pa.array(cells, pa.large_string())
    return text
