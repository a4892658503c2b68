"""What is trained: a PyTorch model with its data, loss, optimizer and metrics, as they are."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from parasol.errors import InputError

if TYPE_CHECKING:
    from torch import nn


class Dataset(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...  # noqa: ANN401


@dataclass(frozen=True)
class Metric:
    """`function(model, batches)` gives one number. The model is in eval mode, without gradients."""

    function: Callable[["nn.Module", Iterable[Any]], Any]
    higher_is_better: bool = True

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise wrong_type("Metric's function", self.function, "a function(model, batches)")
        if not isinstance(self.higher_is_better, bool):
            raise wrong_type("higher_is_better", self.higher_is_better, "True or False")


def wrong_type(name: str, value: object, wanted: str) -> InputError:
    return InputError(f"{name} cannot be of type {type(value).__name__}: give {wanted}")


def _is_indexed(value: object) -> bool:
    return hasattr(value, "__len__") and hasattr(value, "__getitem__")


def _is_own_dataset(item: object) -> bool:
    """Whether an item of a list is a dataset. A list of examples is one dataset itself."""
    if isinstance(item, list):
        return bool(item) and all(isinstance(example, tuple | Mapping) for example in item)
    is_example = isinstance(item, tuple | Mapping | str | bytes) or hasattr(item, "dtype")
    # A graph of PyTorch Geometric has items too, by name.
    return _is_indexed(item) and not is_example and not hasattr(item, "keys")


def _is_inputs_and_labels(value: object) -> bool:
    is_short = isinstance(value, tuple) or (isinstance(value, list) and len(value) == 2)
    return is_short and all(hasattr(part, "dtype") for part in value)  # type: ignore[attr-defined]


def _check_dataset(name: str, dataset: Any) -> None:  # noqa: ANN401
    from torch.utils.data import DataLoader, IterableDataset

    if isinstance(dataset, DataLoader):
        raise wrong_type(name, dataset, "its .dataset, and its collate_fn as collate")
    if _is_inputs_and_labels(dataset):
        raise wrong_type(name, dataset, "TensorDataset(x, y)")
    if isinstance(dataset, IterableDataset | str | Mapping) or not _is_indexed(dataset):
        raise wrong_type(name, dataset, "a dataset with __len__ and __getitem__")
    if len(dataset) == 0:
        raise InputError(f"{name} has no examples: give a dataset that has some")


def _check_metric(name: object, metric: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[\w@.-]+", name) or name == "loss":
        raise InputError(f"a metric cannot be called {name!r}: give a word other than loss")
    if isinstance(metric, Metric):
        return
    if not all(hasattr(metric, method) for method in ("update", "compute", "reset")):
        raise wrong_type(f"metric {name}", metric, "a parasol.Metric or a torchmetrics object")
    if not isinstance(getattr(metric, "higher_is_better", None), bool):
        raise InputError(f"metric {name} has no direction: call it in a parasol.Metric")


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """For run(task=...) and sweep(task=...). Nothing that it holds is ever changed.

    Attributes:
        model: makes a module, under each run's seed. A module itself is the start of every seed.
        train: a map-style dataset, or a list with one for each worker or client.
        val: a map-style dataset. Beside a list in train, it may be a list of the clients' own.
        test: as val.
        loss: loss(model, batch) gives the batch's mean loss, or (loss, count) if examples count
            unequally. By default the cross-entropy of model(x) for a pair, and
            `model(**batch).loss` for a dictionary.
        collate: as a DataLoader's collate_fn.
        optimizer: optimizer(model, lr) gives a torch.optim optimizer, or a list of them.
        schedule: schedule(step) gives the factor on every group's rate, as for LambdaLR.
        metrics: by name, a Metric or a torchmetrics object. Targets and tuning go by the first.
        name: for tables; by default the model's.
        compile: run forward, loss and backward as one compiled graph, outside Python.
    """

    model: "Callable[[], nn.Module] | nn.Module"
    train: Dataset | list[Dataset]
    _: KW_ONLY
    val: Dataset | list[Dataset] | None = None
    test: Dataset | list[Dataset] | None = None
    loss: Callable[["nn.Module", Any], Any] | None = None
    collate: Callable[[list[Any]], Any] | None = None
    optimizer: Callable[["nn.Module", float], Any] | None = None
    schedule: Callable[[int], float] | None = None
    metrics: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    compile: bool = False

    def __post_init__(self) -> None:
        import torch

        if not callable(self.model):
            raise wrong_type("model", self.model, "an nn.Module, or a function that makes one")
        for part in self.parts or [self.train]:
            _check_dataset("train", part)
        for name in ("val", "test"):
            self._check_held_out(name)
        if getattr(self.loss, "__module__", "") in ("torch.nn.modules.loss", "torch.nn.functional"):
            form = "lambda model, batch: f(model(batch[0]), batch[1])"
            raise InputError(f"loss takes a model and a batch: give {form}")
        if isinstance(self.optimizer, type) and issubclass(self.optimizer, torch.optim.Optimizer):
            kind = self.optimizer.__name__
            raise InputError(
                f"optimizer is a class: give lambda model, lr: {kind}(model.parameters(), lr)"
            )
        forms = {
            "loss": "loss(model, batch)",
            "collate": "collate(examples)",
            "optimizer": "optimizer(model, lr)",
            "schedule": "schedule(step)",
        }
        for name, form in forms.items():
            if getattr(self, name) is not None and not callable(getattr(self, name)):
                raise wrong_type(name, getattr(self, name), f"a function {form}")
        if not hasattr(self.metrics, "items"):
            raise wrong_type("metrics", self.metrics, "a dictionary, by name")
        for name, metric in self.metrics.items():
            _check_metric(name, metric)
        if not isinstance(self.name, str):
            raise wrong_type("name", self.name, "a string")
        if not isinstance(self.compile, bool):
            raise wrong_type("compile", self.compile, "True or False")

    def _check_held_out(self, name: str) -> None:
        import torch

        value = getattr(self, name)
        if parts := self.parts_of(name):
            # A client may have no held-out examples.
            for part in [part for part in parts if len(part) > 0] or parts:
                _check_dataset(name, part)
        elif value is not None:
            _check_dataset(name, value)
            if isinstance(value, list | tuple) and isinstance(value[0], torch.utils.data.Dataset):
                raise InputError(
                    f"{name} is a list of datasets, and train is not: give both as such"
                )

    def __repr__(self) -> str:
        return f"<Task {self.label}>"

    @property
    def parts(self) -> list[Dataset]:
        """Each worker's or client's own training set. Empty if they share one."""
        return self.parts_of("train")

    def parts_of(self, name: str) -> list[Dataset]:
        """Likewise of train, val or test."""
        value = getattr(self, name)
        if not isinstance(value, list | tuple) or (name != "train" and not self.parts):
            return []
        may_be_empty = name != "train"
        several = all(
            _is_own_dataset(item) or (may_be_empty and isinstance(item, list) and not item)
            for item in value
        )
        return list(value) if several else []

    @property
    def label(self) -> str:
        """Without the marks that would make it a file's name or a list."""
        own = getattr(self.model, "__name__", type(self.model).__name__)
        text = self.name or ("task" if own in ("<lambda>", "partial") else own)
        return re.sub(r"[^\w.+-]+", "-", text)
