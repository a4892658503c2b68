"""FedAvg in Flower's simulation, with a Ray actor per core."""

import functools
import time
from pathlib import Path

import torch
from flwr.app import ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from flwr.simulation import run_simulation
from torch import Tensor, nn

import machine
from baseline_record import write_result
from baseline_training import Examples, flat_weights, load_model, set_up_maths
from workloads import CLIENT_LR, Work


@functools.cache
def loaded(work: Work, data: Path) -> tuple[nn.Module, list[tuple[Tensor, Tensor]]]:
    """Once in each process."""
    set_up_maths(threads=1)
    examples = Examples(data)
    return load_model(work, examples), examples.of_clients(work)


def train(work: Work, data: Path, message: Message, context: Context) -> Message:
    model, clients = loaded(work, data)
    x, y = clients[int(context.node_config["partition-id"])]
    model.load_state_dict(message.content["arrays"].to_torch_state_dict())
    optimizer = torch.optim.SGD(model.parameters(), CLIENT_LR)
    for batch in zip(torch.split(x, work.batch_size), torch.split(y, work.batch_size), strict=True):
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(model(batch[0]), batch[1]))
        optimizer.step()
    reply = {
        "arrays": ArrayRecord(model.state_dict()),
        "metrics": MetricRecord({"num-examples": len(y)}),
    }
    return Message(RecordDict(reply), reply_to=message)


def run(work: Work, out: Path, data: Path) -> None:
    model, _ = loaded(work, data)
    server, client = ServerApp(), ClientApp()
    client.train()(lambda message, context: train(work, data, message, context))

    def serve(grid: Grid, _context: Context) -> None:
        strategy = FedAvg(
            work.workers / work.clients, 0, work.workers, min_available_nodes=work.clients
        )
        ends = []
        result = strategy.start(
            grid,
            ArrayRecord(model.state_dict()),
            work.rounds,
            evaluate_fn=lambda *_: ends.append(time.monotonic()),
        )
        model.load_state_dict(result.arrays.to_torch_state_dict())
        # The first round starts the actors, and so is not timed.
        samples = work.samples_after_first_round
        write_result(out, samples, ends[-1] - ends[1], flat_weights(model).numpy())

    server.main()(serve)
    ray = {"num_cpus": len(machine.cores()), "include_dashboard": False}
    config = {"client_resources": {"num_cpus": 1, "num_gpus": 0}, "init_args": ray}
    run_simulation(server, client, work.clients, backend_config=config)
