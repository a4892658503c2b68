"""What rules and the other parts in Python have in common: annotated fields as settings."""

import inspect
import re
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, dataclass_transform

import numpy as np

from parasol.errors import InputError, unknown

Value = bool | int | float | str | list[float]
_EXAMPLES: dict[str, Value] = {"bool": False, "int": 0, "float": 0.0, "str": "", "list": [0.0]}
_ACCEPTED = {bool: (bool, np.bool_), int: Integral, float: Real, str: str, list: (list, tuple)}


@dataclass(frozen=True)
class Field:
    attribute: str
    #: Any value of its type.
    example: Value
    choices: list[str]
    #: None if the run must give one, or may leave it out.
    value: Value | None
    optional: bool

    @property
    def name(self) -> str:
        return self.attribute.lower().replace("_", "-")


@dataclass_transform(kw_only_default=True)
class Part:
    """A field of type bool, int, float, str, Literal or list[float] is a setting, and so a sweep
    axis. Fields of other types are given in Python only. Derive values from fields in fit_to()."""

    #: In tables and settings. By default the class's, in lower case.
    name: ClassVar[str] = ""

    def __init__(self, **fields: object) -> None:
        known = _annotations(type(self))
        for name, value in fields.items():
            if name not in known:
                raise unknown(f"field of {type(self).__name__} called", name, known or ["none"])
            setattr(self, name, value)

    def __repr__(self) -> str:
        own = (f"{name}={getattr(self, name, None)!r}" for name in _annotations(type(self)))
        return f"{type(self).__name__}({', '.join(own)})"


def _is_parasols(kind: type) -> bool:
    return kind is object or kind.__module__.startswith("parasol.")


def _annotations(kind: type) -> dict[str, str]:
    """As text, which is all that `from __future__ import annotations` leaves."""
    ours = {name for base in kind.__mro__ if _is_parasols(base) for name in vars(base)}
    found = {}
    for base in reversed(kind.__mro__):
        for name, hint in ({} if _is_parasols(base) else inspect.get_annotations(base)).items():
            is_plain = isinstance(hint, type) and typing.get_origin(hint) is None
            text = (hint.__name__ if is_plain else str(hint)).replace("typing.", "")
            if text.startswith("ClassVar") or name.startswith("_"):
                continue
            if name not in ours and name != "workers":
                found[name] = text
            elif name == "workers" or any(
                callable(vars(each).get(name)) for each in kind.__mro__ if _is_parasols(each)
            ):
                raise InputError(f"{kind.__name__} cannot have a field called {name}: rename it")
    return found


def _checked(part: Part, attribute: str, example: Value) -> Value | None:
    value: Any = getattr(part, attribute, None)
    kind = type(example)
    if value is None:
        return None
    if not isinstance(value, _ACCEPTED[kind]) or (isinstance(value, bool) and kind is not bool):  # type: ignore[arg-type]
        raise InputError(
            f"{type(part).__name__}.{attribute} is {value!r}: give a {kind.__name__}, or for a "
            f"sweep leave it out and give the setting, as in rule__{attribute}=[...]"
        )
    return [float(item) for item in value] if kind is list else kind(value)


def fields_of(part: Part) -> list[Field]:
    """Those that are settings."""
    fields = []
    for attribute, hint in _annotations(type(part)).items():
        text = re.sub(r"^Optional\[(.*)\]$|^None \| (.*)$|^(.*) \| None$", r"\1\2\3", hint)
        choices = re.findall(r"['\"]([^'\"]*)['\"]", text) if text.startswith("Literal[") else []
        is_list = re.fullmatch(r"(list|tuple|Sequence)\[(float)(, \.\.\.)?\]", text)
        kind = "str" if choices else "list" if is_list else text.replace("list", "")
        if (example := _EXAMPLES.get(kind)) is not None:
            value = _checked(part, attribute, example)
            optional = text != hint or hasattr(part, attribute)
            fields.append(Field(attribute, example, choices, value, optional))
    return fields


def name_of(part: Part) -> str:
    if part.name:
        return part.name
    # StreamingDiLoCo becomes streaming-diloco.
    words = re.sub(r"(?<=[A-Za-z][a-z]{2})(?=[A-Z])", "-", type(part).__name__)
    return words.strip("_").replace("_", "-").lower()


def is_part(value: object) -> bool:
    return isinstance(value, Part) or (isinstance(value, type) and issubclass(value, Part))


def as_part(value: Any) -> Part:  # noqa: ANN401
    part: Part = value() if isinstance(value, type) else value
    return part


def check_fields_agree(part: Part, table: str, stored: Mapping[str, object]) -> None:
    """A resume takes the run's settings, so an object that was given others would mislead."""
    for field in fields_of(part):
        old = stored.get(f"{table}.{field.name}")
        if field.attribute in vars(part) and field.value != (
            list(old) if isinstance(old, tuple) else old
        ):
            raise InputError(
                f"the run has {table}.{field.name} {old}, and this {table} {field.value}: give "
                "the original, or start a new run"
            )
