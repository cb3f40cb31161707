"""Encode the images that are new, and index them all."""

import io
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict

import numpy as np

from crossfix.arrays import Arrays, Floats, spread
from crossfix.encoders.describer import Describer
from crossfix.encoders.encoder import Patches
from crossfix.encoders.heads import embed
from crossfix.encoders.model import Branch
from crossfix.gallery import imagery
from crossfix.gallery.codebook import Codebook, unpack
from crossfix.gallery.index import Index
from crossfix.gallery.store import Reference, Store, View
from crossfix.gallery.vlad import Vlad
from crossfix.work import each

_VIEWS_FOR_CODEBOOK = 256
_VIEWS_FOR_VLAD = 2048
_SAVE_EVERY = 2  # seconds

Encoded = tuple[str, dict[str, Arrays]]  # the basis of the views, and the bundles to publish


def encode_patches(
    store: Store, references: Sequence[Reference], branch: Branch, describer: Describer
) -> Encoded:
    """Street images under the default recipe. A trained head is their codebook."""

    def patches(key: str) -> dict[float | None, Patches]:
        return {yaw: describer.view(view) for yaw, view in imagery.views(store, key).items()}

    def packed(key: str) -> list[View]:
        views = sample.pop(key, None) or patches(key)
        return [View(yaw, codebook.pack(view)) for yaw, view in views.items()]

    keys = _keys(references)
    sample: dict[str, dict[float | None, Patches]] = {}
    fitted = branch.head or store.arrays("next codebook") or store.arrays("codebook")
    if not branch.head and _needs_codebook(fitted, keys):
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


def encode_vectors(
    store: Store, references: Sequence[Reference], branch: Branch, describer: Describer
) -> Encoded:
    """Aerial tiles, or street images under the paper's recipe."""
    kind = references[0].kind

    def described(key: str) -> list[View]:
        image, is_panorama = imagery.open_copy(store, key), imagery.is_whole_circle(store, key)
        if kind == "aerial":
            vectors = describer.tile(image)
        else:
            vectors = describer.whole(image, is_panorama=is_panorama)
        np.save(features := io.BytesIO(), vectors.astype(np.float16))
        return [View(None, features.getvalue())]

    def embedded(views: list[View]) -> Floats:
        vectors = np.stack([np.load(io.BytesIO(view.features)) for view in views], dtype=np.float32)
        return embed(branch.head, "reference", vectors)

    basis = f"{kind}-{branch.fingerprint}"
    _encode_new(store, _keys(references), basis, described)
    return basis, {kind: asdict(Index.build(store, references, basis, embedded))}


def _keys(references: Sequence[Reference]) -> list[str]:
    """They are hashes, so the first few are a fair sample."""
    return sorted({reference.key for reference in references})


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
