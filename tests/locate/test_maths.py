import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from crossfix.arrays import top_k
from crossfix.geo import metres, offset, to_xyz
from crossfix.locate.confidence import Calibration
from crossfix.locate.places import APART, best_places

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(1, 60))
def test_best_is_the_start_of_a_full_sort(seed, count):
    scores = np.random.default_rng(seed).standard_normal((3, 40))
    assert top_k(scores, count).tolist() == np.argsort(-scores)[:, :count].tolist()


@given(seeds, st.sampled_from([0.0, 179.999]))
def test_places_are_distinct_and_do_not_depend_on_how_many_are_asked_for(seed, lon):
    rng = np.random.default_rng(seed)
    xyz = to_xyz(*offset(50, lon, *rng.uniform(-200, 200, (2, 150))))
    logits = np.where(rng.random(150) < 0.8, rng.normal(0, 2, 150), -np.inf)
    places = best_places(logits, xyz, 10)
    centres = np.array([place.xyz for place in places])
    assert metres(centres[:, None], centres)[np.triu_indices(len(places), 1)].min() > APART
    assert np.isfinite(logits[[place.row for place in places]]).all()
    assert [place.row for place in best_places(logits, xyz, 3)] == [one.row for one in places[:3]]


def test_neighbours_that_agree_beat_a_lone_view_and_share_the_position():
    xyz = to_xyz(*offset(50, 0, [0, 20, 500], 0))
    first, second = best_places(np.array([5.0, 5.0, 5.5]), xyz, 5)
    assert metres(first.xyz, xyz[:2]) == pytest.approx([10, 10], abs=0.01)
    assert second.row == 2


def test_calibration_equals_logistic_regression():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((2000, 3))
    right = rng.random(2000) < 1 / (1 + np.exp(-features @ [2, -1, 0] - 0.5))
    expected = LogisticRegression().fit(features, right).predict_proba(features)[:, 1]
    examples = [{"a": a, "b": b, "c": c, "bias": 1} for a, b, c in features]
    curve = Calibration(dict.fromkeys(examples[0], 0)).refit(examples, right, np.ones(2000))
    assert list(map(curve.confidence, examples)) == pytest.approx(expected, abs=0.003)
