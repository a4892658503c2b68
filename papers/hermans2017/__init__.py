"""Hermans (2017). Each module below adds its figures to PAPER."""

from . import accumulation, adag, averaging, cluster, curves, easgd, grid, grid_tables, staleness
from .paper import PAPER

__all__ = [
    "PAPER",
    "accumulation",
    "adag",
    "averaging",
    "cluster",
    "curves",
    "easgd",
    "grid",
    "grid_tables",
    "staleness",
]
