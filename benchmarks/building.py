"""Builds from a server with 100 ms of latency against the disk, and memory at ten times the images.

python benchmarks/building.py NEW_FOLDER [IMAGES]

The server runs on the same cores. For the larger build, London's images are repeated with a few
bytes added, so that each counts as new.
"""

import sys
from pathlib import Path

import datasets
import numpy as np
from commands import CROSSFIX, measured

sys.path.append(str(Path(__file__).parents[1] / "tests" / "sources"))
from fakes import Photo, Services

ROUNDS = 5  # in turn, of which the median counts

folder, count = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 400
folder.mkdir(parents=True)
images = datasets.read("london", "gallery")


def on_disk(count):
    rows = images.iloc[[at % len(images) for at in range(count)]].reset_index()
    for at, path in enumerate(rows.path):
        (folder / f"{at}.jpg").write_bytes(path.read_bytes() + str(at).encode())
    rows = rows.assign(image=[f"{at}.jpg" for at in rows.index])
    rows.to_csv(table := folder / f"{count}.csv", index=False)
    return table


def build(name, *options, **environment):
    return measured(*CROSSFIX, "gallery", "build", folder / name, *options, **environment)


photos = [
    Photo(row.lat, row.lon, heading=row.heading, content=row.path)
    for row in images[:count].itertuples()
]
online = "--area", "-0.25,51.45,0,51.6", "--spacing", "0"
sources = {"disk": [on_disk(count)]} | {
    name: [name, *online] for name in ("panoramax", "mapillary")
}
with Services(photos, latency=0.1) as services:
    rounds = [
        [
            build(f"{name}{at}", "--street", *sources[name], **services.environment)
            for name in sources
        ]
        for at in range(ROUNDS)
    ]
disk, memory = np.median(rounds, axis=0)[0]
for name, times in zip(sources, np.array(rounds)[..., 0].T, strict=True):
    fetched, seconds = len(list((folder / f"{name}0" / "images").glob("*/*.jpg"))), np.median(times)
    print(f"{fetched:,} from {name}: {seconds:.1f} s of {times.round(1)}, {seconds / disk:.2f}×")
print(f"{count:,} images: {memory:,.0f} MB", flush=True)
seconds, larger = build("larger", "--street", on_disk(10 * count))
print(
    f"{10 * count:,} images: {seconds:.0f} s, {larger:,.0f} MB, {larger / memory:.2f}× the memory"
)
