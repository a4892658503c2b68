"""The speed of an exchange with a node, and the memory of a head."""

import subprocess
from functools import partial
from pathlib import Path

import wire
from harness import Bench
from readings import print_row, ratio, spread


def exchange(bench: Bench) -> None:
    """Milliseconds for 19 MB to another process and 19 MB back, on loopback."""
    size = 19_000_000
    certs = bench.folder / "certs"
    subprocess.run([bench.parasol, "certs", certs], check=True, capture_output=True)

    def parasol(*more: str | Path) -> float:
        flags = f"{wire.model_of(size)} --workers 1 --local-nodes 1 --steps {wire.EXCHANGES}"
        return 1000 * wire.exchange_seconds(bench.run(flags, *more).path)

    plain, ours, secured = bench.in_turn(
        lambda: 1000 * wire.plain_exchange_seconds(size),
        parasol,
        partial(parasol, "--certs", certs),
    )
    print_row("", "plain TCP", "Parasol", "ratio")
    for label, readings in (("without TLS", ours), ("with TLS", secured)):
        print_row(label, spread(plain, 1), spread(readings, 1), ratio(readings, plain))


def server_memory(bench: Bench) -> None:
    """The head's peak, in sizes of a 400 MB model, with 4 workers on 2 nodes. Needs 16 GB."""
    size = 400_000_000
    print_row("", "resident", "anonymous")
    for more in ("--rule downpour", "--rule adag", "--rule sync", "--rule adag --keep-checkpoint"):
        flags = f"{wire.model_of(size)} --workers 4 --steps 6 {more}"
        peaks = wire.peak_bytes_of_head(bench.parasol, flags, bench.folder / "large.h5", nodes=2)
        print_row(more, *(f"{peak / size:.1f}" for peak in peaks))
