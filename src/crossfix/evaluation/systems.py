"""Locate many photos, and score each branch alone, both fused, and with Sinkhorn."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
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
from crossfix.gallery.build import adopt_model, update, writing
from crossfix.geo import EARTH_RADIUS, metres, to_xyz
from crossfix.locate.confidence import verdict
from crossfix.locate.evidence import Evidence
from crossfix.locate.pipeline import Answer, Locator
from crossfix.locate.query import Media, Query
from crossfix.locate.recipes import indexers_for
from crossfix.locate.results import Candidate
from crossfix.locate.sinkhorn import batch_offsets, check_batch_size, offsets_by_group, sinkhorn
from crossfix.sources.labelled import Labelled
from crossfix.sources.picture import Picture
from crossfix.work import log, parallel_map

# The rank of the truth, from a photo's number, its logits, and the errors of its places in metres.
Ranking = Callable[[int, Floats, list[float]], float]


@dataclass(frozen=True)
class SearchedPhotos:
    """The evidence that the pipeline found for each readable photo of a table."""

    locator: Locator
    numbers: list[int]  # of the readable photos, among all that were given
    truths: Floats
    evidence: list[Evidence]
    candidates: list[Sequence[Candidate]]  # as `locate` gives them

    @classmethod
    def run(
        cls, locator: Locator, photos: Sequence[Picture], *, thorough: bool = False, top: int = 1
    ) -> SearchedPhotos:
        def search(picture: Picture) -> Answer | None:
            try:
                media = Media.read(picture.read(), with_text=locator.gazetteer is not None)
                return locator.locate(Query([media], thorough=thorough), top)[0]
            except ImageError as error:
                log.warning("%s skipped: %s", picture.source, error)
                return None

        check_batch_size(len(photos), locator.index)
        searches = enumerate(parallel_map(search, photos, "Locating"))
        found = {number: answer for number, answer in searches if answer}
        if not found:
            raise TableError("None of the photos can be read: check their paths.")
        lat, lon = np.array([(photos[n].position.lat, photos[n].position.lon) for n in found]).T
        evidence = [answer.evidence for answer in found.values() if answer.evidence]
        candidates = [answer.result.candidates for answer in found.values()]
        return cls(locator, list(found), to_xyz(lat, lon), evidence, candidates)

    def score_matrices(self) -> dict[str, Floats]:
        """Stack the scores of each source of evidence, shaped (photos, rows)."""
        return {
            name: np.stack([evidence.scores[name] for evidence in self.evidence])
            for name in sorted(self.locator.sources)
        }

    def systems(self) -> Iterator[tuple[str, list[Evidence]]]:
        """Yield the evidence of each source alone, and then of all of them fused.

        Each is fused as one matrix, over which the paper's recipe standardises its scores.
        """
        matrices = self.score_matrices()
        for system in *matrices, "fused":
            scores = matrices if system == "fused" else {system: matrices[system]}
            fused = zip(self.evidence, self.locator.fusion(scores), strict=True)
            evidence = [replace(found, logits=logits) for found, logits in fused]
            if "street" not in scores:
                evidence = [replace(found, matches={}) for found in evidence]
            yield system, evidence


@contextmanager
def temporary_locator(model: Model, labelled: Labelled, runtime: Runtime) -> Iterator[Locator]:
    """Build a gallery of the photos' own imagery, yield its locator, and then delete it."""
    with TemporaryDirectory() as folder, writing(Path(folder)) as store:
        indexers = indexers_for(store, adopt_model(store, model), runtime)
        update(store, indexers, {"street": labelled.street, "aerial": labelled.aerial}, fewest=1)
        yield Locator(store, model, runtime)


@contextmanager
def searching(model: Model, labelled: Labelled, runtime: Runtime) -> Iterator[SearchedPhotos]:
    """Search for the labelled photos in a temporary gallery of their own imagery."""
    with temporary_locator(model, labelled, runtime) as locator:
        yield SearchedPhotos.run(locator, labelled.photos)


def count_places(locator: Locator) -> int:
    return max(len(set(locator.index.street.references)), len(locator.index.aerial))


def score_candidates(searched: SearchedPhotos, columns: pd.DataFrame, radius: float) -> Evaluation:
    """Score as a user would: by the rank of the first candidate within `radius` of the truth.

    The system "fused" is what `locate` answered, with any evidence that is not about rows.
    """
    index, places = searched.locator.index, count_places(searched.locator)

    def rank(at: int, _: Floats, errors: list[float]) -> float:
        return _first_within(errors, radius)

    balance = partial(batch_offsets, index=index, fusion=searched.locator.fusion)
    answered = {
        number: outcome(candidates, truth, radius)
        for number, candidates, truth in zip(
            searched.numbers, searched.candidates, searched.truths, strict=True
        )
    }
    rows = (
        row | answered[row["number"]] if row["system"] == "fused" else row
        for row in _outcomes(searched, balance, rank, max(cutoffs(places).values()))
    )
    return Evaluation(with_columns(rows, columns), places)


def outcome(candidates: Sequence[Candidate], truth: Floats, radius: float) -> dict[str, Any]:
    """Score one result. Without a candidate, it has no rank and no error."""
    errors = [
        _along_the_ground(metres(to_xyz(found.position.lat, found.position.lon), truth))
        for found in candidates
    ]
    chance = candidates[0].confidence if candidates else 0
    return _outcome(_first_within(errors, radius), errors[0] if errors else np.nan, chance)


def _first_within(errors: Sequence[float], radius: float) -> float:
    return next((rank for rank, error in enumerate(errors, 1) if error <= radius), np.nan)


def _outcome(rank: float, error: float, chance: float) -> dict[str, Any]:
    return {
        "rank": rank,
        "error_m": round(error, 1),
        "confidence": round(chance, 4),
        "verdict": str(verdict(chance)),
    }


def score_own_places(searched: SearchedPhotos, columns: pd.DataFrame, radius: float) -> Evaluation:
    """Score as the paper does: by the rank of each photo's own place, and with plain Sinkhorn."""
    xyz, temperature = searched.locator.index.xyz, searched.locator.fusion.sinkhorn_temperature
    centres, groups = np.unique(xyz, axis=0, return_inverse=True)

    def balance(logits: Floats) -> Floats:
        return offsets_by_group(logits, groups, partial(sinkhorn, temperature=temperature))

    def rank(at: int, logits: Floats, _: list[float]) -> float:
        is_own = metres(xyz, searched.truths[at]) <= radius
        own = logits[is_own].max(initial=-np.inf)
        # A tie counts against the photo, so that a model that says nothing scores nothing.
        return 1 + len(set(groups[~is_own & (logits >= own)])) if np.isfinite(own) else np.nan

    return Evaluation(with_columns(_outcomes(searched, balance, rank, 1), columns), len(centres))


def _outcomes(
    searched: SearchedPhotos, balance: Callable[[Floats], Floats], rank: Ranking, top: int
) -> Iterator[dict[str, Any]]:
    """Yield a row for each system and photo. `balance` gives Sinkhorn's offsets."""
    locator = searched.locator
    for system, all_evidence in searched.systems():
        variants: dict[str, Floats | float] = {system: 0}
        if system == "fused":
            variants["fused+sinkhorn"] = balance(np.stack([e.logits for e in all_evidence]))
        for name, offsets in variants.items():
            for at, evidence in enumerate(all_evidence):
                places, truth = (
                    locator.calibrator.places(evidence, top, offsets),
                    searched.truths[at],
                )
                errors = [_along_the_ground(metres(place.xyz, truth)) for place in places]
                chance = locator.calibrator.confidence(evidence, places[0])
                yield {
                    "number": searched.numbers[at],
                    "system": name,
                    **_outcome(rank(at, evidence.logits + offsets, errors), errors[0], chance),
                }


def _along_the_ground(chord: Floats) -> float:
    return float(2 * EARTH_RADIUS * np.arcsin(min(1.0, float(chord) / 2 / EARTH_RADIUS)))


def with_columns(outcomes: Iterable[dict[str, Any]], columns: pd.DataFrame) -> pd.DataFrame:
    """Put each outcome beside the row of `columns` whose `number` it has."""
    scored = pd.DataFrame(outcomes)
    given = columns.iloc[scored.pop("number")].drop(columns=list(scored), errors="ignore")
    return given.reset_index(drop=True).join(scored)
