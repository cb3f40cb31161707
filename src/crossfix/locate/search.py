"""Score a photo against the views of one branch."""

from collections.abc import Mapping

import numpy as np

from crossfix.arrays import Arrays, Floats, Ints, Mask, best
from crossfix.encoders.encoder import Patches
from crossfix.encoders.heads import embed
from crossfix.gallery import vlad
from crossfix.gallery.codebook import Codebook, unpack
from crossfix.gallery.index import Index
from crossfix.gallery.matching import Matches, match
from crossfix.gallery.store import Store
from crossfix.gallery.trust import Trust
from crossfix.gallery.vectors import Vectors
from crossfix.locate.places import leaders

_SHORTLIST = 64  # views that are matched patch by patch
_PLACES_ON_SHORTLIST = 10  # and with them, the best view of each of this many places
_VECTOR_WEIGHT = 18.0
_SHARPNESS = 10

Found = tuple[Floats, Mapping[int, Matches]]  # a score for each row, and the matches of some


class PatchSearch:
    """Shortlist views by one vector each, then match their patches. Scores are logits."""

    def __init__(self, store: Store, index: Arrays, *fitted: Arrays) -> None:
        codebook, centres, trust = fitted
        self.store, self.index = store, Index.load(index)
        self.vectors = Vectors(store.index_folder, index)
        self.codebook = Codebook(codebook["mean"], codebook["projection"])
        self.vlad = vlad.Vlad(**centres)
        self.trust = Trust(**trust)

    def __call__(self, patches: Patches, allowed: Mask) -> Found:
        patches = self.codebook.project(patches)
        vector = self.vlad.vectors([patches.features])[0]
        # A small gallery has short vectors, whose cosines are larger by chance alone.
        weight = _VECTOR_WEIGHT * (len(vector) / vlad.DIMENSIONS) ** 0.5
        logits = weight * self.vectors.cosines(vector, allowed)[:, 0]

        rows = self._shortlist(np.where(allowed, logits, -np.inf))
        views = [unpack(view.features) for view in self.store.views_by_id(self.index.views[rows])]
        matches = match(patches, views, self.trust.of(patches))
        logits[rows] += [one.logit for one in matches]
        return logits, dict(zip(rows.tolist(), matches, strict=True))

    def _shortlist(self, logits: Floats) -> Ints:
        places = leaders(logits, self.index.xyz, _PLACES_ON_SHORTLIST)
        rows = np.union1d(best(logits, _SHORTLIST), places).astype(int)
        return np.asarray(rows[np.isfinite(logits[rows])])


class VectorSearch:
    """Scores are cosines: where an image has several vectors, their soft maximum."""

    def __init__(self, store: Store, index: Arrays, head: Arrays) -> None:
        self.head, self.vectors = head, Vectors(store.index_folder, index)

    def __call__(self, vectors: Floats, allowed: Mask, also: Ints | None = None) -> Found:
        cosines = self.vectors.cosines(embed(self.head, "photo", vectors)[0], allowed, also)
        return np.log(np.exp(_SHARPNESS * cosines).mean(axis=1)) / _SHARPNESS, {}
