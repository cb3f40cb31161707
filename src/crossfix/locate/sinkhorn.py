"""Let the photos of a batch compete for places, as one offset to each place's scores.

The plan is `diag(u) · kernel · diag(v)`. A row's ranking depends on `v` alone, so the plan is never
formed: a round is one pass over a float32 kernel, and only `log v` is carried between rounds.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from crossfix.arrays import Floats, Ints
from crossfix.errors import CrossfixError
from crossfix.gallery.index import GalleryIndex
from crossfix.locate.fusion import Fusion
from crossfix.work import cores

MOST_PAIRS = 250_000_000  # of photo and row, which are all held in memory

# Natural logarithms. What these limits cut off is too small to change a float32 sum, and what they
# keep never multiplies to under 1e-38, where float32 turns denormal and many times slower.
_LEAST_ENTRY = -50
_LEAST_SCALING = -35
_MOST_DRIFT = 8  # of a scaling, before it is absorbed into the kernel

_BLOCK = 2**19  # entries that stay in cache between a round's two products


def check_batch_size(photos: int, index: GalleryIndex) -> None:
    if photos * len(index) > MOST_PAIRS:
        raise CrossfixError(
            f"{photos:,} photos against {len(index):,} views are too many to weigh "
            f"together: give at most {MOST_PAIRS // len(index):,} at a time."
        )


def batch_offsets(logits: Floats, index: GalleryIndex, fusion: Fusion) -> Floats:
    """Run relaxed Sinkhorn over the gallery's images. `logits` is shaped (photos, rows)."""
    lone_tiles = index.rows_by_type["aerial"][len(index.street) :]
    images = np.concatenate([index.street.references, -1 - lone_tiles])
    balance = partial(relaxed, temperature=fusion.sinkhorn_temperature, unmatched=fusion.impostor)
    return offsets_by_group(logits, np.unique(images, return_inverse=True)[1], balance)


def offsets_by_group(logits: Floats, groups: Ints, balance: Callable[[Floats], Floats]) -> Floats:
    """Balance the best score of each group of rows. `groups` numbers them from 0, without gaps."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    return balance(np.maximum.reduceat(logits[:, order], starts, axis=1))[groups]


def sinkhorn(scores: Floats, temperature: float = 0.3, rounds: int = 50) -> Floats:
    """Find offsets, at most 0, with which `scores` rank each row as the Sinkhorn plan does.

    The plan is exp(scores / temperature) after `rounds` of normalising rows, then columns. A score
    of -inf rules a pair out, and a column with no other score gets the offset 0.
    """

    def normalise(log_v: Floats, log_load: Floats) -> Floats:
        log_v = log_v - log_load
        highest = float(log_v.max())
        return log_v - highest

    return _balance(scores, temperature, -np.inf, rounds, normalise)


def relaxed(
    scores: Floats,
    temperature: float,
    *,
    unmatched: float | Floats,
    strength: float = 0.5,
    rounds: int = 20,
) -> Floats:
    """Find offsets, at most 0, for a batch in which photos may share a place or show none.

    Each row may also choose "none of these", at the score `unmatched`. A column whose `load`, the
    number of photos it draws, is over 1 is scaled by `load ** -strength`; no other is touched.
    """
    if strength < 0:
        raise ValueError(f"The strength {strength} is negative: give 0 or more.")

    def damp(log_v: Floats, log_load: Floats) -> Floats:
        # A load moves with its own scaling, so solve for that. Plain steps would oscillate.
        return np.minimum(0, (log_v - log_load) * strength / (1 + strength))

    return _balance(scores, temperature, unmatched, rounds if len(scores) > 1 else 0, damp)


def _balance(
    scores: Floats,
    temperature: float,
    unmatched: float | Floats,
    rounds: int,
    update: Callable[[Floats, Floats], Floats],
) -> Floats:
    if not temperature > 0:
        raise ValueError(f"The temperature {temperature} is not above zero: try 0.3.")
    scores = scores.astype(np.result_type(scores.dtype, np.float32), copy=False)
    log_v = np.zeros(scores.shape[1])
    if scores.size and rounds:
        with threadpool_limits(1, user_api="blas"), ThreadPoolExecutor(cores()) as pool:
            kernel = _Kernel(scores, temperature, unmatched, pool)
            for _ in range(rounds if kernel.live.any() else 0):
                log_load = kernel.log_loads(log_v)
                log_v[kernel.live] = update(log_v[kernel.live], log_load[kernel.live])
    return (temperature * log_v).astype(scores.dtype)


class _Kernel:
    """exp(scores / temperature), scaled so that every row and column has an entry that counts.

    Rows are divided by their largest entry. Columns hold the scalings `absorbed` so far, and a
    `lift` that brings their largest entry to 1 and is taken off again in every round.
    """

    def __init__(
        self,
        scores: Floats,
        temperature: float,
        unmatched: float | Floats,
        pool: ThreadPoolExecutor,
    ) -> None:
        rows, columns = scores.shape
        self.scores, self.temperature, self.pool = scores, temperature, pool
        self.unmatched: Floats = np.broadcast_to(np.asarray(unmatched, scores.dtype), rows)
        step = max(1, _BLOCK // columns)
        blocks = [slice(start, start + step) for start in range(0, rows, step)]
        self.lanes = [blocks[lane :: cores()] for lane in range(min(cores(), len(blocks)))]
        self.entries = np.empty(scores.shape, np.float32)
        self.outside = np.empty(rows, np.float32)  # the "none of these" column
        self._absorb(np.zeros(columns))

    def log_loads(self, log_v: Floats) -> Floats:
        """Give the logarithm of each column's sum, once the rows are normalised."""
        if np.abs(log_v - self.absorbed).max() > _MOST_DRIFT:
            self._absorb(log_v)
        rest = log_v - self.absorbed - self.lift
        v = np.where(self.live & (rest > _LEAST_SCALING), np.exp(rest), 0).astype(np.float32)
        sums = np.sum(list(self.pool.map(partial(self._column_sums, v), self.lanes)), axis=0)
        log_loads: Floats = np.log(sums) + rest
        return log_loads

    def _absorb(self, log_v: Floats) -> None:
        self.absorbed = log_v.copy()
        offsets = (self.temperature * log_v).astype(self.scores.dtype)
        tops = np.max(list(self.pool.map(partial(self._fill, offsets), self.lanes)), axis=0)
        self.live = np.isfinite(tops)
        self.lift = np.where(self.live, -tops, 0)
        list(self.pool.map(self._exponentiate, self.lanes))

    def _fill(self, offsets: Floats, lane: list[slice]) -> Floats:
        """Write the logarithms of the entries, and give each column's largest."""
        tops = np.full(len(offsets), -np.inf, np.float32)
        for block in lane:
            shifted = self.scores[block] + offsets
            highest = np.maximum(shifted.max(axis=1), self.unmatched[block])
            if not (highest < np.inf).all():
                raise ValueError("A score is NaN or +inf: give -inf for a pair that is ruled out.")
            empty = highest == -np.inf
            highest[empty] = 0
            shifted -= highest[:, None]
            np.divide(shifted, self.temperature, out=self.entries[block])
            np.maximum(tops, self.entries[block].max(axis=0), out=tops)
            outside = np.maximum((self.unmatched[block] - highest) / self.temperature, _LEAST_ENTRY)
            self.outside[block] = np.where(empty, np.inf, np.exp(outside))
        return tops

    def _exponentiate(self, lane: list[slice]) -> None:
        for block in lane:
            entries = self.entries[block]
            entries += self.lift
            np.exp(np.clip(entries, _LEAST_ENTRY, 0, out=entries), out=entries)

    def _column_sums(self, v: Floats, lane: list[slice]) -> Floats:
        sums = np.zeros(len(v))
        for block in lane:
            entries = self.entries[block]
            u = 1 / (np.dot(entries, v) + self.outside[block])
            sums += np.dot(u, entries)
        return sums
