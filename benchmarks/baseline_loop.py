"""AGN in one PyTorch loop that plays the workers in turn, with every core on each operator."""

from contextlib import nullcontext
from pathlib import Path

import machine
from baseline_agn import Centre, play_in_turn
from baseline_record import write_records
from baseline_training import Examples, Trainer, flat_weights, load_model, set_up_maths
from workloads import Work


def run(work: Work, out: Path, data: Path) -> None:
    set_up_maths(threads=len(machine.cores()))
    examples = Examples(data)
    model = load_model(work, examples)
    centre = Centre(flat_weights(model), work.window, nullcontext())
    record = play_in_turn(work, range(work.workers), Trainer(work, model, examples, 0), centre)
    write_records(out, [record], work.batch_size, centre.weights.numpy())
