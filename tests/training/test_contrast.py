import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy

from crossfix.choices import Mode
from crossfix.geo import offset, to_xyz
from crossfix.training.contrast import hard_order, info_nce, same_spot
from crossfix.training.settings import Settings
from crossfix.training.trainer import schedule


@given(st.integers(0, 1000), st.integers(2, 12))
def test_the_loss_is_symmetric_cross_entropy_with_smoothing(seed, size):
    logits = torch.tensor(np.random.default_rng(seed).normal(0, 5, (size, size))).float()
    expected = [
        cross_entropy(one, torch.arange(size), label_smoothing=0.1) for one in (logits, logits.T)
    ]
    loss = info_nce(logits, torch.zeros(size, size, dtype=torch.bool), 0.1)
    assert loss.item() == pytest.approx(sum(expected).item() / 2, rel=1e-5)


def test_photos_of_one_spot_are_not_each_others_negatives():
    logits = torch.randn(3, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    info_nce(logits, same_spot(to_xyz(*offset(40, 5, [0, 10, 200], 0))), 0.1).backward()
    assert (logits.grad == 0).nonzero().tolist() == [[0, 1], [1, 0]]


@given(st.integers(0, 1000))
def test_hard_batches_hold_look_alikes_from_different_spots(seed):
    rng = np.random.default_rng(seed)
    looks = rng.permutation(np.repeat(np.arange(10), 4))
    order = hard_order(np.eye(10)[looks], to_xyz(*offset(0, 0, 100 * np.arange(40), 0)), rng)
    assert sorted(order) == list(range(40))
    assert np.ptp(looks[order].reshape(10, 4), axis=1).max() == 0


def test_full_mode_has_the_papers_settings():
    paper = Settings.choose(Mode.FULL, None)
    assert (paper.epochs, paper.batch, paper.street_rate, paper.aerial_rate) == (40, 32, 1e-5, 1e-4)
    assert (paper.label_smoothing, paper.hard_negatives) == (0.1, False)
    assert [schedule(done, paper) for done in (0, 0.5, 1, 20.5, 40)] == pytest.approx(
        [0, 0.5, 1, 0.5, 0]
    )
