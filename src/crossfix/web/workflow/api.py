"""The JSON API for submitting photos and reading their results. Exports are in `files`."""

from typing import Any

from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404

from crossfix.web import forms
from crossfix.web.accounts.access import Request
from crossfix.web.models import Activation, Photo
from crossfix.web.pages import find_photo
from crossfix.web.publishing import records
from crossfix.web.publishing.downloads import source_link
from crossfix.web.workflow import intake

PAGE = 100

_ACTIVATION = "id", "incident", "hazard", "priorities", "public", "created", "closed"
_PHOTO = (
    "id", "state", "lane", "note", "revision", "verdict", "suggestions", "caption", "taken",
    "uploaded", "lat", "lon", "precision", "lifeline", "damage", "hazard", "tags", "graphic",
    "withheld",
)  # fmt: skip
_IMAGE = "source", "credit", "licence", "date"


def activations(request: Request) -> HttpResponse:
    listed = Activation.objects.order_by("pk").values(*_ACTIVATION)
    return JsonResponse({"activations": list(listed)})


def photos(request: Request, pk: int) -> HttpResponse:
    activation = get_object_or_404(Activation, pk=pk)
    if request.method == "POST":
        about = forms.cleaned(forms.Upload(request.POST, request.FILES))
        file = about.pop("file")
        name = "".join(filter(str.isprintable, file.name))
        added, is_new = intake.receive(activation, request.user, file.read(), name, **about)
        answer = _photo(request, added) | {"new": is_new}
        return JsonResponse(answer, status=201 if is_new else 200)
    asked = forms.cleaned(forms.Listing(request.GET))
    after = asked["after"] or 0
    listed = activation.photos.filter(revision__gt=after).order_by("revision")
    page = list((listed.filter(state=asked["state"]) if asked["state"] else listed)[:PAGE])
    after = page[-1].revision if page else after
    return JsonResponse({"photos": [_photo(request, one) for one in page], "after": after})


def photo(request: Request, pk: int) -> HttpResponse:
    found = find_photo(pk)
    search = found.searches.order_by("pk").last()
    return JsonResponse(
        _photo(request, found)
        | {"candidates": [_candidate(one) for one in search.candidates] if search else []}
        | {"problem": search.problem if search else ""}
    )


def _photo(request: Request, one: Photo) -> dict[str, Any]:
    return {name: getattr(one, name) for name in _PHOTO} | {
        "activation": one.activation_id,
        "record": records.record_id(one),
        "source": source_link(request, one),
        "sha256": one.digest,
        "repost_of": one.repost_of_id,
        "position_from": one.origin,
    }


def _candidate(one: dict[str, Any]) -> dict[str, Any]:
    images = {"street": one["reference"], "aerial": one["aerial"]}
    return {
        **one["position"],
        **{name: one[name] for name in ("rank", "confidence", "verdict", "heading", "opinion")},
        **{kind: it and {name: it[name] for name in _IMAGE} for kind, it in images.items()},
    }
