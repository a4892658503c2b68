"""Calls to an object in a process of its own, with their tensors in shared memory."""

import contextlib
import functools
import gc
import math
import mmap
import os
import pickle
import signal
import socket
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import torch
from torch import Tensor

from parasol.host.engine import engine
from parasol.host.failures import pickled

#: That of PyTorch's own tensors. Some kernels round differently at another.
ALIGNMENT = 64
#: Only the pages that are used take memory.
SHARED_BYTES = 2**28

Forms = tuple[tuple[torch.dtype, torch.Size], ...]
Make = Callable[[Any], object]


class UnavailableError(Exception):
    """The call had no effect, and the caller should do the work itself."""


class _SharedMemory:
    def __init__(self, descriptor: int) -> None:
        self._bytes = torch.frombuffer(mmap.mmap(descriptor, SHARED_BYTES), dtype=torch.uint8)

    def tensors(self, forms: Forms) -> list[Tensor]:
        tensors, start = [], 0
        for dtype, shape in forms:
            end = start + math.prod(shape) * dtype.itemsize
            if end > SHARED_BYTES:
                raise UnavailableError
            # Each with a count of changes of its own, which autograd goes by.
            tensors.append(self._bytes[start:end].view(dtype).view(shape).data)
            start = -(-end // ALIGNMENT) * ALIGNMENT
        return tensors


def _pickled_or_empty(error: BaseException) -> bytes:
    with contextlib.suppress(Exception):
        return pickled(error)
    return b""


def _answer_calls(make: Make, connection: Connection, memory: _SharedMemory) -> None:
    engine().prepare_maths_thread()
    target = make(connection.recv())
    tensors: dict[str, list[Tensor]] = {}
    while True:
        method, forms, arguments = pickle.loads(connection.recv_bytes())
        if forms is not None:
            tensors[method] = memory.tensors(forms)
        began = time.thread_time()
        try:
            result = getattr(target, method)(tensors[method], *arguments)
            answer = pickle.dumps((None, result, time.thread_time() - began))
        except BaseException as error:
            answer = pickle.dumps((_pickled_or_empty(error), None, 0))
        connection.send_bytes(answer)


def _in_fork(work: Callable[[], object]) -> None:
    if engine().fork() == 0:
        try:
            work()
        finally:
            os._exit(0)


class ForkServer:
    """Starts processes, each with the result of `make(argument)`. Make it before any thread runs:
    a later fork could inherit a lock that nobody will release."""

    def __init__(self, make: Make) -> None:
        self._make = make
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        _in_fork(lambda: self._serve(theirs))
        theirs.close()

    def _serve(self, requests: socket.socket) -> NoReturn:
        self._requests.close()
        # A terminal or a scheduler signals all, but the run needs its steps for the checkpoint.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        # Or the collector would make each process copy every object's page.
        gc.freeze()
        while descriptors := socket.recv_fds(requests, 1, 2)[1]:
            _in_fork(functools.partial(self._begin, *descriptors))
            for descriptor in descriptors:
                os.close(descriptor)
        os._exit(0)

    def _begin(self, connection: int, memory: int) -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _answer_calls(self._make, Connection(connection), _SharedMemory(memory))

    def start(self, argument: object) -> "Process":
        try:
            ours, theirs = socket.socketpair()
            with ours, theirs, open(os.memfd_create("parasol"), "rb+") as file:
                file.truncate(SHARED_BYTES)
                socket.send_fds(self._requests, [b"1"], [theirs.fileno(), file.fileno()])
                connection = Connection(ours.detach())
                connection.send(argument)
                return Process(connection, _SharedMemory(file.fileno()))
        except OSError as error:
            raise UnavailableError from error


class Process:
    """For one thread. It ends when this object does."""

    def __init__(self, connection: Connection, memory: _SharedMemory) -> None:
        self._connection, self._memory = connection, memory
        # By method, as of its last call. Making and sending them takes longer than a small step.
        self._forms: dict[str, Forms] = {}
        self._shared: dict[str, list[Tensor]] = {}
        #: Of a core, in its calls.
        self.seconds = 0.0

    def call(
        self,
        method: str,
        *arguments: object,
        tensors: Sequence[Tensor],
        read: slice,
        written: slice,
    ) -> Any:  # noqa: ANN401
        """The method gets copies of `tensors`, then the arguments. Those in `read` have their
        values, and those in `written` are copied back."""
        forms = tuple((tensor.dtype, tensor.shape) for tensor in tensors)
        if are_new := forms != self._forms.get(method):
            self._shared[method], self._forms[method] = self._memory.tensors(forms), forms
        shared = self._shared[method]
        torch._foreach_copy_(shared[read], list(tensors[read]))
        try:
            self._connection.send_bytes(
                pickle.dumps((method, forms if are_new else None, arguments))
            )
            failure, result, seconds = pickle.loads(self._connection.recv_bytes())
            raised = None if failure is None else pickle.loads(failure)
        except Exception as error:  # It was killed, or its exception cannot travel.
            raise UnavailableError from error
        if raised is not None:
            raise raised
        self.seconds += seconds
        torch._foreach_copy_(list(tensors[written]), shared[written])
        return result
