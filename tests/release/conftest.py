"""What release f7db190 wrote, and the values that it read back. See make.py."""

import json
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def recorded():
    return json.loads((HERE / "recorded.json").read_bytes())


@pytest.fixture(scope="session")
def contents():
    """The module contents.py, which pytest's import mode cannot import by name."""
    return SimpleNamespace(**runpy.run_path(HERE / "contents.py"))


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Makes a fresh copy of the release's files the working directory."""
    shutil.unpack_archive(HERE / "stored.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def known_parts():
    """Gives a function that drops the fields which a value has gained since the release."""

    def trim(value, earlier):
        if isinstance(value, dict) and isinstance(earlier, dict):
            return {name: trim(value[name], earlier[name]) for name in value.keys() & earlier}
        if isinstance(value, list) and isinstance(earlier, list):
            return [*map(trim, value, earlier, strict=False), *value[len(earlier) :]]
        return value

    return trim
