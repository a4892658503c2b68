"""Progress bars for a notebook and for a terminal."""

import html
import sys
import time
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Progress:
    #: From 0 to 1. None if only a target ends the work.
    share: float | None
    text: str

    def __str__(self) -> str:
        return self.text if self.share is None else f"{int(100 * self.share):3}%  {self.text}"

    def as_html(self) -> str:
        value = "" if self.share is None else f' value="{self.share:.3f}"'
        return f"<progress{value}></progress> <code>{html.escape(str(self))}</code>"


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython) and hasattr(ipython.get_ipython(), "kernel")  # type: ignore[union-attr]


class NotebookOutput:
    """A piece of a cell's output that can be replaced. It needs no widgets."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._shown = ""

    def show(self, markup: str, text: str) -> None:
        from IPython.display import display

        if markup == self._shown:
            return
        self._shown = markup
        markup = f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'
        bundle = {"text/html": markup, "text/plain": text}
        if self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)


class ProgressBar:
    """This one draws nothing."""

    draws = False

    def update(self, progress: Progress | None) -> None:
        pass

    def write(self, text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        pass


class Silence(ProgressBar):
    """Nor does this one pass the output on."""

    def write(self, text: str) -> None:
        pass


class PlainLines(ProgressBar):
    """For a log file. Unless Python needs the progress anyway, the program writes these itself."""

    def __init__(self) -> None:
        self._next_line = time.monotonic() + 1

    def update(self, progress: Progress | None) -> None:
        if progress and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + 5
            self.write(f"{progress}\n")


class NotebookBar(ProgressBar):
    draws = True

    def __init__(self) -> None:
        self._output = NotebookOutput()

    def update(self, progress: Progress | None) -> None:
        if progress:
            self._output.show(progress.as_html(), str(progress))


class TerminalBar(ProgressBar):
    draws = True

    def __init__(self) -> None:
        self._bar: Any = None

    def update(self, progress: Progress | None) -> None:
        from tqdm import tqdm

        if progress is None:
            return
        if self._bar is None:
            layout = "{desc}" if progress.share is None else "|{bar}| {desc}"
            self._bar = tqdm(
                desc=str(progress), total=1, bar_format=layout, dynamic_ncols=True, leave=False
            )
        self._bar.n = progress.share or 0
        self._bar.set_description_str(str(progress))

    def write(self, text: str) -> None:
        from tqdm import tqdm

        tqdm.write(text, end="", file=sys.stderr)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def progress_bar(*, quiet: bool) -> ProgressBar:
    if quiet:
        return ProgressBar()
    if in_notebook():
        return NotebookBar()
    return TerminalBar() if sys.stderr and sys.stderr.isatty() else PlainLines()
