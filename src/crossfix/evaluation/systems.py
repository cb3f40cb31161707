"""Search for many photos, and score each branch alone, fused, and with Sinkhorn."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from crossfix.arrays import Floats
from crossfix.choices import Runtime
from crossfix.encoders.model import Model
from crossfix.errors import ImageError, TableError
from crossfix.evaluation.scoring import Evaluation, cutoffs
from crossfix.gallery.build import fill, writing
from crossfix.gallery.matching import Matches
from crossfix.geo import EARTH_RADIUS, metres, to_xyz
from crossfix.locate import batch
from crossfix.locate.candidates import chance_of
from crossfix.locate.confidence import verdict
from crossfix.locate.evidence import Evidence, Scores
from crossfix.locate.locator import Locator
from crossfix.locate.photo import Photo
from crossfix.locate.places import best_places
from crossfix.locate.sinkhorn import sinkhorn
from crossfix.sources.labelled import Labelled
from crossfix.sources.picture import Picture
from crossfix.work import each, log


@dataclass(frozen=True)
class Searched:
    """The readable ones of some photos against every row of a gallery."""

    locator: Locator
    numbers: list[int]  # of those photos, among all that were given
    truths: Floats
    street: Floats
    aerial: Floats
    matches: list[Mapping[int, Matches]]

    @classmethod
    def run(cls, locator: Locator, photos: Sequence[Picture]) -> "Searched":
        def search(photo: Picture) -> Scores | None:
            try:
                image = Photo.read(photo.read()).image
            except ImageError as error:
                log.warning("%s skipped: %s", photo.source, error)
                return None
            return locator.scores(locator.describe(image), locator.everywhere)

        batch.check_size(len(photos), locator)
        found = {at: one for at, one in enumerate(each(search, photos, "Locating")) if one}
        if not found:
            raise TableError("None of the photos can be read: check their paths.")
        positions = [photos[at].position for at in found]
        return cls(
            locator,
            list(found),
            to_xyz([one.lat for one in positions], [one.lon for one in positions]),
            np.stack([one.street for one in found.values()]),
            np.stack([one.aerial for one in found.values()]),
            [one.matches for one in found.values()],
        )

    def systems(self) -> Iterator[tuple[str, Floats]]:
        """The logits of each branch that the gallery has, and of both together."""
        fuse, missing = self.locator.fusion, np.broadcast_to(np.float32("nan"), self.street.shape)
        if self.locator.aerial:
            yield "aerial", fuse(missing, self.aerial)
        if self.locator.street:
            yield "street", fuse(self.street, missing)
        yield "fused", fuse(self.street, self.aerial)

    def evidence(self, system: str, logits: Floats, at: int) -> Evidence:
        matches = {} if system == "aerial" else self.matches[at]
        return Evidence(logits[at], self.locator.fusion.impostor, matches)


@contextmanager
def passing_locator(model: Model, labelled: Labelled, runtime: Runtime) -> Iterator[Locator]:
    """Of a gallery of the photos' own imagery, which is deleted afterwards."""
    with TemporaryDirectory() as folder, writing(Path(folder)) as store:
        fill(store, model, labelled.street, labelled.aerial, runtime, fewest=1)
        yield Locator(store, model, runtime)


@contextmanager
def searching(model: Model, labelled: Labelled, runtime: Runtime) -> Iterator[Searched]:
    with passing_locator(model, labelled, runtime) as locator:
        yield Searched.run(locator, labelled.photos)


def score_candidates(searched: Searched, columns: pd.DataFrame, radius: float) -> Evaluation:
    """As a user sees it: the rank of the first distinct place within `radius` of the truth."""
    locator = searched.locator
    places = max(len(set(locator.street.references)), len(locator.aerial))

    def rank(at: int, _: Floats, errors: list[float]) -> float:
        return next((rank for rank, error in enumerate(errors, 1) if error <= radius), np.nan)

    rows = _outcomes(searched, batch.batch_offsets, rank, max(cutoffs(places).values()))
    return Evaluation(_with_columns(rows, columns), places)


def score_own_places(searched: Searched, columns: pd.DataFrame, radius: float) -> Evaluation:
    """As the paper does: the rank of each photo's own place among all, and plain Sinkhorn."""
    centres, groups = np.unique(searched.locator.xyz, axis=0, return_inverse=True)

    def balance(locator: Locator, logits: Floats) -> Floats:
        temperature = locator.fusion.temperature
        return batch.offsets_by_group(logits, groups, lambda each: sinkhorn(each, temperature))

    def rank(at: int, logits: Floats, _: list[float]) -> float:
        is_own = metres(searched.locator.xyz, searched.truths[at]) <= radius
        own = logits[is_own].max(initial=-np.inf)
        # A tie counts against the photo, so that a model that says nothing scores nothing.
        return 1 + len(set(groups[~is_own & (logits >= own)])) if np.isfinite(own) else np.nan

    return Evaluation(_with_columns(_outcomes(searched, balance, rank, 1), columns), len(centres))


def _outcomes(
    searched: Searched,
    balance: Callable[[Locator, Floats], Floats],
    rank: Callable[[int, Floats, list[float]], float],
    top: int,
) -> Iterator[dict[str, Any]]:
    locator = searched.locator
    for system, logits in searched.systems():
        variants: dict[str, Floats | float] = {system: 0}
        if system == "fused":
            variants["fused+sinkhorn"] = balance(locator, logits)
        for name, offsets in variants.items():
            for at, truth in enumerate(searched.truths):
                evidence = searched.evidence(system, logits, at)
                places = best_places(evidence.logits + offsets, locator.xyz, top, locator.blend)
                errors = [_along_the_ground(metres(place.xyz, truth)) for place in places]
                chance = chance_of(locator, evidence, places[0])
                yield {
                    "number": searched.numbers[at],
                    "system": name,
                    "rank": rank(at, evidence.logits + offsets, errors),
                    "error_m": round(errors[0], 1),
                    "confidence": round(chance, 4),
                    "verdict": str(verdict(chance)),
                }


def _along_the_ground(chord: Floats) -> float:
    return float(2 * EARTH_RADIUS * np.arcsin(min(1.0, float(chord) / 2 / EARTH_RADIUS)))


def _with_columns(outcomes: Iterator[dict[str, Any]], columns: pd.DataFrame) -> pd.DataFrame:
    scored = pd.DataFrame(outcomes)
    given = columns.iloc[scored.pop("number")].drop(columns=list(scored), errors="ignore")
    return given.reset_index(drop=True).join(scored)
