"""The results of a batch of photos, and the files they can be saved as."""

from __future__ import annotations  # inspect.signature would fail on the TYPE_CHECKING imports

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from crossfix.files import GIS_FORMATS, TABLE_FORMATS, check_format
from crossfix.gallery.imagery import open_copy
from crossfix.gallery.index import GalleryIndex
from crossfix.gallery.store import Reference
from crossfix.geo import from_xyz
from crossfix.locate.results import FROM_AIR, Candidate, Result, Verdict

if TYPE_CHECKING:
    import pandas as pd

    from crossfix.locate.footprints import AerialView
    from crossfix.osm.gazetteer import Gazetteer
    from crossfix.reasoning.judge import Judge

FORMATS = (".html", *TABLE_FORMATS)


@dataclass(frozen=True)
class Results:
    """A `Result` for each readable photo, in order, and the reason for each that was skipped."""

    results: Sequence[Result]
    skipped: Sequence[str]
    _index: GalleryIndex = field(repr=False)
    _all_candidates_in_gis: bool = field(default=False, repr=False)
    _gazetteer: Gazetteer | None = field(default=None, repr=False)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, at: int) -> Result:
        return self.results[at]

    def judged(self, judge: Judge) -> Results:
        """Add a judge's opinion to the first candidates of photos under review. No rank changes."""
        from crossfix.api.judging import with_opinions

        return replace(self, results=with_opinions(self.results, self._index.store, judge))

    def rows(self) -> list[dict[str, Any]]:
        """Give one row of plain values for each candidate of each photo."""
        return [row for result in self for row in result.rows()]

    def to_frame(self) -> pd.DataFrame:
        """Give the same rows as a pandas table."""
        return _table(self.rows())

    def save(self, path: str | Path, *, note: str = "", footprints: bool = False) -> None:
        """Write the results in the format that the extension names.

        A GIS format gets one feature for each photo, without a point if it was not found, unless
        `top` was given to `locate_all`.

        Args:
            path: A name that ends in .html, .csv, .json, .parquet, .geojson, .gpkg or .kml.
            note: A banner for the HTML page.
            footprints: In a GIS format, give each photo from the air its footprint as a polygon, in
                place of a point. Other photos then have no geometry.

        Raises:
            OutputError: The format is unknown, or the file cannot be written.
        """
        check_format(path := Path(path), GIS_FORMATS if footprints else FORMATS)
        if path.suffix.lower() != ".html":
            from crossfix.tables import write_table

            is_one_each = path.suffix.lower() in GIS_FORMATS and not self._all_candidates_in_gis
            rows = [_feature(result) for result in self] if is_one_each else self.rows()
            return write_table(_table(rows), path, polygons="footprint" if footprints else None)
        from crossfix.report.result_page import write_result_page

        return write_result_page(
            self.results,
            path,
            coverage=np.column_stack(from_xyz(self._index.xyz)),
            reference_image=lambda candidate: self._image(candidate.reference, candidate.yaw),
            aerial_image=lambda candidate: self._image(candidate.aerial),
            aerial_views=self._aerial_views,
            gazetteer=self._gazetteer,
            note=note,
            skipped=self.skipped,
        )

    def _aerial_views(self, candidate: Candidate) -> list[AerialView]:
        from crossfix.locate.footprints import aerial_views

        return aerial_views(self._index.ground, candidate)

    def _image(self, reference: Reference | None, yaw: float | None = None) -> Image.Image:
        assert reference, "the page asks only for pictures that a candidate has"
        return open_copy(self._index.store, reference.key, yaw)


def _feature(result: Result) -> dict[str, Any]:
    """Give the first candidate's row, without anything that locates it if it is no match."""
    row = result.rows()[0]
    if result.verdict == Verdict.NO_MATCH:
        row |= dict.fromkeys(["lat", "lon", "heading", "radius_m"])
        row |= dict.fromkeys(
            ["usng", "reference", "credit", "licence", "basis", "place", "words"], ""
        )
        row = {name: cell for name, cell in row.items() if name not in FROM_AIR}
    return row


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows).astype({"lat": float, "lon": float, "radius_m": float})
