"""A task's columns of evals/, and their values for one set of weights."""

import copy
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _NormBase

from parasol.host import scoring
from parasol.host.batches import Batches, Examples
from parasol.host.randomness import PrivateRandom
from parasol.host.replica import Replica
from parasol.host.trial import Findings
from parasol.task import Task

#: The flat weights and buffers of one model. An ensemble has several.
Member = tuple[Tensor, Tensor | None]
SETS = {"test": "the test set", "val": "the validation set", "train": "the training set"}
#: Training examples that running statistics are recomputed on.
STATISTICS_SAMPLE = 2048
ROOMY_BYTES = 64e6


@dataclass(frozen=True)
class Column:
    name: str
    description: str
    higher_is_better: bool = False
    is_users: bool = False


@dataclass
class _Totals:
    labels: float = 0
    loss: float = 0
    correct: float = 0
    #: If asked for: each batch's rows, with their counted and their predicted labels.
    by_example: list[Tensor] = field(default_factory=list)

    def means(self) -> dict[str, float]:
        count = self.labels or math.nan
        perplexity = torch.tensor(self.loss / count, dtype=torch.double).exp().item()
        return {
            "loss": self.loss / count,
            "accuracy": self.correct / count,
            "perplexity": perplexity,
        }


class Evaluation:
    def __init__(
        self, task: Task, found: Findings, sets: dict[str, Examples], *, with_norm: bool
    ) -> None:
        """`sets` are those to evaluate. `with_norm` adds the gradient's norm on `train`."""
        self._task, self._found, self._with_norm = task, found, with_norm
        self.sets = sets
        self.batch_size = int(min(max(ROOMY_BYTES / max(found.bytes_per_example, 1), 4), 256))
        # A collate may reorder or pack a batch's examples.
        self.scores_by_example = found.has_accuracy and task.collate is None
        kinds = {"loss": Column("loss", "Mean loss on {}")}
        if found.has_accuracy:
            kinds["accuracy"] = Column("accuracy", "Share of the labels predicted on {}", True)
        if task.loss is None and found.tokens_per_example:
            kinds["perplexity"] = Column("perplexity", "Perplexity on {}")
        usual = next(iter(task.metrics), list(kinds)[-1])
        for name, metric in task.metrics.items():
            kinds[name] = Column(name, "The task's own metric on {}", metric.higher_is_better, True)
        self.columns = [
            Column(
                f"{name}_{k.name}", k.description.format(SETS[name]), k.higher_is_better, k.is_users
            )
            for name in sets
            for k in (kinds.values() if self._is_whole(name) else [kinds["loss"]])
        ]
        if with_norm:
            self.columns.append(Column("grad_norm", "Euclidean norm of that loss's gradient"))
        self.target = [column.name for column in self.columns].index(f"{next(iter(sets))}_{usual}")

    def _is_whole(self, name: str) -> bool:
        """The training set gets every metric only if there is no other."""
        return name != "train" or len(self.sets) == 1

    @property
    def passes(self) -> float:
        """In forward passes of one example."""
        sizes = {name: len(examples) for name, examples in self.sets.items()}
        own = sum(size * len(self._task.metrics) for n, size in sizes.items() if self._is_whole(n))
        return sum(sizes.values()) + own + (3 * sizes["train"] if self._with_norm else 0)

    def values(
        self, replica: Replica, members: list[Member], groups: dict[str, Tensor]
    ) -> tuple[list[float], dict[str, Tensor]]:
        """The columns, and the sums of the groups, as in the engine's evaluate_groups()."""
        values: dict[str, float] = {}
        sums: dict[str, Tensor] = {}
        for name, examples in self.sets.items():
            batches = Batches(examples, self.batch_size, replica.device)
            with PrivateRandom(0), torch.no_grad():
                by_example = name in groups and self.scores_by_example
                totals = self._totals(replica, members, batches, by_example=by_example)
                own = totals.means()
                for key, metric in self._task.metrics.items() if self._is_whole(name) else ():
                    own[key] = sum(
                        scoring.measure(
                            key,
                            metric,
                            replica.prepare(*m, training=False),
                            batches,
                            replica.device,
                        )
                        for m in members
                    ) / len(members)
            if by_example:
                empty = torch.zeros(int(groups[name].max()) + 1, 2, dtype=torch.double)
                sums[name] = empty.index_add(0, groups[name], torch.cat(totals.by_example))
            elif name in groups:
                sums[name] = self._sums_in_own_batches(replica, members, examples, groups[name])
            values |= {f"{name}_{key}": value for key, value in own.items()}
            if name == "train" and self._with_norm:
                values["grad_norm"] = self._gradient_norm(replica, members[0], batches)
        return [values[column.name] for column in self.columns], sums

    def _scores(self, replica: Replica, members: list[Member], batch: Any) -> list[scoring.Scored]:  # noqa: ANN401
        """An ensemble averages its probabilities under the default loss, and else its losses."""
        if len(members) == 1 or not self._found.has_accuracy:
            return [
                scoring.score(self._task, replica.prepare(*member, training=False), batch)
                for member in members
            ]
        inputs, labels = batch
        outputs = [scoring.logits_of(replica.prepare(*m, training=False)(inputs)) for m in members]
        each = [scoring.with_classes_second(output, labels).log_softmax(1) for output in outputs]
        return [scoring.cross_entropy(torch.stack(each).logsumexp(0), labels)]

    def _totals(
        self, replica: Replica, members: list[Member], batches: Batches, *, by_example: bool = False
    ) -> _Totals:
        totals = _Totals()
        for rows, batch in zip(batches.sizes, batches, strict=True):
            for scored in self._scores(replica, members, batch):
                count = rows if scored.labels is None else scored.labels
                if count > 0:
                    totals.loss += count * scored.loss.item()
                    totals.correct += 0 if scored.correct is None else scored.correct.item()
                    totals.labels += count
                if by_example and scored.marks is not None:
                    counts = [marks.reshape(rows, -1).sum(1) for marks in scored.marks]
                    totals.by_example.append(torch.stack(counts, 1).cpu().double())
        return totals

    def _sums_in_own_batches(
        self, replica: Replica, members: list[Member], examples: Examples, groups: Tensor
    ) -> Tensor:
        ends = groups.bincount().cumsum(0).tolist()
        sums = np.zeros((len(ends), 2))
        for group, places in enumerate(np.split(groups.argsort(stable=True).numpy(), ends[:-1])):
            if len(places) == 0:
                continue
            # A loss may fail on a batch of one. That example twice has the same mean.
            own = examples.only(places.repeat(2) if len(places) == 1 else places)
            with PrivateRandom(0), torch.no_grad():
                totals = self._totals(
                    replica, members, Batches(own, self.batch_size, replica.device)
                )
            sums[group] = totals.labels, totals.correct if self._found.has_accuracy else totals.loss
        return torch.from_numpy(sums)

    def _gradient_norm(self, replica: Replica, member: Member, batches: Batches) -> float:
        labels = 0.0
        with PrivateRandom(0), torch.enable_grad():
            for rows, batch in zip(batches.sizes, batches, strict=True):
                scored = scoring.score(self._task, replica.prepare(*member, training=False), batch)
                count = rows if scored.labels is None else scored.labels
                if count > 0 and scored.loss.requires_grad:
                    (scored.loss * count).backward()  # type: ignore[no-untyped-call]
                labels += count
        gradient = torch.empty_like(member[0])
        replica.take_gradient(gradient)
        return float(gradient.double().norm() / labels)

    def recomputed(self, replica: Replica, member: Member, train: Examples) -> Tensor | None:
        """The buffers, with the statistics that these weights give the norms on the training set.

        The rest of the model is in eval mode, since dropout would inflate the variances.
        """
        module = replica.prepare(*member, training=False)
        moving = {name.rpartition(".")[0] for name in self._found.layout.buffers}
        norms = [
            m for name, m in module.named_modules() if name in moving and isinstance(m, _NormBase)
        ]
        before = [(norm.momentum, copy.deepcopy(norm.num_batches_tracked)) for norm in norms]
        seen = dict.fromkeys(norms, 0)

        def average_evenly(norm: Any, _inputs: object) -> None:  # noqa: ANN401
            seen[norm] += 1
            norm.momentum = 1 / seen[norm]

        hooks = [norm.train().register_forward_pre_hook(average_evenly) for norm in norms]
        try:
            size = min(8 * self.batch_size, 256)
            with PrivateRandom(0), torch.no_grad():
                for batch in Batches(train.sample(STATISTICS_SAMPLE), size, replica.device):
                    scoring.score(self._task, module, batch)
        finally:
            for norm, hook, (momentum, count) in zip(norms, hooks, before, strict=True):
                hook.remove()
                norm.eval().momentum = momentum
                norm.num_batches_tracked = count
        return replica.buffers()
