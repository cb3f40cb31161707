"""Add people, change their access, and issue and revoke their links and tokens.

An account starts without a password. Its owner chooses one through a link that works once.
"""

import secrets

from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.hashers import make_password
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.urls import reverse
from django.utils.crypto import salted_hmac

from crossfix import ConflictError, CrossfixError
from crossfix.web.models import Event, EventType, Role, Token, User
from crossfix.web.transactions import write_lock


class _LinkTokens(PasswordResetTokenGenerator):
    """A link lasts three days, or until its user signs in, sets a password or gets a new salt."""

    def _make_hash_value(self, user: AbstractBaseUser, timestamp: int) -> str:
        assert isinstance(user, User)
        return super()._make_hash_value(user, timestamp) + user.link_salt


link_tokens = _LinkTokens()


def setup_link() -> str | None:
    """Return a link for the first admin, or None once some admin has a password."""
    admins = User.objects.filter(role=Role.ADMIN, is_active=True).order_by("pk")
    if any(admin.has_usable_password() for admin in admins):
        return None
    admin = admins.first() or add(None, "admin", Role.ADMIN)
    _replace_salts(admin, "link_salt")
    return link(admin)


def recovery_link(name: str) -> str:
    """Return a new link for the user of this name, for the command line."""
    users = User.objects.filter(is_active=True)
    if user := users.filter(username=User.normalize_username(name)).first():
        renew_link(None, user)
        return link(user)
    admins = ", ".join(users.filter(role=Role.ADMIN).values_list("username", flat=True))
    raise CrossfixError(f"No active user is called {name}: the admins are {admins or 'none'}.")


def link(user: User) -> str:
    return reverse("welcome", args=[user.pk, link_tokens.make_token(user)])


@write_lock()
def renew_link(actor: User | None, user: User) -> None:
    """Invalidate the user's earlier links, so that only the next one works."""
    _replace_salts(user, "link_salt")
    record(actor, user, "made a password link" if actor else "made a link on the command line")


@write_lock()
def add(actor: User | None, name: str, role: int) -> User:
    user = User.objects.create(username=name, role=role, password=make_password(None))
    record(actor, user, f"added as {Role(role).label.lower()}")
    return user


@write_lock()
def set_access(actor: User, user: User, *, version: int, role: int, is_active: bool) -> str:
    """Change a user's role or switch them on or off, and return a sentence on what was done.

    Admins cannot change their own access, so one always remains, even if two try at once.
    """
    is_admin = User.objects.filter(pk=actor.pk, role=Role.ADMIN, is_active=True).exists()
    if user == actor or not is_admin:
        raise ConflictError("You cannot change your own access: ask another admin.")
    user.refresh_from_db()
    if user.version != version:
        now = Role(user.role).label.lower() if user.is_active else "switched off"
        raise ConflictError(
            f"Your change was not saved, because the access of {user} has changed (now {now}): "
            "reload the page."
        )
    outcome = f"The access of {user} is saved."
    if not is_active:
        _replace_salts(user, "session_salt", "link_salt")
        user.tokens.all().delete()
        outcome = f"{user} is switched off, and their sessions, tokens and links have ended."
    elif user.role == Role.VIEWER and role > Role.VIEWER and user.tokens.all().delete()[0]:
        # A viewer's token may stand in a feed's address, and so in other people's logs.
        outcome += " Their tokens are revoked, because they were made for a viewer."
    if not is_active or role < Role.VOLUNTEER:
        user.held.update(holder=None, held_until=None)
    user.role, user.is_active, user.version = role, is_active, version + 1
    user.save(update_fields=["role", "is_active", "version"])
    record(actor, user, f"made {Role(role).label.lower()}" if is_active else "switched off")
    return outcome


@write_lock()
def save_password(user: User) -> None:
    """Save the password that a form has set, and revoke the tokens that the old one could make."""
    user.save(update_fields=["password"])
    user.tokens.all().delete()
    record(user, user, "set a password")


def token_secret(seed: str) -> str:
    """Derive a token from a random seed, so that a repeated request can show the same token."""
    return "cfx_" + salted_hmac("crossfix.token", seed, algorithm="sha256").hexdigest()


@write_lock()
def new_token(user: User, name: str, secret: str = "") -> str:
    secret = secret or token_secret(secrets.token_hex())
    user.tokens.create(name=name, digest=Token.digest_of(secret))
    record(user, user, f"made the token {name}")
    return secret


def record(actor: User | None, user: User, note: str) -> None:
    details = {"user": user.username, "note": note}
    Event.objects.create(kind=EventType.ACCOUNT, actor=actor, details=details)


def _replace_salts(user: User, *fields: str) -> None:
    for field in fields:
        setattr(user, field, secrets.token_hex(16))
    user.save(update_fields=fields)
