import pytest

from crossfix.errors import OutputError
from crossfix.report.longitudinal.page import MANIFEST, replace_files

OLD = {"map.png": b"old", "stale.png": b"old", "index.html": b"old"}
NEW = {"map.png": b"new", "fresh.png": b"new", "index.html": b"new"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_report_replaces_the_last_and_keeps_other_files(tmp_path):
    replace_files(OLD, tmp_path)
    (tmp_path / "mine.png").write_bytes(b"mine")
    replace_files(NEW, tmp_path)
    after = contents(tmp_path)
    del after[MANIFEST]
    assert after == NEW | {"mine.png": b"mine"}


def test_a_users_file_of_the_same_name_is_not_overwritten(tmp_path):
    (tmp_path / "map.png").write_bytes(b"mine")
    with pytest.raises(OutputError, match="would be overwritten"):
        replace_files(NEW, tmp_path)
    assert contents(tmp_path) == {"map.png": b"mine"}


@pytest.mark.parametrize("option", [None, "--results", "--scores", "--indicators", "--regions"])
def test_an_input_saved_over_a_file_of_the_last_report_is_kept(tmp_path, run, option):
    replace_files(OLD | {"agreement.csv": b"old"}, tmp_path)
    mine = tmp_path / "agreement.csv"
    mine.write_text("id,indicator,score\na,1,2\n")
    before = contents(tmp_path)
    arguments = ["archive.csv", "--scores", "scores.csv", option, mine] if option else [mine]
    code, _, errors = run("report", *arguments, "-o", tmp_path)
    assert (code, contents(tmp_path)) == (1, before) and "is an input" in errors


def test_a_manifest_cannot_name_files_elsewhere(tmp_path):
    replace_files(OLD, tmp_path / "report")
    (tmp_path / "mine.txt").write_text("mine")
    with (tmp_path / "report" / MANIFEST).open("a") as manifest:
        manifest.write("\n../mine.txt")
    replace_files(NEW, tmp_path / "report")
    assert (tmp_path / "mine.txt").read_text() == "mine"
