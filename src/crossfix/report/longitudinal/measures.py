"""Class breaks for maps, and how concentrated a set of counts is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Classes:
    """Class 0 holds zero alone. Each later class begins at its entry in `starts`."""

    starts: tuple[int, ...]

    @classmethod
    def by_quantiles(cls, counts: ArrayLike, most: int = 6) -> "Classes":
        """Quantiles of the positive counts. Ties merge classes, so none of them is empty."""
        pooled = np.ravel(counts)
        positive = pooled[pooled > 0]
        if not positive.size:
            return cls((1,))
        ends = np.quantile(positive, np.arange(1, most) / most, method="inverted_cdf")
        return cls((1, *(int(end) + 1 for end in np.unique(ends) if end < positive.max())))

    def of(self, counts: ArrayLike) -> NDArray[np.intp]:
        return np.searchsorted(self.starts, np.asarray(counts), side="right")

    @property
    def labels(self) -> list[str]:
        closed = [
            f"{start:,}" if after == start + 1 else f"{start:,}–{after - 1:,}"
            for start, after in zip(self.starts, self.starts[1:], strict=False)
        ]
        return ["0", *closed, f"{self.starts[-1]:,} or more"]


def effective_number(counts: ArrayLike) -> float:
    """How many equal groups would be as concentrated: the inverse of Simpson's index."""
    sizes = np.asarray(counts, dtype=float)
    return float(sizes.sum() ** 2 / np.square(sizes).sum())
