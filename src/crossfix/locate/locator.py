"""Search both branches of a gallery for a photo.

A gallery's rows are its street views, followed by the aerial tiles that have no street view.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from crossfix.arrays import Ints, Mask
from crossfix.choices import Recipe, Runtime
from crossfix.encoders.describer import Describer, Description
from crossfix.encoders.model import Model
from crossfix.errors import GalleryError
from crossfix.gallery.index import Index
from crossfix.gallery.store import Store
from crossfix.geo import Position, from_xyz, metres, to_xyz
from crossfix.locate.confidence import calibration_of
from crossfix.locate.evidence import Evidence, Scores
from crossfix.locate.fusion import fusion_of
from crossfix.locate.places import BLEND
from crossfix.locate.search import PatchSearch, VectorSearch

if TYPE_CHECKING:
    from crossfix.geo.area import Area


class Locator:
    def __init__(self, store: Store, model: Model, runtime: Runtime) -> None:
        self.store, self.describer = store, Describer(model, runtime)
        self.fusion, self.calibration = fusion_of(model), calibration_of(model)
        self.blend = 0 if model.recipe == Recipe.PAPER else BLEND
        street, aerial, links, *fitted = store.bundles(
            "street", "aerial", "links", "codebook", "vlad", "trust"
        )
        self.street, self.aerial = Index.load(street), Index.load(aerial)
        self._in_aerial: Any = aerial and VectorSearch(store, aerial, model.aerial.head)
        self._in_street: Any = street and (
            VectorSearch(store, street, model.street.head)
            if model.recipe == Recipe.PAPER
            else PatchSearch(store, street, *fitted)
        )
        self.tiles: Ints = np.concatenate([links["tiles"], links["alone"]])  # of each row, or -1
        self.xyz = np.asfortranarray(np.vstack([self.street.xyz, self.aerial.xyz[links["alone"]]]))
        self.everywhere = np.ones(len(self.xyz), dtype=bool)

    def rows_near(self, centre: Position, radius: float) -> Mask:
        away = metres(self.xyz, to_xyz(centre.lat, centre.lon))
        if away.min() > radius:
            raise GalleryError(
                f"The gallery has no imagery within {radius:,.0f} m of {centre} (the nearest is "
                f"{away.min() / 1000:,.1f} km away): check the position, or search more widely."
            )
        return np.asarray(away <= radius)

    def rows_in(self, area: "Area") -> Mask:
        inside = area.contains(*from_xyz(self.xyz))
        if not inside.any():
            raise GalleryError("The gallery has no imagery in that area: choose a wider one.")
        return inside

    def describe(self, image: Image.Image) -> Description:
        return self.describer.photo(image, street=bool(self.street), aerial=bool(self.aerial))

    def scores(self, photo: Description, allowed: Mask) -> Scores:
        street, aerial = np.full((2, len(self.xyz)), np.nan, dtype=np.float32)
        views, matches = len(self.street), {}
        if views:
            street[:views], matches = self._in_street(photo.street, allowed[:views])
        if self.aerial:
            wanted = np.full(len(self.aerial), allowed.all())
            wanted[self.tiles[allowed & (self.tiles >= 0)]] = True
            matched = self.tiles[list(matches)]
            cosines, _ = self._in_aerial(photo.aerial, wanted, matched[matched >= 0])
            aerial = np.where(self.tiles >= 0, cosines[self.tiles], aerial)
        return Scores(street, aerial, matches)

    def evidence(self, scores: Scores, allowed: Mask) -> Evidence:
        logits = np.where(allowed, self.fusion(scores.street, scores.aerial), -np.inf)
        return Evidence(logits, self.fusion.impostor, scores.matches)
