"""Synchronous training with DistributedDataParallel on Gloo: a process per worker, on loopback."""

import math
import tempfile
import time
from pathlib import Path

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

from baseline_agn import squared_length
from baseline_forks import in_processes
from baseline_record import CommitRow, Record, StepRow, write_records
from baseline_training import (
    WARM_UP_STEPS,
    Adam,
    Examples,
    flat_weights,
    load_model,
    score,
    set_up_maths,
)
from workloads import Work


def train(work: Work, model: torch.nn.Module, examples: Examples, rank: int) -> Record:
    parallel = DistributedDataParallel(model, gradient_as_bucket_view=True, broadcast_buffers=False)
    parameters = list(model.parameters())
    batches = examples.batches(work.batch_size, seed=rank)

    def backward() -> StepRow:
        for parameter in parameters:
            parameter.grad = None
        x, y = next(batches)
        loss, row = score(rank, parallel(x), y)
        torch.autograd.backward(loss)
        return row

    # These also let DDP arrange its buckets.
    for _ in range(WARM_UP_STEPS):
        backward()
    distributed.barrier()

    record = Record(started=time.monotonic())
    optimizer = Adam([parameter.detach() for parameter in parameters])
    for version in range(work.rounds):
        record.steps.append(backward())
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        # Of the mean gradient, since a process' own is gone by now. It costs the same.
        norm = math.sqrt(sum(squared_length(gradient.view(-1)) for gradient in gradients))
        optimizer.step(gradients)
        record.commits.append(CommitRow(version, rank, 0, 0, norm, time.monotonic()))
    return record


def run(work: Work, out: Path, data: Path) -> None:
    set_up_maths(threads=1)
    examples = Examples(data)
    model = load_model(work, examples)
    final = flat_weights(model).share_memory_()  # type: ignore[no-untyped-call]

    def play(rank: int) -> Record:
        distributed.init_process_group(
            "gloo", f"file://{folder}/store", rank=rank, world_size=work.workers
        )
        record = train(work, model, examples, rank)
        distributed.barrier()
        distributed.destroy_process_group()
        if rank == 0:
            final.copy_(flat_weights(model))
        return record

    with tempfile.TemporaryDirectory() as folder:
        records = in_processes(work.workers, play)
    write_records(out, records, work.batch_size, final.numpy())
