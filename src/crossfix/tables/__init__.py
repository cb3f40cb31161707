"""Read and write tables in every format that crossfix accepts."""

from crossfix.tables.cells import numbers, resolve
from crossfix.tables.coordinates import positions
from crossfix.tables.read import read_table, sheet_names
from crossfix.tables.write import write_table

__all__ = [
    "numbers",
    "positions",
    "read_table",
    "resolve",
    "sheet_names",
    "write_table",
]
