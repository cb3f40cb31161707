"""The list of activations, the settings of one, and its demobilization."""

import json
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django import forms
from django.contrib import messages
from django.core import signing
from django.forms.models import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from crossfix import Area, ConflictError, CrossfixError, fema
from crossfix.web.accounts.access import ANYONE, Request, role_of
from crossfix.web.activations import galleries, lifecycle
from crossfix.web.forms import ParsedField, VersionForm, any_of, cleaned, one_of
from crossfix.web.models import Activation, User
from crossfix.web.pages import map_setup
from crossfix.web.publishing import summaries
from crossfix.web.transactions import once

MAX_OUTLINE_POINTS = 50_000

_OUTLINE_FORMATS = ".geojson", ".json", ".gpkg", ".kml", ".zip"


class SettingsForm(forms.Form):
    """This form opens files of the server that it is told to, so it is for admins only.

    A browser cannot fill a file field in again. When the form is refused, an outline that was
    read from a file therefore goes back to the page in the signed field `kept_file`.
    """

    incident = forms.CharField(max_length=120)
    hazard = one_of(fema.HAZARDS)
    area = ParsedField(Area.parse, required=False)
    area_file = forms.FileField(required=False)
    no_area = forms.BooleanField(required=False)
    priorities = any_of(fema.LIFELINES)
    gallery = forms.CharField(required=False, max_length=500)
    public = forms.BooleanField(required=False)

    file_name = ""
    _file_outline = ""

    @property
    def kept_file(self) -> str:
        return signing.dumps([self.file_name, self._file_outline], compress=True)

    def clean_area(self) -> str:
        area = self.cleaned_data["area"]
        return _outline(area) if area else ""

    def clean_area_file(self) -> str:
        if upload := self.cleaned_data["area_file"]:
            self._file_outline = _outline(_read_area(upload.name, upload.read()))
            self.file_name = upload.name
        elif kept := self.data.get("kept_file"):
            try:
                self.file_name, self._file_outline = signing.loads(kept)
            except signing.BadSignature:
                raise forms.ValidationError("Choose the file again.") from None
        return self._file_outline

    def clean_gallery(self) -> str:
        """Check only a new gallery, so that one that went missing blocks no other change."""
        name: str = self.cleaned_data["gallery"]
        try:
            if name and name != self.initial.get("gallery"):
                galleries.open_gallery(name)
        except (CrossfixError, OSError) as error:
            raise forms.ValidationError(str(error)) from None
        return name

    def clean(self) -> dict[str, Any]:
        """Return the activation's fields. The outline stays as it is unless another is given."""
        fields = self.cleaned_data
        from_file, typed = fields.pop("area_file", ""), fields.pop("area", "")
        if fields.pop("no_area") or from_file or typed:
            fields["outline"] = from_file or typed
        return fields


def _read_area(name: str, content: bytes) -> Area:
    suffix = Path(name).suffix.lower()
    if suffix not in _OUTLINE_FORMATS:
        raise forms.ValidationError("Choose GeoJSON, GeoPackage, KML or a zipped shapefile.")
    with TemporaryDirectory() as folder:
        path = Path(folder, f"area{suffix}")
        path.write_bytes(content)
        try:
            return Area.parse(path)
        except CrossfixError as error:
            raise forms.ValidationError(str(error).replace(str(path), name)) from None


def _outline(area: Area) -> str:
    geojson = area.geojson
    if sum(len(ring) for rings in geojson["coordinates"] for ring in rings) > MAX_OUTLINE_POINTS:
        raise forms.ValidationError(f"It has over {MAX_OUTLINE_POINTS:,} points: simplify it.")
    return json.dumps(geojson)


def home(request: HttpRequest) -> HttpResponse:
    activations = Activation.objects.defer("outline").order_by("-pk")
    if role_of(request) == ANYONE and not (activations := activations.filter(public=True)):
        return redirect("login")
    listed = [
        (activation, summaries.rows_of(activation) if not activation.closed else None)
        for activation in sorted(activations, key=lambda activation: bool(activation.closed))
    ]
    return render(request, "home.html", {"listed": listed})


def activate(request: Request) -> HttpResponse:
    form, status = SettingsForm(request.POST or None, request.FILES or None), 200
    if form.is_valid():
        try:
            pk = once(request, lambda: lifecycle.activate(request.user, **form.cleaned_data).pk)
            return redirect("upload", pk)
        except ConflictError as error:
            form.add_error("incident", str(error))
            status = 409
    return render(request, "settings.html", {"form": form}, status=status)


def edit(request: Request, pk: int) -> HttpResponse:
    activation, status = _as_seen(request, pk), 200
    initial = model_to_dict(activation)
    form = SettingsForm(request.POST or None, request.FILES or None, initial=initial)
    if form.is_valid():
        try:
            _apply(request, pk, lifecycle.edit, "The settings are saved.", **form.cleaned_data)
            return redirect("settings", pk)
        except ConflictError as error:
            form.add_error(None, str(error))
            status = 409
    context = {
        "form": form,
        "activation": activation,
        "map": map_setup(request, activation, None),
        "problems": galleries.problems(activation),
        "is_empty": not activation.photos.exists(),
    }
    return render(request, "settings.html", context, status=status)


def delete(request: Request, pk: int) -> HttpResponse:
    _apply(request, pk, lifecycle.delete, "The empty activation is deleted.")
    return redirect("home")


def demobilize(request: Request, pk: int) -> HttpResponse:
    activation = get_object_or_404(Activation, pk=pk)
    rows = summaries.rows_of(activation)
    context = {
        "activation": activation,
        "counts": rows.counts("state"),
        "hidden_copies": len(rows.where(hidden_as_copy=True)),
        "acceptance": summaries.acceptance(rows),
    }
    return render(request, "demobilize.html", context)


def close(request: Request, pk: int) -> HttpResponse:
    _apply(request, pk, lifecycle.close, "The activation is closed.")
    return redirect("demobilize", pk)


def resume(request: Request, pk: int) -> HttpResponse:
    _apply(request, pk, lifecycle.resume, "The activation is resumed.")
    return redirect("demobilize", pk)


def purge(request: Request, pk: int) -> HttpResponse:
    if request.POST.get("confirm", "").strip().lower() != "purge":
        raise CrossfixError("Nothing was purged: type the word purge to confirm.")
    lifecycle.purge(get_object_or_404(Activation, pk=pk), request.user)
    messages.success(request, "The originals are purged.")
    return redirect("demobilize", pk)


def _apply(
    request: Request, pk: int, step: Callable[[Activation, User], None], done: str, **fields: Any
) -> None:
    """Carry a step of `lifecycle` out once, and tell the admin that it is done."""

    def action() -> str:
        step(_as_seen(request, pk), request.user, **fields)
        return done

    messages.success(request, once(request, action))


def _as_seen(request: Request, pk: int) -> Activation:
    """Return the activation, with the version that the admin's form was showing."""
    activation = get_object_or_404(Activation, pk=pk)
    if request.method == "POST":
        activation.version = cleaned(VersionForm(request.POST))["version"]
    return activation
