"""A task as the objective of one run. The engine calls it from many threads at once."""

import math
import threading
import time
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from parasol.errors import InputError
from parasol.host import scoring
from parasol.host.batches import Examples, moved_to
from parasol.host.compiling.fused_optimizer import BuiltIn
from parasol.host.compiling.step import Compiled, Compiler, LoadedStep
from parasol.host.evaluation import STATISTICS_SAMPLE, Column, Evaluation, Member
from parasol.host.optimizers import Optimizers
from parasol.host.randomness import PrivateRandom
from parasol.host.replica import Replica, flat_buffers, flat_weights
from parasol.host.trial import Findings
from parasol.layout import build_module
from parasol.pickling import copy_of
from parasol.task import Task

#: The share of a step's time that may pass without computing, before a real clock is called off.
TOLERATED_WAITING = 0.15


@dataclass(frozen=True)
class Info:
    """As the engine's ObjectiveInfo."""

    parameters: int
    examples: int
    columns: list[Column]
    target_metric: int
    shapes: list[list[int]]
    names: list[str]
    embeddings: list[int]
    tokens_per_example: float
    evaluation_passes: float
    operations_per_pass: float
    needs_two_examples: str
    bytes_per_example: float
    evaluation_batch: int
    test_labels: int
    validation_labels: int


class BatchChoice(NamedTuple):
    """What decides a gradient, beside the model."""

    rows: list[int]
    data_seed: int
    model_seed: int
    flip_labels: int | None


@dataclass
class _Thread:
    """What one thread keeps for one device."""

    replica: Replica
    optimizers: Optimizers | None
    steps: int = 0
    seconds: float = 0
    busy_seconds: float = 0


def _held_out(sizes: list[int], share: float) -> np.ndarray[Any, Any]:
    """True for that share of each part. It is the same in every run."""
    chosen = [np.random.default_rng(0).permutation(n) < round(share * n) for n in sizes]
    if not any(part.any() for part in chosen) or any(part.all() for part in chosen):
        raise InputError(f"data.validation {share} leaves a set empty: give another share")
    return np.concatenate(chosen)


class Objective:
    def __init__(
        self,
        task: Task,
        found: Findings,
        settings: dict[str, Any],
        all_labels: Callable[[str], list[int]],
        compiler: Compiler,
    ) -> None:
        self._task, self._found, self._all_labels = task, found, all_labels
        self._seed, self._lr = settings["seed"], settings["lr"]
        self._bf16 = settings["precision"] == "bf16"
        self._recomputes = found.has_norms and settings.get("model.statistics") != "running"
        if "model.statistics" in settings and not found.has_norms:
            raise InputError("model.statistics has no effect without batch norm: remove it")
        self._threads: dict[tuple[int, torch.device], _Thread] = {}
        self._templates: dict[torch.device, nn.Module] = {}
        self._lock = threading.Lock()

        sets = Examples.sets_of(task)
        #: The sizes of the workers' or clients' own training sets, if they have such.
        self.parts = [len(part) for part in task.parts]
        #: The task's set that each of the run's was taken from.
        self._sources = {name: name for name in sets}
        if share := settings.get("data.validation"):
            self._hold_out(sets, share)
        self._train = sets["train"]
        names: list[str] = [name for name in ("test", "val") if name in sets]
        names += ["train"] if settings["eval-train"] or not names else []
        most = settings.get("data.eval-subset", math.inf)
        evaluated = {n: sets[n] if len(sets[n]) <= most else sets[n].sample(most) for n in names}
        self._evaluation = Evaluation(task, found, evaluated, with_norm=settings["eval-train"])
        self.info = self._info()

        self._compiled: Compiled | None = None
        self._loaded: LoadedStep | None = None
        self.warnings: list[str] = []
        #: What takes the place of the task's own optimizer.
        self.built_in_optimizer: BuiltIn | None = None
        if task.compile and settings.get("devices", "cpu") != "cpu":
            self.warnings.append("compile=True is for the CPU, so on a GPU the task runs eagerly")
        elif task.compile:
            rows = min(settings["batch-size"], len(self._train))
            self._compiled = compiler.compiled(
                self._seed, rows, bf16=self._bf16, quiet=settings["quiet"]
            )
            self.built_in_optimizer = compiler.optimizer(self._seed, self._lr)

    def _hold_out(self, sets: dict[str, Examples], share: float) -> None:
        if "val" in sets:
            raise InputError("the task has a validation set: remove data.validation")
        held = _held_out(self.parts or [len(sets["train"])], share)
        sets["val"] = sets["train"].only(np.flatnonzero(held))
        self._sources["val"] = "train"
        sets["train"] = sets["train"].only(np.flatnonzero(~held))
        self.parts = [size - round(share * size) for size in self.parts]

    def _info(self) -> Info:
        found, evaluation = self._found, self._evaluation
        shapes = list(found.layout.weights.values())
        labels = {
            name: round(len(examples) * max(found.tokens_per_example, 1))
            for name, examples in evaluation.sets.items()
        }
        statistics = min(len(self._train), STATISTICS_SAMPLE) if self._recomputes else 0
        return Info(
            parameters=sum(map(math.prod, shapes)),
            examples=len(self._train),
            columns=evaluation.columns,
            target_metric=evaluation.target,
            shapes=shapes,
            names=list(found.layout.weights),
            embeddings=found.embeddings,
            tokens_per_example=found.tokens_per_example,
            evaluation_passes=evaluation.passes + statistics,
            operations_per_pass=found.operations_per_example,
            needs_two_examples=found.needs_two_examples,
            bytes_per_example=found.bytes_per_example,
            evaluation_batch=evaluation.batch_size,
            test_labels=labels.get("test", 0),
            validation_labels=labels.get("val", 0),
        )

    @cached_property
    def _start(self) -> nn.Module:
        """Not before the run's own process needs it: a sweep plans many runs."""
        module = build_module(self._task, self._seed)
        own = {
            n: list(p.shape) for n, p in module.named_parameters() if p.requires_grad and p.numel()
        }
        if list(own.items()) != list(self._found.layout.weights.items()):
            raise InputError("the model's parameters differ from seed to seed: fix their shapes")
        return module

    def _thread(self, device: torch.device) -> _Thread:
        key = threading.get_ident(), device
        if key not in self._threads:
            with self._lock:
                if device not in self._templates:
                    self._templates[device] = copy_of(self._start).to(device)
                replica = Replica(self._templates[device], self._found.layout)
                factory = self._task.optimizer
                optimizers = Optimizers(factory, replica, self._lr) if factory else None
                self._threads[key] = _Thread(replica, optimizers)
        return self._threads[key]

    def load_compiled_step(self) -> object:
        """The engine calls it once, before any gradient. None for an eager task."""
        if self._compiled is None:
            return None
        with self._lock:
            self._loaded = LoadedStep(self._compiled, self._start, self._found.layout, self._train)
        return self._loaded.step

    def initial_weights(self) -> Tensor:
        return flat_weights(self._start, self._found.layout)

    def initial_buffers(self) -> Tensor | None:
        return flat_buffers(self._start, self._found.layout)

    def labels_of(self, name: str) -> list[int]:
        return self._of_examples(name, self._all_labels)

    def clients_of(self, name: str) -> list[int]:
        def owners(source: str) -> list[int]:
            sizes = [len(part) for part in self._task.parts_of(source)]
            return [client for client, size in enumerate(sizes) for _ in range(size)]

        return self._of_examples(name, owners)

    def _of_examples(self, name: str, of_source: Callable[[str], list[int]]) -> list[int]:
        """Picks the values of the run's set from those of the task's."""
        examples = self._train if name == "train" else self._evaluation.sets.get(name)
        if examples is None:
            return []
        values, rows = of_source(self._sources[name]), examples.rows
        return values if rows is None or not values else [values[row] for row in rows]

    def group_metric(self) -> tuple[str, bool, bool]:
        """As the engine's GroupMetric."""
        accuracy = self._found.has_accuracy
        return "accuracy" if accuracy else "loss", accuracy, self._evaluation.scores_by_example

    def describe(self) -> list[tuple[str, str]]:
        sets = {"train": self._train} | self._evaluation.sets | {"train": self._train}
        buffers = sum(map(math.prod, self._found.layout.buffers.values()))
        counts = {
            "trained": self.info.parameters,
            "frozen": self._found.frozen,
            "in buffers": buffers,
        }
        return [
            ("examples", ", ".join(f"{len(examples)} {name}" for name, examples in sets.items())),
            ("parameters", ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)),
        ]

    def attributes(self) -> list[tuple[str, str]]:
        return [("layout", self._found.layout.describe(self._start))]

    def prepare_for_gpu(self) -> None:
        # cuDNN's recurrent layers share one state of dropout between all threads.
        if any(isinstance(part, nn.RNNBase) for part in self._start.modules()):
            torch.backends.cudnn.enabled = False
        # Now, since it would otherwise seed the GPU's generator while threads use it.
        torch.cuda.init()  # type: ignore[no-untyped-call]

    def timing_warnings(self) -> list[str]:
        seconds = sum(thread.seconds for thread in self._threads.values())
        waiting = seconds - sum(thread.busy_seconds for thread in self._threads.values())
        if (
            waiting <= TOLERATED_WAITING * seconds
            or sum(t.steps > 1 for t in self._threads.values()) < 2
        ):
            return []
        return [
            f"steps spent {waiting / seconds:.0%} of their time waiting, for Python's global lock, "
            "a core or the data, which slows this clock: use fewer threads, or local-nodes"
        ]

    def gradient(
        self,
        weights: Tensor,
        buffers: Tensor | None,
        rows: list[int],
        data_seed: int,
        model_seed: int,
        out: Tensor,
        flip_labels: int | None = None,
    ) -> tuple[Tensor, float]:
        """Returns the loss and the accuracy in one tensor, and the labels that they count."""
        thread = self._thread(weights.device)
        began, busy = time.perf_counter(), self._core_seconds()
        choice = BatchChoice(rows, data_seed, model_seed, flip_labels)
        result = self.differentiate(weights, buffers, choice, out)
        # The first is the warm-up.
        if thread.steps > 0:
            thread.seconds += time.perf_counter() - began
            thread.busy_seconds += max(0, self._core_seconds() - busy)
        thread.steps += 1
        return result

    def _core_seconds(self) -> float:
        return time.thread_time()

    def differentiate(
        self, weights: Tensor, buffers: Tensor | None, choice: BatchChoice, out: Tensor
    ) -> tuple[Tensor, float]:
        """As gradient(), but not timed."""
        rows, data_seed, model_seed, flip_labels = choice
        batch = moved_to(self._train.load(rows, data_seed), weights.device)
        if flip_labels is not None:
            batch = scoring.with_flipped_labels(batch, flip_labels)
        loaded = self._loaded
        if loaded and (result := loaded.run(weights, buffers, batch, model_seed, out)):
            return result
        replica = self._thread(weights.device).replica
        return self._eager(replica, (weights, buffers), batch, len(rows), model_seed, out)

    def _eager(
        self, replica: Replica, state: Member, batch: object, rows: int, seed: int, out: Tensor
    ) -> tuple[Tensor, float]:
        weights, buffers = state
        device = weights.device
        module = replica.prepare(weights, buffers, training=True)
        # Autograd would otherwise take all workers' backward passes on one thread for each GPU.
        with (
            PrivateRandom(seed),
            torch.enable_grad(),
            torch.autograd.set_multithreading_enabled(False),
        ):
            with torch.autocast(device.type, torch.bfloat16, self._bf16, cache_enabled=False):
                scored = scoring.score(self._task, module, batch)
            loss, labels, correct = scored.loss, scored.labels, scored.correct
            labels = rows * self._found.labels_per_row if labels is None else labels
            if labels > 0 and loss.requires_grad:
                loss.backward()  # type: ignore[no-untyped-call]
        replica.take_gradient(out)
        moved = replica.buffers()
        if buffers is not None and moved is not None:
            buffers.copy_(moved)
        both = torch.full((2,), math.nan, dtype=torch.double, device=device)
        # Without labels, the mean would be 0 / 0.
        both[0] = loss.detach() if labels > 0 else 0
        if correct is not None and labels > 0:
            both[1] = correct.double() / labels
        return both, labels

    def step(
        self,
        weights: Tensor,
        gradient: Tensor,
        unused: Container[int],
        lr: float,
        steps: int,
        moments: dict[str, Tensor],
    ) -> dict[str, Tensor | None]:
        optimizers = self._thread(weights.device).optimizers
        assert optimizers is not None
        # An optimizer does not know its worker, but the workers' gradients differ.
        norm = gradient.norm().nan_to_num().item() if self._found.optimizer_draws else 0
        with PrivateRandom(hash((self._seed, steps, norm)) % 2**63):
            return optimizers.step(weights, gradient, unused, lr, moments)

    def calibrated(self, weights: Tensor, buffers: Tensor) -> Tensor | None:
        if not self._recomputes:
            return buffers
        replica = self._thread(weights.device).replica
        return self._evaluation.recomputed(
            replica, (weights, buffers.to(weights.device)), self._train
        )

    def evaluate(
        self, members: list[Member], groups: dict[str, Tensor]
    ) -> tuple[list[float], dict[str, Tensor]]:
        replica = self._thread(members[0][0].device).replica
        with torch.autograd.set_multithreading_enabled(False):
            return self._evaluation.values(replica, members, groups)
