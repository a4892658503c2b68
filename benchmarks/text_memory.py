"""Compares the anonymous memory of runs on a small and a large text, and for 1 and 40 epochs."""

import argparse
import re
import subprocess
import tempfile
import time
from pathlib import Path

MODEL = "--model lstm:64,1,16 --workers 4 --batch-size 16 --threads 1 --quiet --force"


def write_text(path: Path, size: int) -> Path:
    sample = Path(__file__).read_bytes()
    block = (sample * (1 + 10**6 // len(sample)))[: 10**6]
    with path.open("wb") as file:
        for written in range(0, size, len(block)):
            file.write(block[: size - written])
    return path


def peak_megabytes(parasol: Path, text: Path, budget: str) -> float:
    """The kernel keeps no peak of anonymous memory, so this looks every 2 ms."""
    flags = [*f"{MODEL} {budget}".split(), "--data", text, "--out", text.with_suffix(".h5")]
    peak = 0
    with subprocess.Popen([parasol, "run", *map(str, flags)], stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            status = Path(f"/proc/{run.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"RssAnon:\s*(\d+)", status))])
            time.sleep(0.002)
    if run.returncode != 0:
        raise SystemExit(run.returncode)
    return peak * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parasol", type=Path, default=Path("build/bin/parasol"))
    parasol = parser.parse_args().parasol
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "text.txt")
        for title, cases in {
            "200 steps on 30 MB, and on 3 GB": [(n * 10**7, "--max-commits 200") for n in (3, 300)],
            "1 and 40 epochs on 200 kB": [(200_000, f"--epochs {n}") for n in (1, 40)],
        }.items():
            few, many = (peak_megabytes(parasol, write_text(text, n), flags) for n, flags in cases)
            print(f"{title}: {few:.1f} and {many:.1f} MB, a ratio of {many / few:.3f}")


if __name__ == "__main__":
    main()
