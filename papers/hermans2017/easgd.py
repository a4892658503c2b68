"""EASGD's equilibrium on Beale's function, and ending windows early to escape it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from parasol import Run, Runs
from parasol.papers import Check, Finding, Sweep
from parasol.plots import paths as whole_paths
from parasol.plots.paths import Region
from parasol.plots.style import panels

from .common import centre, draw_beale, from_optimum, number, point, setting, tidy, worker_paths
from .paper import PAPER
from .reducing import Kept, paths

NORM_POINTS = 400
EVERY_STEP = """The thesis' pictures need the elastic term at every step, though its pseudo-code has
it once per window."""
STOPPING = """We end a window as its equation 2.10 says. The thesis' centre gets much further than
that gives, and its elastic term collapses. The item Latched has a rule that does both."""
#: Where the thesis' centre ends with early stopping, by window.
STOPPED_AT = {10: (0.65, -0.65), 30: (1.9, 0), 50: (1.8, 0)}


def paths_and_norms(run: Run) -> Kept:
    """The norms are of the gradient's step and the elastic term, at each window's end."""
    steps = np.cumsum(run.commits.query("worker == 0").steps.to_numpy())
    centres = run.column("trajectory/center")
    # The workers are identical, so each sent an equal share of the centre's move.
    pulls = np.diff(centres, axis=0) / setting(run, "workers")
    moves = np.diff(whole_paths.worker_paths(run)[0], axis=0, prepend=centres[:1])[steps - 1]
    gradient, elastic = np.linalg.norm(moves + pulls, axis=1), np.linalg.norm(pulls, axis=1)
    rows = slice(None, None, 1 + len(steps) // NORM_POINTS)
    kept = paths(run)
    rounds = np.asarray(kept["near_optimum"])
    return kept | {
        "norms/step": steps[rows],
        "norms/gradient": gradient[rows].round(8),
        "norms/elastic": elastic[rows].round(8),
        "balance/ratio": np.interp([4e4, 1e5], steps, elastic / gradient),
        "near_optimum": steps[int(rounds) - 1] if np.isfinite(rounds) else np.inf,
    }


EASGD = Sweep("easgd", reduce=paths_and_norms)
BOTH = EASGD.only(rule__early_stop=[False, True])


def _draw_norms(axes: Axes, run: Run, title: str) -> None:
    norms = run.table("norms")
    axes.plot(norms.step, norms.gradient, color="#0072B2", label="gradient step")
    axes.plot(norms.step, norms.elastic, color="#D55E00", linestyle="--", label="elastic term")
    axes.set(xlabel="step", ylabel="norm", ylim=(0, None))
    axes.ticklabel_format(scilimits=(-3, 4))
    tidy(axes, title)


def _draw(*runs: Run, region: Region = (-4, 4, -4, 4)) -> Figure:
    """A row for each run: its paths, and its norms."""
    figure, all_axes = panels(2 * len(runs), most_across=2)
    for run, left, right in zip(runs, all_axes[::2], all_axes[1::2], strict=True):
        title = f"λ = {run.settings['window']}, rho = {run.settings['rule.rho']:g}"
        title += ", stopping early" if run.settings.get("rule.early-stop") else ""
        draw_beale(left, run, title, region, workers=1)
        _draw_norms(right, run, title)
    return figure


def _balance(run: Run) -> Check:
    ratios = run.column("balance/ratio")
    return Check(
        "the two norms are within 10% of each other at steps 40,000 and 100,000",
        "the lines meet",
        f"ratios {ratios[0]:.2f} and {ratios[1]:.2f}",
        np.allclose(ratios, 1, atol=0.1),
    )


def _pair(runs: Runs) -> tuple[Run, Run]:
    return runs.one(rule__early_stop=False), runs.one(rule__early_stop=True)


def _gain(plain: Run, stopping: Run, theirs: str) -> Check:
    ends = centre(plain)[-1], centre(stopping)[-1]
    return Check(
        "stopping early leaves the centre nearer to the optimum",
        theirs,
        f"{point(ends[0])} without, {point(ends[1])} with",
        from_optimum(ends[1]) < from_optimum(ends[0]),
    )


@PAPER.item("2.7", "EASGD's workers stall where the elastic term cancels the gradient.", EASGD)
def equilibrium(runs: Runs) -> Finding:
    return Finding([_balance(runs.one())], _draw(runs.one()), remark=EVERY_STEP)


@PAPER.item(
    "2.8",
    "A weaker elastic term frees the workers, but leaves the centre further behind.",
    EASGD.only(rule__rho=[5, 1]),
)
def weak_elastic(runs: Runs) -> Finding:
    strong, weak = (runs.one(rule__rho=rho) for rho in (5, 1))
    travel = [np.linalg.norm(centre(run)[-1] - centre(run)[0]) for run in (strong, weak)]
    workers = [worker_paths(run)[0][-1] for run in (strong, weak)]
    checks = [
        Check(
            "the centre travels less at rho = 1 than at 5",
            "about 0.5 against 1.3",
            f"{travel[1]:.2f} against {travel[0]:.2f}",
            travel[1] < travel[0],
        ),
        Check(
            "the workers end nearer to the optimum",
            "about (1.5, -0.1) against (0.6, -1.0)",
            f"{point(workers[1])} against {point(workers[0])}",
            from_optimum(workers[1]) < from_optimum(workers[0]),
        ),
    ]
    return Finding(checks, _draw(weak), remark=EVERY_STEP)


@PAPER.item("2.9", "Ending a window at the equilibrium brings the centre along.", BOTH)
def early_stopping(runs: Runs) -> Finding:
    plain, stopping = _pair(runs)
    return Finding(
        [_gain(plain, stopping, f"about {STOPPED_AT[30]} with")], _draw(stopping), remark=STOPPING
    )


@PAPER.item("2.10", "With short windows, stopping early changes nothing.", BOTH.only(window=10))
def short_windows(runs: Runs) -> Finding:
    plain, stopping = (centre(run)[-1] for run in _pair(runs))
    check = Check(
        "it moves the centre's end by under 0.05",
        f"about {STOPPED_AT[10]} both",
        f"{point(plain)} without, {point(stopping)} with",
        bool(np.linalg.norm(plain - stopping) < 0.05),
    )
    return Finding([check], _draw(*_pair(runs)))


@PAPER.item("2.11", "With long windows, stopping early helps.", BOTH.only(window=50))
def long_windows(runs: Runs) -> Finding:
    check = _gain(*_pair(runs), f"about (-1.1, -1.0) without, {STOPPED_AT[50]} with")
    return Finding([check], _draw(*_pair(runs)), remark=STOPPING)


@PAPER.item(
    "2.12",
    "Near the optimum EASGD is slower than plain descent, and stopping early hardly matters.",
    BOTH.only(window=50, lr=1e-4, start=(2, 0), steps=200_000),
    Sweep("descent", reduce=paths).only(lr=1e-4, start=(2, 0), steps=200_000),
)
def near_optimum(runs: Runs, descent: Runs) -> Finding:
    def text(steps: float) -> str:
        return f"{steps:.0f}" if np.isfinite(steps) else "over 200000"

    plain, stopping, alone = (number(run, "near_optimum") for run in (*_pair(runs), descent.one()))
    checks = [
        Check(
            "it needs more steps than descent to come within 0.1 of the optimum",
            "many more",
            f"{text(stopping)} against {text(alone)}",
            stopping > alone,
        ),
        Check(
            "without stopping it needs under twice as many",
            "no significant effect",
            f"{text(plain)} against {text(stopping)}",
            plain < 2 * stopping,
        ),
    ]
    cause = """Near the optimum equation 2.10 is met at almost every step, so stopping early lets
    the centre follow at once. Without it the centre moves only once in 50 steps, and holds the
    workers back. The two runs differ in nothing else."""
    remark = "The thesis gives no count of steps, so any excess passes the first check."
    figure = _draw(_pair(runs)[1], region=(1, 4, -1, 1.5))
    return Finding(checks, figure, remark=remark, cause=cause)


@PAPER.item(
    "6.1",
    "In summary: EASGD has an equilibrium, and stopping early escapes it.",
    EASGD,
    BOTH.only(window=50),
)
def conclusion(short: Runs, long: Runs) -> Finding:
    checks = [_balance(short.one()), _gain(*_pair(long), f"about {STOPPED_AT[50]} with")]
    remark = f"It repeats 2.7 and 2.11. {STOPPING}"
    return Finding(checks, _draw(short.one(), _pair(long)[1]), remark=remark)


@PAPER.item(
    "latched",
    "Figures 2.9 to 2.11 show workers that commit at every step once they have stopped early.",
    Sweep("latched", rule="latched_rule.py:Latched", reduce=paths_and_norms),
)
def latched(runs: Runs) -> Finding:
    checks = [
        Check(
            f"at λ = {window}, the centre ends within 0.2 of the thesis'",
            f"about {theirs}",
            point(end),
            bool(np.linalg.norm(end - theirs) < 0.2),
        )
        for window, theirs in STOPPED_AT.items()
        for end in [centre(runs.one(window=window))[-1]]
    ]
    remark = """A check of our own, with the rule in latched_rule.py. Its threshold, half of that in
    equation 2.10, is fitted to those figures, so this is no independent test. We do not have the
    code that drew them."""
    return Finding(checks, _draw(*runs), remark=remark)
