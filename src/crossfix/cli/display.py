"""Tables on standard output, and messages on standard error."""

import logging
import re
import sys
from collections.abc import Iterable, Sequence

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Messages(logging.Handler):
    """Looks standard error up each time, because a progress bar takes it over."""

    def emit(self, record: logging.LogRecord) -> None:
        print(plain(record.getMessage()), file=sys.stderr)


def plain(value: object) -> str:
    """Text that cannot steer the terminal, whatever a file or a cell was named."""
    return _CONTROL.sub(" ", "" if value is None else str(value))


def print_table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Aligned columns, never cut short, so that a position can be copied whole."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print(indent + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
