import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossfix.encoders.compression import PatchCompressor, unpack
from crossfix.encoders.encoder import Patches
from crossfix.encoders.vlad import Vlad


@given(st.integers(0, 1000), st.sampled_from([30, 64, 384]), st.integers(1, 192))
def test_packing_keeps_the_cells_and_most_of_each_feature(seed, width, count):
    rng = np.random.default_rng(seed)
    features = (rng.standard_normal((800, width)) * rng.uniform(0.1, 5, width) + 3).astype("f")
    compressor = PatchCompressor.fit(features)
    patches = Patches(features[:count], np.sort(rng.permutation(391)[:count]), (23, 17))
    back = unpack(compressor.pack(patches))
    assert back.grid == (23, 17)
    assert back.cells.tolist() == patches.cells.tolist()
    assert (back.features * compressor.project(patches).features).sum(axis=1).mean() > 0.88


def test_a_patch_still_finds_itself_after_a_drift_that_was_learnt():
    rng = np.random.default_rng(0)
    content = rng.standard_normal((4000, 256), dtype="f")
    by_position = rng.standard_normal((100, 256), dtype="f") / 10
    here, there = content + rng.standard_normal((2, 4000, 100), dtype="f") @ by_position

    def found(compressor):
        one, other = (compressor.project(Patches(part[:500], [], ())) for part in (here, there))
        return np.mean((one.features @ other.features.T).argmax(axis=1) == np.arange(500))

    assert found(PatchCompressor.fit(here, [(there - here)[500:]])) > 0.95
    assert found(PatchCompressor.fit(here)) < 0.8


@pytest.mark.parametrize("count", [3, 40])
def test_a_part_of_a_view_finds_that_view(count):
    views = np.random.default_rng(0).standard_normal((count, 192, 32)).astype("f")
    vlad = Vlad.fit(views, np.asarray)
    similarities = vlad.vectors(views[:, :120]) @ vlad.vectors(views).T
    assert similarities.argmax(axis=1).tolist() == list(range(count))
