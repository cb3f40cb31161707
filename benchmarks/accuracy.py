"""Accuracy and confidence on London, for the held-out areas and for all.

python benchmarks/accuracy.py GALLERY [--runtime float32] [--plain-only]
"""

import argparse

import london
import numpy as np
import pandas as pd

from crossfix import Gallery, Position
from crossfix.evaluation.rates import Rate
from crossfix.evaluation.scoring import Evaluation, outcome
from crossfix.locate.photo import Photo
from crossfix.work import each

parser = argparse.ArgumentParser()
parser.add_argument("gallery")
parser.add_argument("--runtime", default="auto")
parser.add_argument("--plain-only", action="store_true")
arguments = parser.parse_args()

gallery = Gallery.open(arguments.gallery, runtime=arguments.runtime)
locator = gallery.locator
photos = london.read(london.PHOTOS)
areas = london.areas(locator.index.xyz)
everywhere = areas >= 0


def searches(row):
    def searched(system, described, allowed):
        candidates = locator.candidates(locator.search.weigh(described, allowed), 17)
        truth = Position(lat=row.lat, lon=row.lon)
        return {"system": system, "tuning": row.tuning} | outcome(candidates, truth, 25)

    plain = locator.search.describe(Photo.read(row.path).image)
    found = [searched("plain", plain, everywhere)]
    if not arguments.plain_only:
        stormy = locator.search.describe(Photo.read(london.stormy(row.path, row.Index)).image)
        found.append(searched("storm", stormy, everywhere))
        found.append(searched("area left out", plain, areas != row.area))
    return found


rows = pd.DataFrame(row for found in each(searches, list(photos.itertuples()), "") for row in found)
for title, part in ("Held-out areas", rows[~rows.tuning]), ("All areas", rows):
    evaluation = Evaluation(part, gallery.info().street_images)
    table = pd.DataFrame(evaluation.rates()).map(str)
    table.loc["median error, m"] = part.groupby("system").error_m.median().astype(str)
    table.loc["n"] = part.groupby("system").size().astype(str)
    print(f"\n{title}\n{table.to_string()}")

held_out = rows[~rows.tuning & (rows.system == "plain")]
print("\nCalibration on held-out areas")
for band, part in held_out.groupby(pd.cut(held_out.confidence, [0, 0.2, 0.5, 0.75, 0.9, 1])):
    right = Rate.of(part.error_m <= 50)
    print(f"{band}: said {part.confidence.mean():.0%}, right {right}, n {right.n}")

if not arguments.plain_only:
    likely = np.array([one.verdict == "likely" for one in gallery.locate_all(london.SOCIAL, top=1)])
    print(f"\nSocial images called likely: held out {Rate.of(likely[1::2])}, all {Rate.of(likely)}")
