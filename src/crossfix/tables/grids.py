"""Turn delimited text and typed columns into grids of text, indexed by line number."""

import _csv
import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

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
_CHUNK = 5_000  # Only this many rows are held as Python strings at a time.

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

    reader = _reader(text, separator, strict=True)
    chunks: list[pd.DataFrame] = []
    rows: list[list[str]] = []
    starts = [1]

    def finish_chunk() -> None:
        widths = [*map(len, rows), *(chunk.shape[1] for chunk in chunks)]
        check_shape(path, len(starts) - 1, max(widths, default=0))
        chunks.append(rows_grid(rows))
        rows.clear()

    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num + 1)
            if len(rows) == _CHUNK:
                finish_chunk()
    except csv.Error as error:
        raise TableError(
            f"{path}, line {starts[-1]}, has a stray or unclosed quote ({error}): correct it."
        ) from None
    finish_chunk()
    return pd.concat(chunks).fillna("").set_axis(starts[:-1])


def json_rows(path: Path, text: str) -> pd.DataFrame:
    """Parse a JSON list of objects, as `write_table` makes it. Numbers keep their spelling."""
    try:
        records = json.loads(text, parse_float=str, parse_int=str)
        names = list(dict.fromkeys(name for record in records for name in record))
        check_shape(path, len(records), len(names))
        rows = [[record.get(name) for name in names] for record in records]
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise TableError(f"{path} is no JSON list of rows: save it again, or as CSV.") from None
    return pd.DataFrame(rows, columns=names, dtype=object)


def text_columns(frame: pd.DataFrame) -> Iterator[tuple[str, "pd.Series[str]"]]:
    """Yield typed columns as text. A nested value gives columns such as `location.lat`."""
    for name, column in frame.items():
        if _is_nested(column):
            records = [cell if isinstance(cell, dict) else {"": cell} for cell in column.tolist()]
            nested = pd.DataFrame(records, index=frame.index, dtype=object)
            yield from ((f"{name}.{key}", cells) for key, cells in text_columns(nested))
        else:
            yield str(name), pd.Series(_column_text(column), frame.index, TEXT).fillna("")


def rows_grid(rows: Sequence[Sequence[object]]) -> pd.DataFrame:
    """Make a grid of text from rows of any length. Its columns are numbered from 0."""
    columns = {}
    for number, cells in enumerate(zip_longest(*rows, fillvalue="")):
        try:
            text = pa.array(cells, pa.large_string())
        except pa.ArrowTypeError:  # A sheet's column holds numbers or dates.
            text = pa.array(map(cell_text, cells), pa.large_string())
        columns[number] = pd.array(text, TEXT)
    return pd.DataFrame(columns, index=range(len(rows)))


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


def _reader(text: str, separator: str, *, strict: bool = False) -> "_csv.Reader":
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _is_nested(column: "pd.Series[Any]") -> bool:
    if isinstance(column.dtype, pd.ArrowDtype):
        return bool(pa.types.is_struct(column.dtype.pyarrow_dtype))
    return column.dtype == object and any(isinstance(cell, dict) for cell in column.to_numpy())


def _column_text(column: "pd.Series[Any]") -> Any:
    if isinstance(column.dtype, pd.ArrowDtype):
        try:
            text = pa.array(column).cast(pa.large_string())
        except pa.ArrowException:  # Lists and binary values have no text of Arrow's.
            pass
        else:
            # Arrow writes a large float with an exponent, but such a float is mostly an id.
            is_float = column.dtype.kind == "f"
            if not (is_float and pc.any(pc.match_substring(text, "e+")).as_py()):
                return pd.array(text, TEXT)
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return ["" if missing else cell_text(cell) for cell, missing in cells]
