"""What browsers and API clients send, checked."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django import forms
from django.core.validators import URLValidator
from django.utils import timezone

from crossfix import fema
from crossfix.errors import CrossfixError
from crossfix.geo import Position, parse_position
from crossfix.geo.area import Area, Box
from crossfix.web.activations.galleries import open_gallery
from crossfix.web.models import Lane, Role, State, User
from crossfix.web.publishing.ledger import LIFELINES
from crossfix.web.workflow import decisions as workflow

MOST_BLURS = 50
MOST_OUTLINE_POINTS = 50_000

_EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)


def cleaned(form: forms.BaseForm) -> dict[str, Any]:
    """The values, or the first mistake as one sentence."""
    if form.is_valid():
        return form.cleaned_data
    name, errors = next(iter(form.errors.items()))
    raise CrossfixError(f"{form[name].label}: {errors[0]}")


def _choice(values: Any, *, required: bool = False, **more: Any) -> forms.ChoiceField:
    return forms.ChoiceField(choices=[(one, one) for one in values], required=required, **more)


def _choices(values: Any, **more: Any) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(choices=[(one, one) for one in values], required=False, **more)


class _Parsed(forms.CharField):
    """Text that `parse` turns into a value, or refuses with a CrossfixError."""

    def __init__(self, parse: Any, **more: Any) -> None:
        super().__init__(max_length=4000, **more)
        self.parse = parse

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return self.parse(text) if text else None
        except CrossfixError as error:
            raise forms.ValidationError(str(error)) from None


def _box(text: str) -> Box:
    """A map's view, which unlike an area may show the world more than once."""
    try:
        box = Box(*map(float, text.split(",")))
    except (TypeError, ValueError):
        box = None
    if not (box and -1e4 < box.west <= box.east < 1e4 and -1e3 < box.south <= box.north < 1e3):
        raise CrossfixError("Give degrees as west,south,east,north.")
    return box


class Versioned(forms.Form):
    version = forms.IntegerField(min_value=0, max_value=2**31 - 2)


class Upload(forms.Form):
    file = forms.FileField(max_length=255)
    source = forms.CharField(
        required=False, max_length=2000, validators=[URLValidator(["http", "https"])]
    )
    caption = forms.CharField(required=False, max_length=2000)
    taken = forms.DateTimeField(required=False)
    graphic = forms.BooleanField(required=False)

    def clean_taken(self) -> datetime | None:
        taken: datetime | None = self.cleaned_data["taken"]
        if taken and not _EARLIEST < taken < timezone.now() + timedelta(days=1):
            raise forms.ValidationError("That time is in the future or before 1970: correct it.")
        return taken


class Spot(forms.Form):
    position = _Parsed(
        parse_position, error_messages={"required": "Accept a candidate, or place the pin."}
    )


class Record(Spot):
    precision = _choice(
        fema.PRECISIONS, required=True, error_messages={"required": "Say how precise the pin is."}
    )
    lifeline = _choice(LIFELINES)
    damage = _choice(fema.DAMAGE)
    hazard = _choice(fema.HAZARDS)
    tags = _choices(fema.TAGS)
    caption = forms.CharField(required=False, max_length=2000)
    graphic = forms.BooleanField(required=False)


class Remark(forms.Form):
    remark = forms.CharField(max_length=1000, error_messages={"required": "Say why."})


class Aside(forms.Form):
    reason = _choice(workflow.ASIDE_REASONS, required=True)
    remark = forms.CharField(max_length=1000, required=False)


class Rejection(Aside):
    reason = _choice(workflow.REJECT_REASONS, required=True)


class Drawn(forms.Form):
    area = _Parsed(lambda text: area_of(_box(text)).geojson)


def area_of(box: Box) -> Area:
    west, east = ((lon + 180) % 360 - 180 for lon in (box.west, box.east))
    return Area.box(west=west, south=max(box.south, -90), east=east, north=min(box.north, 90))


class Redaction(forms.Form):
    blurs = forms.JSONField(required=False)
    withheld = forms.BooleanField(required=False)
    graphic = forms.BooleanField(required=False)

    def clean_blurs(self) -> list[list[float]]:
        try:
            boxes = [[float(edge) for edge in box] for box in self.cleaned_data["blurs"] or []]
            if len(boxes) <= MOST_BLURS and all(
                0 <= left < right - 1e-4 < right <= 1 and 0 <= top < bottom - 1e-4 < bottom <= 1
                for left, top, right, bottom in boxes
            ):
                return boxes
        except (TypeError, ValueError, OverflowError):
            pass
        raise forms.ValidationError(f"Draw up to {MOST_BLURS} regions, inside the picture.")


class Listing(forms.Form):
    lane = _choice(Lane.values)
    state = _choice(State.values)
    rank = forms.IntegerField(required=False, min_value=0, max_value=1000)
    after = forms.IntegerField(required=False, min_value=0, max_value=2**62)


class Filters(forms.Form):
    lifeline = _choice(LIFELINES)
    damage = _choice(fema.DAMAGE)
    hours = forms.IntegerField(required=False, min_value=1, max_value=10**6)
    box = _Parsed(_box, required=False)


class View(forms.Form):
    box = _Parsed(_box)


class Activating(forms.Form):
    """For admins, who may name files of the server."""

    incident = forms.CharField(max_length=120)
    hazard = _choice(fema.HAZARDS)
    area = _Parsed(Area.parse, required=False)
    area_file = forms.FileField(required=False)
    no_area = forms.BooleanField(required=False)
    priorities = _choices(fema.LIFELINES)
    gallery = forms.CharField(required=False, max_length=500)
    public = forms.BooleanField(required=False)

    def clean_area_file(self) -> Area | None:
        if not (upload := self.cleaned_data["area_file"]):
            return None
        suffix = Path(upload.name).suffix.lower()
        if suffix not in (".geojson", ".json", ".gpkg", ".kml", ".zip"):
            raise forms.ValidationError("Choose GeoJSON, GeoPackage, KML or a zipped shapefile.")
        with TemporaryDirectory() as folder:
            (path := Path(folder, f"area{suffix}")).write_bytes(upload.read())
            try:
                return Area.parse(path)
            except CrossfixError as error:
                raise forms.ValidationError(str(error).replace(str(path), upload.name)) from None

    def clean_gallery(self) -> str:
        """One that has gone missing does not stand in the way of other changes."""
        name: str = self.cleaned_data["gallery"]
        try:
            if name and name != self.initial.get("gallery"):
                open_gallery(name)
        except (CrossfixError, OSError) as error:
            raise forms.ValidationError(str(error)) from None
        return name

    def clean(self) -> dict[str, Any]:
        """The activation's fields. The outline stays as it is unless another is given."""
        data = self.cleaned_data
        area = data.pop("area_file", None) or data.get("area")
        data.pop("area", None)
        if data.pop("no_area") or area:
            data["outline"] = outline_of(area) if area else ""
        if data.get("outline", "").count("], [") > MOST_OUTLINE_POINTS:
            self.add_error("area", f"It has over {MOST_OUTLINE_POINTS:,} points: simplify it.")
        return data


def outline_of(area: Area) -> str:
    return json.dumps(area.geojson)


class Access(forms.Form):
    role = forms.TypedChoiceField(choices=Role.choices, coerce=int)
    is_active = forms.BooleanField(required=False)


class Naming(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ("username",)


class FirstAdmin(Naming):
    class Meta(Naming.Meta):
        widgets = {"username": forms.TextInput({"autocomplete": "username"})}  # noqa: RUF012


class NewToken(forms.Form):
    name = forms.CharField(max_length=60)


def position_text(position: Position | None) -> str:
    return f"{position.lat:.7f}, {position.lon:.7f}" if position else ""
