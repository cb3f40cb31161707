"""The one pipeline from a query to its results. Locating, evaluating and training all call it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageOps

from crossfix.arrays import Floats
from crossfix.choices import Runtime
from crossfix.encoders.describer import Description
from crossfix.encoders.encoder import is_blank
from crossfix.encoders.model import Model
from crossfix.errors import GalleryError
from crossfix.gallery.imagery import open_copy
from crossfix.gallery.index import GalleryIndex
from crossfix.gallery.store import Store
from crossfix.locate import confidence
from crossfix.locate.candidates import make_candidates, notes_for
from crossfix.locate.confidence import Calibration, Calibrator
from crossfix.locate.evidence import Evidence, EvidenceSource, log_prior
from crossfix.locate.posts import Finding, combine
from crossfix.locate.query import Photo, Query
from crossfix.locate.recipes import RECIPES, describer_for
from crossfix.locate.results import Candidate, Result
from crossfix.locate.thorough import SecondLook
from crossfix.matching import overlays
from crossfix.matching.overlays import Box, covered
from crossfix.matching.verification import is_better_mirrored
from crossfix.work import cores, in_threads

_SURE = 0.97  # a confidence that a finer pass over the photo would hardly change
_MOST_SECOND_LOOKS = 4  # pictures of one post


@dataclass(frozen=True)
class Answer:
    """A result, with the evidence that Sinkhorn and evaluations go on to use."""

    result: Result
    evidence: Evidence
    file: int  # which of the query's files it is about


class Locator:
    """Searches one build of a gallery. Many threads may use it at once."""

    def __init__(self, store: Store, model: Model, runtime: Runtime) -> None:
        recipe = RECIPES[model.recipe]
        self.index, self.describer = GalleryIndex(store), describer_for(model, runtime)
        self.sources: Mapping[str, EvidenceSource] = {
            kind: recipe.sources[kind](self.index, kind, getattr(model, kind))
            for kind in self.index.types
        }
        self.fusion = recipe.fusion
        if model.aerial_weight is not None:
            self.fusion = replace(self.fusion, aerial_weight=model.aerial_weight)
        curves = dict(recipe.calibrations)
        if model.calibration:
            curves["photo"] = Calibration(model.calibration)
        self.calibrator = Calibrator(
            self.index.xyz, self.index.is_panorama(), recipe.blend_radius, curves
        )
        self.second_look = SecondLook(self.index, runtime)

    def locate(self, query: Query, top: int) -> list[Answer]:
        """Give one answer for each file of a post, and more for a file that shows several places.

        Each picture is searched by itself. Then the pictures of one spot are pooled, a doubtful
        outcome gets a second look if the query asks for it, and the `top` places are calibrated.
        """
        if query.thorough and "thorough" not in self.calibrator.curves:
            raise GalleryError("A second look needs a gallery of the default recipe: build one.")
        prior = log_prior(self.index.xyz, query.hint, query.hidden)

        def search(picture: tuple[int, int, Photo]) -> Finding:
            evidence = self._search(picture[2].image, prior)
            return Finding(*picture, evidence, *self.calibrator.best(evidence))

        pictures = [
            (file, number, photo)
            for file, media in enumerate(query.media)
            for number, shot in enumerate(media.shots)
            for photo in shot
        ]
        findings = list(in_threads(search, pictures, cores(), ahead=len(pictures)))
        outcomes = combine(findings, self.calibrator)
        if query.thorough and any(found.confidence < confidence.LIKELY for found in outcomes):
            outcomes = combine(self._with_second_looks(findings), self.calibrator)
        return [
            Answer(self._result(query, found, outcomes, top), found.evidence, found.file)
            for found in outcomes
        ]

    def candidates(
        self, evidence: Evidence, top: int, offsets: Floats | float = 0
    ) -> list[Candidate]:
        """Group the rows into places and calibrate them. Sinkhorn's `offsets` only reorder."""
        places = self.calibrator.places(evidence, top, offsets)
        chances = self.calibrator.confidences(evidence, places)
        uses_tiles = bool(self.fusion.aerial_weight)
        return make_candidates(self.index, evidence, places, chances, uses_tiles=uses_tiles)

    def _search(self, image: Image.Image, prior: Floats) -> Evidence:
        """Search for one picture, and again if an overlay matched or if it seems mirrored."""
        evidence = self._search_until_sure(image, prior)
        if boxes := self._overlays(image, evidence):
            evidence = self._search_until_sure(image := covered(image, boxes), prior)
        if is_better_mirrored(evidence.matches.values()):
            mirrored = self._search_until_sure(ImageOps.mirror(image), prior)
            if mirrored.logits.max() > evidence.logits.max() + confidence.MIRROR_PENALTY:
                evidence = replace(mirrored, is_mirrored=True)
        return replace(evidence, overlays=boxes, is_blank=is_blank(image))

    def _overlays(self, image: Image.Image, evidence: Evidence) -> list[Box]:
        """Find graphics that the picture shares with the view that it matches best."""
        if not evidence.matches:
            return []
        row = max(evidence.matches, key=lambda row: evidence.logits[row])
        if self.index.street_views([row])[row].yaw is not None:
            return []  # cutting a view from a panorama would have bent any graphic
        copy = open_copy(self.index.store, self.index.references("street", [row])[row].key)
        return overlays.in_same_position(image, copy) or overlays.in_any_position(
            evidence.matches[row]
        )

    def _search_until_sure(self, image: Image.Image, prior: Floats) -> Evidence:
        """Describe the picture ever more finely, until the outcome is clear."""
        for description in self.describer.passes(image, self.sources):
            evidence = self._retrieve_rerank_fuse(description, prior)
            if self.calibrator.best(evidence)[1] >= _SURE:
                break
        return evidence

    def _retrieve_rerank_fuse(self, features: Description, prior: Floats) -> Evidence:
        sources = self.sources.items()
        retrieved = {name: source.retrieve(features[name], prior) for name, source in sources}
        shortlist = np.unique(np.concatenate([found.shortlist for found in retrieved.values()]))
        reranked = {
            name: source.rerank(features[name], retrieved[name], shortlist)
            for name, source in sources
        }
        scores = {name: found.values for name, found in reranked.items()}
        matches = {row: m for found in reranked.values() for row, m in found.matches.items()}
        return Evidence(self._fuse(scores, prior), prior, self.fusion.impostor, scores, matches)

    def _fuse(self, scores: Mapping[str, Floats], prior: Floats) -> Floats:
        return np.where(np.isfinite(prior), self.fusion(scores), np.float32("-inf"))

    def _with_second_looks(self, findings: list[Finding]) -> list[Finding]:
        """Look again at the most promising of the pictures that are not likely yet."""
        doubtful = [found for found in findings if found.confidence < confidence.LIKELY]
        chosen = sorted(doubtful, key=lambda found: -found.confidence)[:_MOST_SECOND_LOOKS]
        return [self._looked_at_again(found) if found in chosen else found for found in findings]

    def _looked_at_again(self, finding: Finding) -> Finding:
        evidence, image = finding.evidence, finding.photo.image
        if "street" not in evidence.scores or evidence.is_blank:
            return finding
        image = covered(image, evidence.overlays)
        image = ImageOps.mirror(image) if evidence.is_mirrored else image
        street = self.second_look.street_scores(image, evidence)
        scores = {**evidence.scores, "street": street.values}
        logits = self._fuse(scores, evidence.prior)
        evidence = replace(
            evidence, logits=logits, scores=scores, matches=street.matches, is_thorough=True
        )
        place, chance = self.calibrator.best(evidence)
        return replace(finding, evidence=evidence, place=place, confidence=chance)

    def _result(self, query: Query, finding: Finding, outcomes: list[Finding], top: int) -> Result:
        media, photo = query.media[finding.file], finding.photo
        return Result(
            photo=media.name,
            candidates=self.candidates(finding.evidence, top),
            camera_position=media.camera_position,
            preview=photo.preview(),
            crop=photo.crop,
            seconds=photo.seconds,
            thorough=finding.evidence.is_thorough,
            notes=notes_for(finding, outcomes, query, self.calibrator),
        )
