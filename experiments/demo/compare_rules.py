"""Trains four rules on Fashion-MNIST, prints a table and draws a figure."""

import argparse
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import h5py
import pandas as pd
from matplotlib.figure import Figure

CONFIG = Path(__file__).with_name("demo.toml")
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = {"downpour": "#D55E00", "easgd": "#009E73", "agn": "#0072B2", "adag": "#CC79A7"}
EXIT_DIVERGED = 3


@dataclass(frozen=True)
class Run:
    rule: str
    status: str
    train_seconds: float
    commits: pd.DataFrame
    evals: pd.DataFrame


def train(parasol: Path, rule: str, folder: Path) -> Run:
    path = folder / f"{rule}.h5"
    print(f"parasol run {CONFIG.name} --rule {rule} --out {path.name}", flush=True)
    words: list[str | Path] = [parasol, "run", CONFIG, "--rule", rule, "--force", "--out", path]
    code = subprocess.run(words, stdout=subprocess.DEVNULL).returncode
    if code not in (0, EXIT_DIVERGED):
        sys.exit(code)
    with h5py.File(path) as file:
        commits, evals = (
            pd.DataFrame({name: column[:] for name, column in file[group].items()})
            for group in ("commits", "evals")
        )
        return Run(rule, file.attrs["status"], file.attrs["train_seconds"], commits, evals)


def table(runs: list[Run]) -> str:
    def last(run: Run, column: str, form: str) -> str:
        return format(run.evals[column].iloc[-1], form) if run.status == "finished" else run.status

    rows = [
        {
            "rule": run.rule,
            "test accuracy": last(run, "test_accuracy", ".2%"),
            "test loss": last(run, "test_loss", ".3f"),
            "commits": len(run.commits),
            "mean staleness": f"{run.commits.staleness.mean():.1f}",
            "simulated s": f"{run.commits.time.iloc[-1]:.1f}",
            "wall s": f"{run.train_seconds:.1f}",
        }
        for run in runs
    ]
    return pd.DataFrame(rows).to_string(index=False, col_space=10)


def draw(runs: list[Run], path: Path) -> None:
    config = tomllib.loads(CONFIG.read_text())
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    accuracy, distance = figure.subplots(1, 2)
    for run in runs:
        style = {"color": COLOURS[run.rule], "label": run.rule.upper()}
        accuracy.plot(run.evals.time, 100 * run.evals.test_accuracy, **style)
        # A synchronous rule's commits are never stale.
        if run.commits.distance.any():
            smooth = run.commits.distance.rolling(40).mean()
            distance.plot(run.commits.time, smooth, **style)
    accuracy.set(ylabel="test accuracy of the centre (%)", ylim=(50, 90))
    distance.set(ylabel="centre's drift between pull and commit", yscale="log")
    for axes in (accuracy, distance):
        axes.set_xlabel("simulated seconds")
        axes.grid(alpha=0.3)
    accuracy.legend(loc="lower right")
    figure.suptitle(
        f"Fashion-MNIST, {config['model']}, {config['workers']} workers, "
        f"window {config['window']}, one seed"
    )
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parasol", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"cannot create {arguments.out}: {error.strerror}")

    runs = [train(arguments.parasol, rule, arguments.out) for rule in COLOURS]
    draw(runs, arguments.out / "comparison.png")
    print(f"\n{table(runs)}\n")
    print("One seed and untuned defaults: an illustration, not a ranking.")
    print("dist-keras calls agn ADAG, and adag Experimental.")
    print(f"Run files: {arguments.out}\nFigure:    {arguments.out / 'comparison.png'}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
