"""A check, too small for a recall figure: the 62 real street and aerial pairs, end to end.

Each street image gives a storm-worn narrow view as its photo. Pairs are set 1 km apart, because
most have no position.
"""

import tempfile
from pathlib import Path

import datasets
import numpy as np
import pandas as pd

import crossfix
from crossfix.cli.evaluate import print_evaluation
from crossfix.images.panorama import perspective
from crossfix.images.read import read_image
from crossfix.images.storm import storm

source = datasets.DATA / "panoramas"
pairs, rng = pd.read_csv(source / "pairs.csv"), np.random.default_rng(0)
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    for row in pairs.itertuples():
        image = read_image(source / row.street)
        if row.kind == "panorama":
            image = perspective(image, yaw=rng.uniform(0, 360), fov=70, size=(448, 336))
        storm(image, rng).save(folder / f"{row.Index}.png")
    pairs.assign(
        photo=[f"{at}.png" for at in pairs.index],
        street=[source / path for path in pairs.street],
        aerial=[source / path for path in pairs.aerial],
        lat=10 + pairs.index / 111,
        lon=-30,
        split=["train"] * 30 + ["validation"] * 8 + ["test"] * 24,
    ).to_csv(triplets := folder / "triplets.csv", index=False)
    model = crossfix.train(triplets, folder / "model", batch=16)
    print_evaluation(crossfix.evaluate_triplets(triplets, model=model))
