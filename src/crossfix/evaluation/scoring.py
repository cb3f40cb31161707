"""Score located photos against their known positions."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crossfix.evaluation.intervals import Rate
from crossfix.files import together
from crossfix.locate.confidence import RIGHT_WITHIN
from crossfix.locate.results import Verdict
from crossfix.tables import write_table

_THRESHOLDS = [0.5, 0.7, 0.8, 0.9, 0.95, 0.99]


def cutoffs(places: int) -> dict[str, int]:
    return {"R@1": 1, "R@5": 5, "R@10": 10, "R@1%": max(1, round(places / 100))}


def photos_beside(summary: Path) -> Path:
    return summary.with_name(f"{summary.stem}.photos{summary.suffix}")


@dataclass(frozen=True)
class Evaluation:
    """Measured accuracy. `photos` has a row for each system and photo, with its own columns."""

    photos: pd.DataFrame
    places: int  # in the gallery, which sets the cutoff of R@1%

    def rates(self) -> dict[str, dict[str, Rate]]:
        """Give each system's recalls, its share of likely photos, and their precision."""
        return {
            str(system): _rates(rows, cutoffs(self.places))
            for system, rows in self.photos.groupby("system", sort=False)
        }

    def summary(self) -> pd.DataFrame:
        """Give a row for each system, in percent, with the ends of each 95% interval."""
        errors = self.photos.groupby("system")["error_m"]
        return pd.DataFrame(
            {"system": system}
            | {name: rate.percent for name, rate in rates.items()}
            | {"n": rates["R@1"].n, "median_error_m": errors.median()[system]}
            | {
                f"{name}_{end}": value
                for name, rate in rates.items()
                for end, value in zip(("low", "high"), rate.interval, strict=True)
            }
            for system, rates in self.rates().items()
        ).round(2)

    def coverage(self, system: str) -> dict[float, tuple[Rate, Rate]]:
        """Give the share of photos that reach each confidence, and how many of those are right."""
        rows = self.photos[self.photos["system"] == system]
        right = rows["error_m"] <= RIGHT_WITHIN
        reached = {least: rows["confidence"] >= least for least in _THRESHOLDS}
        return {least: (Rate.of(mask), Rate.of(right[mask])) for least, mask in reached.items()}

    def within_radius(self, system: str) -> Rate:
        """Of the posts that have a candidate, give the share with the truth in its `radius_m`."""
        rows = self.photos[self.photos["system"] == system].dropna(subset="error_m")
        return Rate.of(rows["error_m"] <= rows["radius_m"])

    def save(self, path: str | Path) -> Path:
        """Write the summary, and beside it the rows for each photo, whose path is returned."""
        per_photo = photos_beside(path := Path(path))
        with together(path):
            write_table(self.photos.astype({"rank": "Int64"}).assign(places=self.places), per_photo)
            write_table(self.summary(), path)
        return per_photo


def _rates(rows: pd.DataFrame, ranks: Mapping[str, int]) -> dict[str, Rate]:
    likely = rows["verdict"] == Verdict.LIKELY
    return {name: Rate.of(rows["rank"] <= rank) for name, rank in ranks.items()} | {
        "likely": Rate.of(likely),
        "likely_right": Rate.of(rows["error_m"][likely] <= RIGHT_WITHIN),
    }
