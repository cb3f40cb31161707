"""What a judge is asked about: the paper's 30 indicators, or a user's own."""

from dataclasses import dataclass
from pathlib import Path

from crossfix.errors import TableError
from crossfix.tables import read_table

BUILT_IN = Path(__file__).with_name("indicators.csv")

_COLUMNS = ["number", "name", "cue", "dimension", "question"]


@dataclass(frozen=True)
class Indicator:
    number: int
    name: str
    cue: str
    dimension: str
    question: str  # "yes" means that the pictures agree


def load_indicators(path: Path | None = None) -> tuple[Indicator, ...]:
    """The indicators in order of number.

    A file extends the built-in ones if all its numbers are new, and otherwise replaces them.
    """
    built_in = _read(BUILT_IN)
    own = _read(path) if path else {}
    chosen = own if own.keys() & built_in.keys() else built_in | own
    return tuple(chosen[number] for number in sorted(chosen))


def _read(path: Path) -> dict[int, Indicator]:
    found: dict[int, Indicator] = {}
    for line, row in read_table(path, required=_COLUMNS)[_COLUMNS].iterrows():
        digits, *words = (" ".join(cell.split()) for cell in row)
        digits = digits.removesuffix(".0")
        number = int(digits) if digits.isdecimal() and len(digits) < 7 else 0
        if not number or number in found:
            raise TableError(
                f"{path}, line {line}, has the number {digits!r}: give each indicator a whole "
                "number of its own, from 1."
            )
        if not all(words):
            raise TableError(f"{path}, line {line}, has an empty cell: fill in every column.")
        found[number] = Indicator(number, *words)
    if not found:
        raise TableError(f"{path} lists no indicator: add a row for each.")
    return found
