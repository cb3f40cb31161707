"""The first stage and the last: activation and demobilization."""

from django.contrib import messages
from django.forms.models import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from crossfix.errors import CrossfixError
from crossfix.web import forms
from crossfix.web.accounts.access import ANYONE, Request, role_of
from crossfix.web.activations import lifecycle
from crossfix.web.models import Activation
from crossfix.web.pages import map_setup
from crossfix.web.publishing import ledger, summaries


def home(request: HttpRequest) -> HttpResponse:
    activations = Activation.objects.defer("outline").order_by("-pk")
    if role_of(request) == ANYONE and not (activations := activations.filter(public=True)):
        return redirect("login")
    listed = [
        (one, None if one.closed else ledger.rows_of(one).counts("state"))
        for one in sorted(activations, key=lambda one: bool(one.closed))
    ]
    return render(request, "home.html", {"listed": listed})


def activate(request: Request) -> HttpResponse:
    form = forms.Activating(request.POST or None, request.FILES or None)
    if form.is_valid():
        return redirect("upload", lifecycle.activate(request.user, **form.cleaned_data).pk)
    return render(request, "settings.html", {"form": form})


def edit(request: Request, pk: int) -> HttpResponse:
    activation = _as_seen(request, pk)
    initial = model_to_dict(activation)
    form = forms.Activating(request.POST or None, request.FILES or None, initial=initial)
    if form.is_valid():
        lifecycle.edit(activation, request.user, **form.cleaned_data)
        messages.success(request, "The settings are saved.")
        return redirect("settings", pk)
    context = {"form": form, "activation": activation, "map": map_setup(request, activation, None)}
    return render(request, "settings.html", context)


def demobilize(request: Request, pk: int) -> HttpResponse:
    activation = _as_seen(request, pk)
    rows = ledger.rows_of(activation)
    context = {
        "activation": activation,
        "counts": rows.counts("state"),
        "acceptance": summaries.acceptance(rows),
    }
    return render(request, "demobilize.html", context)


def close(request: Request, pk: int) -> HttpResponse:
    lifecycle.close(_as_seen(request, pk), request.user)
    return redirect("demobilize", pk)


def resume(request: Request, pk: int) -> HttpResponse:
    lifecycle.resume(_as_seen(request, pk), request.user)
    return redirect("demobilize", pk)


def purge(request: Request, pk: int) -> HttpResponse:
    if request.POST.get("confirm", "").strip().lower() != "purge":
        raise CrossfixError("Nothing was purged: type the word purge to confirm.")
    lifecycle.purge(_as_seen(request, pk), request.user)
    messages.success(request, "The originals are purged.")
    return redirect("demobilize", pk)


def _as_seen(request: Request, pk: int) -> Activation:
    """With the version that the admin's form was showing."""
    activation = get_object_or_404(Activation, pk=pk)
    if request.method == "POST":
        activation.version = forms.cleaned(forms.Versioned(request.POST))["version"]
    return activation
