"""Read a table of indicator scores, whether a judge or a person gave them."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crossfix import fema
from crossfix.errors import TableError
from crossfix.reasoning.indicators import Indicator
from crossfix.tables import numbers, read_table

DECISION = "decision"
DECISIONS = ("no_match", "match")  # A grid holds these as 0 and 1.

_BLANKS = ["", "na", "nan", "n/a", "#n/a", "null", "none", "-"]
_DECISION_WORDS = {
    **dict.fromkeys(map(fema.spelling, ["no_match", "no", "n", "false", "0"]), 0.0),
    **dict.fromkeys(map(fema.spelling, ["match", "yes", "y", "true", "1"]), 1.0),
}


@dataclass(frozen=True)
class Scores:
    """The answers of one rater.

    Attributes:
        name: The rater's name.
        rows: The file's cells as text, indexed by line, with each indicator given by its number.
        grid: A row for each photo id. There is a column for each indicator, named by its number
            as text, and one for `DECISION`. A missing answer is NaN.
    """

    name: str
    rows: pd.DataFrame
    grid: pd.DataFrame

    @property
    def scored(self) -> pd.Index:
        """The ids of the photos that have any answer."""
        return self.grid.index[self.grid.notna().any(axis=1)]

    @property
    def unscored(self) -> pd.Index:
        """The ids of the photos that are listed but failed or were left empty."""
        return self.grid.index.difference(self.scored)

    def answers(self) -> pd.Series[float]:
        """Return the grid as one column, indexed by id and indicator."""
        keys = pd.MultiIndex.from_product([self.grid.index, self.grid.columns])
        return pd.Series(self.grid.to_numpy().ravel(), index=keys)

    def photos(self) -> pd.DataFrame:
        """Return a row for each photo, with the first filled cell of each column.

        The index is the line on which the photo first appears.
        """
        ids = self.rows.drop_duplicates("id")["id"]
        cells = self.rows.mask(self.rows.eq("")).groupby(self.rows["id"].rename(None)).first()
        return cells.reindex(ids).fillna("").set_axis(ids.index)


def read_raters(paths: Sequence[Path], indicators: Sequence[Indicator]) -> list[Scores]:
    """Read a file of scores for each rater, and refuse a file that has none."""
    raters = []
    for path, name in zip(paths, _rater_names(paths), strict=True):
        rater = read_scores(path, indicators, name)
        if rater.scored.empty:
            raise TableError(f"{path} has no scores, only failed or empty rows: fill it in first.")
        raters.append(rater)
    return raters


def read_scores(path: Path, indicators: Sequence[Indicator], name: str | None = None) -> Scores:
    """Read one rater's file. An empty score, or a row whose status is "failed", is no answer."""
    rows = read_table(path, required=["id", "indicator", "score"])
    refuse_cells(rows["id"], rows["id"].eq(""), path, "name the photo on every row")
    rows = rows.assign(indicator=_indicator_numbers(rows["indicator"], indicators, path))
    answered = rows[keywords(rows["status"]).ne("failed")] if "status" in rows else rows

    scores = parse_scores(answered["score"], path)
    grid = _unique_answers(answered[["id", "indicator"]], scores, path).pivot(
        index="id", columns="indicator", values="value"
    )
    grid = grid.reindex(rows["id"].unique(), columns=grid_columns(indicators))
    if DECISION in rows:
        decisions = parse_decisions(answered[DECISION], path)
        by_photo = _unique_answers(answered[["id"]], decisions, path).set_index("id")["value"]
        grid[DECISION] = by_photo.reindex(grid.index)
    return Scores(name or path.stem, rows, grid.rename_axis(index="id", columns="indicator"))


def grid_columns(indicators: Sequence[Indicator]) -> list[str]:
    """Return the columns of `Scores.grid` for these indicators."""
    return [*(str(indicator.number) for indicator in indicators), DECISION]


def parse_scores(cells: pd.Series[str], path: Path) -> pd.Series[float]:
    """Read cells as 0, 1, 2 or NaN, and refuse anything else."""
    values = numbers(cells)
    invalid = ~values.isin([0, 1, 2]) & ~is_blank(cells)
    refuse_cells(cells, invalid, path, "write 0, 1, 2 or nothing")
    return values


def parse_decisions(cells: pd.Series[str], path: Path) -> pd.Series[float]:
    """Read cells as 1 for a match, 0 for no match or NaN, and refuse anything else."""
    words = {cell: _DECISION_WORDS.get(fema.spelling(cell)) for cell in cells.unique()}
    values = cells.map(words).astype(float).fillna(numbers(cells))
    invalid = ~values.isin([0, 1]) & ~is_blank(cells)
    refuse_cells(cells, invalid, path, "write match, no_match or nothing")
    return values


def keyword(text: str) -> str:
    """Spell a name one way, whatever its case, letter width, accents' form or final full stop."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split()).rstrip(".")


def keywords(cells: pd.Series[str]) -> pd.Series[str]:
    """Apply `keyword` to every cell."""
    return cells.map({cell: keyword(cell) for cell in cells.unique()}).astype("str")


def is_blank(cells: pd.Series[str]) -> pd.Series[bool]:
    """Find the cells that are empty, or hold a word such as "NA" that means the same."""
    return cells.str.lower().isin(_BLANKS)


def refuse_cells(cells: pd.Series[str], invalid: pd.Series[bool], path: Path, remedy: str) -> None:
    """Raise `TableError` for the first invalid cell, if there is one, and name its line."""
    if invalid.any():
        cell = cells[invalid].iloc[0]
        raise TableError(
            f"{path}, line {invalid.idxmax()}, has {repr(cell[:60]) if cell else 'nothing'} for "
            f"{cells.name}: {remedy}."
        )


def _rater_names(paths: Sequence[Path]) -> list[str]:
    """Name each rater after its file. Add the folder, and then a number, where names repeat."""
    stems = Counter(path.stem for path in paths)
    names = [
        path.stem if stems[path.stem] == 1 else Path(path.parent.name, path.name).as_posix()
        for path in paths
    ]
    return [
        name if names.count(name) == 1 else f"{name} ({number})"
        for number, name in enumerate(names, start=1)
    ]


def _indicator_numbers(
    cells: pd.Series[str], indicators: Sequence[Indicator], path: Path
) -> pd.Series[str]:
    """Turn cells that hold an indicator's number or name into its number, in plain digits."""
    by_number = {float(indicator.number): str(indicator.number) for indicator in indicators}
    by_name = {keyword(indicator.name): str(indicator.number) for indicator in indicators}
    digits = numbers(cells).map(by_number).astype("str")
    digits = digits.fillna(keywords(cells).map(by_name).astype("str"))
    remedy = f"write the number of one of the {len(indicators)} indicators, or give --indicators"
    refuse_cells(cells, digits.isna(), path, remedy)
    return digits


def _unique_answers(keys: pd.DataFrame, values: pd.Series[float], path: Path) -> pd.DataFrame:
    """Return the filled values beside their keys, once each. Refuse a repeat that differs."""
    answers = keys.assign(value=values).dropna().drop_duplicates()
    keys = answers.drop(columns="value")
    repeated = keys.duplicated()
    if repeated.any():
        key = keys[repeated].iloc[0]
        earlier_line = keys.eq(key).all(axis=1).idxmax()
        what = f"score for indicator {key['indicator']}" if "indicator" in key else DECISION
        raise TableError(
            f"{path}, line {repeated.idxmax()}, gives {key['id']!r} another {what} than line "
            f"{earlier_line}: keep one of them."
        )
    return answers
