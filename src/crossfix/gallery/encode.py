"""Encode the images that are new, as they arrive, and index them all."""

import io
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, islice

import numpy as np

from crossfix.arrays import Arrays, Floats, spread
from crossfix.encoders.describer import Describer
from crossfix.encoders.encoder import Patches
from crossfix.encoders.heads import embed
from crossfix.encoders.model import Branch
from crossfix.gallery import imagery
from crossfix.gallery.codebook import DRIFT_EVERY, Codebook, unpack
from crossfix.gallery.index import Index, write_index
from crossfix.gallery.store import Kind, Reference, Store, View
from crossfix.gallery.trust import Trust
from crossfix.gallery.vectors import Vectors
from crossfix.gallery.vlad import Vlad
from crossfix.work import on_cores

VIEWS_FOR_CODEBOOK = 256
_VIEWS_FOR_VLAD = 2048
_SAVE_EVERY = 2  # seconds

Image = tuple[str, list[View]]  # by its key
Workers = Callable[[Callable[[str], Image], Iterable[str]], Iterator[Image]]  # a map, in any order


@dataclass
class PatchEncoding:
    """Street images under the default recipe. A trained head is their codebook."""

    store: Store
    branch: Branch
    describer: Describer

    def encode(self, keys: Iterator[str], workers: Workers) -> None:
        fitted = self._fitted()
        if not self.branch.head and fitted.get("views", 0) < VIEWS_FOR_CODEBOOK:
            # One that was fitted on few views is replaced once the gallery has doubled.
            doubled = 2 * int(fitted.get("images", 0))
            first = list(islice(keys, doubled))
            keys = chain(first, keys)
            if len(first) == doubled:
                self._learn_codebook(keys)
        codebook = self._codebook()
        _encode_new(
            self.store,
            keys,
            codebook.basis,
            lambda key: (key, _packed(self._patches(key), codebook)),
            workers,
        )

    def index(self, references: Sequence[Reference]) -> tuple[str, dict[str, Arrays]]:
        """The basis of the views, and the bundles to publish."""
        basis = self._codebook().basis
        ids = self.store.view_ids(basis)
        views = [view for key in sorted({one.key for one in references}) for view in ids[key]]
        chosen = self.store.views_by_id(views[at] for at in spread(len(views), _VIEWS_FOR_VLAD))
        vlad = Vlad.fit(chosen, _features)
        index = write_index(
            self.store, references, basis, lambda some: vlad.vectors(map(_features, some))[:, None]
        )
        trust = Trust.fit(self.store, Index.load(index), Vectors(self.store.index_folder, index))
        fitted = {"codebook": self._fitted(), "vlad": asdict(vlad), "trust": asdict(trust)}
        return basis, {"street": index} | fitted

    def _fitted(self) -> Arrays:
        unpublished, published = self.store.bundles("next codebook", "codebook")
        return self.branch.head or unpublished or published

    def _codebook(self) -> Codebook:
        fitted = self._fitted()
        return Codebook(fitted["mean"], fitted["projection"])

    def _patches(self, key: str) -> dict[float | None, Patches]:
        views = imagery.views(self.store, key)
        return {yaw: self.describer.view(view) for yaw, view in views.items()}

    def _sample(self, keys: Iterator[str]) -> Iterator[str]:
        """As many of the images as give enough views."""
        views = 0
        while views < VIEWS_FOR_CODEBOOK and (key := next(keys, None)):
            views += len(imagery.yaws(self.store, key))
            yield key

    def _learn_codebook(self, keys: Iterator[str]) -> None:
        """From the first images, which are taken from `keys` and saved as well."""
        sample = dict(sorted(on_cores(lambda key: (key, self._patches(key)), self._sample(keys))))
        seen = [(key, yaw, view) for key, views in sample.items() for yaw, view in views.items()]

        def drift(at: int) -> Floats:
            key, yaw, view = seen[at]
            image = imagery.open_copy(self.store, key, yaw)
            return self.describer.street.drift(image, view, corner=at // DRIFT_EVERY)

        drifts = list(on_cores(drift, range(0, len(seen), DRIFT_EVERY)))
        codebook = Codebook.fit(np.concatenate([view.features for *_, view in seen]), drifts)
        sizes = {"images": np.array(len(sample)), "views": np.array(len(seen))}
        self.store.add_arrays("next codebook", asdict(codebook) | sizes)
        images = [(key, _packed(views, codebook)) for key, views in sample.items()]
        self.store.add_views(codebook.basis, images)


@dataclass
class VectorEncoding:
    """Aerial tiles, or street images under the paper's recipe."""

    store: Store
    branch: Branch
    describer: Describer
    kind: Kind

    @property
    def _basis(self) -> str:
        return f"{self.kind}-{self.branch.fingerprint}"

    def encode(self, keys: Iterator[str], workers: Workers) -> None:
        _encode_new(self.store, keys, self._basis, self._described, workers)

    def index(self, references: Sequence[Reference]) -> tuple[str, dict[str, Arrays]]:
        # The paper's fusion standardises over all scores, so it needs every one.
        exact = self.describer.is_paper
        index = write_index(self.store, references, self._basis, self._embedded, always_exact=exact)
        return self._basis, {self.kind: index}

    def _described(self, key: str) -> Image:
        image = imagery.open_copy(self.store, key)
        if self.kind == "aerial":
            vectors = self.describer.tile(image)
        else:
            is_panorama = imagery.is_whole_circle(self.store, key)
            vectors = self.describer.whole(image, is_panorama=is_panorama)
        np.save(features := io.BytesIO(), vectors.astype(np.float16))
        return key, [View(None, features.getvalue())]

    def _embedded(self, views: list[View]) -> Floats:
        vectors = np.stack([np.load(io.BytesIO(view.features)) for view in views], dtype=np.float32)
        return embed(self.branch.head, "reference", vectors)


def _features(view: View) -> Floats:
    return unpack(view.features).features


def _packed(views: dict[float | None, Patches], codebook: Codebook) -> list[View]:
    return [View(yaw, codebook.pack(view)) for yaw, view in views.items()]


def _encode_new(
    store: Store, keys: Iterable[str], basis: str, encode: Callable[[str], Image], workers: Workers
) -> None:
    done = set(store.view_ids(basis))
    unsaved, saved_at = [], time.monotonic()
    try:
        for image in workers(encode, (key for key in keys if key not in done)):
            unsaved.append(image)
            if time.monotonic() - saved_at > _SAVE_EVERY:
                store.add_views(basis, unsaved)
                unsaved, saved_at = [], time.monotonic()
    finally:
        store.add_views(basis, unsaved)
