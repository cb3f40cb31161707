"""Measure how photos from the air are located. docs/air.md gives the results.

    python benchmarks/air.py ../shared/data WORK_FOLDER accuracy absent ranges scale speed

`calibrate` fits the confidence on the tuning photos and on simulated views. Times are CPU seconds.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

import air_baselines
import air_data
import numpy as np
from air_data import IMAGERY, NOWHERE, Example, mirrored
from PIL import Image

from crossfix import RIGHT_WITHIN, Position
from crossfix.geo import metres, to_xyz
from crossfix.locate.air import CALIBRATION, AirSearch
from crossfix.locate.confidence import LIKELY, Calibration
from crossfix.work import one_core_each

Locate = Callable[[Image.Image], tuple[Position, float]]  # gives a position and its confidence

DISTRACTORS = 150  # km², which is 100 times Joplin's area
# The widths in metres and tilts in degrees of the simulated views.
RANGES = {
    "60 to 110 m": ((60, 110), (0, 45)),
    "110 to 300 m": ((110, 300), (0, 50)),
    "300 m to 1 km": ((300, 1000), (0, 40)),
    "tilted 50 to 60°": ((110, 300), (50, 60)),
}


class Benchmark:
    def __init__(self, data: Path, work: Path, most: int) -> None:
        self.data, self.work, self.most = data, work, most
        self.galleries = {site: air_data.gallery(data / "air", site, work) for site in IMAGERY}
        self.photos = {site: air_data.photos(data / "air", site) for site in IMAGERY}

    def search(self, site: str) -> AirSearch:
        return self.galleries[site].locator.air.search

    @cached_property
    def county(self) -> AirSearch:
        raster, folder = self.data / "air" / IMAGERY["joplin"], self.work / "distractors"
        return air_data.with_distractors(self.search("joplin"), raster, DISTRACTORS, folder)

    def product(self, site: str) -> Locate:
        def locate(image: Image.Image) -> tuple[Position, float]:
            best = self.galleries[site].locate(image).best
            return best.position, best.confidence

        self.galleries[site].warm_up()
        return locate

    def simulated(self, name: str, count: int, seed: int) -> list[Example]:
        rasters = self.data / "air/joplin/after-west.tif", self.data / "air" / IMAGERY["joplin"]
        return list(islice(air_data.simulated(*rasters, *RANGES[name], seed), count))

    def others(self, folder: str, count: int, start: int = 0) -> list[Example]:
        """Read evenly spaced pictures that show neither site."""
        paths = sorted((self.data / folder).iterdir())
        paths = paths[start :: max(len(paths) // count, 2)][:count]
        return [Example(Image.open(path).convert("RGB"), NOWHERE) for path in paths]

    def accuracy(self) -> None:
        for site, photos in self.photos.items():
            report(f"{site}, tuning half", self.product(site), photos[::2][: self.most])
            report(f"{site}, other half", self.product(site), photos[1::2][: self.most])

    def absent(self) -> None:
        for site, other in zip(IMAGERY, reversed(IMAGERY), strict=True):
            photos = self.photos[other][1::2][: self.most]
            report(f"{other} in {site}", self.product(site), photos)
        social = self.others("social/photos", 6 * self.most, start=1)
        report("social media in joplin", self.product("joplin"), social)

    def ranges(self) -> None:
        for name in RANGES:
            report(f"joplin, {name}", self.product("joplin"), self.simulated(name, self.most, 100))
        crops = [air_data.cropped(photo, 0.55) for photo in self.photos["fengyuan"][1::2]]
        report("fengyuan, middle 55%", self.product("fengyuan"), crops[: self.most])

    def scale(self) -> None:
        for search in self.search("joplin"), self.county:
            ground, locate = search.ground, alone(search)
            stored = air_data.stored_bytes(ground) / 1e6 / ground.km2.sum()
            locate(self.photos["joplin"][0].image)
            name = f"{ground.km2.sum():.1f} km² at {stored:.2f} MB each"
            report(name, locate, self.photos["joplin"][1::2][: self.most])

    def speed(self) -> None:
        for site, photos in self.photos.items():
            sift = air_baselines.sift(self.data / "air" / IMAGERY[site])
            report(f"{site}, SIFT", sift, photos[1::2][: self.most])
        photos = self.photos["joplin"][1::2][: max(self.most // 5, 1)]
        exhaustive = air_baselines.exhaustive(self.data / "air" / IMAGERY["joplin"])
        report("joplin, exhaustive", exhaustive, photos)
        report("joplin, crossfix", self.product("joplin"), photos)

    def calibrate(self) -> None:
        """Fit on every step of each search, since any step can end it. Steps are kept on disk."""
        saved = self.work / "calibration.jsonl"
        done = len(saved.read_text().splitlines()) if saved.exists() else 0
        for search, example in islice(self._calibration_examples(), done, None):
            truth = to_xyz(example.truth.lat, example.truth.lon)
            steps = [
                (step.features(), bool(metres(step.placements[0].xyz, truth) <= RIGHT_WITHIN))
                for step in search.search(example.image)
                if step.placements
            ]
            with saved.open("a") as file:
                print(json.dumps(steps), file=file)
        searches = list(map(json.loads, saved.read_text().splitlines()))
        features, right = zip(*(step for steps in searches for step in steps), strict=True)
        importance = np.array([100 / len(steps) for steps in searches for _ in steps])
        print(
            Calibration(dict.fromkeys(CALIBRATION.weights, 0)).refit(
                features, np.array(right), importance
            )
        )

    def _calibration_examples(self) -> Iterator[tuple[AirSearch, Example]]:
        joplin, fengyuan = (self.photos[site][::2] for site in IMAGERY)
        views = [one for name in RANGES for one in self.simulated(name, 5, 1)]
        views += self.simulated("110 to 300 m", 16, 2)
        absent = [*map(mirrored, joplin[:14]), *self.others("panoramas/aerial", 5)]
        yield from ((self.search("joplin"), one) for one in absent + views)
        crops = [air_data.cropped(photo, 0.55) for photo in fengyuan[:4]]
        absent = list(map(mirrored, fengyuan[4:11]))
        yield from ((self.search("fengyuan"), one) for one in crops + absent)
        yield from ((self.county, one) for one in [*joplin[:10], *fengyuan[11:14]])


def alone(search: AirSearch) -> Locate:
    """Search from the air without the rest of the pipeline, which needs tiles."""

    def locate(image: Image.Image) -> tuple[Position, float]:
        *_, evidence = search.search(image)
        lat, lon = evidence.placements[0].degrees
        return Position(lat=lat, lon=lon), evidence.confidence

    return locate


def report(name: str, locate: Locate, examples: Sequence[Example]) -> None:
    def measure(example: Example) -> Iterable[float]:
        start = time.process_time()
        position, confidence = locate(example.image)
        return position.distance_to(example.truth), confidence, time.process_time() - start

    errors, confidences, seconds = np.array([measure(example) for example in examples]).T
    right, likely = errors <= RIGHT_WITHIN, confidences >= LIKELY
    print(
        f"{name}: {right.sum()} of {len(right)} right, {likely.sum()} likely, "
        f"{(likely & ~right).sum()} of those wrong; median error {np.median(errors):.0f} m; "
        f"highest wrong confidence {confidences[~right].max(initial=0):.2f}; "
        f"{seconds.mean():.2f} s a photo, median {np.median(seconds):.2f} s",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    tasks = "accuracy", "absent", "ranges", "scale", "speed", "calibrate"
    parser.add_argument("tasks", nargs="+", choices=tasks)
    parser.add_argument("--most", type=int, default=25, help="photos in each set")
    arguments = parser.parse_args()
    benchmark = Benchmark(arguments.data, arguments.work, arguments.most)
    with one_core_each():
        for task in arguments.tasks:
            getattr(benchmark, task)()
