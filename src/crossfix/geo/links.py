"""The position written in a map link. Nothing is fetched."""

import re
from urllib.parse import unquote

from crossfix.errors import PositionError

_LINK = re.compile(r"geo:|\w+://|[\w.-]+\.[a-z]{2,}/", re.IGNORECASE)
_SHORT = re.compile(r"goo\.gl/|g\.co/|osm\.org/go/|openstreetmap\.org/go/|binged\.it/|apple/p/")

_LAT = r"(?P<lat>-?\d+(?:\.\d+)?)"
_LON = r"(?P<lon>-?\d+(?:\.\d+)?)"
_PAIR = rf"{_LAT},[+ ]*{_LON}(?![\w.])"

# A link often holds both a pin and the centre of the view, so pins come first.
_PATTERNS = (
    rf".*!3d{_LAT}!4d{_LON}",  # Google; earlier pins in the link are earlier searches
    rf"(?=.*[?&]mlat={_LAT})(?=.*[?&]mlon={_LON})",  # OpenStreetMap
    rf".*[?&]sp=point\.{_LAT}_{_LON}",  # Bing
    rf".*[?&](?:viewpoint|cbll|coordinate)={_PAIR}",  # Street View, Apple
    rf".*[?&](?:q|query|destination|daddr)=(?:loc:)?[+ ]*{_PAIR}",  # Google, Apple, geo:
    rf".*/(?:place|search)/{_PAIR}",  # Google
    rf".*/@{_PAIR}",  # Google
    rf".*[?&](?:ll|center|sll)={_PAIR}",  # Google, Apple
    rf".*[?&]cp={_LAT}~{_LON}",  # Bing
    rf".*[#&?]map=[\d.]+/{_LAT}/{_LON}",  # OpenStreetMap, Panoramax
    rf"(?=.*[?&]lat={_LAT})(?=.*[?&](?:lng|lon)={_LON})",  # Mapillary
    rf"(?i)geo:(?!0,0\?){_PAIR}",  # geo:0,0?q=address holds no position
)
_LONGITUDE_FIRST = re.compile(r"yandex\.|arcgis\.com")


def is_link(text: str) -> bool:
    return _LINK.match(text) is not None


def link_position(link: str) -> tuple[float, float]:
    """The latitude and longitude of the link's pin, or else of the centre of its view."""
    link = unquote(link)
    if _SHORT.search(link):
        raise PositionError(
            "A short link holds no position: open it in a browser and paste the full address."
        )
    for pattern in _PATTERNS:
        if (found := re.match(pattern, link)) and not _LONGITUDE_FIRST.search(link):
            return float(found["lat"]), float(found["lon"])
    raise PositionError(
        "No position was recognised in that link: right-click the spot on the map and paste its "
        "coordinates."
    )
