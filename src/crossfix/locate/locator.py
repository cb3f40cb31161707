"""Search both branches of a gallery for a photo.

A gallery's rows are its street views, followed by the aerial tiles that have no street view.
"""

from typing import Any

import numpy as np
from PIL import Image

from crossfix.arrays import Ints, Mask
from crossfix.choices import Recipe, Runtime
from crossfix.encoders.describer import Describer, Description
from crossfix.encoders.model import Model
from crossfix.errors import GalleryError
from crossfix.gallery.index import Index
from crossfix.gallery.store import Store
from crossfix.geo import Position, to_xyz
from crossfix.locate.confidence import calibration_of
from crossfix.locate.evidence import Evidence, Scores
from crossfix.locate.fusion import fusion_of
from crossfix.locate.places import BLEND, metres
from crossfix.locate.search import PatchSearch, VectorSearch


class Locator:
    def __init__(self, store: Store, model: Model, runtime: Runtime) -> None:
        self.store, self.describer = store, Describer(model, runtime)
        self.fusion, self.calibration = fusion_of(model), calibration_of(model)
        self.blend = 0 if model.recipe == Recipe.PAPER else BLEND
        self.street, self.aerial = (Index.load(store.arrays(kind)) for kind in ("street", "aerial"))
        self._in_aerial = VectorSearch(model.aerial.head, self.aerial)
        self._in_street: Any = VectorSearch(model.street.head, self.street)
        if len(self.street) and model.recipe == Recipe.DEFAULT:
            self._in_street = PatchSearch(store, self.street)
        links = store.arrays("links")
        self.tiles: Ints = np.concatenate([links["tiles"], links["alone"]])  # of each row, or -1
        self.xyz = np.concatenate([self.street.xyz, self.aerial.xyz[links["alone"]]])
        self.everywhere = np.ones(len(self.xyz), dtype=bool)

    def rows_near(self, centre: Position, radius: float) -> Mask:
        away = metres(self.xyz, to_xyz(centre.lat, centre.lon))
        if away.min() > radius:
            raise GalleryError(
                f"The gallery has no imagery within {radius:,.0f} m of {centre} (the nearest is "
                f"{away.min() / 1000:,.1f} km away): check the position, or search more widely."
            )
        return np.asarray(away <= radius)

    def describe(self, image: Image.Image) -> Description:
        return self.describer.photo(image, street=bool(self.street), aerial=bool(self.aerial))

    def scores(self, photo: Description, allowed: Mask) -> Scores:
        street, aerial = np.full((2, len(self.xyz)), np.nan, dtype=np.float32)
        views, matches = len(self.street), {}
        if views:
            street[:views], matches = self._in_street(photo.street, allowed[:views])
        if self.aerial:
            cosines, _ = self._in_aerial(photo.aerial)
            aerial = np.where(self.tiles >= 0, cosines[self.tiles], aerial)
        return Scores(street, aerial, matches)

    def evidence(self, scores: Scores, allowed: Mask) -> Evidence:
        logits = np.where(allowed, self.fusion(scores.street, scores.aerial), -np.inf)
        return Evidence(logits, self.fusion.impostor, scores.matches)
