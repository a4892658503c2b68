"""The CPU that the benchmarks run on."""

import os
import re
from pathlib import Path


def cpu_field(name: str) -> str:
    found = re.search(rf"^{name}\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else "unknown"


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def description() -> str:
    # A virtual machine's name often leaves the generation out.
    generation = f"family {cpu_field('cpu family')}, model {cpu_field('model')}"
    return f"{cpu_field('model name')} ({generation}), cores: {len(cores())}"
