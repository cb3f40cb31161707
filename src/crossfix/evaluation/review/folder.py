"""A review's folder: the organiser's files, and under experts/ a folder to send to each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crossfix.errors import ReviewError
from crossfix.evaluation.scores import Scores, read_scores, refuse
from crossfix.reasoning.indicators import Indicator, load_indicators
from crossfix.tables import read_table
from crossfix.tables.headers import snake_case

SAMPLE, MODEL, INDICATORS = "sample.csv", "model.csv", "indicators.csv"
EXPERTS, SCORES, DISAGREEMENTS = "experts", "scores", "disagreements.csv"
OWN = SAMPLE, MODEL, INDICATORS, EXPERTS, SCORES, DISAGREEMENTS

_SHEETS = ".csv", ".tsv", ".xlsx", ".xls", ".ods"
_SOURCES = "model", "resolved", "unresolved"  # what a merged score's source says besides names


@dataclass(frozen=True)
class Review:
    ids: "pd.Series[str]"  # of the sampled photos, by the item that the experts know them as
    indicators: Sequence[Indicator]
    model: Scores
    experts: Sequence[Scores]  # each with every sampled photo, by its true id

    @classmethod
    def open(cls, folder: Path) -> "Review":
        if not (folder / SAMPLE).is_file() or not (folder / EXPERTS).is_dir():
            raise ReviewError(f"{folder} is no review: give the folder that 'review sample' made.")
        ids = read_table(folder / SAMPLE, required=["item", "id"]).set_index("item")["id"]
        indicators = load_indicators(folder / INDICATORS)
        homes = [home for home in _visible(folder / EXPERTS) if home.is_dir()]
        experts = [_expert(home, ids, indicators) for home in homes]
        if all(expert.scored.empty for expert in experts):
            raise ReviewError(
                f"No sheet is filled in yet: put each expert's saved file in that expert's folder "
                f"under {folder / EXPERTS}."
            )
        return cls(ids, indicators, read_scores(folder / MODEL, indicators), experts)


def check_names(experts: Sequence[str]) -> None:
    """A name becomes a folder, a column and a score's source."""
    taken = set(_SOURCES)
    for name in experts:
        if not re.fullmatch(r"\w([\w .'-]{0,38}\w)?", name) or snake_case(name) in taken:
            raise ReviewError(
                f"{name!r} cannot name an expert: give each a short name of their own, in letters "
                f"and digits, other than {', '.join(_SOURCES)}."
            )
        taken.add(snake_case(name))
    if not experts:
        raise ReviewError("A review needs experts: name at least one.")


def blank_sheet(expert: str, items: Sequence[str], indicators: Sequence[Indicator]) -> pd.DataFrame:
    return pd.DataFrame(
        {"expert": expert, "id": item, "indicator": one.number, "name": one.name}
        | {"question": one.question, "score": "", "decision": "", "note": ""}
        for item in items
        for one in indicators
    )


def _visible(folder: Path) -> list[Path]:
    """Without the lock files that spreadsheets leave."""
    return [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$"))]


def _expert(home: Path, ids: "pd.Series[str]", indicators: Sequence[Indicator]) -> Scores:
    """Every table in the folder counts, so the blank sheet and partial saves may stay there."""
    columns = [*(str(one.number) for one in indicators), "decision"]
    grid = pd.DataFrame(index=ids.index, columns=columns, dtype=float)
    rows = [pd.DataFrame(columns=["id", "note"], dtype="str")]
    for path in (path for path in _visible(home) if path.suffix.lower() in _SHEETS):
        sheet = read_scores(path, indicators)
        items = sheet.rows["id"]
        refuse(items, ~items.isin(ids.index), path, "use a sheet of this review, with its own ids")
        if "expert" in sheet.rows:
            names = sheet.rows["expert"]
            others = ~names.str.lower().isin([home.name.lower(), ""])
            refuse(names, others, path, "move it to that expert's folder")
        answers = sheet.grid.reindex(ids.index)
        if (changed := (answers - grid).abs().gt(0).any(axis=1)).any():
            raise ReviewError(
                f"{path} answers {changed.idxmax()} differently from another sheet in its folder: "
                "keep only the latest one there."
            )
        grid = grid.fillna(answers)
        rows.append(sheet.rows.reindex(columns=["id", "note"], fill_value=""))
    notes = pd.concat(rows, ignore_index=True).drop_duplicates()
    grid = grid.set_axis(pd.Index(ids, name="id")).rename_axis(columns="indicator")
    return Scores(home.name, notes.assign(id=notes["id"].map(ids)), grid)
