"""Who may reach a view, how they are refused, and the headers of every response."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render

from crossfix.errors import ConflictError, CrossfixError, ImageError, OutputError
from crossfix.web.models import Activation, Role, Token, User

ANYONE = 0

View = Callable[..., HttpResponseBase]

_STATUS = {ConflictError: 409, ImageError: 415, OutputError: 507}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; img-src 'self' data: "
)


class Request(HttpRequest):
    """What a view that needs a role is given."""

    user: User


def guarded(view: View, role: int, methods: str, *, tokens: bool = False) -> View:
    """With `tokens` a bearer token stands in for a session, and is the only way to write."""

    def guard(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            if request.method not in methods.replace("GET", "GET HEAD").split():
                response = refusal(request, 405, f"This address takes only {methods}.")
                response["Allow"] = ", ".join(methods.split())
                return response
            if tokens and (request.method == "POST" or "Authorization" in request.headers):
                scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
                sign_in_with(request, secret if scheme.lower() == "bearer" else "")
            require(request, role)
            return view(request, **arguments)
        except _Unknown:
            if _wants_json(request) or "HX-Request" in request.headers:
                response = refusal(request, 401, "Sign in again, or send a valid token.")
                response["HX-Refresh"] = "true"
                return response
            return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")
        except PermissionDenied as error:
            return refusal(request, 403, str(error))
        except CrossfixError as error:
            status = _STATUS.get(type(error), 400)
            return refusal(request, status, str(error))

    guard.csrf_exempt = tokens  # type: ignore[attr-defined]
    return guard


class _Unknown(Exception):
    """Nobody is signed in."""


def role_of(request: HttpRequest) -> int:
    return getattr(getattr(request, "user", None), "role", ANYONE)


def require(request: HttpRequest, role: int) -> None:
    if role_of(request) >= role:
        return
    if role_of(request) == ANYONE:
        raise _Unknown
    raise PermissionDenied(f"This is for {Role(role).label.lower()}s: ask an admin for that role.")


def sign_in_with(request: HttpRequest, secret: str) -> None:
    tokens = Token.objects.filter(digest=Token.digest_of(secret.strip()), user__is_active=True)
    if not (token := tokens.select_related("user").first()):
        raise _Unknown
    request.user = token.user


def viewable(request: HttpRequest, pk: int) -> Activation:
    """The activation, if this visitor may see its approved records."""
    activation = Activation.objects.filter(pk=pk).first()
    require(request, ANYONE if activation and activation.public else Role.VIEWER)
    if activation is None:
        raise Http404
    return activation


def headers(next_step: View) -> View:
    policy = (_POLICY + settings.CROSSFIX.tile_origin).strip()

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = next_step(request)
        response["Content-Security-Policy"] = policy
        response.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def refusal(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if _wants_json(request):
        return JsonResponse({"error": message}, status=status)
    return render(request, "refusal.html", {"message": message, "status": status}, status=status)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal(request, 404, "There is nothing here, or it is not published.")


def failure(request: HttpRequest) -> HttpResponse:
    message = "The server failed: try again, and tell its operator if it goes on."
    if _wants_json(request):
        return JsonResponse({"error": message}, status=500)
    return HttpResponse(message, "text/plain", 500)  # a page would need the database


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return refusal(request, 403, "This form is out of date: reload the page, and try again.")


def locked_out(request: HttpRequest, *_: object) -> HttpResponse:
    return refusal(request, 429, "There were too many wrong passwords: try again in 15 minutes.")


def name_tried(request: HttpRequest, credentials: dict[str, str] | None) -> str:
    """Attempts count against one name however it is spelt."""
    name = (credentials or request.POST).get("username", "")
    return User.normalize_username(name.replace("\0", ""))[:100]


def _wants_json(request: HttpRequest) -> bool:
    return request.path.startswith("/api/") or request.headers.get("Accept") == "application/json"
