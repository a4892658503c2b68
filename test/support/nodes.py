"""Starts runs across processes on loopback."""

import contextlib
import socket
import subprocess
from pathlib import Path

import h5py

from support.cli import PATIENCE, Run, parasol, wait_until

REPLAYED = ["weights", "commits", "evals", "order"]
SLOW = "--problem tridiagonal:300 --noise 0.1 --lr 1e-3 --workers 4 --log-every 50"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def ending(process):
    """The exit code and the standard error."""
    errors = process.communicate(timeout=PATIENCE)[1]
    return process.returncode, errors


def samples_of(path):
    with contextlib.suppress(FileNotFoundError), h5py.File(path) as file:
        return file.attrs["samples"]
    return -1


def assert_replays(path):
    again = path.with_name(f"{path.stem}-again.h5")
    parasol("replay", path, "--quiet --force --out", again)
    Run(again).assert_same_bits(Run(path), REPLAYED)


def children_of(process):
    listing = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return [int(word) for word in listing.read_text().split()]


def is_gone(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    return True


class Team:
    """A head, and the nodes that join it."""

    def __init__(self, start, path):
        self._start = start
        self.path = path
        self.address = free_address()
        self.nodes = []

    def spawn(self, *words, **options):
        return self._start(*words, stderr=subprocess.PIPE, text=True, **options)

    def lead(self, *words, nodes=2, **options):
        contact = f"--listen {self.address} --nodes {nodes} --threads 1 --quiet"
        self.head = self.spawn("run", contact, *words, "--force --out", self.path, **options)
        return self.head

    def join(self, *words, **options):
        self.nodes.append(self.spawn("join", self.address, "--threads 1", *words, **options))
        return self.nodes[-1]

    def begin(self, *words, nodes=2):
        """Returns once all are training."""
        self.lead(*words, nodes=nodes)
        for _ in range(nodes):
            self.join()
        wait_until(lambda: samples_of(self.path) > 0 or self.head.poll() is not None)
        assert self.head.poll() is None, ending(self.head)

    def await_line(self, part):
        for line in self.head.stderr:
            if part in line:
                return line
        raise AssertionError(f"the head never said '{part}'")

    def await_progress(self):
        """Two publications, so that one is from after this call."""
        for _ in range(2):
            before = samples_of(self.path)
            wait_until(lambda before=before: samples_of(self.path) > before)
