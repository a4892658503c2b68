"""Reads a dataset's examples, unless a file of them would train otherwise than the dataset."""

import gc
import hashlib
import pickle
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from parasol.errors import InputError
from parasol.runfile import Array
from parasol.user_code import instructions_of, is_library

Row = Mapping[str, Array]

#: So many reads are repeated in any case, for generators that cannot be found, as in C code.
REPEATS = 64
#: Bounds on the search for generators, since a dataset may hold millions of objects.
MOST_OBJECTS, MOST_PARTS, MOST_WATCHED = 200_000, 1_000, 32


def _parts(value: object) -> list[object]:
    """What an object holds, and what the user's code names. A library's code leads everywhere."""
    if isinstance(value, type):
        return [] if is_library(value.__module__) else [*vars(value).values(), *value.__mro__]
    if type(value) is FunctionType:
        code, scope = value.__code__, value.__globals__
        own = () if is_library(scope.get("__name__")) else instructions_of(code)
        names = (op.argval for op in own if op.opname == "LOAD_GLOBAL")
        return [value.__closure__, value.__defaults__, value.__kwdefaults__, *map(scope.get, names)]
    return [] if issubclass(type(value), ModuleType | FrameType) else gc.get_referents(value)


def _held_by(dataset: object) -> list[Any]:
    """The nearest come first."""
    found, waiting = {id(dataset): dataset}, deque([dataset])
    while waiting and len(found) < MOST_OBJECTS:
        for part in _parts(waiting.popleft())[:MOST_PARTS]:
            if id(part) not in found:
                found[id(part)] = part
                waiting.append(part)
    return list(found.values())


def _torch_types(module: str, *names: str) -> tuple[type, ...]:
    """Importing PyTorch is slow, and a dataset that uses it has done so."""
    return tuple(getattr(sys.modules[module], name) for name in names if module in sys.modules)


def _state_of(generator: Any) -> Any:  # noqa: ANN401
    if isinstance(generator, np.random.BitGenerator):
        return generator.state
    return generator.getstate() if hasattr(generator, "getstate") else generator.get_state()


def _comparable(state: Any) -> bytes:  # noqa: ANN401
    return pickle.dumps(state.numpy() if hasattr(state, "numpy") else state)


class _Generators:
    """The global generators, and those among some objects."""

    def __init__(self, held: Iterable[Any]) -> None:
        self.all: list[tuple[str, Any]] = [("Python's random", random), ("NumPy", np.random)]
        if torch := sys.modules.get("torch"):
            defaults = (torch.default_generator, *torch.cuda.default_generators)
            self.all += [("torch", generator) for generator in defaults]
        kinds = (random.Random, np.random.RandomState, np.random.BitGenerator)
        own = (*kinds, *_torch_types("torch", "Generator"))
        self.all += [
            ("its own generator", each)
            for each in held
            if issubclass(type(each), own) and not isinstance(each, random.SystemRandom)
        ]

    def states(self) -> list[bytes]:
        return [_comparable(_state_of(generator)) for _, generator in self.all[:MOST_WATCHED]]

    def check_still_at(self, states: list[bytes], split: str) -> None:
        for (name, _), before, now in zip(self.all, states, self.states(), strict=False):
            if before != now:
                raise _frozen(split, f"draws random numbers from {name}")

    @contextmanager
    def restored(self) -> Iterator[None]:
        saved = [(generator, _state_of(generator)) for _, generator in self.all]
        try:
            yield
        finally:
            # The global ones go last, since only they know of a spare normal number.
            for generator, state in reversed(saved):
                if isinstance(generator, np.random.BitGenerator):
                    generator.state = state
                elif hasattr(generator, "setstate"):
                    generator.setstate(state)
                else:
                    generator.set_state(state)


def _frozen(split: str, cause: str) -> InputError:
    return InputError(
        f"the {split} set {cause}, and a file would freeze one draw of a random transform: train "
        "on it with parasol.Task, or to keep one draw, save a list of its examples"
    )


def _digest(row: Row) -> bytes:
    digest = hashlib.sha256()
    for name, array in row.items():
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
    return digest.digest()


def _check_same(digest: bytes, again: bytes, number: int, split: str) -> None:
    if again != digest:
        raise _frozen(split, f"gives other values when row {number} is read again")


def _by_index(
    read: Callable[[int], Row], size: int, generators: _Generators, split: str
) -> Iterator[Row]:
    # Reading the generators' states takes longer than reading a small row, so it is done by block.
    step, states = max(1, size // REPEATS), generators.states()
    for start in range(0, size, step):
        block = range(start, min(start + step, size))
        digests = {}
        for number in block:
            row = read(number)
            digests[number] = _digest(row)
            yield row
        before, states = states, generators.states()
        # A dataset that seeds by the row moves a generator too, but always to the same place.
        for _ in range(max(1, REPEATS // size)):
            again = {n: _digest(read(n)) for n in (block[:1] if states == before else block)}
            generators.check_still_at(states, split)
            for number, digest in again.items():
                _check_same(digests[number], digest, number, split)


def _in_order(
    read: Callable[[], Iterator[Row]], repeats: bool, generators: _Generators, split: str
) -> Iterator[Row]:
    before, digests = generators.states(), list[bytes]()
    for row in read():
        yield row
        if len(digests) < REPEATS:
            digests.append(_digest(row))
    after, count = generators.states(), 0
    # Only a whole second pass shows whether the dataset seeds the generator that it has moved.
    for row in islice(read(), REPEATS if after == before else None) if repeats else ():
        if count < len(digests):
            _check_same(digests[count], _digest(row), count, split)
        count += 1
    generators.check_still_at(after if count else before, split)


@contextmanager
def fixed_examples(
    dataset: Any,  # noqa: ANN401
    split: str,
    convert: Callable[[object], Row],
) -> Iterator[Iterator[Row]]:
    """The converted examples. Afterwards, all generators are as they were."""
    if type(dataset) in (list, tuple, np.ndarray):
        yield map(convert, dataset)
        return
    # Python would index a map-style dataset until it fails, which not all of them do.
    by_index = not isinstance(dataset, Iterable) and hasattr(dataset, "__len__")
    held = _held_by(dataset)
    loaders = _torch_types("torch.utils.data.dataloader", "DataLoader", "_BaseDataLoaderIter")
    if not by_index and any(issubclass(type(each), loaders) for each in held):
        raise InputError(
            f"the {split} set comes from a DataLoader, whose batches are no examples: give "
            "loader.dataset"
        )
    generators = _Generators(held)
    with generators.restored():
        if by_index:
            yield _by_index(lambda row: convert(dataset[row]), len(dataset), generators, split)
        else:
            repeats = not isinstance(dataset, Iterator)
            yield _in_order(lambda: map(convert, dataset), repeats, generators, split)
