import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from crossfix.evaluation.intervals import Rate
from crossfix.evaluation.scoring import Evaluation


@given(st.integers(1, 3000), st.floats(0, 1))
def test_the_interval_is_wilsons(n, share):
    expected = binomtest(hits := round(n * share), n).proportion_ci(method="wilson")
    assert Rate(hits, n).interval == pytest.approx(100 * np.array(expected), abs=1e-4)


def test_the_summary_counts_what_it_says():
    photos = pd.DataFrame(
        {
            "system": "street",
            "rank": [1, 3, 7, np.nan],
            "error_m": [5, 60, 40, 900],
            "confidence": [0.99, 0.92, 0.6, 0.1],
            "verdict": ["likely", "likely", "review", "no_match"],
        }
    )
    evaluation = Evaluation(photos, places=260)
    row = evaluation.summary().iloc[0]
    assert row[["R@1", "R@5", "R@10", "R@1%", "n"]].tolist() == [25, 50, 75, 50, 4]
    assert row[["likely", "likely_right", "median_error_m"]].tolist() == [50, 50, 50]
    assert evaluation.coverage("street")[0.5] == (Rate(3, 4), Rate(2, 3))
