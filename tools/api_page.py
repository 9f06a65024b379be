"""Writes docs/api.md from the public names' signatures and docstrings."""

import dataclasses
import functools
import importlib
import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

PAGE = Path(__file__).parent.parent / "docs/api.md"
PACKAGES = ("ada", "dann", "feature_model", "domainshift")
# What the manual and the notebooks use, though no `__all__` leads to it.
IMPORTED_BY_PATH = (
    "domainshift.assessment.diagnosis",
    "domainshift.data.sample_scenes",
    "domainshift.deploy.export",
    "domainshift.deploy.prediction",
    "domainshift.errors",
    "domainshift.model_file",
    "domainshift.recipes.choice",
    "domainshift.reporting",
    "domainshift.runs.single",
)
INTRODUCTION = """\
<!-- Written by `make docs` from signatures and docstrings. Edit those. -->

# API

Each public name, with its arguments and the first paragraph of its docstring. `help(name)` has
the rest. A member is listed under the first class that documents it."""


def page() -> str:
    roots = map(importlib.import_module, PACKAGES + IMPORTED_BY_PATH)
    found = {module.__name__: module for root in roots for module in with_submodules(root)}
    order = sorted(found, key=lambda name: (PACKAGES.index(name.split(".")[0]), name))
    sections = {name: lines for name in order if (lines := list(entries(found[name])))}
    parts = [INTRODUCTION, " · ".join(f"[{n}](#{n.replace('.', '')})" for n in sections)]
    for name, lines in sections.items():
        parts += [f"## {name}", summary(found[name]), "\n".join(lines)]
    return "\n\n".join(parts) + "\n"


def public(module: ModuleType) -> dict[str, Any]:
    """Its `__all__`, or else the functions and classes that it defines."""
    if hasattr(module, "__all__"):
        return {name: getattr(module, name) for name in module.__all__}
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    }


def with_submodules(module: ModuleType) -> Iterator[ModuleType]:
    yield module
    for value in filter(inspect.ismodule, public(module).values()):
        yield from with_submodules(value)


def entries(module: ModuleType) -> Iterator[str]:
    constants = []
    for name, value in public(module).items():
        if inspect.isfunction(value):
            yield entry(name, arguments(value), summary(value))
        elif inspect.isclass(value):
            yield entry(name, constructor(value), f"{parents(value)} {summary(value)}")
            yield from (f"  {line}" for line in members(value))
        elif not inspect.ismodule(value):
            constants.append(f"`{name}`")
    if constants:
        yield f"- Constants: {', '.join(constants)}."


def members(kind: type) -> Iterator[str]:
    inherited = [base for base in kind.__mro__[1:] if is_ours(base)]
    for name, member in vars(kind).items():
        if name.startswith("_") or any(name in vars(base) for base in inherited):
            continue
        if isinstance(member, property | functools.cached_property) and member.__doc__:
            yield entry(f".{name}", "", summary(member))
        elif inspect.isfunction(function := inspect.unwrap(member)) and function.__doc__:
            yield entry(f".{name}", arguments(function), summary(function))


def entry(name: str, signature: str, text: str) -> str:
    return f"- **`{name}`**{signature and f'`{signature}`'} {text.strip()}".rstrip()


def constructor(kind: type) -> str:
    """Nothing if another library's, whose signature would change with its version."""
    if hasattr(kind, "_fields"):
        return arguments(kind)
    owner = next(base for base in kind.__mro__ if "__init__" in vars(base))
    is_protocol = getattr(owner, "_is_protocol", False)
    return arguments(vars(owner)["__init__"]) if is_ours(owner) and not is_protocol else ""


def arguments(function: Any) -> str:
    signature = inspect.signature(function)
    shown = [
        each.replace(annotation=each.empty, default=default_of(each.default))
        for each in signature.parameters.values()
        if each.name not in ("self", "cls") and not each.name.startswith("_")
    ]
    return str(inspect.Signature(shown))


class Literal(str):
    __repr__ = str.__str__


def default_of(value: Any) -> Any:
    """An object's name in place of its `repr`, which may hold an address."""
    if value is inspect.Parameter.empty or dataclasses.is_dataclass(value):
        return value
    if " at 0x" in repr(value) or callable(value):
        return Literal(getattr(value, "__name__", f"{type(value).__name__}()"))
    return value


def parents(kind: type) -> str:
    names = [f"`{base.__name__}`" for base in kind.__bases__ if is_ours(base)]
    names = [name for name in names if not name.startswith("`_")]
    return f"Extends {' and '.join(names)}." if names else ""


def is_ours(kind: type) -> bool:
    return kind.__module__.split(".")[0] in PACKAGES


def summary(value: Any) -> str:
    text = textwrap.dedent(value.__doc__ or "")
    # Dataclasses and named tuples make up a docstring from their fields.
    made_up = inspect.isclass(value) and text.startswith(f"{value.__name__}(")
    return "" if made_up else " ".join(text.split("\n\n")[0].split())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
