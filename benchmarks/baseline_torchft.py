"""DiLoCo in PyTorch's torchft, on Gloo: a process per worker."""

import time
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch._C._distributed_c10d import TCPStore
from torchft import Manager, ProcessGroupGloo
from torchft.coordination import LighthouseServer
from torchft.local_sgd import DiLoCo

from baseline_forks import in_processes
from baseline_record import write_result
from baseline_training import Examples, flat_weights, load_model, score, set_up_maths
from workloads import Work

HOST, LIGHTHOUSE_PORT = "127.0.0.1", 29510


def train(work: Work, model: nn.Module, examples: Examples, rank: int) -> float:
    store = TCPStore(HOST, 0, is_master=True, wait_for_workers=False)
    manager = Manager(
        ProcessGroupGloo(),
        model.load_state_dict,
        model.state_dict,
        min_replica_size=work.workers,
        use_async_quorum=False,
        rank=0,
        world_size=1,
        store_addr=HOST,
        store_port=store.port,
        lighthouse_addr=f"http://{HOST}:{LIGHTHOUSE_PORT}",
        replica_id=str(rank),
        hostname=HOST,
        init_sync=False,
    )
    inner = torch.optim.Adam(model.parameters(), fused=True)
    outer = torch.optim.SGD(model.parameters(), 0.7, momentum=0.9, nesterov=True, fused=True)
    batches = examples.batches(work.batch_size, seed=rank)
    ends = []
    with DiLoCo(manager, [model], inner, outer, work.window, pin_memory=False):
        for _ in range(work.rounds):
            for _ in range(work.window):
                x, y = next(batches)
                inner.zero_grad()
                torch.autograd.backward(score(rank, model(x), y)[0])
                inner.step()
            ends.append(time.monotonic())
    manager.shutdown()
    # The first round forms the group, and so is not timed.
    return ends[-1] - ends[0]


def run(work: Work, out: Path, data: Path) -> None:
    set_up_maths(threads=1)
    examples = Examples(data)
    model = load_model(work, examples)

    def play(rank: int) -> tuple[float, Any]:
        lighthouse = rank == 0 and LighthouseServer(
            f"{HOST}:{LIGHTHOUSE_PORT}", work.workers, quorum_tick_ms=10
        )
        seconds = train(work, model, examples, rank)
        if lighthouse:
            lighthouse.shutdown()
        return seconds, flat_weights(model).numpy()

    seconds, final = in_processes(work.workers, play)[0]
    write_result(out, work.samples_after_first_round, seconds, final)
