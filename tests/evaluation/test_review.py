import shutil

import pandas as pd
import pytest
from PIL import Image

from crossfix import compare_review, measure_agreement, merge_review, sample_for_review
from crossfix.errors import CrossfixError
from crossfix.evaluation.review import draw_sample

IDS = ["27.95, -82.45", "=1+1"]
QUESTION = "</script><b>Same roofs?</b>"


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def inputs(folder, score=2, decision="match", reason="secret grounds"):
    folder.mkdir(exist_ok=True)
    Image.new("RGB", (64, 48), "teal").save(folder / "27.95, -82.45.jpg", comment="Jane Roe")
    files = dict.fromkeys(["photo", "street"], "27.95, -82.45.jpg")
    places = pd.DataFrame({"id": [*IDS, "failed"], "lat": 27.95, "lon": -82.45} | files)
    places.to_csv(folder / "triplets.csv", index=False)
    asked = pd.DataFrame({"number": [1, 2], "name": ["Roofs", "Roads"], "question": QUESTION})
    asked.assign(cue="Town", dimension="Looks").to_csv(folder / "asked.csv", index=False)
    scores = places[["id"]].merge(pd.Series([1, 2], name="indicator"), how="cross")
    scores = scores.assign(score=str(score), decision=decision, reason=reason, severity="Major")
    scores.loc[scores["id"] == "failed", ["score", "decision", "reason"]] = ""
    scores.assign(year=2020).to_csv(folder / "scores.csv", index=False)
    return folder / "triplets.csv", folder / "scores.csv"


def sampled(folder, **model):
    options = {"percent": 100, "indicators": folder / "asked.csv"}
    sample_for_review(*inputs(folder, **model), folder / "review", **options)
    return folder / "review"


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    return sampled(tmp_path_factory.mktemp("blank"))


@pytest.fixture
def review(blank, tmp_path):
    return shutil.copytree(blank, tmp_path / "review")


def fill(review, expert, name=None, /, **columns):
    sheet = read(review / f"experts/{expert}/{expert}.csv").assign(**columns)
    sheet.to_csv(review / "experts" / expert / (name or f"{expert}.csv"), index=False, sep=";")


def test_the_sample_is_a_seeded_tenth_of_each_severity():
    severity = pd.Series(["Minor"] * 600 + ["Major"] * 390 + ["Destroyed"] * 3).rename(str)
    chosen = draw_sample(severity, 10, seed=1)
    assert chosen["severity"].value_counts().to_dict() == {"Minor": 60, "Major": 39, "Destroyed": 1}
    assert chosen.equals(draw_sample(severity[::-1], 10, seed=1))
    assert not set(chosen["item"]) & set(draw_sample(severity, 10, seed=2)["item"])
    assert (chosen["severity"] != chosen["severity"].shift()).sum() > 20  # the order tells nothing


def test_a_sheet_does_not_depend_on_what_the_model_said(blank, tmp_path):
    other = sampled(tmp_path, score=0, decision="no_match", reason="other grounds")
    for name in "experts/A/A.html", "experts/A/A.csv":
        text = (blank / name).read_text()
        assert text == (other / name).read_text()
        assert not [word for word in ("27.95", "82.45", "secret", "Major", "=1+1") if word in text]


def test_a_review_is_never_overwritten(review, tmp_path, run):
    fill(review, "A", score=1, expert="a")
    code, _, err = run("review", "sample", *inputs(tmp_path), "-o", review, "--experts", "A", "B")
    assert code == 1 and "name a new folder" in err
    with pytest.raises(CrossfixError, match="belongs to the review"):
        merge_review(review, review / "experts/A/A.csv")
    assert compare_review(review).unanswered == {"A": 2, "B": 6}


@pytest.mark.parametrize(
    "name", ["sample.csv", "model.csv", "disagreements.csv", "experts/A/A.csv"]
)
def test_merge_never_writes_over_a_file_that_the_review_links_to(review, tmp_path, run, name):
    fill(review, "A", score=1)
    compare_review(review)
    elsewhere = (review / name).rename(tmp_path / "elsewhere.csv")
    (review / name).symlink_to(elsewhere)
    before = elsewhere.read_bytes()
    code, _, err = run("review", "merge", review, "-o", elsewhere)
    assert (code, elsewhere.read_bytes()) == (1, before) and "name another output" in err


def test_a_sample_too_large_for_one_page_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("crossfix.api.review.MAX_SAMPLE", 1)
    with pytest.raises(CrossfixError, match="lower --percent"):
        sampled(tmp_path)


@pytest.mark.parametrize("experts", [["Ana", "ana"], ["../A"], ["model"], []])
def test_experts_need_names_of_their_own(tmp_path, experts):
    with pytest.raises(CrossfixError, match="expert"):
        sample_for_review("triplets.csv", "scores.csv", tmp_path, experts=experts)


def test_from_sheets_to_the_reference(review, tmp_path, run):
    fill(review, "A", score=[2, 1, 0, ""], decision=["match", "", "no", ""], note="blurred")
    fill(review, "B", "B-answers.csv", score=[2, 1, 1, ""], decision=["yes", "", "yes", ""])
    listed = compare_review(review).disagreements
    assert listed[["indicator", "kind", "expert_a", "expert_b", "model"]].values.tolist() == [
        ["1", "experts differ", "0", "1", "2"],
        ["decision", "experts differ", "no_match", "match", "match"],
        ["2", "model overruled", "1", "1", "2"],
    ]
    assert listed.loc[0, ["model_reason", "experts_notes"]].tolist() == [
        "secret grounds",
        "A: blurred",
    ]

    output = tmp_path / "reference.csv"
    code, _, err = run("review", "merge", review, "-o", output)
    assert code == 1 and "still differ on 2" in err and not output.exists()
    still_open = merge_review(review, output, allow_unresolved=True).query("source == 'unresolved'")
    assert still_open[["score", "decision"]].values.tolist() == [["", ""]]

    typed = read(review / "disagreements.csv").assign(resolved=[0, "no", ""], who=["both", "", ""])
    typed.to_csv(review / "disagreements.csv", index=False)
    assert run("review", "compare", review)[0] == 0
    assert read(review / "disagreements.csv")["who"].tolist() == ["both", "", ""]
    assert run("review", "merge", review, "-o", output)[0] == 0
    merged = read(output).set_index("id").loc[[*read(review / "sample.csv")["id"], "failed"]]
    assert merged[["score", "source", "reason", "decision", "decision_source"]].values.tolist() == [
        ["2", "A + B", "secret grounds", "match", "A + B"],
        ["1", "A + B", "", "match", "A + B"],
        ["0", "resolved", "", "no_match", "resolved"],
        ["2", "model", "secret grounds", "no_match", "resolved"],
        *[["", "model", "", "", "model"]] * 2,
    ]
    assert set(merged["year"]) == {"2020"}
    table = measure_agreement(output, review / "scores/A.csv").to_frame()
    assert set(table["agreement"]) == {100}


@pytest.mark.parametrize(
    ("columns", "complaint"),
    [
        ({"score": 0}, "keep only the latest"),
        ({"score": 1, "expert": "B"}, "move it to that expert's folder"),
        ({"score": 1, "id": "P001-ffff"}, "use a sheet of this review"),
    ],
)
def test_a_stray_sheet_is_refused(review, columns, complaint):
    with pytest.raises(CrossfixError, match="No sheet is filled"):
        compare_review(review)
    fill(review, "A", "first.csv", score=1)
    fill(review, "A", "second.csv", **columns)
    with pytest.raises(CrossfixError, match=complaint):
        compare_review(review)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_answers_survive_a_reload_and_reach_the_organiser(review):
    from playwright.sync_api import expect, sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    saved, note = review / "experts/A/A-answers.csv", '=a, "b"\n<i>é'
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=[*quiet, "--no-first-run", "--disable-quic"],
        )
        page, complaints = browser.new_page(offline=True), []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.goto((review / "experts/A/A.html").as_uri())
        expect(page.get_by_text(QUESTION).first).to_be_visible()
        page.locator("input[name='1'][value='1']").click()
        page.keyboard.type("01n")
        page.fill("#note", note)
        page.reload()
        expect(page.locator("#progress")).to_have_text("0 of 3 answered · 1 of 2 photos done")
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as(saved)

        page.evaluate("localStorage.clear()")
        page.reload()
        page.set_input_files("#file", saved)
        expect(page.locator("#progress")).to_have_text("3 of 3 answered · 1 of 2 photos done")
        expect(page.locator("#note")).to_have_value(note)
    assert complaints == []
    listed = compare_review(review).disagreements
    assert listed["expert_a"].tolist() == ["0", "1", "no_match"]
    assert listed["experts_notes"][0].replace("\r", "") == f"A: {note}"
