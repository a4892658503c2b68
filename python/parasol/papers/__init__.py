"""What a folder in papers/ needs to describe a paper: its sweeps, its figures and their checks."""

from parasol.papers.model import Check, Finding, Paper, Sweep, sweep_file

__all__ = ["Check", "Finding", "Paper", "Sweep", "sweep_file"]
