"""AGN with a `torch.distributed.rpc` parameter server, in two processes on loopback.

As under Parasol's `head-trains`, the server's process plays half of the workers, which reach the
centre directly. The other process trains its next worker while a commit is under way.
"""

import tempfile
import threading
import time
from pathlib import Path

import torch
from torch import Tensor
from torch.distributed import rpc

from baseline_agn import Centre, play_in_turn
from baseline_forks import FORK, in_processes
from baseline_record import CommitRow, Record, write_records
from baseline_training import Examples, Replica, Trainer, flat_weights, load_model, set_up_maths
from workloads import Work

NAMES = ("server", "node")
# A remote call can reach its object only through a module.
served: dict[str, Centre] = {}


def commit_and_pull(worker: int, change: Tensor) -> tuple[CommitRow, Tensor]:
    # This is a thread of the RPC agent.
    torch.set_flush_denormal(True)
    centre = served["centre"]
    return centre.commit(worker, change), centre.pulled_by(worker)


def play_remotely(work: Work, workers: range, trainer: Trainer, initial: Tensor) -> Record:
    replicas = [Replica(worker, initial, trainer.model) for worker in workers]
    replies: dict[int, torch.futures.Future[tuple[CommitRow, Tensor]]] = {}
    record = Record(started=time.monotonic())
    for replica in replicas * work.rounds:
        pulled = initial
        if replica.worker in replies:
            row, pulled = replies[replica.worker].wait()
            record.commits.append(row)
            replica.weights.copy_(pulled)
        record.steps += trainer.train(replica, work.window)
        arguments = (replica.worker, replica.weights.sub_(pulled))
        replies[replica.worker] = rpc.rpc_async("server", commit_and_pull, arguments)
    record.commits += [reply.wait()[0] for reply in replies.values()]
    return record


def run(work: Work, out: Path, data: Path) -> None:
    set_up_maths(threads=1)
    examples = Examples(data)
    model = load_model(work, examples)
    centre = served["centre"] = Centre(flat_weights(model), work.window, threading.Lock())
    centre.share_memory()
    ready = FORK.Barrier(len(NAMES))

    def play(rank: int) -> Record:
        # TCP, as between machines. Left to itself, TensorPipe would copy between the processes.
        options = rpc.TensorPipeRpcBackendOptions(
            init_method=f"file://{folder}/store",
            num_worker_threads=2,
            _transports=["uv"],
            _channels=["basic"],
        )
        rpc.init_rpc(  # type: ignore[no-untyped-call]
            NAMES[rank], rank=rank, world_size=len(NAMES), rpc_backend_options=options
        )
        trainer = Trainer(work, model, examples, rank)
        workers = range(rank, work.workers, len(NAMES))
        ready.wait()
        if rank == 0:
            record = play_in_turn(work, workers, trainer, centre)
        else:
            record = play_remotely(work, workers, trainer, centre.initial)
        rpc.shutdown()
        return record

    with tempfile.TemporaryDirectory() as folder:
        records = in_processes(len(NAMES), play)
    write_records(out, records, work.batch_size, centre.weights.numpy())
