"""A share, with how sure it is."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_Z = 1.959964  # 95%


@dataclass(frozen=True)
class Rate:
    hits: int
    n: int

    @classmethod
    def of(cls, outcomes: ArrayLike) -> "Rate":
        return cls(int(np.count_nonzero(outcomes)), int(np.size(outcomes)))

    @property
    def percent(self) -> float:
        return 100 * self.hits / self.n if self.n else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, in percent."""
        if not self.n:
            return math.nan, math.nan
        spread = _Z * math.sqrt(self.hits * (self.n - self.hits) / self.n + _Z**2 / 4)
        low, high = ((self.hits + _Z**2 / 2 + s) / (self.n + _Z**2) for s in (-spread, spread))
        return 100 * max(low, 0), 100 * min(high, 1)

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.percent:.1f} ({low:.1f}–{high:.1f})" if self.n else "none"
