"""The search vectors of one branch: a memory-mapped file, with a FAISS index if they are many."""

import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from crossfix.arrays import Arrays, Floats, Ints, Mask, spread, unit
from crossfix.errors import GalleryError
from crossfix.work import progress

MOST_EXACT = 100_000  # rows, above which a search of everything is approximate

_AT_A_TIME = 1024  # rows
_ROWS_PER_LIST = 1000
_SAMPLE_PER_LIST = 40
_RESCORED = 1000  # rows that the approximate index proposes for an exact score
_LEADING = 50


class Vectors:
    """Shaped (rows, vectors of a row, length). Each is stored as 8-bit numbers and a scale."""

    def __init__(self, folder: Path, saved: Arrays) -> None:
        self._scales, self._mean = saved["scales"], saved["mean"]
        path, shape = folder / str(saved["file"]), (*self._scales.shape, len(self._mean))
        try:
            self._codes = np.asarray(np.memmap(path, np.int8, "r", shape=shape))
            self._lists: Any = _read_lists(path) if saved["approximate"] else None
        except (OSError, ValueError, RuntimeError) as error:
            raise GalleryError(
                f"{path} is missing or damaged: copy the whole gallery again, or if it was just "
                "rebuilt, open it again."
            ) from error

    def __getitem__(self, row: int) -> Floats:
        return np.asarray(self._codes[row] * self._scales[row, :, None])

    def cosines(self, query: Floats, wanted: Mask, also: Ints | None = None) -> Floats:
        """Exact for the `wanted` rows, unless all of a large gallery is wanted.

        Then they are exact for the nearest rows and `also`. Other rows get the mean cosine.
        """
        rows: Ints
        if self._lists is None:
            rows = np.arange(len(wanted))
        elif wanted.all():
            rows = self.nearest(query) if also is None else np.union1d(self.nearest(query), also)
        else:
            rows = np.flatnonzero(wanted)
        cosines = np.full(self._scales.shape, self._mean @ query, dtype=np.float32)
        for start in range(0, len(rows), _AT_A_TIME):
            some = rows[start : start + _AT_A_TIME]
            cosines[some] = self._exact(query, some)
        return cosines

    def nearest(self, query: Floats) -> Ints:
        """The best rows by the approximate index, in their exact order.

        A weak match can be in any list. So all are scanned, unless doubling the nearest few
        changes at most one of the leading rows.
        """
        lists = _list_count(len(self._scales))
        leading = self._probe(query, lists // 64, _LEADING)
        rows = self._probe(query, lists // 32, _RESCORED)
        if lists < 64 or len(set(leading) - set(rows[:_LEADING])) > 1:
            rows = self._probe(query, lists, _RESCORED)
        return rows[np.argsort(-self._exact(query, rows).mean(axis=1))]

    def _probe(self, query: Floats, lists: int, count: int) -> Ints:
        import faiss

        settings = faiss.SearchParametersIVF()
        settings.nprobe = max(lists, 1)
        rows: Ints = self._lists.search(query[None], count, params=settings)[1][0]
        return rows[rows >= 0]

    def _exact(self, query: Floats, rows: Ints) -> Floats:
        codes = self._codes[rows].reshape(-1, len(query)).astype(np.float32)
        return np.asarray((codes @ query).reshape(self._scales[rows].shape) * self._scales[rows])


def write_vectors(folder: Path, parts: Iterable[Floats], *, always_exact: bool = False) -> Arrays:
    """Stream `parts` into a new file, and return what `Vectors` needs to open it."""
    folder.mkdir(exist_ok=True)
    path, scales, total = folder / f"{uuid.uuid4().hex}.int8", [], np.zeros(())
    with path.open("wb") as file:
        for part in parts:
            scales.append(np.abs(part).max(axis=-1).astype(np.float32) / 127 + np.float32(1e-12))
            file.write((part / scales[-1][..., None]).round().astype(np.int8).tobytes())
            total = total + part.mean(axis=1).sum(axis=0)
        _settle(file)
    rows = sum(map(len, scales))
    saved = {
        "file": np.array(path.name),
        "scales": np.concatenate(scales),
        "mean": (total / rows).astype(np.float32),
        "approximate": np.array(rows > MOST_EXACT and not always_exact),
    }
    if saved["approximate"]:
        _write_lists(path, saved["scales"], len(total))
    return saved


def _list_count(rows: int) -> int:
    return min(max(rows // _ROWS_PER_LIST, 16), 1024)


def _write_lists(path: Path, scales: Floats, length: int) -> None:
    """Lists of like rows, each row in two bits to a number. Fewer bits lose true matches."""
    import faiss

    def parts() -> Iterator[Floats]:
        with path.open("rb") as file:  # not mapped, so that it does not all end up in memory
            for start in range(0, len(scales), _AT_A_TIME):
                some = scales[start : start + _AT_A_TIME, :, None]
                codes = np.fromfile(file, np.int8, some.size * length)
                yield unit((codes.reshape(len(some), -1, length) * some).mean(axis=1))

    count = _list_count(len(scales))
    each_part = -(-count * _SAMPLE_PER_LIST * _AT_A_TIME // len(scales))
    even = length + length % 2
    layout = f"Pad{even},IVF{count},PQ{even // 2}x4fs"
    lists = faiss.index_factory(length, layout, faiss.METRIC_INNER_PRODUCT)
    faiss.extract_index_ivf(lists).cp.min_points_per_centroid = 1
    lists.train(np.concatenate([part[spread(len(part), each_part)] for part in parts()]))
    for part in progress(parts(), -(-len(scales) // _AT_A_TIME), "Sorting the index"):
        lists.add(part)
    with path.with_suffix(".faiss").open("wb") as file:
        file.write(faiss.serialize_index(lists).data)
        _settle(file)


def _settle(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _read_lists(path: Path) -> Any:
    import faiss

    return faiss.deserialize_index(np.fromfile(path.with_suffix(".faiss"), np.uint8))
