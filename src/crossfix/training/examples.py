"""The pairs of photo and reference that each branch learns from."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from crossfix.arrays import Arrays, Floats, evenly_spaced, kmeans, normalize
from crossfix.encoders import describer as sizes
from crossfix.encoders.cross_view import SECTORS
from crossfix.encoders.describer import Describer, PatchDescriber
from crossfix.encoders.encoder import Patches
from crossfix.errors import ImageError
from crossfix.files import replacing
from crossfix.gallery.imagery import YAWS, view_of
from crossfix.gallery.store import ImageryType
from crossfix.geo import to_xyz
from crossfix.images.panorama import is_panorama
from crossfix.images.read import read_image
from crossfix.images.storm import storm
from crossfix.locate.query import Photo
from crossfix.sources.labelled import OWN_PLACE, Labelled
from crossfix.sources.picture import Picture
from crossfix.work import log, parallel_map

Loader = Callable[[], Any]  # an array, read when a batch needs it

_NEAREST = 3  # street images among which a photo's best view is sought
_CLUSTERS = 16
_PICTURES_SAMPLED = 64


@dataclass(frozen=True)
class Example:
    xyz: Floats
    photo: Loader
    reference: Loader


def pixel_examples(labelled: Labelled, kind: ImageryType, describer: Describer) -> list[Example]:
    """Pair the pictures themselves, at the paper's sizes, for fine-tuning."""

    def pixels(picture: Picture, *, is_photo: bool) -> Any:
        image = _photo(picture) if is_photo else _open(picture)
        size = sizes.AERIAL_SIZE if kind == "aerial" else sizes.STREET_SIZE
        if kind == "street" and not is_photo and _is_panorama(picture, image):
            size = sizes.PANORAMA_SIZE
        return describer.street.pixels(image, size)

    def pair(photo: Picture, references: list[Picture]) -> list[Example]:
        loaders = (
            partial(pixels, photo, is_photo=True),
            partial(pixels, references[0], is_photo=False),
        )
        for loader in loaders:
            loader()  # so that a damaged file is met now, and not hours later
        return [Example(_xyz(photo), *loaders)]

    return _paired(labelled.photos, getattr(labelled, kind), labelled.radius, pair)


def patch_clusters(labelled: Labelled, describer: PatchDescriber) -> Arrays:
    """Cluster the patches on each side of the aerial branch: roofs, walls, trees and so on."""

    def centres(pictures: list[Picture], describe: Callable[[Image.Image], Patches]) -> Floats:
        sample = _sampled(pictures, lambda _, at: describe(_open(pictures[at])).features)
        return kmeans(np.concatenate(sample), _CLUSTERS)

    return {
        "photo_kinds": centres(labelled.photos, describer.view),
        "reference_kinds": centres(labelled.aerial, describer.tile_patches),
    }


def patch_drifts(labelled: Labelled, describer: Describer) -> list[Floats]:
    """Measure the drifts that a gallery's compressor avoids, so that training avoids them too."""

    def drift(corner: int, at: int) -> Floats:
        image = _open(picture := labelled.street[at])
        view = view_of(image, YAWS[at % len(YAWS)]) if _is_panorama(picture, image) else image
        return describer.street.drift(view, describer.view(view), corner)

    return _sampled(labelled.street, drift)


def _sampled(pictures: Sequence[Picture], measure: Callable[[int, int], Floats]) -> list[Floats]:
    """Call `measure` for a sample of the pictures, with their numbers in the sample and in all."""

    def readable(numbers: tuple[int, int]) -> list[Floats]:
        with suppress(ImageError):  # it is named when its example is made
            return [measure(*numbers)]
        return []

    sample = list(enumerate(evenly_spaced(len(pictures), _PICTURES_SAMPLED).tolist()))
    return [value for found in parallel_map(readable, sample, "Sampling") for value in found]


@dataclass
class FeatureCache:
    """Pairs the frozen backbone's features, which it caches by content so that a run can resume."""

    describer: Describer
    folder: Path
    street_views: Callable[[Describer, Picture], list[Floats]]  # `patch_views` or `whole_image`

    def street(self, labelled: Labelled) -> list[Example]:
        """Pair each photo with the street view that fits it best before training."""

        def pair(photo: Picture, references: list[Picture]) -> list[Example]:
            query = self._photo(photo, "street", with_aerial=bool(labelled.aerial))
            images = [self._cached(picture, self._street_views) for picture in references]
            views = [partial(_row, image, at) for image in images for at in range(len(image()))]
            features = normalize(query().astype(np.float32))
            fit = [
                (features @ normalize(view().astype(np.float32)).T).max(axis=1).mean()
                for view in views
            ]
            return [Example(_xyz(photo), query, views[int(np.argmax(fit))])]

        return _paired(labelled.photos, labelled.street, labelled.radius, pair)

    def aerial(self, labelled: Labelled) -> list[Example]:
        def pair(photo: Picture, tiles: list[Picture]) -> list[Example]:
            loaders = (
                self._photo(photo, "aerial", with_aerial=True),
                self._cached(tiles[0], self._tile),
            )
            return [Example(_xyz(photo), *loaders)]

        return _paired(labelled.photos, labelled.aerial, labelled.radius, pair)

    def narrow_views(self, labelled: Labelled) -> list[Example]:
        """Make more photos of street views with a simulated storm, each paired with its tile."""

        def pair(street: Picture, tiles: list[Picture]) -> list[Example]:
            views, tile = (
                self._cached(street, self._stormy_views),
                self._cached(tiles[0], self._tile),
            )
            examples = []
            for at, yaw in enumerate(YAWS[: len(views())]):
                facing: Loader = tile
                if street.heading is not None:
                    sector = round((street.heading + yaw) / 360 * SECTORS) % SECTORS
                    facing = partial(_row, tile, [sector] * SECTORS)
                examples.append(Example(_xyz(street), partial(_row, views, at), facing))
            return examples

        reach = max(labelled.radius / 2, OWN_PLACE)
        return _paired(labelled.street, labelled.aerial, reach, pair)

    def _photo(self, picture: Picture, kind: ImageryType, *, with_aerial: bool) -> Loader:
        """Encode a photo. One pass for the street branch caches the aerial branch's vector too."""
        if not (path := self._path(picture, kind)).exists():
            branches = {kind, "aerial"} if with_aerial else {kind}
            for name, found in self.describer.photo(_photo(picture), branches).items():
                _save(self._path(picture, name), getattr(found, "features", found))
        return partial(np.load, path)

    def _street_views(self, picture: Picture) -> Any:
        return self.street_views(self.describer, picture)

    def _stormy_views(self, picture: Picture) -> Any:
        rng = np.random.default_rng(list(hashlib.sha256(picture.read()).digest()))
        worn = (storm(view, rng) for view in _views(picture))
        return [self.describer.photo(view, ["aerial"])["aerial"] for view in worn]

    def _tile(self, picture: Picture) -> Any:
        return self.describer.tile(_open(picture))

    def _cached(self, picture: Picture, describe: Callable[[Picture], Any]) -> Loader:
        if not (path := self._path(picture, describe.__name__)).exists():
            _save(path, describe(picture))
        return partial(np.load, path)

    def _path(self, picture: Picture, what: str) -> Path:
        return self.folder / f"{hashlib.sha256(picture.read()).hexdigest()[:32]}-{what}.npy"


def patch_views(describer: Describer, picture: Picture) -> list[Floats]:
    """Give the patch features of each view of a street image."""
    return [describer.view(view).features for view in _views(picture)]


def whole_image(describer: Describer, picture: Picture) -> list[Floats]:
    """Give one vector for the whole of a street image."""
    image = _open(picture)
    return [describer.view(image, is_panorama=_is_panorama(picture, image))]


def _save(path: Path, features: Any) -> None:
    with replacing(path) as scratch:
        np.save(scratch, np.asarray(features, dtype=np.float16))


def _paired(
    photos: Sequence[Picture],
    references: Sequence[Picture],
    radius: float,
    pair: Callable[[Picture, list[Picture]], list[Example]],
) -> list[Example]:
    """Call `pair` on each photo and its nearest references within `radius`."""
    if not references:
        return []
    tree = KDTree([_xyz(reference) for reference in references])

    def examples(photo: Picture) -> list[Example]:
        _, nearest = tree.query(_xyz(photo), _NEAREST, distance_upper_bound=radius)
        near = [references[at] for at in nearest if at < len(references)]
        try:
            return pair(photo, near) if near else []
        except ImageError as error:
            log.warning("%s or its imagery skipped: %s", photo.source, error)
            return []

    return [
        example for found in parallel_map(examples, photos, "Reading examples") for example in found
    ]


def _views(picture: Picture) -> list[Image.Image]:
    image = _open(picture)
    return [view_of(image, yaw) for yaw in YAWS] if _is_panorama(picture, image) else [image]


def _is_panorama(picture: Picture, image: Image.Image) -> bool:
    return is_panorama(image) if picture.panorama is None else picture.panorama


def _open(picture: Picture) -> Image.Image:
    return read_image(picture.read(), at_least=1024)


def _photo(picture: Picture) -> Image.Image:
    return Photo.read(picture.read()).image


def _row(loader: Loader, at: int | list[int]) -> Any:
    return loader()[at]


def _xyz(picture: Picture) -> Floats:
    return to_xyz(picture.position.lat, picture.position.lon)
