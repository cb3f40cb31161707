"""Sinkhorn and the top 10, against normalising the float64 matrix. Run it on an idle machine.

python benchmarks/sinkhorn.py [SIZE...]

The sizes are 2,347 and 12,663 unless given; the larger needs 5 GB. Peaks leave out the scores.
"""

import sys
import time
import tracemalloc

import numpy as np

from crossfix.arrays import normalize, top_k
from crossfix.locate.sinkhorn import sinkhorn


def similarities(size):
    """Z-scored cosines of noisy photos with their places. A shared direction makes some hubs."""
    rng = np.random.default_rng(0)
    places, noise = rng.standard_normal((2, size, 64), dtype=np.float32)
    scores = normalize(places + 2 * noise + 0.8) @ normalize(places + 0.4).T
    scores -= scores.mean()
    scores /= scores.std()
    return scores


def plain(scores):
    plan = np.exp(scores.astype(np.float64) / 0.3)
    for _ in range(50):
        plan /= plan.sum(axis=1, keepdims=True)
        plan /= plan.sum(axis=0, keepdims=True)
    top = np.argpartition(plan, -10, axis=1)[:, -10:]
    return np.take_along_axis(top, np.argsort(-np.take_along_axis(plan, top, axis=1)), axis=1)


def ours(scores):
    return top_k(scores + sinkhorn(scores), 10)


def measure(method, scores):
    """First candidates, the best of three times and peak bytes. Tracing is not timed."""
    tracemalloc.start()
    first = method(scores)[:, 0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    times = []
    for _ in range(3):
        started = time.perf_counter()
        method(scores)
        times.append(time.perf_counter() - started)
    print(f"  {method.__name__:5} {min(times):7.3f} s {peak / 1e6:7,.0f} MB")
    return first, min(times), peak


for size in [int(size) for size in sys.argv[1:]] or [2_347, 12_663]:
    print(f"{size:,} × {size:,}")
    scores = similarities(size)
    expected, slow, large = measure(plain, scores)
    first, fast, small = measure(ours, scores)
    print(
        f"  {slow / fast:.1f}× as fast, {small / large:.0%} of the memory, "
        f"{np.mean(first == expected):.2%} the same first candidates"
    )
