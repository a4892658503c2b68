"""Runs one baseline, and writes its record: BASELINE WORK_AS_JSON OUT.h5 [DATA.npz]."""

import importlib
import json
import sys
from pathlib import Path

from workloads import Work


def main() -> None:
    baseline, work, out, *data = sys.argv[1:]
    # Only the one that runs is imported, so that the event loop's memory holds no PyTorch.
    module = importlib.import_module(f"baseline_{baseline}")
    module.run(Work(**json.loads(work)), Path(out), *map(Path, data))


if __name__ == "__main__":
    main()
