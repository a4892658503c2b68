"""Hermans (2017). Each module below adds its figures to PAPER."""

# ruff: noqa: F401
from . import (
    accumulation,
    adag,
    averaging,
    cluster,
    curves,
    downpour,
    easgd,
    grid,
    grid_tables,
    saturation,
    staleness,
    starts,
)
from .paper import PAPER
