"""Search among 1,000,000 views: London's real vectors, and perturbed copies to fill the gallery.

python benchmarks/scale.py LONDON_GALLERY NEW_FOLDER

With noise, each view has 593 near twins. With the signs of its numbers flipped, each copy is like
another town, so a true match stands alone among strangers. That is harder, and closer to life.
"""

import shutil
import sys
import time
from pathlib import Path

import datasets
import numpy as np
from commands import CROSSFIX, measured

from crossfix import Gallery, Position
from crossfix.arrays import normalize, top_k
from crossfix.gallery import vectors
from crossfix.gallery.index import link
from crossfix.gallery.store import View
from crossfix.geo import from_xyz, to_xyz
from crossfix.locate.query import Photo

COPIES = 594

real, folder = Gallery.open(sys.argv[1]), Path(sys.argv[2])
search, index = real.locator.sources["street"], real.locator.index.street
REAL = np.stack([search._vectors[row][0] for row in range(len(index))])


def copies(fill):
    rng = np.random.default_rng(0)
    yield REAL
    for _ in range(COPIES - 1):
        if fill == "noise":
            yield normalize(REAL + 0.5 * normalize(rng.standard_normal(REAL.shape, dtype="f")))
        else:
            yield REAL * rng.choice(np.float32([-1, 1]), REAL.shape[1])


def filled(fill):
    """The copies lie 25 km apart, and share one set of scrambled patch features."""
    store = Gallery.open(shutil.copytree(real.store.folder, folder / fill)).store
    basis = search._compressor.basis
    scrambled = [
        View(None, view.features[:518] + view.features[:517:-1])  # after a head of 256 cells
        for view in store.views_by_id(index.views)
    ]
    store.add_views(basis, [("copy", scrambled)])
    lat, lon = from_xyz(index.xyz)
    north, east = np.divmod(np.arange(COPIES)[:, None], 25)
    street = vectors.write_vectors(store.index_folder, (part[:, None] for part in copies(fill)))
    street |= {
        "views": np.r_[index.views, np.tile(store.view_ids(basis)["copy"], COPIES - 1)],
        "references": np.tile(index.references, COPIES),
        "xyz": to_xyz((lat - north / 4).ravel(), (lon + east / 3).ravel()),
    }
    names = "codebook", "vlad", "trust"
    bundles = dict(zip(names, store.bundles(*names), strict=True))
    bundles |= {"street": street, "links": link(street["xyz"], [])}
    store.publish(store.references(), bundles, [basis])
    return Gallery.open(store.folder)


def timed(find, queries):
    started = time.perf_counter()
    found = [find(query) for query in queries]
    return found, (time.perf_counter() - started) / len(queries) * 1000


def query(path):
    description = next(real.locator.describer.passes(Photo.read(path).image, ["street"]))
    return search._vlad.vectors([search._compressor.project(description["street"][0]).features])[0]


photos = datasets.read("london", "photos")[::6]
queries = np.stack([query(path) for path in photos.path])
for fill in "noise", "signs":
    large, matrix = filled(fill), np.concatenate(list(copies(fill)))
    nearest = large.locator.sources["street"]._vectors.nearest
    exact, slow = timed(lambda one, matrix=matrix: top_k(matrix @ one, 50), queries)
    found, fast = timed(lambda one, nearest=nearest: nearest(one)[:50], queries)
    kept = np.mean([np.isin(*pair) for pair in zip(exact, found, strict=True)])
    print(f"{fill}: {fast:.1f} ms against {slow:.0f} ms, {slow / fast:.0f}×, keeps {kept:.1%}")

locate = [*CROSSFIX, "locate", large.store.folder, "-o", folder / "found.csv"]
for name, more in {
    "one photo": photos.path[:1],
    "one photo, --near": [photos.path.iloc[0], "--near", "51.51,-0.12", "--within", "10km"],
    "200 photos": photos.path[:200],
}.items():
    print("{}: {:.1f} s, {:,.0f} MB".format(name, *measured(*locate, *more)), flush=True)
for name, gallery in ("London alone", real), ("among a million", large):
    results = gallery.locate_all(photos.path, top=1)
    truths = (Position(lat=photo.lat, lon=photo.lon) for photo in photos.itertuples())
    errors = np.array(
        [r.best.position.distance_to(t) for r, t in zip(results, truths, strict=True)]
    )
    likely = np.array([result.verdict == "likely" for result in results])
    shares = np.mean([errors <= 25, likely, likely & (errors > 50)], axis=1)
    print("{}: R@1 {:.1%}, likely {:.1%}, likely but wrong {:.1%}".format(name, *shares))
