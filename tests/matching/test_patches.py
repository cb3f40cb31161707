from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossfix.arrays import normalize
from crossfix.encoders.encoder import Patches
from crossfix.matching import patches as module
from crossfix.matching.patches import match, whiten_together
from crossfix.matching.verification import inlier_ratio, is_better_mirrored

GRID = 23, 17
CELLS = np.arange(184)
seeds = st.integers(0, 10_000)


def random_patches(rng, cells=CELLS):
    return Patches(normalize(rng.standard_normal((len(cells), 32), "f")), cells, GRID)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_patches_that_keep_their_layout_outweigh_the_same_patches_shuffled(rng):
    photo = random_patches(rng)
    layouts = CELLS + 46, rng.permutation(391)[:184]
    shifted, shuffled = match(photo, [replace(photo, cells=cells) for cells in layouts])
    assert shifted.in_view - shifted.in_photo == pytest.approx(
        np.tile([0, 2 / 17], (184, 1)), abs=1e-6
    )
    assert shifted.logit > 4 * shuffled.logit
    assert inlier_ratio(shifted) > 0.9 > 0.1 > inlier_ratio(shuffled)


@given(seeds)
def test_support_equals_a_count_over_all_pairs(seed):
    rng = np.random.default_rng(seed)
    starts, ends = (rng.random((*shape, 2), "f").view("F")[..., 0] for shape in [(40,), (3, 40)])
    is_match, rule = rng.random((3, 40)) < 0.6, module._Consensus(0.4, 0.2, 0.5)
    apart, moves = np.abs(starts[:, None] - starts), ends - starts
    agree = np.abs(moves[:, :, None] - moves[:, None]) < 0.2 + 0.5 * apart
    expected = (agree & (apart < 0.4) & is_match[:, None]).sum(axis=2) - 1
    assert (module._support(starts, ends, is_match, rule) == expected * is_match).all()


def test_what_every_view_has_counts_less_than_what_one_view_has(rng):
    photo = random_patches(rng)

    def showing(half):
        view = random_patches(rng)
        view.features[half] = photo.features[half]
        return view

    rare, *common = match(
        photo, [showing(slice(92)), *(showing(slice(92, None)) for _ in range(20))]
    )
    assert rare.logit > 1.3 * common[0].logit


def test_matches_that_are_not_mutual_count_too(rng):
    photo = random_patches(rng)
    [found] = match(photo, [photo])
    assert found.logit > 1.3 * module._MUTUAL_WEIGHT * np.sqrt(found.weights.sum())


def test_whitening_finds_the_place_behind_a_change_that_all_patches_share(rng):
    """The photo has a storm's look, and so has a wrong view with the same smooth layout."""
    place, storm = random_patches(rng), 3 * normalize(rng.standard_normal(32, "f"))
    height = 3 * (place.centres[:, 1:] - 0.25) * normalize(rng.standard_normal(32, "f"))
    photo = replace(place, features=normalize(place.features + storm + height))
    others = [random_patches(rng) for _ in range(8)]
    plain, whitened = (
        match(photo, [place, *others]),
        match(*whiten_together(photo, [place, *others])),
    )
    assert whitened[0].logit > 1.5 * plain[0].logit
    assert whitened[0].logit > 5 * max(found.logit for found in whitened[1:])


def test_a_mirror_image_is_noticed_from_its_matches_alone(rng):
    photo = random_patches(rng)
    row, column = np.divmod(CELLS, 23)
    assert is_better_mirrored(match(photo, [replace(photo, cells=row * 23 + 22 - column)]))
    assert not is_better_mirrored(match(photo, [photo]))
