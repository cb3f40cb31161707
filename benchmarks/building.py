"""Builds from a server with 100 ms of latency against the disk, and memory at ten times the images.

python benchmarks/building.py NEW_FOLDER [IMAGES]

The server runs on the same cores. For the larger build, London's images are repeated with a few
bytes added, so that each counts as new.
"""

import sys
from pathlib import Path

import london
from commands import CROSSFIX, measured

sys.path.append(str(Path(__file__).parents[1] / "tests" / "sources"))
from fakes import Photo, Services

folder, count = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 400
folder.mkdir(parents=True)
images = london.read(london.GALLERY)


def on_disk(count):
    rows = images.iloc[[at % len(images) for at in range(count)]].reset_index()
    for at, path in enumerate(rows.path):
        (folder / f"{at}.jpg").write_bytes(path.read_bytes() + str(at).encode())
    rows = rows.assign(image=[f"{at}.jpg" for at in rows.index])
    rows.to_csv(table := folder / f"{count}.csv", index=False)
    return table


def build(name, *options, **environment):
    return measured(*CROSSFIX, "gallery", "build", folder / name, *options, **environment)


disk, memory = build("disk", "--street", on_disk(count))
print(f"{count:,} images on disk: {disk:.1f} s, {memory:,.0f} MB", flush=True)
photos = [
    Photo(row.lat, row.lon, heading=row.heading, content=row.path)
    for row in images[:count].itertuples()
]
with Services(photos, latency=0.1) as services:
    for name in "panoramax", "mapillary":
        options = "--street", name, "--area", "-0.25,51.45,0,51.6", "--spacing", "0"
        seconds, _ = build(name, *options, **services.environment)
        fetched = len(list((folder / name / "images").glob("*/*.jpg")))
        print(f"{fetched:,} from {name}: {seconds:.1f} s, {seconds / disk:.2f}×", flush=True)
seconds, larger = build("larger", "--street", on_disk(10 * count))
print(
    f"{10 * count:,} images: {seconds:.0f} s, {larger:,.0f} MB, {larger / memory:.2f}× the memory"
)
