"""London's photos with synthetic captions that name their true street, or a wrong one.

python benchmarks/words_photos.py GALLERY

The gallery needs London's street imagery and the map words/london-city.osm.pbf.
"""

import sys
from dataclasses import replace

import datasets
import numpy as np
import pandas as pd
import shapely

from crossfix import Gallery, Position
from crossfix.geo import from_xyz, metres, to_xyz
from crossfix.locate.pipeline import Locator
from crossfix.locate.query import Media, Query
from crossfix.osm import mercator
from crossfix.osm.features import STREET_STYLES
from crossfix.osm.names import abbreviated
from crossfix.work import parallel_map

ON_STREET = 25  # metres
TEMPLATES = ["{} is flooded", "Water rising on {} right now", "avoid {}, it's under water"]


def street_at(gazetteer, position):
    """Name the nearest road, if there is one within `ON_STREET` metres."""
    x, y = mercator.point_of(position)
    reach = ON_STREET / float(mercator.metres_per_unit(y))
    box = x - reach, y - reach, x + reach, y + reach
    roads = gazetteer.shapes(box, 2, STREET_STYLES[:4], named=True)
    away = [(road.geometry.distance(shapely.Point(x, y)), road.label) for road in roads]
    return abbreviated(min(away)[1]) if away and min(away)[0] <= reach else ""


def photos_on_map(gazetteer):
    photos = datasets.read("london", "photos")
    positions = [Position(lat=photo.lat, lon=photo.lon) for photo in photos.itertuples()]
    streets = [street_at(gazetteer, position) for position in positions]
    return photos.assign(position=positions, street=streets).query("street != ''")


def streets_of_views(gallery):
    views = zip(*from_xyz(gallery.locator.index.xyz), strict=True)
    return [street_at(gallery.gazetteer, Position(lat=lat, lon=lon)) for lat, lon in views]


def outcomes(gallery, without_map, streets_of_rows, photo):
    """Locate one photo in each way. The worst lie names the street of its best wrong candidate."""
    media, random = Media.read(photo.path, with_text=True), np.random.default_rng(photo.Index)
    alone = without_map.locate(Query([replace(media, passages=())]), top=10)[0].result
    wrong = [
        one.position for one in alone.candidates if photo.position.distance_to(one.position) > 100
    ]
    rivals = [street_at(gallery.gazetteer, position) for position in wrong]
    other = random.choice(sorted(set(streets_of_rows) - {"", photo.street}))
    rival = next((street for street in rivals if street not in ("", photo.street)), other)
    template = random.choice(TEMPLATES)
    results = {"no map": alone}
    for case, street in {
        "no caption": "",
        "true": photo.street,
        "wrong": other,
        "worst": rival,
    }.items():
        query = Query([media], captions=[template.format(street)] if street else [])
        results[case] = gallery.locator.locate(query, top=10)[0].result
    # A search of the true street alone shows what its name can give at best.
    on_street = np.array([street == photo.street for street in streets_of_rows])
    own = on_street | (metres(without_map.index.xyz, to_xyz(photo.lat, photo.lon)) <= ON_STREET)
    results["street known"] = without_map.locate(Query([media], hidden=~own), top=1)[0].result
    return [
        {
            "case": case,
            "tuning": photo.tuning,
            "error": photo.position.distance_to(result.best.position),
            "confidence": result.confidence,
            "radius": result.best.radius_m,
            "has_note": any("another place" in note for note in result.notes),
        }
        for case, result in results.items()
    ]


def report(rows):
    is_right, is_likely = rows.error <= 50, rows.confidence >= 0.9
    counts = rows[["case"]].assign(
        photos=1,
        misses_25m=rows.error > 25,
        misses_50m=~is_right,
        found=is_right & (rows.confidence >= 0.2),
        likely=is_likely,
        wrong_likely=is_likely & ~is_right,
        wrong_review=(rows.confidence >= 0.2) & ~is_likely & ~is_right,
        sum_of_confidence=rows.confidence.round(2),
        right_in_radius=is_right & (rows.error <= rows.radius),
        conflicts=rows.has_note,
    )
    for title, part in {
        "Tuning": rows.tuning,
        "Held out": ~rows.tuning,
        "All": rows.error >= 0,
    }.items():
        print(f"\n{title}\n{counts[part].groupby('case', sort=False).sum().to_string()}")


if __name__ == "__main__":
    opened = Gallery.open(sys.argv[1])
    plain, chosen = (
        Locator(opened.store, opened.model, opened.runtime),
        photos_on_map(opened.gazetteer),
    )
    plain.describer = opened.locator.describer
    names = streets_of_views(opened)
    found = parallel_map(
        lambda photo: outcomes(opened, plain, names, photo), list(chosen.itertuples()), "Locating"
    )
    report(pd.DataFrame(row for of_photo in found for row in of_photo))
