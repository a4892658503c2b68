"""Settings as one flat dictionary, under the names of their flags: rule, rule.gamma, batch-size."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from numbers import Number
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from parasol.task import wrong_type

Value = bool | int | float | str | tuple[float, ...]
Settings = dict[str, Value]

#: TOML and JSON hold only UTF-8, so the program stores other paths after this.
ENCODED = "percent-encoded:"


def is_hash(name: str) -> bool:
    return name.endswith("_hash")


def short_name(name: str) -> str:
    """Also takes Python's spellings: batch_size, and rule__gamma for rule.gamma."""
    if is_hash(name):
        return name
    return name.replace("__", ".").replace("_", "-").removesuffix(".name")


# The program's own declarations, which scripts/write-settings exports.
_SCHEMA = json.loads(resources.files("parasol").joinpath("schema.json").read_bytes())
_DECLARED = {short_name(name): facts for name, facts in _SCHEMA["settings"].items()}
#: One value of these is a comma-separated list.
LIST_SETTINGS = frozenset(name for name, facts in _DECLARED.items() if facts["list"])
#: Those with which nodes find and trust each other.
CONTACT_SETTINGS = frozenset(n for n, facts in _DECLARED.items() if facts["role"] == "contact")
#: Those and the others that decide no result.
OPERATIONAL_SETTINGS = CONTACT_SETTINGS | {
    n for n, f in _DECLARED.items() if f["role"] == "operational"
}
#: The settings that may name a file.
FILE_SETTINGS = tuple(name for name, facts in _DECLARED.items() if facts["role"] == "file")
#: Those of them whose file counts by its contents, and the hash that stands for those.
FILE_HASHES = {
    name: name.partition(".")[0] + "_hash" for name in FILE_SETTINGS if not name.endswith("-file")
}


def plain(value: Any, name: str = "") -> Any:  # noqa: ANN401
    """NumPy's values, ranges and paths as Python's own. Any other object is refused by name."""
    if isinstance(value, np.generic) or getattr(value, "ndim", None) == 0:
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | Number):
        return value
    if isinstance(value, Mapping):
        return {key: plain(inner, f"{name}.{key}".lstrip(".")) for key, inner in value.items()}
    # A Sequential or a DataLoader can be iterated, but is no list of values.
    is_torchs = any(kind.__module__.startswith("torch.") for kind in type(value).__mro__)
    if isinstance(value, Iterable) and not is_torchs and not isinstance(value, bytes):
        return [plain(item, name) for item in value]
    hint = ", or put it in a parasol.Task and give task=" if is_torchs or callable(value) else ""
    raise wrong_type(name or "a setting", value, f"a number, a string, a path or a list{hint}")


def flatten(nested: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flatten({f"{name}.{inner}": part for inner, part in value.items()})
        else:
            flat[short_name(name)] = tuple(value) if isinstance(value, list) else value
    return flat


def from_stored_text(text: str) -> str:
    encoded = text.startswith(ENCODED)
    return unquote(text.removeprefix(ENCODED), errors="surrogateescape") if encoded else text


def to_stored_text(text: str) -> str:
    is_utf8 = text.encode(errors="replace").decode() == text
    return text if is_utf8 else ENCODED + quote(text, errors="surrogateescape")


def stored_settings(nested: Mapping[str, Any]) -> Settings:
    """From a run file or a sweep's manifest."""
    flat = flatten(nested)
    return {name: from_stored_text(v) if isinstance(v, str) else v for name, v in flat.items()}


def to_text(value: object) -> str:
    """As it would follow a flag."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(float(value)).removesuffix(".0")
    if isinstance(value, tuple | list):
        return ",".join(map(to_text, value))
    return str(value)


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(k)} = {_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return json.dumps(
        to_stored_text(value) if isinstance(value, str) else value, ensure_ascii=False
    )


def to_toml(nested: Mapping[str, object]) -> str:
    """Inline, since TOML libraries move tables to the end, which would reorder a sweep's axes."""
    return "".join(f"{_inline(name)} = {_inline(value)}\n" for name, value in nested.items())


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def same_value(stored: Value | None, wanted: object) -> bool:
    """However the user spelt it: 1e-3 is 0.001, and AGN is agn."""
    text = to_text(wanted)
    if isinstance(stored, int | float) and is_number(stored):
        try:
            return float(text) == stored
        except ValueError:
            return False
    return to_text(stored).lower() == text.lower()


def listed(names: str | Sequence[str] | None) -> list[str]:
    return names.split(",") if isinstance(names, str) else list(names or ())
