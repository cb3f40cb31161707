"""What several stages look up."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.urls import reverse

from crossfix.geo.area import Box
from crossfix.web.accounts.access import role_of
from crossfix.web.models import Activation, Photo, Role


def find_photo(pk: int) -> Photo:
    return get_object_or_404(Photo.objects.select_related("activation"), pk=pk)


def site(request: HttpRequest) -> str:
    return str(settings.CROSSFIX.url or f"{request.scheme}://{request.get_host()}")


def map_setup(request: HttpRequest, activation: Activation, home: Box | None) -> dict[str, Any]:
    """For map.js. With no `home` the map starts on the area, or else on the gallery."""
    has_coverage = activation.gallery and role_of(request) >= Role.VIEWER
    return {
        "home": home or (activation.area.bounds if activation.area else None),
        "outline": activation.outline and reverse("outline", args=[activation.pk]),
        "coverage": reverse("coverage", args=[activation.pk]) if has_coverage else "",
        "tiles": settings.CROSSFIX.tiles,
        "credit": settings.CROSSFIX.tiles_credit,
    }
