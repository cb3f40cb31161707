"""Indicators alone, and gathered into cues, dimensions and the whole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from crossfix.arrays import Floats, Mask
from crossfix.evaluation.bootstrap import ratio
from crossfix.reasoning.indicators import Indicator


class Group(NamedTuple):
    level: str  # indicator, cue, dimension, overall or decision
    group: str
    name: str
    members: tuple[str, ...]  # columns of a rater's grid


def groups_of(indicators: Sequence[Indicator]) -> list[Group]:
    groups = [Group("indicator", str(i.number), i.name, (str(i.number),)) for i in indicators]
    for level in "cue", "dimension":
        members: dict[str, list[str]] = {}
        for one in indicators:
            members.setdefault(getattr(one, level), []).append(str(one.number))
        groups += [Group(level, name, name, tuple(inside)) for name, inside in members.items()]
    every = tuple(str(one.number) for one in indicators)
    return [*groups, Group("overall", "overall", "All indicators", every)]


def membership(columns: Sequence[str], groups: Sequence[Group]) -> Mask:
    return np.array([[column in group.members for group in groups] for column in columns])


def means(figures: Floats, members: Mask) -> Floats:
    """Each group's plain mean of its indicators' figures, skipping those that are undefined."""
    weights = members.astype(float)
    return ratio(np.nan_to_num(figures) @ weights, np.isfinite(figures) @ weights)
