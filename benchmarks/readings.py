"""Summarises repeated readings, and prints them as tables."""

import statistics
from collections.abc import Sequence


def spread(readings: Sequence[float], digits: int = 0) -> str:
    middle = statistics.median(readings)
    return f"{middle:.{digits}f} ±{(max(readings) - min(readings)) / 2 / middle:.0%}"


def paired(above: Sequence[float], below: Sequence[float]) -> float:
    """The ratio of readings taken side by side, so that a machine that drifts moves both."""
    return statistics.median(a / b for a, b in zip(above, below, strict=True))


def ratio(above: Sequence[float], below: Sequence[float]) -> str:
    return f"{paired(above, below):.2f}"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def print_row(label: str, *cells: str) -> None:
    print(f"  {label:<34}" + "".join(f"{cell:>15}" for cell in cells), flush=True)
