"""The colour, dashes and legend entry of each line."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like, to_hex
from matplotlib.lines import Line2D

from parasol.collection import Runs
from parasol.errors import InputError, unknown
from parasol.groups import Group
from parasol.labels import Labeller, short_list
from parasol.plots.options import Options
from parasol.plots.style import PALETTE, RULE_COLOURS, Style, colour_of, is_users, literal
from parasol.settings import Value, is_number, to_text

DASHES = ("-", "--", "-.", ":", (0, (5, 1.2, 1, 1.2, 1, 1.2)), (0, (9, 2)))
MARKERS = "os^DvPX*<>ph"
MOST_LEGEND_ENTRIES = 20
# More values of a number are told apart best by a ramp.
MOST_UNORDERED_NUMBERS = 4

LINE_ID = "parasol-line-"

Key = tuple[Value | None, ...]
Entry = tuple[str, Style]


def _from_map(name: str, count: int) -> list[Any]:
    if name not in mpl.colormaps:
        raise unknown("palette", name, ["tab10", "Dark2", "Set1", "viridis", "plasma", "cividis"])
    colours = mpl.colormaps[name]
    is_ramp = colours.N > MOST_LEGEND_ENTRIES
    return list(colours(np.linspace(0, 0.88, count) if is_ramp else np.arange(colours.N)))


def _usual_colours(rules: Sequence[str | None]) -> list[str]:
    """A rule's first line has the rule's colour, if that is free. Any other takes a free one."""
    owners: dict[str, int] = {}
    for place, rule in sorted(enumerate(rules), key=lambda pair: pair[1] not in RULE_COLOURS):
        if rule is not None:
            owners.setdefault(colour_of(rule), place)
    own = {place: colour for colour, place in owners.items()}
    free = itertools.chain((c for c in PALETTE if c not in owners), itertools.cycle(PALETTE))
    return [own.get(place) or next(free) for place in range(len(rules))]


def _colours(levels: Sequence[Group], names: Sequence[str], palette: object) -> list[str]:
    """For groups that each stand for one value of these settings."""
    values = [group.settings.get(names[0]) for group in levels] if len(names) == 1 else []
    is_ordered = bool(values) and all(map(is_number, values))
    if palette is None and is_users("axes.prop_cycle"):
        palette = mpl.rcParams["axes.prop_cycle"].by_key().get("color", ["black"])
    if palette is None and is_ordered and len(levels) > MOST_UNORDERED_NUMBERS:
        palette = "viridis"
    if isinstance(palette, str):
        palette = _from_map(palette, len(levels))
    if isinstance(palette, Iterable) and not isinstance(palette, Mapping):
        cycle = list(palette)
        ranks = np.argsort(np.argsort(np.array(values))) if is_ordered else range(len(levels))
        chosen = [cycle[rank % len(cycle)] for rank in ranks]
    else:
        chosen = _usual_colours([g.rule if "rule" in names or not names else None for g in levels])
    for word, colour in palette.items() if isinstance(palette, Mapping) else ():
        known = [[g.label(names), g.text("name"), *map(g.text, names or ["rule"])] for g in levels]
        if not any(to_text(word) in words for words in known):
            raise unknown("line to colour called", to_text(word), (words[0] for words in known))
        chosen = [colour if to_text(word) in w else c for w, c in zip(known, chosen, strict=True)]
    for colour in itertools.filterfalse(is_color_like, chosen):
        raise InputError(f"palette has {colour!r}, which is no colour: give one of Matplotlib's")
    return [to_hex(colour) for colour in chosen]


def _firsts(groups: Iterable[Group], names: Sequence[str]) -> dict[Key, Group]:
    firsts: dict[Key, Group] = {}
    for group in groups:
        firsts.setdefault(group.key(names), group)
    return firsts


def _own_lines(axes: Axes) -> list[Line2D]:
    return [line for line in axes.lines if str(line.get_gid()).startswith(LINE_ID)]


def thicken_hidden_lines(axes: Axes) -> None:
    """Of lines with the very same points, each shows round the next."""
    alike = defaultdict(list)
    for line in _own_lines(axes):
        alike[np.asarray(line.get_xydata()).tobytes()].append(line)
    for lines in alike.values():
        if len({line.get_gid() for line in lines}) > 1:
            growths = np.linspace(min(len(lines), 3.5), 0.8, len(lines))
            for line, growth in zip(lines, growths, strict=True):
                line.set_linewidth(line.get_linewidth() * growth)
                line.set_markersize(line.get_markersize() * growth**0.6)


class Lines:
    """Groups that agree on `names` are one line, in all panels. By default each line has a colour
    and dashes of its own."""

    def __init__(
        self, runs: Runs, groups: Sequence[Group], names: Sequence[str], options: Options
    ) -> None:
        asked = [name for name in (options.hue, options.style) if name]
        self._names = names = list(dict.fromkeys([*names, *asked]))
        self._lines = _firsts(groups, names)
        whole = runs.chosen_from or runs
        renamed = [n for n in names if isinstance(options.labels, Mapping) and n in options.labels]
        firsts = list(self._lines.values())
        shown = short_list(runs, firsts, names, [*asked, *renamed], bool(options.labels))
        if not shown and options.ax is not None and options.legend is not False:
            shown = ["rule"]
        self.labeller = Labeller(groups, shown, options.labels, literal)
        self.labeller.check_words(whole.groups, whole.differing)
        self._hue = [options.hue] if options.hue else [n for n in names if n != options.style]
        if not asked and len(_firsts(groups, self._hue)) > len(PALETTE):
            self._hue = names[:1]
        rest = [name for name in names if name not in self._hue]
        self._dashed = [options.style] if options.style else rest or names
        levels, dashed = _firsts(groups, self._hue), _firsts(groups, self._dashed)
        if not asked and len(_firsts(groups, ["rule"])) == len(self._lines):
            # A rule looks the same in the figures of all parts of a sweep.
            self._hue = self._dashed = ["rule"]
            levels = dashed = _firsts([*whole.groups, *groups], ["rule"])
        colours = _colours(list(levels.values()), self._hue, options.palette)
        self._colours = dict(zip(levels, colours, strict=True))
        self._dashes = {key: n for n, key in enumerate(dashed)}
        if options.palette is None and isinstance(options.ax, Axes):
            self._avoid({to_hex(line.get_color()) for line in _own_lines(options.ax)}, groups)
        self._marked: set[Key] = set()
        self._places = {key: n for n, key in enumerate(self._lines)}
        left_out = [name for name in names if name not in (*shown, "name")]
        tuned = ", ".join(name for name in left_out if name in runs.tuned)
        others = ", ".join(dict.fromkeys(n.split(".")[0] for n in left_out if n not in runs.tuned))
        self._unnamed = [f"each at its best {tuned}"] * bool(tuned)
        if others and not all(g.text("name") or self.labeller.own_label(g) for g in groups):
            self._unnamed.append(f"these also differ in {others}")
        self._remarks: dict[Key, list[str]] = {}

    def _avoid(self, taken: set[str], groups: Sequence[Group]) -> None:
        """The colours of an earlier call on the same axes."""
        used = {*taken, *(self._colours[group.key(self._hue)] for group in groups)}
        free = (colour for colour in PALETTE if colour.lower() not in used)
        for key in _firsts(groups, self._hue):
            if self._colours[key] in taken:
                self._colours[key] = next(free, self._colours[key])

    def mark(self, group: Group) -> None:
        """Each of its points gets a marker."""
        self._marked.add(group.key(self._names))

    def place(self, group: Group) -> int:
        return self._places[group.key(self._names)]

    def dashes(self, group: Group) -> int:
        """A place in DASHES."""
        return self._dashes[group.key(self._dashed)] % len(DASHES)

    def style(self, group: Group, *, marked: bool = False) -> Style:
        """`marked` gives each point a marker."""
        style: Style = {
            "color": self._colours[group.key(self._hue)],
            "linestyle": DASHES[self.dashes(group)],
            "gid": f"{LINE_ID}{self.place(group)}",
        }
        number = self._dashes[group.key(self._dashed)]
        if marked or group.key(self._names) in self._marked:
            style |= {"marker": MARKERS[number % len(MARKERS)], "markersize": 4.5}
        elif len(self._dashes) > len(DASHES):
            # In print, dashes alone would not tell so many apart. The markers take turns.
            every = (0.25 * (self.place(group) + 1) / len(self._lines), 0.25)
            style |= {"marker": MARKERS[number % len(MARKERS)], "markersize": 4, "markevery": every}
        return style

    def label(self, group: Group) -> str:
        return self.labeller.label(group)

    def remark_on(self, group: Group, remark: str) -> None:
        """It follows the line's label."""
        remarks = self._remarks.setdefault(group.key(self._names), [])
        if remark and remark not in remarks:
            remarks.append(remark)

    def legend(self, *, marked: bool = False) -> tuple[list[Entry], list[str]]:
        """Its entries, and remarks. Of very many lines it shows the colours and the dashes."""
        if len(self._lines) <= MOST_LEGEND_ENTRIES:
            entries = []
            for key, group in self._lines.items():
                remarks = self._remarks.get(key)
                text = self.label(group) + (f" ({'; '.join(remarks)})" if remarks else "")
                entries.append((text.strip(), self.style(group, marked=marked)))
            return entries, list(self._unnamed)
        groups, parts = self._lines.values(), self.labeller.parts
        entries = [
            (parts(group, self._hue), {"color": self._colours[key]})
            for key, group in _firsts(groups, self._hue).items()
        ][:MOST_LEGEND_ENTRIES]
        if self._dashed != self._hue and len(self._dashes) <= len(MARKERS):
            entries += [
                (parts(group, self._dashed), self.style(group, marked=marked) | {"color": "0.3"})
                for group in _firsts(groups, self._dashed).values()
            ]
        troubled = sum(
            any("/" in remark for remark in remarks) for remarks in self._remarks.values()
        )
        short = f", {troubled} with seeds that diverged or did not finish" * bool(troubled)
        return entries, [f"{len(self._lines)} lines{short}", *self._unnamed]
