"""From paths to runs."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from parasol.collection import Runs, Tuning
from parasol.errors import InputError
from parasol.runfile import PathLike, Run
from parasol.settings import from_stored_text, short_name, stored_settings
from parasol.shared_files import read_bytes

SWEEP_FORMAT = 1

Source = PathLike | Run | Runs


def planned_run(folder: Path, entry: dict[str, Any]) -> Run:
    settings = stored_settings(entry["settings"])

    def without_file(status: str, reason: str) -> Run:
        run = Run(folder, planned=settings)
        run.status, run.reason = status, reason
        return run

    if entry.get("forfeit"):
        return without_file("diverged", "every candidate diverged")
    if "file" not in entry:
        return without_file("pending", "")
    try:
        run = Run(folder / from_stored_text(entry["file"]), planned=settings)
    except InputError as error:
        return without_file("failed", str(error))
    if run.started and run.attrs.get("identity") != entry["identity"]:
        return without_file("failed", f"{run.path} now holds another run")
    if run.status in ("finished", "diverged"):
        return run
    failure = Path(f"{run.path}.failed")
    if failure.is_file():
        run.status, run.reason = "failed", read_bytes(failure).decode("utf-8", "replace")
    elif entry.get("pruned"):
        run.status, run.reason = "pruned", "tuning needs no more of it"
    return run


def _damaged(folder: Path) -> InputError:
    return InputError(
        f"{folder / 'sweep.json'} is damaged, or not Parasol's: move it away and repeat the sweep, "
        "which keeps its runs"
    )


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / "sweep.json"
    try:
        manifest: dict[str, Any] = json.loads(read_bytes(path))
        is_newer = (found := manifest["parasol_sweep_format"]) > SWEEP_FORMAT
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder) from error
    if is_newer:
        raise InputError(
            f"{path} has format {found}, and this Parasol reads up to {SWEEP_FORMAT}: "
            "use a newer one"
        )
    return manifest


def _load_sweep(folder: Path) -> Runs:
    manifest = read_manifest(folder)
    try:
        entries = manifest["runs"]
        notes = list(manifest["warnings"])
        named = {from_stored_text(entry.get("file", "")) for entry in entries}
        if strays := sum(f"runs/{file.name}" not in named for file in folder.glob("runs/*.h5")):
            notes.append(
                f"{strays} run files of earlier settings, data or code are left out; "
                "name the sweep's folder runs/ to see them all"
            )
        tuning = manifest.get("tuning")
        return Runs(
            [planned_run(folder, entry) for entry in entries if not entry["trial"]],
            axes=[short_name(name) for name in manifest["axes"] if name not in ("seed", "name")],
            tuning=tuning
            and Tuning(
                tuple(map(short_name, tuning["axes"])),
                tuning["criterion"],
                tuning["metric"],
                tuning["target"],
            ),
            trial_runs=[planned_run(folder, entry) for entry in entries if entry["trial"]],
            source_notes=notes,
        )
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder) from error


def _load_one(source: Source) -> list[Runs]:
    if isinstance(source, Runs):
        return [source]
    if isinstance(source, Run):
        return [Runs([source])]
    path = Path(source)
    if not path.is_dir():
        return [Runs([Run(path)])]
    if (path / "sweep.json").exists():
        return [_load_sweep(path)]
    inside = sorted([*path.glob("*.h5"), *(file.parent for file in path.glob("*/sweep.json"))])
    if not inside:
        raise InputError(f"{path} holds no run files and no sweep: check the path")
    return [part for item in inside for part in _load_one(item)]


def _without_repeats(runs: Sequence[Run]) -> list[Run]:
    """A copy or a replay is no further sample, and would make intervals too narrow."""
    replayed = {r.attrs["run_id"]: r.attrs["replay_of"] for r in runs if "replay_of" in r.attrs}
    originals = {run.attrs.get("run_id") for run in runs if "replay_of" not in run.attrs}
    kept: dict[object, Run] = {}
    for run in runs:
        origin = run.attrs.get("run_id", id(run))
        # A replay may itself be replayed.
        for _ in replayed:
            origin = replayed.get(origin, origin)
        if "replay_of" in run.attrs:
            if origin in originals:
                continue
            key = origin
        else:
            simulated = run.settings["clock"] == "sim"
            key = run.attrs.get("identity", origin) if simulated else origin
        if key not in kept or (kept[key].status != "finished" and run.status == "finished"):
            kept[key] = run
    return list(kept.values())


def _repeats_differ(runs: Sequence[Run]) -> bool:
    """Whether finished simulations that pass for one run have different results."""
    first: dict[object, Run] = {}
    for run in runs:
        if run.status != "finished" or run.settings["clock"] != "sim" or "replay_of" in run.attrs:
            continue
        other = first.setdefault(run.attrs.get("identity", id(run)), run)
        if other is not run and not np.array_equal(
            other.column("weights/final"), run.column("weights/final")
        ):
            return True
    return False


def load(*sources: Source) -> Runs:
    """From run files, sweep folders, and folders that hold either, also while they run."""
    parts = [part for source in sources for part in _load_one(source)]
    if not parts:
        raise InputError("no runs are named: give run files, or a sweep's folder")
    if len(sources) == 1 and isinstance(sources[0], Runs):
        return sources[0]
    named = [run for part in parts for run in part]
    runs = _without_repeats(named)
    notes = [note for part in parts for note in part.source_notes]
    if len(runs) < len(named):
        notes.append(f"{len(named) - len(runs)} copies or replays of other runs are left out")
        if _repeats_differ(named):
            notes.append(
                "some of those end at other weights than the run that is shown: they come from "
                "another CPU or build, or from objects that changed under the same fingerprint"
            )
    efforts = {(part.tuning, len(part.trial_runs) / len(part.groups)) for part in parts}
    if len(efforts) > 1:
        notes.append("these runs come from sweeps that were not tuned alike, or not all tuned")
    tunings = {part.tuning for part in parts if part.tuning}
    kept = set(runs)
    return Runs(
        runs,
        axes=list(dict.fromkeys(name for part in parts for name in part.axes)),
        tuning=tunings.pop() if len(tunings) == 1 else None,
        trial_runs=_without_repeats([run for part in parts for run in part.trial_runs]),
        source_notes=list(dict.fromkeys(notes)),
        repeats=[run for part in parts for run in (*part, *part.repeats) if run not in kept],
    )
