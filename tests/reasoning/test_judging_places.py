"""The audit, and opinions on candidates, in the synthetic town."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from crossfix import Verdict, open_judge
from crossfix.evaluation.audit import auc
from crossfix.evaluation.pairs import CaseReader, look_alikes
from crossfix.images.panorama import perspective
from crossfix.images.read import read_image
from crossfix.sources.triplets import read_triplets


@pytest.fixture
def flat_triplets(town, tmp_path):
    """Each photo is its own street view. The second is a copy of the first, `apart` north of it."""

    def write(apart):
        first, *others = sorted((town / "photos").iterdir())[:4]
        read_image(first).save(twin := tmp_path / "twin.png")
        photos, lats = [first, twin, *others], [0, apart / 111_195, 0.01, 0.02, 0.03]
        table = pd.DataFrame({"photo": photos, "street": photos, "lat": np.add(lats, 9), "lon": 9})
        table.to_csv(tmp_path / "flat.csv", index=False)
        return tmp_path / "flat.csv"

    return write


def test_a_look_alike_is_the_most_similar_place_at_least_100_m_away(flat_triplets):
    assert look_alikes(read_triplets(flat_triplets(110)), [0, 1]) == {0: 1, 1: 0}
    assert look_alikes(read_triplets(flat_triplets(90)), [0])[0] > 1


def test_the_audit_tells_a_telling_indicator_from_an_idle_one(run, server, flat_triplets, tmp_path):
    def respond(body):
        photo, street = server.pictures(body)
        idle = {"7": {"why": "always", "s": 2}}
        return server.completion(server.answer(2 * (photo == street), **idle))

    server.respond, output = respond, tmp_path / "audit.csv"
    code, printed, _ = run(
        "audit", flat_triplets(50), "--judge", server.url, "--photos", 4, "-o", output
    )
    table = pd.read_csv(output, index_col="group")
    assert code == 0 and "100.0 (51.0–100.0) of true pairs, 0.0 (0.0–49.0) of false" in printed
    assert len(table) == 32 and set(table.n) == {8}
    assert table.loc[["decision", "total", "1", "7"], "auc"].tolist() == [1, 1, 1, 0.5]
    assert table.loc[["decision", "total", "1", "7"], "accuracy"].tolist() == [100, 100, 100, 50]


def test_auc_equals_scikit_learn_with_ties():
    strength = np.random.default_rng(0).integers(3, size=(40, 2))
    assert auc(strength) == pytest.approx(roc_auc_score([1, 0] * 40, strength.ravel()))


def test_a_panorama_is_turned_towards_the_photo(town):
    panorama = read_image(read_triplets(town)["street"][0])
    photo = perspective(panorama, yaw=130, fov=70, size=(448, 336))
    assert CaseReader().yaw(photo, panorama) == 135


def test_only_doubtful_photos_are_judged_and_nothing_moves(server, town, town_gallery, tmp_path):
    found = town_gallery.locate_all(sorted((town / "photos").iterdir())[:3], top=4)
    marked = [
        replace(
            result,
            candidates=[replace(candidate, verdict=verdict) for candidate in result.candidates],
        )
        for result, verdict in zip(found, Verdict, strict=True)
    ]
    answer = server.answer(0, **{"1": {"why": "<b>brick", "s": 1}})
    server.respond = lambda _: server.completion(answer if len(server.seen) < 3 else "Hm.")
    before = replace(found, results=marked)
    after = before.judged(open_judge(server.url, jobs=1))
    table = after.to_frame()
    assert table[before.to_frame().columns].equals(before.to_frame())
    assert table.judge_decision.dropna().to_dict() == {4: "no_match", 5: "no_match", 6: "failed"}
    assert read_image(server.pictures(server.seen[0])[1]).size == (448, 336)  # not the panorama
    after.save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("A model’s opinion: not the same place, 1 of 60 points") == 2
    assert page.count('class="finding"') == 60 and page.count("No opinion from") == 1
    assert "&lt;b&gt;brick" in page and "It had no aerial view." in page


def test_locate_prints_opinions(run, server, town, town_gallery, monkeypatch):
    monkeypatch.setattr("crossfix.locate.confidence.verdict", lambda _: Verdict.REVIEW)
    photo = min((town / "photos").iterdir())
    code, printed, _ = run("locate", town_gallery.store.folder, photo, "--judge", server.url)
    assert code == 0 and "on rank 3: match, 60 of 60 points" in printed


def test_locating_without_a_judge_imports_none_of_it():
    script = "import sys, crossfix.cli, crossfix.api.gallery, crossfix.report.result_page; "
    script += "sys.exit(any('reasoning' in name or 'pydantic' in name for name in sys.modules))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
