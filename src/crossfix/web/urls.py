"""Every address, with the least role that may use it.

Views that are open to `ANYONE` show only what is published: see `access.viewable`.
"""

from django.urls import URLPattern, path

from crossfix.web.accounts import access
from crossfix.web.accounts import views as accounts
from crossfix.web.accounts.access import ANYONE, View, guarded
from crossfix.web.activations import views as activations
from crossfix.web.models import Role
from crossfix.web.publishing import dashboard as situation
from crossfix.web.publishing import downloads as files
from crossfix.web.workflow import actions as decisions
from crossfix.web.workflow import api, workspace
from crossfix.web.workflow import lists as queues

VIEWER, VOLUNTEER, ADMIN = Role
A, P = "activations/<int:pk>", "photos/<int:pk>"


def page(route: str, name: str, view: View, role: int, methods: str = "GET") -> URLPattern:
    return path(route, guarded(view, role, methods), name=name)


def endpoint(route: str, name: str, view: View, role: int, methods: str = "GET") -> URLPattern:
    return path(route, guarded(view, role, methods, tokens=True), name=name)


urlpatterns = [
    page("", "home", activations.home, ANYONE),
    page("login/", "login", accounts.sign_in, ANYONE, "GET POST"),
    page("logout/", "logout", accounts.sign_out, VIEWER, "POST"),
    page("welcome/<int:pk>/<token>/", "welcome", accounts.welcome, ANYONE, "GET POST"),
    page("account/", "account", accounts.account, VIEWER, "GET POST"),
    page("account/tokens/", "new-token", accounts.new_token, VIEWER, "POST"),
    page("account/tokens/<int:pk>/revoke/", "revoke-token", accounts.revoke, VIEWER, "POST"),
    page("people/", "people", accounts.people, ADMIN, "GET POST"),
    page("people/<int:pk>/access/", "set-access", accounts.set_access, ADMIN, "POST"),
    page("people/<int:pk>/link/", "password-link", accounts.password_link, ADMIN, "POST"),
    # Activation and demobilization
    page("activations/new/", "activate", activations.activate, ADMIN, "GET POST"),
    page(f"{A}/settings/", "settings", activations.edit, ADMIN, "GET POST"),
    page(f"{A}/demobilize/", "demobilize", activations.demobilize, ADMIN),
    page(f"{A}/close/", "close", activations.close, ADMIN, "POST"),
    page(f"{A}/resume/", "resume", activations.resume, ADMIN, "POST"),
    page(f"{A}/purge/", "purge", activations.purge, ADMIN, "POST"),
    # Crowdsourcing and triage
    page(f"{A}/upload/", "upload", queues.upload, VOLUNTEER, "GET POST"),
    page(f"{A}/queue/", "queue", queues.queue_page, VOLUNTEER),
    page(f"{A}/next/", "next", decisions.take_next, VOLUNTEER, "POST"),
    # Geolocalization and enrichment
    page(f"{P}/", "photo", workspace.photo_page, VOLUNTEER),
    page(f"{P}/candidates/", "candidates", workspace.latest_search, VOLUNTEER),
    page(f"{A}/spot/", "spot", workspace.spot, VOLUNTEER),
    page(f"{A}/gallery/<slug:key>.jpg", "gallery-image", files.gallery_image, VOLUNTEER),
    page(f"{P}/take/", "take", decisions.take, VOLUNTEER, "POST"),
    page(f"{P}/hold/", "hold", decisions.hold, VOLUNTEER, "POST"),
    page(f"{P}/search/", "search", decisions.search, VOLUNTEER, "POST"),
    page(f"{P}/submit/", "submit", decisions.submit, VOLUNTEER, "POST"),
    page(f"{P}/skip/", "skip", decisions.skip, VOLUNTEER, "POST"),
    page(f"{P}/help/", "help", decisions.ask_for_help, VOLUNTEER, "POST"),
    page(f"{P}/aside/", "aside", decisions.set_aside, VOLUNTEER, "POST"),
    # Quality control
    page(f"{A}/review/", "review", queues.review_page, ADMIN),
    page(f"{P}/approve/", "approve", decisions.approve, ADMIN, "POST"),
    page(f"{P}/return/", "return", decisions.send_back, ADMIN, "POST"),
    page(f"{P}/reject/", "reject", decisions.reject, ADMIN, "POST"),
    page(f"{P}/reopen/", "reopen", decisions.reopen, ADMIN, "POST"),
    page(f"{P}/redact/", "redact", decisions.redact, ADMIN, "POST"),
    page(f"{P}/original", "original", files.original, ADMIN),
    # Situational awareness
    page(f"{A}/", "situation", situation.dashboard, ANYONE),
    page(f"{A}/clusters/", "clusters", situation.clusters, ANYONE),
    page(f"{A}/cards/", "cards", situation.cards, ANYONE),
    page(f"{A}/outline/", "outline", situation.outline, ANYONE),
    page(f"{A}/coverage/", "coverage", situation.coverage, VIEWER),
    page("records/<int:pk>/", "record", situation.record, ANYONE),
    endpoint(f"{P}/<size>.jpg", "picture", files.picture, ANYONE),
    # The API
    endpoint("api/v1/activations", "api-activations", api.activations, VIEWER),
    endpoint(f"api/v1/{A}/photos", "api-photos", api.photos, VOLUNTEER, "GET POST"),
    endpoint(f"api/v1/{P}", "api-photo", api.photo, VOLUNTEER),
    endpoint(f"api/v1/{A}/feed.geojson", "feed", files.feed, ANYONE),
    endpoint(f"api/v1/{A}/records.<extension>", "export", files.export, ANYONE),
    endpoint(f"api/v1/{A}/archive.parquet", "archive", files.archive, ADMIN),
    endpoint(f"api/v1/{A}/triplets.zip", "triplets", files.triplets, ADMIN),
    endpoint(f"api/v1/{A}/history.csv", "history", files.history, ADMIN),
]

handler404, handler500 = access.not_found, access.failure
