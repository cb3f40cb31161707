"""Turn a result into the search that the database keeps, and that into what the workspace shows."""

import re
from dataclasses import asdict, fields, replace
from typing import Any

from django.urls import reverse
from shapely.geometry import mapping

from crossfix import (
    Area,
    Candidate,
    Footprint,
    Gallery,
    Opinion,
    Position,
    PositionError,
    Reference,
    Result,
    chance_text,
    mark_styles,
)
from crossfix.web.models import Activation, Search

StoredCandidate = dict[str, Any]
StoredImage = dict[str, Any]

# Searches that an earlier version stored lack these fields, and get these values.
_FROM_WORDS = {"basis": "street", "radius_m": None, "place": "", "quotes": ()}
_TEXT_IN_PICTURE = "[text in the picture]"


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


def without_picture_text(result: Result, caption: str) -> Result:
    """Replace quotes of text in the picture, which would outlast a later blur or purge of it."""

    def shown(quote: str) -> str:
        return quote if quote in caption else _TEXT_IN_PICTURE

    found = [
        replace(candidate, quotes=list(dict.fromkeys(map(shown, candidate.quotes))))
        for candidate in result.candidates
    ]
    notes = [re.sub("(?<=“)[^”]*", lambda quoted: shown(quoted[0]), note) for note in result.notes]
    return replace(result, candidates=found, notes=notes)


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
        **(_store_from_air(candidate, gallery) if candidate.footprint else {}),
        **{name: getattr(candidate, name) for name in _FROM_WORDS},
    }


def _store_from_air(candidate: Candidate, gallery: Gallery) -> dict[str, Any]:
    views = [(view.caption, asdict(view.tile)) for view in gallery.aerial_views(candidate)]
    return {"footprint": asdict(candidate)["footprint"], "views": views}


def from_air(stored: StoredCandidate) -> Candidate:
    """Return as much of a candidate from the air as is needed to draw its imagery."""
    outline = [Position(**corner) for corner in stored["footprint"]["outline"]]
    footprint = Footprint(**stored["footprint"] | {"outline": outline})
    known = {name: stored[name] for name in ("rank", "confidence", "verdict")}
    return Candidate(**known, position=position_of(stored), footprint=footprint)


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
            **_from_air_for_page(search, candidate, activation),
        }
        for candidate in search.candidates
    ]


def _from_air_for_page(
    search: Search, candidate: StoredCandidate, activation: Activation
) -> dict[str, Any]:
    """Put the warped imagery beside the photo, and that of a later date below it."""
    if "footprint" not in candidate:
        return {}
    address = f"{reverse('aerial-view', args=[search.pk])}?rank={candidate['rank']}"
    images = [
        (image_for_page(tile | {"panorama": False}, activation) or {})
        | {"url": f"{address}&view={number}", "label": caption, "heading": candidate["heading"]}
        for number, (caption, tile) in enumerate(candidate["views"])
    ]
    panes = dict(zip(("street", "aerial"), images, strict=False))
    return panes | {"outline": candidate["footprint"]["outline"]}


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
