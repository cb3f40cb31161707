"""The sources of evidence that compare a photo with a gallery's street and aerial imagery."""

from collections.abc import Sequence

import numpy as np

from crossfix.arrays import Floats, Ints, top_k
from crossfix.encoders import vlad
from crossfix.encoders.compression import PatchCompressor, unpack
from crossfix.encoders.encoder import Patches
from crossfix.encoders.model import Branch, embed
from crossfix.gallery.index import GalleryIndex
from crossfix.gallery.indexing import COMPRESSOR, PATCH_WEIGHTS, VLAD
from crossfix.gallery.store import ImageryType
from crossfix.gallery.vectors import Vectors
from crossfix.locate.evidence import Scores
from crossfix.locate.places import leading_rows
from crossfix.matching.patches import match, whiten_together
from crossfix.matching.weights import PatchWeights

# These were chosen on the tuning parts of London and of the hurricane town
# (benchmarks/accuracy.py).
_SHORTLIST = 48  # views that are matched patch by patch
_PLACES_ON_SHORTLIST = 10  # and with them, the best view of each of this many places
_LOGITS_PER_COSINE = 34.0
_SOFTMAX_SHARPNESS = 10


class PatchSearch:
    """Retrieves street views by their VLAD vectors, and reranks them by matching patches.

    It takes a photo's patches on one or more grids, the finest last. Its scores are logits,
    averaged over the grids.
    """

    def __init__(self, index: GalleryIndex, kind: ImageryType, branch: Branch) -> None:
        self._index, fitted = index, index.bundles
        self._vectors = Vectors(index.store, fitted[kind])
        self._vlad = vlad.Vlad(**fitted[VLAD])
        self._compressor = PatchCompressor(*(fitted[COMPRESSOR][n] for n in ("mean", "projection")))
        self._weights = PatchWeights(**fitted[PATCH_WEIGHTS])

    def retrieve(self, features: Sequence[Patches], prior: Floats) -> Scores:
        vectors = self._vlad.vectors(self._compressor.project(grid).features for grid in features)
        # A small gallery has short vectors, whose cosines are larger by chance alone.
        scale = _LOGITS_PER_COSINE * (vectors.shape[1] / vlad.DIMENSIONS) ** 0.5
        prior = prior[: len(self._index.street)]
        cosines = self._vectors.cosines(vectors.mean(axis=0), np.isfinite(prior))[:, 0]
        shortlist = self._shortlist(np.where(prior < 0, -np.inf, cosines))
        if (is_around := np.isfinite(prior) & (prior < 0)).any():
            shortlist = np.union1d(
                shortlist, self._shortlist(np.where(is_around, cosines, -np.inf))
            )
        logits = np.full(len(self._index), np.nan, np.float32)
        logits[: len(cosines)] = scale * cosines
        return Scores(logits, shortlist)

    def rerank(self, features: Sequence[Patches], retrieved: Scores, shortlist: Ints) -> Scores:
        if not (views := self._index.street_views(shortlist.tolist())):
            return retrieved
        unpacked, logits = (
            [unpack(view.features) for view in views.values()],
            retrieved.values.copy(),
        )
        for patches in map(self._compressor.project, features):
            matches = match(*whiten_together(patches, unpacked), self._weights.of(patches))
            logits[list(views)] += [found.logit / len(features) for found in matches]
        return Scores(logits, shortlist, dict(zip(views, matches, strict=True)))

    def _shortlist(self, cosines: Floats) -> Ints:
        places = leading_rows(cosines, self._index.street.xyz, _PLACES_ON_SHORTLIST)
        rows = np.union1d(top_k(cosines, _SHORTLIST), places).astype(int)
        is_allowed = np.isfinite(cosines[rows])
        return np.asarray(rows[is_allowed])


class VectorSearch:
    """Compares one vector for the photo with one or more for each image.

    Its scores are cosines, or their soft maximum where an image has several vectors.
    """

    def __init__(self, index: GalleryIndex, kind: ImageryType, branch: Branch) -> None:
        self._head, self._own_rows = branch.head, index.rows_by_type[kind]
        self._vectors = Vectors(index.store, index.bundles[kind])

    def retrieve(self, features: Floats, prior: Floats) -> Scores:
        allowed, has_image = np.isfinite(prior), self._own_rows >= 0
        wanted = np.full(len(self._vectors), allowed.all())
        wanted[self._own_rows[allowed & has_image]] = True
        cosines = _soft_maximum(self._vectors.cosines(self._embedded(features), wanted))
        return Scores(np.where(has_image, cosines[self._own_rows], np.float32("nan")))

    def rerank(self, features: Floats, retrieved: Scores, shortlist: Ints) -> Scores:
        """Give the shortlist exact cosines, which an approximate index may have left out."""
        rows, values = shortlist[self._own_rows[shortlist] >= 0], retrieved.values.copy()
        cosines = self._vectors.exact_cosines(self._embedded(features), self._own_rows[rows])
        values[rows] = _soft_maximum(cosines)
        return Scores(values, shortlist)

    def _embedded(self, features: Floats) -> Floats:
        return np.asarray(embed(self._head, "photo", features)[0])


def _soft_maximum(cosines: Floats) -> Floats:
    mean: Floats = np.exp(_SOFTMAX_SHARPNESS * cosines).mean(axis=1)
    return np.log(mean) / _SOFTMAX_SHARPNESS
