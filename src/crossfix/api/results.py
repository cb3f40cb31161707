"""The results of a batch of photos, and the files they can be saved as."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from crossfix.files import TABLE_FORMATS, check_format
from crossfix.gallery.imagery import open_copy
from crossfix.gallery.store import Reference
from crossfix.geo import from_xyz
from crossfix.locate.locator import Locator
from crossfix.locate.results import Result

if TYPE_CHECKING:
    import pandas as pd

    from crossfix.reasoning.judge import Judge

FORMATS = (".html", *TABLE_FORMATS)


@dataclass(frozen=True)
class Results:
    """A `Result` for each readable photo, in order, and the reason for each that was skipped."""

    results: Sequence[Result]
    skipped: Sequence[str]
    _locator: Locator = field(repr=False)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, at: int) -> Result:
        return self.results[at]

    def judged(self, judge: "Judge") -> "Results":
        """With opinions on the first candidates of photos under review. No rank changes."""
        from crossfix.api.judging import with_opinions

        return replace(self, results=with_opinions(self.results, self._locator.store, judge))

    def rows(self) -> list[dict[str, Any]]:
        return [row for result in self for row in result.rows()]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows())

    def save(self, path: str | Path, *, note: str = "") -> None:
        """Write the format that the extension names. `note` is a banner for the HTML page."""
        check_format(path := Path(path), FORMATS)
        if path.suffix.lower() != ".html":
            from crossfix.tables import write_table

            return write_table(self.to_frame(), path)
        from crossfix.report.result_page import write_result_page

        return write_result_page(
            self.results,
            path,
            coverage=np.column_stack(from_xyz(self._locator.xyz)),
            reference_image=lambda candidate: self._image(candidate.reference, candidate.yaw),
            aerial_image=lambda candidate: self._image(candidate.aerial),
            note=note,
            skipped=self.skipped,
        )

    def _image(self, reference: Reference | None, yaw: float | None = None) -> Image.Image:
        assert reference, "the page asks only for pictures that a candidate has"
        return open_copy(self._locator.store, reference.key, yaw)
