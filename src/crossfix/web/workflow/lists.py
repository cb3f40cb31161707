"""The upload page, and the lists of photos that wait for a volunteer or an admin."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from crossfix.web.accounts.access import Request
from crossfix.web.activations.galleries import problems
from crossfix.web.forms import cleaned
from crossfix.web.models import Activation, Photo, State
from crossfix.web.publishing import summaries
from crossfix.web.workflow import api, forms, intake, queue

PAGE_SIZE = 24

_RECENTLY_SENT = 5


def upload(request: Request, pk: int) -> HttpResponse:
    if request.method == "POST":
        return api.photos(request, pk)
    activation = get_object_or_404(Activation, pk=pk)
    context = {
        "activation": activation,
        "problems": problems(activation),
        "max_bytes": intake.MAX_BYTES,
    }
    return render(request, "upload.html", context)


def queue_page(request: Request, pk: int) -> HttpResponse:
    activation = get_object_or_404(Activation, pk=pk)
    query = cleaned(forms.ListForm(request.GET))
    waiting = queue.waiting(activation, query["lane"]).prefetch_related("holder")
    if query["after"]:
        # These are two seeks in the index. One query with OR would read all the earlier pages.
        rank = query["rank"] or 0
        photos = list(waiting.filter(rank=rank, pk__gt=query["after"])[: PAGE_SIZE + 1])
        photos += waiting.filter(rank__gt=rank)[: PAGE_SIZE + 1 - len(photos)]
    else:
        photos = list(waiting[: PAGE_SIZE + 1])
    sent = Photo.objects.filter(sent_by=request.user, activation=activation).order_by("-revision")
    rows = summaries.rows_of(activation)
    context = {
        "activation": activation,
        "problems": problems(activation),
        "photos": photos[:PAGE_SIZE],
        "more": len(photos) > PAGE_SIZE,
        "sent": list(sent.values_list("pk", flat=True)[:_RECENTLY_SENT]),
        "lane": query["lane"],
        "counts": rows.counts("state"),
        "lanes": rows.where(state=State.OPEN).counts("lane"),
    }
    return render(request, "queue.html", context)


def review_page(request: Request, pk: int) -> HttpResponse:
    """List the photos that await a decision oldest first, and the decided ones newest first."""
    activation = get_object_or_404(Activation, pk=pk)
    query = cleaned(forms.ReviewListForm(request.GET))
    state = query["state"] or State.SUBMITTED
    if state == forms.HIDDEN_COPIES:
        listed = activation.photos.filter(hidden_as_copy=True)
    else:
        listed = activation.photos.filter(state=state)
    if state in (State.APPROVED, State.REJECTED):
        listed = listed.filter(revision__lt=query["after"] or 2**62).order_by("-revision")
    else:
        listed = listed.filter(revision__gt=query["after"] or 0).order_by("revision")
    photos, rows = list(listed[: PAGE_SIZE + 1]), summaries.rows_of(activation)
    context = {
        "activation": activation,
        "photos": photos[:PAGE_SIZE],
        "more": len(photos) > PAGE_SIZE,
        "state": state,
        "counts": rows.counts("state"),
        "hidden_copies": len(rows.where(hidden_as_copy=True)),
    }
    return render(request, "review.html", context)
