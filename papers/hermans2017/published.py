"""The numbers of Tables 3.1 and 3.2 in Hermans (2017), and ours in the same shape."""

from pathlib import Path

import pandas as pd

from parasol import Runs

from .common import number, setting, training_accuracy, validation_accuracy
from .paper import GRID_VALUES

INDEX = ["rule", "workers", "window"]


def whole_thesis_grid() -> pd.DataFrame:
    """Accuracies are in percent. The temporal efficiency over AEASGD is on AGN's rows."""
    return pd.read_csv(Path(__file__).with_name("published.csv"), comment="#", index_col=INDEX)


def thesis_grid() -> pd.DataFrame:
    """The cells that we run."""
    return whole_thesis_grid().query(f"workers in {GRID_VALUES} and window in {GRID_VALUES}")


def our_times(runs: Runs) -> pd.DataFrame:
    rows = [
        (r.settings["rule"], setting(r, "workers"), setting(r, "window"), number(r, "seconds"))
        for r in runs
    ]
    return pd.DataFrame(rows, columns=[*INDEX, "seconds"]).set_index(INDEX)


def our_grid(runs: Runs) -> pd.DataFrame:
    return our_times(runs).assign(
        training=[100 * training_accuracy(run) for run in runs],
        validation=[100 * validation_accuracy(run) for run in runs],
    )


def by_cell(grid: pd.DataFrame, rule: str, column: str) -> pd.DataFrame:
    """A row for each worker count, and a column for each window."""
    return pd.DataFrame(grid[column].loc[rule].unstack())
