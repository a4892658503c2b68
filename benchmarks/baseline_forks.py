"""Runs a function in several forked processes, which share the data and the loaded PyTorch."""

import multiprocessing
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from typing import TypeVar

Answer = TypeVar("Answer")

FORK = multiprocessing.get_context("fork")


def in_processes(count: int, function: Callable[[int], Answer]) -> list[Answer]:
    """The answer for each rank. If one fails the others are ended, as they may wait for it."""

    def answer(rank: int, pipe: Connection) -> None:
        pipe.send(function(rank))

    processes = {}
    for rank in range(count):
        ours, theirs = FORK.Pipe(duplex=False)
        # Daemons are ended when this process exits.
        processes[ours] = FORK.Process(target=answer, args=(rank, theirs), daemon=True)
        processes[ours].start()
        theirs.close()

    answers: dict[Connection, Answer] = {}
    while waiting := [pipe for pipe in processes if pipe not in answers]:
        for pipe in processes.keys() & wait(waiting):
            try:
                answers[pipe] = pipe.recv()
            except EOFError:
                processes[pipe].join()
                raise SystemExit(f"a baseline ended with {processes[pipe].exitcode}") from None
    return [answers[pipe] for pipe in processes]
