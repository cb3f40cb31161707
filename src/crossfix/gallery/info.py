"""Summarise what a gallery holds."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from crossfix.arrays import Arrays
from crossfix.encoders.model import Model
from crossfix.gallery.store import Store
from crossfix.geo import Position, distance, from_xyz, to_xyz

if TYPE_CHECKING:
    from crossfix.osm.gazetteer import Gazetteer


@dataclass(frozen=True)
class GalleryInfo:
    """What a gallery holds, as `crossfix gallery info` prints it."""

    format: int
    recipe: str
    model: str
    revision: str
    model_licence: str
    training: str
    street_images: int
    views: int
    bytes_per_view: int
    search: str  # of street views: exact, or in a large gallery approximate
    aerial_tiles: int
    oldest: date | None
    newest: date | None
    centre: Position
    radius_m: int  # all imagery, or else the map, lies within this distance of the centre
    credits: list[str]
    map: str | None = None  # what the map holds, and its credit


def describe(store: Store, model: Model | None, gazetteer: Gazetteer | None) -> GalleryInfo:
    """Summarise a gallery. One that has only a map has no model."""
    if model is None:
        assert gazetteer
        return _describe_map(store, gazetteer)
    images, [street] = store.catalogue(), store.bundles("street")
    lats, lons = images["lat"], images["lon"]
    lat, lon = from_xyz(to_xyz(lats, lons).mean(axis=0))
    credits = [", ".join(filter(None, pair)) for pair in store.credits() if any(pair)]
    dates = images["date"][~np.isnat(images["date"])]
    checkpoint = model.street.checkpoint
    return GalleryInfo(
        format=store.format(),
        recipe=model.recipe,
        model=model.provenance.get("backbone", checkpoint.name),
        revision=checkpoint.revision or checkpoint.fingerprint,
        model_licence=checkpoint.licence,
        training=model.provenance.get("training", "none"),
        street_images=int(images["is_street"].sum()),
        views=len(street.get("views", [])),
        bytes_per_view=_bytes_per_view(store, street) if street else 0,
        search="approximate" if street.get("approximate") else "exact",
        aerial_tiles=int((~images["is_street"]).sum()),
        oldest=dates.min().item() if len(dates) else None,
        newest=dates.max().item() if len(dates) else None,
        centre=Position(lat=float(lat), lon=float(lon)),
        radius_m=round(float(distance(lat, lon, lats, lons).max())),
        credits=credits,
        map=gazetteer.summary if gazetteer else None,
    )


def _describe_map(store: Store, gazetteer: Gazetteer) -> GalleryInfo:
    from crossfix.osm.mercator import position_of

    west, south, east, north = gazetteer.box
    centre = position_of((west + east) / 2, (south + north) / 2)
    return GalleryInfo(
        format=store.format(),
        recipe="",
        model="",
        revision="",
        model_licence="",
        training="",
        street_images=0,
        views=0,
        bytes_per_view=0,
        search="",
        aerial_tiles=0,
        oldest=None,
        newest=None,
        centre=centre,
        radius_m=round(centre.distance_to(position_of(west, south))),
        credits=[gazetteer.credit],
        map=gazetteer.summary,
    )


def _bytes_per_view(store: Store, index: Arrays) -> int:
    row = sum(index[name][0].nbytes for name in ("views", "references", "xyz", "scales"))
    files = store.index_folder.glob(f"{Path(str(index['file'])).stem}.*")
    vectors = sum(path.stat().st_size for path in files) // len(index["views"])
    return int(row + vectors + len(store.views_by_id(index["views"][:1])[0].features))
