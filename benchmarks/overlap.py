"""How long workers wait for a slow link, if their exchange overlaps with training and if not."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from harness import HERE, Bench
from processes import CommandError
from readings import print_row, verdict

TARGET = 0.05
WORKERS, WINDOW, ROUNDS = 2, 48, 10
WORK = (
    f"--model transformer:64,4,4 --batch-size 8 --workers {WORKERS} --window {WINDOW} "
    f"--steps {ROUNDS * WINDOW} --eval-every 0 --data.eval-subset 8"
)
STREAMING = f"{HERE.parent / 'python/examples/streaming_diloco.py'}:Streaming"
RULES = {"diloco": "diloco", "streaming-diloco": "streaming-diloco", "in Python": STREAMING}
HEAD, NODES = "10.78.0.1", "10.78.0.2"


def _ip(line: str) -> None:
    subprocess.run(["ip", *line.split()], check=True)


@contextlib.contextmanager
def _link(rate: float) -> Iterator[list[str]]:
    """Two namespaces, with that many bytes per second each way."""
    names = [f"parasol{os.getpid()}-{end}" for end in ("head", "nodes")]
    with contextlib.ExitStack() as stack:
        for name in names:
            _ip(f"netns add {name}")
            stack.callback(_ip, f"netns delete {name}")
        _ip(f"-n {names[0]} link add name eth0 type veth peer name eth0 netns {names[1]}")
        for name, address in zip(names, (HEAD, NODES), strict=True):
            _ip(f"-n {name} address add {address}/24 dev eth0")
            _ip(f"-n {name} link set eth0 up")
            limit = f"tbf rate {8 * rate:.0f}bit burst 32kb latency 2s"
            _ip(f"netns exec {name} tc qdisc add dev eth0 root {limit}")
        yield names


def _flags(text: Path, rule: str) -> list[str | Path]:
    delay = [] if rule == "diloco" else [f"--rule.delay={WINDOW // 4}"]
    return [*WORK.split(), "--data", text, "--rule", rule, *delay]


def _in_namespaces(bench: Bench, text: Path, rate: float, rule: str) -> Path:
    path, address = bench.folder / "nodes.h5", f"{HEAD}:7000"
    contact = f"--listen {address} --nodes {WORKERS} --head-trains false --force --out".split()
    with _link(rate) as (head, nodes), contextlib.ExitStack() as stack:
        lines: list[list[str | Path]] = [
            [head, bench.parasol, "run", *_flags(text, rule), *contact, path]
        ]
        lines += [[nodes, bench.parasol, "join", address, "--rule", rule]] * WORKERS
        processes = []
        for line in lines:
            words = ["ip", "netns", "exec", *line, "--insecure", "--quiet", "--threads=1"]
            output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
            processes.append(stack.enter_context(subprocess.Popen(words, text=True, **output)))  # type: ignore[call-overload]
            stack.callback(processes[-1].kill)
        for process in processes:
            if process.wait() != 0:
                raise CommandError(process.returncode, process.stderr.read())
    return path


def _simulated(bench: Bench, text: Path, rate: float, step: float, rule: str) -> Path:
    link = f"--cluster.bandwidth {rate} --cluster.step-time {step}"
    return bench.run(link, *_flags(text, rule)).path


def _waiting(path: Path) -> float:
    """As a share of the workers' time since their first pull arrived."""
    with h5py.File(path) as file:
        windows = {name: column[:] for name, column in file["windows"].items()}
    later = np.ones(len(windows["worker"]), bool)
    later[np.unique(windows["worker"], return_index=True)[1]] = False
    idle = (windows["waiting"] + windows["transfer"])[later].sum()
    return float(idle / (idle + windows["computing"][later].sum()))


def overlap(bench: Bench) -> None:
    """The share of their time that two workers wait, on a link where DiLoCo waits a third."""
    if os.geteuid() != 0 or not shutil.which("tc"):
        print("  Network namespaces need root and iproute2.")
        return
    text = bench.folder / "squares.txt"
    text.write_text("".join(f"{n} squared is {n * n}. " for n in range(5000)))
    with h5py.File(_in_namespaces(bench, text, 1e9, "diloco")) as file:
        window, size = file["windows/computing"][:].mean(), file["commits/bytes"][0]
    # A round's commits and answers take 0.6 windows, of which unequal workers hide a little.
    rate = 2 * WORKERS * size / (0.6 * window)
    print_row(f"{rate / 1e6:.1f} MB/s", "simulated", "namespaces", f"target {TARGET:.0%}")

    def real(rule: str) -> float:
        return _waiting(_in_namespaces(bench, text, rate, rule))

    readings = bench.in_turn(*(partial(real, rule) for rule in RULES.values()))
    for (label, rule), shares in zip(RULES.items(), readings, strict=True):
        both = (_waiting(_simulated(bench, text, rate, window / WINDOW, rule)), np.median(shares))
        met = "" if rule == "diloco" else verdict(bool(max(both) < TARGET))
        print_row(label, *(f"{share:.1%}" for share in both), met)
