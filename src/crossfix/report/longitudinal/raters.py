"""Read the raters' scores, and give each photo of the reference its year and lifeline."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from crossfix.evaluation.agreement import check_overlap
from crossfix.evaluation.scores import read_raters
from crossfix.reasoning.indicators import load_indicators
from crossfix.report.longitudinal.results import archive_labels, photo_labels
from crossfix.report.longitudinal.study import SYNTHETIC, Ratings, labelled, yearly


def read_ratings(paths: Sequence[Path], archive: pd.DataFrame, indicators: Path | None) -> Ratings:
    """A label comes from the first file that has it, or else from the archive's record."""
    asked = load_indicators(indicators)
    raters = read_raters(paths, asked)
    check_overlap(raters)
    known = archive_labels(archive)
    for path, rater in reversed(list(zip(paths, raters, strict=True))):
        photos = rater.photos()
        own = photo_labels(photos, path, known).set_axis(photos["id"])
        known = pd.concat([own, known[~known.index.isin(own.index)]])
    known = known.loc[raters[0].scored]
    labels = {"year": yearly(known["year"]), "lifeline": labelled(known["lifeline"], "lifeline")}
    synthetic = any(rater.rows["id"].str.startswith(SYNTHETIC).any() for rater in raters)
    return Ratings(raters, asked, pd.DataFrame(labels), synthetic)
