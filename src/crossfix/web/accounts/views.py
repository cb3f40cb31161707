"""The pages for signing in, for one's own account, and for the admins' list of people."""

import secrets
from typing import Any

from axes.utils import reset
from django import forms
from django.contrib import auth, messages
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, SetPasswordForm
from django.contrib.auth.views import LoginView
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from crossfix.web.accounts import people
from crossfix.web.accounts.access import Request
from crossfix.web.forms import VersionForm, YesNoField, cleaned
from crossfix.web.models import Role, Token, User
from crossfix.web.pages import site_url
from crossfix.web.transactions import once, write_lock


class _SignInForm(AuthenticationForm):
    error_messages = {"invalid_login": "The name or the password is wrong."}  # noqa: RUF012

    def clean_username(self) -> str:
        return User.normalize_username(self.cleaned_data["username"])


class _FirstAdminForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ("username",)
        widgets = {"username": forms.TextInput({"autocomplete": "username"})}  # noqa: RUF012


class _NewPersonForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ("username", "role")
        widgets = {"role": forms.Select({"aria-label": "Role"})}  # noqa: RUF012


class _AccessForm(VersionForm):
    role = forms.TypedChoiceField(choices=Role.choices, coerce=int)
    is_active = YesNoField()


class _TokenForm(forms.Form):
    name = forms.CharField(max_length=60)


sign_in = LoginView.as_view(template_name="login.html", authentication_form=_SignInForm)


def sign_out(request: Request) -> HttpResponse:
    auth.logout(request)
    return redirect("login")


@write_lock()
def welcome(request: HttpRequest, pk: int, token: str) -> HttpResponse:
    """Let the owner of a link choose a password. The first admin also chooses a name."""
    user = User.objects.filter(pk=pk, is_active=True).first()
    if not (user and people.link_tokens.check_token(user, token)):
        raise PermissionDenied(
            "This link was used, replaced or has expired: sign in if you have set your password, "
            "or else ask an admin for a new link."
        )
    is_first = not User.objects.exclude(last_login=None).exists()
    name_form = _FirstAdminForm(request.POST or None, instance=user) if is_first else None
    form = SetPasswordForm(user, request.POST or None)
    if (name_form is None or name_form.is_valid()) and form.is_valid():
        people.save_password(form.save())
        reset(username=user.username)
        auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
        return redirect("home")
    return render(request, "welcome.html", {"form": form, "name_form": name_form, "person": user})


def account(request: Request) -> HttpResponse:
    form = PasswordChangeForm(request.user, request.POST or None)
    if not form.is_valid():
        return _account_page(request, form)
    form.save(commit=False)
    people.save_password(request.user)
    auth.update_session_auth_hash(request, request.user)
    messages.success(
        request, "Your password is changed. Your other sessions and tokens have ended."
    )
    return redirect("account")


def new_token(request: Request) -> HttpResponse:
    name = cleaned(_TokenForm(request.POST))["name"]
    # The page's random field is stored nowhere, so the database alone cannot give the token away.
    seed = request.POST.get("once") or secrets.token_hex()
    secret = people.token_secret(f"{request.session.session_key} {seed} {name}")

    def make() -> bool:
        people.new_token(request.user, name, secret)
        return True

    once(request, make)
    still_works = request.user.tokens.filter(digest=Token.digest_of(secret)).exists()
    return _account_page(request, PasswordChangeForm(request.user), secret if still_works else "")


def revoke_token(request: Request, pk: int) -> HttpResponse:
    def revoke() -> str:
        token = get_object_or_404(request.user.tokens, pk=pk)
        token.delete()
        people.record(request.user, request.user, f"revoked the token {token.name}")
        return f"The token {token.name} is revoked."

    messages.success(request, once(request, revoke))
    return redirect("account")


def people_page(request: Request) -> HttpResponse:
    if request.method != "POST":
        return _people_page(request)
    form = _NewPersonForm(request.POST)

    def add() -> dict[str, Any] | None:
        if not form.is_valid():
            return None
        return _invitation(people.add(request.user, form.instance.username, form.instance.role))

    if invitation := once(request, add):
        return _people_page(request, invitation=invitation)
    return _people_page(request, form)


def set_access(request: Request, pk: int) -> HttpResponse:
    user, access = get_object_or_404(User, pk=pk), cleaned(_AccessForm(request.POST))
    outcome = once(request, lambda: people.set_access(request.user, user, **access))
    messages.success(request, outcome)
    return redirect("people")


def password_link(request: Request, pk: int) -> HttpResponse:
    def renew() -> dict[str, Any]:
        user = get_object_or_404(User, pk=pk, is_active=True)
        people.renew_link(request.user, user)
        return _invitation(user)

    return _people_page(request, invitation=once(request, renew))


def _invitation(user: User) -> dict[str, Any]:
    """Return the filter that finds a user for as long as their present link is valid."""
    last_login = user.last_login.isoformat() if user.last_login else None
    return {"pk": user.pk, "link_salt": user.link_salt, "last_login": last_login}


def _account_page(request: Request, form: forms.BaseForm, secret: str = "") -> HttpResponse:
    tokens = request.user.tokens.order_by("pk")
    return render(request, "account.html", {"form": form, "tokens": tokens, "secret": secret})


def _people_page(
    request: Request, form: _NewPersonForm | None = None, invitation: dict[str, Any] | None = None
) -> HttpResponse:
    invited = User.objects.filter(**invitation).first() if invitation else None
    context = {
        "form": form or _NewPersonForm(),
        "people": User.objects.order_by("-is_active", "username"),
        "invited": invited,
        "link": site_url(request) + people.link(invited) if invited else "",
    }
    return render(request, "people.html", context)
