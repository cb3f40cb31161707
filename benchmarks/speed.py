"""Whole commands, start to exit, against the plain loop. Run it on an idle machine.

python benchmarks/speed.py NEW_GALLERY
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import datasets
import pandas as pd
from commands import CROSSFIX, measured

PLAIN = [sys.executable, Path(__file__).with_name("plain_loop.py")]


def seconds(*command):
    return measured(*command)[0]


gallery = Path(sys.argv[1])
if gallery.exists():
    sys.exit(f"{gallery} exists, so there would be no build to time.")
images, photos = datasets.read("london", "gallery").path, datasets.read("london", "photos").path

plain = float(subprocess.check_output([*PLAIN, *images[::28]], stderr=subprocess.DEVNULL))
print(f"plain loop     {plain:5.1f} images/s")
rate = len(images) / seconds(
    *CROSSFIX, "gallery", "build", gallery, "--street", datasets.DATA / "london" / "gallery.csv"
)
print(f"gallery build  {rate:5.1f} images/s  {rate / plain:.1f}×")
with tempfile.TemporaryDirectory() as folder:
    locate = [*CROSSFIX, "locate", gallery]
    rate = len(photos) / seconds(*locate, photos[0].parent, "-o", Path(folder, "all.csv"))
    print(f"batch locate   {rate:5.1f} photos/s  {rate / plain:.1f}×")
    script = statistics.median(seconds(*PLAIN, photo) for photo in photos[:3])
    print(f"plain script   {script:5.2f} s")
    for name, output in ("one photo", []), ("with HTML", ["-o", Path(folder, "one.html")]):
        one = statistics.median(seconds(*locate, photo, *output) for photo in photos[:5])
        print(f"{name:14} {one:5.2f} s  {script / one:.1f}×")
    # One doubtful photo converts the model. Three others are then timed, with no view cached.
    rows = pd.read_csv(Path(folder, "all.csv")).query("rank == 1 and verdict == 'review'")
    seconds(*locate, rows.photo.iloc[0], "--thorough")
    shutil.rmtree(gallery / "cache")
    for name in "thorough, cold", "thorough, again":
        taken = statistics.median(seconds(*locate, p, "--thorough") for p in rows.photo[:300:100])
        print(f"{name:15} {taken:5.2f} s  {script / taken:.1f}×")
size = sum(path.stat().st_size for path in [gallery / "gallery.sqlite", *gallery.glob("index/*")])
print(f"all but the pictures: {size / len(images):,.0f} bytes a view")
