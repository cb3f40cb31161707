"""What the name of a source stands for, and how it may be shown."""

import os
import re
from pathlib import Path

from crossfix.errors import ServiceError
from crossfix.http import address, origin
from crossfix.sources.downloads import fingerprint
from crossfix.sources.maptiles import is_template

_SERVICES = "mapillary", "panoramax", "naip", "oam", "noaa"
# These patterns match the hosts of each company's own imagery. Both also host other people's
# files, which are allowed.
_BARRED = {
    "Google's": r"google|streetview|(.*\.)?(google(\.com?)?(\.\w\w)?|ggpht\.com|gstatic\.com)"
    r"|(?!(.*\.)?storage\.).*\.googleapis\.com",
    "Esri's": r"esri|(.*\.)?arcgisonline\.com|.*(basemap|maptiles).*\.arcgis\.com",
}


def source_name(source: str | Path) -> str:
    """The name under which a source is shown and stored, without any part that can hold a key."""
    name = service_name(source) or str(source)
    return origin(_plain(name)) if "://" in name else name


def lasting_name(source: str | Path) -> str:
    """A name that tells one source from another in every run, and holds no secret."""
    name = service_name(source) or f"path {source}"
    return fingerprint(_plain(name)) if "://" in name else name


def service_name(source: str | Path) -> str:
    """The name or address of the service that a source stands for, or "" if it is a path."""
    if isinstance(source, Path):
        return ""
    text = source.strip()
    if "://" in text:
        _check_allowed(address(_plain(text)).host.rstrip("."))
        return text
    if text.lower() in _SERVICES and Path(text).exists():
        raise ServiceError(
            f"{text} is both a service and a path: write ./{text} for the path, or '{text}:' for "
            "the service."
        )
    if (name := text.lower().removesuffix(":")) in _SERVICES:
        return name
    if name.startswith("noaa:"):
        return "noaa" + text[len("noaa") :]  # the event's name keeps its capitals
    if not os.path.exists(text):  # noqa: PTH110, Path raises if long
        _check_allowed(name)
        if is_template(text) or "?" in text:
            raise ServiceError("That is neither a path nor a web address: start it with https://.")
    return ""


def _plain(template: str) -> str:
    """Replace a template's choice of subdomain, so that it parses as an address."""
    return re.sub(r"\{(s|switch:[^}]*)\}", "a", template)


def _check_allowed(host: str) -> None:
    """Refuse the services whose terms forbid storing their imagery."""
    for owner, hosts in _BARRED.items():
        if re.fullmatch(hosts, host):
            raise ServiceError(
                f"{owner} terms forbid storing and indexing its imagery: use mapillary, "
                "panoramax, naip, or imagery under an open licence."
            )
