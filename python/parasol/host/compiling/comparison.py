"""Holds a compiled step against the eager one, before any run uses it."""

from collections.abc import Callable

import torch
from torch import Tensor

from parasol.host import scoring
from parasol.host.compiling.refusal import cannot_compile
from parasol.host.randomness import PrivateRandom
from parasol.host.replica import Replica
from parasol.task import Task

#: Relative, by whether it is in bfloat16. Rounding can put a ReLU or a maximum on another side.
TOLERANCES = {False: 0.05, True: 0.5}
#: A gradient that is zero but for rounding counts as this share of the whole one.
LEAST_SHARE = 0.01
#: Of a buffer, the share below which a change may be rounding.
ROUNDING = 1e-4
#: Weights that begin at zero would hide a fault in the layers before them.
NOISE = 1e-3

Step = Callable[[Tensor, Tensor | None, object, int, Tensor], tuple[Tensor, float] | None]


def compare_with_eager(
    step: Step, task: Task, replica: Replica, batch: object, *, bf16: bool
) -> None:
    """`batch` should be another than the captured one."""
    weights = torch.cat([parameter.detach().reshape(-1) for parameter in replica.parameters])
    weights, buffers = weights + NOISE * torch.rand_like(weights), replica.buffers()
    before = replica.buffers()
    gradient, wanted = torch.empty_like(weights), torch.empty_like(weights)
    result = step(weights, buffers, batch, 1, gradient)
    with PrivateRandom(1):
        with torch.autocast("cpu", torch.bfloat16, bf16, cache_enabled=False):
            scored = scoring.score(task, replica.prepare(weights, None, training=True), batch)
        if scored.labels == 0:
            return
        scored.loss.backward()  # type: ignore[no-untyped-call]
    replica.take_gradient(wanted)
    if result is None:
        raise cannot_compile("the compiled graph fails")

    def check(name: str, own: Tensor, eager: Tensor, least: float = 0) -> None:
        allowed = TOLERANCES[bf16] * max(float(eager.norm()), least)
        if eager.isfinite().all() and not (own - eager).norm() <= allowed:
            raise cannot_compile(f"the graph disagrees with the model on {name}")

    check("the loss", result[0][0], scored.loss.detach())
    for own, eager in zip(replica.views(gradient), replica.views(wanted), strict=True):
        check("a gradient", own, eager, LEAST_SHARE * float(wanted.norm()))
    if before is None or buffers is None or (moved := replica.buffers()) is None:
        return
    # By their changes, since a running mean moves little in one step.
    for own, eager, start in zip(*map(replica.buffer_parts, (buffers, moved, before)), strict=True):
        check("a buffer", own - start, eager - start, ROUNDING * (1 + float(start.norm())))
