"""The full agreement table, against a scikit-learn loop over the same resamples.

python benchmarks/agreement.py

The scores are synthetic: two raters, 2,347 photos, 30 indicators and the decision. The loop is
timed on its first 40 resamples and scaled to 1,000. Neither time includes reading files.
"""

import time

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, cohen_kappa_score
from threadpoolctl import threadpool_limits

from crossfix.evaluation.agreement import agreement_table, indicator_groups
from crossfix.evaluation.intervals import RESAMPLES, resample_indices
from crossfix.reasoning.indicators import load_indicators

PHOTOS, TIMED = 2_347, 40
INDICATORS = load_indicators()
FIGURES = [name + end for name in ("kappa", "agreement") for end in ("", "_low", "_high")]


def raters():
    rng = np.random.default_rng(0)
    columns = [*(str(one.number) for one in INDICATORS), "decision"]
    first, other = rng.integers([3] * len(INDICATORS) + [2], size=(2, PHOTOS, len(columns)))
    second = np.where(rng.random(first.shape) < 0.6, first, other)
    return pd.DataFrame(first, columns=columns), pd.DataFrame(second, columns=columns)


def one_table(first, second, photos):
    each = {}
    for name in first:
        a, b = first[name].to_numpy()[photos], second[name].to_numpy()[photos]
        kappa = cohen_kappa_score(a, b, labels=[0, 1, 2], weights="quadratic")
        each[name] = kappa, 100 * accuracy_score(a, b)
    groups = [group.members for group in indicator_groups(INDICATORS)] + [["decision"]]
    return [np.mean([each[name] for name in members], axis=0) for members in groups]


def loop(first, second, resamples):
    own = np.array(one_table(first, second, np.arange(PHOTOS)))
    again = [
        one_table(first, second, photos) for photos in resample_indices(PHOTOS, resamples, seed=0)
    ]
    return np.stack([own, *np.percentile(again, [2.5, 97.5], axis=0)], axis=2).reshape(-1, 6)


def timed(job):
    started = time.process_time()
    return job(), time.process_time() - started


with threadpool_limits(1):
    first, second = raters()
    expected, part = timed(lambda: loop(first, second, TIMED))
    ours = agreement_table(first, second, INDICATORS, TIMED)[FIGURES]
    np.testing.assert_allclose(ours, expected, atol=1e-9)
    fast = min(timed(lambda: agreement_table(first, second, INDICATORS))[1] for _ in range(3))
slow = part / (1 + TIMED) * (1 + RESAMPLES)
print(f"The same {expected.size} figures and interval ends, on {TIMED} resamples.")
print(f"scikit-learn {slow:8.3f} s of CPU, scaled from {TIMED} resamples to {RESAMPLES:,}")
print(f"crossfix     {fast:8.3f} s of CPU, all {RESAMPLES:,} resamples: {slow / fast:.0f}× as fast")
