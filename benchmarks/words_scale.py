"""Build a synthetic map of a state's size, and time Washington's captions against it.

python benchmarks/words_scale.py FOLDER [--features 1000000]

The state is Washington's real map and a grid of synthetic towns. A fifth of their names are
Washington's own, so that each of its streets and shops has dozens or hundreds of namesakes.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import osmium
import words

from crossfix import Gallery

STREETS, SHOPS = 40, 459  # in each town, whose own name makes 500 features
VOWELS = "a", "e", "i", "o", "u", "ar", "en", "il"
SYLLABLES = [first + second for first in "bcdfghklmnprstvw" for second in VOWELS]


def write_state(path, features, washington):
    random = np.random.default_rng(0)
    real = {
        name_type: [row[0] for row in washington._rows(query, name_type)]
        for name_type in ("street", "landmark")
        for query in ["SELECT name FROM names WHERE type = ?"]
    }

    def name(name_type, ending):
        if name_type and random.random() < 0.2:
            return real[name_type][random.integers(len(real[name_type]))]
        return "".join(SYLLABLES[at] for at in random.integers(128, size=3)).title() + ending

    towns, ways, ids = features // (STREETS + SHOPS + 1), [], iter(range(1, 10**9))
    with osmium.SimpleWriter(path) as writer:

        def node(lon, lat, **tags):
            writer.add_node(
                osmium.osm.mutable.Node(id=(id := next(ids)), location=(lon, lat), tags=tags)
            )
            return id

        for town in range(towns):
            west, south = -82 + town % 50 * 0.08, 36 + town // 50 * 0.08
            node(west + 0.01, south + 0.01, place="town", name=name("", ""))
            for east, north in random.uniform(0, 0.02, (SHOPS, 2)).tolist():
                node(
                    west + east, south + north, amenity="restaurant", name=name("landmark", " Cafe")
                )
            for step in np.linspace(0, 0.02, STREETS // 2).tolist():
                ways.append([node(west + step, south), node(west + step, south + 0.02)])
                ways.append([node(west, south + step), node(west + 0.02, south + step)])
        for id, nodes in enumerate(ways, start=1):
            tags = {"highway": "residential", "name": name("street", " Street")}
            writer.add_way(osmium.osm.mutable.Way(id=id, nodes=nodes, tags=tags))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--features", type=int, default=1_000_000)
    arguments = parser.parse_args()
    washington = words.open_maps(arguments.folder)["washington"]
    extract, state = arguments.folder / "state.osm.pbf", arguments.folder / "state"
    if not extract.exists():
        write_state(extract, arguments.features, washington)
    if not state.exists():
        start, real = time.perf_counter(), words.DATA / "washington" / "map.osm.pbf"
        command = "crossfix", "gallery", "build", state, "--map", extract, "--map", real
        subprocess.run([sys.executable, "-m", *command], check=True)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"Built in {time.perf_counter() - start:.0f} s ({used.ru_utime:.0f} s of CPU)")
        size = (state / "map.sqlite").stat().st_size
        print(f"Memory {used.ru_maxrss / 1e3:.0f} MB, file {size / 1e6:.0f} MB")
    posts = words.posts().query("set == 'washington' and not tuning")
    for path in arguments.folder / "washington", state:
        gallery = Gallery.open(path)
        for attempt in "first", "second":
            each = words.through_product(gallery, posts.caption.tolist())
            print(f"{path.name}, {attempt} pass: {each:.2f} ms a caption")
        located = words.locate(posts.query("names_street == 1"), {"washington": gallery})
        words.share("Within 100 m", located.error <= 100)
