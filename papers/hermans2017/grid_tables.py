"""The grid's two tables, and our cells beside the thesis'."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from parasol import Runs
from parasol.markup import Grid
from parasol.papers import Check, Finding
from parasol.plots.style import panels

from .common import draw_curves, listing, temporal_efficiency, validation_accuracy
from .paper import GRID, MNIST, PAPER, PART_OF_GRID, SEEDS
from .published import by_cell, our_grid, thesis_grid

# The cells in which the thesis' own AGN ends below 98%.
UNSTABLE = MNIST.only(rule="agn", workers=[30, 40], window=10, seed=SEEDS)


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
            ours.loc[workers, window] = temporal_efficiency(next(pair), next(pair))
    published, found = [
        f"{_wins(cells >= 1)}; {values.min():.3f} to {values.max():.3f}, mean {values.mean():.3f}"
        for cells in (theirs, ours)
        for values in [cells.to_numpy()]
    ]
    check = Check(
        "E ≥ 1 in over half the cells", published, found, (ours >= 1).to_numpy().mean() > 0.5
    )
    remark = f"""{PART_OF_GRID} Its text says 69.73% of all cells, and its table gives 34 of 49, or
    69.39%."""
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
    MNIST.only(rule=["agn", "aeasgd"], workers=20, window=40, seed=1),
)
def accuracies(runs: Runs, closest_again: Runs) -> Finding:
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
    figure = _maps(dict(zip(titles, leads, strict=True)), 0, 1, "+.2f")
    agn, aeasgd = (100 * validation_accuracy(run) for run in closest_again)
    published, found = (lead[40].loc[20] for lead in leads)
    cause = f"""Of nine cells, 90% means all, and the one at n = 20 and λ = 40 is a tie. AGN's lead
    there is {found:+.2f} points, and {agn - aeasgd:+.2f} on a second seed. The
    thesis' own is {published:+.2f}, less than the 0.15 between its two runs of one
    setting in Figure 3.5."""
    return Finding(checks, figure, _beside_thesis(ours), PART_OF_GRID, cause)


@PAPER.item(
    "cells", "The validation accuracies of Table 3.2 come out as published.", GRID, UNSTABLE
)
def cells(runs: Runs, unstable: Runs) -> Finding:
    errors = (our_grid(runs) - thesis_grid()).validation.round(2)
    near = abs(errors) <= 0.3
    check = Check(
        "at least 28 of the 32 cells are within 0.3 points",
        "",
        f"{near.sum()} are; the median distance is {abs(errors).median():.2f}",
        near.sum() >= 28,
    )
    figure, all_axes = panels(2)
    rows = []
    for axes, workers in zip(all_axes, (30, 40), strict=True):
        seeds = unstable.where(workers=workers)
        draw_curves(axes, {f"seed {r.seed}": r for r in seeds}, f"agn, n = {workers}, λ = 10")
        theirs = thesis_grid().validation["agn", workers, 10]
        ours = listing(our_grid(seeds).validation.tolist(), ".2f")
        rows.append(["agn", str(workers), "10", f"{theirs:.2f}", ours])
    table = Grid(["rule", "n", "λ", "validation, thesis", "ours, by seed"], rows, text_columns=1)
    missed = "; ".join(
        "{rule} at n = {workers}, λ = {window}, by {validation:+.2f}".format_map(cell)
        for _, cell in errors[~near].reset_index().iterrows()
    )
    remark = f"""A check of our own, on seed 0. The picture and the table show the two cells in
    which the thesis' own AGN ends below 98%, on three seeds. The cells that miss are {missed}."""
    return Finding([check], figure, table, remark)
