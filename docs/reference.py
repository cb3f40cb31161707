"""Write commands.md and python.md from the code: python docs/reference.py"""

import annotationlib
import dataclasses
import enum
import inspect
import re
import typing
from pathlib import Path

import typer.main

import crossfix
from crossfix.cli import app

_GENERATED = "<!-- Written by docs/reference.py -->"


def commands(command=None, name="crossfix"):
    """Each command that can be run, by its full name."""
    command = command or typer.main.get_command(app)
    if not hasattr(command, "commands"):
        return {name: command}
    return {
        full: leaf
        for word, below in command.commands.items()
        for full, leaf in commands(below, f"{name} {word}").items()
    }


def commands_page():
    sections = [
        f"{_GENERATED}\n# Commands",
        "Results go to standard output, and progress and warnings to standard error. A mistake "
        "gets one\nsentence and exit status 1, or 2 for a wrong option.",
    ]
    for name, command in commands().items():
        context = typer.Context(command, info_name=name, terminal_width=100, max_content_width=100)
        text = re.sub(r"\n +--help .*", "", command.get_help(context)).removesuffix("\n\nOptions:")
        sections.append(f"## {name.removeprefix('crossfix ')}\n\n```text\n{text.strip()}\n```")
    return "\n\n".join(sections) + "\n"


def python_page():
    sections = [
        f"{_GENERATED}\n# Python",
        "Each name is imported from `crossfix`, and is typed. Parameters mean what the "
        "[commands'](commands.md)\noptions of the same name do. Warnings and progress go to the "
        "logger `crossfix`.",
    ]
    for name in sorted(crossfix.__all__, key=lambda name: (name.islower(), name)):
        thing = getattr(crossfix, name)
        if not callable(thing) or typing.get_origin(thing):
            sections += [f"## {name}", f"`{name} = {thing}`".replace("typing.", "")]
        elif inspect.isclass(thing):
            sections += [f"## {name}", *_class(thing)]
        else:
            sections += [f"## {name}", f"`{_call(thing)}`", _described(thing)]
    return "\n\n".join(filter(None, sections)) + "\n"


def _class(kind):
    if kind.__doc__ and not kind.__doc__.startswith(f"{kind.__name__}("):
        yield inspect.cleandoc(kind.__doc__)
    if issubclass(kind, enum.Enum):
        yield "One of " + ", ".join(f"`{member}`" for member in kind) + "."
        return
    fields = (
        [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    )
    fields += [name for name, member in vars(kind).items() if isinstance(member, property)]
    if fields := [f"`{name}`" for name in fields if name[0] != "_"]:
        yield f"Attributes: {', '.join(fields)}."
    methods = (getattr(kind, name) for name in vars(kind) if name[0] != "_")
    for method in methods:
        if inspect.isfunction(method) or inspect.ismethod(method):
            yield from (f"`{kind.__name__}.{_call(method)}`", _described(method))


def _described(function):
    """Turn a docstring into Markdown, with the entries under Args, Returns and Raises as lists."""
    text = re.sub(r"\n {8}", " ", inspect.getdoc(function) or "")
    text = re.sub(r"(?m)^Returns:\n +", "Returns: ", text).replace("Args:\n", "")
    return re.sub(r"(?m)^ {4}(\S+):", r"- `\1`:", text)


def _call(function):
    """Write its signature, with the type of the result alone."""
    signature = inspect.signature(function, annotation_format=annotationlib.Format.STRING)
    given = [
        parameter.replace(
            annotation=parameter.empty,
            default=parameter.default.value
            if isinstance(parameter.default, enum.Enum)
            else parameter.default,
        )
        for name, parameter in signature.parameters.items()
        if name != "self"
    ]
    result = signature.return_annotation
    return f"{function.__name__}{inspect.Signature(given)} -> " + re.sub(r"(\w+\.)+", "", result)


PAGES = {"commands.md": commands_page, "python.md": python_page}

if __name__ == "__main__":
    for page, write in PAGES.items():
        Path(__file__).with_name(page).write_text(write(), encoding="utf-8")
