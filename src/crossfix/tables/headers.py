"""Column names as people write them."""

import re
import unicodedata
from collections.abc import Sequence

# In order of preference. An alias counts only when the table lacks the proper name.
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


def column_names(header: Sequence[str], required: Sequence[str] = ()) -> list[str]:
    """The header in lower snake_case, with aliases replaced by the proper names."""
    names = [snake_case(cell) for cell in header]
    stand_ins = [(name, _STAND_INS.get(name, ())) for name in required]
    for proper, aliases in [*ALIASES.items(), *stand_ins]:
        alias = next((name for name in aliases if name in names and name not in required), None)
        if alias and proper not in names:
            names[names.index(alias)] = proper
    return names


def snake_case(name: str) -> str:
    name = unicodedata.normalize("NFKC", name)
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", "_", name)
    return re.sub(r"[^\w@%+]+", "_", words.lower()).strip("_")
