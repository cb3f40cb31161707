"""The one pipeline from a query to a result. Locating, evaluating and training all call it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from crossfix.arrays import Floats
from crossfix.choices import Runtime
from crossfix.encoders.model import Model
from crossfix.gallery.index import GalleryIndex
from crossfix.gallery.store import Store
from crossfix.locate.candidates import make_candidates
from crossfix.locate.confidence import Calibration, calibration_features
from crossfix.locate.evidence import Evidence, EvidenceSource
from crossfix.locate.places import Place, best_places
from crossfix.locate.query import Query
from crossfix.locate.recipes import RECIPES, describer_for
from crossfix.locate.results import Candidate, Result


@dataclass(frozen=True)
class Answer:
    """A result, with the evidence that Sinkhorn and evaluations go on to use."""

    result: Result
    evidence: Evidence


class Locator:
    """Searches one build of a gallery. Many threads may use it at once."""

    def __init__(self, store: Store, model: Model, runtime: Runtime) -> None:
        recipe = RECIPES[model.recipe]
        self.index, self.describer = GalleryIndex(store), describer_for(model, runtime)
        self.sources: Mapping[str, EvidenceSource] = {
            kind: recipe.sources[kind](self.index, kind, getattr(model, kind))
            for kind in self.index.types
        }
        self.fusion, self.blend_radius = recipe.fusion, recipe.blend_radius
        if model.aerial_weight is not None:
            self.fusion = replace(self.fusion, aerial_weight=model.aerial_weight)
        self.calibration = Calibration(model.calibration or recipe.calibration.weights)

    def locate(self, query: Query, top: int) -> Answer:
        """Find the `top` most probable places for a query."""
        photo, sources, prior = query.photo, self.sources.items(), self._prior(query)
        features = self.describer.photo(photo.image, self.sources)

        retrieved = {name: source.retrieve(features[name], prior) for name, source in sources}
        shortlist = np.unique(np.concatenate([found.shortlist for found in retrieved.values()]))
        reranked = {
            name: source.rerank(features[name], retrieved[name], shortlist)
            for name, source in sources
        }

        scores = {name: found.values for name, found in reranked.items()}
        matches = {
            row: pairs for found in reranked.values() for row, pairs in found.matches.items()
        }
        evidence = Evidence(self.fusion(scores) + prior, self.fusion.impostor, scores, matches)

        candidates = self.candidates(evidence, top)
        result = Result(photo.name, candidates, photo.camera_position, photo.preview(), photo.crop)
        return Answer(result, evidence)

    def candidates(
        self, evidence: Evidence, top: int, offsets: Floats | float = 0
    ) -> list[Candidate]:
        """Group the rows into places and calibrate them. Sinkhorn's `offsets` only reorder."""
        places = self.places(evidence.logits + offsets, top)
        chances = [self.confidence(evidence, place) for place in places]
        return make_candidates(
            self.index, evidence, places, np.minimum.accumulate(chances).tolist()
        )

    def places(self, logits: Floats, top: int) -> list[Place]:
        return best_places(logits, self.index.xyz, top, self.blend_radius)

    def confidence(self, evidence: Evidence, place: Place) -> float:
        return self.calibration.confidence(calibration_features(evidence, self.index.xyz, place))

    def _prior(self, query: Query) -> Floats:
        """Give the log-prior of each row, in logits."""
        prior = np.zeros(len(self.index), np.float32)
        if query.hint is not None:
            prior[~query.hint] = -np.inf
        if query.hidden is not None:
            prior[query.hidden] = -np.inf
        return prior
