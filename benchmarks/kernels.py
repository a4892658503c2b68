"""Starts the kernels' own benchmark program."""

import subprocess
import sys

from harness import Bench


def kernels(bench: Bench) -> None:
    """Google Benchmark's cases for the kernels, beside the bandwidth of memory."""
    program = bench.parasol.with_name("parasol_kernel_bench")
    if not program.exists():
        raise SystemExit(f"there is no {program}: scripts/bench builds it")
    sys.stdout.flush()
    # Without a unit, so that versions before 1.8 take it too.
    words = [str(program), *(["--benchmark_min_time=0.01"] if bench.quick else [])]
    if (code := subprocess.run(words).returncode) != 0:
        raise SystemExit(f"{program.name} ended with code {code}")
