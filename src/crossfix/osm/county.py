"""Read a local authority's own streets, addresses or landmarks from any vector file."""

import re
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crossfix.errors import MapError
from crossfix.geo.vector import Layer, read_layers
from crossfix.osm.features import Feature, NameType, house_numbers
from crossfix.osm.names import STREET_TYPES, standard_word

# The usual names of each field in TIGER, NENA and OpenAddresses files and in counties' own, in
# lower case without punctuation. The earlier name wins where a layer has several.
_FIELDS = {
    "whole_street": "fullname fullstreetname fullstreet fullstname stfullname streetfull "
    "stnamefull completestreetname stlabel streetlabel",
    "street": "streetname stname strname roadname rdname street road addrstreet streetnam",
    "before": "stpredir predir predirection prefixdir prefix dirprefix stprefix",
    "type": "stpostyp streettype sttype posttype suftype strtype roadtype stsuffix suffix",
    "after": "stposdir postdir sufdir suffixdir postdirection dirsuffix quadrant",
    "number": "addnumber housenumber addrhousenumber addressnumber addrnum housenum houseno "
    "addnum streetnumber stnum number",
    "address": "fulladdress fulladdr siteaddress siteaddr situsaddress address addr",
    "first": "lfromadd lfromhn fromaddrl fromleft leftfrom lfadd lfaddr rfromadd fromaddrr",
    "last": "ltoadd ltohn toaddrl toleft leftto ltadd ltaddr rtoadd toaddrr",
    "town": "city town municipality incmuni postcomm addrcity incmunil cityl",
    "alias": "altname alias aliasname",
    "route": "ref route routenumber",
    "name": "name placename landmarkname facilityname label",
}
_ADDRESS = re.compile(r"(\d+)\S*\s+([^,#]+)")
_TOWN_KM2 = 0.5  # A named polygon that is larger than this is an area, not a landmark.


def read_vector_file(path: Path) -> Iterator[Feature]:
    """Yield the features of every layer. Lines are taken to be streets.

    Raises:
        MapError: No layer has a field that holds names or addresses.
        TableError: The file cannot be read.
    """
    layers = [layer for layer in read_layers(path) if layer.shapes is not None]
    named = {"whole_street", "street", "address", "name"}
    usable = [layer for layer in layers if named & _columns(layer).keys()]
    if not usable:
        raise MapError(
            f"{path} has no shapes with names: give a layer with a field such as FULLNAME, "
            "STREET, ADDRESS or NAME."
        )
    for layer in usable:
        shapes, columns = shapely.force_2d(np.asarray(layer.shapes)), _columns(layer)
        if not (np.abs(shapely.get_coordinates(shapes)) <= (180, 90)).all():
            raise MapError(f"{path} is not in degrees and names no projection: save it as WGS 84.")
        table = layer.attributes[list(columns.values())].astype("string").fillna("")
        for shape, values in zip(shapes, table.itertuples(index=False), strict=True):
            if shape is not None and not shape.is_empty:
                yield _feature(shape, dict(zip(columns, map(_tidy, values), strict=True)))


def _columns(layer: Layer) -> dict[str, Hashable]:
    plain = {re.sub(r"[\W_]", "", str(column).lower()): column for column in layer.attributes}
    found = {
        field: [plain[name] for name in names.split() if name in plain]
        for field, names in _FIELDS.items()
    }
    return {field: columns[0] for field, columns in found.items() if columns}


def _tidy(text: str) -> str:
    """Write "14TH ST NW" as "14th St NW"."""
    if not text.isupper():
        return " ".join(text.split())
    kept = "NE", "NW", "SE", "SW", "US", "FM"
    return " ".join(word if word in kept else word.capitalize() for word in text.split())


def _feature(shape: BaseGeometry, fields: Mapping[str, str]) -> Feature:
    dimensions = shapely.get_dimensions(shape)
    name, town = fields.get("name", ""), fields.get("town", "")
    street = _street(fields, fields.get("street") or (name if dimensions == 1 else ""))
    if dimensions == 1:
        names = [(NameType.STREET, text) for text in (street, fields.get("alias")) if text]
        if route := fields.get("route"):
            names.append((NameType.ROUTE, route))
        ends = [
            number for end in ("first", "last") for number in house_numbers(fields.get(end, ""))
        ]
        numbers = ends if len(ends) == 2 and all(ends) else []
        return Feature(shape.wkb, "street", street, names, 0, street, numbers, town)
    numbers = house_numbers(fields.get("number", ""))
    if not (street and numbers) and (address := _ADDRESS.match(fields.get("address") or street)):
        numbers, street = house_numbers(address[1]), address[2].strip()
    name = name or ("" if numbers else fields.get("whole_street", ""))
    if name and shapely.area(shape) * 111**2 > _TOWN_KM2:
        return Feature(shape.wkb, "boundary", name, [(NameType.AREA, name)])
    names = [(NameType.LANDMARK, name)] if name else []
    if numbers and street:  # Without a file of streets, a street's addresses stand for it.
        names.append((NameType.STREET, street))
    return Feature(shape.wkb, "landmark", name, names, 0, street, numbers, town)


def _street(fields: Mapping[str, str], base: str) -> str:
    """Give a street's whole name, joining its parts where they are in separate fields."""
    if whole := fields.get("whole_street"):
        return whole
    if not base:
        return ""
    street_type = fields.get("type", "")
    parts = fields.get("before", ""), base, street_type, fields.get("after", "")
    held = {standard_word(word) for word in base.split()[1:]}
    if street_type and standard_word(street_type) in held & STREET_TYPES:
        return base  # The field already holds the whole name.
    return " ".join(filter(None, parts))
