"""Stream the features of an OpenStreetMap extract."""

import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import osmium
import shapely

from crossfix.errors import MapError
from crossfix.osm.features import USEFUL_TAGS, Feature, line_feature, site_feature

SUFFIXES = ".pbf", ".osm", ".osm.bz2", ".osm.gz", ".o5m"
CREDIT = "© OpenStreetMap contributors"

_LARGEST_XML, _LARGEST_PACKED = 200_000_000, 8_000_000  # bytes of a file that is sorted first


def is_extract(path: Path) -> bool:
    """Tell by its name whether a file is an OpenStreetMap extract."""
    return path.name.lower().endswith(SUFFIXES)


def read_extract(path: Path, scratch: Path) -> Iterator[Feature]:
    """Yield the features of an extract. The positions of its nodes are kept in `scratch`.

    Raises:
        MapError: The file is damaged.
    """
    factory, nodes = osmium.geom.WKBFactory(), scratch / f"{uuid.uuid4().hex}.nodes"
    try:
        # Osmium would download a path that starts like an address, which an absolute one cannot.
        objects = (
            osmium.FileProcessor(_in_order(path.absolute(), scratch))
            .with_locations(f"sparse_file_array,{nodes}")
            .with_areas(osmium.filter.KeyFilter(*USEFUL_TAGS))
            .with_filter(osmium.filter.KeyFilter(*USEFUL_TAGS))
        )
        for entity in objects:
            if feature := _feature(entity, factory):
                yield feature
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise MapError(
            f"{path} is not a whole OpenStreetMap extract ({error}): download it again."
        ) from None


def _in_order(path: Path, scratch: Path) -> Path:
    """Give the file itself, or a sorted copy where editors and Overpass may leave it unsorted.

    Sorting needs the whole file in memory, so large files are trusted to be sorted, as those of
    every extract service are.
    """
    if path.stat().st_size > (_LARGEST_XML if path.suffix.lower() == ".osm" else _LARGEST_PACKED):
        return path
    merged, copy = osmium.MergeInputReader(), scratch / "sorted.osm.pbf"
    merged.add_file(str(path))
    with osmium.SimpleWriter(copy, overwrite=True) as writer:
        merged.apply(writer, simplify=True)
    return copy


def _feature(entity: Any, factory: osmium.geom.WKBFactory) -> Feature | None:
    entity_type = entity.type_str()
    if entity_type == "r":
        return None
    tags = dict(iter(entity.tags))
    if entity_type == "w":
        feature = line_feature(tags, closed=len(entity.nodes) > 2 and entity.is_closed())
    else:
        feature = site_feature(tags, is_polygon=entity_type == "a")
    if feature is None:
        return None
    try:
        if entity_type == "w":
            feature.wkb = factory.create_linestring(entity)
        elif entity_type == "a":
            feature.wkb = factory.create_multipolygon(entity)
        else:
            feature.wkb = factory.create_point(entity)
    except RuntimeError, osmium.InvalidLocationError:
        # An extract cuts ways off at its edge. What is left of a line is still of use.
        nodes = entity.nodes if entity_type == "w" else ()
        kept = [(node.lon, node.lat) for node in nodes if node.location.valid()]
        if len(kept) < 2:
            return None
        feature.wkb = shapely.LineString(kept).wkb
    return feature
