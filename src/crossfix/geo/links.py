"""Read the position that a map link points to, from the text of the link. Nothing is fetched."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from crossfix.errors import PositionError

_LINK = re.compile(r"geo:|\w+://|[\w.-]+\.[a-z]{2,}/", re.IGNORECASE)
_SHORT_LINK = re.compile(
    r"goo\.gl/|g\.co/|osm\.org/go/|openstreetmap\.org/go/|binged\.it/|apple/p/"
)
_LONGITUDE_FIRST = re.compile(r"yandex\.|arcgis\.com")

_LAT = r"(?P<lat>-?\d+(?:\.\d+)?)"
_LON = r"(?P<lon>-?\d+(?:\.\d+)?)"
_PAIR = rf"{_LAT},[+ ]*{_LON}(?![\w.])"

# Each pattern captures `lat` and `lon`, or `text` that a person typed and that may be a position.
# A leading `.*` takes the last occurrence. The patterns of each list are in order of preference.
_CAMERAS = (
    rf".*/@{_PAIR},[1-3](?:\.\d+)?a,[\d.]+y",  # Google Street View, a few metres above the ground
    rf".*/@{_PAIR},-?[\d.]+a,0d,",  # Street View in Google Earth
    rf".*[?&](?:viewpoint|cbll)={_PAIR}",  # Street View in Google's other forms
    rf"(?=.*[?&]style=x\b).*[?&]cp={_LAT}~{_LON}",  # Bing Streetside
)
_ROUTE = re.compile(r"/maps/dir/|/directions\b|[?&](?:daddr|destination|rtp)=")
_DESTINATIONS = (
    r".*[?&](?:destination|daddr|to)=(?:[^&#]*[+ ]to:)?(?:ll\.)?(?P<text>[^&#]+)",
    r".*[?&]route=[^&#]*;(?P<text>[^&#]+)",  # OpenStreetMap
    rf".*[?&]rtp=[^&#]*~pos\.{_LAT}_{_LON}[^~&#]*(?:[&#]|$)",  # Bing
    r".*/maps/dir/(?:[^/@?]*/)+?(?P<text>[^/@?]+)/*(?:/@|/data=|/am=|\?|$)",  # Google's last stop
    rf".*/maps/dir/.*!2m2!1d{_LON}!2d{_LAT}",  # Google's position for the last stop with a name
)
_PINS = (
    r".*/(?:place|search)/(?P<text>[^/?#]+)",  # Google
    r".*[?&](?:q|query|where1|coordinate)=(?:loc:)?(?P<text>[^&#(]+)",  # Most sites, and geo:
    rf".*!3d{_LAT}!4d{_LON}",  # Google, where earlier pins are earlier searches
    rf"(?=.*[?&]mlat={_LAT})(?=.*[?&]mlon={_LON})",  # OpenStreetMap's marker
    rf"(?=.*/(?:query|search)\?)(?=.*[?&]lat={_LAT})(?=.*[?&]lon={_LON})",  # and its queries
    rf".*[?&]sp=point\.{_LAT}_{_LON}",  # Bing
    rf"(?=.*(?:apple\.com/.*[?&]q=|waze\.com/)).*[?&]ll={_PAIR}",  # Apple's named pin, and Waze
    r".*plus\.codes/(?P<text>[^/?#]+)",
    rf"(?i)geo:(?!0,0\?){_PAIR}",  # geo:0,0?q=address holds no position.
)
_VIEW_CENTRES = (
    rf".*/@{_PAIR}",  # Google
    rf".*/embed\?.*!2d{_LON}!3d{_LAT}",  # Google, embedded in a page
    rf".*[?&](?:ll|center|sll)={_PAIR}",  # Google, Apple
    rf".*[?&]cp={_LAT}~{_LON}",  # Bing
    rf".*[#&?]map=[\d.]+/{_LAT}/{_LON}",  # OpenStreetMap, Panoramax
    rf"(?=.*[?&]lat={_LAT})(?=.*[?&](?:lng|lon)={_LON})",  # Mapillary
)
_LONGEST = 8_000  # Browsers and servers cut addresses at about this many characters.


class LinkPoint(NamedTuple):
    """A part of a link that may be a position."""

    text: str
    is_view_centre: bool


def is_link(text: str) -> bool:
    """Return whether the text starts like a web address or a `geo:` link."""
    return _LINK.match(text) is not None


def link_points(link: str) -> Iterator[LinkPoint]:
    """Yield the parts of a link that may be its position, with the one most likely meant first.

    A street-level camera comes first, then a route's destination, a queried point, a pin, and
    last the centre of the view. The start and the view of a route are never offered.

    Raises:
        PositionError: The link is a shortened one.
    """
    link = unquote(link[:_LONGEST])
    if _SHORT_LINK.search(link):
        raise PositionError(
            "A short link holds no position: open it in a browser and paste the full address."
        )
    if _LONGITUDE_FIRST.search(link):
        return
    others = _DESTINATIONS if _ROUTE.search(link) else (*_PINS, *_VIEW_CENTRES)
    for pattern in (*_CAMERAS, *others):
        if found := re.match(pattern, link):
            yield LinkPoint(_matched_text(found), pattern in _VIEW_CENTRES)


def _matched_text(found: re.Match[str]) -> str:
    if "text" not in found.groupdict():
        return f"{found['lat']}, {found['lon']}"
    # A plus sign stands for a space, except after the first eight characters of a plus code.
    return re.sub(r"(?<!^[0-9A-Za-z]{8})\+", " ", found["text"]).strip()
