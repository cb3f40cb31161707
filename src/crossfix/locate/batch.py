"""Let the photos of a batch compete for images, so that one look-alike cannot draw them all."""

from collections.abc import Callable

import numpy as np

from crossfix.arrays import Floats, Ints
from crossfix.errors import CrossfixError
from crossfix.locate.locator import Locator
from crossfix.locate.sinkhorn import relaxed

MOST_PAIRS = 250_000_000  # of photo and row, which are all held in memory


def check_size(photos: int, locator: Locator) -> None:
    if photos * len(locator.xyz) > MOST_PAIRS:
        raise CrossfixError(
            f"{photos:,} photos against {len(locator.xyz):,} views are too many to weigh "
            f"together: give at most {MOST_PAIRS // len(locator.xyz):,} at a time."
        )


def batch_offsets(locator: Locator, logits: Floats) -> Floats:
    """Relaxed Sinkhorn over images, as an offset for each row. `logits` is photos × rows."""
    images = np.concatenate([locator.street.references, -1 - locator.tiles[len(locator.street) :]])
    fusion = locator.fusion
    return offsets_by_group(
        logits,
        np.unique(images, return_inverse=True)[1],
        lambda scores: relaxed(scores, fusion.temperature, unmatched=fusion.impostor),
    )


def offsets_by_group(logits: Floats, groups: Ints, balance: Callable[[Floats], Floats]) -> Floats:
    """Balance each group's best score. `groups` numbers the rows' groups from 0, without gaps."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    return balance(np.maximum.reduceat(logits[:, order], starts, axis=1))[groups]
