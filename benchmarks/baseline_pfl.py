"""FedAvg in Apple's pfl: a process per core, which share a round's clients."""

import multiprocessing
import os
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import machine
from baseline_forks import in_processes
from baseline_record import write_result
from baseline_training import Examples, flat_weights, load_model, set_up_maths
from workloads import CLIENT_LR, Work


class Scored(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.model(x), y)

    def metrics(self, _x: Tensor, _y: Tensor) -> dict[str, Any]:
        return {}


def train(work: Work, model: nn.Module, clients: list[tuple[Tensor, Tensor]]) -> float:
    # Only now, since pfl joins the other processes as it is imported.
    from pfl.aggregate.simulate import SimulatedBackend
    from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
    from pfl.data import FederatedDataset, get_user_sampler
    from pfl.hyperparam import NNEvalHyperParams, NNTrainHyperParams
    from pfl.model.pytorch import PyTorchModel

    sampler = get_user_sampler("minimize_reuse", range(len(clients)))
    data = FederatedDataset.from_slices(clients, sampler)
    wrapped = PyTorchModel(Scored(model), torch.optim.SGD, torch.optim.SGD(model.parameters(), 1))
    local = NNTrainHyperParams(
        local_num_epochs=1, local_learning_rate=CLIENT_LR, local_batch_size=work.batch_size
    )
    algorithm, backend = FederatedAveraging(), SimulatedBackend(data, data)

    def until(rounds: int) -> float:
        algorithm.run(
            NNAlgorithmParams(rounds, 2**31, work.workers, None),
            backend,
            wrapped,
            local,
            NNEvalHyperParams(local_batch_size=None),
            send_metrics_to_platform=False,
        )
        return time.monotonic()

    # The first round evaluates each client, and so is not timed.
    began = until(1)
    return until(work.rounds) - began


def run(work: Work, out: Path, data: Path) -> None:
    set_up_maths(threads=1)
    examples = Examples(data)
    model, clients = load_model(work, examples), examples.of_clients(work)
    processes = len(machine.cores())

    def play(rank: int) -> tuple[float, Any]:
        # pfl takes a process of another name for a data loader's.
        multiprocessing.current_process().name = "MainProcess"
        os.environ.update(
            TORCHELASTIC_RUN_ID="bench",
            MASTER_ADDR="127.0.0.1",
            MASTER_PORT="29500",
            RANK=str(rank),
            WORLD_SIZE=str(processes),
            PFL_PYTORCH_DEVICE="cpu",
        )
        return train(work, model, clients), flat_weights(model).numpy()

    seconds, final = in_processes(processes, play)[0]
    write_result(out, work.samples_after_first_round, seconds, final)
