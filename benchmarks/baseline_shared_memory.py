"""AGN with a PyTorch process per core, which plays its share of the workers in turn.

The centre is in shared memory, under a lock.
"""

from pathlib import Path

import machine
from baseline_agn import Centre, play_in_turn
from baseline_forks import FORK, in_processes
from baseline_record import Record, write_records
from baseline_training import Examples, Trainer, flat_weights, load_model, set_up_maths
from workloads import Work


def run(work: Work, out: Path, data: Path) -> None:
    set_up_maths(threads=1)
    examples = Examples(data)
    model = load_model(work, examples)
    centre = Centre(flat_weights(model), work.window, FORK.Lock())
    centre.share_memory()
    processes = min(len(machine.cores()), work.workers)
    ready = FORK.Barrier(processes)

    def play(rank: int) -> Record:
        trainer = Trainer(work, model, examples, rank)
        ready.wait()
        return play_in_turn(work, range(rank, work.workers, processes), trainer, centre)

    write_records(out, in_processes(processes, play), work.batch_size, centre.weights.numpy())
