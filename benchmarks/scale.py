"""Search among 1,000,000 views: London's real vectors, and perturbed copies to fill the gallery.

python benchmarks/scale.py LONDON_GALLERY NEW_FOLDER

With noise, each view has 593 near twins. With the signs of its numbers flipped, each copy is like
another town, so a true match stands alone among strangers. That is harder, and closer to life.
"""

import shutil
import sys
import time
from pathlib import Path

import london
import numpy as np
from commands import CROSSFIX, measured
from crossfix.locate.photo import Photo

from crossfix import Gallery
from crossfix.arrays import normalize, top_k
from crossfix.gallery import vectors
from crossfix.gallery.index import link
from crossfix.gallery.store import View
from crossfix.geo import from_xyz, metres, to_xyz
from crossfix.locate.candidates import rated_places
from crossfix.locate.confidence import LIKELY
from crossfix.work import parallel_map

COPIES = 594

real, folder = Gallery.open(sys.argv[1]), Path(sys.argv[2])
search = real.locator._in_street
REAL = np.stack([search.vectors[row][0] for row in range(len(search.index))])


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
    index, basis = search.index, search.codebook.basis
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
    store.publish(store.references(), bundles, [basis], building=False)
    return Gallery.open(store.folder)


def timed(find, queries):
    started = time.perf_counter()
    found = [find(query) for query in queries]
    return found, (time.perf_counter() - started) / len(queries) * 1000


def outcomes(locator, numbers):
    def outcome(at):
        scores = locator.scores(described[at], locator.everywhere)
        [(place, chance)] = rated_places(locator, locator.evidence(scores, locator.everywhere), 1)
        away = metres(place.xyz, truths[at])
        return away <= 25, chance >= LIKELY, chance >= LIKELY and away > 50

    return list(parallel_map(outcome, numbers, ""))


def exact_outcomes(locator, matrix):
    """The same, with every cosine from NumPy. One product serves many photos, to save time."""
    found, searcher = [], locator._in_street.vectors
    for some in np.array_split(np.arange(len(queries)), 10):
        cosines = dict(zip(map(bytes, queries[some]), queries[some] @ matrix.T, strict=True))
        searcher.cosines = lambda query, _, known=cosines: known[bytes(query)][:, None]
        found += outcomes(locator, some)
    return found


def query(photo):
    return search.vlad.vectors([search.codebook.project(photo.street).features])[0]


photos = london.read(london.PHOTOS)
truths = to_xyz(photos.lat, photos.lon)
described = list(
    parallel_map(lambda path: real.locator.describe(Photo.read(path).image), photos.path, "")
)
queries = np.stack(list(parallel_map(query, described, "")))
for fill in "noise", "signs":
    large, matrix = filled(fill), np.concatenate(list(copies(fill)))
    nearest = large.locator._in_street.vectors.nearest
    exact, slow = timed(lambda one, matrix=matrix: top_k(matrix @ one, 50), queries[::10])
    found, fast = timed(lambda one, nearest=nearest: nearest(one)[:50], queries[::10])
    kept = np.mean([np.isin(*pair) for pair in zip(exact, found, strict=True)])
    print(f"{fill}: {fast:.1f} ms against {slow:.0f} ms, {slow / fast:.0f}×, keeps {kept:.1%}")

locate = [*CROSSFIX, "locate", large.store.folder, "-o", folder / "found.csv"]
for name, more in {
    "one photo": photos.path[:1],
    "one photo, --near": [photos.path[0], "--near", "51.51,-0.12", "--within", "10km"],
    "200 photos": photos.path[:1200:6],
}.items():
    print("{}: {:.1f} s, {:,.0f} MB".format(name, *measured(*locate, *more)), flush=True)
approximate = outcomes(large.locator, range(len(photos)))
for name, rows in ("approximate", approximate), ("exact", exact_outcomes(large.locator, matrix)):
    print("{}: R@1 {:.1%}, likely {:.1%}, likely but wrong {:.1%}".format(name, *np.mean(rows, 0)))
