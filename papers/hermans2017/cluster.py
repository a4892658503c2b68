"""Tests the preset hermans2017 on the run times that it was not fitted to."""

import pandas as pd

from parasol import Runs
from parasol.papers import Check, Finding
from parasol.plots.style import colour_of, panels

from .common import tidy
from .paper import PAPER, TIMING
from .published import INDEX, our_times, whole_thesis_grid


def _against_thesis(runs: Runs) -> pd.DataFrame:
    ours = our_times(runs).seconds.rename("ours").reset_index()
    frame = ours.join(whole_thesis_grid().seconds, on=INDEX)
    # The white squares of a chessboard, so that both halves span the grid.
    return frame.assign(held_out=(frame.workers + frame.window) // 5 % 2 == 1)


@PAPER.item(
    "cluster",
    "Slow workers and a server that shares its time explain the run times of Table 3.2.",
    TIMING,
)
def preset(runs: Runs) -> Finding:
    cells = _against_thesis(runs)
    figure, (axes,) = panels(1, height=1.2)
    axes.axline((0, 0), slope=1, color="0.6", linewidth=0.8)
    for rule in ("agn", "aeasgd"):
        for held_out in (True, False):
            part = cells[(cells.rule == rule) & (cells.held_out == held_out)]
            label = f"{rule}, {'held out' if held_out else 'fitted'}"
            face = colour_of(rule) if held_out else "none"
            axes.plot(
                part.seconds,
                part.ours,
                "o",
                color=colour_of(rule),
                markerfacecolor=face,
                label=label,
            )
    axes.set(xlabel="seconds in the thesis", ylabel="simulated seconds")
    tidy(axes)

    errors = abs(cells.ours / cells.seconds - 1)[cells.held_out]
    check = Check(
        f"on the {len(errors)} held-out runs, the median error is under 15%",
        "not given",
        f"{errors.median():.1%}; the worst is {errors.max():.0%}",
        errors.median() < 0.15,
    )
    remark = """A check of our own. The preset's six numbers come from a random search, and are
    rounded. It minimised the sum of two mean absolute errors, averaged over seeds: of the
    logarithms of the run times in the 25 cells in which (n + λ)/5 is even, and of eight percentiles
    and the mode of each histogram in Figure 2.1, relative to n - 1. The minimum is flat: a fifth of
    the workers at 1.6 times the time fit almost as well. Workers that are slow for a whole run fit
    better than brief stalls, and a server that takes commits in turn fits badly. Simulated time
    does not depend on the model, so these runs take the same steps on a 2-D problem."""
    return Finding([check], figure, remark=remark)
