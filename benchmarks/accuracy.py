"""Accuracy and confidence on London, for the held-out areas and for all.

python benchmarks/accuracy.py GALLERY [--runtime float32] [--plain-only]
"""

import argparse

import london
import numpy as np
import pandas as pd
from crossfix.locate.batch import batch_offsets
from crossfix.locate.photo import Photo

from crossfix import Gallery
from crossfix.evaluation.intervals import Rate
from crossfix.evaluation.scoring import Evaluation
from crossfix.geo import metres, to_xyz
from crossfix.locate.candidates import rated_places
from crossfix.locate.confidence import verdict
from crossfix.work import each

parser = argparse.ArgumentParser()
parser.add_argument("gallery")
parser.add_argument("--runtime", default="auto")
parser.add_argument("--plain-only", action="store_true")
arguments = parser.parse_args()

gallery = Gallery.open(arguments.gallery, runtime=arguments.runtime)
locator = gallery.locator
areas = london.areas(locator.xyz)


def searches(row):
    plain = locator.describe(Photo.read(row.path).image)
    asked = {"plain": (plain, locator.everywhere)}
    if not arguments.plain_only:
        stormy = locator.describe(Photo.read(london.stormy(row.path, row.Index)).image)
        asked |= {
            "storm": (stormy, locator.everywhere),
            "area left out": (plain, areas != row.area),
        }
    return {
        system: locator.evidence(locator.scores(photo, allowed), allowed)
        for system, (photo, allowed) in asked.items()
    }


def outcome(system, row, evidence, offsets=0):
    places = rated_places(locator, evidence, 17, offsets)
    errors = [float(metres(place.xyz, to_xyz(row.lat, row.lon))) for place, _ in places]
    return {
        "system": system,
        "tuning": row.tuning,
        "rank": next((rank for rank, error in enumerate(errors, 1) if error <= 25), np.nan),
        "error_m": round(errors[0], 1),
        "confidence": places[0][1],
        "verdict": verdict(places[0][1]),
    }


photos = list(london.read(london.PHOTOS).itertuples())
found = list(zip(photos, each(searches, photos, ""), strict=True))
outcomes = [outcome(system, row, one) for row, some in found for system, one in some.items()]
offsets = batch_offsets(locator, np.stack([some["plain"].logits for _, some in found]))
outcomes += [outcome("--sinkhorn", row, some["plain"], offsets) for row, some in found]
rows = pd.DataFrame(outcomes)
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
