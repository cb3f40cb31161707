"""The second look: match a doubtful photo with its best views again, using a larger backbone."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
from PIL import Image

from crossfix import choices
from crossfix.arrays import Floats, kmeans, normalize, top_k
from crossfix.choices import Runtime
from crossfix.encoders.checkpoint import Checkpoint
from crossfix.encoders.describer import PATCHES, photo_patches
from crossfix.encoders.encoder import Encoder, Patches
from crossfix.encoders.vlad import aggregate
from crossfix.errors import OutputError
from crossfix.files import replacing
from crossfix.gallery.imagery import open_copy
from crossfix.gallery.index import GalleryIndex
from crossfix.locate.evidence import Evidence, Scores
from crossfix.matching.patches import Matches, match, whiten_together
from crossfix.work import cores

# These were chosen on the tuning parts of London and of the hurricane town
# (benchmarks/accuracy.py). Each further view costs a third of a second on one core.
_VIEWS = 16
_VIEWS_OUTSIDE_HINT = 4
_DIMENSIONS = 224
_VLAD_CENTRES = 48
_LOGITS_PER_COSINE = 18
_FIRST_LOOK_WEIGHT = 0.33
_FALL_WITH_HEIGHT = 1.0  # of the logarithm of a patch's weight, from the top to the bottom


class SecondLook:
    """Encodes views when they are first needed, and caches them in the gallery's folder."""

    def __init__(self, index: GalleryIndex, runtime: Runtime) -> None:
        self._index, self._runtime = index, runtime

    @cached_property
    def _encoder(self) -> Encoder:
        checkpoint = Checkpoint.find(choices.THOROUGH_MODEL)
        return Encoder(checkpoint, self._runtime, patch_output="EarlierPatchValues")

    def street_scores(self, image: Image.Image, evidence: Evidence) -> Scores:
        """Score the photo's best views again, and give new street scores for every row."""
        first_look = evidence.scores["street"]
        rows = self._shortlist(evidence)
        if not rows:
            return Scores(first_look)
        references = self._index.references("street", rows)
        yaws = {row: view.yaw for row, view in self._index.street_views(rows).items()}
        encoder = self._encoder
        with ThreadPoolExecutor(cores()) as pool:
            grids = pool.submit(list, photo_patches(encoder, image))
            views = pool.map(lambda row: self._cached_view(references[row].key, yaws[row]), rows)
        logits, matches = _compare(grids.result(), list(views))
        # Rows that were not looked at again are taken to match as poorly as most of these do.
        second_look = np.full(len(first_look), np.quantile(logits, 0.25), np.float32)
        second_look[rows] = logits
        values = _FIRST_LOOK_WEIGHT * first_look + second_look
        return Scores(values, np.array(rows), dict(zip(rows, matches, strict=True)))

    def _shortlist(self, evidence: Evidence) -> list[int]:
        views = len(self._index.street)
        offered, everywhere = evidence.offered_logits[:views], evidence.logits[:views]
        rows = np.union1d(top_k(offered, _VIEWS), top_k(everywhere, _VIEWS_OUTSIDE_HINT))
        return [int(row) for row in rows if np.isfinite(everywhere[row])]

    def _cached_view(self, key: str, yaw: float | None) -> Patches:
        store, model = self._index.store, self._encoder.checkpoint.fingerprint
        path = store.cache_folder / f"{model}-1" / key[:2] / f"{key}-{yaw}.npz"
        # The file has checksums, so a damaged one is made again like a missing one.
        with suppress(OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile):
            return _unpacked(path.read_bytes())
        packed = _packed(self._encoder.patches(open_copy(store, key, yaw), PATCHES))
        with suppress(OutputError), replacing(path) as scratch:  # a gallery may be read-only
            scratch.write_bytes(packed)
        return _unpacked(packed)


def _packed(patches: Patches) -> bytes:
    """Store features in 8 bits, with an offset and a step for each channel."""
    mean = patches.features.mean(axis=0)
    step = np.abs(patches.features - mean).max(axis=0) / 127 + np.float32(1e-12)
    codes = ((patches.features - mean) / step).round().astype(np.int8)
    file = io.BytesIO()
    np.savez(file, codes=codes, mean=mean, step=step, cells=patches.cells, grid=patches.grid)
    return file.getvalue()


def _unpacked(data: bytes) -> Patches:
    saved = np.load(io.BytesIO(data))
    columns, rows = saved["grid"].tolist()
    return Patches(saved["codes"] * saved["step"] + saved["mean"], saved["cells"], (columns, rows))


def _compare(grids: list[Patches], views: list[Patches]) -> tuple[Floats, list[Matches]]:
    """Score the views as the first look does, but with everything fitted on these views alone."""
    sample = np.concatenate([view.features[::3] for view in views])
    mean = sample.mean(axis=0)
    projection = _principal_directions(sample - mean, _DIMENSIONS)
    grids, views = (
        [replace(p, features=normalize((p.features - mean) @ projection)) for p in pictures]
        for pictures in (grids, views)
    )

    centres = kmeans(np.concatenate([view.features for view in views]), _VLAD_CENTRES)
    vectors = np.stack([aggregate(view.features, centres) for view in views])
    photo = np.mean([aggregate(grid.features, centres) for grid in grids], axis=0)
    usual = vectors.mean(axis=0)
    logits = _LOGITS_PER_COSINE * normalize(vectors - usual) @ normalize(photo - usual)

    for grid in grids:
        weights = np.exp(-_FALL_WITH_HEIGHT * (grid.centres[:, 1] - 0.5))
        matches = match(*whiten_together(grid, views), weights)
        logits += [found.logit / len(grids) for found in matches]
    return logits, matches


def _principal_directions(centred: Floats, count: int) -> Floats:
    """Find a whitening projection by subspace iteration, which is quicker than a full PCA."""
    covariance = centred.T @ centred
    shape = len(covariance), min(count + 16, len(covariance))
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(2):
        basis = np.linalg.qr(covariance @ basis).Q
    variances, directions = np.linalg.eigh(basis.T @ covariance @ basis)
    floor = 1e-6 * variances[-1] + 1e-12
    leading = np.maximum(variances[-count:], floor)
    scales = np.sqrt(leading)
    return np.asarray(basis @ directions[:, -count:] / scales)
