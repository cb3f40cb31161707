import pytest

from crossfix.errors import OutputError
from crossfix.report.longitudinal.publish import MANIFEST, publish

OLD = {"map.png": b"old", "stale.png": b"old", "index.html": b"old"}
NEW = {"map.png": b"new", "fresh.png": b"new", "index.html": b"new"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_report_replaces_the_last_and_keeps_other_files(tmp_path):
    publish(OLD, tmp_path)
    (tmp_path / "mine.png").write_bytes(b"mine")
    publish(NEW, tmp_path)
    after = contents(tmp_path)
    del after[MANIFEST]
    assert after == NEW | {"mine.png": b"mine"}


def test_a_users_file_of_the_same_name_is_not_overwritten(tmp_path):
    (tmp_path / "map.png").write_bytes(b"mine")
    with pytest.raises(OutputError, match="would be overwritten"):
        publish(NEW, tmp_path)
    assert contents(tmp_path) == {"map.png": b"mine"}


def test_a_manifest_cannot_name_files_elsewhere(tmp_path):
    publish(OLD, tmp_path / "report")
    (tmp_path / "mine.txt").write_text("mine")
    with (tmp_path / "report" / MANIFEST).open("a") as manifest:
        manifest.write("\n../mine.txt")
    publish(NEW, tmp_path / "report")
    assert (tmp_path / "mine.txt").read_text() == "mine"
