"""What pruning saves of the demo's tuned comparison."""

import json
import shutil
import subprocess
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from harness import HERE, Bench
from readings import print_row, ratio, spread

DEMO = HERE.parent / "experiments/demo/compare.toml"
WAYS = ("none", "exact", "halving")


def _manifest(folder: Path) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads((folder / "sweep.json").read_text())
    return manifest


def _most_to_gain(folder: Path) -> float:
    """From full trials. To be sure of the winner, every trial must run up to the best time, and
    those that reach it to their end. So must the results."""
    manifest, whole, needed = _manifest(folder), 0, 0
    trials = defaultdict(list)
    for entry in manifest["runs"]:
        with h5py.File(folder / entry["file"]) as file:
            samples = file["evals/samples"][:]
            whole += samples[-1]
            if not entry["trial"]:
                needed += samples[-1]
                continue
            times, values = file["evals/time"][:], file[f"evals/{manifest['tuning']['metric']}"][:]
        first = times[values >= manifest["tuning"]["target"]].min(initial=np.inf)
        trials[entry["settings"]["rule.name"]].append((first, times, samples))
    for own in trials.values():
        best = min(first for first, _, _ in own)
        needed += sum(s[-1] if first == best else s[times <= best][-1] for first, times, s in own)
    return whole / needed


def tuning(bench: Bench) -> None:
    """Seconds for the demo's sweep, with its 36 trials and 12 results, by `prune`."""

    def seconds(way: str, *, anew: bool = True) -> float:
        file, folder = bench.folder / f"{way}.toml", bench.folder / way
        file.write_text(f'{DEMO.read_text()}prune = "{way}"\n')
        if anew:
            shutil.rmtree(folder, ignore_errors=True)
        words = ["sweep", str(file), f"--data={bench.data}", "--quiet", f"--out={folder}"]
        began = time.perf_counter()
        subprocess.run([bench.parasol, *words], check=True, capture_output=True)
        return time.perf_counter() - began

    # With nothing left to do, a sweep only starts, loads its data and plans. No pruning saves that.
    *readings, starts = bench.in_turn(
        *(partial(seconds, way) for way in WAYS), partial(seconds, "none", anew=False)
    )
    winners = [[c["values"] for c in _manifest(bench.folder / way)["choices"]] for way in WAYS]
    print_row("", "seconds", "speed-up", "same winners")
    for way, own, chosen in zip(WAYS, readings, winners, strict=True):
        same = sum(a == b for a, b in zip(chosen, winners[0], strict=True))
        print_row(way, spread(own, 1), ratio(readings[0], own), f"{same} of {len(chosen)}")
    gain = _most_to_gain(bench.folder / "none")
    floor = [
        start + (whole - start) / gain for start, whole in zip(starts, readings[0], strict=True)
    ]
    print_row("a repeat with nothing to do", spread(starts, 1))
    print_row("the most to gain in samples", "", f"{gain:.2f}")
    print_row("the floor of exact", spread(floor, 1), ratio(readings[0], floor))
    print_row("exact / its floor", ratio(readings[1], floor))
