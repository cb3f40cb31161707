"""Every command, option and Python name in the docs of release f7db190 still exists."""

import dataclasses
import inspect
import json
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

import crossfix

INTERFACE = json.loads(Path(__file__).with_name("interface.json").read_bytes())


@pytest.mark.parametrize("command", INTERFACE["commands"])
def test_a_command_keeps_its_options(command, run):
    status, text, _ = run(*command.split(), "--help")
    assert status == 0
    listed = " ".join(re.findall(r"^  (-.*?)(?:  |$)", text, re.M)).replace(",", " ").split()
    assert set(INTERFACE["commands"][command].split()) <= set(listed)


@pytest.mark.parametrize("name", INTERFACE["python"])
def test_a_python_name_keeps_its_parameters(name):
    path, _, member = name.rpartition(".")
    owner = resolve_name(path)
    fields = dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else []
    assert hasattr(owner, member) or member in [field.name for field in fields]

    if parameters := INTERFACE["python"][name].split():
        signature = inspect.signature(getattr(owner, member))
        positional = [parameter for parameter in parameters if parameter[0] != "*"]
        assert list(signature.parameters)[: len(positional)] == positional
        keywords = {parameter[1:]: None for parameter in parameters if parameter[0] == "*"}
        signature.bind(*positional, **keywords)


def test_every_public_signature_can_be_inspected():
    """A type that is imported only for type checking would raise a NameError here."""
    names = [getattr(crossfix, name) for name in crossfix.__all__]
    members = [
        getattr(owner, name) for owner in filter(inspect.isclass, names) for name in vars(owner)
    ]
    functions = [f for f in (*names, *members) if inspect.isfunction(f) or inspect.ismethod(f)]
    assert len(list(map(inspect.signature, functions))) > 100
