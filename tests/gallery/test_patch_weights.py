import numpy as np

from crossfix.arrays import normalize
from crossfix.encoders.compression import PatchCompressor
from crossfix.encoders.encoder import Patches
from crossfix.gallery.index import write_index
from crossfix.gallery.indexing import fit_patch_weights
from crossfix.gallery.store import Reference, Store, View

COMPRESSOR = PatchCompressor(np.zeros(32, "f"), np.eye(32, dtype="f"))


def learnt(folder, views):
    """Synthetic streets of four views. The left half of every view is the same bus."""
    rng = np.random.default_rng(0)
    bus = rng.standard_normal((8, 4, 32)) + 2 * np.eye(32)[0]
    facades = rng.standard_normal((views // 4, 8, 4, 32))
    store, references = Store.create(folder), []
    for at in range(views):
        features = np.hstack([bus, facades[at // 4]]) + 0.3 * rng.standard_normal((8, 8, 32))
        patches = Patches(normalize(features.reshape(64, 32).astype("f")), np.arange(64), (8, 8))
        store.add_views("basis", [(str(at), [View(None, COMPRESSOR.pack(patches))])])
        references.append(Reference("street", str(at), at % 4 / 5000, at // 4 / 100, 0, "", "", ""))
    saved = write_index(
        store, references, "basis", lambda some: normalize(rng.random((len(some), 1, 8), "f"))
    )
    weights = fit_patch_weights(store, saved, 32).of(patches).reshape(8, 8)
    return weights[:, :4].mean(), weights[:, 4:].mean()


def test_what_matches_everywhere_counts_less(tmp_path):
    bus, facade = learnt(tmp_path, 120)
    assert bus < 0.6 * facade


def test_a_small_gallery_learns_nothing(tmp_path):
    bus, facade = learnt(tmp_path, 40)
    assert bus == facade
