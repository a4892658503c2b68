"""A run of Weights & Biases for each run, through its own client and with its own variables."""

import os
from pathlib import Path
from typing import Any

# The client would report its own errors to its makers, also when it is offline.
os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
os.environ.setdefault("WANDB_SILENT", "true")

import wandb

from parasol.errors import InputError
from parasol.logs.records import Record, settings_of
from parasol.markup import one_line
from parasol.runfile import Run


def check() -> None:
    if wandb.setup().settings.mode in ("offline", "dryrun", "disabled"):
        return
    try:
        is_known = wandb.login()
    except wandb.errors.Error:
        is_known = False
    if not is_known:
        raise InputError(
            "Weights & Biases has no login: run 'wandb login', or set WANDB_MODE=offline"
        )


class RunWriter:
    def __init__(self, run: Run, folder: Path, name: Path, state: dict[str, Any]) -> None:
        self._state = state
        is_online = wandb.setup().settings.mode in ("online", "run", "shared")
        self._run = wandb.init(
            dir=folder.parent,
            project=os.environ.get("WANDB_PROJECT", "parasol"),
            id=run.attrs["run_id"],
            name=one_line(name.name),
            job_type=name.parent.name or None,
            config=settings_of(run),
            resume="allow" if is_online else None,
            reinit="create_new",
            # They would describe this process, which does not train.
            settings=wandb.Settings(
                console="off",
                disable_git=True,
                save_code=False,
                x_disable_meta=True,
                x_disable_stats=True,
                x_save_requirements=False,
            ),
        )
        self._run.define_metric("*", step_metric="samples")

    def write(self, records: list[Record]) -> None:
        sent = set(self._state.get("sent", ()))
        for record in records:
            if record.key not in sent:
                row: dict[str, Any] = record.place | record.scalars
                if len(record.staleness):
                    row["commits/staleness"] = wandb.Histogram(np_histogram=record.histogram())
                self._run.log(row)
        self._state["sent"] = sorted(sent | {record.key for record in records})

    def close(self, status: str) -> None:
        self._run.summary["status"] = status
        self._run.finish(exit_code=int(status != "finished"))
