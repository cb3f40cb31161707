"""A blind expert review of a judge's scores: its sample, its folder and the experts' sheets.

The folder holds the organiser's files, and under experts/ a folder to send to each expert. Experts
know a photo only as an item, a code such as P001-3fa2 that says nothing about it.
"""

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crossfix import fema
from crossfix.errors import ReviewError
from crossfix.evaluation.scores import Scores, grid_columns, read_scores, refuse_cells
from crossfix.reasoning.indicators import Indicator, load_indicators
from crossfix.tables import read_table
from crossfix.tables.headers import snake_case

SAMPLE_FILE = "sample.csv"
MODEL_FILE = "model.csv"
INDICATORS_FILE = "indicators.csv"
DISAGREEMENTS_FILE = "disagreements.csv"
EXPERTS_FOLDER = "experts"
SCORES_FOLDER = "scores"
CONTENTS = (
    SAMPLE_FILE,
    MODEL_FILE,
    INDICATORS_FILE,
    DISAGREEMENTS_FILE,
    EXPERTS_FOLDER,
    SCORES_FOLDER,
)

NO_SEVERITY = "Not given"

_SHEET_FORMATS = ".csv", ".tsv", ".xlsx", ".xls", ".ods"
_RESERVED_NAMES = "model", "resolved", "unresolved"  # These are sources of merged scores too.


def photo_severities(ids: pd.Index, *tables: pd.DataFrame) -> pd.Series[str]:
    """Return each photo's damage severity, from the first table that gives it."""
    severities = pd.Series("", index=ids, dtype="str")
    for table in tables:
        for column in table.columns.intersection(["severity", "damage"]):
            cells = table.set_index("id")[column].reindex(ids).fillna("")
            severities = severities.where(severities.ne(""), cells)
    return severities.map(lambda cell: fema.damage(cell) or cell.capitalize() or NO_SEVERITY)


def draw_sample(severities: pd.Series[str], percent: float, seed: int) -> pd.DataFrame:
    """Draw a sample stratified by severity, as `item`, `id` and `severity` in random order.

    The size is rounded up. Each severity gets one photo first, and the rest are shared out in
    proportion by Sainte-Laguë's method.
    """
    rng = np.random.default_rng(seed)
    photos = severities.sort_index().rename_axis("id").rename("severity").reset_index()
    photos = photos.sample(frac=1, random_state=rng)
    strata = photos.groupby("severity")["id"]
    position, stratum_size = strata.cumcount(), strata.transform("size")
    priority = ((position + 0.5) / stratum_size).where(position > 0, -stratum_size)
    size = max(1, math.ceil(round(len(photos) * percent / 100, 6)))
    sample = photos.loc[priority.sort_values(kind="stable").index[:size]]
    sample = sample.sample(frac=1, random_state=rng)
    # The suffix ties a sheet to this sample, so that another review's sheet cannot pass for it.
    suffix = hashlib.sha256("\n".join(sample["id"]).encode()).hexdigest()[:4]
    items = [f"P{number:03}-{suffix}" for number in range(1, len(sample) + 1)]
    return sample.assign(item=items)[["item", "id", "severity"]].reset_index(drop=True)


def check_expert_names(experts: Sequence[str]) -> None:
    """Raise `ReviewError` unless each name can serve as a folder, a column and a score's source."""
    if not experts:
        raise ReviewError("A review needs experts: name at least one.")
    taken = set(_RESERVED_NAMES)
    for name in experts:
        if not re.fullmatch(r"\w([\w .'-]{0,38}\w)?", name) or snake_case(name) in taken:
            raise ReviewError(
                f"{name!r} cannot name an expert: give each a short name of their own, in letters "
                f"and digits, other than {', '.join(_RESERVED_NAMES)}."
            )
        taken.add(snake_case(name))


def blank_sheet(expert: str, items: Sequence[str], indicators: Sequence[Indicator]) -> pd.DataFrame:
    """Make the table that an expert can fill in with a spreadsheet."""
    return pd.DataFrame(
        {
            "expert": expert,
            "id": item,
            "indicator": indicator.number,
            "name": indicator.name,
            "question": indicator.question,
            "score": "",
            "decision": "",
            "note": "",
        }
        for item in items
        for indicator in indicators
    )


@dataclass(frozen=True)
class Review:
    """The contents of a review's folder.

    Attributes:
        ids: The true id of each sampled photo, indexed by its item.
        indicators: The indicators that were scored.
        model: The judge's scores of all photos, sampled or not.
        experts: Each expert's scores, with a row for every sampled photo under its true id.
    """

    ids: pd.Series[str]
    indicators: Sequence[Indicator]
    model: Scores
    experts: Sequence[Scores]

    @classmethod
    def open(cls, folder: Path) -> Review:
        """Read the folder, and raise `ReviewError` if no expert has answered anything yet."""
        if not (folder / SAMPLE_FILE).is_file() or not (folder / EXPERTS_FOLDER).is_dir():
            raise ReviewError(f"{folder} is no review: give the folder that 'review sample' made.")
        ids = read_table(folder / SAMPLE_FILE, required=["item", "id"]).set_index("item")["id"]
        indicators = load_indicators(folder / INDICATORS_FILE)
        experts = [
            _read_expert(path, ids, indicators)
            for path in _visible_entries(folder / EXPERTS_FOLDER)
            if path.is_dir()
        ]
        if all(expert.scored.empty for expert in experts):
            raise ReviewError(
                f"No sheet is filled in yet: put each expert's saved file in that expert's folder "
                f"under {folder / EXPERTS_FOLDER}."
            )
        return cls(ids, indicators, read_scores(folder / MODEL_FILE, indicators), experts)

    def expert_answers(self) -> pd.DataFrame:
        """Return a column for each expert, and a row for each sampled photo and question."""
        return pd.DataFrame({expert.name: expert.answers() for expert in self.experts})


def _visible_entries(folder: Path) -> list[Path]:
    """List a folder without hidden files and the lock files that spreadsheets leave."""
    return [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$"))]


def _read_expert(folder: Path, ids: pd.Series[str], indicators: Sequence[Indicator]) -> Scores:
    """Combine every sheet in an expert's folder, so the blank one and partial saves may stay."""
    grid = pd.DataFrame(index=ids.index, columns=grid_columns(indicators), dtype=float)
    sheet_notes = [pd.DataFrame(columns=["id", "note"], dtype="str")]
    for path in _visible_entries(folder):
        if path.suffix.lower() not in _SHEET_FORMATS:
            continue
        sheet = read_scores(path, indicators)
        _check_sheet_belongs(sheet, path, ids.index)
        answers = sheet.grid.reindex(ids.index)
        contradicts = (answers - grid).abs().gt(0).any(axis=1)
        if contradicts.any():
            raise ReviewError(
                f"{path} answers {contradicts.idxmax()} differently from another sheet in its "
                "folder: keep only the latest one there."
            )
        grid = grid.fillna(answers)
        sheet_notes.append(sheet.rows.reindex(columns=["id", "note"], fill_value=""))
    notes = pd.concat(sheet_notes, ignore_index=True).drop_duplicates()
    grid = grid.set_axis(pd.Index(ids, name="id")).rename_axis(columns="indicator")
    return Scores(folder.name, notes.assign(id=notes["id"].map(ids)), grid)


def _check_sheet_belongs(sheet: Scores, path: Path, items: pd.Index) -> None:
    """Refuse a sheet of another review, or one that lies in another expert's folder."""
    cells = sheet.rows["id"]
    refuse_cells(cells, ~cells.isin(items), path, "use a sheet of this review, with its own ids")
    if "expert" in sheet.rows:
        names = sheet.rows["expert"]
        is_other_expert = ~names.str.lower().isin([path.parent.name.lower(), ""])
        refuse_cells(names, is_other_expert, path, "move it to that expert's folder")
