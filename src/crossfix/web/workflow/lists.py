"""Uploading, and the lists of photos that wait for a volunteer or an admin."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from crossfix.web import forms
from crossfix.web.accounts.access import Request
from crossfix.web.models import Activation, State
from crossfix.web.publishing import ledger
from crossfix.web.workflow import api, intake, queue

PAGE = 24


def upload(request: Request, pk: int) -> HttpResponse:
    if request.method == "POST":
        return api.photos(request, pk)
    activation = get_object_or_404(Activation, pk=pk)
    return render(request, "upload.html", {"activation": activation, "intake": intake})


def queue_page(request: Request, pk: int) -> HttpResponse:
    activation = get_object_or_404(Activation, pk=pk)
    asked = forms.cleaned(forms.Listing(request.GET))
    waiting = queue.waiting(activation, asked["lane"]).prefetch_related("holder")
    rank, after = asked["rank"] or 0, asked["after"] or 0
    # Two seeks in the index. One query with OR would read all that lies before the page.
    photos = list(waiting.filter(rank=rank, pk__gt=after)[: PAGE + 1]) if after else []
    photos += waiting.filter(rank__gte=rank + bool(after))[: PAGE + 1 - len(photos)]
    rows = ledger.rows_of(activation)
    context = {
        "activation": activation,
        "photos": photos[:PAGE],
        "more": len(photos) > PAGE,
        "lane": asked["lane"],
        "counts": rows.counts("state"),
        "lanes": rows.where(state=State.OPEN).counts("lane"),
    }
    return render(request, "queue.html", context)


def review_page(request: Request, pk: int) -> HttpResponse:
    """Photos that await a decision come oldest first, and decided ones newest first."""
    activation = get_object_or_404(Activation, pk=pk)
    asked = forms.cleaned(forms.Listing(request.GET))
    state = asked["state"] or State.SUBMITTED
    listed = activation.photos.filter(state=state)
    if state in (State.APPROVED, State.REJECTED):
        listed = listed.filter(revision__lt=asked["after"] or 2**62).order_by("-revision")
    else:
        listed = listed.filter(revision__gt=asked["after"] or 0).order_by("revision")
    photos = list(listed[: PAGE + 1])
    context = {
        "activation": activation,
        "photos": photos[:PAGE],
        "more": len(photos) > PAGE,
        "state": state,
        "counts": ledger.rows_of(activation).counts("state"),
    }
    return render(request, "review.html", context)
