"""Signing in, one's own account, and the admins' list of people."""

from typing import Any

from axes.utils import reset
from django.contrib import auth, messages
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, SetPasswordForm
from django.contrib.auth.tokens import default_token_generator
from django.contrib.auth.views import LoginView
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from crossfix.web import forms
from crossfix.web.accounts import people as accounts
from crossfix.web.accounts.access import Request
from crossfix.web.models import User
from crossfix.web.pages import site


class _SignIn(AuthenticationForm):
    error_messages = {"invalid_login": "The name or the password is wrong."}  # noqa: RUF012

    def clean_username(self) -> str:
        return User.normalize_username(self.cleaned_data["username"])


sign_in = LoginView.as_view(template_name="login.html", authentication_form=_SignIn)


def sign_out(request: Request) -> HttpResponse:
    auth.logout(request)
    return redirect("login")


@transaction.atomic
def welcome(request: HttpRequest, pk: int, token: str) -> HttpResponse:
    user = User.objects.select_for_update().filter(pk=pk, is_active=True).first()
    if not (user and default_token_generator.check_token(user, token)):
        raise PermissionDenied("This link was used or has expired: ask for a new one.")
    is_first = not User.objects.exclude(last_login=None).exists()
    naming = forms.FirstAdmin(request.POST or None, instance=user) if is_first else None
    form = SetPasswordForm(user, request.POST or None)
    if (naming is None or naming.is_valid()) and form.is_valid():
        form.save()
        accounts.record(user, user, "set a password")
        reset(username=user.username)
        auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
        return redirect("home")
    return render(request, "welcome.html", {"form": form, "naming": naming, "person": user})


def account(request: Request) -> HttpResponse:
    form = PasswordChangeForm(request.user, request.POST or None)
    if not form.is_valid():
        return _account_page(request, form)
    auth.update_session_auth_hash(request, form.save())
    accounts.record(request.user, request.user, "changed the password")
    messages.success(request, "Your password is changed, and your other sessions have ended.")
    return redirect("account")


def new_token(request: Request) -> HttpResponse:
    secret = accounts.new_token(request.user, **forms.cleaned(forms.NewToken(request.POST)))
    return _account_page(request, PasswordChangeForm(request.user), secret)


def revoke(request: Request, pk: int) -> HttpResponse:
    token = get_object_or_404(request.user.tokens, pk=pk)
    token.delete()
    accounts.record(request.user, request.user, f"revoked the token {token.name}")
    return redirect("account")


def people(request: Request) -> HttpResponse:
    form = forms.Naming(request.POST or None)
    if not form.is_valid():
        return _people_page(request, form)
    role = forms.cleaned(forms.Access(request.POST))["role"]
    return _people_page(request, invited=accounts.add(request.user, form.instance.username, role))


def set_access(request: Request, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    accounts.set_access(request.user, user, **forms.cleaned(forms.Access(request.POST)))
    messages.success(request, f"The access of {user} is saved.")
    return redirect("people")


def password_link(request: Request, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk, is_active=True)
    accounts.record(request.user, user, "made a password link")
    return _people_page(request, invited=user)


def _account_page(request: Request, form: Any, secret: str = "") -> HttpResponse:
    tokens = request.user.tokens.order_by("pk")
    return render(request, "account.html", {"form": form, "tokens": tokens, "secret": secret})


def _people_page(request: Request, form: Any = None, invited: User | None = None) -> HttpResponse:
    context = {
        "form": form or forms.Naming(),
        "people": User.objects.order_by("-is_active", "username"),
        "invited": invited,
        "link": invited and site(request) + accounts.link(invited),
    }
    return render(request, "people.html", context)
