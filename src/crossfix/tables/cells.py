"""What the text in a cell means."""

from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

# Spreadsheets run text that starts like this as a formula. Quotes that are already in front of it
# are guarded too, so that taking one off always gives back the original.
_FORMULA = r"'*[=+\-@\t\r]"
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


def numbers(column: "pd.Series[str]") -> "pd.Series[float]":
    """The column as floats, with NaN for what is empty or no number. A comma is a decimal mark."""
    text = column.astype("string[pyarrow]").str.strip().str.removeprefix("'")
    text = text.str.replace("[−–]", "-", regex=True).str.replace(",", ".", regex=False)
    values = text.where(text.str.fullmatch(_NUMBER, na=False)).astype("float64[pyarrow]")
    return values.astype(float).replace([np.inf, -np.inf], np.nan)


def resolve(table_path: Path, cell: str) -> Path:
    """The file that a cell names, relative to the table's folder unless it is absolute."""
    if cell.startswith("file://"):
        from urllib.request import url2pathname

        return Path(url2pathname(urlsplit(cell).path))
    return table_path.parent / cell.strip('"').replace("\\", "/")


def identifiers(column: "pd.Series[str]") -> "pd.Series[str]":
    """Ids that look the same are the same: accents are composed, and spaces are plain ones."""
    unusual = column[column.str.contains(r"[^ -~]")]
    plain = unusual.str.normalize("NFC").str.replace("[\u00a0\u202f]", " ", regex=True)
    return column.mask(column.index.isin(plain.index), plain)


def guard(column: "pd.Series[str]") -> "pd.Series[str]":
    """Put a quote before text that a spreadsheet would run as a formula."""
    risky = column.str.match(_FORMULA, na=False) & ~column.str.fullmatch(_NUMBER, na=False)
    return column.mask(risky, "'" + column)


def unguard(column: "pd.Series[str]") -> "pd.Series[str]":
    if not column.str.startswith("'").any():
        return column
    return column.mask(column.str.match("'" + _FORMULA), column.str[1:])
