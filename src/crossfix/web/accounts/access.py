"""Check who may reach a view, word the refusals, and set the security headers."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render

from crossfix import ConflictError, CrossfixError, ImageError, OutputError
from crossfix.web.models import Activation, Photo, Role, State, Token, User

ANYONE = 0

View = Callable[..., HttpResponseBase]

_STATUS = {ConflictError: 409, ImageError: 415, OutputError: 507}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; img-src 'self' data: "
)


class Request(HttpRequest):
    """A view that needs a role gets a request whose user is signed in."""

    user: User


def guarded(view: View, role: int, methods: str, *, tokens: bool = False) -> View:
    """Wrap a view so that it needs a role, and so that a CrossfixError becomes a refusal.

    With `tokens`, a bearer token can stand in for a session, and only a token can write.
    """

    def guard(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            if request.method not in methods.replace("GET", "GET HEAD").split():
                response = refusal(request, 405, f"This address takes only {methods}.")
                response["Allow"] = ", ".join(methods.split())
                return response
            if tokens and (request.method == "POST" or "Authorization" in request.headers):
                scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
                sign_in_with_token(request, secret if scheme.lower() == "bearer" else "")
            require(request, role)
            return view(request, **arguments)
        except _Unauthenticated as error:
            if error.args:
                return refusal(request, 401, str(error))
            if _is_program(request):
                return refusal(request, 401, "Send an API token as Authorization: Bearer TOKEN.")
            if _wants_json(request) or "HX-Request" in request.headers:
                return refusal(request, 401, "Your session has ended: sign in again.")
            return redirect_to_login(request.get_full_path() if request.method == "GET" else "/")
        except PermissionDenied as error:
            return refusal(request, 403, str(error))
        except CrossfixError as error:
            status = _STATUS.get(type(error), 400)
            return refusal(request, status, str(error))

    guard.csrf_exempt = tokens  # type: ignore[attr-defined]
    return guard


class _Unauthenticated(Exception):
    """Nobody is signed in. An argument says what was wrong with the token, if one was needed."""


def role_of(request: HttpRequest) -> int:
    return getattr(getattr(request, "user", None), "role", ANYONE)


def require(request: HttpRequest, role: int) -> None:
    if role_of(request) >= role:
        return
    if role_of(request) == ANYONE:
        raise _Unauthenticated
    raise PermissionDenied(f"This is for {Role(role).label.lower()}s: ask an admin for that role.")


def sign_in_with_token(request: HttpRequest, secret: str) -> None:
    tokens = Token.objects.filter(digest=Token.digest_of(secret.strip()), user__is_active=True)
    if not (token := tokens.select_related("user").first()):
        raise _Unauthenticated("The API token is missing, wrong or revoked: make a new one.")
    request.user = token.user


def viewable(request: HttpRequest, pk: int) -> Activation:
    """Return the activation, if this visitor may see its approved records."""
    activation = Activation.objects.filter(pk=pk).first()
    require(request, ANYONE if activation and activation.public else Role.VIEWER)
    if activation is None:
        raise Http404
    return activation


def published_photo(request: HttpRequest, pk: int) -> Photo:
    """Return a photo. Strangers cannot tell one that is unpublished from one that is missing."""
    photo = Photo.objects.select_related("activation").filter(pk=pk).first()
    is_public = photo and photo.activation.public and photo.state == State.APPROVED
    require(request, ANYONE if is_public else Role.VIEWER)
    if photo is None:
        raise Http404
    return photo


def may_see_image(request: HttpRequest, photo: Photo) -> bool:
    """A withheld image is for admins, and for volunteers while it has to be located."""
    if photo.erased:
        return False
    if photo.is_shown:
        return True
    is_for_volunteers = not photo.withheld or photo.state == State.OPEN
    return role_of(request) >= (Role.VOLUNTEER if is_for_volunteers else Role.ADMIN)


def may_see_source(request: HttpRequest, photo: Photo) -> bool:
    """A source link leads to what an admin has hidden, so volunteers get it only for locating."""
    return not photo.is_redacted or photo.state == State.OPEN or role_of(request) == Role.ADMIN


def headers(get_response: View) -> View:
    """This middleware sets the content security policy, and keeps responses out of caches."""
    policy = (_POLICY + settings.CROSSFIX.tile_origin).strip()

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        response["Content-Security-Policy"] = policy
        response.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def refusal(request: HttpRequest, status: int, message: str) -> HttpResponse:
    """Return the message as JSON for a script, and as a page for a person."""
    if _wants_json(request):
        return JsonResponse({"error": message}, status=status)
    response = render(request, "refusal.html", {"message": message, "status": status})
    response.status_code = status
    if status in (401, 403, 404):  # a live page must not go on showing what is no longer allowed
        response["HX-Refresh"] = "true"
    return response


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _plain_refusal(request, 400, "The request is too large, damaged, or for another site.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal(request, 404, "There is nothing here, or it is not published.")


def failure(request: HttpRequest) -> HttpResponse:
    message = "The server failed: try again, and tell its operator if it goes on."
    return _plain_refusal(request, 500, message)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return refusal(request, 403, "This form is out of date: reload the page, and try again.")


def locked_out(request: HttpRequest, *_: object) -> HttpResponse:
    return refusal(request, 429, "There were too many wrong passwords: try again in 15 minutes.")


def name_tried(request: HttpRequest, credentials: dict[str, str] | None) -> str:
    """Return the name that a failed sign-in counts against, however it was spelt."""
    name = (credentials or request.POST).get("username", "")
    return User.normalize_username(name.replace("\0", ""))[:100]


def is_navigation(request: HttpRequest) -> bool:
    """Return whether a browser will show the response as a page, as after a click on a link."""
    return "text/html" in request.headers.get("Accept", "")


def _plain_refusal(request: HttpRequest, status: int, message: str) -> HttpResponse:
    """Refuse without a template, which would need a working database and a valid request."""
    if _wants_json(request):
        return JsonResponse({"error": message}, status=status)
    return HttpResponse(message, "text/plain", status)


def _is_program(request: HttpRequest) -> bool:
    return request.path.startswith("/api/") and not is_navigation(request)


def _wants_json(request: HttpRequest) -> bool:
    return _is_program(request) or request.headers.get("Accept") == "application/json"
