"""Score a photo against the views of one branch."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from crossfix.arrays import Arrays, Floats, Ints, Mask, best
from crossfix.encoders.encoder import Patches
from crossfix.encoders.heads import embed
from crossfix.gallery import vlad
from crossfix.gallery.codebook import Codebook, unpack
from crossfix.gallery.index import Index
from crossfix.gallery.store import Store
from crossfix.locate.matching import Matches, match
from crossfix.locate.places import leaders

_SHORTLIST = 40  # views that are matched patch by patch
_PLACES_ON_SHORTLIST = 10  # and with them, the best view of each of this many places
_VECTOR_WEIGHT = 18.0
_SHARPNESS = 10

Found = tuple[Floats, Mapping[int, Matches]]  # a score for each row, and the matches of some


class PatchSearch:
    """Shortlist views by one vector each, then match their patches. Scores are logits."""

    def __init__(self, store: Store, index: Index) -> None:
        self.store, self.index = store, index
        fitted = store.arrays("codebook")
        self.codebook = Codebook(fitted["mean"], fitted["projection"])
        self.vlad = vlad.Vlad(**store.arrays("vlad"))

    def __call__(self, patches: Patches, allowed: Mask) -> Found:
        patches = self.codebook.project(patches)
        vector = self.vlad.vectors([patches.features])[0]
        # A small gallery has short vectors, whose cosines are larger by chance alone.
        weight = _VECTOR_WEIGHT * (len(vector) / vlad.DIMENSIONS) ** 0.5
        logits = weight * (self.index.vectors @ vector)

        rows = self._shortlist(np.where(allowed, logits, -np.inf))
        views = [unpack(view.features) for view in self.store.views_by_id(self.index.views[rows])]
        matches = match(patches, views)
        logits[rows] += [one.logit for one in matches]
        return logits, dict(zip(rows.tolist(), matches, strict=True))

    def _shortlist(self, logits: Floats) -> Ints:
        places = leaders(logits, self.index.xyz, _PLACES_ON_SHORTLIST)
        rows = np.union1d(best(logits, _SHORTLIST), places).astype(int)
        return np.asarray(rows[np.isfinite(logits[rows])])


class VectorSearch:
    """Scores are cosines: where an image has several vectors, their soft maximum."""

    def __init__(self, head: Arrays, index: Index) -> None:
        self.head, self.index = head, index

    def __call__(self, vectors: Any, _: Mask | None = None) -> Found:
        count, each, length = self.index.vectors.shape
        cosines = self.index.vectors.reshape(-1, length) @ embed(self.head, "photo", vectors)[0]
        return np.log(
            np.exp(_SHARPNESS * cosines).reshape(count, each).mean(axis=1)
        ) / _SHARPNESS, {}
