import importlib.util
import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from parasol.errors import InputError, unknown
from parasol.launch import flags_of
from parasol.locations import papers_folder
from parasol.markup import Grid
from parasol.papers.stored import Reducer
from parasol.settings import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Sweep:
    """A file in the paper's sweeps/, which holds the paper's own settings."""

    name: str
    #: The named dataset that it trains on, if any.
    data: str | None = None
    #: Flags that make the quick scale, and the same in words.
    quick: Mapping[str, object] = field(default_factory=dict)
    cut: str = ""
    chosen: Mapping[str, object] = field(default_factory=dict)
    #: For a network that is not built in: saves it to the path that it is given.
    model: Callable[[Path], None] | None = None
    #: If given, figures get only this of each run, and their results can be stored.
    reduce: Reducer | None = None
    #: Whether the quick scale is too far from the paper for a verdict.
    needs_full_scale: bool = False
    #: For a rule that is not built in: FILE.py:NAME, from the paper's folder.
    rule: str = ""

    def only(self, **settings: object) -> "Sweep":
        """The part that a figure needs."""
        return replace(self, chosen={**self.chosen, **settings})

    def parts(self) -> list["Sweep"]:
        """What is stored in one piece. Runs on data are long, so each is stored as it ends."""
        axes = {
            name: plain(values)
            for name, values in self.chosen.items()
            if self.data and len(flags_of({name: values}, axes=True)) > 1
        }
        return [
            self.only(**dict(zip(axes, values, strict=True)))
            for values in itertools.product(*axes.values())
        ]


@dataclass(frozen=True)
class Check:
    what: str
    theirs: str
    ours: str
    holds: bool


@dataclass(frozen=True)
class Finding:
    checks: Sequence[Check]
    figure: "Figure | None" = None
    table: Grid | None = None
    #: How we measured, or what the paper leaves open. It must hold whatever the runs give.
    remark: str = ""
    #: Shown if the claim fails: why it does, and how that was tested.
    cause: str = ""

    @property
    def holds(self) -> bool:
        return all(check.holds for check in self.checks)


Script = Callable[..., Finding]


@dataclass(frozen=True)
class Item:
    """`script` takes the Runs of each of `sweeps`."""

    key: str
    claim: str
    sweeps: Sequence[Sweep]
    script: Script

    @property
    def title(self) -> str:
        if self.key[0].isdigit():
            return f"Figure {self.key}"
        return self.key.replace("table", "Table ").capitalize()

    @property
    def is_papers_own(self) -> bool:
        return self.key.removeprefix("table")[0].isdigit()

    @property
    def picture(self) -> str:
        return f"figures/{self.key}.png"

    @property
    def cuts(self) -> list[str]:
        return list(dict.fromkeys(sweep.cut for sweep in self.sweeps if sweep.cut))


@dataclass
class Paper:
    title: str
    introduction: str
    items: dict[str, Item] = field(default_factory=dict)
    #: Shown for a claim that fails and has no cause.
    unexplained: str = ""

    def item(self, key: str, claim: str, *sweeps: Sweep) -> Callable[[Script], Script]:
        """A decorator. `key` is such as 2.7, table3.1, or a word for a check of our own."""

        def register(script: Script) -> Script:
            self.items[key] = Item(key, claim, sweeps, script)
            self._check_reducers(key)
            return script

        return register

    def _check_reducers(self, key: str) -> None:
        """Stored results go by their names."""
        reducers = {s.reduce for item in self.items.values() for s in item.sweeps if s.reduce}
        names = {getattr(reducer, "__name__", "<lambda>") for reducer in reducers} - {"<lambda>"}
        if len(names) < len(reducers):
            raise InputError(f"item {key}: give reduce= a function with a name of its own")

    def select(self, keys: Sequence[str]) -> list[Item]:
        """Those items, or with no keys all: figures by number, then tables, then the rest."""

        def place(item: Item) -> tuple[int, list[int]]:
            if not item.is_papers_own:
                return 2, []
            number = item.key.removeprefix("table")
            return int(number != item.key), [int(part) for part in number.split(".")]

        wanted = [key.lower().replace(" ", "").removeprefix("figure") for key in keys]
        ordered = sorted(self.items.values(), key=place)
        for key in wanted:
            if key not in self.items:
                raise unknown("figure", key, (item.key for item in ordered))
        return [item for item in ordered if not wanted or item.key in wanted]


def sweep_file(paper: str, name: str) -> Path:
    """One of a paper's sweeps, for parasol.sweep()."""
    files = {path.stem: path for path in (find_paper(paper)[1] / "sweeps").glob("*.toml")}
    if name not in files:
        raise unknown("sweep", name, files)
    return files[name]


def find_paper(name: str) -> tuple[Paper, Path]:
    """By its name in papers/, or by the path of such a folder."""
    papers = papers_folder()
    known = sorted(file.parent.name for file in papers.glob("*/__init__.py"))
    folder = papers / name.lower() if name.lower() in known else Path(name).resolve()
    source = folder / "__init__.py"
    spec = importlib.util.spec_from_file_location("parasol_paper", source)
    # A paper is code, so only an explicit path may lead out of papers/.
    if not (name.lower() in known or "/" in name) or not source.is_file():
        raise unknown("paper", name, known)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not isinstance(paper := getattr(module, "PAPER", None), Paper):
        raise InputError(f"{source} defines no PAPER: see papers/README.md")
    return paper, folder
