"""What a run file declares about the columns of evals/."""

from collections.abc import Iterable

from parasol.errors import InputError, unknown
from parasol.runfile import Array, Run


def usual_metric(run: Run) -> str:
    """The one that the run's `target` goes by."""
    return str(run.attrs.get("target_metric", "gap" if run.analytic else "test_loss"))


def is_accuracy(metric: str) -> bool:
    """Whether it is shown in percent."""
    return metric.endswith("accuracy")


def is_on_test_set(metric: str) -> bool:
    return metric.startswith("test_")


def values_of(run: Run, metric: str) -> Array:
    if metric not in run.columns("evals"):
        raise unknown(f"metric in {run.path.name} called", metric, run.columns("evals"))
    return run.column(metric)


def picking_metric(run: Run, metric: str) -> str:
    """The column that picks the best evaluation: the same metric on the validation set, if any."""
    validated = "val_" + metric.removeprefix("test_")
    return validated if is_on_test_set(metric) and validated in run.columns("evals") else metric


def declared_direction(runs: Iterable[Run], metric: str) -> bool | None:
    """Whether higher is better. None if no run says."""
    declared = {
        higher
        for run in runs
        for higher, attribute in ((True, "higher_is_better"), (False, "lower_is_better"))
        if metric in run.attrs.get(attribute, "").splitlines()
    }
    if len(declared) > 1:
        raise InputError(f"the runs disagree on whether higher {metric} is better: use --where")
    return declared.pop() if declared else None


def known_direction(runs: Iterable[Run], metric: str, higher_is_better: bool | None) -> bool | None:
    """What the runs declare, or else what the caller says."""
    declared = declared_direction(runs, metric)
    if declared is not None and higher_is_better not in (None, declared):
        word = "higher" if declared else "lower"
        raise InputError(f"the runs declare that {word} {metric} is better: give no direction")
    return higher_is_better if declared is None else declared


def direction(run: Run, metric: str, higher_is_better: bool | None) -> bool:
    found = known_direction([run], metric, higher_is_better)
    if found is None:
        raise InputError(
            f"{run.path.name} does not say whether higher {metric} is better: add "
            "--higher-is-better or --lower-is-better (in Python, higher_is_better=True or False)"
        )
    return found
