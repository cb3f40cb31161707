import ast
import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest

import crossfix

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = runpy.run_path(ROOT / "docs" / "reference.py")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(code):
    lines = (shlex.split(line, comments=True) for line in _crossfix_lines(code))
    return [words[1:] for words in lines]


def _crossfix_lines(code):
    return re.findall(r"^crossfix .*", code.replace("\\\n", " "), re.M)


@pytest.mark.parametrize("name", REFERENCE["PAGES"])
def test_the_reference_is_current(name):
    written = (ROOT / "docs" / name).read_text(encoding="utf-8")
    assert written == REFERENCE["PAGES"][name](), "run make docs"


def test_every_command_in_the_docs_is_accepted():
    known, seen = REFERENCE["commands"](), set()
    for words in (one for page in PAGES for _, code in blocks(page) for one in commands(code)):
        length = 1 if f"crossfix {words[0]}" in known else 2
        name = " ".join(["crossfix", *words[:length]])
        known[name].make_context(name, words[length:])
        seen.add(name)
    assert seen == set(known), "each command has an example"


@each_page
def test_examples_name_only_what_exists(page):
    for code in (code for language, code in blocks(page) if language == "python"):
        ast.parse(code)
    named = re.findall(r"\bcrossfix\.(\w+)\(", page.read_text(encoding="utf-8"))
    assert set(named) <= set(crossfix.__all__)


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_tour_runs_as_written(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = {}
    for language, code in blocks(ROOT / "docs" / "tour.md"):
        if language == "python":
            exec(code, names := {})
        for words in commands(code):
            status, printed[words[0]], errors = run(*words)
            assert status == 0, errors
    assert "synthetic" in printed["demo"] and "R@1" in printed["demo"]
    assert "synthetic" in Path("town/result.html").read_text()
    assert "turned and warped" in Path("town/result.html").read_text()
    assert len(pd.read_csv("town/triplets.csv")) == 12
    truth = pd.read_csv("town/photos.csv").iloc[3]
    assert (
        names["result"].best.position.distance_to(crossfix.Position(**truth[["lat", "lon"]])) < 50
    )
    assert (tmp_path / "report" / "recall-by-system.csv").exists()
