"""The JSON API for submitting photos and reading their results."""

from typing import Any

from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404

from crossfix import CrossfixError
from crossfix.web.accounts.access import Request, may_see_source
from crossfix.web.forms import cleaned
from crossfix.web.jobs.candidates import StoredCandidate, description
from crossfix.web.models import Activation, Photo
from crossfix.web.pages import find_photo
from crossfix.web.publishing import records
from crossfix.web.workflow import forms, intake

PAGE_SIZE = 100

_ACTIVATION_FIELDS = "id", "incident", "hazard", "priorities", "public", "created", "closed"
_PHOTO_FIELDS = (
    "id", "state", "lane", "note", "revision", "verdict", "suggestions", "caption", "taken",
    "uploaded", "lat", "lon", "precision", "lifeline", "damage", "hazard", "tags", "graphic",
    "withheld",
)  # fmt: skip
_CANDIDATE_FIELDS = "rank", "confidence", "verdict", "heading", "opinion"
_IMAGE_FIELDS = "source", "credit", "licence", "date"


def activations(request: Request) -> HttpResponse:
    listed = Activation.objects.order_by("pk").values(*_ACTIVATION_FIELDS)
    return JsonResponse({"activations": list(listed)})


def photos(request: Request, pk: int) -> HttpResponse:
    """Take one upload, or list the photos in the order of their last change."""
    activation = get_object_or_404(Activation, pk=pk)
    if request.method == "POST":
        return _upload(request, activation)
    query = cleaned(forms.ListForm(request.GET))
    after = query["after"] or 0
    listed = activation.photos.filter(revision__gt=after).order_by("revision")
    page = list((listed.filter(state=query["state"]) if query["state"] else listed)[:PAGE_SIZE])
    after = page[-1].revision if page else after
    return JsonResponse({"photos": [_photo(request, photo) for photo in page], "after": after})


def photo(request: Request, pk: int) -> HttpResponse:
    found = find_photo(pk)
    answer = _photo(request, found) | {"candidates": [], "problem": "", "notes": []}
    if search := found.searches.order_by("pk").last():
        answer["candidates"] = [_candidate(candidate) for candidate in search.candidates]
        answer |= {"problem": search.problem, "notes": search.notes}
    return JsonResponse(answer | {"thorough": bool(search and search.thorough)})


def _upload(request: Request, activation: Activation) -> HttpResponse:
    if sum(len(files) for _, files in request.FILES.lists()) > 1:
        raise CrossfixError("This request has several files: send each in a request of its own.")
    for name in forms.UploadForm.base_fields:
        if len(request.POST.getlist(name)) > 1:
            raise CrossfixError(f"This request has {name} more than once: give one value.")
    details = cleaned(forms.UploadForm(request.POST, request.FILES))
    file = details.pop("file")
    name = "".join(filter(str.isprintable, file.name))
    received = intake.receive(activation, request.user, file.read(), name, **details)
    answer = _photo(request, received.photo) | {
        "new": received.is_new,
        "added": received.added,
        "not_kept": received.not_kept,
        "message": _message(received),
    }
    return JsonResponse(answer, status=201 if received.is_new else 200)


def _message(received: intake.Received) -> str:
    """Say what became of the details that came with a known file."""
    names, sentences = intake.DETAILS | {"graphic": "graphic mark"}, []
    if received.added:
        sentences.append(f"Added to it: {', '.join(names[name] for name in received.added)}.")
    if received.not_kept:
        sentences.append(
            f"Not kept: {', '.join(names[name] for name in received.not_kept)}. The photo has its "
            "own or is being worked on, so change it in the workspace."
        )
    return " ".join(sentences)


def _photo(request: Request, photo: Photo) -> dict[str, Any]:
    return {name: getattr(photo, name) for name in _PHOTO_FIELDS} | {
        "activation": photo.activation_id,
        "record": records.record_id(photo),
        "source": photo.source if may_see_source(request, photo) else "",
        "sha256": photo.digest,
        "repost_of": photo.repost_of_id,
        "position_from": photo.origin,
    }


def _candidate(candidate: StoredCandidate) -> dict[str, Any]:
    answer = candidate["position"] | {name: candidate[name] for name in _CANDIDATE_FIELDS}
    for imagery, image in ("street", candidate["reference"]), ("aerial", candidate["aerial"]):
        answer[imagery] = {name: image[name] for name in _IMAGE_FIELDS} if image else None
    answer["footprint"] = candidate.get("footprint")
    return dict(answer | description(candidate))
