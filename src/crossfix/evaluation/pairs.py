"""Pair a triplet's photo with its own place or with a look-alike, ready for a judge."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from pydantic import TypeAdapter

from crossfix.cache import remembered
from crossfix.choices import Runtime
from crossfix.encoders.compression import PatchCompressor, unpack
from crossfix.encoders.describer import PatchDescriber
from crossfix.encoders.model import Model
from crossfix.errors import ImageError
from crossfix.evaluation.systems import temporary_locator
from crossfix.gallery.imagery import VIEW_FOV, YAWS, view_of
from crossfix.geo import metres, to_xyz
from crossfix.images.panorama import is_panorama, perspective
from crossfix.images.read import read_image
from crossfix.locate.query import Media, Photo, Query
from crossfix.matching.patches import match
from crossfix.reasoning.judge import SIDE, Case
from crossfix.sources.labelled import Labelled
from crossfix.work import log, parallel_map

APART = 100  # metres from a photo to its look-alike, at least
VIEWS = "street", "aerial"

Row = Mapping[Any, Any]  # of the triplets

_YAW = TypeAdapter(int)


class CaseReader:
    """Reads the pictures that a judge sees. It loads an encoder only if it meets a panorama."""

    def __init__(self) -> None:
        self._describer: PatchDescriber | None = None
        self._loading = Lock()

    def read(self, photo: Path, views: Mapping[str, Path], caption: str = "") -> Case:
        image = Photo.read(photo).image
        street, aerial = (
            read_image(views[role], at_least=1024) if role in views else None for role in VIEWS
        )
        if street is not None and is_panorama(street):
            yaw = self.yaw(image, street)
            street = perspective(street, yaw=yaw, fov=VIEW_FOV + 20, size=(SIDE, SIDE * 3 // 4))
        return Case.of(image, street, aerial, caption)

    def yaw(self, photo: Image.Image, panorama: Image.Image) -> int:
        """Find the direction in which the panorama matches the photo best."""
        pixels = [hashlib.sha256(image.tobytes()).digest() for image in (photo, panorama)]
        return remembered(_YAW, ("yaw", pixels), lambda: self._best_yaw(photo, panorama))

    def _best_yaw(self, photo: Image.Image, panorama: Image.Image) -> int:
        with self._loading:
            self._describer = self._describer or PatchDescriber(
                Model.find(None, None), Runtime.AUTO
            )
        seen = list(map(self._describer.view, [photo, *(view_of(panorama, yaw) for yaw in YAWS)]))
        compressor = PatchCompressor.fit(np.concatenate([view.features for view in seen[1:]]))
        sought, *views = (unpack(compressor.pack(patches)) for patches in seen)
        return YAWS[int(np.argmax([found.weights.sum() for found in match(sought, views)]))]


def views_of(*rows: Row) -> dict[str, Path]:
    """Give the first row's reference pictures, of the types that all the rows have."""
    return {role: rows[0][role] for role in VIEWS if all(isinstance(r[role], Path) for r in rows)}


def look_alikes(triplets: pd.DataFrame, chosen: Sequence[int]) -> dict[int, int]:
    """Map each chosen triplet to the far triplet that the locator would mistake for its place."""
    rows, labelled = triplets.to_dict("records"), Labelled.from_triplets(triplets)
    model, places = Model.find(None, None), to_xyz(triplets["lat"], triplets["lon"])

    def look_alike(at: int) -> int | None:
        far = metres(locator.index.xyz, places[at]) >= APART
        if not far.any():
            return None
        try:
            media = Media.read(rows[at]["photo"])
        except ImageError as error:
            log.warning("Skipped: %s", error)
            return None
        found = locator.locate(Query([media], hidden=~far), top=1)[0].result.best
        shown = found.reference or found.aerial
        assert shown, "every row of a gallery has a picture"
        others = np.flatnonzero(metres(places, places[at]) >= APART).tolist()
        return next((n for n in others if str(rows[n][shown.kind]) == shown.source), None)

    with temporary_locator(model, labelled, Runtime.AUTO) as locator:
        pairs = zip(chosen, parallel_map(look_alike, chosen, "Finding look-alikes"), strict=True)
        return {at: other for at, other in pairs if other is not None}
