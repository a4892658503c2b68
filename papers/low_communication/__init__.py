"""Methods that send little, tuned alike, on a small GPT over ten cloud regions."""

from functools import partial

from matplotlib.figure import Figure

import parasol
from parasol.markup import Grid
from parasol.papers import Check, Finding, Paper, Sweep
from parasol.positions import LABELS, positions
from parasol.settings import to_text
from parasol.tables import with_margin

PAPER = Paper(
    "Low-communication methods",
    """
    Ten workers, one in each of the regions of the cluster ten-regions, train a character GPT with
    two layers of width 48 on tiny Shakespeare. Each takes 400 steps on 4 sequences of 32
    characters. The server stands in Oregon. The links have their measured delays and a thousandth
    of their measured bandwidths, and a worker does 100 million operations a second. So the
    simulated times are those of a model a thousand times as large, whose step takes about half a
    second.

    Each method gets four constant learning rates, a factor of three apart, with one seed. Where a
    pilot run found the best at an end of those, they were shifted. The one with the lowest final
    loss on a validation split is run again on three other seeds. The optimizer is Adam wherever a
    method takes one, but for MuLoCo's Muon. All other settings are the methods' defaults, except
    for a delay of 12 steps in streaming-diloco, and a momentum of 0.9 in signsgd and ef21. Losses
    are those of 256 test sequences.

    The methods were made for runs that are thousands of times as long, and their windows and outer
    rates are not tuned here. Those with 50 steps to a window get only eight rounds. MARINA and
    DASHA were made for full gradients. It is no paper's experiment, so the column called paper
    holds what the literature leads one to expect.
    """,
)

METHODS = Sweep("methods", data="tiny-shakespeare")
MULOCO = METHODS.only(
    rule={"name": "diloco", "outer-lr": 0.8},
    window=30,
    optimizer={
        "name": "muon",
        "momentum": 0.9,
        "nesterov": False,
        "adjust-lr-fn": "match_rms_adamw",
    },
    compression={"name": "bins", "decay": 0.9},
)
LOSS = "test_loss"
#: For each axis: a claim, and the method that should end with less of it than the other.
AXES = {
    "tokens": ("For the same tokens, sync ends at a lower loss than DiLoCo.", "sync", "diloco"),
    "bytes": ("SparseLoCo sends fewer bytes than DiLoCo.", "sparseloco", "diloco"),
    "time": ("Streaming DiLoCo ends sooner than DiLoCo.", "streaming-diloco", "diloco"),
}
STEP_BY_STEP = ("sync", "sparta", "demo", "powersgd", "signsgd", "ef21", "marina", "dasha")
COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C8C8C")


def _measures(runs: parasol.Runs) -> dict[str, parasol.Interval]:
    def over_seeds(column: str, unit: float = 1) -> parasol.Interval:
        return parasol.interval(run.column(column)[-1] / unit for run in runs)

    def idle(run: parasol.Run) -> float:
        busy = run.column("workers/computing").mean() / run.column("evals/time")[-1]
        return 100 * (1 - float(busy))

    return {
        "tokens": over_seeds(f"evals/{LOSS}"),
        "bytes": over_seeds("commits/total_bytes", 1e6),
        "time": over_seeds("evals/time"),
        "idle": parasol.interval(map(idle, runs)),
    }


def _row(name: str, runs: parasol.Runs) -> list[str]:
    rate = runs[0].settings["lr"]
    tried = [float(to_text(t.settings["lr"])) for t in runs.trials.where(rule=runs.groups[0].rule)]
    edge = {min(tried): "lowest tried", max(tried): "highest tried"}.get(float(to_text(rate)), "")
    found = _measures(runs)
    means = [f"{found[key].mean:.0f}" for key in ("bytes", "time", "idle")]
    remark = runs.groups[0].shortfall or edge
    return [name, to_text(rate), remark, with_margin(found["tokens"]), *means]


def _figure(axis: str, everyone: dict[str, parasol.Runs]) -> Figure:
    figure = Figure(figsize=(10.4, 3.9), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    titles = ("Local steps between exchanges", "An exchange at every step")
    for stepwise, panel in enumerate(panels):
        names = [name for name in everyone if (name in STEP_BY_STEP) == stepwise]
        for name, colour in zip(names, COLOURS, strict=False):
            for run in everyone[name]:
                where, loss = positions(run, "evals", axis)[1:], run.column(f"evals/{LOSS}")[1:]
                label = name if run is everyone[name][0] else None
                panel.plot(
                    where, loss, ".-", color=colour, linewidth=0.9, markersize=2, label=label
                )
        panel.set(title=titles[stepwise], xlabel=LABELS[axis], ylim=(2, 3.6))
        panel.set_xscale("linear" if axis == "tokens" else "log")
        panel.legend(frameon=False, ncols=2, fontsize="small")
    panels[0].set_ylabel("test loss")
    return figure


def compare(axis: str, methods: parasol.Runs, muloco: parasol.Runs) -> Finding:
    everyone = {group.rule: methods.where(rule=group.rule) for group in methods.groups}
    everyone["muloco"] = muloco
    _, ahead, behind = AXES[axis]
    less, more = (_measures(everyone[name])[axis] for name in (ahead, behind))
    # The bytes are the same for every seed.
    ours = " against ".join(
        f"{value.mean:.0f} MB" if axis == "bytes" else with_margin(value) for value in (less, more)
    )
    check = Check(f"{ahead} is below {behind}", "yes", ours, less.mean < more.mean)
    order = sorted(everyone, key=lambda name: _measures(everyone[name])["tokens"].mean)
    headers = ["method", "lr", "remark", "final loss", "sent (MB)", "time (s)", "idle (%)"]
    table = Grid(headers, [_row(name, everyone[name]) for name in order], text_columns=3)
    return Finding(
        [check],
        _figure(axis, everyone),
        table if axis == "tokens" else None,
        "A line for each seed. Means over three seeds, with 95% confidence intervals. "
        f"Cluster: {methods.groups[0].cluster}.",
    )


for key, (claim, *_) in AXES.items():
    PAPER.item(key, claim, METHODS, MULOCO)(partial(compare, key))
