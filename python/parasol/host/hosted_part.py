"""A rule or another part in Python, as the engine asks for it."""

import copy
import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args, get_type_hints

from parasol import robust, rules
from parasol.errors import InputError, unknown
from parasol.handover import shared_folder
from parasol.host.engine import engine
from parasol.host.fingerprint import Fingerprints
from parasol.host.open_files import noting_open_files
from parasol.host.randomness import PrivateRandom
from parasol.host.user_files import named_in
from parasol.hosts import Verdict
from parasol.parts import Part, fields_of, is_part, name_of
from parasol.pickling import load_object

#: Each with its base class, and the hooks that have no default. The first that fits is meant.
KINDS: dict[str, tuple[type, tuple[str, ...]]] = {
    "barrier": (rules.BarrierRule, ("on_round",)),
    "rule": (rules.Rule, ()),
    "peer": (rules.Peer, ("on_gradient",)),
    "compressor": (rules.Compressor, ("pack", "unpack")),
    "aggregator": (robust.Aggregator, ("aggregate",)),
    "attack": (robust.Attack, ()),
}
#: The setting that names one of that kind, if it is not `rule`.
TABLES = {"compressor": "compression", "aggregator": "aggregator", "attack": "attack"}
#: Settings that every aggregator has.
OF_AGGREGATORS = ("f", "first", "bucket-size")
DEFAULTS = ("window", "optimizer", "lr", "reset", "compression")
FACTS = (
    "source",
    "takes_window",
    "gradients_per_step",
    "regional_servers",
    "needs_whole_vector",
    "takes_clients",
    "takes_crashes",
    "takes_aggregator",
)
#: Facts that the engine takes as their place among the choices.
CHOICES = ("exchange", "optimizer_use", "compression_use")
#: Whether this process is `parasol check-rule`, which looks further and more often.
thorough = False


class Instance:
    """The object of one run."""

    def __init__(self, part: Part, base: type, table: str) -> None:
        self.object, self._base, self._table = part, base, table
        #: Of each hook. Later ones are watched ever more seldom.
        self.watched_calls = 300 if thorough else 8
        self._state = self._fingerprints()

    def hook(self, name: str) -> Callable[..., Any] | None:
        """None where the engine has the same."""
        is_default = getattr(type(self.object), name) is getattr(self._base, name)
        method: Callable[..., Any] = getattr(self.object, name)
        return None if is_default and name not in ("on_letter", "on_round") else method

    def fit_to(self, *facts: object) -> None:
        only_checks = self._base in (rules.Peer, robust.Aggregator)
        getattr(self.object, "check" if only_checks else "fit_to")(*facts)
        self._state = self._fingerprints()

    @staticmethod
    def number_of(verdict: object) -> int:
        if not isinstance(verdict, Verdict):
            raise TypeError(f"on_commit() gave {verdict!r}: return a parasol.Verdict, or nothing")
        return int(verdict)

    def watched(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: object) -> object:
            with PrivateRandom(0) as scope:
                result = method(*arguments)
            self._check(method.__name__, drew=scope.drew)
            return result

        return call

    def _fingerprints(self) -> dict[str, str]:
        kind, of = type(self.object), Fingerprints().of
        shared = {
            name: value
            for name, value in inspect.getmembers_static(kind)
            if not name.startswith("__") and not hasattr(value, "__get__")
        }
        state = {
            f"self.{name}": of(value)
            for name, value in (shared | vars(self.object)).items()
            if not isinstance(getattr(kind, name, None), functools.cached_property)
        }
        return state | ({"a global variable": of(kind)} if thorough else {})

    def _check(self, hook: str, *, drew: bool) -> None:
        if drew:
            sources = {"rule": "the host's random", "compression": "its argument random"}
            host = sources.get(self._table, "context.random")
            raise InputError(
                f"{hook}() draws unkeyed random numbers, so runs would not repeat: take them from "
                f"{host}, as in torch.randn(n, generator=random.generator())"
            )
        now = self._fingerprints()
        if changed := [n for n in now | self._state if now.get(n) != self._state.get(n)]:
            is_robust = self._base in (robust.Aggregator, robust.Attack)
            place = "context.store" if is_robust else "a host's store, or set it once in fit_to()"
            raise InputError(
                f"the {self._table} keeps state in {changed[0]}, so runs would not repeat, resume "
                f"or replay: keep it in {place}"
            )


class HostedPart:
    def __init__(self, part: object, origin: str, name: str = "") -> None:
        kinds = [kind for kind, (base, _) in KINDS.items() if isinstance(part, base)]
        if not kinds or not isinstance(part, Part):
            raise InputError(
                f"{origin} is no parasol.Rule, Peer, Compressor, Aggregator or Attack: name one"
            )
        self._part, self.kind, self.origin = part, kinds[0], os.fsencode(origin)
        self._base, needed = KINDS[self.kind]
        self._table = TABLES.get(self.kind, "rule")
        self._check_hooks(needed)
        self.settings = fields_of(part)
        self.facts = {"name": name or name_of(part)} | self._facts()
        # The fields that are settings count as such.
        own = {field.attribute for field in self.settings} | {"name"}
        rest = sorted((key, value) for key, value in vars(part).items() if key not in own)
        prints = Fingerprints()
        code = prints.of(type(part), rest)
        self.fingerprint = prints.of(code, sorted(prints.variables.items()))

    def _overrides(self, hook: str) -> bool:
        return getattr(type(self._part), hook, None) is not getattr(self._base, hook, None)

    def _check_hooks(self, needed: tuple[str, ...]) -> None:
        kind = type(self._part)
        if self._overrides("reply"):
            needed += ("on_reply",)
        for hook in needed:
            if not self._overrides(hook):
                raise InputError(f"{kind.__name__} lacks {hook}(): write it")
        # A misspelt hook would leave the default in its place.
        hooks = [name for name, _ in inspect.getmembers(self._base, inspect.isfunction)]
        used = _names_used_by(kind)
        for name, _ in inspect.getmembers(kind, inspect.isfunction):
            if name.startswith(("on_", "after_", "before_")) and name not in {*hooks, *used}:
                known = [hook for hook in hooks if not hook.startswith("_")]
                raise unknown(f"hook of a {self._base.__name__} called", name, known)
        if self._overrides("on_sent") and kind.compression_use != "tracked":  # type: ignore[attr-defined]
            raise InputError("on_sent() is called only with compression_use = 'tracked': set that")

    def _robust_facts(self, part: robust.Aggregator | robust.Attack) -> dict[str, object]:
        name, forges = type(part).__name__, self._overrides("forge")
        if isinstance(part, robust.Attack) and forges == self._overrides("corrupt"):
            raise InputError(f"{name} needs either corrupt() or forge(): write one of them")
        for field in self.settings if isinstance(part, robust.Aggregator) else ():
            if field.name in OF_AGGREGATORS:
                raise InputError(f"every aggregator has {field.name}: remove {name}'s own field")
        return {"coordinatewise": part.coordinatewise, "forges": forges}

    def _facts(self) -> dict[str, object]:
        part = self._part
        if isinstance(part, robust.Aggregator | robust.Attack):
            return self._robust_facts(part)
        if not isinstance(part, rules.Method):
            return {"unbiased": self._overrides("variance")}
        for name in part.defaults.keys() - DEFAULTS:
            raise unknown("default called", name, DEFAULTS)
        # These would have no effect.
        unread = set(DEFAULTS) - _names_used_by(type(part))
        for name in unread - {field.attribute for field in self.settings}:
            if isinstance(value := getattr(part, name, None), str | int | float):
                raise InputError(f"{name} is no fact of a rule: write defaults = { {name: value} }")
        facts = {name: getattr(part, name) for name in FACTS if hasattr(part, name)}
        facts["summary"] = (type(part).__doc__ or "").strip().partition("\n")[0]
        facts["metrics"] = dict(getattr(part, "metrics", {}))
        for name, hint in get_type_hints(rules.Rule).items():
            if name in CHOICES and hasattr(part, name):
                choices = get_args(get_args(hint)[0])
                if getattr(part, name) not in choices:
                    raise unknown(name, str(getattr(part, name)), choices)
                facts[name] = choices.index(getattr(part, name))
        if any(map(self._overrides, ("reply", "first_store", "on_message"))):
            facts["needs_whole_vector"] = "it has messages of its own"
        if "lr" in part.defaults:
            facts["optimizer"] = "adam" if part.optimizer_use != "none" else "sgd"
        return facts | dict(part.defaults)

    def make(self, settings: dict[str, Any]) -> Instance:
        part = copy.deepcopy(self._part)
        for field in self.settings:
            value = settings.get(field.name)
            if value is None and not field.optional:
                raise InputError(f"{self._table}.{field.name} has no default: give it")
            if value != field.value and _has_own_init(type(part)):
                raise InputError(
                    f"{type(part).__name__}.__init__ would not see {self._table}.{field.name}: "
                    "move its work to fit_to()"
                )
            setattr(part, field.attribute, value)
        return Instance(part, self._base, self._table)


def _has_own_init(kind: type) -> bool:
    is_generated = hasattr(kind, "__dataclass_fields__") and not hasattr(kind, "__post_init__")
    return inspect.getattr_static(kind, "__init__") is not Part.__init__ and not is_generated


def _names_used_by(kind: type) -> set[str]:
    functions = inspect.getmembers(kind, inspect.isfunction)
    own = [function for _, function in functions if function.__module__ != rules.__name__]
    return {name for function in own for name in function.__code__.co_names}


def find_part(origin: bytes) -> HostedPart:
    file, _, name = os.fsdecode(origin).rpartition(":")
    return HostedPart(named_in(Path(file), name, "rule", is_part), os.fsdecode(origin))


def add_handed_parts() -> dict[str, str]:
    """Registers the caller's objects. Returns the name that each has got, by its file's."""
    folder = shared_folder()
    names = {}
    for path in sorted(folder.glob("*.part")) if folder else []:
        with noting_open_files():
            part, name = load_object(path)
        try:
            names[path.name] = engine().add_part(HostedPart(part, type(part).__name__, name))
        except ValueError as error:
            raise InputError(str(error)) from None
    return names
