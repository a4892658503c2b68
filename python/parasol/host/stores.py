"""Completes the engine's mappings, which have only the five basic methods."""

from collections.abc import MutableMapping

from parasol.hosts import Store

MIXED_IN = (
    *("get", "items", "keys", "values", "pop", "popitem", "clear", "update", "setdefault"),
    *("_MutableMapping__marker", "state"),
)


def complete_mapping(kind: type) -> None:
    for name in MIXED_IN:
        setattr(kind, name, getattr(Store, name))
    MutableMapping.register(kind)
