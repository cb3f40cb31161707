"""Evaluate a gallery on a table of photos whose positions are known."""

from pathlib import Path
from typing import Any

import pandas as pd

from crossfix.errors import ImageError, TableError
from crossfix.evaluation.scoring import Evaluation, cutoffs, outcome
from crossfix.geo import Position
from crossfix.locate.locator import Locator
from crossfix.locate.photo import Photo
from crossfix.sources.local import located_rows
from crossfix.tables import read_table, resolve
from crossfix.work import each, log


def evaluate_photos(locator: Locator, table: Path, radius: float, places: int) -> Evaluation:
    rows = located_rows(read_table(table, required=["image", "lat", "lon"]), table)
    top = max(cutoffs(places).values())
    everywhere = locator.rows_near(None, 0)

    def score(row: dict[Any, Any]) -> list[dict[str, Any]]:
        try:
            result = locator.locate(Photo.read(resolve(table, row["image"])), everywhere, top)
        except ImageError as error:
            log.warning("Skipped: %s", error)
            return []
        truth = Position(lat=row["lat"], lon=row["lon"])
        return [row | {"system": "street"} | outcome(result.candidates, truth, radius)]

    scored = [row for found in each(score, rows.to_dict("records"), "Locating") for row in found]
    if not scored:
        raise TableError(f"{table} has no readable photo with a position: check its paths.")
    return Evaluation(pd.DataFrame(scored), places)
