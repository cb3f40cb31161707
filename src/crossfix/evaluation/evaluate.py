"""Evaluate a gallery on a table of photos, or a model on the test split of triplets."""

from pathlib import Path

from crossfix.choices import Runtime, SplitBy
from crossfix.encoders.model import Model
from crossfix.errors import TableError
from crossfix.evaluation.scoring import Evaluation, cutoffs
from crossfix.evaluation.splits import split
from crossfix.evaluation.systems import (
    SearchedPhotos,
    count_places,
    score_candidates,
    score_own_places,
    searching,
)
from crossfix.locate.pipeline import Locator
from crossfix.sources.labelled import Labelled, digest
from crossfix.sources.local import picture_rows, row_pictures
from crossfix.sources.triplets import read_triplets
from crossfix.work import log


def on_photos(locator: Locator, table: Path, radius: float, *, thorough: bool) -> Evaluation:
    rows = picture_rows(table)
    top = max(cutoffs(count_places(locator)).values())
    searched = SearchedPhotos.run(locator, row_pictures(rows, table), thorough=thorough, top=top)
    return score_candidates(searched, rows, radius)


def on_triplets(path: Path, model: Model, by: SplitBy | None, runtime: Runtime) -> Evaluation:
    """Score a model on the test split, which without `by` is the one from its training."""
    triplets = split(
        read_triplets(path), by or SplitBy(model.provenance.get("split_by", "distance"))
    )
    test = triplets[triplets["split"] == "test"]
    if test.empty:
        raise TableError(f"{path} has no test rows: write 'test' in the split column of some.")
    labelled = Labelled.from_triplets(test)
    seen = set(model.provenance.get("photos_seen", []))
    if leaked := sum(digest(photo) in seen for photo in labelled.photos):
        log.warning("The model was trained on %d of these %d test photos.", leaked, len(test))
    with searching(model, labelled, runtime) as searched:
        return score_own_places(searched, test, labelled.radius)
