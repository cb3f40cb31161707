"""Fit the built-in confidence curves of crossfix.locate.confidence, on the tuning areas only.

python benchmarks/calibrate.py GALLERY      # built from london/gallery.csv, with either recipe
"""

import sys
import tempfile
from pathlib import Path

import london
import numpy as np
from crossfix.locate.photo import Photo

from crossfix import Gallery
from crossfix.geo import metres, to_xyz
from crossfix.locate.confidence import LIKELY, RIGHT_WITHIN, Calibration, clues
from crossfix.locate.places import best_places
from crossfix.work import each


def examples(locator, described, truths, allowed=None):
    """The clues of each photo's first three places, and whether each is right."""
    xyz = locator.xyz

    def of_photo(at):
        rows = np.ones(len(xyz), bool) if allowed is None else allowed[at]
        evidence = locator.evidence(locator.scores(described[at], rows), rows)
        places = best_places(evidence.logits, xyz, 3, locator.blend)
        return [
            [rank, metres(place.xyz, truths[at]) <= RIGHT_WITHIN, *clues(evidence, xyz, place)]
            for rank, place in enumerate(places)
        ]

    return np.concatenate(list(each(of_photo, range(len(described)), "Searching")))


def in_small_galleries(gallery, described, truths, rng):
    """Galleries of the 3 to 100 images around a photo, searched for near and far photos."""
    images = london.read(london.GALLERY).query("tuning")
    for size in [3, 3, 3, 3, 10, 10, 10, 30, 30, 100]:
        centre = rng.choice(truths)
        nearest = metres(to_xyz(images.lat, images.lon), centre).argsort()[:size]
        chosen = [*metres(truths, centre).argsort()[:20], *rng.choice(len(truths), 40)]
        with tempfile.TemporaryDirectory() as folder:
            images.iloc[nearest].assign(image=images.path).to_csv(table := Path(folder, "a.csv"))
            small = Gallery.build(Path(folder, "g"), street=table, recipe=gallery.model.recipe)
            yield examples(small.locator, [described[at] for at in chosen], truths[chosen])


def cases(gallery):
    """Each kind of search, with its importance in the fit."""
    locator, rng = gallery.locator, np.random.default_rng(0)
    photos = london.read(london.PHOTOS).query("tuning")
    truths = to_xyz(photos.lat, photos.lon)
    away = metres(truths[:, None], locator.xyz)
    areas = london.areas(locator.xyz)

    def describe(sources):
        return list(each(lambda one: locator.describe(Photo.read(one).image), sources, ""))

    plain = describe(list(photos.path))
    storms = describe([london.stormy(path, at) for at, path in photos.path.items()])
    social = describe(london.SOCIAL[::2])
    return {
        "plain": (1, examples(locator, plain, truths)),
        "storm": (0.4, examples(locator, storms, truths)),
        "near": (0.2, examples(locator, plain, truths, away < 300)),
        "absent": (
            0.25,
            examples(locator, plain, truths, areas != photos.area.to_numpy()[:, None]),
        ),
        "social": (0.3, examples(locator, social, np.zeros((len(social), 3)))),
        "small": (0.5, np.concatenate(list(in_small_galleries(gallery, plain, truths, rng)))),
    }


def fit(found):
    rows = np.concatenate([rows for _, rows in found.values()])
    importance = np.concatenate([np.full(len(rows), weight) for weight, rows in found.values()])
    curve = Calibration(np.zeros(4)).refit(
        rows[:, 2:], rows[:, 1] == 1, importance / (1 + rows[:, 0]) ** 2
    )
    print(curve)
    for name, (_, rows) in found.items():
        first = rows[rows[:, 0] == 0]
        chance, right = curve.confidence(first[:, 2:]), first[:, 1]
        likely = chance >= LIKELY
        print(
            f"{name:7} right {right.mean():6.1%}  mean confidence {chance.mean():6.1%}  "
            f"likely {likely.mean():6.1%}  likely but wrong {(likely * (1 - right)).mean():5.1%}"
        )


if __name__ == "__main__":
    fit(cases(Gallery.open(sys.argv[1])))
