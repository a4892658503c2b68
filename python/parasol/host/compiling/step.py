"""A compiled step: made and checked when a run is planned, and loaded when it starts."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from parasol.host.batches import Examples
from parasol.host.compiling.cache import library_of
from parasol.host.compiling.capture import capture, fixed_tensors
from parasol.host.compiling.comparison import compare_with_eager
from parasol.host.compiling.draws import Draw
from parasol.host.compiling.form import taken_apart
from parasol.host.compiling.fused_optimizer import BuiltIn, built_in_like
from parasol.host.compiling.refusal import cannot_compile
from parasol.host.compiling.tensor_rows import tensor_rows
from parasol.host.engine import engine, in_child
from parasol.host.fingerprint import Fingerprints
from parasol.host.replica import Replica
from parasol.host.trial import Findings
from parasol.layout import Layout, build_module
from parasol.task import Task

#: The batches that must have one shape.
SAMPLED_BATCHES = 4


@dataclass(frozen=True)
class Compiled:
    library: Path
    rows: int
    #: Form.text of the captured batch.
    form: str
    unused: list[int]
    draws: list[Draw]


class LoadedStep:
    def __init__(
        self, compiled: Compiled, module: nn.Module, layout: Layout, train: Examples
    ) -> None:
        self._form = compiled.form
        sizes = [torch.Size(shape).numel() for shape in layout.weights.values()]
        fixed = list(fixed_tensors(module, layout).values())
        #: The engine's CompiledStep.
        self.step = engine().CompiledStep(
            bytes(compiled.library), fixed, sizes, compiled.unused, compiled.draws
        )
        if found := tensor_rows(train):
            self.step.gather_from(compiled.rows, *found)

    def run(
        self, weights: Tensor, buffers: Tensor | None, batch: object, seed: int, out: Tensor
    ) -> tuple[Tensor, float] | None:
        """As Objective.gradient(). None if the batch has another shape, or the graph fails."""
        form, tensors = taken_apart(batch)
        if form.text != self._form:
            return None
        if (score := self.step.run(weights, buffers, tensors, seed, out)) is None:
            return None
        loss, accuracy, labels = score
        return torch.tensor([loss, accuracy], dtype=torch.double), labels


class Compiler:
    def __init__(self, task: Task, found: Findings) -> None:
        self._task, self._found = task, found
        self._by_run: dict[tuple[int, int, bool], Compiled] = {}
        self._by_structure: dict[tuple[str, int, bool], Compiled] = {}
        self._optimizers: dict[tuple[int, float], BuiltIn | None] = {}

    def compiled(self, seed: int, rows: int, *, bf16: bool, quiet: bool) -> Compiled:
        if (seed, rows, bf16) not in self._by_run:
            structure, compiled = in_child(
                partial(self._compile, seed, rows, bf16=bf16, quiet=quiet)
            )
            self._by_run[seed, rows, bf16] = self._by_structure[structure, rows, bf16] = compiled
        return self._by_run[seed, rows, bf16]

    def optimizer(self, seed: int, lr: float) -> BuiltIn | None:
        if (factory := self._task.optimizer) is None:
            return None
        if (seed, lr) not in self._optimizers:
            self._optimizers[seed, lr] = in_child(
                lambda: built_in_like(factory, build_module(self._task, seed), lr)
            )
        return self._optimizers[seed, lr]

    def _structure(self, seed: int) -> str:
        """All that a graph takes from the seed's module, such as a random attribute."""
        module = build_module(self._task, seed)
        for tensor in (*module.parameters(), *module.buffers()):
            tensor.data = torch.zeros_like(tensor)
        return Fingerprints().of(module, self._task.loss)

    def _compile(self, seed: int, rows: int, *, bf16: bool, quiet: bool) -> tuple[str, Compiled]:
        structure = self._structure(seed)
        if known := self._by_structure.get((structure, rows, bf16)):
            return structure, known
        train = Examples.sets_of(self._task)["train"]
        sample = train.sample(SAMPLED_BATCHES * rows)
        batches = [train.load(range(rows), seed=0)]
        for number in range(1, SAMPLED_BATCHES + 1):
            batches.append(
                sample.load([(number * rows + i) % len(sample) for i in range(rows)], number)
            )
        form, *others = (taken_apart(batch)[0].text for batch in batches)
        if any(other != form for other in others):
            raise cannot_compile("its batches differ in shape, or in what is no tensor")
        module = build_module(self._task, seed)
        captured = capture(self._task, self._found, module, batches[0], rows, bf16=bf16)
        compiled = Compiled(
            library_of(captured, quiet=quiet), rows, form, captured.unused, captured.draws
        )
        loaded = LoadedStep(compiled, module, self._found.layout, train)
        compare_with_eager(
            loaded.run, self._task, Replica(module, self._found.layout), batches[-1], bf16=bf16
        )
        return structure, compiled
