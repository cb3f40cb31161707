"""Encode a gallery's new images as they arrive, and then index all of its images."""

import io
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, islice

import numpy as np

from crossfix.arrays import Arrays, Floats, evenly_spaced, top_k
from crossfix.encoders.compression import DRIFT_EVERY, PatchCompressor, unpack
from crossfix.encoders.describer import Describer
from crossfix.encoders.encoder import Patches
from crossfix.encoders.model import Branch, embed
from crossfix.encoders.vlad import Vlad
from crossfix.gallery import imagery
from crossfix.gallery.index import Index, write_index
from crossfix.gallery.store import ImageryType, Reference, Store, View
from crossfix.gallery.vectors import Vectors
from crossfix.geo import nearby
from crossfix.matching.weights import FEWEST_SAMPLES, PatchWeights, TrainingSample
from crossfix.work import on_cores

# The names under which a gallery stores what was fitted on its street views.
COMPRESSOR, VLAD, PATCH_WEIGHTS = "codebook", "vlad", "trust"
_UNPUBLISHED_COMPRESSOR = "next codebook"

VIEWS_FOR_COMPRESSOR = 256
_VIEWS_FOR_VLAD = 2048
_VIEWS_FOR_WEIGHTS = 384
_NEIGHBOURS, _NEIGHBOUR_METRES = 3, (15, 45)  # a closer view shows the same traffic
_LOOK_ALIKES, _LOOK_ALIKE_METRES = 12, 100
_SAVE_EVERY = 2  # seconds

EncodedImage = tuple[str, list[View]]  # its key and its views
# A map over the keys of images, whose results may come in any order.
Workers = Callable[[Callable[[str], EncodedImage], Iterable[str]], Iterator[EncodedImage]]


@dataclass
class Indexer(ABC):
    """Encodes and indexes the images of one type."""

    store: Store
    describer: Describer
    kind: ImageryType

    keeps_ground = False  # whether its tiles also go into the grid for photos from the air

    @property
    def branch(self) -> Branch:
        model = self.describer.model
        return model.street if self.kind == "street" else model.aerial

    @abstractmethod
    def encode(self, keys: Iterator[str], workers: Workers) -> None:
        """Save the views of each of these images that has none yet."""

    @abstractmethod
    def index(self, references: Sequence[Reference]) -> tuple[str, dict[str, Arrays]]:
        """Index the images, and return the basis of their views and the arrays to publish."""


def encode_new(
    store: Store,
    keys: Iterable[str],
    basis: str,
    job: Callable[[str], EncodedImage],
    workers: Workers,
) -> None:
    """Run `job` on the keys that have no views in this basis, and save its results as they come."""
    done = set(store.view_ids(basis))
    unsaved, saved_at = [], time.monotonic()
    try:
        for image in workers(job, (key for key in keys if key not in done)):
            unsaved.append(image)
            if time.monotonic() - saved_at > _SAVE_EVERY:
                store.add_views(basis, unsaved)
                unsaved, saved_at = [], time.monotonic()
    finally:
        store.add_views(basis, unsaved)


class PatchIndexer(Indexer):
    """Stores compressed patches of each view, and indexes their VLAD vectors.

    The compressor is the branch's head if the model is trained, and is otherwise fitted here.
    """

    def encode(self, keys: Iterator[str], workers: Workers) -> None:
        fitted = self._compressor_arrays()
        if not self.branch.head and fitted.get("views", 0) < VIEWS_FOR_COMPRESSOR:
            # A compressor that was fitted on few views is replaced once the gallery has doubled.
            doubled = 2 * int(fitted.get("images", 0))
            first = list(islice(keys, doubled))
            keys = chain(first, keys)
            if len(first) == doubled:
                self._fit_compressor(keys)
        compressor = self._compressor()

        def encode_image(key: str) -> EncodedImage:
            return key, _packed(self._patches(key), compressor)

        encode_new(self.store, keys, compressor.basis, encode_image, workers)

    def index(self, references: Sequence[Reference]) -> tuple[str, dict[str, Arrays]]:
        compressor = self._compressor()
        ids = self.store.view_ids(compressor.basis)
        keys = sorted({reference.key for reference in references})
        views = [view for key in keys for view in ids[key]]
        sample = self.store.views_by_id(
            views[at] for at in evenly_spaced(len(views), _VIEWS_FOR_VLAD)
        )
        vlad = Vlad.fit(sample, _features)

        def vectors(chunk: list[View]) -> Floats:
            return vlad.vectors(map(_features, chunk))[:, None]

        index = write_index(self.store, references, compressor.basis, vectors)
        weights = fit_patch_weights(self.store, index, compressor.projection.shape[1])
        return compressor.basis, {
            self.kind: index,
            COMPRESSOR: self._compressor_arrays(),
            VLAD: asdict(vlad),
            PATCH_WEIGHTS: asdict(weights),
        }

    def _compressor_arrays(self) -> Arrays:
        unpublished, published = self.store.bundles(_UNPUBLISHED_COMPRESSOR, COMPRESSOR)
        return self.branch.head or unpublished or published

    def _compressor(self) -> PatchCompressor:
        fitted = self._compressor_arrays()
        return PatchCompressor(fitted["mean"], fitted["projection"])

    def _patches(self, key: str) -> dict[float | None, Patches]:
        views = imagery.views(self.store, key)
        return {yaw: self.describer.view(view) for yaw, view in views.items()}

    def _sample(self, keys: Iterator[str]) -> Iterator[str]:
        """Take images from `keys` until they have enough views to fit a compressor on."""
        views = 0
        while views < VIEWS_FOR_COMPRESSOR and (key := next(keys, None)):
            views += len(imagery.yaws(self.store, key))
            yield key

    def _fit_compressor(self, keys: Iterator[str]) -> None:
        """Fit the compressor on the first images of `keys`, and save it with their views."""
        sample = dict(sorted(on_cores(lambda key: (key, self._patches(key)), self._sample(keys))))
        seen = [(key, yaw, view) for key, views in sample.items() for yaw, view in views.items()]

        def drift(at: int) -> Floats:
            key, yaw, view = seen[at]
            image = imagery.open_copy(self.store, key, yaw)
            return self.describer.street.drift(image, view, corner=at // DRIFT_EVERY)

        drifts = list(on_cores(drift, range(0, len(seen), DRIFT_EVERY)))
        features = np.concatenate([view.features for *_, view in seen])
        compressor = PatchCompressor.fit(features, drifts)
        sizes = {"images": np.array(len(sample)), "views": np.array(len(seen))}
        self.store.add_arrays(_UNPUBLISHED_COMPRESSOR, asdict(compressor) | sizes)
        images = [(key, _packed(views, compressor)) for key, views in sample.items()]
        self.store.add_views(compressor.basis, images)


class VectorIndexer(Indexer):
    """Stores a few vectors for each whole image, and indexes them after the branch's head."""

    always_exact = False
    keeps_ground = True

    @property
    def _basis(self) -> str:
        return f"{self.kind}-{self.branch.fingerprint}"

    def encode(self, keys: Iterator[str], workers: Workers) -> None:
        encode_new(self.store, keys, self._basis, self._encode_image, workers)

    def index(self, references: Sequence[Reference]) -> tuple[str, dict[str, Arrays]]:
        index = write_index(
            self.store, references, self._basis, self._embedded, always_exact=self.always_exact
        )
        return self._basis, {self.kind: index}

    def _encode_image(self, key: str) -> EncodedImage:
        image = imagery.open_copy(self.store, key)
        if self.kind == "aerial":
            vectors = self.describer.tile(image)
        else:
            is_panorama = imagery.is_whole_circle(self.store, key)
            vectors = self.describer.view(image, is_panorama=is_panorama)
        np.save(features := io.BytesIO(), vectors.astype(np.float16))
        return key, [View(None, features.getvalue())]

    def _embedded(self, views: list[View]) -> Floats:
        vectors = np.stack([np.load(io.BytesIO(view.features)) for view in views], dtype=np.float32)
        return embed(self.branch.head, "reference", vectors)


class ExactVectorIndexer(VectorIndexer):
    """Never builds an approximate index, because the paper's fusion needs every score."""

    always_exact = True
    keeps_ground = False


def fit_patch_weights(store: Store, saved_index: Arrays, width: int) -> PatchWeights:
    """Learn patch weights from how a sample of the views match their neighbours and look-alikes."""
    index, vectors = Index.load(saved_index), Vectors(store, saved_index)

    def training_sample(row: int) -> TrainingSample | None:
        close, away = nearby(index.xyz, index.xyz[row], _LOOK_ALIKE_METRES)
        neighbours = close[(away > _NEIGHBOUR_METRES[0]) & (away <= _NEIGHBOUR_METRES[1])]
        if len(index) - len(close) < _LOOK_ALIKES:
            return None
        query = vectors[row][0]
        near = neighbours[np.argsort(-vectors.exact_cosines(query, neighbours)[:, 0])[:_NEIGHBOURS]]
        cosines = vectors.cosines(query, np.ones(len(index), bool))[:, 0]
        cosines[close] = -np.inf
        stored = store.views_by_id(index.views[[row, *near, *top_k(cosines, _LOOK_ALIKES)]])
        view, *others = (unpack(view.features) for view in stored)
        return TrainingSample.of(view, others[: len(near)], others[len(near) :])

    rows = (
        evenly_spaced(len(index), _VIEWS_FOR_WEIGHTS).tolist()
        if len(index) >= FEWEST_SAMPLES
        else []
    )
    return PatchWeights.fit(list(filter(None, on_cores(training_sample, rows))), width)


def _features(view: View) -> Floats:
    return unpack(view.features).features


def _packed(views: dict[float | None, Patches], compressor: PatchCompressor) -> list[View]:
    return [View(yaw, compressor.pack(view)) for yaw, view in views.items()]
