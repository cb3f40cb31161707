"""Fly over the middle of the synthetic town: an orthophoto, and drone photos after a storm."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import rasterio
from PIL import Image
from rasterio.transform import Affine

from crossfix.demo.dataset import CREDIT, ORIGIN, SUN, Scene, ground_face, pose_of, to_image
from crossfix.demo.render import UP, Camera, axes, draw_faces, draw_ground, pinhole
from crossfix.demo.town import Place, plan_town
from crossfix.files import replacing
from crossfix.images.storm import haze, recompress
from crossfix.tables import write_table

GROUND_SIZE = 140  # metres: tiles of this size keep the demo quick

_SIGHT = 140  # metres from the town's middle to the edge of the orthophoto
_PIXEL = 0.5  # metres


def write_flight(folder: Path, *, places: int = 40, seed: int = 0, photos: int = 3) -> None:
    """Write orthophoto.tif, the photos in air/, and air.csv with the ground at their centres."""
    middle = Place(np.zeros(3), 0)
    plots = plan_town(places, seed).plots
    sites = [plot.build() for plot in plots if np.abs(plot.centre).max() < _SIGHT + plot.length / 2]
    scene = Scene(middle, sites, ground_face(sites, middle.position, _SIGHT))
    _write_orthophoto(scene, folder / "orthophoto.tif")

    rng, rows = np.random.default_rng(seed), []
    for number in range(photos):
        target = Place(np.append(rng.uniform(-25, 25, 2), 0), rng.uniform(0, 360))
        basis = axes(target.heading, rng.uniform(-85, -58))
        camera = pinhole(target.position - rng.uniform(105, 125) * basis[2], basis, 70, 640, 480)
        image = _render(scene, camera, axes(rng.uniform(0, 360), 40)[2], rng)
        with replacing(folder / (name := f"air/drone-{number}.jpg")) as scratch:
            recompress(haze(image, rng), rng).save(scratch, quality=90)
        rows.append({"image": name, **pose_of(target)})
    write_table(pd.DataFrame(rows), folder / "air.csv")


def _write_orthophoto(scene: Scene, path: Path) -> None:
    altitude, side = 5000, round(2 * _SIGHT / _PIXEL)
    fov = 2 * np.degrees(np.arctan(_SIGHT / altitude))
    image = _render(scene, pinhole(altitude * UP, axes(0, -90), fov, side, side), SUN)
    where = {
        "crs": f"+proj=aeqd +lat_0={ORIGIN[0]} +lon_0={ORIGIN[1]} +datum=WGS84",
        "transform": Affine(_PIXEL, 0, -_SIGHT, 0, -_PIXEL, _SIGHT),
    }
    with (
        replacing(path) as scratch,
        rasterio.open(scratch, "w", "GTiff", side, side, 3, dtype="uint8", **where) as file,
    ):
        file.write(np.moveaxis(np.asarray(image), -1, 0))
        file.update_tags(TIFFTAG_COPYRIGHT=CREDIT)


def _render(
    scene: Scene, camera: Camera, sun: np.ndarray, flood: np.random.Generator | None = None
) -> Image.Image:
    """Draw the scene from above. With a `flood`, muddy water covers parts of the ground."""
    size = len(camera.columns), len(camera.rows)
    canvas = np.full((*size[::-1], 4), (100, 125, 85, 255), np.uint8)
    draw_ground(camera, scene.ground, canvas)
    if flood:
        depth = cv2.resize(flood.normal(0, 1, (4, 5)), size, interpolation=cv2.INTER_CUBIC)
        cover = (3 * depth).clip(0, 0.8)[..., None]
        canvas = (canvas * (1 - cover) + cover * (140, 115, 80, 255)).astype(np.uint8)
    draw_faces(camera, scene.faces(camera), canvas, sun)
    return to_image(canvas)
