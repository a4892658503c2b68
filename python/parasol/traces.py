"""A column against time, samples, commits or bytes: the lines of each group, as numbers."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from parasol.collection import Runs
from parasol.errors import InputError, unknown
from parasol.groups import Group
from parasol.intervals import t_quantile
from parasol.metrics import declared_direction, is_accuracy
from parasol.positions import LABELS, positions
from parasol.runfile import Array, Run
from parasol.traffic import is_estimated

BANDS = {"range": "mean and range", "ci": "mean and 95% interval", "none": "mean"}
FALLING = ("steps/loss", "commits/norm", "evals/consensus", "consensus")
MOST_POINTS = 1000
# A run on its way to infinity would overflow the scales.
LARGEST_DRAWN = 1e100

Curve = tuple[Array, Array]


def spans_decades(values: "Array | list[float]") -> bool:
    return bool(len(values) and np.min(values) > 0 and np.max(values) >= 16 * np.min(values))


@dataclass(frozen=True)
class Trace:
    #: A group's only run; the mean of its seeds; one of those; or a seed's part beyond the mean.
    kind: Literal["run", "mean", "seed", "tail"]
    x: Array
    y: Array
    band: Curve | None = None


def _means(values: Array, rows: int) -> Array:
    starts = np.arange(0, len(values), rows)
    return np.asarray(np.add.reduceat(values, starts) / np.diff(starts, append=len(values)))


def _recorded(run: Run, column: str, x: str) -> Curve:
    """Without the rows in which it is NaN, as in a metric that a rule gives once a round."""
    values = run.column(column).astype(float) * (100 if is_accuracy(column) else 1)
    where = positions(run, column.rpartition("/")[0] or "evals", x).astype(float)
    order = np.argsort(where, kind="stable")
    order = order[~np.isnan(values[order])]
    # Peers start at one point, which a logarithmic axis cannot show.
    if column.endswith("consensus") and values[order].any():
        order = order[np.argmax(values[order] != 0) :]
    return where[order], np.where(abs(values) < LARGEST_DRAWN, values, np.nan)[order]


def _traces(group: Group, curves: list[Curve], band: str) -> list[Trace]:
    first, last = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
    # A mean over the survivors would flatter the rule.
    if group.shortfall or len(curves) == 1 or first >= last:
        return [Trace("run" if len(curves) == 1 else "seed", x, y) for x, y in curves]
    grid = np.unique(np.concatenate([x for x, _ in curves]))
    grid = grid[(grid >= first) & (grid <= last)]
    grid = np.append(grid[: -1 : math.ceil(len(grid) / MOST_POINTS)], last)
    values = np.array([np.interp(grid, x, y) for x, y in curves])
    mean = values.mean(axis=0)
    half = t_quantile(0.95, len(curves) - 1) * values.std(axis=0, ddof=1) / len(curves) ** 0.5
    ends = {"ci": (mean - half, mean + half), "range": (values.min(0), values.max(0))}.get(band)
    tails = [(np.append(last, x[x > last]), x, y) for x, y in curves if x[-1] > 1.02 * last]
    return [
        Trace("mean", grid, mean, ends),
        *(Trace("tail", tail, np.interp(tail, x, y)) for tail, x, y in tails),
    ]


class Chart:
    """One column against one axis, for all groups that have it."""

    def __init__(
        self, runs: Runs, column: str, x: str, band: str = "range", smooth: int | None = None
    ) -> None:
        if band not in BANDS:
            raise unknown("band", band, BANDS)
        self.column, self.x = column, x
        started = [run for run in runs if run.started]
        # Only some rules log a metric of their own, or a consensus distance.
        having = [run for run in started if run.has_column(column)] or started
        curves = {id(run): _recorded(run, column, x) for run in having if len(run.column(column))}
        rows = max((len(where) for where, _ in curves.values()), default=0)
        if rows == 0:
            raise InputError(f"no run has logged {column} yet: try again later")
        smooth = smooth or math.ceil(rows / MOST_POINTS / (1 if self._is_of_commits else 10))
        curves = {
            key: (_means(where, smooth), _means(values, smooth))
            for key, (where, values) in curves.items()
            if len(where)
        }
        self._curves = list(curves.values())
        self._points = {key: len(where) for key, (where, _) in curves.items()}
        self._traces = {
            id(group): _traces(group, own, band)
            for group in runs.groups
            if (own := [curves[id(run)] for run in group.runs if id(run) in curves])
        }
        units = ["%"] * is_accuracy(column) + [f"means of {smooth} rows"] * (smooth > 1)
        words = column.replace("_", " ").replace("/", ": ")
        self.y_label = words + (f" ({', '.join(units)})" if units else "")
        estimated = x == "bytes" and any(map(is_estimated, having))
        self.x_label = LABELS[x] + " (estimated from a thinned log)" * estimated
        direction = declared_direction(having, column.removeprefix("evals/"))
        self.falls = column in FALLING or direction is False

    @property
    def _is_of_commits(self) -> bool:
        return self.column.rpartition("/")[0] not in ("", "evals")

    def traces(self, group: Group) -> list[Trace]:
        return self._traces.get(id(group), [])

    def most_points(self, group: Group) -> int:
        return max(self._points.get(id(run), 0) for run in group.runs)

    def is_averaged(self, group: Group) -> bool:
        return any(trace.kind == "mean" for trace in self.traces(group))

    @property
    def wants_log_scale(self) -> bool:
        heights = np.concatenate([y[np.isfinite(y) & (y != 0)] for _, y in self._curves])
        return self.falls and spans_decades(heights)

    @property
    def log_limits(self) -> tuple[float, float] | None:
        """They end just above the highest start, if some curve goes far beyond."""
        top = max((y[0] for _, y in self._curves if y[0] > 0), default=math.inf)
        values = np.concatenate([y[y > 0] for _, y in self._curves])
        blows_up = self.falls and len(values) and values.max() > 1e3 * top
        return (float(values.min()) / 2, 10 * float(top)) if blows_up else None
