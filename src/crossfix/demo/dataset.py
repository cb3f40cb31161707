"""Photograph the synthetic town from the street, from the air and in a flood."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image

from crossfix.demo.plots import GRASS, KERB, house, shop
from crossfix.demo.render import (
    UP,
    Camera,
    Face,
    axes,
    draw_faces,
    draw_ground,
    equirectangular,
    pinhole,
)
from crossfix.demo.site import Plot, Site
from crossfix.demo.town import Place, Town, plan_town
from crossfix.files import replacing
from crossfix.geo import offset
from crossfix.images.storm import haze, recompress
from crossfix.tables import write_table

ORIGIN = 27.0, -85.0  # This is open sea, so that nobody takes the town for a real one.
CREDIT = "Synthetic town"
HAZARDS = "Flood", "Tropical Cyclone", "Severe Storm"
LIFELINES = "Transportation", "Energy", "Communications", "Safety and Security"
SUN = axes(heading=150, pitch=52)[2]
WOODS_COLOUR = 112, 136, 128
SIGHT = 70  # metres within which the town is drawn
TILE = 64  # metres along the side of an aerial tile
GROUND_TEXELS = 8  # texture pixels per metre of ground


def write_town(folder: Path, *, places: int = 40, seed: int = 0) -> None:
    """Write a panorama, an aerial tile and a flood photo of each place, and their four tables."""
    street, aerial, photos, triplets = [], [], [], []
    for index, scene in enumerate(scenes(plan_town(places, seed))):
        rng = np.random.default_rng([seed, index])
        standpoint = scene.standpoint(rng)
        pictures = {
            "street": scene.panorama(rng),
            "aerial": scene.aerial(),
            "photos": scene.photo(standpoint, rng),
        }
        paths = {role: f"{role}/{index:04}.jpg" for role in pictures}
        for role, picture in pictures.items():
            with replacing(folder / paths[role]) as scratch:
                picture.save(scratch, quality=90)

        pose = pose_of(scene.place)
        street.append({"image": paths["street"], **pose, "credit": CREDIT})
        aerial.append({"image": paths["aerial"], **pose, "credit": CREDIT})
        photos.append({"image": paths["photos"], **pose_of(standpoint)})
        triplets.append(
            {
                "id": f"town-{index:04}",
                "photo": paths["photos"],
                "street": paths["street"],
                "aerial": paths["aerial"],
                **pose,
                "year": rng.integers(2017, 2027),
                "hazard": rng.choice(HAZARDS),
                "lifeline": rng.choice(LIFELINES),
            }
        )
    write_table(pd.DataFrame(street), folder / "street.csv")
    write_table(pd.DataFrame(aerial).drop(columns="heading"), folder / "aerial.csv")
    write_table(pd.DataFrame(photos), folder / "photos.csv")
    write_table(pd.DataFrame(triplets), folder / "triplets.csv")


@dataclass(frozen=True)
class Scene:
    """The part of the town that can be seen from around one place."""

    place: Place
    sites: list[Site]
    ground: Face

    def panorama(self, rng: np.random.Generator) -> Image.Image:
        """Render a street panorama in fine weather."""
        camera = equirectangular(self.place.position + 2.4 * UP, self.place.heading, 1024)
        canvas = _sky(camera, (80, 140, 215), (205, 222, 238), rng)
        draw_ground(camera, self.ground, canvas)
        draw_faces(camera, self.faces(camera), canvas, SUN)
        return to_image(canvas)

    def aerial(self) -> Image.Image:
        """Render an aerial tile, with north at the top."""
        altitude = 600
        fov = 2 * np.degrees(np.arctan(TILE / 2 / altitude))
        camera = pinhole(self.place.position + altitude * UP, axes(0, -90), fov, 256, 256)
        canvas = np.zeros((256, 256, 4), np.uint8)
        draw_ground(camera, self.ground, canvas)
        draw_faces(camera, self.faces(camera), canvas, SUN)
        return to_image(canvas)

    def standpoint(self, rng: np.random.Generator) -> Place:
        """Choose a spot on the road 2 to 8 m from the place, facing a building near it."""
        right, _, forward = axes(self.place.heading)
        distance = rng.uniform(2, 8)
        aside = rng.uniform(-1, 1) * min(distance, KERB - 3)
        ahead = rng.choice([-1, 1]) * np.sqrt(distance**2 - aside**2)
        position = self.place.position + aside * right + ahead * forward
        centres = np.array(
            [site.plot.centre for site in self.sites if site.plot.builder in (house, shop)]
        )
        nearest = np.argsort(np.linalg.norm(centres - position, axis=1))[:5]
        east, north, _ = centres[rng.choice(nearest)] - position
        return Place(position, (np.degrees(np.arctan2(east, north)) + rng.uniform(-15, 15)) % 360)

    def photo(self, standpoint: Place, rng: np.random.Generator) -> Image.Image:
        """Render a photo from the standpoint, with the street flooded under an overcast sky."""
        eye = standpoint.position + rng.uniform(1.5, 2) * UP
        basis, fov = axes(standpoint.heading, rng.uniform(3, 10)), rng.uniform(60, 80)
        sun = axes(rng.uniform(0, 360), rng.uniform(15, 60))[2]
        overcast = rng.uniform(120, 175) + np.array([0, 6, 16]), (205, 208, 212)
        camera = pinhole(eye, basis, fov, 448, 336)
        mirror = pinhole(eye * (1, 1, -1), basis * (1, 1, -1), fov, 224, 168)
        faces = self.faces(camera)

        reflection = _sky(mirror, *overcast, rng)
        draw_faces(mirror, faces, reflection, sun)
        canvas = _sky(camera, *overcast, rng)
        draw_ground(camera, self.ground, canvas)
        _flood(canvas, camera, reflection, rng)
        draw_faces(camera, faces, canvas, sun)
        tint = rng.uniform(0.85, 1.05) * (1 + rng.uniform(-0.06, 0.06) * np.array([1, 0, -1, 0]))
        return recompress(haze(to_image(cv2.transform(canvas, np.diag(tint))), rng), rng)

    def faces(self, camera: Camera) -> list[Face]:
        crowns = [tree.billboard(camera.eye) for site in self.sites for tree in site.trees]
        return [face for site in self.sites for face in site.faces] + crowns


def scenes(town: Town) -> Iterator[Scene]:
    """Yield the scene at each place, building every plot as it comes into sight."""
    centres = np.array([plot.centre for plot in town.plots])
    reach = SIGHT + np.array([plot.length / 2 for plot in town.plots])
    build = lru_cache(maxsize=400)(Plot.build)
    for place in town.places:
        near = np.flatnonzero(np.linalg.norm(centres - place.position, axis=1) < reach)
        sites = [build(town.plots[i]) for i in near]
        yield Scene(place, sites, ground_face(sites, place.position))


def ground_face(sites: list[Site], centre: np.ndarray, sight: int = SIGHT) -> Face:
    """Draw the ground within sight as one face, with its surfaces and shadows."""
    size, corner = 2 * sight * GROUND_TEXELS, centre + np.array([-sight, sight, 0])

    def texels(points: np.ndarray) -> np.ndarray:
        """Return where the points' shadows fall, in sixteenths of a texel."""
        fallen = points - points[..., 2:] * SUN / SUN[2] - corner
        return np.asarray(16 * (fallen[..., :2] * (GROUND_TEXELS, -GROUND_TEXELS) - 0.5), np.int32)

    texture: np.ndarray = np.empty((size, size, 4), np.uint8)
    cv2.rectangle(texture, (0, 0, size, size), (*GRASS[1], 255), cv2.FILLED)
    light = np.full((size, size), 255, np.uint8)
    for site in sites:
        for corners, colour in site.patches:
            cv2.fillConvexPoly(texture, texels(corners), (*colour, 255), cv2.LINE_AA, 4)
        for outline in texels(np.reshape([face.corners for face in site.faces], (-1, 4, 3))):
            cv2.fillConvexPoly(light, outline, (170,), shift=4)
        for tree in site.trees:
            radius = round(0.9 * tree.radius * GROUND_TEXELS)
            cv2.circle(light, (texels(tree.centre) // 16).tolist(), radius, (170,), cv2.FILLED)
    grain = np.random.default_rng(0).integers(0, 14, (size // 8, size // 8), np.uint8)
    light = cv2.blur(light, (3, 3)) - np.tile(grain, (8, 8))
    texture = cv2.multiply(texture, cv2.cvtColor(light, cv2.COLOR_GRAY2RGBA), scale=1 / 255)
    return Face(np.array([(2 * sight, 0, 0), (0, -2 * sight, 0), corner]), texture)


def _sky(
    camera: Camera, zenith: ArrayLike, horizon: ArrayLike, rng: np.random.Generator
) -> np.ndarray:
    """Return a new canvas that shows clouds over distant woods."""
    rise = np.tanh(camera.row_slopes()).astype(np.float32)[:, None]
    size = 192, len(rise)
    clouds = np.zeros(size[::-1], np.float32)
    for octave in (2, 4, 8, 16):
        # The noise is repeated three times, so that its middle third wraps round without a seam.
        noise = np.tile(rng.normal(0, 1 / octave, (5 * octave, 3 * octave)), 3)
        wide = cv2.resize(noise, (3 * size[0], size[1]), interpolation=cv2.INTER_CUBIC)
        clouds += np.hsplit(wide, 3)[1]
    low, high = np.asarray(horizon), np.asarray(zenith)
    clear = low + (high - low) * np.sqrt(rise.clip(0))
    cover = (clouds - 0.15).clip(0, 0.85)
    woods = abs(rise) < rng.uniform(0.03, 0.045, size[0])
    planes = [
        np.where(woods, land, tone + cover * (240 - tone)).astype(np.uint8)
        for tone, land in zip(clear.T[..., None].astype(np.float32), WOODS_COLOUR, strict=True)
    ]
    sky = cv2.cvtColor(cv2.merge(planes), cv2.COLOR_RGB2RGBA)
    return np.asarray(cv2.resize(sky, (len(camera.columns), len(rise))))


def _flood(
    canvas: np.ndarray, camera: Camera, reflection: np.ndarray, rng: np.random.Generator
) -> None:
    """Put muddy, rippled water over everything below the horizon."""
    height, width = canvas.shape[:2]
    horizon = camera.horizon()
    y, x = np.mgrid[horizon:height, :width].astype(np.float32)
    waves = rng.normal(0, 1, (64, 64)).astype(np.float32)
    distance = 1 / (y - horizon + 25)
    across, away = 12 * (x - width / 2) * distance, 3000 * distance
    ripples = cv2.remap(waves, across, away, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    sway = ripples * (y - horizon) / 40
    mirrored = cv2.remap(
        reflection, (x + sway) / 2, y / 2 + sway, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    mud = rng.uniform(0.8, 1.1) * np.array([140, 115, 80, 0], np.float32) + 5 * ripples[..., None]
    seen = cv2.addWeighted(mirrored, 0.33, canvas[horizon:], 0.12, 0)
    canvas[horizon:] = cv2.addWeighted(mud, 0.55, seen, 1, 0, dtype=cv2.CV_8U)


def to_image(canvas: np.ndarray) -> Image.Image:
    """Turn a canvas into an image, softening its jagged edges as a lens would."""
    return Image.fromarray(cv2.GaussianBlur(cv2.cvtColor(canvas, cv2.COLOR_RGBA2RGB), (3, 3), 0.5))


def pose_of(place: Place) -> dict[str, float]:
    """Return a place's `lat`, `lon` and `heading`."""
    east, north, _ = place.position
    lat, lon = map(float, offset(*ORIGIN, east, north))
    return {"lat": round(lat, 7), "lon": round(lon, 7), "heading": round(place.heading, 1) % 360}
