"""Put a photo's events into words."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from crossfix.web.models import Event, Lane, Origin, Photo
from crossfix.web.pages import utc_text

_NAMES = {
    "position": "Position",
    "origin": "Position from",
    "precision": "Precision",
    "lifeline": "Lifeline",
    "damage": "Damage",
    "hazard": "Hazard",
    "tags": "Tags",
    "caption": "Caption",
    "source": "Source link",
    "taken": "Time",
    "repost_of_id": "Repost of",
    "lane": "Lane",
}


@dataclass(frozen=True)
class Entry:
    event: Event
    lines: list[str]  # the remark, and then each change


def history(photo: Photo, *, with_links: bool) -> list[Entry]:
    """Return every event of the photo, newest first. Without `with_links`, links are not quoted."""
    events = photo.events.select_related("actor").order_by("-pk")
    return [Entry(event, _lines(event, with_links)) for event in events]


def _lines(event: Event, with_links: bool) -> list[str]:
    new, old = _with_position(event.details), _with_position(event.before)
    lines = [new["note"]] if new.get("note") else []
    for field, name in _NAMES.items():
        if field not in new:
            continue
        now, before = _text(field, new[field]), _text(field, old.get(field))
        if field == "source" and not with_links:
            lines.append("Source link changed")
        elif before:
            lines.append(f"{name}: {before} → {now}" if now else f"{name} cleared, was {before}")
        elif now:
            lines.append(f"{name}: {now}")
    return lines + _image_lines(new, old)


def _image_lines(new: dict[str, Any], old: dict[str, Any]) -> list[str]:
    lines = []
    blurs, earlier_blurs = new.get("blurs", []), old.get("blurs", [])
    if added := sum(region not in earlier_blurs for region in blurs):
        lines.append(f"Blurs added: {added}")
    if removed := sum(region not in blurs for region in earlier_blurs):
        lines.append(f"Blurs removed: {removed}")
    for field, when_set, when_cleared in (
        ("withheld", "Image withheld", "Image no longer withheld"),
        ("graphic", "Marked as graphic", "No longer marked as graphic"),
    ):
        if new.get(field):
            lines.append(when_set)
        elif old.get(field):
            lines.append(when_cleared)
    return lines


def _with_position(values: dict[str, Any]) -> dict[str, Any]:
    if "lat" not in values:
        return values
    lat, lon = values["lat"], values["lon"]
    return values | {"position": "" if lat is None else f"{lat:.6f}, {lon:.6f}"}


def _text(field: str, value: Any) -> str:
    if not value:
        return ""
    match field:
        case "origin":
            return str(Origin(value).label)
        case "lane":
            return str(Lane(value).label)
        case "tags":
            return "; ".join(value)
        case "caption":
            return f"“{value}”"
        case "taken":
            return utc_text(datetime.fromisoformat(value))
        case "repost_of_id":
            return f"photo {value}"
    return str(value)
