"""Where every row of an import went."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Funnel:
    """`read` is `refused` + `repeated` + `written`, and `written` is `duplicates` + `usable` +
    `rejected` + `pending`. The last four counts overlap those."""

    output: Path
    refused_list: Path  # holds the refused and the repeated rows
    read: int
    refused: int  # no record with a position
    repeated: int  # in a later source too
    written: int
    duplicates: int
    rejected: int
    pending: int
    usable: int  # approved, and no duplicate
    swapped: int
    shifted: int
    snapped: int
    outside: int  # of every region
