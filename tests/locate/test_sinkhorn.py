import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from crossfix.arrays import top_k
from crossfix.locate.sinkhorn import relaxed, sinkhorn

seeds, sides = st.integers(0, 10_000), st.integers(2, 40)
temperatures = st.sampled_from([1, 0.3, 0.03, 0.001])


def pot_offsets(scores, temperature, rounds):
    """POT normalises columns first, so it gets the transpose."""
    a, b = (np.full(side, 1 / side) for side in scores.T.shape)
    with np.errstate(over="ignore"):
        _, log = ot.bregman.sinkhorn_log(
            a, b, -scores.T, temperature, rounds, stopThr=0, log=True, warn=False
        )
    return temperature * (log["log_u"] - log["log_u"].max())


@given(seeds, sides, sides, temperatures, st.sampled_from([1, 7, 50]))
def test_offsets_are_pots(seed, rows, columns, temperature, rounds):
    scores = np.random.default_rng(seed).standard_normal((rows, columns))
    expected = pot_offsets(scores, temperature, rounds)
    assert sinkhorn(scores, temperature, rounds) == pytest.approx(expected, abs=1e-5)


def test_a_matrix_of_several_blocks_is_ranked_as_by_the_textbook_and_left_alone():
    scores = np.random.default_rng(0).standard_normal((900, 1300), dtype=np.float32)
    scores.flags.writeable = False
    plan = np.exp(scores.astype(float) / 0.3)
    for _ in range(50):
        plan /= plan.sum(axis=1, keepdims=True)
        plan /= plan.sum(axis=0, keepdims=True)
    offsets = sinkhorn(scores)
    assert (offsets.max(), offsets.dtype) == (0, np.float32)
    assert top_k(scores + offsets, 3).tolist() == np.argsort(-plan)[:, :3].tolist()


@pytest.mark.filterwarnings("error")
@given(seeds, sides, temperatures)
def test_pairs_rows_and_columns_may_be_ruled_out(seed, side, temperature):
    rng = np.random.default_rng(seed)
    scores = rng.standard_normal((side, side))
    scores[(rng.random(scores.shape) < 0.6) & ~np.eye(side, dtype=bool)] = -np.inf
    offsets = sinkhorn(np.pad(scores, (0, 1), constant_values=-np.inf), temperature)
    assert offsets == pytest.approx([*pot_offsets(scores, temperature, 50), 0], abs=1e-5)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (2, 3)])
def test_no_scores_give_no_offsets(shape):
    scores = np.full(shape, -np.inf)
    assert sinkhorn(scores).tolist() == [0] * shape[1]
    assert relaxed(scores, 0.3, unmatched=0).tolist() == [0] * shape[1]


def test_impossible_arguments_are_errors():
    with pytest.raises(ValueError, match="NaN"):
        sinkhorn(np.array([[0, np.nan]]))
    with pytest.raises(ValueError, match="temperature"):
        sinkhorn(np.eye(2), 0)
    with pytest.raises(ValueError, match="strength"):
        relaxed(np.eye(2), 1, unmatched=0, strength=-1)


@given(seeds, sides, sides, temperatures, st.sampled_from([0, 0.5, 1, 3]))
def test_relaxed_reaches_its_fixed_point(seed, rows, columns, temperature, strength):
    rng = np.random.default_rng(seed)
    scores, unmatched = rng.standard_normal((rows, columns)), rng.normal(1, 1, rows)
    offsets = relaxed(scores, temperature, unmatched=unmatched, strength=strength, rounds=60)
    plan = softmax(np.column_stack([scores + offsets, unmatched]) / temperature, axis=1)
    expected = np.maximum(plan.sum(axis=0)[:-1], 1) ** -strength
    assert np.exp(offsets / temperature) == pytest.approx(expected, rel=1e-3)


@given(seeds, st.sampled_from([0.5, 2]))
def test_relaxed_is_pots_unbalanced_plan_where_every_column_is_crowded(seed, strength):
    scores, ones = np.random.default_rng(seed).standard_normal((60, 4)), np.ones(60)
    plan = ot.unbalanced.sinkhorn_unbalanced(ones, ones[:4], -scores, 1, (np.inf, strength))
    shifted = scores + relaxed(scores, 1, unmatched=-np.inf, strength=strength, rounds=60)
    assert np.exp(shifted - logsumexp(shifted, 1, keepdims=True)) == pytest.approx(plan, abs=1e-4)


def test_relaxed_lets_photos_share_a_place_or_show_none():
    scores = np.array([[5.0, 0, 0]] * 4 + [[3, 2.9, 0]] + [[0, 0, 1]] * 9)
    offsets = relaxed(scores, 0.3, unmatched=2)
    assert (scores + offsets).argmax(axis=1)[:5].tolist() == [0, 0, 0, 0, 1]
    assert offsets[1:].tolist() == [0, 0]
    assert relaxed(scores[:1], 0.3, unmatched=2).tolist() == [0, 0, 0]


@given(seeds, st.integers(0, 12), st.integers(1, 3000), st.sampled_from([0, 0.5, 0.999]))
def test_best_of_wide_rows_with_ties_and_ruled_out_columns(seed, count, width, ruled_out):
    rng = np.random.default_rng(seed)
    scores = rng.standard_normal((4, width)).round(2)
    scores[rng.random(scores.shape) < ruled_out] = -np.inf
    found = top_k(scores, count)
    assert np.array_equal(np.take_along_axis(scores, found, 1), -np.sort(-scores)[:, :count])
    assert all(len(set(row)) == len(row) for row in found)


def test_best_of_a_matrix_too_large_for_one_piece():
    scores = np.random.default_rng(0).random((2101, 2003))
    assert np.array_equal(top_k(scores, 2), np.argsort(-scores)[:, :2])
