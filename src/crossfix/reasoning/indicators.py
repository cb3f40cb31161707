"""The indicators that a judge scores: the paper's 30, or those of a user's file."""

from dataclasses import dataclass
from pathlib import Path

from crossfix.errors import TableError
from crossfix.fema import spelling
from crossfix.tables import numbers, read_table

BUILT_IN = Path(__file__).with_name("indicators.csv")
MAX_INDICATORS = 200  # in one file

_COLUMNS = ["number", "name", "cue", "dimension", "question"]


@dataclass(frozen=True)
class Indicator:
    """One feature on which a photo is compared with a place, such as the width of the road."""

    number: int
    name: str
    cue: str  # what it is about, such as "Road and transport"
    dimension: str  # how it is compared, such as "Appearance dimension"
    question: str  # worded so that "yes" means that the pictures agree


def load_indicators(path: str | Path | None = None) -> tuple[Indicator, ...]:
    """Return the indicators in order of number.

    A file extends the built-in indicators if all its numbers are new, and otherwise replaces them.
    """
    group_names: dict[str, str] = {}
    built_in = _read_indicators(BUILT_IN, group_names)
    custom = _read_indicators(Path(path), group_names) if path else {}
    indicators = custom if custom.keys() & built_in.keys() else built_in | custom
    return tuple(indicators[number] for number in sorted(indicators))


def _read_indicators(path: Path, group_names: dict[str, str]) -> dict[int, Indicator]:
    """Read a file of indicators, by number.

    `group_names` collects the first spelling of each cue and dimension. A later row that spells
    one differently is given that first spelling, so that it joins the same group.
    """

    def group_name(name: str) -> str:
        return group_names.setdefault(spelling(name).removesuffix("dimension"), name)

    table = read_table(path, required=_COLUMNS)[_COLUMNS]
    if len(table) > MAX_INDICATORS:
        raise TableError(f"{path} is over the limit of {MAX_INDICATORS} indicators: list fewer.")
    indicators: dict[int, Indicator] = {}
    for (line, row), value in zip(table.iterrows(), numbers(table["number"]), strict=True):
        digits, name, cue, dimension, question = (" ".join(cell.split()) for cell in row)
        if not (value.is_integer() and 0 < value < 10**6) or value in indicators:
            raise TableError(
                f"{path}, line {line}, has the number {digits!r}: give each indicator a whole "
                "number of its own, from 1."
            )
        if not all([name, cue, dimension, question]):
            raise TableError(f"{path}, line {line}, has an empty cell: fill in every column.")
        number = int(value)
        indicators[number] = Indicator(
            number, name, group_name(cue), group_name(dimension), question
        )
    if not indicators:
        raise TableError(f"{path} lists no indicator: add a row for each.")
    return indicators
