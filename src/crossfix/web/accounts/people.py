"""Accounts start without a password: their owners choose one through a link that works once."""

import secrets

from django.contrib.auth.hashers import make_password
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.urls import reverse

from crossfix.errors import ConflictError, CrossfixError
from crossfix.web.models import Event, Role, Token, User


def setup_link() -> str | None:
    """The link for the first admin, until some admin has a password."""
    admins = User.objects.filter(role=Role.ADMIN, is_active=True).order_by("pk")
    if any(admin.has_usable_password() for admin in admins):
        return None
    return link(admins.first() or add(None, "admin", Role.ADMIN))


def recovery_link(name: str) -> str:
    users = User.objects.filter(is_active=True)
    if user := users.filter(username=User.normalize_username(name)).first():
        record(None, user, "made a password link on the command line")
        return link(user)
    admins = ", ".join(users.filter(role=Role.ADMIN).values_list("username", flat=True))
    raise CrossfixError(f"No active user is called {name}: the admins are {admins or 'none'}.")


def link(user: User) -> str:
    """It lasts three days, or until the user signs in or sets a password."""
    return reverse("welcome", args=[user.pk, default_token_generator.make_token(user)])


@transaction.atomic
def add(actor: User | None, name: str, role: int) -> User:
    user = User.objects.create(username=name, role=role, password=make_password(None))
    record(actor, user, f"added as {Role(role).label.lower()}")
    return user


@transaction.atomic
def set_access(actor: User, user: User, role: int, is_active: bool) -> None:
    """Admins cannot change their own, so one always remains, even if two try at once."""
    admins = User.objects.select_for_update().filter(role=Role.ADMIN, is_active=True)
    if user == actor or actor not in admins.order_by("pk"):
        raise ConflictError("You cannot change your own access: ask another admin.")
    User.objects.filter(pk=user.pk).update(role=role, is_active=is_active)
    record(actor, user, f"made {Role(role).label.lower()}" if is_active else "switched off")


@transaction.atomic
def new_token(user: User, name: str) -> str:
    secret = "cfx_" + secrets.token_urlsafe(32)
    user.tokens.create(name=name, digest=Token.digest_of(secret))
    record(user, user, f"made the token {name}")
    return secret


def record(actor: User | None, user: User, what: str) -> None:
    details = {"user": user.username, "note": what}
    Event.objects.create(kind=Event.Kind.ACCOUNT, actor=actor, details=details)
