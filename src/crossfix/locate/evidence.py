"""How well each view of the gallery fits one photo."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from crossfix.arrays import Floats, Ints, Mask, best
from crossfix.encoders.encoder import Encoder, Patches
from crossfix.encoders.model import PAPER_SIZE
from crossfix.gallery import vlad
from crossfix.gallery.codebook import Codebook, unpack
from crossfix.gallery.index import Index
from crossfix.gallery.store import Store
from crossfix.locate.matching import Matches, match
from crossfix.locate.places import leaders

PHOTO_PATCHES = 232

_SHORTLIST = 36  # views that are matched patch by patch
_PLACES_ON_SHORTLIST = 10  # and with them, the best view of each of this many places
_MATCH_WEIGHT = 2.0
_VECTOR_WEIGHT = 14.0
_IMPOSTOR = 15.0  # the logit that some wrong view usually reaches in a gallery of a town's size
_COSINE_WEIGHT = 50.0


@dataclass(frozen=True)
class Verified:
    """A view that was matched patch by patch."""

    photo: Patches
    view: Patches
    matches: Matches


@dataclass(frozen=True)
class Evidence:
    """One entry for each row of the index."""

    logits: Floats  # log-odds up to a constant; minus infinity where the search did not go
    impostor: float  # what a wrong place would reach, even if the gallery holds none
    verified: dict[int, Verified] = field(default_factory=dict)


class PatchSearch:
    """The default recipe: shortlist views by one vector each, then match their patches."""

    def __init__(self, store: Store, encoder: Encoder) -> None:
        self.store, self.encoder = store, encoder
        self.index = Index.load(store.arrays("street"))
        fitted = store.arrays("codebook")
        self.codebook = Codebook(fitted["mean"], fitted["projection"])
        self.vlad = vlad.Vlad(**store.arrays("vlad"))

    def describe(self, photo: Image.Image) -> Patches:
        return self.encoder.patches(photo, PHOTO_PATCHES)

    def weigh(self, patches: Patches, allowed: Mask) -> Evidence:
        patches = self.codebook.project(patches)
        vector = self.vlad.vectors([patches.features])[0]
        # A small gallery has short vectors, whose cosines are larger by chance alone.
        weight = _VECTOR_WEIGHT * np.sqrt(len(vector) / vlad.DIMENSIONS)
        logits = np.where(allowed, weight * (self.index.vectors @ vector), -np.inf)

        rows = self._shortlist(logits)
        views = [unpack(view.features) for view in self.store.views_by_id(self.index.views[rows])]
        verified = {}
        for row, view, matches in zip(rows.tolist(), views, match(patches, views), strict=True):
            logits[row] += _MATCH_WEIGHT * np.sqrt(matches.weights.sum())
            verified[row] = Verified(patches, view, matches)
        return Evidence(logits, _IMPOSTOR, verified)

    def _shortlist(self, logits: Floats) -> Ints:
        places = leaders(logits, self.index.xyz, _PLACES_ON_SHORTLIST)
        rows = np.union1d(best(logits, _SHORTLIST), places).astype(int)
        return np.asarray(rows[np.isfinite(logits[rows])])


class CosineSearch:
    """The paper's recipe."""

    def __init__(self, store: Store, encoder: Encoder) -> None:
        self.encoder = encoder
        self.index = Index.load(store.arrays("street"))

    def describe(self, photo: Image.Image) -> Floats:
        return self.encoder.pooled(photo, PAPER_SIZE)

    def weigh(self, vector: Floats, allowed: Mask) -> Evidence:
        logits = _COSINE_WEIGHT * (self.index.vectors @ vector)
        return Evidence(np.where(allowed, logits, -np.inf), float(np.quantile(logits, 0.9)))
