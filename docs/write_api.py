"""Write api.md from the docstrings: `python -m docs.write_api`."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("api.md")
PARTS = ["inspection", "impute", "export", "extractors", "losses", "trees", "steps", "stumps"]
MODULES = ["skstump", *(f"skstump.{part}" for part in PARTS)]
INTRODUCTION = """# API reference

Written from the docstrings by `python -m docs.write_api`. Estimators and extractors also have
scikit-learn's usual methods, such as `get_params` and `set_params`."""


def list_public() -> Iterator[tuple[str, str, Any]]:
    """Yield the module, name and value of everything public."""
    for module in map(import_module, MODULES):
        yield from ((module.__name__, name, getattr(module, name)) for name in module.__all__)


def list_members(value: Any) -> Iterator[tuple[str, Any, str]]:
    """Yield the name, function (None for a property) and docstring of the members that we wrote."""
    for name in dir(value) if inspect.isclass(value) else []:
        member = inspect.getattr_static(value, name)
        is_property = isinstance(member, property | cached_property)
        function = getattr(member, "fget", None) or getattr(member, "func", None)
        function = function or getattr(member, "__func__", member)
        is_ours = inspect.isfunction(function) and function.__module__.startswith("skstump")
        if is_ours and not name.startswith("_"):
            yield name, None if is_property else function, inspect.getdoc(function) or ""


def make_anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def format_call(name: str, function: Any) -> str:
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in ("self", "cls")
    ]
    return f"`{name}{inspect.Signature(parameters)}`"


def format_docstring(text: str) -> str:
    """Turn numpydoc into Markdown."""
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)
    parts = [summary.strip()]
    for title, body in zip(sections[::2], map(str.strip, sections[1::2]), strict=True):
        if title == "Examples":
            parts.append(f"```pycon\n{body}\n```")
        elif title == "Notes":
            parts.append(body)
        else:
            parts += [f"*{title}*", "\n".join(map(format_entry, re.split(r"\n+(?=\S)", body)))]
    return "\n\n".join(parts)


def format_entry(entry: str) -> str:
    head, _, description = entry.partition("\n")
    name, _, kind = head.partition(" : ")
    line = f"- `{name}` ({kind})" if kind else f"- `{name}`"
    return f"{line}: {' '.join(description.split())}" if description else line


def format_public(name: str, value: Any, owners: dict[tuple[str, str], str]) -> Iterator[str]:
    """Yield paragraphs. A member that an earlier name shares is only linked."""
    yield f"### {name}"
    yield format_call(name, value)
    yield format_docstring(inspect.cleandoc(value.__doc__))
    shared: dict[str, list[str]] = {}
    for member, function, text in list_members(value):
        call = format_call(member, function) if function else f"`{member}`"
        owner = owners.setdefault((call, text), name)
        if owner != name:
            shared.setdefault(owner, []).append(f"`{member}`")
        elif function or not re.search(rf"^\s*{member} :", value.__doc__, re.MULTILINE):
            yield f"**{call}**"
            yield format_docstring(text)
    for owner, members in shared.items():
        yield f"As in [{owner}](#{make_anchor(owner)}): {', '.join(members)}."


def render() -> str:
    contents, paragraphs, owners = ["| Module | Names |", "|---|---|"], [], {}
    for module in MODULES:
        names = {name: value for home, name, value in list_public() if home == module}
        links = ", ".join(f"[{name}](#{make_anchor(name)})" for name in names)
        contents.append(f"| `{module}` | {links} |")
        paragraphs.append(f"## {module}")
        for name, value in names.items():
            paragraphs += format_public(name, value, owners)
    return "\n\n".join([INTRODUCTION, "\n".join(contents), *paragraphs]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
