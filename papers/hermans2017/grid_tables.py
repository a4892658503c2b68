"""The grid's two tables, and four of its cells on their own."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

import parasol
from parasol import Runs
from parasol.markup import Grid
from parasol.papers import Check, Finding, Sweep
from parasol.plots.style import panels

from .common import draw_curves, percent
from .paper import GRID, MNIST, PAPER, SMALL, SMALL_CUT
from .published import by_cell, our_grid, thesis_grid

UNSTABLE = ("agn", 40, 10)
# Validation accuracy of a separate version in plain PyTorch.
PLAIN_PYTORCH = {
    ("agn", 10, 10): 98.59,
    ("agn", 20, 20): 98.53,
    ("agn", 40, 10): 24.96,
    ("agn", 40, 40): 98.22,
    ("aeasgd", 10, 10): 98.67,
    ("aeasgd", 20, 20): 98.56,
    ("aeasgd", 40, 10): 98.14,
    ("aeasgd", 40, 40): 97.77,
}


def _maps(tables: Mapping[str, pd.DataFrame], middle: float, reach: float, form: str) -> Figure:
    """Blue where AGN wins."""
    figure, all_axes = panels(len(tables))
    for axes, (title, table) in zip(all_axes, tables.items(), strict=True):
        scale = Normalize(middle - 1.6 * reach, middle + 1.6 * reach)
        shades = table.clip(middle - reach, middle + reach)
        axes.imshow(shades, cmap="RdBu", aspect="auto", norm=scale)
        for (row, column), value in np.ndenumerate(table.to_numpy()):
            axes.text(column, row, format(value, form), ha="center", va="center", fontsize=8)
        axes.set_xticks(range(table.shape[1]), map(str, table.columns))
        axes.set_yticks(range(table.shape[0]), map(str, table.index))
        axes.set(xlabel="λ", ylabel="n", title=title)
    return figure


def _wins(cells: pd.DataFrame) -> str:
    return f"{cells.to_numpy().sum()} of {cells.size}"


@PAPER.item("table3.1", "AGN is more temporally efficient than AEASGD in most cells.", GRID)
def efficiency(runs: Runs) -> Finding:
    theirs = by_cell(thesis_grid(), "agn", "efficiency")
    ours = by_cell(our_grid(runs), "agn", "seconds")
    for workers in ours.index:
        for window in ours.columns:
            pair = (runs.one(rule=r, workers=workers, window=window) for r in ("agn", "aeasgd"))
            ours.loc[workers, window] = parasol.temporal_efficiency(next(pair), next(pair))
    published, found = [
        f"{_wins(cells >= 1)}; {values.min():.3f} to {values.max():.3f}, mean {values.mean():.3f}"
        for cells in (theirs, ours)
        for values in [cells.to_numpy()]
    ]
    check = Check(
        "E ≥ 1 in over half the cells", published, found, (ours >= 1).to_numpy().mean() > 0.5
    )
    remark = "The thesis' text says 69.73% of the cells, and its table gives 34 of 49, or 69.39%."
    figure = _maps({"E in the thesis": theirs, "E here": ours}, 1, 0.05, ".3f")
    return Finding([check], figure, remark=remark)


def _beside_thesis(ours: pd.DataFrame) -> Grid:
    both = ours.join(thesis_grid(), rsuffix="_thesis")
    forms = {"seconds": ".0f", "training": ".2f", "validation": ".2f"}
    rows = [
        [*map(str, row[:3])]
        + [format(getattr(row, c + side), f) for c, f in forms.items() for side in ("_thesis", "")]
        for row in both.reset_index().itertuples(index=False)
    ]
    headers = [f"{column}, {side}" for column in forms for side in ("thesis", "ours")]
    return Grid(["rule", "n", "λ", *headers], rows, text_columns=1)


@PAPER.item(
    "table3.2",
    "AGN has the better validation accuracy with many workers, and AEASGD with few.",
    GRID,
)
def accuracies(runs: Runs) -> Finding:
    ours = our_grid(runs)
    leads = [
        by_cell(grid, "agn", "validation") - by_cell(grid, "aeasgd", "validation")
        for grid in (thesis_grid(), ours)
    ]
    many, few = [lead.loc[20:, 20:] > 0 for lead in leads], [lead.loc[:15] > 0 for lead in leads]
    checks = [
        Check(
            "AGN wins at least 90% of the cells with n, λ ≥ 20",
            _wins(many[0]),
            _wins(many[1]),
            many[1].to_numpy().mean() >= 0.9,
        ),
        Check(
            "it wins at most 10% of those with n ≤ 15",
            _wins(few[0]),
            _wins(few[1]),
            few[1].to_numpy().mean() <= 0.1,
        ),
    ]
    titles = ("AGN's lead in the thesis (points)", "AGN's lead here")
    return Finding(
        checks, _maps(dict(zip(titles, leads, strict=True)), 0, 1, "+.2f"), _beside_thesis(ours)
    )


@PAPER.item(
    "cells",
    "Four cells of Table 3.2 come out as published.",
    Sweep("cells", "mnist", SMALL, SMALL_CUT),
    MNIST.only(rule="agn", workers=40, window=10, cluster="uniform"),
)
def cells(runs: Runs, idle_server: Runs) -> Finding:
    ours, theirs = our_grid(runs), thesis_grid()
    checks = []
    for cell, plain in PLAIN_PYTORCH.items():
        own, published = ours.validation[cell], theirs.validation[cell]
        name = "{}, n = {}, λ = {}".format(*cell)
        if cell == UNSTABLE:
            other = percent(parasol.final(idle_server.one()))
            text = f"{own:.2f}%; {other} on the preset uniform"
            checks.append(Check(f"{name} ends above 90%", f"{published:.2f}%", text, own > 90))
        else:
            what = f"{name} is within 0.3 points of plain PyTorch's {plain:.2f}%"
            checks.append(
                Check(what, f"{published:.2f}%", f"{own:.2f}%", round(abs(own - plain), 2) <= 0.3)
            )

    figure, all_axes = panels(4, most_across=2, height=0.8)
    for axes, agn, aeasgd in zip(
        all_axes, runs.where(rule="agn"), runs.where(rule="aeasgd"), strict=True
    ):
        unstable = ("agn", agn.settings["workers"], agn.settings["window"]) == UNSTABLE
        title = f"n = {agn.settings['workers']}, λ = {agn.settings['window']}"
        draw_curves(axes, {"agn": agn, "aeasgd": aeasgd}, title, floor=0 if unstable else 90)
    remark = f"""A check of our own, which takes a tenth of the whole grid's time. Plain PyTorch is
    a separate implementation with one seed, on a cluster like the preset uniform, whose server is
    never busy. There AGN at n = 40, λ = 10 collapses to {PLAIN_PYTORCH[UNSTABLE]}%."""
    return Finding(checks, figure, _beside_thesis(ours), remark)
