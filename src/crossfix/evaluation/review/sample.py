"""Choose the photos that experts will see, and give them names that say nothing."""

import hashlib
import math

import numpy as np
import pandas as pd

from crossfix import fema

NOT_GIVEN = "Not given"


def severities(ids: pd.Index, *tables: pd.DataFrame) -> "pd.Series[str]":
    """Each photo's damage severity, from the first table that gives it."""
    found = pd.Series("", index=ids, dtype="str")
    for table in tables:
        for name in table.columns.intersection(["severity", "damage"]):
            found = found.where(found.ne(""), table.set_index("id")[name].reindex(ids).fillna(""))
    return found.map(lambda cell: fema.damage(cell) or cell.capitalize() or NOT_GIVEN)


def draw(severity: "pd.Series[str]", percent: float, seed: int) -> pd.DataFrame:
    """`item, id, severity` for that share of the photos, rounded up, in random order.

    Each severity gets one photo first, and the rest go in proportion (Sainte-Laguë's method).
    """
    rng = np.random.default_rng(seed)
    photos = severity.sort_index().rename_axis("id").rename("severity").reset_index()
    photos = photos.sample(frac=1, random_state=rng)
    strata = photos.groupby("severity")["id"]
    turn, size = strata.cumcount(), strata.transform("size")
    queue = ((turn + 0.5) / size).where(turn > 0, -size).sort_values(kind="stable")
    wanted = math.ceil(round(len(photos) * percent / 100, 6))
    chosen = photos.loc[queue.index[: max(1, wanted)]].sample(frac=1, random_state=rng)
    # The ending ties a sheet to this sample, so that one from another review cannot pass for it.
    ending = hashlib.sha256("\n".join(chosen["id"]).encode()).hexdigest()[:4]
    items = [f"P{number:03}-{ending}" for number in range(1, len(chosen) + 1)]
    return chosen.assign(item=items)[["item", "id", "severity"]].reset_index(drop=True)
