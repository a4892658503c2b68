from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """What a figure can be told. None leaves the choice to its kind."""

    #: Of curves, time, samples, commits or bytes. Otherwise a setting.
    x: str | None = None
    #: Of curves, a column such as test_loss or commits/staleness. Of a heat map, a setting.
    y: str | None = None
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
