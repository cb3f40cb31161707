"""Every address, with the least role that may use it.

The views that are open to `ANYONE` show only what is published: see `access.viewable`.
"""

from django.urls import URLPattern, path

from crossfix.web.accounts import access
from crossfix.web.accounts import views as accounts
from crossfix.web.accounts.access import ANYONE, View, guarded
from crossfix.web.activations import views as activations
from crossfix.web.models import Role
from crossfix.web.publishing import dashboard, downloads
from crossfix.web.workflow import actions, api, lists, workspace

VIEWER, VOLUNTEER, ADMIN = Role
ACTIVATION, PHOTO = "activations/<int:pk>", "photos/<int:pk>"


def page(route: str, name: str, view: View, role: int, methods: str = "GET") -> URLPattern:
    """Declare an address for browsers, which need a session."""
    return path(route, guarded(view, role, methods), name=name)


def action(name: str, view: View, role: int) -> URLPattern:
    """Declare the address of something that is done to a photo."""
    return page(f"{PHOTO}/{name}/", name, view, role, "POST")


def endpoint(route: str, name: str, view: View, role: int, methods: str = "GET") -> URLPattern:
    """Declare an address that also takes an API token."""
    return path(route, guarded(view, role, methods, tokens=True), name=name)


urlpatterns = [
    page("", "home", activations.home, ANYONE),
    page("login/", "login", accounts.sign_in, ANYONE, "GET POST"),
    page("logout/", "logout", accounts.sign_out, VIEWER, "POST"),
    page("welcome/<int:pk>/<token>/", "welcome", accounts.welcome, ANYONE, "GET POST"),
    page("account/", "account", accounts.account, VIEWER, "GET POST"),
    page("account/tokens/", "new-token", accounts.new_token, VIEWER, "POST"),
    page("account/tokens/<int:pk>/revoke/", "revoke-token", accounts.revoke_token, VIEWER, "POST"),
    page("people/", "people", accounts.people_page, ADMIN, "GET POST"),
    page("people/<int:pk>/access/", "set-access", accounts.set_access, ADMIN, "POST"),
    page("people/<int:pk>/link/", "password-link", accounts.password_link, ADMIN, "POST"),
    # Activation and demobilization
    page("activations/new/", "activate", activations.activate, ADMIN, "GET POST"),
    page(f"{ACTIVATION}/settings/", "settings", activations.edit, ADMIN, "GET POST"),
    page(f"{ACTIVATION}/delete/", "delete", activations.delete, ADMIN, "POST"),
    page(f"{ACTIVATION}/demobilize/", "demobilize", activations.demobilize, ADMIN),
    page(f"{ACTIVATION}/close/", "close", activations.close, ADMIN, "POST"),
    page(f"{ACTIVATION}/resume/", "resume", activations.resume, ADMIN, "POST"),
    page(f"{ACTIVATION}/purge/", "purge", activations.purge, ADMIN, "POST"),
    # Crowdsourcing and triage
    page(f"{ACTIVATION}/upload/", "upload", lists.upload, VOLUNTEER, "GET POST"),
    page(f"{ACTIVATION}/queue/", "queue", lists.queue_page, VOLUNTEER),
    page(f"{ACTIVATION}/next/", "next", actions.take_next, VOLUNTEER, "POST"),
    # Geolocalization and enrichment
    page(f"{PHOTO}/", "photo", workspace.photo_page, VOLUNTEER),
    page(f"{PHOTO}/candidates/", "candidates", workspace.status, VOLUNTEER),
    page(f"{PHOTO}/history/", "photo-history", workspace.history_part, VOLUNTEER),
    page(f"{ACTIVATION}/spot/", "spot", workspace.spot, VOLUNTEER),
    page(
        f"{ACTIVATION}/gallery/<slug:key>.jpg", "gallery-image", downloads.gallery_image, VOLUNTEER
    ),
    page("searches/<int:pk>/aerial.jpg", "aerial-view", downloads.aerial_view, VOLUNTEER),
    action("take", actions.take, VOLUNTEER),
    action("hold", actions.hold, VOLUNTEER),
    action("draft", actions.draft, VOLUNTEER),
    action("search", actions.search, VOLUNTEER),
    action("submit", actions.submit, VOLUNTEER),
    action("skip", actions.skip, VOLUNTEER),
    action("help", actions.ask_for_help, VOLUNTEER),
    action("aside", actions.set_aside, VOLUNTEER),
    action("withdraw", actions.withdraw, VOLUNTEER),
    action("make-original", actions.make_original, VOLUNTEER),
    action("not-a-repost", actions.not_a_repost, VOLUNTEER),
    # Quality control
    page(f"{ACTIVATION}/review/", "review", lists.review_page, ADMIN),
    action("approve", actions.approve, ADMIN),
    action("return", actions.send_back, ADMIN),
    action("reject", actions.reject, ADMIN),
    action("reopen", actions.reopen, ADMIN),
    action("redact", actions.redact, ADMIN),
    page(f"{PHOTO}/original", "original", downloads.original, ADMIN),
    # Situational awareness
    page(f"{ACTIVATION}/", "situation", dashboard.dashboard, ANYONE),
    page(f"{ACTIVATION}/clusters/", "clusters", dashboard.clusters, ANYONE),
    page(f"{ACTIVATION}/cards/", "cards", dashboard.cards, ANYONE),
    page(f"{ACTIVATION}/outline/", "outline", dashboard.outline, ANYONE),
    page(f"{ACTIVATION}/coverage/", "coverage", dashboard.coverage, VIEWER),
    page(f"{ACTIVATION}/map/<int:z>/<int:x>/<int:y>.png", "map-tile", dashboard.map_tile, ANYONE),
    page("records/<int:pk>/", "record", dashboard.record, ANYONE),
    endpoint(f"{PHOTO}/<size>.jpg", "picture", downloads.picture, ANYONE),
    # The API
    endpoint("api/v1/activations", "api-activations", api.activations, VIEWER),
    endpoint(f"api/v1/{ACTIVATION}/photos", "api-photos", api.photos, VOLUNTEER, "GET POST"),
    endpoint(f"api/v1/{PHOTO}", "api-photo", api.photo, VOLUNTEER),
    endpoint(f"api/v1/{ACTIVATION}/feed.geojson", "feed", downloads.feed, ANYONE),
    endpoint(f"api/v1/{ACTIVATION}/records.<extension>", "export", downloads.export, ANYONE),
    endpoint(f"api/v1/{ACTIVATION}/archive.parquet", "archive", downloads.archive, ADMIN),
    endpoint(f"api/v1/{ACTIVATION}/triplets.zip", "triplets", downloads.triplets, ADMIN),
    endpoint(f"api/v1/{ACTIVATION}/history.csv", "history", downloads.history, ADMIN),
]

handler400, handler404, handler500 = access.bad_request, access.not_found, access.failure
