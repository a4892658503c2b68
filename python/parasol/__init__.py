"""Start, load, compare and draw Parasol's runs and sweeps."""

from parasol.collection import Runs
from parasol.conversion import save_data
from parasol.datasets import fetch_data
from parasol.errors import InputError, RunError
from parasol.hosts import Letter, Payload, Verdict
from parasol.intervals import Interval, difference, interval, ratio
from parasol.jobs import Job
from parasol.launch import check_rule, replay, resume, run, sweep
from parasol.loading import load
from parasol.measures import (
    area,
    best,
    final,
    speed_up,
    temporal_efficiency,
    time_to_target,
    training_curve,
)
from parasol.models import Preparation, load_model, load_weights, save_model
from parasol.packs.packing import pack
from parasol.packs.verifying import Verification, verify
from parasol.plotting import plot
from parasol.reporting import report
from parasol.robust import Aggregator, Attack
from parasol.rules import BarrierRule, Compressor, Peer, Rule, SendsGradients
from parasol.runfile import Run
from parasol.summaries import summary
from parasol.tables import Table, table
from parasol.task import Metric, Task

__all__ = [
    "Aggregator",
    "Attack",
    "BarrierRule",
    "Compressor",
    "InputError",
    "Interval",
    "Job",
    "Letter",
    "Metric",
    "Payload",
    "Peer",
    "Preparation",
    "Rule",
    "Run",
    "RunError",
    "Runs",
    "SendsGradients",
    "Table",
    "Task",
    "Verdict",
    "Verification",
    "area",
    "best",
    "check_rule",
    "difference",
    "fetch_data",
    "final",
    "interval",
    "load",
    "load_model",
    "load_weights",
    "pack",
    "plot",
    "ratio",
    "replay",
    "report",
    "resume",
    "run",
    "save_data",
    "save_model",
    "speed_up",
    "summary",
    "sweep",
    "table",
    "temporal_efficiency",
    "time_to_target",
    "training_curve",
    "verify",
]
