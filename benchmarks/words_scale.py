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

from crossfix.clues.search import search_for
from crossfix.osm.gazetteer import Gazetteer

STREETS, SHOPS = 40, 459  # in each town, whose own name makes 500 features
VOWELS = "a", "e", "i", "o", "u", "ar", "en", "il"
SYLLABLES = [
    first + second
    for first in "bcdfghklmnprstvw"
    for second in ["a", "e", "i", "o", "u", "ar", "en", "il"]
]
BUILD = """import sys, pathlib; from crossfix.osm.build import build_map
*sources, path = map(pathlib.Path, sys.argv[1:]); build_map(sources, path)"""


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
    extract, state = arguments.folder / "state.osm.pbf", arguments.folder / "state.sqlite"
    if not extract.exists():
        write_state(extract, arguments.features, washington)
    if not state.exists():
        start, real = time.perf_counter(), words.DATA / "washington" / "map.osm.pbf"
        subprocess.run([sys.executable, "-c", BUILD, extract, real, state], check=True)
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(f"Built in {time.perf_counter() - start:.0f} s ({used.ru_utime:.0f} s of CPU)")
        print(f"Memory {used.ru_maxrss / 1e3:.0f} MB, file {state.stat().st_size / 1e6:.0f} MB")
    posts = words.posts().query("set == 'washington' and not tuning")
    for path in washington.path, state:
        gazetteer = Gazetteer(path)
        for attempt in "first", "second":
            each = words.milliseconds(
                lambda caption, gazetteer=gazetteer: search_for(gazetteer, [caption]).spots(1),
                posts.caption.tolist(),
            )
            print(f"{path.name}, {attempt} pass: {each:.2f} ms a caption")
        located = words.locate(posts.query("names_street == 1"), {"washington": gazetteer})
        words.share("Within 100 m", located.error <= 100)
