import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy
from transformers import get_cosine_schedule_with_warmup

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


@given(st.integers(2, 60), st.integers(1, 40))
def test_the_schedule_is_the_usual_warm_up_and_cosine(epochs, steps):
    settings = Settings.choose(Mode.FULL, None, epochs=epochs)
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    expected = get_cosine_schedule_with_warmup(optimizer, steps, epochs * steps).lr_lambdas[0]
    for step in range(epochs * steps):
        assert schedule(step / steps, settings) == pytest.approx(expected(step), abs=1e-9)
