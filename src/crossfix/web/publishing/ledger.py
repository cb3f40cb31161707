"""A few numbers for each photo of an activation, held in memory for counts and maps.

A ledger catches up by reading only the photos that changed since its revision. Pages are therefore
always current, and do not slow down as records are added.
"""

import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from crossfix import fema
from crossfix.locate.results import Verdict
from crossfix.web.models import Activation, Lane, Origin, State

LIFELINES = (*fema.LIFELINES, fema.OTHER_LIFELINE)
# The values of each coded column. Code 0 is for none.
CODES: dict[str, tuple[object, ...]] = {
    "state": ("", *State.values),
    "lane": ("", *Lane.values),
    "lifeline": ("", *LIFELINES),
    "damage": ("", *fema.DAMAGE),
    "origin": ("", *Origin.values),
    "verdict": ("", *Verdict),
    "took_first": (None, False, True),
}

_NUMBERS = ("id", "lat", "lon", "time")


@dataclass(frozen=True)
class Rows:
    """Some of a ledger's photos. Its columns are never written again, so threads share them."""

    columns: dict[str, NDArray[Any]]
    chosen: NDArray[np.bool_]

    def __len__(self) -> int:
        return int(np.count_nonzero(self.chosen))

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.columns[name].compress(self.chosen)

    def where(self, **values: object) -> "Rows":
        rows = self
        for name, value in values.items():
            rows = rows.among(self.columns[name] == CODES[name].index(value))
        return rows

    def among(self, mask: NDArray[np.bool_]) -> "Rows":
        return Rows(self.columns, self.chosen & mask)

    def counts(self, name: str) -> dict[object, int]:
        column = self.columns[name]
        return {
            value: int(np.count_nonzero((column == code) & self.chosen))
            for code, value in enumerate(CODES[name])
        }


def rows_of(activation: Activation) -> Rows:
    """Call it outside a transaction, whose changes might yet be undone."""
    return _ledger(activation.key).current(activation)


class _Ledger:
    def __init__(self) -> None:
        self._lock, self._revision = threading.Lock(), 0
        self._slots: dict[int, int] = {}
        self._columns: dict[str, NDArray[Any]] = {
            name: np.zeros(0, np.int8 if name in CODES else float) for name in (*CODES, *_NUMBERS)
        }

    def current(self, activation: Activation) -> Rows:
        with self._lock:
            if activation.revision > self._revision:
                self._catch_up(activation)
            return Rows(self._columns, np.ones(len(self._slots), bool))

    def _catch_up(self, activation: Activation) -> None:
        photos = activation.photos.filter(revision__gt=self._revision)
        changed = list(photos.values("id", "revision", "lat", "lon", "taken", "uploaded", *CODES))
        slots = [self._slots.setdefault(row["id"], len(self._slots)) for row in changed]
        for row in changed:
            row["time"] = (row["taken"] or row["uploaded"]).timestamp()
            row |= {name: values.index(row[name]) for name, values in CODES.items()}
        columns = {}
        for name, old in self._columns.items():
            columns[name] = np.append(old, np.zeros(len(self._slots) - len(old), old.dtype))
            columns[name][slots] = np.array([row[name] for row in changed], old.dtype)
        self._columns = columns
        self._revision = max([activation.revision, *(row["revision"] for row in changed)])


@lru_cache(maxsize=256)
def _ledger(activation: UUID) -> _Ledger:
    return _Ledger()
