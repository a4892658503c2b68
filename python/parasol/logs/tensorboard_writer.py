"""A folder of events for each run. Its step is the samples, and its time the run's clock."""

import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from parasol.logs.records import Record, settings_of
from parasol.runfile import Run

SUFFIX = ".parasol"


def check() -> None:
    """It needs nothing but its package."""


def _histogram(record: Record) -> HistogramProto:
    (counts, edges), values = record.histogram(), record.staleness.astype(float)
    return HistogramProto(
        min=values.min(),
        max=values.max(),
        num=len(values),
        sum=values.sum(),
        sum_squares=values @ values,
        bucket_limit=edges.tolist(),
        bucket=[0, *counts.tolist()],
    )


class RunWriter:
    def __init__(self, run: Run, folder: Path, name: Path, _state: dict[str, Any]) -> None:
        self._folder, self._settings, self._began = folder / name, settings_of(run), time.time()
        self._open()

    def _open(self) -> None:
        for earlier in self._folder.glob(f"events.out.tfevents.*{SUFFIX}"):
            earlier.unlink()
        self._file = EventFileWriter(str(self._folder), filename_suffix=SUFFIX)
        self._file.add_event(Event(wall_time=self._began, summary=hparams_pb(self._settings)))
        self._keys: list[str] = []

    def write(self, records: list[Record]) -> None:
        keys = [record.key for record in records]
        # TensorBoard drops what follows a step that comes late.
        if keys[: len(self._keys)] != self._keys:
            self._file.close()
            self._open()
        for record in records[len(self._keys) :]:
            values = [Summary.Value(tag=n, simple_value=v) for n, v in record.scalars.items()]
            if len(record.staleness):
                values.append(Summary.Value(tag="commits/staleness", histo=_histogram(record)))
            seconds, step = self._began + record.place["time"], int(record.place["samples"])
            self._file.add_event(Event(wall_time=seconds, step=step, summary=Summary(value=values)))
        self._keys = keys
        self._file.flush()

    def close(self, _status: str) -> None:
        self._file.close()
