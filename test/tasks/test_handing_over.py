"""Sending a task to the process that trains it."""

import importlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from parasol.pickling import load_object, save_object


class Pause:
    """Holds up the thread that pickles it."""

    def __init__(self, reached, until):
        self.reached, self.until = reached, until

    def __reduce__(self):
        self.reached.set()
        self.until.wait(0.3)
        return int, ()


def test_two_threads_each_send_the_users_modules_whole(tmp_path, monkeypatch):
    source = tmp_path / "sent_by_threads.py"
    source.write_text("def answer():\n    return 42\n")
    monkeypatch.syspath_prepend(tmp_path)
    answer = importlib.import_module(source.stem).answer
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))

    def first():
        save_object(Pause(first_began, second_began), tmp_path / "first", "task")
        first_ended.set()

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(first)
        assert first_began.wait(10)
        save_object([Pause(second_began, first_ended), answer], tmp_path / "second", "task")
        other.result()
    del sys.modules[source.stem]
    source.unlink()
    assert load_object(tmp_path / "second")[1]() == 42
