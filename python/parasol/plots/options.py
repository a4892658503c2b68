from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from parasol.labels import Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Options:
    """What a figure can be told. None leaves the choice to its kind."""

    #: Of curves, time, samples, commits or bytes, or several for a panel each. Otherwise a setting.
    x: str | Sequence[str] | None = None
    #: Of curves, columns such as test_loss or commits/staleness. Of a heat map, a setting.
    y: str | Sequence[str] | None = None
    metric: str | None = None
    #: final, best, time-to-target or area.
    measure: str | None = None
    target: float | None = None
    #: For a metric whose direction the runs do not declare.
    higher_is_better: bool | None = None
    #: range, ci or none.
    band: str | None = None
    #: Rows to average into each point.
    smooth: int | None = None
    log_x: bool | None = None
    log_y: bool | None = None
    xlim: tuple[float, float] | None = None
    ylim: tuple[float, float] | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    #: The settings that choose a line's colour, and its dashes.
    hue: str | None = None
    style: str | None = None
    #: Colours: a colour map's name, a list, or by the values of hue or the rules.
    palette: str | Sequence[Any] | Mapping[Any, Any] | None = None
    labels: Labels | None = None
    legend: bool | None = None
    #: The settings that get a column, and a row, of panels for each value.
    col: str | None = None
    row: str | None = None
    sharey: bool | None = None
    #: As many as the figure has panels.
    ax: "Axes | Sequence[Axes] | None" = None
    figsize: tuple[float, float] | None = None
