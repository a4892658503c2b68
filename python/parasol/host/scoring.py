"""A batch's loss, by the task's function or by default, and what its metrics are given."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from parasol.errors import InputError
from parasol.task import Metric, Task

IGNORED = -100


class Scored(NamedTuple):
    loss: Tensor
    #: The labels that the loss is a mean over; None for the batch's rows.
    counted: Tensor | float | None = None
    #: How many of those were predicted.
    correct: Tensor | None = None
    #: Which labels count, and which were predicted, in the labels' shape.
    marks: tuple[Tensor, Tensor] | None = None

    @property
    def labels(self) -> float | None:
        return None if self.counted is None else float(self.counted)


def is_pair(batch: object) -> bool:
    return isinstance(batch, list | tuple) and len(batch) == 2


def labels_of(batch: Any) -> Tensor | None:  # noqa: ANN401
    labels = (
        batch[1] if is_pair(batch) else batch.get("labels") if isinstance(batch, Mapping) else None
    )
    return labels if isinstance(labels, Tensor) else None


def with_flipped_labels(batch: Any, total: int) -> Any:  # noqa: ANN401
    """A class y becomes total - y."""
    if (labels := labels_of(batch)) is None:
        raise InputError("attack label-flip needs (x, y) or labels in a batch: choose another")
    flipped = labels.where(labels < 0, total - labels)
    if is_pair(batch) and isinstance(batch, tuple):
        return getattr(batch, "_make", tuple)((batch[0], flipped))
    changed = copy.copy(batch)
    changed[1 if is_pair(batch) else "labels"] = flipped
    return changed


def logits_of(output: Any) -> Tensor:  # noqa: ANN401
    logits = getattr(output, "logits", output[0] if isinstance(output, tuple) else output)
    if not isinstance(logits, Tensor):
        raise InputError(f"the model returns a {type(output).__name__}: give the task a loss")
    return logits


def _shifts_labels(model: nn.Module) -> bool:
    """Hugging Face's causal models predict each label from the tokens before it."""
    return any(
        hasattr(type(part), "generate")
        and getattr(getattr(part, "config", None), "is_encoder_decoder", None) is False
        for part in model.modules()
    )


def with_classes_second(logits: Tensor, labels: Tensor) -> Tensor:
    """As cross_entropy() takes them."""
    second = logits.ndim > 1 and logits.shape[:1] + logits.shape[2:] == labels.shape
    last = logits.ndim > 2 and logits.shape[:-1] == labels.shape
    if second == last or labels.is_floating_point():
        raise InputError(
            f"the default loss takes a score for each class and whole labels, and "
            f"{'cannot tell the class axis' if second and last else 'does not fit'} of outputs "
            f"{tuple(logits.shape)} with {labels.dtype} {tuple(labels.shape)}: give the task a loss"
        )
    return logits if second else logits.movedim(-1, 1)


def cross_entropy(logits: Tensor, labels: Tensor) -> Scored:
    """Of logits with_classes_second()."""
    # In rows, since the kernel for maps does not repeat on a GPU.
    rows, flat = logits.movedim(1, -1).flatten(0, -2).float(), labels.flatten().long()
    counted, correct = flat != IGNORED, rows.argmax(1) == flat
    marks = counted.view(labels.shape), correct.view(labels.shape)
    return Scored(functional.cross_entropy(rows, flat), counted.sum(), correct.sum(), marks)


def _default_loss(model: nn.Module, batch: Any) -> Scored:  # noqa: ANN401
    labels = labels_of(batch)
    if is_pair(batch) and labels is not None:
        return cross_entropy(with_classes_second(logits_of(model(batch[0])), labels), labels)
    if not isinstance(batch, Mapping):
        raise InputError("a batch is neither (x, y) nor a dictionary: give the task a loss")
    output = model(**batch)
    loss = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
    if loss is None:
        raise InputError("model(**batch) has no loss: add labels to the examples, or give a loss")
    if labels is None or labels.is_floating_point():
        return Scored(loss)
    counted = labels[:, 1:] if labels.ndim == 2 and _shifts_labels(model) else labels
    return Scored(loss, (counted != IGNORED).sum())


def score(task: Task, model: nn.Module, batch: Any) -> Scored:  # noqa: ANN401
    scored = score_unread(task, model, batch)
    count = None if task.loss is None else scored.labels
    if count is not None and not (count >= 1 or count == 0):
        raise InputError(
            f"the loss returns (loss, {count:.3g}), which is no count of labels: return the loss "
            "alone, and give other figures as metrics"
        )
    return scored


def score_unread(task: Task, model: nn.Module, batch: Any) -> Scored:  # noqa: ANN401
    """It reads no tensor's value, so it can be captured."""
    if task.loss is None:
        scored = _default_loss(model, batch)
    elif isinstance(result := task.loss(model, batch), tuple) and len(result) == 2:
        count = result[1]
        if getattr(count, "requires_grad", False) or not torch.as_tensor(count).numel() == 1:
            raise InputError("the loss returns a pair that is no (loss, count): return the loss")
        scored = Scored(result[0], count)
    else:
        scored = Scored(result)
    loss = scored.loss
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        found = f"shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else type(loss).__name__
        raise InputError(f"the loss gives a {found}: return the batch's mean, as a tensor")
    return scored._replace(loss=loss.reshape(()))


def _predictions(model: nn.Module, batch: Any) -> tuple[Tensor, Tensor]:  # noqa: ANN401
    labels = labels_of(batch)
    if labels is None:
        raise InputError("torchmetrics needs (x, y) or labels in a batch: use a parasol.Metric")
    if is_pair(batch):
        return logits_of(model(batch[0])), labels
    logits = logits_of(model(**batch))
    shifted = labels.ndim == 2 and _shifts_labels(model)
    return (logits[:, :-1], labels[:, 1:]) if shifted else (logits, labels)


def unused_copy(metric: Any) -> Any:  # noqa: ANN401
    if isinstance(metric, Metric):
        return metric
    own = copy.deepcopy(metric)
    own.reset()
    return own


def measure(
    name: str,
    metric: Any,  # noqa: ANN401
    model: nn.Module,
    batches: Iterable[Any],
    device: torch.device,
) -> float:
    if isinstance(metric, Metric):
        value = metric.function(model, batches)
    else:
        # Several evaluations may run at once.
        own = unused_copy(metric).to(device)
        for batch in batches:
            own.update(*_predictions(model, batch))
        value = own.compute()
    try:
        return float(value)
    except (TypeError, ValueError, RuntimeError):
        found = getattr(value, "shape", type(value).__name__)
        raise InputError(f"metric {name} gives {found}: return one number") from None
