"""Accuracy and confidence on London or the hurricane town, for the held-out photos and for all.

python benchmarks/accuracy.py london|hurricane GALLERY [CASE...] [--held-out] [--runtime float32]

The cases are plain, storm, "left out", thorough, "thorough, left out", and on the hurricane town
also together, "together, left out" and pan. The default is all of them.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import datasets
import numpy as np
import pandas as pd

from crossfix import Gallery, Position
from crossfix.evaluation.intervals import Rate
from crossfix.evaluation.scoring import Evaluation
from crossfix.images.panorama import perspective
from crossfix.images.read import read_image
from crossfix.locate.query import Media, Query
from crossfix.work import parallel_map

CASES = ["plain", "storm", "left out", "thorough", "thorough, left out"]
CASES_OF_POSTS = ["together", "together, left out", "pan"]


def synthetic_pan(photo):
    """Film a full turn in eight seconds, inside the panorama that the photo was cut from."""
    panorama = read_image(datasets.DATA / "hurricane" / "after" / f"{photo.place:03}.jpg")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pan.mp4")
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, (448, 336))
        for yaw in np.linspace(0, 360, 80):
            view = perspective(panorama, yaw=yaw, fov=65, size=(448, 336))
            writer.write(np.asarray(view)[..., ::-1])
        writer.release()
        return Media.read(path)


def outcomes(gallery, name, case, *, held_out):
    """Locate each photo, or each place's first photo together with the others, as `locate` does."""
    photos, locator = datasets.read(name, "photos"), gallery.locator
    if held_out:
        photos = photos[~photos.tuning]
    surroundings = datasets.surroundings(name, locator.index.xyz)

    def files(photo):
        if case == "pan":
            return [synthetic_pan(photo)]
        if case == "storm":
            return datasets.media(datasets.stormy(read_image(photo.path), photo.Index))
        paths = photos.path[photos.place == photo.place] if "together" in case else [photo.path]
        return list(map(Media.read, paths))

    def locate(photo):
        hidden = surroundings(photo) if "left out" in case else None
        query = Query(files(photo), hidden=hidden, thorough="thorough" in case)
        answers = locator.locate(query, top=17)
        result = max(answers, key=lambda answer: answer.result.best.confidence).result
        truth = Position(lat=photo.lat, lon=photo.lon)
        errors = [truth.distance_to(candidate.position) for candidate in result.candidates]
        return {
            "system": case,
            "tuning": photo.tuning,
            "rank": next((rank for rank, error in enumerate(errors, 1) if error <= 25), np.nan),
            "error_m": round(errors[0], 1),
            "confidence": result.best.confidence,
            "verdict": result.verdict,
        }

    chosen = photos.drop_duplicates("place") if case in CASES_OF_POSTS else photos
    return pd.DataFrame(parallel_map(locate, list(chosen.itertuples()), case))


def report(rows, places):
    for title, part in ("Held out", rows[~rows.tuning]), ("All", rows):
        rates = Evaluation(part, places).rates()
        for system, own in part.groupby("system"):
            is_no_match = own.verdict == "no_match"
            rates[system]["no_match"] = Rate.of(is_no_match)
            rates[system]["no_match_of_right"] = Rate.of(is_no_match[own.error_m <= 50])
        table = pd.DataFrame(rates).map(str)
        table.loc["median error, m"] = part.groupby("system").error_m.median().astype(str)
        table.loc["n"] = part.groupby("system").size().astype(str)
        print(f"\n{title}\n{table.to_string()}")

    held_out = rows[~rows.tuning & (rows.system == "plain")]
    for band, part in held_out.groupby(pd.cut(held_out.confidence, [0, 0.2, 0.5, 0.75, 0.9, 1])):
        right = Rate.of(part.error_m <= 50)
        print(f"Held out, {band}: said {part.confidence.mean():.0%}, right {right}, n {right.n}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("name", choices=["london", "hurricane"])
    parser.add_argument("gallery")
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--runtime", default="auto")
    parser.add_argument("--held-out", action="store_true")
    asked = parser.parse_args()
    opened = Gallery.open(asked.gallery, runtime=asked.runtime)
    cases = asked.cases or CASES + (CASES_OF_POSTS if asked.name == "hurricane" else [])
    found = pd.concat(outcomes(opened, asked.name, case, held_out=asked.held_out) for case in cases)
    report(found, opened.info().street_images)
