"""Read numbers, paths and ids from the text of cells, and keep text from running as formulas."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

TEXT = pd.StringDtype("pyarrow", na_value=np.nan)

# Spreadsheets run text that starts like this as a formula. Quotes that are already in front of it
# are guarded too, so that taking one off always gives back the original.
_FORMULA = r"'*[=+\-@\t\r]"
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


def numbers(column: pd.Series[str]) -> pd.Series[float]:
    """Return floats, with NaN for a cell that is empty or no number. A comma is a decimal mark."""
    text = column.astype("string[pyarrow]").str.strip().str.removeprefix("'")
    text = text.str.replace("[−–]", "-", regex=True).str.replace(",", ".", regex=False)
    values = text.where(text.str.fullmatch(_NUMBER, na=False)).astype("float64[pyarrow]")
    floats = values.to_numpy(float, na_value=np.nan)
    return pd.Series(np.where(np.isinf(floats), np.nan, floats), column.index, name=column.name)


def cell_text(cell: object) -> str:
    """Return a value as text. Spreadsheets hold numbers as floats, but the id 7 is not "7.0"."""
    if isinstance(cell, list):
        return f"[{', '.join(map(cell_text, cell))}]"
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def floats_as_text(values: NDArray[np.float64], index: pd.Index[Any]) -> pd.Series[str]:
    """Return text that reads back as the same floats, with "" for NaN."""
    text = pa.array(values, from_pandas=True).cast(pa.large_string())
    return pd.Series(pd.array(text, TEXT), index).fillna("")


def first_filled(columns: Sequence[pd.Series[str]]) -> pd.Series[str]:
    """Return for each row the first of its cells that is not empty."""
    found = columns[0]
    for column in columns[1:]:
        found = found.where(found.ne(""), column)
    return found


def joined_labels(flags: Mapping[str, pd.Series[bool]]) -> pd.Series[str]:
    """Return for each row the names whose flag is set, joined by "; "."""
    table = pd.DataFrame(flags)
    text = pd.Series("", index=table.index, dtype=TEXT)
    for name in table.columns[table.any()]:
        text = text.mask(table[name], text + f"{name}; ")
    return text.str.removesuffix("; ")


def resolve(table_path: Path, cell: str) -> Path:
    """Return the file that a cell names, relative to the table's folder unless it is absolute."""
    if cell.startswith("file://"):
        from urllib.request import url2pathname

        return Path(url2pathname(urlsplit(cell).path))
    return table_path.parent / cell.strip('"').replace("\\", "/")


def identifiers(column: pd.Series[str]) -> pd.Series[str]:
    """Make ids that look the same equal, by composing accents and replacing no-break spaces."""
    unusual = column[column.str.contains(r"[^ -~]")]
    plain = unusual.str.normalize("NFC").str.replace("[\u00a0\u202f]", " ", regex=True)
    return column.mask(column.index.isin(plain.index), plain)


def guard(column: pd.Series[str]) -> pd.Series[str]:
    """Put a quote before text that a spreadsheet would run as a formula."""
    risky = column.str.match(_FORMULA, na=False) & ~column.str.fullmatch(_NUMBER, na=False)
    return column.mask(risky, "'" + column)


def unguard(column: pd.Series[str]) -> pd.Series[str]:
    """Take off the quote that `guard` adds."""
    if not column.str.startswith("'").any():
        return column
    return column.mask(column.str.match("'" + _FORMULA), column.str[1:])
