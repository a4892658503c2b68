"""What a run across processes costs, and plain TCP beside it."""

import multiprocessing
import socket
import statistics
import subprocess
import time
from pathlib import Path

import h5py

from processes import bytes_in

EXCHANGES = 60
# The first ones fault their buffers in.
WARM_UP = 10


def receive_into(connection: socket.socket, buffer: memoryview) -> None:
    while buffer:
        buffer = buffer[connection.recv_into(buffer) :]


def echo(port: int, size: int) -> None:
    incoming, outgoing = memoryview(bytearray(size)), bytes([1]) * size
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for _ in range(EXCHANGES):
            receive_into(connection, incoming)
            connection.sendall(outgoing)


def plain_exchange_seconds(size: int) -> float:
    """That many bytes to another process and as many back, straight from and into their buffers."""
    incoming, outgoing = memoryview(bytearray(size)), bytes([1]) * size
    with socket.create_server(("127.0.0.1", 0)) as server:
        other = multiprocessing.Process(target=echo, args=(server.getsockname()[1], size))
        other.start()
        with server.accept()[0] as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            times = []
            for _ in range(EXCHANGES):
                started = time.perf_counter()
                connection.sendall(outgoing)
                receive_into(connection, incoming)
                times.append(time.perf_counter() - started)
        other.join()
    return statistics.mean(times[WARM_UP:])


def model_of(size: int) -> str:
    return f"--problem tridiagonal:{size // 8} --optimizer sgd --eval-every 0"


def exchange_seconds(run: Path) -> float:
    """From a lone worker's commit to its next window, less the server's own work."""
    with h5py.File(run) as file:
        gaps = file["windows/waiting"][WARM_UP:] + file["windows/transfer"][WARM_UP:]
        return float(gaps.mean() - file.attrs["server_seconds_per_commit"])


def peak_bytes_of_head(parasol: Path, flags: str, out: Path, nodes: int) -> tuple[float, float]:
    """All resident memory, and the part that is not a file's pages, sampled every 5 ms."""
    flags += f" --nodes={nodes} --quiet --force"
    words: list[str | Path] = [parasol, "run", *flags.split(), "--out", out]
    head = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert head.stderr is not None
    address = head.stderr.readline().split()[-1].rstrip("'")
    joined = [
        subprocess.Popen([parasol, "join", address, "--quiet", "--threads=1"]) for _ in range(nodes)
    ]
    resident = anonymous = 0
    while head.poll() is None:
        resident = max(resident, bytes_in(head.pid, "status", "VmHWM"))
        anonymous = max(anonymous, bytes_in(head.pid, "status", "RssAnon"))
        time.sleep(0.005)
    if head.returncode != 0 or any(node.wait() != 0 for node in joined):
        raise SystemExit(head.stderr.read())
    return resident, anonymous
