"""A parasol.Task on a GPU: against the CPU, and repeated, resumed, replayed and swept."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from .rig import CheckError, Rig, side_by_side


class Net(nn.Module):
    def __init__(self, dropout: float = 0) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Conv1d(4, 8, 3), nn.BatchNorm1d(8), nn.Tanh())
        self.attention = nn.TransformerEncoderLayer(8, 2, 16, dropout, batch_first=True)
        self.rare = nn.Linear(8, 8)
        self.out = nn.Linear(8, 3)

    def forward(self, x: Tensor) -> Tensor:
        hidden = checkpoint(self.attention, self.body(x).mT, use_reentrant=False).mean(1)
        logits: Tensor = self.out(self.rare(hidden) if x.sum() > 0 else hidden)
        return logits


def with_dropout() -> Net:
    return Net(0.2)


def sgd(model: nn.Module, lr: float) -> torch.optim.Optimizer:
    return torch.optim.SGD(model.parameters(), lr, momentum=0.5, weight_decay=0.1)


def adamw(model: nn.Module, lr: float) -> torch.optim.Optimizer:
    return torch.optim.AdamW(model.parameters(), lr)


def tasks(rig: Rig) -> str:
    gpu = rig.gpu()
    rig.use_python()
    import parasol

    x = torch.randn(240, 4, 10, generator=torch.Generator().manual_seed(0))
    data = torch.utils.data.TensorDataset(x, torch.arange(240) % 3)
    plain = parasol.Task(Net, data, test=data, optimizer=sgd)
    noisy = parasol.Task(with_dropout, data, test=data, optimizer=adamw)
    usual: dict[str, Any] = {"batch_size": 10, "lr": 0.01, "max_commits": 24, "quiet": True}

    def train(**settings: Any) -> parasol.Run:
        return parasol.run(
            out=rig.new_path(), wait=True, task=noisy, devices=gpu, **usual | settings
        )

    def gap(a: parasol.Run, b: parasol.Run) -> float:
        return float(abs(a.column("weights/final") - b.column("weights/final")).max())

    def against_cpu() -> float:
        rules = ["agn", "sync", "allreduce", "fedavg", "dsgd", "streaming-diloco"]
        out = rig.folder / "sweep"
        runs = list(parasol.sweep(task=plain, devices=["cpu", gpu], rule=rules, out=out, **usual))
        return max(gap(*(run for run in runs if run.settings["rule"] == rule)) for rule in rules)

    def resumed() -> float:
        half = train(max_commits=11, threads=4, keep_checkpoint=True)
        return gap(parasol.resume(half, task=noisy, max_commits=24, quiet=True), train(threads=1))

    def replayed(**settings: Any) -> float:
        run = train(clock="real", **settings)
        return gap(run, parasol.replay(run, task=noisy, out=rig.new_path(), quiet=True))

    cases: dict[str, tuple[Callable[[], float], float]] = {
        "a sweep against the CPU": (against_cpu, 1e-4),
        "a resume on other threads": (resumed, 0),
        "a replay in bfloat16": (lambda: replayed(precision="bf16"), 0),
        "a replay of two nodes": (lambda: replayed(local_nodes=2), 0),
    }

    def fault(name: str) -> str:
        measure, tolerance = cases[name]
        try:
            found = measure()
        except Exception as error:
            return f"{name}: {error}"
        return "" if found <= tolerance else f"{name}: a weight is {found:.3g} away"

    if faults := list(filter(None, side_by_side(fault, cases))):
        raise CheckError("\n".join(faults))
    return "six rules follow the CPU, and runs with dropout resume and replay exactly"
