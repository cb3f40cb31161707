"""docs/licences.md names every dependency whose declared licence is not permissive."""

import re
import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
RESTRICTIVE = re.compile(r"GPL|\bMPL|Mozilla|\bEPL|CC-BY|[Nn]on-?[Cc]ommercial")


def installed_dependencies():
    """Return the metadata of the direct and indirect dependencies, with PostgreSQL's driver."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    waiting = [*project["dependencies"], *project["optional-dependencies"]["postgres"]]
    found = {}
    while waiting:
        requirement = Requirement(waiting.pop())
        name = canonicalize_name(requirement.name)
        if name in found and not requirement.extras:
            continue
        found[name] = distribution(name).metadata
        for line in found[name].get_all("Requires-Dist", []):
            marker = Requirement(line).marker
            extras = ["", *requirement.extras]
            if not marker or any(marker.evaluate({"extra": extra}) for extra in extras):
                waiting.append(line)
    return found


def declared_licence(metadata):
    """Of the field License only the first line counts, since some packages put notices there."""
    classifiers = [line for line in metadata.get_all("Classifier", []) if "License" in line]
    first_line = metadata.get("License", "").partition("\n")[0]
    return " ".join([metadata.get("License-Expression", ""), first_line, *classifiers])


def test_only_one_build_of_opencv_is_required():
    """All builds install the same module, and one with a GUI fails on a server without libGL."""
    builds = [name for name in installed_dependencies() if name.startswith("opencv")]
    assert builds == ["opencv-python-headless"]


def test_every_restrictive_licence_is_documented():
    restrictive = {
        name
        for name, metadata in installed_dependencies().items()
        if RESTRICTIVE.search(declared_licence(metadata))
    }
    page = (ROOT / "docs" / "licences.md").read_text(encoding="utf-8")
    assert "certifi" in restrictive  # which shows that indirect dependencies are followed
    assert restrictive <= set(re.findall(r"[\w-]+", page))
