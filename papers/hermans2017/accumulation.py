"""What accumulating and normalising local steps does, in two dimensions."""

import numpy as np
from matplotlib.axes import Axes

from parasol import Run, Runs
from parasol.papers import Check, Finding, Sweep
from parasol.plots.paths import draw_contours
from parasol.plots.style import Style, panels
from parasol.runfile import Array

from .common import centre, draw_beale, listing, rule_colour, setting, tidy, worker_paths
from .paper import PAPER
from .reducing import OPTIMUM, paths

ONE_COMMIT = Sweep("one-commit", reduce=paths)
ENDLESS = Sweep(
    "agn-line",
    quick={"window": 5000, "max-commits": 3400},
    cut="a window of 5000 steps instead of 20000 stands for an endless one, over 3400 commits",
    reduce=paths,
)
FITTED = (
    "The thesis states neither function nor rate; x² + xy + y², 0.1 and λ = 20 fit its pictures."
)


def _commit(run: Run) -> Array:
    return np.asarray(centre(run)[1] - centre(run)[0])


def _draw_commit(axes: Axes, run: Run, label: str, width: float = 0.012) -> None:
    start = centre(run)[0]
    axes.plot(*np.vstack([start, worker_paths(run)[0]]).T, ".-", color="0.4", linewidth=0.7)
    arrow: Style = {"angles": "xy", "scale_units": "xy", "scale": 1, "width": width, "zorder": 4}
    axes.quiver(*start, *_commit(run), color=rule_colour(run), label=label, **arrow)
    draw_contours(axes, "quadratic", (-4, 2, -3, 2))


@PAPER.item(
    "3.1",
    "A sum of local steps is longer than one step, and better aimed at the minimum.",
    ONE_COMMIT.only(rule="downpour", window=[1, 20]),
)
def accumulated(runs: Runs) -> Finding:
    figure, all_axes = panels(2)
    lengths, angles = [], []
    for axes, run in zip(all_axes, runs, strict=True):
        _draw_commit(axes, run, "the commit")
        tidy(axes, f"λ = {run.settings['window']}")
        commit, way = _commit(run), -centre(run)[0]
        lengths.append(float(np.linalg.norm(commit)))
        angles.append(np.degrees(np.arccos(commit @ way / lengths[-1] / np.linalg.norm(way))))
    checks = [
        Check("the sum is longer", "longer", listing(lengths, ".2f"), lengths[1] > lengths[0]),
        Check(
            "it is fewer degrees off", "better aimed", listing(angles, ".1f"), angles[1] < angles[0]
        ),
    ]
    return Finding(checks, figure, remark=FITTED)


@PAPER.item("3.3", "AGN commits that sum divided by λ.", ONE_COMMIT.only(start=(-3, -1)))
def normalised(runs: Runs) -> Finding:
    whole, agn = runs.one(rule="downpour"), runs.one(rule="agn")
    figure, (axes,) = panels(1)
    _draw_commit(axes, whole, "the sum", width=0.004)
    _draw_commit(axes, agn, "AGN's commit")
    tidy(axes)
    ratios = _commit(whole) / _commit(agn)
    check = Check(
        "the sum over AGN's commit is λ in both coordinates",
        "λ",
        listing(ratios.tolist(), ".6g"),
        np.allclose(ratios, setting(agn, "window")),
    )
    return Finding([check], figure, remark=FITTED)


@PAPER.item(
    "3.4",
    "The longer AGN's window, the straighter its path to the optimum.",
    Sweep("descent", reduce=paths),
    Sweep("agn-line", reduce=paths).only(window=15, log_every=7),
    ENDLESS,
)
def straight_line(descent: Runs, short: Runs, endless: Runs) -> Finding:
    plain = centre(descent.one())
    figure, all_axes = panels(2, height=1.1)
    for axes, runs in zip(all_axes, (short, endless), strict=True):
        axes.plot(*plain.T, color="#D55E00", label="plain descent")
        axes.plot(*np.transpose([plain[0], OPTIMUM]), "k:", linewidth=0.8, label="straight line")
        draw_beale(axes, runs.one(), f"AGN, λ = {runs.one().settings['window']}")
    on_line = np.interp(0, [plain[0, 0], OPTIMUM[0]], [plain[0, 1], OPTIMUM[1]])
    lines = (plain, centre(short.one()), centre(endless.one()))
    off = [
        float(abs(np.interp(0, path[:, 0], path[:, 1], right=np.nan) - on_line)) for path in lines
    ]
    check = Check(
        "at x = 0, descent is further from the line than λ = 15, and the endless window under 0.05",
        "about 1.0, 0.4, 0",
        listing(off, ".3f"),
        off[0] > off[1] > off[2] and off[2] < 0.05,
    )
    remark = """With one worker. A commit covers only a λ-th of the way that is left, so the long
    window's path stops short."""
    return Finding([check], figure, remark=remark)
