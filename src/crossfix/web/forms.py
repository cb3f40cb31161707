"""Form fields that several parts of the app share, and the way to read a form."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from django import forms
from django.core.validators import URLValidator
from django.utils import timezone

from crossfix import Area, CrossfixError
from crossfix.geo.area import Box

_YES_OR_NO = dict.fromkeys(("true", "1", "yes", "on"), True)
_YES_OR_NO |= dict.fromkeys(("false", "0", "no", "off", ""), False)
_EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)
_CLOCK_ERROR = timedelta(minutes=5)  # how far ahead of the server a sender's clock may be


def cleaned(form: forms.BaseForm) -> dict[str, Any]:
    """Return the form's values, or raise its first mistake as a CrossfixError."""
    if form.is_valid():
        return form.cleaned_data
    name, errors = next(iter(form.errors.items()))
    raise CrossfixError(f"{form[name].label}: {errors[0]}")


def one_of(values: Iterable[str], *, required: bool = False, **options: Any) -> forms.ChoiceField:
    choices = [(value, value) for value in values]
    return forms.ChoiceField(choices=choices, required=required, **options)


def any_of(values: Iterable[str]) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(choices=[(value, value) for value in values], required=False)


def link_field() -> forms.CharField:
    validators = [URLValidator(["http", "https"])]
    return forms.CharField(required=False, max_length=2000, validators=validators)


class LinesField(forms.CharField):
    """Browsers count a line break as one character and send it as two. This field undoes that."""

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class YesNoField(forms.Field):
    """This field refuses a word that it does not know, which Django's own would read as true."""

    def __init__(self) -> None:
        super().__init__(required=False)

    def to_python(self, value: Any) -> bool:
        word = str(value or "").strip().lower()
        if word not in _YES_OR_NO:
            raise forms.ValidationError("Give true or false.")
        return _YES_OR_NO[word]


class ParsedField(forms.CharField):
    """This field has `parse` turn its text into a value, or refuse it with a CrossfixError."""

    def __init__(self, parse: Callable[[str], Any], **options: Any) -> None:
        super().__init__(max_length=4000, **options)
        self.parse = parse

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return self.parse(text) if text else None
        except CrossfixError as error:
            raise forms.ValidationError(str(error)) from None


def parse_past_time(text: str) -> datetime:
    """Read ISO 8601 and nothing else, because 03/04/2024 means two different days."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise CrossfixError("Write the time as ISO 8601, such as 2024-03-04T15:30Z.") from None
    if time.tzinfo is None:
        time = time.replace(tzinfo=UTC)
    if time > timezone.now() + _CLOCK_ERROR:
        raise CrossfixError("That time is in the future: check its date and its time zone.")
    if time < _EARLIEST:
        raise CrossfixError("That time is before 1970: correct it.")
    return time


def parse_view(text: str) -> Box:
    """Read the edges of a map's view, which unlike an area may show the world more than once."""
    try:
        box = Box(*map(float, text.split(",")))
    except TypeError, ValueError:
        box = None
    if not (box and -1e4 < box.west <= box.east < 1e4 and -1e3 < box.south <= box.north < 1e3):
        raise CrossfixError("Give degrees as west,south,east,north.")
    return box


def area_of(view: Box) -> Area:
    west, east = ((lon + 180) % 360 - 180 for lon in (view.west, view.east))
    return Area.box(west=west, south=max(view.south, -90), east=east, north=min(view.north, 90))


class VersionForm(forms.Form):
    """A page names the version of the record that it showed."""

    version = forms.IntegerField(min_value=0, max_value=2**31 - 2)
