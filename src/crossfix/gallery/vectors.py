"""The search vectors of one branch: a memory-mapped file, with a FAISS index if they are many."""

import os
import uuid
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from crossfix.arrays import Arrays, Floats, Ints, Mask, evenly_spaced, normalize
from crossfix.gallery.store import Store
from crossfix.work import progress

MOST_EXACT = 100_000  # rows, above which a search of everything is approximate

_AT_A_TIME = 1024  # rows
_ROWS_PER_LIST = 1000
_SAMPLE_PER_LIST = 40
_RESCORED = 1000  # rows that the approximate index proposes for an exact score
_LEADING = 50  # rows that must stay the same for a partial scan to be trusted
_ROWS_CHECKED = 4096  # for damage, whenever the file is opened


class Vectors:
    """Unit vectors shaped (rows, vectors of a row, length), each as 8-bit numbers and a scale."""

    def __init__(self, store: Store, saved: Arrays, *, check_all: bool = False) -> None:
        """Open the vectors, and check a sample of the rows for damage, or all of them."""
        self._scales, self._mean = saved["scales"], saved["mean"]
        path, shape = (
            store.index_folder / str(saved["file"]),
            (*self._scales.shape, len(self._mean)),
        )
        try:
            self._codes = np.asarray(np.memmap(path, np.int8, "r", shape=shape))
            self._lists: Any = _read_lists(path, saved) if saved["approximate"] else None
        except (OSError, ValueError, RuntimeError) as error:
            raise store.damaged("The index") from error
        rows = evenly_spaced(shape[0], shape[0] if check_all else _ROWS_CHECKED)
        if not all(map(self._are_intact, _in_chunks(rows))):
            raise store.damaged("The index")

    def _are_intact(self, rows: Ints) -> bool:
        """Tell whether the rows still have length one, which zeros and garbage do not."""
        codes, scales = self._codes[rows].astype(np.float32), self._scales[rows]
        lengths = np.sqrt(np.einsum("...i,...i->...", codes, codes)) * scales
        was_zero = scales < 1e-9
        return bool((was_zero | (np.abs(lengths - 1) < 0.03)).all())

    def __len__(self) -> int:
        return len(self._scales)

    def __getitem__(self, row: int) -> Floats:
        return np.asarray(self._codes[row] * self._scales[row, :, None])

    def cosines(self, query: Floats, wanted: Mask) -> Floats:
        """Give the cosine of `query` with each row.

        In a small gallery all are exact. In a large one, only the `wanted` rows are, or if all
        rows are wanted, the nearest ones. The rest get the mean cosine.
        """
        rows: Ints
        if self._lists is None:
            rows = np.arange(len(wanted))
        elif wanted.all():
            rows = self.nearest(query)
        else:
            rows = np.flatnonzero(wanted)
        cosines = np.full(self._scales.shape, self._mean @ query, dtype=np.float32)
        for chunk in _in_chunks(rows):
            cosines[chunk] = self.exact_cosines(query, chunk)
        return cosines

    def nearest(self, query: Floats) -> Ints:
        """Find the best rows with the approximate index, and sort them by their exact cosine.

        A weak match can be in any list. So all are scanned, unless doubling the nearest few
        changes at most one of the leading rows.
        """
        lists = _list_count(len(self._scales))
        leading = self._probe(query, lists // 64, _LEADING)
        rows = self._probe(query, lists // 32, _RESCORED)
        if lists < 64 or len(set(leading) - set(rows[:_LEADING])) > 1:
            rows = self._probe(query, lists, _RESCORED)
        cosines: Floats = self.exact_cosines(query, rows).mean(axis=1)
        order: Ints = np.argsort(-cosines)
        return np.take(rows, order)

    def _probe(self, query: Floats, lists: int, count: int) -> Ints:
        import faiss

        settings = faiss.SearchParametersIVF()
        settings.nprobe = max(lists, 1)
        rows: Ints = self._lists.search(query[None], count, params=settings)[1][0]
        return rows[rows >= 0]

    def exact_cosines(self, query: Floats, rows: Ints) -> Floats:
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
        _flush_to_disk(file)
    rows = sum(map(len, scales))
    saved = {
        "file": np.array(path.name),
        "scales": np.concatenate(scales),
        "mean": (total / rows).astype(np.float32),
        "approximate": np.array(rows > MOST_EXACT and not always_exact),
    }
    if saved["approximate"]:
        saved["checksum"] = np.array(_write_lists(path, saved["scales"], len(total)))
    return saved


def _in_chunks(rows: Ints) -> Iterator[Ints]:
    return (rows[start : start + _AT_A_TIME] for start in range(0, len(rows), _AT_A_TIME))


def _list_count(rows: int) -> int:
    return min(max(rows // _ROWS_PER_LIST, 16), 1024)


def _write_lists(path: Path, scales: Floats, length: int) -> int:
    """Write an IVF index and return its checksum. Under two bits a number loses true matches."""
    import faiss

    def parts() -> Iterator[Floats]:
        with path.open("rb") as file:  # not mapped, so that it does not all end up in memory
            for start in range(0, len(scales), _AT_A_TIME):
                chunk = scales[start : start + _AT_A_TIME, :, None]
                codes = np.fromfile(file, np.int8, chunk.size * length)
                yield normalize((codes.reshape(len(chunk), -1, length) * chunk).mean(axis=1))

    count = _list_count(len(scales))
    per_part = -(-count * _SAMPLE_PER_LIST * _AT_A_TIME // len(scales))
    even = length + length % 2
    layout = f"Pad{even},IVF{count},PQ{even // 2}x4fs"
    lists = faiss.index_factory(length, layout, faiss.METRIC_INNER_PRODUCT)
    faiss.extract_index_ivf(lists).cp.min_points_per_centroid = 1
    sample = [part[evenly_spaced(len(part), per_part)] for part in parts()]
    lists.train(np.concatenate(sample))
    sample.clear()
    for part in progress(parts(), -(-len(scales) // _AT_A_TIME), "Sorting the index"):
        lists.add(part.astype(np.float32, copy=False))
    with path.with_suffix(".faiss").open("wb") as file:
        file.write(data := faiss.serialize_index(lists).data)
        _flush_to_disk(file)
    return zlib.crc32(data)


def _flush_to_disk(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _read_lists(path: Path, saved: Arrays) -> Any:
    import faiss

    data = np.fromfile(path.with_suffix(".faiss"), np.uint8)
    # Format 1 has no checksum. Its file ends in row numbers, so a tail of zeros shows damage.
    is_intact = (
        saved["checksum"] == zlib.crc32(data.data) if "checksum" in saved else data[-64:].any()
    )
    if not is_intact:
        raise ValueError("The FAISS index is not as it was written.")
    return faiss.deserialize_index(data)
