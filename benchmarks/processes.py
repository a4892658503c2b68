"""Runs a command, and finds the peak memory of all its processes together."""

import contextlib
import os
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import machine

SAMPLING_SECONDS = 0.1


class CommandError(Exception):
    def __init__(self, code: int, output: str) -> None:
        super().__init__(output.strip() or f"a command ended with code {code}")
        self.code = code


def family(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


def bytes_in(pid: int, file: str, fields: str) -> int:
    text = Path(f"/proc/{pid}/{file}").read_text()
    return 1024 * sum(map(int, re.findall(rf"^(?:{fields}):\s+(\d+)", text, re.MULTILINE)))


class Gauge:
    """The resident memory of several processes, with shared pages and libraries counted once."""

    def __init__(self) -> None:
        self.pids: list[int] = []
        self.counted_twice = 0
        self.next_count = 0.0

    def read(self, pids: list[int]) -> int:
        data = sum(bytes_in(pid, "status", "RssAnon|RssShmem") for pid in pids)
        # Finding what is shared walks the page tables, so it gets only 1% of a core.
        if pids != self.pids or time.monotonic() >= self.next_count:
            started = time.process_time()
            once = sum(bytes_in(pid, "smaps_rollup", "Pss_Anon|Pss_Shmem") for pid in pids)
            self.pids, self.counted_twice = pids, max(0, data - once)
            self.next_count = time.monotonic() + 100 * (time.process_time() - started)
        return data - self.counted_twice + max(bytes_in(pid, "status", "RssFile") for pid in pids)


def wait_for_peak(process: subprocess.Popen[bytes]) -> int:
    """The kernel knows the peak of one process. That of several has to be sampled."""
    gauge, peak = Gauge(), 0
    while True:
        ended, status, usage = os.wait4(process.pid, os.WNOHANG)
        if ended:
            process.returncode = os.waitstatus_to_exitcode(status)
            # A child's count starts from about its parent's size, so up to that it says nothing.
            inherited = 1.1 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            return max(peak, 1024 * usage.ru_maxrss if usage.ru_maxrss > inherited else 0)
        # A process may end while we look.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            peak = max(peak, bytes_in(process.pid, "status", "VmHWM"))
            if len(pids := family(process.pid)) > 1:
                peak = max(peak, gauge.read(pids))
        time.sleep(SAMPLING_SECONDS)


def run_for_peak_bytes(
    words: Sequence[str | Path], cores: int | None, environment: Mapping[str, str] | None = None
) -> int:
    """Runs on that many cores, or on all. The output is shown only after a failure."""
    allowed = machine.cores()[:cores]
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(
            words,
            stdout=output,
            stderr=output,
            env={**os.environ, **(environment or {})},
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        ) as process:
            peak = wait_for_peak(process)
        if process.returncode != 0:
            output.seek(0)
            raise CommandError(process.returncode, output.read())
    return peak
