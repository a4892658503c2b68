"""Parasol beside a PyTorch loop on one GPU: the thesis' net under AGN, with Adam."""

import itertools
import re
import statistics
import time

import torch

from .rig import CheckError, Rig, write_images

WIDTHS = (784, 1000, 2000, 1000, 10)
WORKERS, WINDOW, BATCH, ROUNDS = 8, 20, 128, 60
EXAMPLES = 60_000
TARGET = 2
# Parasol's time includes the first launch of each kernel, and the loop's does not.
LONGER = 4


def loop_samples_per_second(device: torch.device, rounds: int = ROUNDS) -> float:
    """Plays the workers in turn. The data lie on the GPU, and nothing is read before the end."""
    x = torch.rand(EXAMPLES, WIDTHS[0], device=device)
    y = torch.randint(WIDTHS[-1], (EXAMPLES,), device=device)
    workers = []
    for _ in range(WORKERS):
        pairs = [(torch.nn.Linear(*sizes), torch.nn.ReLU()) for sizes in itertools.pairwise(WIDTHS)]
        model = torch.nn.Sequential(*itertools.chain(*pairs))[:-1].to(device)
        flat = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
        torch.nn.utils.vector_to_parameters(flat, model.parameters())
        workers.append(
            (model, flat, flat.clone(), torch.optim.Adam(model.parameters(), fused=True))
        )
    centre = workers[0][1].clone()

    def seconds(count: int) -> float:
        logged = []
        started = time.perf_counter()
        for model, flat, pulled, optimizer in workers * count:
            for rows in torch.randint(EXAMPLES, (WINDOW, BATCH), device=device):
                logits, labels = model(x[rows]), y[rows]
                loss = torch.nn.functional.cross_entropy(logits, labels)
                torch.autograd.backward(loss)
                optimizer.step()
                optimizer.zero_grad()
                logged += [loss.detach(), (logits.argmax(1) == labels).float().mean()]
            delta = flat.sub_(pulled).div_(WINDOW)
            logged += [delta.norm(), torch.dist(centre, pulled)]
            pulled.copy_(flat.copy_(centre.add_(delta)))
        torch.stack(logged).cpu()
        return time.perf_counter() - started

    seconds(1)
    return rounds * WORKERS * WINDOW * BATCH / seconds(rounds)


def against_pytorch(rig: Rig) -> str:
    gpu = rig.gpu()
    data = write_images(rig.folder / "large", EXAMPLES, 28, WIDTHS[-1])
    flags = (
        f"run --rule agn --workers {WORKERS} --window {WINDOW} --batch-size {BATCH} --clock real "
        f"--model mlp:{','.join(map(str, WIDTHS[1:-1]))} --max-commits {LONGER * ROUNDS * WORKERS} "
        f"--eval-every 0 --devices {gpu} --quiet --data"
    )

    def ours() -> float:
        summary = rig.parasol(flags, data, "--out", rig.new_path())
        return float(re.findall(r"(\d+) samples/s", summary)[0])

    pairs = [(ours(), loop_samples_per_second(torch.device(gpu))) for _ in range(3)]
    ratio = statistics.median(parasol / loop for parasol, loop in pairs)
    parasol, loop = (statistics.median(readings) for readings in zip(*pairs, strict=True))
    finding = f"{parasol:.0f} samples/s, {ratio:.2f} times the loop's {loop:.0f}"
    if ratio < TARGET:
        raise CheckError(f"{finding}; the target is {TARGET}")
    return finding
