"""How well a judge tells a photo's own place from a look-alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from crossfix.arrays import Floats, Mask
from crossfix.errors import ServiceError, TableError
from crossfix.evaluation.intervals import Rate
from crossfix.evaluation.pairs import APART, CaseReader, look_alikes, views_of
from crossfix.reasoning.judge import Judge, LazyCase, Opinion, run_judge
from crossfix.work import log

_RESAMPLES = 2000


@dataclass(frozen=True)
class Audit:
    """The opinions on each photo's true and false pair, where both were answered."""

    pairs: Sequence[tuple[Opinion, Opinion]]
    failed: int  # photos left out because an answer failed

    def accepted(self) -> tuple[Rate, Rate]:
        """Count how many true pairs, and how many false ones, the judge called a match."""
        said = np.array([[opinion.decision == "match" for opinion in pair] for pair in self.pairs])
        return Rate.of(said[:, 0]), Rate.of(said[:, 1])

    def table(self) -> pd.DataFrame:
        """Tabulate the accuracy in percent and the AUC, with 95% intervals."""
        beliefs = np.array([[opinion.belief for opinion in pair] for pair in self.pairs])
        findings = [[opinion.findings for opinion in pair] for pair in self.pairs]
        scores = np.array([[[f.score for f in found] for found in pair] for pair in findings])
        support = np.array([[[f.support for f in found] for found in pair] for pair in findings])
        rows = [
            _measured("decision", "", beliefs > 0.5, beliefs),
            _measured("total", "", scores.mean(axis=2) >= 1, support.sum(axis=2)),
        ]
        for at, indicator in enumerate(finding.indicator for finding in findings[0][0]):
            says_match, strength = scores[..., at] >= 1, support[..., at]
            rows.append(_measured(str(indicator.number), indicator.name, says_match, strength))
        return pd.DataFrame(rows).assign(failed=self.failed, model=self.pairs[0][0].model)


def run_audit(triplets: pd.DataFrame, judge: Judge, photos: int | None, seed: int) -> Audit:
    rows, reader = triplets.to_dict("records"), CaseReader()
    chosen = np.random.default_rng(seed).permutation(len(rows))[:photos].tolist()
    cases: list[LazyCase] = []
    for at, other in look_alikes(triplets, chosen).items():
        own, far = rows[at], rows[other]
        # Both get the same kinds of view, or a missing one would give the answer away.
        if views_of(own, far):
            for place, other_place in (own, far), (far, own):
                read = partial(reader.read, own["photo"], views_of(place, other_place))
                cases.append((f"{own['id']} at {place['id']}", read))
    if not cases:
        raise TableError(
            f"No readable photo has a look-alike {APART} m away or more: add triplets from "
            "further apart."
        )
    if lacking := len(chosen) - len(cases) // 2:
        log.warning("Photos left out for lack of a look-alike: %d.", lacking)
    opinions = run_judge(judge, cases)
    pairs = list(zip(opinions[::2], opinions[1::2], strict=True))
    answered = [pair for pair in pairs if not any(opinion.error for opinion in pair)]
    if not answered:
        raise ServiceError("The judge answered no photo's two pairs: mend the failures above.")
    return Audit(answered, len(pairs) - len(answered))


def auc(strength: Floats) -> Floats:
    """Give the chance that a true pair outscores a false one, from axes (..., photo, pair)."""
    count = strength.shape[-2]
    ranks = rankdata(strength.reshape(*strength.shape[:-2], -1), axis=-1)
    area: Floats = (ranks[..., ::2].mean(axis=-1) - (count + 1) / 2) / count
    return area


def _measured(group: str, name: str, says_match: Mask, strength: Floats) -> dict[str, Any]:
    right = Rate.of(says_match == [True, False])
    # A photo's two pairs are not independent, so they are drawn together.
    draws = np.random.default_rng(0).integers(len(strength), size=(_RESAMPLES, len(strength)))
    low, high = np.quantile(auc(strength[draws]), [0.025, 0.975])
    return {
        "group": group,
        "name": name,
        "n": right.n,
        "accuracy": round(right.percent, 1),
        "accuracy_low": round(right.interval[0], 1),
        "accuracy_high": round(right.interval[1], 1),
        "auc": round(float(auc(strength)), 3),
        "auc_low": round(low, 3),
        "auc_high": round(high, 3),
    }
