"""Locating by words: accuracy, calibration and speed on real posts.

python benchmarks/words.py FOLDER_FOR_GALLERIES [--tuning]
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from rapidfuzz import fuzz, process, utils

from crossfix import Gallery
from crossfix.geo import distance

DATA = Path(__file__).parents[2] / "shared" / "data" / "words"
SQUARES = {"washington": 0.008, "manhattan": 0.004}  # degrees


def open_galleries(folder):
    for town in SQUARES:
        if not (folder / town).exists():
            Gallery.build(folder / town, map=DATA / town / "map.osm.pbf")
    return {town: Gallery.open(folder / town) for town in SQUARES}


def open_maps(folder):
    return {town: gallery.gazetteer for town, gallery in open_galleries(folder).items()}


def posts():
    """Read all posts. Those on the black squares of a chessboard tune, and the others report.

    Harvey's posts have no position, are read against Washington's map, and are split by parity.
    """
    tables = []
    for town, side in SQUARES.items():
        table = pd.read_csv(DATA / town / "posts.csv")
        tuning = (table.lat // side + table.lon // side) % 2 == 0
        tables.append(table.assign(set=town, map=town, tuning=tuning))
    lines = (DATA / "harvey.jsonl").read_text(encoding="utf-8").splitlines()
    harvey = pd.DataFrame({"caption": [json.loads(line)["text"] for line in lines]})
    tables.append(harvey.assign(set="harvey", map="washington", tuning=harvey.index % 2 == 0))
    return pd.concat(tables, ignore_index=True)


def locate(table, galleries):
    rows = []
    for post in table.itertuples():
        found = galleries[post.map].locate(caption=post.caption, top=1).candidates
        row = {"error": np.inf, "confidence": 0.0, "radius": np.nan, "quotes": ""}
        for spot in found:
            error = float(distance(post.lat, post.lon, spot.position.lat, spot.position.lon))
            row = {"error": error, "confidence": spot.confidence, "radius": spot.radius_m}
            row["quotes"] = " | ".join(spot.quotes)
        rows.append(row)
    return table.join(pd.DataFrame(rows, table.index))


def share(label, hits):
    print(f"{label}: {hits.mean():.1%} of {len(hits)}")


def report(located):
    washington, manhattan, harvey = (located[located.set == name] for name in [*SQUARES, "harvey"])
    share("Washington, names a street, 100 m", washington.query("names_street == 1").error <= 100)
    share("Washington, all, 100 m", washington.error <= 100)
    share("Manhattan, all, 100 m", manhattan.error <= 100)
    answered = pd.concat([washington, manhattan]).dropna(subset="radius")
    for town, rows in answered.groupby("set"):
        share(
            f"{town}: within radius (median {rows.radius.median():.0f} m)",
            rows.error <= rows.radius,
        )
    doubtful = answered.query("confidence >= 0.2")
    share("Within radius, of those for review", doubtful.error <= doubtful.radius)
    share("Harvey, confidence of 50% or more", harvey.confidence >= 0.5)
    share("Harvey, confidence of 20% or more", harvey.confidence >= 0.2)
    bands = answered.assign(m50=answered.error <= 50, m100=answered.error <= 100).groupby(
        pd.cut(answered.confidence, [0, 0.1, 0.2, 0.35, 0.5, 0.7, 1])
    )
    print(bands[["confidence", "m50", "m100"]].mean().assign(n=bands.size()).round(2))


def milliseconds(job, captions):
    start = time.process_time()
    for caption in captions:
        job(caption)
    return 1000 * (time.process_time() - start) / len(captions)


def through_product(gallery, captions, top=1):
    return milliseconds(lambda caption: gallery.locate(caption=caption, top=top), captions)


def speed(folder, captions):
    """Time a freshly opened gallery against fuzzy scans of all its names."""
    names = Gallery.open(folder).gazetteer._rows("SELECT name FROM names")
    names = [utils.default_process(name) for (name,) in names]

    def whole_caption(caption):
        return process.extract(utils.default_process(caption), names)

    def each_phrase(caption, scorer=fuzz.ratio):
        words = utils.default_process(caption).split()
        phrases = {" ".join(words[at : at + n]) for at in range(len(words)) for n in (1, 2, 3)}
        return [process.extractOne(phrase, names, scorer=scorer) for phrase in phrases]

    scans = {
        "the whole caption, by WRatio": milliseconds(whole_caption, captions[::10]),
        "each phrase, by ratio": milliseconds(each_phrase, captions[::10]),
        "each phrase, by WRatio": milliseconds(
            partial(each_phrase, scorer=fuzz.WRatio), captions[::50]
        ),
    }
    for top in 1, 10:
        ours = through_product(Gallery.open(folder), captions, top)
        print(f"With {top} candidates, a caption takes {ours:.2f} ms")
        for scan, theirs in scans.items():
            print(f"  Scanning for {scan}: {theirs:.1f} ms, {theirs / ours:.1f} times that")


def pictures(gallery):
    """Read the text in real disaster pictures, none of which shows the gallery's town."""
    results, paths = [], sorted((DATA.parent / "social" / "photos").glob("*.jpg"))[::4]
    gallery.warm_up()
    each = milliseconds(lambda path: results.append(gallery.locate(path, top=1)), paths)
    print(f"Reading the text of a picture takes {each:.0f} ms")
    share("Pictures from elsewhere, 20% or more", np.array([r.confidence >= 0.2 for r in results]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tuning", action="store_true", help="report on the tuning half")
    arguments = parser.parse_args()
    table = posts()
    table = table[table.tuning == arguments.tuning]
    located = locate(table, open_galleries(arguments.folder))
    located.to_csv(arguments.folder / "located.csv", index=False)
    report(located)
    if not arguments.tuning:
        pictures(Gallery.open(arguments.folder / "washington"))
        speed(
            arguments.folder / "washington",
            table[table.set == "washington"].caption.tolist(),
        )
