"""Fits the preset hermans2017 to half of the thesis' run times, and tests it on the rest."""

import numpy as np
import pandas as pd

from parasol import Runs
from parasol.papers import Check, Finding, Sweep
from parasol.plots.style import colour_of, panels

from .common import seconds, setting, tidy
from .paper import PAPER
from .published import INDEX, thesis_grid

TIMING = Sweep("timing")


def _against_thesis(runs: Runs) -> pd.DataFrame:
    rows = [
        (r.settings["rule"], setting(r, "workers"), setting(r, "window"), seconds(r)) for r in runs
    ]
    frame = pd.DataFrame(rows, columns=[*INDEX, "ours"]).join(thesis_grid().seconds, on=INDEX)
    # The white squares of a chessboard, so that both halves span the grid.
    return frame.assign(held_out=(frame.workers + frame.window) // 5 % 2 == 1)


def _fit(candidates: Runs) -> tuple[float, float]:
    """Seconds per step and per commit. Scaling both scales every run, so only their ratio needs
    simulating."""
    fits = []
    for ratio in sorted({float(str(run.settings["cluster.server-time"])) for run in candidates}):
        cells = _against_thesis(candidates.where({"cluster.server-time": ratio})).query("~held_out")
        logarithms = np.log(cells.seconds / cells.ours)
        middle = np.median(logarithms)
        fits.append((np.mean(abs(logarithms - middle)), np.exp(middle), ratio))
    _, step, ratio = min(fits)
    return step, step * ratio


@PAPER.item(
    "cluster",
    "Two numbers, the seconds per step and per commit, explain the run times of Table 3.2.",
    TIMING,
    TIMING.only(cluster__step_time=1, cluster__server_time=[0.7, 0.8, 0.9, 1, 1.1, 1.2]),
)
def preset(runs: Runs, candidates: Runs) -> Finding:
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
    fitted = _fit(candidates)
    in_use = [float(str(runs[0].settings[f"cluster.{name}-time"])) for name in ("step", "server")]
    checks = [
        Check(
            "the preset is the fit, to 1%",
            "not given",
            "fit {:.3f} s and {:.3f} s; preset {} s and {} s".format(*fitted, *in_use),
            np.allclose(fitted, in_use, rtol=0.01),
        ),
        Check(
            f"on the {len(errors)} held-out runs, the median error is under 15%",
            "not given",
            f"{errors.median():.1%}; the worst is {errors.max():.0%}",
            errors.median() < 0.15,
        ),
    ]
    remark = """A check of our own. The fit takes the 25 cells in which (n + λ)/5 is even, and
    minimises the mean absolute error of the logarithms. Simulated time does not depend on the
    model, so these runs take the same steps on a 2-D problem. The preset has none of the real
    cluster's stalls."""
    return Finding(checks, figure, remark=remark)
