"""What keeps pages quick with many records. benchmarks/web_load.py has the timings."""

import re

import numpy as np
import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import strategies as st

from crossfix.geo.area import Box
from crossfix.web.models import Job, Photo, State
from crossfix.web.publishing import summaries
from crossfix.web.publishing.summaries import Rows


def test_no_page_scans_or_sorts_the_photos(app):
    kinds = [(state, lane) for state in State.values for lane in ("likely", "review")]
    Photo.objects.bulk_create(
        Photo(
            activation=app.activation, uploader=app.ana, digest=at, revision=-at, rank=20 + at % 3,
            state=state, lane=lane, lat=26, lon=-81,
        )
        for at, (state, lane) in enumerate(kinds * 150)
    )  # fmt: skip
    submitted, _ = app.submitted(), app.opened()
    Job.objects.bulk_create(Job(photo=photo, kind=2) for photo in Photo.objects.filter(rank=21))
    ada = app.client("ada")
    with CaptureQueriesContext(connection) as queries:
        for tail in "", "queue/", "queue/?lane=likely&rank=20&after=9", "review/?state=approved":
            assert ada.get(app.url(tail)).status_code == 200
        ada.get(app.url("photos?after=3", api=True))
        ada.post(app.url("next/"), follow=True)
        app.act("ada", "approve", submitted, position="26, -81", precision="City")
        app.upload()
    asked = {
        query["sql"] for query in queries if re.match('SELECT.*"web_(photo|job)"', query["sql"])
    }
    assert len(asked) > 10
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # what it can do, and not what a small table is worth
            cursor.execute("ANALYZE; SET enable_seqscan = off; SET enable_sort = off")
        for sql in asked:
            cursor.execute(f"EXPLAIN {'QUERY PLAN' * (connection.vendor == 'sqlite')} {sql}")
            plan = " ".join(str(row[-1]) for row in cursor.fetchall())
            whole = r"SCAN web_|TEMP B-TREE|\(activation_id=\?\)|Seq Scan|Sort "
            assert not re.search(whole, plan), (sql, plan)


def test_the_migrations_match_the_models(app):
    call_command("makemigrations", "web", check=True, dry_run=True, verbosity=0)


@given(
    st.lists(st.tuples(st.floats(-85, 85), st.floats(-180, 180), st.integers(0, 7)), min_size=1),
    st.floats(-540, 540),
    st.floats(0.001, 700),
)
def test_clusters_are_few_and_count_each_record_in_view_once(points, west, width):
    lat, lon, damage = map(np.array, zip(*points, strict=True))
    rows = Rows({"lat": lat, "lon": lon, "damage": damage}, np.ones(len(lat), bool))
    found = summaries.clusters(rows, Box(west, -90, west + width, 90))
    past = (lon - west) % 360
    surely, perhaps = (
        (past > 1e-6) & (past < min(width, 360) - 1e-6),
        (past + 1e-6) % 360 <= width + 1e-5,
    )
    assert surely.sum() <= sum(cluster["count"] for cluster in found) <= perhaps.sum()
    assert len(found) <= 256
    assert all(sum(cluster["damage"]) == cluster["count"] for cluster in found)


def test_records_across_the_antimeridian_are_near_each_other():
    rows = Rows({"lat": np.array([-17.0, -18]), "lon": np.array([179.0, -179])}, np.ones(2, bool))
    assert summaries.extent(rows) == pytest.approx((179, -18, 181, -17))


@given(st.lists(st.floats(1e5, 2e9), min_size=1))
def test_a_timeline_has_few_bars_that_hold_everything(times):
    bars = summaries.timeline(Rows({"time": np.array(times)}, np.ones(len(times), bool))).bars
    assert len(bars) <= 65 and sum(count for _, count in bars) == len(times)
