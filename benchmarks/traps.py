"""How often things that are no evidence of a place make a wrong one `likely`.

python benchmarks/traps.py LONDON_GALLERY HURRICANE_GALLERY

The photos are held out from tuning. The overlays and the blank frames are synthetic.
"""

import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from crossfix import Gallery, GalleryError, Position
from crossfix.geo import offset
from crossfix.images.read import read_image
from crossfix.work import parallel_map

rng = np.random.default_rng(1)


def sample(name, count):
    return list(
        datasets.read(name, "photos").query("~tuning").sample(count, random_state=1).itertuples()
    )


def report(case, photos, results):
    """Print how many results are likely and wrong, and how many are right."""
    pairs = [(photo, result) for photo, result in zip(photos, results, strict=True) if result]
    errors = [r.best.position.distance_to(Position(lat=p.lat, lon=p.lon)) for p, r in pairs]
    right, likely = np.array(errors) <= 50, np.array([r.verdict == "likely" for _, r in pairs])
    named = sum("better match" in " ".join(result.notes) for _, result in pairs)
    print(
        f"{case:34} n {len(pairs):3}  likely and wrong {np.sum(likely & ~right):2}  "
        f"right {right.sum():3}  likely {likely.sum():3}  better match named {named}",
        flush=True,
    )


@contextmanager
def gallery_with(changed):
    """Build a gallery of 53 London images, of which the first few are replaced by `changed`."""
    images = datasets.read("london", "gallery").query("tuning")
    start = rng.integers(len(images) - 5)
    chosen = pd.concat([images[start : start + 5], images.sample(48, random_state=start)])
    with tempfile.TemporaryDirectory() as folder:
        paths = list(chosen.path)
        for at, image in enumerate(changed(map(read_image, paths[:5]))):
            image.save(path := Path(folder, f"{at}.jpg"), quality=90)
            paths[at] = path
        chosen.assign(image=paths).to_csv(table := Path(folder, "gallery.csv"))
        yield Gallery.build(Path(folder, "gallery"), street=table)


def overlays():
    photos = sample("london", 20)
    for kind in datasets.OVERLAYS:

        def overlaid(images, kind=kind):
            return [datasets.overlaid(image, kind) for image in images]

        with gallery_with(overlaid) as gallery:
            report(kind, photos, gallery.locate_all(overlaid(read_image(p.path) for p in photos)))


def blanks():
    def frames(_=None):
        noises = (
            rng.normal(level, noise, (256, 341)) for level in (0, 8, 128, 255) for noise in (0, 3)
        )
        return [Image.fromarray(noise.clip(0, 255).astype("u1")).convert("RGB") for noise in noises]

    with gallery_with(lambda _: frames()[:5]) as gallery:
        report("blank", sample("london", 8), gallery.locate_all(frames()))


def hints_and_mirrors(name, gallery):
    photos = sample(name, 100)
    turns, misses = rng.uniform(0, 2 * np.pi, 100), rng.uniform(170, 300, 100)

    def with_wrong_hint(at):
        east, north = misses[at] * np.cos(turns[at]), misses[at] * np.sin(turns[at])
        lat, lon = map(float, offset(photos[at].lat, photos[at].lon, east, north))
        try:
            return gallery.locate(photos[at].path, near=Position(lat=lat, lon=lon), within=100)
        except GalleryError:  # there is no imagery there
            return None

    report(f"{name}, wrong hint", photos, list(parallel_map(with_wrong_hint, range(100), name)))
    mirrored = [ImageOps.mirror(read_image(photo.path)) for photo in photos]
    report(f"{name}, mirrored", photos, gallery.locate_all(mirrored))


def collages(gallery):
    photos, pairs = sample("london", 40), []
    for photo, other in zip(photos, datasets.SOCIAL[1::2], strict=False):
        image = read_image(photo.path)
        pair = ImageOps.expand(image, (0, 0, image.width, 0))
        pair.paste(ImageOps.fit(read_image(other), image.size), (image.width, 0))
        pairs.append(pair)
    report("alone", photos, gallery.locate_all([photo.path for photo in photos]))
    report("beside another photo", photos, [gallery.locate(pair) for pair in pairs])


if __name__ == "__main__":
    london, hurricane = map(Gallery.open, sys.argv[1:3])
    overlays()
    blanks()
    hints_and_mirrors("london", london)
    hints_and_mirrors("hurricane", hurricane)
    collages(london)
