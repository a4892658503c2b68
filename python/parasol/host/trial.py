"""A few steps of a task before any run: to refuse what would mislead, and to learn its sizes."""

import copy
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase

from parasol.errors import InputError, first_line
from parasol.host import scoring
from parasol.host.batches import Examples
from parasol.host.data_hashes import Reading, hashes_of
from parasol.host.engine import engine
from parasol.host.fingerprint import Fingerprints
from parasol.host.optimizers import Optimizers, make_optimizers
from parasol.host.randomness import PrivateRandom
from parasol.host.replica import Replica, flat_weights
from parasol.layout import Layout, build_module
from parasol.task import Task

ROWS = 4
LR = 1e-3
OWN_GENERATOR = "draw from torch's, random's or numpy.random's own functions"
#: Beyond these, a step waits less for Python's lock than it would for a copy of the weights.
SMALL_WEIGHTS = 500_000
SMALL_WEIGHTS_PER_TENSOR = 100_000


@dataclass
class Findings:
    layout: Layout
    #: Places among the weights.
    embeddings: list[int]
    frozen: int
    hashes: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    has_accuracy: bool = False
    has_norms: bool = False
    tokens_per_example: float = 0
    #: The labels of an example, if the loss gives no count and all have as many.
    labels_per_row: int = 1
    operations_per_example: float = 0
    bytes_per_example: float = 0
    needs_two_examples: str = ""
    #: Of the optimizer's first group, if it ignores the rate that it is given.
    own_lr: float | None = None
    optimizer_draws: bool = False
    #: If not empty, what a graph would freeze.
    state_outside_buffers: str = ""
    optimizer_has_state_outside: bool = False

    @property
    def is_small(self) -> bool:
        shapes = self.layout.weights.values()
        trained = sum(map(math.prod, shapes))
        return trained + self.frozen <= SMALL_WEIGHTS and trained <= SMALL_WEIGHTS_PER_TENSOR * len(
            shapes
        )


def _trained(module: nn.Module) -> dict[str, list[int]]:
    shapes = {}
    for name, parameter in module.named_parameters():
        if isinstance(parameter, nn.UninitializedParameter):
            raise InputError(f"the model's {name} is lazy: call the model once where it is made")
        if parameter.requires_grad and parameter.dtype != torch.float32:
            raise InputError(f"the model's {name} is {parameter.dtype}: give model.float()")
        if parameter.requires_grad and parameter.numel() > 0:
            shapes[name] = list(parameter.shape)
    if not shapes:
        raise InputError("the model has no parameter that requires a gradient: unfreeze some")
    return shapes


def _embeddings(module: nn.Module, names: list[str]) -> list[int]:
    """The output layer is the one that the model names, or else its last Linear."""
    layers = [part for part in module.modules() if isinstance(part, nn.Embedding | nn.EmbeddingBag)]
    head = getattr(module, "get_output_embeddings", lambda: None)()
    heads = [head] if head else [p for p in module.modules() if isinstance(p, nn.Linear)][-1:]
    chosen = {id(parameter) for layer in layers + heads for parameter in layer.parameters()}
    return [place for place, name in enumerate(names) if id(module.get_parameter(name)) in chosen]


def _attributes(module: nn.Module) -> dict[str, Any]:
    return {
        f"{path}.{name}".lstrip("."): value.detach().clone() if isinstance(value, Tensor) else value
        for path, part in module.named_modules()
        for name, value in vars(part).items()
        if isinstance(value, int | float | Tensor)
    }


def _same(a: object, b: object) -> bool:
    return Fingerprints().of(a) == Fingerprints().of(b)


class _Trial:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.reading = Reading()
        self.sets = Examples.sets_of(task)
        self.sample = self.sets["train"].sample(16 * ROWS)
        self.rows = min(ROWS, len(self.sample))
        self.module = build_module(task, seed=0)
        weights = _trained(self.module)
        total = sum(parameter.numel() for parameter in self.module.parameters())
        self.weights = flat_weights(self.module, Layout(weights, {}))
        self.found = Findings(
            Layout(weights, {}), _embeddings(self.module, list(weights)), total - len(self.weights)
        )

    def batch(self, rows: int = 0) -> Any:  # noqa: ANN401
        return self.sample.load(range(rows or self.rows), seed=0)

    def step(self, replica: Replica, batch: Any) -> tuple[scoring.Scored, Tensor]:  # noqa: ANN401
        weights = self.weights.clone()
        with PrivateRandom(0), torch.enable_grad():
            scored = scoring.score(self.task, replica.prepare(weights, None, training=True), batch)
            if not scored.loss.requires_grad:
                raise InputError("the loss has no gradient: compute it from its argument model")
            scored.loss.backward()  # type: ignore[no-untyped-call]
        if all(parameter.grad is None for parameter in replica.parameters):
            raise InputError("the loss uses another module: compute it from its argument model")
        replica.write_back(weights)
        if not _same(weights, self.weights):
            raise InputError("the model changes its weights as it runs: do that in the optimizer")
        gradient = torch.empty_like(weights)
        replica.take_gradient(gradient)
        return scored, gradient

    def find_moving_buffers(self) -> None:
        replica = Replica(self.module, self.found.layout)
        versions = {name: buffer._version for name, buffer in replica.module.named_buffers()}
        self.step(replica, self.batch())
        stored = self.module.state_dict().keys()
        moving = {}
        for name, before in self.module.named_buffers():
            after = replica.module.get_buffer(name)
            owner = self.module.get_submodule(name.rpartition(".")[0])
            is_norm = isinstance(owner, _NormBase) and owner.training
            self.found.has_norms |= is_norm
            if after.shape != before.shape and name in stored:
                raise InputError(f"the model resizes its buffer {name}: give it its full size")
            changed = after._version != versions[name] or not _same(after.detach(), before)
            if after.shape == before.shape and (is_norm or changed):
                moving[name] = list(before.shape)
        self.found.layout = Layout(self.found.layout.weights, moving)

    def check_repeats(self, replica: Replica) -> tuple[scoring.Scored, Tensor]:
        warnings = self.found.warnings
        for name, examples in self.sets.items():
            some = examples.sample(16 * ROWS)
            if not _same(*(some.load(range(len(some)), seed=0) for _ in range(2))):
                warnings.append(
                    f"the task's {name} set or collate gives other batches from the same seed, so "
                    f"runs will not repeat, replay or resume exactly: {OWN_GENERATOR}"
                )
        # A model may change its input in place.
        batch = self.batch()
        scored, gradient = self.step(replica, copy.deepcopy(batch))
        before, whole_before = _attributes(replica.module), self.all_state(replica)
        again, gradient_again = self.step(replica, copy.deepcopy(batch))
        after = _attributes(replica.module)
        changed = [name for name in after if not _same(before.get(name), after[name])]
        repeats = _same((scored.loss.detach(), gradient), (again.loss.detach(), gradient_again))
        if changed:
            self.found.state_outside_buffers = f"the model changes its attribute {changed[0]}"
        elif not repeats or self.all_state(replica) != whole_before:
            self.found.state_outside_buffers = (
                "the model or loss changes a Python object in each step, such as a counter, a list "
                "or a generator"
            )
        if changed and not repeats:
            raise InputError(
                f"the model keeps state in its attribute {changed[0]}, which workers would share "
                "and a checkpoint would lose: make it a buffer"
            )
        if changed:
            warnings.append(
                f"the model changes its attribute {changed[0]} in each step, which workers share "
                "and a checkpoint loses: if the loss depends on it, make it a buffer"
            )
        elif not repeats:
            warnings.append(
                "the task's model or loss gives other results from the same seed, so runs will not "
                f"repeat, replay or resume exactly: keep state in buffers, and {OWN_GENERATOR}"
            )
        return scored, gradient

    def all_state(self, replica: Replica) -> str:
        """It takes time, and only compiling and step processes need it."""
        is_needed = self.task.compile or self.found.is_small
        return Fingerprints().of(replica.module, self.task.loss) if is_needed else ""

    def check_default_loss(self, replica: Replica) -> None:
        batch = self.batch()
        if self.task.loss is not None or not scoring.is_pair(batch):
            return
        with PrivateRandom(0), torch.no_grad():
            output = replica.prepare(self.weights, None, training=True)(batch[0])
        logits = scoring.with_classes_second(scoring.logits_of(output), batch[1])
        if logits.shape[1] == 1:
            raise InputError("the default loss needs two or more outputs: give the task a loss")
        if logits.min() >= 0 and (logits.sum(1) - 1).abs().max() < 1e-4:
            raise InputError("the model ends in a softmax, and so does the default loss: remove it")

    def check_loss_is_a_mean(self, replica: Replica) -> None:
        if self.task.loss is None:
            return
        with PrivateRandom(0), torch.no_grad():
            module = replica.prepare(self.weights, None, training=False)
            once, twice = (
                scoring.score(self.task, module, self.sample.load([*range(self.rows)] * n, 0)).loss
                for n in (1, 2)
            )
        if (twice / once - 2).abs() < 1e-3:
            raise InputError("the loss is a sum over the batch: return its mean")

    def count_tokens(self, scored: scoring.Scored) -> None:
        labels = scoring.labels_of(self.batch(len(self.sample)))
        are_tokens = labels is not None and labels.ndim == 2 and labels.dtype == torch.long
        if self.task.loss is None:
            if are_tokens and labels is not None:
                counted = int((labels != scoring.IGNORED).sum()) / len(labels)
                whole = bool((labels != scoring.IGNORED).all()) and self.has_one_length(labels)
                self.found.tokens_per_example = (
                    (scored.labels or 0) / self.rows if whole else counted
                )
        elif scored.labels is not None:
            per_row = scored.labels / self.rows
            self.found.tokens_per_example = per_row if per_row > 1 else 0
        elif (
            are_tokens and labels is not None and labels.min() >= 0 and self.has_one_length(labels)
        ):
            self.found.tokens_per_example = self.found.labels_per_row = labels.shape[1]

    def has_one_length(self, labels: Tensor) -> bool:
        pairs = [[first, (first + 1) % len(labels)] for first in range(len(labels))]
        found = [scoring.labels_of(self.sample.load(pair, seed=0)) for pair in pairs]
        return all(own is not None and own.shape[1:] == labels.shape[1:] for own in found)

    def measure_sizes(self, replica: Replica) -> None:
        batch, kept = self.batch(), []

        def forward() -> None:
            with PrivateRandom(0), torch.enable_grad():
                module = replica.prepare(self.weights, None, training=True)
                kept.append(scoring.score(self.task, module, batch))

        self.found.operations_per_example = engine().count_operations(forward) / self.rows
        self.found.bytes_per_example = engine().bytes_kept_by(forward) / self.rows
        try:
            self.step(Replica(self.module, self.found.layout), self.batch(1))
        except Exception as error:
            self.found.needs_two_examples = f"the task fails ({first_line(error)})"

    def check_optimizer(self, gradient: Tensor) -> None:
        factory = self.task.optimizer
        if factory is None:
            return
        layout = self.found.layout
        plain = Replica(self.module, layout)
        settings = [
            [
                {key: value for key, value in group.items() if key != "params"}
                for optimizer in make_optimizers(factory, plain.module, lr)
                for group in optimizer.param_groups
            ]
            for lr in (LR, 2 * LR)
        ]
        if _same(*settings):
            self.found.own_lr = float(settings[0][0].get("lr") or LR)

        def after_steps(*, change_threads: bool) -> Tensor:
            weights, moments = self.weights.clone(), dict[str, Tensor]()
            optimizers = Optimizers(factory, plain, LR)
            for step in range(3):
                if change_threads:
                    optimizers = Optimizers(factory, plain, LR)
                    moments = {name: tensor.clone() for name, tensor in moments.items()}
                with PrivateRandom(step) as scope:
                    changes = optimizers.step(weights, gradient.roll(step), (), LR, moments)
                self.found.optimizer_draws |= scope.drew
                moments = {name: t for name, t in (moments | changes).items() if t is not None}
            return weights

        before = Fingerprints().of(factory)
        if not _same(after_steps(change_threads=False), after_steps(change_threads=True)):
            raise InputError(
                "the task's optimizer keeps state that workers would share and a checkpoint would "
                "lose: keep it in self.state or param_groups, in tensors that are no views of each "
                f"other, and {OWN_GENERATOR}"
            )
        self.found.optimizer_has_state_outside = Fingerprints().of(factory) != before

    def run(self) -> Findings:
        task, found, fingerprints = self.task, self.found, Fingerprints()
        # Before any step, which may change the user's globals.
        initial = fingerprints.of(self.module)
        factory = None if isinstance(task.model, nn.Module) else task.model
        metrics = {name: scoring.unused_copy(metric) for name, metric in task.metrics.items()}
        functions = fingerprints.of(factory, task.loss, task.optimizer, task.schedule, metrics)
        data, sample = hashes_of(self.sets, fingerprints, self.reading)
        self.find_moving_buffers()
        replica = Replica(self.module, found.layout)
        scored, gradient = self.check_repeats(replica)
        if scored.labels != 0 and not scored.loss.isfinite():
            raise InputError(f"the first batch's loss is {scored.loss}: check the model and data")
        found.has_accuracy = scored.correct is not None
        self.check_default_loss(replica)
        self.check_loss_is_a_mean(replica)
        self.count_tokens(scored)
        self.measure_sizes(replica)
        self.check_optimizer(gradient)
        # Compiled, it gives other bits.
        model = fingerprints.of(initial, functions, found.layout.weights, *[True] * task.compile)
        # These only tell a sweep that its runs are out of date. They never stop a resume.
        rates = [task.schedule(0)] if task.schedule else []
        result = f"{scored.loss.item():.3e} {gradient.norm().item():.3e}"
        files = self.reading.hashes()
        own_code = [file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))]
        outside = sorted((fingerprints.versions | fingerprints.variables).items())
        rest = fingerprints.of(outside, files, own_code, sample, result, rates)
        found.hashes = {
            "model_hash": model,
            "data_hash": data,
            "task_hash": fingerprints.of(model, data),
            "model_code_hash": rest,
        }
        return found


def try_task(task: Task) -> Findings:
    """Call it in_child()."""
    return _Trial(task).run()
