import re
from datetime import timedelta
from functools import partial

import pytest
from axes.models import AccessAttempt
from django.urls import reverse
from django.utils import timezone

from crossfix.web import urls
from crossfix.web.accounts import people
from crossfix.web.models import Activation, Receipt, Role, Token, User

VISITORS = None, "vera", "ana", "ada"
# Written out apart from urls.py, so that a new address fails here until somebody has placed it.
FOR_ANYONE = "home login welcome"
PUBLISHED = "situation clusters cards outline record picture feed export map-tile"
FOR_VIEWERS = "logout account new-token revoke-token coverage api-activations"
FOR_VOLUNTEERS = """upload queue next photo candidates spot gallery-image take hold search submit
    skip help aside draft withdraw make-original not-a-repost photo-history api-photos api-photo
    aerial-view"""
FOR_ADMINS = """people set-access password-link activate settings delete demobilize close resume
    purge review approve return reject reopen redact original archive triplets history"""


def address(pattern, app, photo):
    route = str(pattern.pattern)
    pk = photo.pk if re.search("(photos|records)/<int", route) else app.activation.pk
    pk = 0 if "tokens" in route else pk  # Another id could revoke the token that a test uses.
    known = {"pk": app.ben.pk if "people" in route else pk, "token": "x", "key": "ab"}
    known |= {"size": "small", "extension": "geojson", "z": 0, "x": 0, "y": 0}
    return reverse(pattern.name, kwargs={name: known[name] for name in pattern.pattern.converters})


def is_refused(response):
    to_login = response.get("Location", "").startswith("/login/?next=")
    return to_login or response.status_code in (401, 403)


@pytest.mark.parametrize("public", [False, True])
def test_every_address_against_every_role(app, public):
    app.edit(public=public)
    photo = app.approved()
    groups = [FOR_ANYONE + f" {PUBLISHED}" * public, FOR_VIEWERS + f" {PUBLISHED}" * (not public)]
    least = {
        name: role
        for role, names in enumerate([*groups, FOR_VOLUNTEERS, FOR_ADMINS])
        for name in names.split()
    }
    assert sorted(least) == sorted(pattern.name for pattern in urls.urlpatterns)
    for role, visitor in enumerate(VISITORS):
        client, token = (
            app.client(visitor),
            visitor and people.new_token(getattr(app, visitor), "t"),
        )
        for pattern in sorted(urls.urlpatterns, key=lambda url: url.name == "logout"):
            if pattern.name == "welcome":  # its link is the permission
                continue
            target = address(pattern, app, photo)
            bearer = {"Authorization": f"Bearer {token}"} if token and "/api/" in target else {}
            answers = [client.get(target), client.post(target, headers=bearer)]
            answers = [answer for answer in answers if answer.status_code != 405]
            assert answers, pattern.name
            for answer in answers:
                assert is_refused(answer) == (role < least[pattern.name]), (visitor, pattern.name)
                assert "default-src 'none'" in answer["Content-Security-Policy"]


def test_writes_need_a_csrf_token_or_a_bearer_token(app):
    photo, client = app.submitted(), app.client("ada", enforce_csrf_checks=True)
    for pattern in urls.urlpatterns:
        assert client.post(address(pattern, app, photo)).status_code in (401, 403, 405)


def test_only_approved_records_are_seen_by_viewers_and_the_public(app):
    app.edit(public=True)
    hidden = [app.upload(), app.opened(), app.submitted()]
    for visitor, status in (None, 302), ("vera", 404):
        for photo in hidden:
            for target in f"/records/{photo.pk}/", f"/photos/{photo.pk}/small.jpg":
                assert app.client(visitor).get(target).status_code == status
        assert app.client(visitor).get(app.url("feed.geojson", api=True)).json()["features"] == []


def test_the_first_admin_comes_from_a_link_that_works_once(app):
    User.objects.filter(role=Role.ADMIN).update(role=Role.VIEWER)
    link, client = people.setup_link(), app.client()
    assert not User.objects.get(username="admin").has_usable_password()
    assert client.get(link[:-3] + "xx/").status_code == 403

    def choose(password):
        data = {"username": "Maria", "new_password1": password, "new_password2": password}
        return client.post(link, data)

    assert "too short" in choose("admin").text
    assert choose(app.password).status_code == 302
    assert "maria" in client.get("/people/").text
    assert choose("another-good-one").status_code == 403
    assert people.setup_link() is None


def test_logins_are_throttled_however_the_name_is_spelt(app):
    def sign_in(name, password):
        return app.client().post("/login/", {"username": name, "password": password}).status_code

    assert [sign_in(name, "wrong") for name in ("ana", "Ana", "ANA", " ana")] == [200] * 4
    assert sign_in("aNa", "wrong") == sign_in("ana", app.password) == 429
    assert sign_in("Ben", app.password) == 302
    assert sign_in("x" * 300 + "\0", "wrong") == 200
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert sign_in("ana", app.password) == 302


def test_admins_manage_people(app):
    admin, ana = app.client("ada"), app.client("ana")
    page = admin.post("/people/", {"username": "Cem", "role": Role.VIEWER}).text
    assert app.client().get(re.search(r"/welcome/[^<]+", page)[0]).status_code == 200
    assert "already exists" in admin.post("/people/", {"username": "CEM", "role": 1}).text

    token = {"Authorization": f"Bearer {people.new_token(app.ana, 'script')}"}
    assert app.client().get("/api/v1/activations", headers=token).status_code == 200
    admin.post(f"/people/{app.ana.pk}/access/", {"role": Role.VOLUNTEER, "version": 1})
    assert is_refused(ana.get("/account/"))
    assert app.client().get("/api/v1/activations", headers=token).status_code == 401
    own = admin.post(f"/people/{app.ada.pk}/access/", {"role": Role.VIEWER, "version": 1})
    assert own.status_code == 409


def test_two_admins_cannot_remove_each_other(app, at_once):
    ada, abe = app.client("ada"), app.client("abe")
    demotion = {"role": Role.VIEWER, "is_active": "on", "version": 1}
    at_once(
        lambda: ada.post(f"/people/{app.abe.pk}/access/", demotion),
        lambda: abe.post(f"/people/{app.ada.pk}/access/", demotion),
    )
    assert User.objects.filter(role=Role.ADMIN).count() == 1


def test_tokens_are_stored_hashed_and_can_be_revoked(app):
    vera = app.client("vera")
    secret = re.search(r"cfx_[\w-]+", vera.post("/account/tokens/", {"name": "map"}).text)[0]
    assert secret not in str(Token.objects.values().get()) + vera.get("/account/").text

    def feed(token):
        return app.client().get(app.url("feed.geojson", api=True), {"token": token}).status_code

    assert (feed(secret), feed(people.new_token(app.ada, "mighty"))) == (200, 403)
    revoke = f"/account/tokens/{app.vera.tokens.get().pk}/revoke/"
    assert app.client("ana").post(revoke).status_code == 404
    vera.post(revoke)
    assert feed(secret) == 401


def test_a_new_password_ends_other_sessions(app):
    here, elsewhere, new = app.client("ana"), app.client("ana"), "a-better-password"
    data = {"old_password": app.password, "new_password1": new, "new_password2": new}
    assert here.post("/account/", data).status_code == 302
    assert not is_refused(here.get("/account/"))
    assert is_refused(elsewhere.get("/account/"))


def link_in(response):
    return re.search(r"/welcome/[^<]+", response.text)[0]


def works(app, token):
    bearer = {"Authorization": f"Bearer {token}"}
    return app.client().get("/api/v1/activations", headers=bearer).status_code == 200


def test_switching_a_person_off_ends_their_access_for_good(app):
    admin, session, token = app.client("ada"), app.client("ana"), people.new_token(app.ana, "t")
    link = link_in(admin.post(f"/people/{app.ana.pk}/link/"))
    assert app.client().get(link).status_code == 200
    target, on = f"/people/{app.ana.pk}/access/", {"role": Role.VOLUNTEER, "is_active": "on"}
    photo = app.held()
    admin.post(target, {"role": Role.VOLUNTEER, "version": 1})
    assert app.act("ben", "take", photo).status_code == 302
    assert admin.post(target, on | {"version": 1}).status_code == 409
    assert admin.post(target, on | {"version": 2}).status_code == 302
    assert is_refused(session.get("/account/")) and not works(app, token)
    assert app.client().get(link).status_code == 403
    signed_in = app.client().post("/login/", {"username": "ana", "password": app.password})
    assert signed_in.status_code == 302


def test_a_new_link_a_new_password_and_a_promotion_end_the_old_secrets(app):
    admin, token = app.client("ada"), people.new_token(app.ana, "t")
    first, second = (link_in(admin.post(f"/people/{app.ana.pk}/link/")) for _ in range(2))
    assert app.client().get(first).status_code == 403
    new = {"new_password1": "a-better-password", "new_password2": "a-better-password"}
    assert app.client().post(second, new).status_code == 302
    assert not works(app, token)

    token = people.new_token(app.ben, "t")
    app.client("ben").post("/account/", new | {"old_password": app.password})
    assert not works(app, token)

    token = people.new_token(app.vera, "in a feed's address")
    promotion = {"role": Role.ADMIN, "is_active": "on", "version": 1}
    admin.post(f"/people/{app.vera.pk}/access/", promotion)
    assert not works(app, token)


def test_a_form_that_arrives_twice_acts_once(app, at_once):
    admin = app.client("ada")

    def twice(target, **data):
        clients = [app.client() for _ in range(2)]
        for client in clients:
            client.cookies.update(admin.cookies)
        answers = at_once(*(partial(c.post, target, data | {"once": "x"}) for c in clients))
        assert answers[0].status_code == answers[1].status_code < 400
        return answers

    for answer in twice("/people/", username="cem", role=Role.VIEWER):
        assert app.client().get(link_in(answer)).status_code == 200
    twice(f"/people/{app.ana.pk}/access/", role=Role.VIEWER, version=1)
    [secret] = {re.search(r"cfx_\w+", a.text)[0] for a in twice("/account/tokens/", name="map")}
    assert works(app, secret) and secret not in str(list(Receipt.objects.values()))
    twice(f"/account/tokens/{Token.objects.get().pk}/revoke/")
    assert "cfx_" not in twice("/account/tokens/", name="map")[0].text
    assert not Token.objects.exists()

    twice("/activations/new/", incident="Next Storm")
    assert admin.post("/activations/new/", {"incident": "Next Storm"}).status_code == 409
    twice(f"/activations/{Activation.objects.get(incident='Next Storm').pk}/delete/", version=1)
    photo = app.submitted()
    twice(f"/photos/{photo.pk}/reject/", version=photo.version, reason="Other")
    twice(app.url("close/"), version=1)
    assert admin.post(app.url("delete/"), {"version": 2}).status_code == 409
    assert list(Activation.objects.all()) == [app.activation]


def test_people_get_pages_and_programs_get_json(app):
    page, script = {"Accept": "text/html,*/*"}, {"Accept": "application/json"}
    export = app.url("records.csv", api=True)
    assert app.client().get(export, headers=page)["Location"] == f"/login/?next={export}"
    assert "token" in app.client().get(export).json()["error"]
    assert "token" not in app.client().get(app.url("spot/"), headers=script).json()["error"]
    for target in app.url("history.csv", api=True), "/api/v1/activations/999/records.csv":
        assert "<h1>" in app.client("vera").get(target, headers=page).text
    photo = app.held()
    answer = app.client("ana").post(f"/photos/{photo.pk}/skip/", {"version": 3}, headers=page)
    assert answer["Location"] == app.url("queue/")
