"""Recognise column names as people and programs write them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

# The aliases are in order of preference. One counts only when the table lacks the proper name.
ALIASES = {
    "lat": ("latitude", "gps_latitude", "lat_dd", "lat_deg", "latitude_deg"),
    "lon": ("longitude", "lng", "long", "gps_longitude", "lon_dd", "lon_deg", "longitude_deg"),
    "heading": ("bearing", "compass_angle", "azimuth", "gps_img_direction", "heading_deg"),
    "image": ("image_path", "path", "file_path", "source_file", "file", "filename", "file_name"),
    "licence": ("license",),
    "credit": ("attribution",),
}
# These are proper names in other tables, so they count only when the command needs the column.
_STAND_INS = {"image": ("photo",), "photo": ("image",)}
_SHAPEFILE_LETTERS = 10


def column_names(
    header: Sequence[str], required: Sequence[str] = (), known: Sequence[str] = ()
) -> list[str]:
    """Return the header in lower snake_case, with aliases replaced by the proper names.

    A name that a shapefile cut short is completed, if it is the start of an alias or of a name
    in `required` or `known`.
    """
    names = [snake_case(cell) for cell in header]
    aliases = [alias for group in ALIASES.values() for alias in group]
    for number, cell in enumerate(header):
        if len(cell) == _SHAPEFILE_LETTERS:
            names[number] = _completed(cell, [*required, *known, *aliases], header, names)
    stand_ins = [(name, _STAND_INS.get(name, ())) for name in required]
    for proper, group in [*ALIASES.items(), *stand_ins]:
        alias = next((name for name in group if name in names and name not in required), None)
        if alias and proper not in names:
            names[names.index(alias)] = proper
    return names


@lru_cache(maxsize=4096)
def snake_case(name: str) -> str:
    """Convert a name such as "CreationDate" or "Creation date" to "creation_date"."""
    name = unicodedata.normalize("NFKC", name)
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", "_", name)
    return re.sub(r"[^\w@%+]+", "_", words.lower()).strip("_")


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Return the same text for names that differ only in case, spaces and punctuation."""
    return snake_case(name).replace("_", "") or "_"


def _completed(
    cell: str, known: Sequence[str], header: Sequence[str], present: Sequence[str]
) -> str:
    """Return the first known name that the table lacks and that would be cut to this one.

    Where two names are cut to the same ten letters, GDAL ends the second in "_1", and ArcGIS in
    "_1" or "1".
    """
    taken = set(map(name_key, present))
    numbered = re.fullmatch(r"(.{8,9}?)_?[1-9]", cell)
    start = name_key(numbered[1] if numbered else cell)
    # A numbered name was cut only if it stands beside another cut name with the same start.
    has_first = any(
        len(other) == len(cell) and other[:8] == cell[:8] and not other[-1].isdigit()
        for other in header
    )
    is_whole = name_key(cell) in map(name_key, known) and not cell.endswith("_")
    if len(start) >= 7 and not is_whole and (has_first or not numbered):
        for name in known:
            if name_key(name).startswith(start) and name_key(name) not in taken:
                return name
    return snake_case(cell)
