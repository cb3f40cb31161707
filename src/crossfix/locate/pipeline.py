"""The one pipeline from a query to its results. Locating, evaluating and training all call it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

from crossfix.arrays import Floats
from crossfix.choices import RecipeName, Runtime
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
from crossfix.locate.merge import merge
from crossfix.locate.posts import Finding, combine
from crossfix.locate.query import Photo, Query
from crossfix.locate.recipes import RECIPES, describer_for
from crossfix.locate.results import Candidate, Result
from crossfix.locate.thorough import SecondLook
from crossfix.matching import overlays
from crossfix.matching.overlays import Box, covered
from crossfix.matching.verification import is_better_mirrored
from crossfix.work import cores, in_threads

if TYPE_CHECKING:
    from crossfix.locate.air_candidates import AirLocator
    from crossfix.locate.words import Words
    from crossfix.osm.gazetteer import Gazetteer

_UNDECIDED = 0.15, 0.9  # confidences between which a finer pass over the photo is worth its time
_MOST_SECOND_LOOKS = 4  # pictures of one post
_NO_IMAGERY = "There is no imagery here to compare the picture with, so only words were used."


@dataclass(frozen=True)
class Answer:
    """A result, with the evidence that Sinkhorn and evaluations go on to use."""

    result: Result
    evidence: Evidence | None  # None if no picture was searched for
    file: int  # which of the query's files it is about
    words: Words | None = None  # None if the gallery has no map


class Locator:
    """Searches one build of a gallery. Many threads may use it at once."""

    def __init__(
        self,
        store: Store,
        model: Model | None,
        runtime: Runtime,
        gazetteer: Gazetteer | None = None,
    ) -> None:
        """Open the index. A gallery that has only a map has no model, and no rows."""
        recipe = RECIPES[model.recipe if model else RecipeName.DEFAULT]
        self.index, self.gazetteer = GalleryIndex(store), gazetteer
        if model:
            self.describer = describer_for(model, runtime)
        self.sources: Mapping[str, EvidenceSource] = {
            kind: recipe.sources[kind](self.index, kind, getattr(model, kind))
            for kind in self.index.types
        }
        self.fusion = recipe.fusion
        if model and model.aerial_weight is not None:
            self.fusion = replace(self.fusion, aerial_weight=model.aerial_weight)
        curves = dict(recipe.calibrations)
        if model and model.calibration:
            curves["photo"] = Calibration(model.calibration)
            curves.pop("panorama", None)
        self.calibrator = Calibrator(
            self.index.xyz, self.index.is_panorama(), recipe.blend_radius, curves
        )
        self.second_look = SecondLook(self.index, runtime)
        self.air: AirLocator | None = None
        if model and self.index.ground:
            from crossfix.locate import air_candidates

            self.air = air_candidates.AirLocator(self.index, model.aerial.checkpoint, runtime)

    def locate(self, query: Query, top: int) -> list[Answer]:
        """Give one answer for each file of a post, and more for a file that shows several places.

        The words are read first, if the gallery has a map. Each picture is searched by itself, from
        the street and then from the air. Then the pictures of one spot are pooled. A doubtful
        outcome is matched with the views that the words fit, and gets a second look if the query
        asks for it. The `top` places are calibrated.
        """
        words = self._read_words(query, top)
        if not (query.media and self.sources and (query.hint is None or query.hint.any())):
            return self._by_words_alone(query, words)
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
        if self.air:
            findings = self.air.searched(findings, query, words)
        outcomes = self._pooled(findings)
        if words and words.has_place and all(f.confidence < confidence.LIKELY for f in outcomes):
            findings = [self._guided(found, words) for found in findings]
            outcomes = self._pooled(findings)
        if query.thorough and any(found.confidence < confidence.LIKELY for found in outcomes):
            outcomes = self._pooled(self._with_second_looks(findings, words))
        return [
            Answer(
                self._result(query, found, outcomes, words, top),
                replace(found.evidence, features={}),  # A batch keeps every answer.
                found.file,
                words,
            )
            for found in outcomes
        ]

    def candidates(
        self, evidence: Evidence, top: int, offsets: Floats | float = 0, words: Words | None = None
    ) -> list[Candidate]:
        """Group the rows into places, calibrate them, and add those from the air and from words.

        Sinkhorn's `offsets` only reorder. Words change nothing about a picture that is likely.
        """
        places = self.calibrator.places(evidence, top, offsets)
        chances = self.calibrator.confidences(evidence, places)
        if words and words.has_place and chances[0] < confidence.LIKELY:
            places = self.calibrator.places(raised := words.raised(evidence), top, offsets)
            chances = words.backed(self.calibrator.confidences(raised, places), places[0])
        uses_tiles = bool(self.fusion.aerial_weight)
        seen = make_candidates(self.index, evidence, places, chances, uses_tiles=uses_tiles)
        proposals = [evidence.from_air.candidates, seen]
        if words:
            proposals = [
                *(list(map(words.described, proposed)) for proposed in proposals),
                words.candidates(),
            ]
        return merge(proposals, top)

    def _pooled(self, findings: list[Finding]) -> list[Finding]:
        outcomes = combine(findings, self.calibrator)
        return self.air.pooled(outcomes, findings) if self.air else outcomes

    def _read_words(self, query: Query, top: int) -> Words | None:
        if self.gazetteer is None:
            return None
        from crossfix.locate.words import Words

        return Words(self.gazetteer, query, self.index.xyz, top)

    def _by_words_alone(self, query: Query, words: Words | None) -> list[Answer]:
        """Answer a post that has no picture, or whose area has no imagery to compare one with."""
        if words is None:
            result = Result("", [], notes=["The gallery has no map to look its words up in."])
            return [Answer(result, None, 0)]
        result = Result("", candidates := words.candidates())
        where = "in the area that was asked for" if query.area else "on the gallery's map"
        notes = [] if candidates else [f"Its words name no place {where}."]
        results = [
            replace(
                result,
                photo=media.name,
                camera_position=media.camera_position,
                preview=media.shots[0][0].preview(),
                crop=media.shots[0][0].crop,
                notes=[_NO_IMAGERY, *notes, *words.conflicts(None, media.camera_position)],
            )
            for media in query.media
        ] or [replace(result, notes=notes)]
        return [Answer(result, None, file, words) for file, result in enumerate(results)]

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
            if not _UNDECIDED[0] <= self.calibrator.best(evidence)[1] < _UNDECIDED[1]:
                break
        return evidence

    def _retrieve_rerank_fuse(
        self, features: Description, prior: Floats, words: Words | None = None
    ) -> Evidence:
        sources = self.sources.items()
        retrieved = {name: source.retrieve(features[name], prior) for name, source in sources}
        shortlist = np.unique(np.concatenate([found.shortlist for found in retrieved.values()]))
        if words:
            rough = self._fuse({name: found.values for name, found in retrieved.items()}, prior)
            shortlist = np.union1d(shortlist, words.shortlist(np.where(prior < 0, -np.inf, rough)))
        reranked = {
            name: source.rerank(features[name], retrieved[name], shortlist)
            for name, source in sources
        }
        scores = {name: found.values for name, found in reranked.items()}
        matches = {row: m for found in reranked.values() for row, m in found.matches.items()}
        return Evidence(
            self._fuse(scores, prior),
            prior,
            self.fusion.impostor,
            scores,
            matches,
            features=features,
        )

    def _fuse(self, scores: Mapping[str, Floats], prior: Floats) -> Floats:
        return np.where(np.isfinite(prior), self.fusion(scores), np.float32("-inf"))

    def _guided(self, finding: Finding, words: Words) -> Finding:
        """Rerank again, with the views that the words fit on the shortlist."""
        before = finding.evidence
        again = self._retrieve_rerank_fuse(before.features, before.prior, words)
        evidence = replace(
            before, logits=again.logits, scores=again.scores, matches=again.matches, is_guided=True
        )
        place, chance = self.calibrator.best(evidence)
        return replace(finding, evidence=evidence, place=place, confidence=chance)

    def _with_second_looks(self, findings: list[Finding], words: Words | None) -> list[Finding]:
        """Look again at the most promising of the pictures that are not likely yet."""
        doubtful = [found for found in findings if found.confidence < confidence.LIKELY]
        chosen = sorted(doubtful, key=lambda found: -found.confidence)[:_MOST_SECOND_LOOKS]
        return [
            self._looked_at_again(found, words) if found in chosen else found for found in findings
        ]

    def _looked_at_again(self, finding: Finding, words: Words | None) -> Finding:
        evidence, image = finding.evidence, finding.photo.image
        if "street" not in evidence.scores or evidence.is_blank:
            return finding
        image = covered(image, evidence.overlays)
        image = ImageOps.mirror(image) if evidence.is_mirrored else image
        street = self.second_look.street_scores(
            image, words.raised(evidence) if words else evidence
        )
        scores = {**evidence.scores, "street": street.values}
        logits = self._fuse(scores, evidence.prior)
        evidence = replace(
            evidence,
            logits=logits,
            scores=scores,
            matches=street.matches,
            is_thorough=True,
            is_guided=False,
        )
        place, chance = self.calibrator.best(evidence)
        return replace(finding, evidence=evidence, place=place, confidence=chance)

    def _result(
        self, query: Query, finding: Finding, outcomes: list[Finding], words: Words | None, top: int
    ) -> Result:
        media, photo = query.media[finding.file], finding.photo
        candidates = self.candidates(finding.evidence, top, words=words)
        conflicts = words.conflicts(candidates[0], media.camera_position) if words else []
        return Result(
            photo=media.name,
            candidates=candidates,
            camera_position=media.camera_position,
            preview=photo.preview(),
            crop=photo.crop,
            seconds=photo.seconds,
            thorough=finding.evidence.is_thorough,
            notes=notes_for(finding, outcomes, query, self.calibrator) + conflicts,
        )
