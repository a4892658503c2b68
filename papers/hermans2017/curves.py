"""Training curves of DynSGD, AEASGD and AGN on MNIST."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from parasol import Run, Runs
from parasol.papers import Check, Finding
from parasol.plots.style import panels

from .common import (
    curve,
    draw_curves,
    ends,
    number,
    percent,
    rule_colour,
    sorted_staleness,
    tidy,
    training_accuracy,
    validation_accuracy,
)
from .paper import MNIST, PAPER

SHORT = MNIST.only(epochs=5)
AGN = MNIST.only(rule="agn", window=15)
STEADY = """DynSGD does not collapse here, and no cause was found. Its rule is that of dist-keras in
June 2017, when the thesis' pictures were committed. The item Undamped tests the thesis' own
explanation."""


def _side_by_side(runs: Mapping[str, Run]) -> Figure:
    figure, all_axes = panels(len(runs), most_across=2)
    for axes, (title, run) in zip(all_axes, runs.items(), strict=True):
        draw_curves(axes, {"": run}, f"{run.settings['rule']}, {title}")
    return figure


@PAPER.item("2.14", "DynSGD converges with those 20 workers.", SHORT.only(rule="dynsgd"))
def dynsgd(runs: Runs) -> Finding:
    check = ends("training accuracy", [runs.one()], "98.1%", above=0.97)
    return Finding([check], _side_by_side({"n = 20, λ = 1": runs.one()}))


@PAPER.item(
    "2.15",
    "With windows of 10 steps DynSGD is unstable and worse in 5 epochs, but recovers in 40.",
    SHORT.only(rule="dynsgd"),
    MNIST.only(rule="dynsgd", window=10, epochs=[5, 40]),
)
def dynsgd_windows(single_steps: Runs, runs: Runs) -> Finding:
    short, long = runs.one(epochs=5), runs.one(epochs=40)
    own, other = training_accuracy(short), training_accuracy(single_steps.one())
    _, accuracy = curve(short)
    fall = 100 * (np.maximum.accumulate(accuracy) - accuracy).max()
    checks = [
        Check("on the way it falls by over 10 points", "about 33", f"{fall:.1f}", fall > 10),
        Check(
            "after 5 epochs it is below λ = 1",
            "about 90% against 98.1%",
            f"{percent(own)} against {percent(other)}",
            own < other,
        ),
        ends("the run of 40 epochs", [long], "99.7%", above=0.99),
    ]
    figure = _side_by_side({"λ = 10, 5 epochs": short, "λ = 10, 40 epochs": long})
    return Finding(checks, figure, cause=STEADY)


@PAPER.item(
    "2.16",
    "AEASGD levels off short of 99%, and at equal time loses nothing with longer windows.",
    MNIST.only(rule="aeasgd", window=[15, 30]),
)
def aeasgd(runs: Runs) -> Finding:
    short, long = runs.one(window=15), runs.one(window=30)
    curves = [curve(run) for run in (short, long)]
    end = min(time[-1] for time, _ in curves)
    levels = [accuracy[(time > 0.8 * end) & (time <= end)].mean() for time, accuracy in curves]
    checks = [
        ends("λ = 15", [short], "about 98%", below=0.99),
        ends("λ = 30", [long], "about 98%", below=0.99),
        Check(
            "in the last fifth of their common time, λ = 30 is at most 0.2 points below λ = 15",
            "no worse",
            f"{percent(levels[1])} against {percent(levels[0])}",
            levels[1] >= levels[0] - 0.002,
        ),
    ]
    remark = """The thesis says that it benefits from them. Its two curves are too alike to read a
    gain off, so the check asks for less."""
    return Finding(checks, _side_by_side({"λ = 15": short, "λ = 30": long}), remark=remark)


@PAPER.item(
    "2.17",
    "Under AEASGD, validation accuracy is higher than training accuracy.",
    MNIST.only(rule="aeasgd", window=[1, 15, 30], epochs=3),
)
def aeasgd_validation(runs: Runs) -> Finding:
    figure, all_axes = panels(3)
    checks = []
    published = ("95.89% against 94.78%", "94.33% against 93.09%", "94.32% against 93.22%")
    for axes, run, theirs in zip(all_axes, runs, published, strict=True):
        name = f"λ = {run.settings['window']}"
        validation, training = validation_accuracy(run), training_accuracy(run)
        by_step = 100 * run.table("by_step").accuracy
        axes.plot(by_step.index, by_step, color=rule_colour(run), label="training")
        axes.axhline(100 * validation, color="black", linestyle=":", label="final validation")
        axes.set(xlabel="step", ylabel="accuracy (%)", ylim=(0, 100))
        tidy(axes, name)
        ours = f"{percent(validation)} against {percent(training)}"
        checks.append(Check(f"{name}: validation is higher", theirs, ours, validation > training))
    remark = """The two belong to different models, the centre and the replicas. The thesis gives no
    α for these runs, and we use the 0.05 of its grid."""
    return Finding(checks, figure, remark=remark)


def _name(run: Run) -> str:
    return f"{run.settings['rule']}, λ = {run.settings['window']}"


def _lowest(run: Run) -> float:
    """The training accuracy, once the first 100 s are over."""
    time, accuracy = curve(run)
    return float(accuracy[time > 100].min())


def _contest(panel_runs: list[list[Run]], training: str, validation: str) -> Finding:
    """AGN comes first in each panel."""
    figure, all_axes = panels(len(panel_runs))
    for axes, runs in zip(all_axes, panel_runs, strict=True):
        draw_curves(axes, {_name(run): run for run in runs}, floor=85)
    agn, *others = dict.fromkeys(run for runs in panel_runs for run in runs)

    def listed(values: Mapping[Run, float]) -> str:
        return "; ".join(f"{_name(run)}: {percent(value)}" for run, value in values.items())

    checks = []
    for kind, theirs, values in (
        ("training", training, {run: training_accuracy(run) for run in (agn, *others)}),
        ("validation", validation, {run: validation_accuracy(run) for run in (agn, *others)}),
    ):
        best = all(values[agn] > values[run] for run in others)
        checks.append(Check(f"AGN has the best {kind} accuracy", theirs, listed(values), best))
    lows = {run: _lowest(run) for run in (agn, *others)}
    dipping = {run.settings["rule"] for run, low in lows.items() if low < 0.9}
    checks.append(
        Check(
            "after 100 s, DynSGD alone falls below 90%",
            "it does",
            listed(lows),
            dipping == {"dynsgd"},
        )
    )
    remark = """The paper's numbers are in the order of ours. Its own two runs of AGN at λ = 15
    differ by 0.15 points of validation accuracy, so a lead below that is a tie."""
    return Finding(checks, figure, remark=remark, cause=STEADY)


@PAPER.item(
    "3.5",
    "With 20 workers AGN beats AEASGD and DynSGD, and DynSGD keeps collapsing.",
    AGN,
    MNIST.only(rule="aeasgd", window=30),
    MNIST.only(rule="dynsgd", window=[10, 3]),
)
def three_rules(agn: Runs, aeasgd: Runs, dynsgd: Runs) -> Finding:
    return _contest(
        [[agn.one(), aeasgd.one(), run] for run in dynsgd],
        "99.92%; 97.90%; 99.30%; 99.51%",
        "98.49%; 98.36%; 97.57%; 98.12%",
    )


@PAPER.item(
    "3.6",
    "At the same window AGN beats DynSGD, which keeps collapsing.",
    MNIST.only(rule=["agn", "dynsgd"], window=15),
)
def same_window(runs: Runs) -> Finding:
    return _contest([list(runs)], "99.75%; 99.01%", "98.64%; 98.07%")


@PAPER.item(
    "undamped",
    "Commits of staleness 0, which DynSGD does not damp, make it collapse.",
    MNIST.only(rule="dynsgd", window=15),
    MNIST.only(rule="dynsgd", window=15, cluster__jitter=1),
)
def undamped(fitted: Runs, uneven: Runs) -> Finding:
    run = uneven.one()
    figure, (axes,) = panels(1)
    lines = {"the fitted cluster": fitted.one(), "windows of very uneven duration": run}
    draw_curves(axes, lines, "dynsgd, λ = 15", floor=85)
    shares = [f"{(sorted_staleness(each) == 0).mean():.1%}" for each in lines.values()]
    check = Check(
        "with many of them, DynSGD falls below 90% after 100 s",
        "it first does at about 155 s",
        f"its lowest is {percent(_lowest(run))}",
        _lowest(run) < 0.9,
    )
    remark = f"""A check of our own, of the thesis' explanation for Figures 3.5 and 3.6. It repeats
    Figure 3.6 with each window's duration made uneven by a cluster.jitter of 1. Then {shares[1]} of
    the commits have staleness 0, against {shares[0]} on the fitted cluster."""
    cause = f"""Such commits are not enough on this one seed, although all its workers train for
    {number(run, "first_retires"):.0f} s."""
    return Finding([check], figure, remark=remark, cause=cause)
