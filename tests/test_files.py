from pathlib import Path

import pytest

from crossfix.errors import OutputError
from crossfix.files import refuse_overwriting, together, write_text

OLD = dict.fromkeys(["main", "kept", "stale"], "old")
NEW = dict.fromkeys(["kept", "main", "fresh"], "new")
RENAMES = 5


def write(folder, files):
    with together(folder / "main", obsolete=[folder / name for name in OLD]):
        for name, text in files.items():
            write_text(folder / name, text)


def contents(folder, pattern="*"):
    return {path.name: path.read_text() for path in folder.glob(pattern)}


def test_a_kill_between_any_two_renames_leaves_the_main_file_and_no_mix(tmp_path, monkeypatch):
    write(tmp_path, OLD)
    seen, rename = [], Path.replace

    def watched(source, target):
        rename(source, target)
        seen.append(contents(tmp_path, "[!.]*"))

    monkeypatch.setattr(Path, "replace", watched)
    write(tmp_path, NEW)
    assert len(seen) == RENAMES and contents(tmp_path) == NEW
    assert all(set(files.values()) == {files["main"]} for files in seen)


@pytest.mark.parametrize("step", range(RENAMES))
@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_at_any_rename_leaves_one_whole_set(tmp_path, monkeypatch, step, failure):
    write(tmp_path, OLD)
    steps, rename = iter(range(99)), Path.replace

    def failing(source, target):
        if next(steps) == step:
            raise failure
        rename(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises((KeyboardInterrupt, OutputError)):
        write(tmp_path, NEW)
    assert contents(tmp_path) == (OLD if step <= 2 else NEW)


def test_a_folder_in_the_way_is_refused_before_anything_is_replaced(tmp_path):
    write(tmp_path, OLD)
    (tmp_path / "fresh").mkdir()
    with pytest.raises(OutputError, match="fresh"):
        write(tmp_path, NEW)
    (tmp_path / "fresh").rmdir()
    assert contents(tmp_path) == OLD


def test_an_output_may_not_be_an_input_under_any_name(tmp_path):
    write_text(source := tmp_path / "seen.csv", "kept")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    others = [None, "", "https://example.org/" + "x" * 5000, tmp_path / "missing.csv"]
    for name in ("seen.csv", "soft.csv", "hard.csv", f"../{tmp_path.name}/seen.csv"):
        with pytest.raises(OutputError, match="is an input"):
            refuse_overwriting(tmp_path / name, [*others, str(source)])
        refuse_overwriting(tmp_path / name, others)
    refuse_overwriting(tmp_path / "new.csv", [source])
