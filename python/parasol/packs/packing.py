"""Gathers a sweep's runs, its inputs, its code and the versions that it ran on."""

import ast
import contextlib
import hashlib
import importlib.metadata
import inspect
import sys
import tempfile
import textwrap
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import CodeType

from parasol import datasets, earlier_output, handover
from parasol.collection import Runs
from parasol.errors import InputError, unknown
from parasol.loading import load
from parasol.markup import one_line
from parasol.outputs import check_result_output, replacing
from parasol.packs.index import (
    DATASETS,
    INDEX,
    INPUTS,
    OBJECTS,
    SWEEP,
    WORK,
    Index,
    checksum,
    file_in,
)
from parasol.packs.trial import try_pack
from parasol.parts import as_part, is_part
from parasol.runfile import ENDED, PathLike, Run
from parasol.settings import FILE_SETTINGS, LIST_SETTINGS
from parasol.user_code import LIBRARY_FOLDERS

BUILD_FACTS = ("parasol_version", "git_commit", "libtorch_version", "compiler", "hardware", "cards")
README = """A sweep of Parasol, with its runs, code and inputs.

    parasol verify THIS.zip     redoes a sample of the runs, and compares the results
    parasol table sweep         in the unpacked folder; also plot and report

To verify a pack is to run the code in it. requirements.txt lists the Python packages that were
installed where it was packed, under Python {python}. The runs were made with:

{builds}
"""
SOURCE = (
    "# The functions in the pickles, for reading. What runs, and is verified, is the pickles.\n"
)
MOST_LISTED = 30

#: By their places in the pack.
Files = dict[str, Path]


def _paths_in(run: Run) -> Iterator[tuple[str, str]]:
    """Each setting that names a file, with its path. A sweep knows where files have moved."""
    for name in FILE_SETTINGS:
        value = str(run.settings.get(name, ""))
        for part in value.split(",") if name in LIST_SETTINGS else [value]:
            if part.startswith("/"):
                yield name, file_in(part)


def _tree(path: Path, place: str) -> Files:
    if not path.is_dir():
        return {place: path}
    inside = (file for file in sorted(path.rglob("*")) if file.is_file())
    # Such as .git and .env, which no reader of data looks at.
    names = (file.relative_to(path) for file in inside)
    shown = (n for n in names if not any(p.startswith((".", "__pycache__")) for p in n.parts))
    return {f"{place}/{name}": path / name for name in shown}


def _imported_files(file: Path, root: Path) -> Iterator[Path]:
    """Those that the file's import statements may mean, below the folder `root`."""
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.Import):
            start, names = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = file.parents[node.level - 1] if node.level else root
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
        else:
            continue
        for parts in (name.split(".") for name in names):
            for module in (start.joinpath(*parts[: end + 1]) for end in range(len(parts))):
                yield from filter(Path.is_file, [module / "__init__.py", Path(f"{module}.py")])


def _with_own_modules(file: Path) -> list[Path]:
    found = [file]
    for known in found:
        found += sorted(set(_imported_files(known, file.parent)) - set(found))
    return [path for path in found if path.is_relative_to(file.parent)]


class Places:
    """Files keep their places relative to the current folder, or else to their own."""

    def __init__(self) -> None:
        self._roots = {Path.cwd().resolve(): WORK}

    def of(self, path: Path) -> str:
        root = next((root for root in self._roots if path.is_relative_to(root)), path.parent)
        place = self._roots.setdefault(root, f"{INPUTS}/{len(self._roots)}")
        return str(Path(place, path.relative_to(root)))


def _inputs(runs: Sequence[Run], index: Index, include: Iterable[PathLike], data: bool) -> Files:
    files, places = Files(), Places()
    named = {path: name for run in runs for name, path in _paths_in(run)}
    # The code comes first, so that what lies below its folder stays there.
    for text, name in sorted(named.items(), key=lambda item: not item[0].endswith(".py")):
        path = Path(text)
        if name == "data" and not data:
            index.left_out.append(text)
            continue
        if not path.exists():
            raise InputError(
                f"the runs' {name} {path} is not there: put it back, or repeat the sweep"
            )
        index.places[text] = places.of(path)
        for own in _with_own_modules(path) if path.suffix == ".py" else [path]:
            files |= _tree(own, places.of(own))
    for name in (
        datasets.DATASETS.keys() & {run.settings.get("data") for run in runs} if data else ()
    ):
        if (folder := datasets.folder_of(name)) is None:
            raise InputError(
                f"{name} is not here: run 'parasol data fetch {name}', or add --no-data"
            )
        files |= _tree(folder, f"{DATASETS}/{name}")
    for path in (Path(given).resolve() for given in include):
        if not path.exists():
            raise InputError(f"there is no file or folder {path} to include: check the path")
        files |= _tree(path, places.of(path))
    return files


def _save_parts(runs: Sequence[Run], kind: str, given: object, folder: Path) -> None:
    from parasol.pickling import save_object

    listed = given if isinstance(given, list | tuple) else [given]
    parts = [as_part(part) for part in listed if is_part(part)]
    classes = {
        str(run.settings.get(kind)): str(run.settings.get(f"{kind}-file", "/")) for run in runs
    }
    for own_class in {name for name in classes.values() if not name.startswith("/")}:
        # A sweep numbers those of one class in the order in which they were given.
        names = sorted((n for n in classes if classes[n] == own_class), key=lambda n: (len(n), n))
        fitting = [part for part in parts if type(part).__name__ == own_class]
        if len(fitting) not in (1, len(names)):
            raise _needs_again(kind, own_class)
        for name, part in zip(names, fitting * len(names), strict=False):
            save_object((part, name), folder / f"{kind}.{name}.part", kind)


def _needs_again(kind: str, name: object) -> InputError:
    return InputError(
        f"the runs' {kind} {name} is a Python object: give it again as in the sweep, with "
        f"parasol.pack(..., {kind}=...)"
    )


def _definitions(functions: Iterable[CodeType]) -> Iterator[str]:
    """Not their whole files or cells, which may hold anything."""
    own = [code for code in functions if not code.co_filename.startswith(LIBRARY_FOLDERS)]
    for code in sorted(set(own), key=lambda code: (code.co_filename, code.co_firstlineno)):
        with contextlib.suppress(OSError):
            yield f"\n# {code.co_qualname}\n{textwrap.dedent(inspect.getsource(code))}"


def _objects(runs: Sequence[Run], given: Mapping[str, object], folder: Path) -> Files:
    """As they would go to a run, and their source for a reader."""
    tasks = {str(run.settings.get("task", "/")) for run in runs}
    tasks = {name for name in tasks if not name.startswith("/")}
    origins = {
        run.settings.get(f"{kind}-file", "/") for run in runs for kind in handover.PART_TABLES
    }
    if not tasks and all(str(origin).startswith("/") for origin in origins):
        return {}
    from parasol.pickling import packing

    with packing() as sources:
        for kind in handover.PART_TABLES:
            _save_parts(runs, kind, given.get(kind), folder)
        if tasks and "task" in given:
            handover.hand_over(given, folder, axes=True)
    for name in tasks - {file.stem for file in folder.glob("*.task")}:
        raise _needs_again("task", name)
    (folder / "source.txt").write_text(SOURCE + "".join(_definitions(sources)), "utf-8")
    return _tree(folder, OBJECTS)


def _texts(runs: Runs, index: Index) -> dict[str, str]:
    builds = {
        "\n".join(f"    {fact}: {run.attrs[fact]}" for fact in BUILD_FACTS if fact in run.attrs)
        for run in runs
        if run.started
    }
    readme = README.format(python=index.python, builds="\n\n".join(sorted(builds)))
    packages = {f"{found.name}=={found.version}\n" for found in importlib.metadata.distributions()}
    return {"README.txt": readme, "requirements.txt": "".join(sorted(packages, key=str.lower))}


def _write(path: Path, files: Files, runs: Runs, index: Index) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.comment = earlier_output.PACK_MARK
        for place, text in _texts(runs, index).items():
            archive.writestr(place, text)
            index.checksums[place] = hashlib.sha256(text.encode()).hexdigest()
        for place, file in files.items():
            archive.write(file, place)
            index.checksums[place] = checksum(file)
        archive.writestr(INDEX, index.as_json())


def _listing(path: Path) -> str:
    """So that nothing is handed on unseen."""
    sizes = Counter[str]()
    with zipfile.ZipFile(path) as archive:
        files = archive.infolist()
    others = sum(not file.filename.startswith(f"{SWEEP}/") for file in files)
    for file in files:
        parts = file.filename.split("/")
        depth = 1 if parts[0] == SWEEP else 3 if others > MOST_LISTED else len(parts)
        sizes["/".join(parts[:depth]) + "/" * (depth < len(parts))] += file.file_size
    return "".join(f"{size / 1e6:9.3f} MB  {one_line(name)}\n" for name, size in sizes.items())


def pack(
    sweep: PathLike | Runs,
    *,
    out: PathLike,
    include: Iterable[PathLike] = (),
    data: bool = True,
    check: bool = True,
    force: bool = False,
    **objects: object,
) -> Path:
    """Writes a ZIP file with a sweep's runs, data, code and versions, for `verify()`.

    A sweep of Python objects takes those again, as `task=`, `rule=` and so on. `include` names
    further files that the code reads. `data=False` leaves out the files of the setting `data`.
    Unless `check` is false, each task and rule first takes a step from the pack alone. What has
    been packed is listed on standard error.
    """
    for name in objects.keys() - {"task", "schedule", *handover.PART_TABLES}:
        raise unknown("argument of pack", name, ["include", "data", "task", *handover.PART_TABLES])
    given = {run.path for run in sweep} if isinstance(sweep, Runs) else None
    if isinstance(sweep, Runs):
        sweep = next((run.path.parents[1] for run in sweep if run.started), "")
    folder, path = Path(sweep), Path(out)
    if not (folder / "sweep.json").is_file():
        raise InputError(
            f"{folder} holds no sweep: give the folder that 'parasol sweep' has written"
        )
    if path.suffix != ".zip":
        raise InputError(f"a pack is a ZIP file: end {path} in .zip")
    results = load(folder)
    if given not in (None, {run.path for run in results}):
        raise InputError(
            "a pack holds one whole sweep: repeat it with only these runs, or give all"
        )
    every = [*results, *results.trial_runs]
    if open_runs := sum(run.status not in ENDED for run in every):
        raise InputError(f"{open_runs} runs of {folder} have not ended: repeat the sweep first")
    check_result_output(path, earlier_output.is_pack, results, force=force)
    runs = [run for run in every if run.started]
    index = Index("{}.{}".format(*sys.version_info))
    own = [folder / "sweep.json", *(run.path for run in runs), *folder.glob("*/*.h5.failed")]
    files = {f"{SWEEP}/{file.relative_to(folder)}": file for file in own}
    files |= _inputs(runs, index, [include] if isinstance(include, str | Path) else include, data)
    with tempfile.TemporaryDirectory(prefix="parasol-") as scratch:
        files |= _objects(runs, objects, Path(scratch))
        with replacing(path) as partial:
            _write(
                partial,
                {p: f for p, f in files.items() if f.resolve() != path.resolve()},
                results,
                index,
            )
            if check:
                try_pack(partial, with_data=data)
    print(_listing(path), end="", file=sys.stderr)
    return path
