"""Candidates as the database keeps them, and as the workspace shows them."""

from dataclasses import asdict
from typing import Any

from django.urls import reverse

from crossfix.api.gallery import Gallery
from crossfix.gallery.store import Reference
from crossfix.geo import Position
from crossfix.locate.results import Candidate, Verdict
from crossfix.reasoning.judge import Opinion
from crossfix.report.result_page import chance_text, mark_styles
from crossfix.web.models import Activation, Search

Stored = dict[str, Any]


def stored(candidate: Candidate, gallery: Gallery) -> Stored:
    return asdict(candidate) | {
        "reference": stored_image(candidate.reference, gallery),
        "aerial": stored_image(candidate.aerial, gallery),
    }


def stored_image(image: Reference | None, gallery: Gallery) -> Stored | None:
    return asdict(image) | {"panorama": gallery.is_panorama(image)} if image else None


def stored_opinion(opinion: Opinion | None) -> Stored | None:
    if opinion is None:
        return None
    return asdict(opinion) | {"decision": opinion.decision, "total": opinion.total}


def restored(candidate: Stored) -> Candidate:
    """Without its matches and opinion."""
    return Candidate(
        rank=candidate["rank"],
        position=Position(**candidate["position"]),
        confidence=candidate["confidence"],
        verdict=Verdict(candidate["verdict"]),
        reference=restored_image(candidate["reference"]),
        yaw=candidate["yaw"],
        aerial=restored_image(candidate["aerial"]),
    )


def restored_image(image: Stored | None) -> Reference | None:
    if image is None:
        return None
    return Reference(**{name: value for name, value in image.items() if name != "panorama"})


def shown(search: Search, activation: Activation) -> list[dict[str, Any]]:
    return [
        {
            **one["position"],
            **{name: one[name] for name in ("rank", "verdict", "heading", "yaw")},
            "chance": chance_text(one["confidence"]),
            "street": shown_image(one["reference"], activation),
            "aerial": shown_image(one["aerial"], activation),
            "marks": _marks(one["matches"], search.crop or [0, 0, 1, 1]),
        }
        for one in search.candidates
    ]


def shown_image(image: Stored | None, activation: Activation) -> dict[str, Any] | None:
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


def _marks(matches: list[Stored], crop: list[float]) -> list[dict[str, Any]]:
    """Spots in the photo are moved from the part that was searched to the whole of it."""
    left, top, right, bottom = crop
    spots = [match["photo"] for match in matches]
    return [
        {
            "photo": (left + x * (right - left), top + y * (bottom - top)),
            "street": match["reference"],
            "colour": colour,
            "shape": shape,
        }
        for match, (x, y), (colour, shape) in zip(matches, spots, mark_styles(spots), strict=True)
    ]
