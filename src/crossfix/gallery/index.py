"""The views of a gallery as arrays, ready to be searched."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from crossfix.arrays import Floats, Ints
from crossfix.gallery.store import Arrays, Reference, Store, View
from crossfix.geo import to_xyz
from crossfix.work import each

_CHUNK = 128  # views read at a time


@dataclass(frozen=True)
class Index:
    """One row for each view at each position."""

    views: Ints
    references: Ints
    xyz: Floats
    vectors: Floats

    @classmethod
    def build(
        cls,
        store: Store,
        references: Sequence[Reference],
        basis: str,
        vectors: Callable[[list[View]], Floats],
    ) -> "Index":
        ids = store.view_ids(basis)
        owners = [reference for reference in references for _ in ids[reference.key]]
        views = np.array([view for reference in references for view in ids[reference.key]])
        chunks = [views[start : start + _CHUNK] for start in range(0, len(views), _CHUNK)]
        parts = each(
            lambda chunk: vectors(store.views_by_id(chunk)).astype(np.float16), chunks, "Indexing"
        )
        return cls(
            views,
            np.array([owner.id for owner in owners]),
            to_xyz([owner.lat for owner in owners], [owner.lon for owner in owners]),
            np.concatenate(list(parts)),
        )

    @classmethod
    def load(cls, arrays: Arrays) -> "Index":
        return cls(**{**arrays, "vectors": arrays["vectors"].astype(np.float32)})
