"""Runs one of the program's commands in this process."""

import os
import signal
import sys
from typing import NoReturn

from parasol import handover
from parasol.errors import RunError


def host(words: list[str]) -> NoReturn:
    # As in the program, an interrupt ends it until a run has begun, and then stops that run.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    handover.become_host()
    handover.note_opened_files()
    # Neither CUDA nor a tokenizer's threads survive a fork.
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    # A forked run ends without flushing. Fingerprints follow long chains of objects.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    sys.setrecursionlimit(10_000)

    import torch

    from parasol.host import open_files, randomness
    from parasol.host.engine import engine

    torch.set_num_threads(1)
    # PyTorch remakes its pool at the first such call after a fork, and aborts if two threads race.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
    os.register_at_fork(after_in_child=open_files.reopen_files)
    try:
        run_program = engine().run_program
    except ImportError as error:
        raise RunError(
            f"the engine does not load beside PyTorch {torch.__version__} ({error}): install the "
            "version that it was built for, which 'parasol --version' names"
        ) from error
    from parasol.host import hosted_part
    from parasol.host.hosted_task import find_task

    randomness.install()
    hosted_part.thorough = words[:1] == ["check-rule"]
    words = handover.with_names(words, hosted_part.add_handed_parts())
    code = run_program([os.fsencode(word) for word in words], find_task, hosted_part.find_part)
    sys.stdout.flush()
    sys.stderr.flush()
    # The engine's threads may still hold objects, and unloading libtorch takes long.
    os._exit(code)
