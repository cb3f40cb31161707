"""Telling collages, panoramas and a video's shots. Thresholds were chosen on the half `tune`.

python benchmarks/photos.py collages [tune]   # false splits, and synthetic collages of real photos
python benchmarks/photos.py panoramas [tune]  # real panoramas, and wide cuts of flat frames
python benchmarks/photos.py shots [tune]      # synthetic pans and cuts made from real panoramas
"""

import io
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import datasets
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from crossfix.images.borders import content_box
from crossfix.images.collage import panels
from crossfix.images.panorama import is_panorama, perspective
from crossfix.images.read import read_image
from crossfix.images.video import read_shots

HURRICANE = datasets.DATA / "hurricane"
LAYOUTS = {"side by side": (2, 1), "stacked": (1, 2), "2 × 2": (2, 2), "3 × 1": (3, 1)}


def half_of(paths, half):
    paths = sorted(paths)
    return paths[: len(paths) // 2] if half == "tune" else paths[len(paths) // 2 :]


def real_photos(half):
    frames = datasets.read("london", "photos")
    return {
        "London": list(frames.path[frames.tuning == (half == "tune")]),
        "hurricane": half_of((HURRICANE / "photos").glob("*.jpg"), half),
        "social": datasets.SOCIAL[half != "tune" :: 2],
    }


def posted(image, rng):
    """Resize and recompress a picture, as a social network does."""
    scale = rng.uniform(0.7, 1.3)
    resized = image.resize([round(side * scale) for side in image.size])
    resized.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(60, 90)))
    return read_image(file.getvalue())


def collage(paths, columns, rows, gutter, rng):
    width, height = int(rng.integers(280, 448)), int(rng.integers(240, 400))
    size = columns * (width + gutter) - gutter, rows * (height + gutter) - gutter
    sheet = Image.new("RGB", size, str(rng.choice(["white", "black"])))
    for number, path in enumerate(rng.choice(paths, columns * rows, replace=False)):
        corner = number % columns * (width + gutter), number // columns * (height + gutter)
        sheet.paste(ImageOps.fit(read_image(path), (width, height)), corner)
    return posted(sheet, rng)


def collages(half="report"):
    rng = np.random.default_rng(int(half == "tune"))
    for name, paths in real_photos(half).items():
        split, seconds = [], 0
        for path in paths:
            image = read_image(path)
            image = image.crop(content_box(image))
            started = time.thread_time()
            split += [path.stem] if len(panels(image)) > 1 else []
            seconds += time.thread_time() - started
        print(f"{name}: {len(split)} of {len(paths)} split, {1000 * seconds / len(paths):.1f} ms")
        print("   ", *split)
        for gutters in False, True:
            right = Counter()
            for layout, (columns, rows) in list(LAYOUTS.items()) * 20:
                sheet = collage(paths, columns, rows, gutters * int(rng.integers(2, 16)), rng)
                right[layout] += len(panels(sheet)) == columns * rows
            print(f"    right of 20, {'with' if gutters else 'without'} gutters: {dict(right)}")


def dashcam(image, rng):
    wide = ImageOps.fit(image, (700, 300))
    draw = ImageDraw.Draw(wide)
    draw.rectangle((0, 300 - int(rng.integers(18, 40)), 700, 300), "black")
    draw.text((10, 284), "2024/09/26 14:03:11   42 km/h   N26.6400 W81.8700", "white")
    return wide


def screenshot(image, rng):
    page = Image.new("RGB", (800, 400), "white")
    page.paste(ImageOps.fit(image, (int(rng.integers(400, 800)), 300)), (0, 60))
    ImageDraw.Draw(page).rectangle((0, 0, 800, 30), "steelblue")
    ImageDraw.Draw(page).rectangle((0, 375, 800, 400), "dimgrey")
    return page


def letterboxed(image, rng):
    return ImageOps.pad(ImageOps.fit(image, (640, int(rng.integers(220, 300)))), (640, 320))


def plain(image, rng):
    return ImageOps.fit(image, (640, 320))


def panoramas(half="report"):
    rng = np.random.default_rng(int(half == "tune"))
    paths = half_of(HURRICANE.glob("before/*.jpg"), half) + half_of(HURRICANE.glob("after/*"), half)
    found = sum(is_panorama(read_image(path)) for path in paths)
    print(f"real panoramas: {found} of {len(paths)} recognised")
    frames = [read_image(path) for path in real_photos(half)["London"]]
    for edit in plain, dashcam, letterboxed, screenshot:
        wrong = sum(is_panorama(posted(edit(frame, rng), rng)) for frame in frames)
        print(f"{edit.__name__}: {wrong} of {len(frames)} taken for panoramas")


def filmed(views, folder, captioned):
    path = Path(folder, "video.mp4")
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 15, views[0].size)
    for view in views:
        if captioned:
            ImageDraw.Draw(view).text((20, 20), "LIVE: STORM DAMAGE", "yellow", font_size=28)
        writer.write(np.asarray(view)[..., ::-1].copy())
    writer.release()
    return path


def shots(half="report"):
    rng = np.random.default_rng(int(half == "tune"))
    spheres = [read_image(path) for path in half_of(HURRICANE.glob("after/*.jpg"), half)[:20]]
    whole, cut, counts, gaps = 0, 0, [], []
    with tempfile.TemporaryDirectory() as folder:
        for number, sphere in enumerate(spheres):
            seconds, captioned = rng.uniform(3, 10), number % 2
            yaws = np.linspace(0, 360, round(15 * seconds))
            views = [perspective(sphere, yaw=yaw, fov=70, size=(448, 336)) for yaw in yaws]
            found = read_shots(filmed(views, folder, captioned))
            angles = [frame.seconds / seconds * 360 for shot in found for frame in shot]
            whole += len(found) == 1
            counts.append(len(angles))
            gaps.append(np.diff(angles, append=angles[0] + 360).max())

            views = [
                perspective(spheres[number - back], yaw=start + step, fov=70, size=(448, 336))
                for back, start in enumerate(rng.uniform(0, 360, 3))
                for step in np.arange(20) * rng.uniform(0, 2)
            ]
            cut += len(read_shots(filmed(views, folder, captioned))) == 3
    print(
        f"full pans: {whole} of {len(spheres)} are one shot, {min(counts)} to {max(counts)} frames"
    )
    print(f"widest gap between frames of 70°: median {np.median(gaps):.0f}°, most {max(gaps):.0f}°")
    print(f"compilations of three shots: {cut} of {len(spheres)} give three")


if __name__ == "__main__":
    {"collages": collages, "panoramas": panoramas, "shots": shots}[sys.argv[1]](*sys.argv[2:])
