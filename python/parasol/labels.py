"""What legends and tables call groups and settings."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from parasol.collection import Runs
from parasol.errors import InputError, unknown
from parasol.groups import Group, needed
from parasol.settings import Settings, to_text

#: One for each line or row; or by what they replace; or from a group's settings.
Labels = Sequence[str] | Mapping[str, str] | Callable[[Settings], str]

# Their settings are known by the last word, as gamma is for rule.gamma.
TABLES = ("rule.", "data.", "cluster.", "optimizer.", "model.")


def _last_word(name: str) -> str:
    return name.partition(".")[2] if name.startswith(TABLES) else name


def short_list(
    runs: Runs,
    groups: Sequence[Group],
    names: Sequence[str],
    asked: Sequence[str] = (),
    strict: bool = False,
) -> list[str]:
    """Of these settings, those that a legend names. Rules bring many of their own along, of which
    there is room for one, unless it is `strict`."""
    names = [name for name in names if name != "name"]
    tuned = [] if runs.are_trials else runs.tuned
    chosen = [n for n in names if n in asked or (n in ("rule", *runs.axes) and n not in tuned)]
    chosen += needed(groups, chosen, names)
    more = [name for name in names if name not in (*chosen, *tuned)]
    return [name for name in names if name in chosen or ([name] == more and not strict)]


class Labeller:
    """`names` are the settings that tell the groups apart. Texts from run files pass through
    `escape`, and the user's own do not."""

    def __init__(
        self,
        groups: Sequence[Group],
        names: Sequence[str],
        labels: Labels | None = None,
        escape: Callable[[str], str] = str,
    ) -> None:
        if isinstance(labels, str):
            labels = [labels]
        self._groups, self._names, self._labels, self._escape = groups, names, labels, escape
        given = labels.items() if isinstance(labels, Mapping) else ()
        self._words = {to_text(old): str(new) for old, new in given}
        self._last_words = Counter(map(_last_word, names))
        self._places = {key: n for n, key in enumerate(dict.fromkeys(g.key(names) for g in groups))}
        namesakes: dict[str, list[Group]] = {}
        for group in groups:
            namesakes.setdefault(group.text("name"), []).append(group)
        self._beside_name = {name: needed(same, [], names) for name, same in namesakes.items()}
        if labels is not None and not callable(labels) and not isinstance(labels, Mapping):
            self._check_count(len(labels))

    def _check_count(self, count: int) -> None:
        if count != len(self._places):
            usual = "; ".join(dict.fromkeys(g.label(self._names) or g.rule for g in self._groups))
            raise InputError(f"labels has {count} texts: give {len(self._places)}, for {usual}")

    def check_words(self, groups: Iterable[Group], more_names: Iterable[str] = ()) -> None:
        """Refuses a key of the labels that would replace nothing."""
        names = ["name", "rule", *self._names, *more_names]
        known = [*names, *map(_last_word, names)]
        for group in groups:
            known += [group.text(name) for name in names] + [group.label(self._names)]
            known += [f"{n}={group.text(name)}" for name in names for n in (name, _last_word(name))]
        for word in self._words.keys() - set(known):
            raise unknown("label to replace called", word, filter(None, dict.fromkeys(known)))

    def setting(self, name: str, *, short: bool = False) -> str:
        word = _last_word(name)
        usual = word if short and self._last_words[word] <= 1 else name
        return self._words.get(name, self._words.get(word, self._escape(usual)))

    def _own_part(self, group: Group, name: str) -> str | None:
        text = group.text(name)
        return self._words.get(f"{name}={text}", self._words.get(f"{_last_word(name)}={text}"))

    def value(self, group: Group, name: str) -> str:
        text = group.text(name)
        return self._own_part(group, name) or self._words.get(text, self._escape(text))

    def parts(self, group: Group, names: Iterable[str]) -> str:
        def part(name: str) -> str:
            if name in ("rule", "name") or self._own_part(group, name):
                return self.value(group, name)
            return f"{self.setting(name, short=True)}={self.value(group, name)}"

        return ", ".join(part(name) for name in names if group.text(name))

    def own_label(self, group: Group) -> str | None:
        """The one that the user has given for the whole group."""
        if callable(self._labels):
            return str(self._labels(dict(group.settings)))
        if self._labels is None or isinstance(self._labels, Mapping):
            return self._words.get(group.label(self._names)) if len(self._names) > 1 else None
        return str(list(self._labels)[self._places[group.key(self._names)]])

    def label(self, group: Group) -> str:
        if (own := self.own_label(group)) is not None:
            return own
        if name := group.text("name"):
            return self.parts(group, ["name", *self._beside_name[name]])
        return self.parts(group, self._names) or "defaults" * (len(self._places) > 1)
