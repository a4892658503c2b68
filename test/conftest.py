import itertools
import subprocess

import pytest

from support.cli import Images, Run, command, parasol


@pytest.fixture
def train(tmp_path):
    """Runs `parasol run` into a new file, and returns that file."""
    numbers = itertools.count()

    def train(*words, code=0):
        path = tmp_path / f"run{next(numbers)}.h5"
        done = parasol("run", *words, "--quiet --out", path, code=code)
        run = Run(path)
        run.stdout, run.stderr = done.stdout, done.stderr
        return run

    return train


@pytest.fixture
def images(tmp_path):
    return lambda count, **options: Images(tmp_path / f"images{count}", count, **options)


@pytest.fixture
def start():
    """Starts the program in the background. Whatever still runs after the test is killed."""
    processes = []

    def start(*words, prefix=(), **options):
        options = {"stdout": subprocess.DEVNULL, **options}
        processes.append(subprocess.Popen([*prefix, *command(*words)], **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
