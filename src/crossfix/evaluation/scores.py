"""The one reader of indicator scores, whether a judge or a person gave them."""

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
DECISIONS = ("no_match", "match")  # held as 0 and 1

_NOTHING = ["", "na", "nan", "n/a", "#n/a", "null", "none", "-"]
_DECIDED = {
    fema.spelling(word): float(value)
    for value, words in enumerate(["no_match no n false 0", "match yes y true 1"])
    for word in words.split()
}


@dataclass(frozen=True)
class Scores:
    """One rater's answers."""

    name: str
    rows: pd.DataFrame  # the file as text, by line, with each indicator's number in plain digits
    grid: pd.DataFrame  # photos by id, against the indicators' numbers as text and `DECISION`

    @property
    def scored(self) -> pd.Index:
        """The photos with any answer."""
        return self.grid.index[self.grid.notna().any(axis=1)]

    @property
    def failed(self) -> int:
        return len(self.grid) - len(self.scored)

    def answers(self) -> "pd.Series[float]":
        """The grid as one column, by id and indicator."""
        keys = pd.MultiIndex.from_product([self.grid.index, self.grid.columns])
        return pd.Series(self.grid.to_numpy().ravel(), index=keys)

    def photos(self) -> pd.DataFrame:
        """A row for each photo, under its first line, with the first filled cell of each column."""
        first = self.rows.drop_duplicates("id")["id"]
        cells = self.rows.mask(self.rows.eq("")).groupby(self.rows["id"].rename(None)).first()
        return cells.reindex(first).fillna("").set_axis(first.index)


def read_raters(paths: Sequence[Path], indicators: Sequence[Indicator]) -> list[Scores]:
    """Each rater is named after its file, with the folder or a number where names would repeat."""
    stems = Counter(path.stem for path in paths)
    names = [
        p.stem if stems[p.stem] == 1 else Path(p.parent.name, p.name).as_posix() for p in paths
    ]
    names = [name if names.count(name) == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)]
    raters = [read_scores(path, indicators, name) for path, name in zip(paths, names, strict=True)]
    for path, rater in zip(paths, raters, strict=True):
        if rater.scored.empty:
            raise TableError(f"{path} has no scores, only failed or empty rows: fill it in first.")
    return raters


def read_scores(path: Path, indicators: Sequence[Indicator], name: str | None = None) -> Scores:
    """An empty score is no answer, and nor is a row whose status is "failed"."""
    rows = read_table(path, required=["id", "indicator", "score"])
    refuse(rows["id"], rows["id"].eq(""), path, "name the photo on every row")
    rows = rows.assign(indicator=_numbered(rows["indicator"], indicators, path))
    answered = rows[rows["status"].str.lower().ne("failed")] if "status" in rows else rows

    given = _once(answered, score_values(answered["score"], path), ["id", "indicator"], path)
    grid = given.pivot(index="id", columns="indicator", values="value")
    grid = grid.reindex(rows["id"].unique(), columns=[str(one.number) for one in indicators])
    grid[DECISION] = float("nan")
    if DECISION in rows:
        decided = _once(answered, decision_values(answered[DECISION], path), ["id"], path)
        grid[DECISION] = decided.set_index("id")["value"].reindex(grid.index)
    return Scores(name or path.stem, rows, grid.rename_axis(index="id", columns="indicator"))


def score_values(cells: "pd.Series[str]", path: Path) -> "pd.Series[float]":
    values = numbers(cells)
    wrong = ~values.isin([0, 1, 2]) & ~is_nothing(cells)
    refuse(cells, wrong, path, "write 0, 1, 2 or nothing")
    return values


def decision_values(cells: "pd.Series[str]", path: Path) -> "pd.Series[float]":
    words = {cell: _DECIDED.get(fema.spelling(cell)) for cell in cells.unique()}
    values = cells.map(words).astype(float).fillna(numbers(cells))
    wrong = ~values.isin([0, 1]) & ~is_nothing(cells)
    refuse(cells, wrong, path, "write match, no_match or nothing")
    return values


def is_nothing(cells: "pd.Series[str]") -> "pd.Series[bool]":
    return cells.str.lower().isin(_NOTHING)


def refuse(cells: "pd.Series[str]", wrong: "pd.Series[bool]", path: Path, remedy: str) -> None:
    """Stop at the first wrong cell, naming its line."""
    if wrong.any():
        cell = cells[wrong].iloc[0]
        raise TableError(
            f"{path}, line {wrong.idxmax()}, has {repr(cell[:60]) if cell else 'nothing'} for "
            f"{cells.name}: {remedy}."
        )


def _numbered(
    cells: "pd.Series[str]", indicators: Sequence[Indicator], path: Path
) -> "pd.Series[str]":
    """An indicator may be given by its number or by its name."""
    by_number = numbers(cells).map({float(one.number): str(one.number) for one in indicators})
    by_name = cells.str.lower().map({one.name.lower(): str(one.number) for one in indicators})
    found = by_number.astype("str").fillna(by_name.astype("str"))
    remedy = f"write the number of one of the {len(indicators)} indicators, or give --indicators"
    refuse(cells, found.isna(), path, remedy)
    return found


def _once(
    rows: pd.DataFrame, values: "pd.Series[float]", keys: list[str], path: Path
) -> pd.DataFrame:
    """The filled values beside their keys. A repeat is harmless only if it says the same."""
    given = rows[keys].assign(value=values).dropna().drop_duplicates()
    if (again := given.duplicated(keys)).any():
        clash = given[again].iloc[0][keys]
        earlier = given[keys].eq(clash).all(axis=1).idxmax()
        what = f"score for indicator {clash['indicator']}" if "indicator" in keys else DECISION
        raise TableError(
            f"{path}, line {again.idxmax()}, gives {clash['id']!r} another {what} than line "
            f"{earlier}: keep one of them."
        )
    return given
