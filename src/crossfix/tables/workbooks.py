"""Read the sheets of Excel and OpenDocument workbooks as grids of text."""

import re
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple
from xml.parsers import expat

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook

from crossfix.errors import TableError
from crossfix.tables.grids import check_shape, rows_grid

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

# Calamine takes 32 bytes for every cell of the rectangle round a sheet's values, empty or not.
# A rectangle may always have this many cells. Beyond that, it may have one for each byte of the
# unpacked sheet, which a sheet without a stray cell has many times over.
_FREE_CELLS = 5_000_000
_CHUNK_BYTES = 2**22
_REFERENCE = re.compile(rb""" r=["']([A-Z]*)([0-9]+)""")


class _Extent(NamedTuple):
    """The last row and the last column that hold a value, counted from 1."""

    rows: int
    columns: int


def sheet_names(path: Path) -> list[str]:
    """Return the names of a workbook's sheets."""
    with _open(path) as workbook:
        return workbook.sheet_names


def sheet_grids(path: Path, only: str | None = None) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name and the grid of every sheet, or of `only` the one with that name."""
    with _open(path) as workbook:
        if only is not None and only not in workbook.sheet_names:
            names = ", ".join(workbook.sheet_names)
            raise TableError(f"{path} has no sheet {only!r}: choose one of {names}.")
        for name in workbook.sheet_names if only is None else [only]:
            yield name, _grid(path, workbook.get_sheet_by_name(name, load_merged_cells=False))


def _grid(path: Path, sheet: CalamineSheet) -> pd.DataFrame:
    last_row, last_column = sheet.end or (0, 0)
    check_shape(path, last_row + 1, last_column + 1)
    blank = [""] * sheet.width
    rows = sheet.iter_rows() if sheet.height else ()
    return rows_grid(path, ((line, row) for line, row in enumerate(rows, start=1) if row != blank))


def _open(path: Path) -> CalamineWorkbook:
    """Open a workbook, unless a stray cell would make one of its sheets exhaust the memory.

    An .xls file is not checked. It is no ZIP file, and its format has at most 17 million cells.
    """
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                with archive.open(member) as content:
                    for extent in _extents(member.filename, content):
                        _check_extent(path, extent, member.file_size)
    return CalamineWorkbook.from_path(path)


def _check_extent(path: Path, extent: _Extent, size: int) -> None:
    if extent.rows * extent.columns > max(_FREE_CELLS, size):
        raise TableError(
            f"{path} has a stray cell far from the rest (a sheet reaches row {extent.rows:,} and "
            f"column {extent.columns:,}): press Ctrl+End in the sheet to find it, and delete it."
        )
    check_shape(path, *extent)


def _extents(name: str, content: IO[bytes]) -> list[_Extent]:
    """Measure the sheets that one file inside a workbook holds."""
    if name == "content.xml":
        return _ods_extents(content)
    if re.search(r"(?i)worksheets/[^/]+\.xml$", name):
        return [_xlsx_extent(content)]
    if re.search(r"(?i)worksheets/sheet[^/]*\.bin$", name):
        return [_xlsb_extent(content)]
    return []


def _xlsx_extent(content: IO[bytes]) -> _Extent:
    """Find the last value of each row. The size that a sheet states is often missing or wrong."""
    last_row, letters, unfinished = 0, set(), b""
    while chunk := content.read(_CHUNK_BYTES):
        *rows, unfinished = (unfinished[-_CHUNK_BYTES:] + chunk).split(b"row>")
        for row in rows:
            value = row.rfind(b"v>")
            value = max(value, row.rfind(b"is>", max(value, 0)))
            if value >= 0 and (cell := _REFERENCE.match(row, row.rfind(b" r=", 0, value))):
                letters.add(cell[1])
                last_row = max(last_row, int(cell[2]))
    return _Extent(last_row, max(map(_column_number, letters), default=0))


def _column_number(letters: bytes) -> int:
    """Convert a column's letters to its number: A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1]))


def _xlsb_extent(content: IO[bytes]) -> _Extent:
    """Read the size that a binary sheet states in its record BrtWsDim (type 148, 16 bytes)."""
    _, found, record = content.read(1024).partition(b"\x94\x01\x10")
    if not found or len(record) < 16:
        return _Extent(0, 0)
    _, last_row, _, last_column = struct.unpack_from("<4I", record)
    return _Extent(last_row + 1, last_column + 1)


def _ods_extents(content: IO[bytes]) -> list[_Extent]:
    """Count rows and columns, of which OpenDocument writes a run as one element with a count."""
    extents: list[_Extent] = []
    row = column = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column
        if tag == "table:table":
            extents.append(_Extent(0, 0))
            row = 0
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes and extents:
                extents[-1] = _Extent(row, max(column, extents[-1].columns))

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    try:
        parser.ParseFile(content)
    except (expat.ExpatError, ValueError) as error:
        raise zipfile.BadZipFile(str(error)) from error
    return extents
