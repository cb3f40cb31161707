"""Encode the images that are new, and index them all."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict

import numpy as np

from crossfix.arrays import spread
from crossfix.encoders.encoder import Encoder, Patches
from crossfix.encoders.model import PAPER_PANORAMA_SIZE, PAPER_SIZE
from crossfix.gallery import imagery
from crossfix.gallery.codebook import Codebook, unpack
from crossfix.gallery.index import Index
from crossfix.gallery.store import Arrays, Reference, Store, View
from crossfix.gallery.vlad import Vlad
from crossfix.work import each

VIEW_PATCHES = 192

_VIEWS_FOR_CODEBOOK = 256
_VIEWS_FOR_VLAD = 2048
_SAVE_EVERY = 2  # seconds

Encoded = tuple[str, dict[str, Arrays]]  # the basis of the views, and the bundles to publish


def encode_patches(store: Store, references: Sequence[Reference], encoder: Encoder) -> Encoded:
    """The default recipe."""

    def patches(key: str) -> dict[float | None, Patches]:
        views = imagery.views(store, key)
        return {yaw: encoder.patches(view, VIEW_PATCHES) for yaw, view in views.items()}

    def packed(key: str) -> list[View]:
        views = sample.pop(key, None) or patches(key)
        return [View(yaw, codebook.pack(view)) for yaw, view in views.items()]

    keys = sorted({reference.key for reference in references})  # hashes: so in random order
    sample: dict[str, dict[float | None, Patches]] = {}
    if _needs_codebook(fitted := store.arrays("next codebook") or store.arrays("codebook"), keys):
        wanted = _first_views(store, keys)
        sample = dict(zip(wanted, each(patches, wanted, "Learning the area"), strict=True))
        features = [view.features for views in sample.values() for view in views.values()]
        fitted = asdict(Codebook.fit(np.concatenate(features)))
        fitted |= {"images": np.array(len(sample)), "views": np.array(len(features))}
        store.add_arrays("next codebook", fitted)
    codebook = Codebook(fitted["mean"], fitted["projection"])
    _encode_new(store, keys, codebook.basis, packed)

    ids = store.view_ids(codebook.basis)
    views = np.array([view for key in keys for view in ids[key]])
    chosen = store.views_by_id(views[spread(len(views), _VIEWS_FOR_VLAD)])
    vlad = Vlad.fit([unpack(view.features).features for view in chosen])
    index = Index.build(
        store,
        references,
        codebook.basis,
        lambda views: vlad.vectors([unpack(view.features).features for view in views]),
    )
    return codebook.basis, {"codebook": fitted, "vlad": asdict(vlad), "street": asdict(index)}


def encode_whole(store: Store, references: Sequence[Reference], encoder: Encoder) -> Encoded:
    """The paper's recipe."""

    def pooled(key: str) -> list[View]:
        size = PAPER_PANORAMA_SIZE if imagery.is_whole_circle(store, key) else PAPER_SIZE
        return [View(None, encoder.pooled(imagery.open_copy(store, key), size).tobytes())]

    _encode_new(store, sorted({reference.key for reference in references}), "pooled", pooled)
    index = Index.build(
        store,
        references,
        "pooled",
        lambda views: np.stack([np.frombuffer(view.features, "<f4") for view in views]),
    )
    return "pooled", {"street": asdict(index)}


def _needs_codebook(fitted: Arrays, keys: Sequence[str]) -> bool:
    """One that was fitted on few views is replaced once the gallery has doubled."""
    return not fitted or bool(
        fitted["views"] < _VIEWS_FOR_CODEBOOK and len(keys) >= 2 * fitted["images"]
    )


def _first_views(store: Store, keys: Sequence[str]) -> Sequence[str]:
    """As many of the images as give enough views to fit a codebook."""
    counts = [len(imagery.yaws(store, key)) for key in keys[:_VIEWS_FOR_CODEBOOK]]
    return keys[: int(np.searchsorted(np.cumsum(counts), _VIEWS_FOR_CODEBOOK)) + 1]


def _encode_new(
    store: Store, keys: Sequence[str], basis: str, encode: Callable[[str], list[View]]
) -> None:
    done = store.view_ids(basis)
    new = [key for key in keys if key not in done]
    unsaved, saved_at = [], time.monotonic()
    for image in zip(new, each(encode, new, "Encoding"), strict=True):
        unsaved.append(image)
        if time.monotonic() - saved_at > _SAVE_EVERY:
            store.add_views(basis, unsaved)
            unsaved, saved_at = [], time.monotonic()
    store.add_views(basis, unsaved)
