"""Finds the tensors behind a dataset, from which the engine can gather a batch without Python."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.data import ConcatDataset, Subset, TensorDataset

from parasol.host.batches import Examples


def _places(dataset: Any, parts: dict[int, tuple[int, TensorDataset]]) -> Tensor | None:  # noqa: ANN401
    """Each example's part, and its row there. A subclass may load otherwise, so it gives None."""
    if type(dataset) is TensorDataset:
        part, _ = parts.setdefault(id(dataset), (len(parts), dataset))
        rows = torch.arange(len(dataset))
        return torch.stack([torch.full_like(rows, part), rows], 1)
    if type(dataset) is Subset and type(dataset.dataset) is TensorDataset:
        # Without the places of the whole, which each of many clients would make anew.
        whole = dataset.dataset
        part, _ = parts.setdefault(id(whole), (len(parts), whole))
        rows = torch.as_tensor(dataset.indices, dtype=torch.long)
        return torch.stack(
            [torch.full_like(rows, part), rows.where(rows >= 0, rows + len(whole))], 1
        )
    if type(dataset) is Subset:
        inner = _places(dataset.dataset, parts)
        return None if inner is None else inner[torch.as_tensor(dataset.indices, dtype=torch.long)]
    if type(dataset) is ConcatDataset:
        each = [own for part in dataset.datasets if (own := _places(part, parts)) is not None]
        return torch.cat(each) if len(each) == len(dataset.datasets) else None
    return None


def tensor_rows(examples: Examples) -> tuple[list[list[Tensor]], Tensor] | None:
    """The parts' tensors, and the places of the examples."""
    parts: dict[int, tuple[int, TensorDataset]] = {}
    if examples.collate is not None or (places := _places(examples.dataset, parts)) is None:
        return None
    tensors = [list(part.tensors) for _, part in parts.values()]
    forms = {tuple((t.shape[1:], t.dtype) for t in own) for own in tensors}
    # A row is copied as it lies.
    are_plain = (
        t.layout == torch.strided and t.is_cpu and t[:1].is_contiguous()
        for own in tensors
        for t in own
    )
    if len(forms) > 1 or not all(are_plain):
        return None
    return tensors, places if examples.rows is None else places[torch.tensor(examples.rows)]
