"""What a judge is asked about: the paper's 30 indicators, or a user's own."""

from dataclasses import dataclass
from pathlib import Path

from crossfix.errors import TableError
from crossfix.fema import spelling
from crossfix.tables import numbers, read_table

BUILT_IN = Path(__file__).with_name("indicators.csv")
MAX_INDICATORS = 200  # in a file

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
    groups: dict[str, str] = {}
    built_in = _read(BUILT_IN, groups)
    own = _read(path, groups) if path else {}
    chosen = own if own.keys() & built_in.keys() else built_in | own
    return tuple(chosen[number] for number in sorted(chosen))


def _read(path: Path, groups: dict[str, str]) -> dict[int, Indicator]:
    """`groups` gathers the first spelling of each cue and dimension, which later ones take."""

    def group(name: str) -> str:
        return groups.setdefault(spelling(name).removesuffix("dimension"), name)

    table = read_table(path, required=_COLUMNS)[_COLUMNS]
    if len(table) > MAX_INDICATORS:
        raise TableError(f"{path} is over the limit of {MAX_INDICATORS} indicators: list fewer.")
    found: dict[int, Indicator] = {}
    for (line, row), value in zip(table.iterrows(), numbers(table["number"]), strict=True):
        digits, name, cue, dimension, question = (" ".join(cell.split()) for cell in row)
        number = int(value) if value.is_integer() and 0 < value < 10**6 else 0
        if not number or number in found:
            raise TableError(
                f"{path}, line {line}, has the number {digits!r}: give each indicator a whole "
                "number of its own, from 1."
            )
        if not all([name, cue, dimension, question]):
            raise TableError(f"{path}, line {line}, has an empty cell: fill in every column.")
        found[number] = Indicator(number, name, group(cue), group(dimension), question)
    if not found:
        raise TableError(f"{path} lists no indicator: add a row for each.")
    return found
