"""What the pages share: the template environment, and a few look-ups."""

import secrets
from datetime import UTC, datetime
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import format_html, json_script
from jinja2 import Environment, StrictUndefined

from crossfix import fema
from crossfix.geo.area import Box
from crossfix.web.accounts.access import role_of
from crossfix.web.activations.galleries import with_map
from crossfix.web.models import LIFELINES, Activation, Lane, Photo, Role, State


def environment(**options: Any) -> Environment:
    """Make the Jinja environment, with the names and filters that every template can use."""
    options |= {"undefined": StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    jinja = Environment(**options)
    jinja.globals |= {
        "url": lambda name, *arguments: reverse(name, args=arguments),
        "static": static,
        "json_script": json_script,
        "once_input": _once_input,
        "role_of": role_of,
        "options": lambda: settings.CROSSFIX,
        "fema": fema,
        "LIFELINES": LIFELINES,
        "Role": Role,
        "State": State,
        "Lane": Lane,
    }
    jinja.filters |= {"utc": utc_text, "n": "{:,}".format}
    return jinja


def utc_text(time: datetime) -> str:
    time = time.astimezone(UTC)
    return f"{time.day} {time:%b %Y, %H:%M} UTC"


def find_photo(pk: int) -> Photo:
    return get_object_or_404(Photo.objects.select_related("activation"), pk=pk)


def site_url(request: HttpRequest) -> str:
    return str(settings.CROSSFIX.url or f"{request.scheme}://{request.get_host()}")


def map_setup(request: HttpRequest, activation: Activation, home: Box | None) -> dict[str, Any]:
    """Return the options of map.js. Without `home`, the map starts on the area or the gallery."""
    has_coverage = activation.gallery and role_of(request) >= Role.VIEWER
    home, drawn = home or (activation.area.bounds if activation.area else None), None
    if (gallery := with_map(activation.gallery)) and (gazetteer := gallery.gazetteer):
        address = reverse("map-tile", args=[activation.pk, 0, 0, 0]).replace("0/0/0", "{z}/{x}/{y}")
        drawn = {"tiles": address, "credit": gazetteer.credit}
        home = home or (None if gallery.has_imagery and has_coverage else gazetteer.bounds)
    return {
        "home": home,
        "drawn": drawn,
        "outline": reverse("outline", args=[activation.pk]) if activation.outline else "",
        "coverage": reverse("coverage", args=[activation.pk]) if has_coverage else "",
        "tiles": settings.CROSSFIX.tiles,
        "credit": settings.CROSSFIX.tiles_credit,
    }


def _once_input() -> str:
    """Return the hidden field by which `transactions.once` recognises a repeated request."""
    return format_html('<input type="hidden" name="once" value="{}">', secrets.token_urlsafe())
