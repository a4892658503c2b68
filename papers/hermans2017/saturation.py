"""Why AGN with 40 workers and a window of 10 survived in the thesis."""

from parasol import Runs
from parasol.markup import Grid
from parasol.papers import Check, Finding
from parasol.plots.style import panels

from .common import draw_curves, number, percent, sorted_staleness, tidy, validation_accuracy
from .paper import MNIST, PAPER, SEEDS

CELL = MNIST.only(workers=40, window=10)
CLUSTERS = {
    "the fitted cluster": CELL,
    "no slow workers": CELL.only(cluster__straggler_chance=0),
    "a server that takes commits in turn": CELL.only(cluster__server_queue="in-turn"),
}


@PAPER.item(
    "saturation",
    "AGN with n = 40 and λ = 10 oscillates, and how far it recovers depends on the cluster.",
    CELL.only(seed=SEEDS),
    *CLUSTERS.values(),
)
def by_cluster(seeds: Runs, *variants: Runs) -> Finding:
    runs = {name: each.one() for name, each in zip(CLUSTERS, variants, strict=True)}
    figure, (left, right) = panels(2)
    draw_curves(left, runs)
    rows = []
    for (name, run), line in zip(runs.items(), left.lines, strict=True):
        counts = run.column("staleness/count")
        right.plot(counts.cumsum() / counts.sum(), color=line.get_color(), drawstyle="steps-post")
        values = sorted_staleness(run)
        times = (f"{number(run, column):.0f}" for column in ("first_retires", "seconds"))
        spread = f"{values.mean():.1f} ± {values.std():.1f}"
        rows.append([name, spread, *times, percent(validation_accuracy(run))])
    right.set(xlabel="staleness", ylabel="share of commits up to it")
    tidy(right)
    fitted = [validation_accuracy(run) for run in seeds]
    _, *others = map(validation_accuracy, runs.values())
    checks = [
        Check(
            "on the fitted cluster, validation accuracy is above 90% on three seeds",
            "95.55%",
            ", ".join(map(percent, fitted)),
            min(fitted) > 0.9,
        ),
        Check(
            "on the other two it is not", "", ", ".join(map(percent, others)), max(others) <= 0.9
        ),
    ]
    headers = ["cluster", "staleness", "first worker ends (s)", "last (s)", "validation"]
    remark = """A check of our own, whose 90% was chosen after the runs. The other clusters have one
    seed. The thesis' curve stays below 90% for most of the run, and rises in its last seventh.
    Ours rises once workers begin to end, which lowers the others' staleness. dist-keras locks a
    commit and the following pull separately, so other commits could come between them and lower
    staleness throughout. But the lock covers one sum and one copy of the weights, which take NumPy
    9 ms on a Zen 3, against 340 ms for a whole exchange. And the peaks of Figure 2.1 lie near
    n - 1."""
    return Finding(checks, figure, Grid(headers, rows, text_columns=1), remark)
