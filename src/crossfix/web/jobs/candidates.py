"""Turn a result into the search that the database keeps, and that into what the workspace shows."""

from dataclasses import asdict, fields
from typing import Any

from django.urls import reverse
from shapely.geometry import mapping

from crossfix import (
    Area,
    Candidate,
    Gallery,
    Opinion,
    Position,
    PositionError,
    Reference,
    chance_text,
    mark_styles,
)
from crossfix.web.models import Activation, Search

StoredCandidate = dict[str, Any]
StoredImage = dict[str, Any]

# Searches that an earlier version stored lack these fields, and get these values.
_FROM_WORDS = {"basis": "street", "radius_m": None, "place": "", "quotes": ()}


def search_area(activation: Activation, drawn: dict[str, Any] | None) -> Area | None:
    """Return where to search: the activation's area, or the part of it that a person has drawn."""
    if drawn is None:
        return activation.area
    area = Area.from_geojson(drawn)
    if activation.area is None:
        return area
    overlap = area.shape.intersection(activation.area.shape)
    if not overlap.area:
        raise PositionError("That lies outside the activation’s area: search inside its outline.")
    return Area.from_geojson(mapping(overlap))


def store_candidate(candidate: Candidate, gallery: Gallery) -> StoredCandidate:
    return {
        "rank": candidate.rank,
        "position": asdict(candidate.position),
        "confidence": candidate.confidence,
        "verdict": candidate.verdict,
        "heading": candidate.heading,
        "yaw": candidate.yaw,
        "reference": store_image(candidate.reference, gallery),
        "aerial": store_image(candidate.aerial, gallery),
        "matches": [asdict(match) for match in candidate.matches],
        "opinion": None,
        **{name: getattr(candidate, name) for name in _FROM_WORDS},
    }


def store_image(image: Reference | None, gallery: Gallery) -> StoredImage | None:
    return asdict(image) | {"panorama": gallery.is_panorama(image)} if image else None


def store_opinion(opinion: Opinion) -> dict[str, Any]:
    return asdict(opinion) | {"decision": opinion.decision, "total": opinion.total}


def description(candidate: StoredCandidate) -> dict[str, Any]:
    """Return a candidate's place name, its radius, and the evidence and words behind it."""
    return {name: candidate.get(name, usual) for name, usual in _FROM_WORDS.items()}


def position_of(candidate: StoredCandidate) -> Position:
    return Position(**candidate["position"])


def reference_of(image: StoredImage) -> Reference:
    names = {field.name for field in fields(Reference)}
    return Reference(**{name: value for name, value in image.items() if name in names})


def for_page(search: Search, activation: Activation) -> list[dict[str, Any]]:
    return [
        {
            **candidate["position"],
            **{name: candidate[name] for name in ("rank", "verdict", "heading", "yaw")},
            **description(candidate),
            "chance": chance_text(candidate["confidence"]),
            "street": image_for_page(candidate["reference"], activation),
            "aerial": image_for_page(candidate["aerial"], activation),
            "marks": _marks(candidate["matches"], search.crop or [0, 0, 1, 1]),
        }
        for candidate in search.candidates
    ]


def image_for_page(image: StoredImage | None, activation: Activation) -> dict[str, Any] | None:
    if image is None:
        return None
    terms = image["credit"] or "no credit given", image["licence"] or "no licence given"
    return {
        "url": reverse("gallery-image", args=[activation.pk, image["key"]]),
        "panorama": image["panorama"],
        "heading": image["heading"],
        "credit": " · ".join(filter(None, (*terms, image["date"]))),
        "link": image["source"] if image["source"].startswith(("https://", "http://")) else "",
    }


def _marks(matches: list[dict[str, Any]], crop: list[float]) -> list[dict[str, Any]]:
    """Return the marks of matches, moved from the part that was searched to the whole photo."""
    left, top, right, bottom = crop
    points = [match["photo"] for match in matches]
    styles = mark_styles(points)
    return [
        {
            "photo": (left + x * (right - left), top + y * (bottom - top)),
            "street": match["reference"],
            "colour": colour,
            "shape": shape,
        }
        for match, (x, y), (colour, shape) in zip(matches, points, styles, strict=True)
    ]
