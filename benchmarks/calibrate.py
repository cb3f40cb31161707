"""Fit the built-in confidence curves of crossfix.locate.recipes, on the tuning photos only.

python benchmarks/calibrate.py LONDON_GALLERY HURRICANE_GALLERY [CURVE...]

Both galleries are built from their gallery.csv, with the same recipe.
"""

import sys
import tempfile
from pathlib import Path

import datasets
import numpy as np
import pandas as pd

from crossfix import Gallery
from crossfix.geo import metres, to_xyz
from crossfix.images.read import read_image
from crossfix.locate.confidence import LIKELY, REVIEW, RIGHT_WITHIN, Calibration
from crossfix.locate.query import Query
from crossfix.work import parallel_map

# How much each kind of search counts in the fit. Many real posts come from places that a gallery
# does not cover, and all the more after a disaster.
IMPORTANCE = {"plain": 1, "storm": 0.15, "small": 0.2, "social": 0.2, "left out": 0.9}
LEFT_OUT_OF_FLAT_IMAGES = 0.25  # for the curve "photo", as London's photos are ordinary ones
# The fit's pull towards zero, and the mixture of gallery sizes, flatten these curves until many
# right answers are left for review. They are steepened as far as keeps 95% of the tuning photos
# that are likely within 50 m.
STEEPER = {"photo": 1.3, "panorama": 1.25}
SMALL_GALLERIES = {"london": [3, 10, 30, 100], "hurricane": [3, 6, 15]}


def example(locator, images, truth, **options):
    """Give the features of the first place for a post's pictures, and whether it is right."""
    evidence = locator.locate(Query(datasets.media(*images), **options), top=1)[0].evidence
    place, _ = locator.calibrator.best(evidence)
    is_right = metres(place.xyz, truth) <= RIGHT_WITHIN
    features = locator.calibrator.features(evidence, place)
    return {"curve": locator.calibrator.curve_name(evidence, place), "right": is_right, **features}


def tuning_posts(name, curve):
    """List each post as its first photo's row and its files."""
    photos = datasets.read(name, "photos").query("tuning")
    if curve != "post":
        step = {"london": 4 if curve == "thorough" else 2, "hurricane": 1}[name]
        return [(photo, [photo.path]) for photo in photos[::step].itertuples()]
    rng, xyz, posts = np.random.default_rng(0), to_xyz(photos.lat, photos.lon), []
    for at, photo in list(enumerate(photos.itertuples()))[:: {"london": 8, "hurricane": 1}[name]]:
        others = np.setdiff1d(np.flatnonzero(metres(xyz, xyz[at]) < 15), at)
        paths = list(photos.path.iloc[rng.permutation(others)[: rng.integers(1, 4)]])
        if at % 3 == 0 or not paths:  # a close-up that matches nothing
            paths = [*paths[:1], datasets.SOCIAL[2 * (at % 100)]]
        posts.append((photo, [photo.path, *paths]))
    return posts


def searches(name, gallery, curve):
    """Yield the name of each kind of search, with its examples."""
    posts, thorough = tuning_posts(name, curve), curve == "thorough"
    surroundings = datasets.surroundings(name, gallery.locator.index.xyz)

    def run(chosen, locator=gallery.locator, change=lambda image, _: image, hide=lambda _: None):
        def search(post):
            photo, paths = post
            images = [change(read_image(path), photo.Index) for path in paths]
            truth = to_xyz(photo.lat, photo.lon)
            return example(locator, images, truth, hidden=hide(photo), thorough=thorough)

        return list(parallel_map(search, chosen, name))

    yield "plain", run(posts)
    yield "left out", run(posts[::2] if name == "london" else posts, hide=surroundings)
    if curve not in ("photo", "panorama"):
        return
    yield "storm", run(posts[::4], change=datasets.stormy)
    strangers = datasets.SOCIAL[:: 2 * 3]
    yield "social", [example(gallery.locator, [read_image(path)], 0) for path in strangers]
    yield "small", [row for small in small_galleries(name, gallery, posts) for row in run(*small)]


def small_galleries(name, gallery, posts):
    """Yield photos from near and far, with the locator of the few images around one of them."""
    images, rng = datasets.read(name, "gallery").query("tuning"), np.random.default_rng(0)
    truths = np.array([to_xyz(photo.lat, photo.lon) for photo, _ in posts])
    for size in SMALL_GALLERIES[name]:
        centre = rng.choice(truths)
        nearest = metres(to_xyz(images.lat, images.lon), centre).argsort()[:size]
        chosen = [*metres(truths, centre).argsort()[:12], *rng.choice(len(truths), 24)]
        with tempfile.TemporaryDirectory() as folder:
            images.iloc[nearest].assign(image=images.path).to_csv(table := Path(folder, "a.csv"))
            small = Gallery.build(Path(folder, "g"), street=table, recipe=gallery.model.recipe)
            yield [posts[at] for at in chosen], small.locator


def examples(galleries, curve):
    """Tabulate the examples, with weights that add up to each kind of search's importance."""
    importance = IMPORTANCE
    if curve == "photo":
        importance = IMPORTANCE | {"left out": LEFT_OUT_OF_FLAT_IMAGES}
    if only := {"photo": "london", "panorama": "hurricane"}.get(curve):
        galleries = {only: galleries[only]}
    tables = [
        pd.DataFrame(rows).assign(data=name, case=case, weight=300 * importance[case] / len(rows))
        for name, gallery in galleries.items()
        for case, rows in searches(name, gallery, curve)
    ]
    return pd.concat(tables, ignore_index=True).query("curve == @curve").fillna(0)


def fit(table, features, steeper):
    rows = table[list(features)].to_dict("records")
    start = Calibration(dict.fromkeys(features, 0))
    curve = start.refit(rows, table.right.to_numpy(), table.weight.to_numpy())
    curve = Calibration({name: round(steeper * w, 3) for name, w in curve.weights.items()})
    chance = np.array([curve.confidence(row) for row in rows])
    likely, no_match = chance >= LIKELY, chance < REVIEW
    shares = table[["data", "case", "right"]].assign(
        confidence=chance,
        likely=likely,
        likely_and_wrong=likely & ~table.right,
        no_match=no_match,
        no_match_and_right=no_match & table.right,
    )
    print(curve.weights)
    print((100 * shares.groupby(["data", "case"]).mean()).round(1).to_string())


if __name__ == "__main__":
    opened = dict(zip(["london", "hurricane"], map(Gallery.open, sys.argv[1:3]), strict=True))
    curves = opened["london"].locator.calibrator.curves
    for chosen in sys.argv[3:] or curves:
        print(f"\n{chosen}")
        fit(examples(opened, chosen), curves[chosen].weights, STEEPER.get(chosen, 1))
