"""A grid of text as plain text, Markdown, LaTeX or HTML, and a data frame as CSV. Whatever a cell
holds, it stays text."""

import csv
import html
import io
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from tabulate import DataRow, Line, TableFormat, tabulate

from parasol.settings import to_text

MINUS = "\N{MINUS SIGN}"
DASH = "\N{EN DASH}"
TIMES = "\N{MULTIPLICATION SIGN}"

LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line's end, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    TIMES: r"$\times$",
    MINUS: "$-$",
    DASH: "--",
} | {letter: "\\" + letter for letter in "&%$#_{}"}
# tabulate's own would escape the cells again.
BOOKTABS = TableFormat(
    lineabove=lambda _, sides: (
        rf"\begin{{tabular}}{{{''.join(s[0] for s in sides)}}}" "\n\\toprule"
    ),
    linebelowheader=Line(r"\midrule", "", "", ""),
    linebetweenrows=None,
    linebelow=Line("\\bottomrule\n\\end{tabular}", "", "", ""),
    headerrow=DataRow("", "&", r"\\"),
    datarow=DataRow("", "&", r"\\"),
    padding=1,
    with_header_hide=None,
)


@dataclass(frozen=True)
class Grid:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    #: That many columns stand to the left, and the rest, the numbers, to the right.
    text_columns: int
    #: Each of its lines is a paragraph.
    caption: str = ""
    #: The row and column of each cell that is bold, where the format has that.
    bold: frozenset[tuple[int, int]] = frozenset()
    #: Pieces of the cells that are LaTeX already.
    formulas: Sequence[str] = ()


def one_line(text: str) -> str:
    """Spells out control characters, and the bytes of a path that are not UTF-8."""
    unprintable = r"[\x00-\x1f\x7f\udc80-\udcff]"
    return re.sub(unprintable, lambda found: f"\\x{ord(found[0]) % 256:02x}", text)


def escape_html(text: str) -> str:
    return html.escape("\n".join(map(one_line, text.split("\n"))))


def escape_latex(text: str) -> str:
    escaped = "".join(LATEX.get(letter, letter) for letter in one_line(text).replace("--", "-\0-"))
    return escaped.replace("\0", "{}")


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|~$])", r"\\\1", html.escape(one_line(text), quote=False))


def _escaped(grid: Grid, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The headers, and then the rows. `bold` has a {} for the cell."""
    rows = [
        [(bold if (r, c) in grid.bold else "{}").format(escape(cell)) for c, cell in enumerate(row)]
        for r, row in enumerate(grid.rows)
    ]
    return [[escape(header) for header in grid.headers], *rows]


def _laid_out(grid: Grid, style: str, escape: Callable[[str], str], bold: str = "{}") -> str:
    """tabulate's own escaping misses too much, and it must not read a cell as a number."""
    lines = _escaped(grid, escape, bold)
    sides = ["left"] * grid.text_columns + ["right"] * (len(grid.headers) - grid.text_columns)
    # As a header, the first line would widen its columns.
    headers = () if style == "plain" else "firstrow"
    layout = BOOKTABS if style == "booktabs" else style
    return tabulate(lines, headers, layout, colalign=sides, disable_numparse=True) + "\n"


def as_text(grid: Grid) -> str:
    table = _laid_out(grid, "plain", lambda cell: one_line(cell).replace(MINUS, "-"))
    return table + (f"\n{grid.caption}\n" if grid.caption else "")


def as_markdown(grid: Grid) -> str:
    caption = "".join(f"\n{escape_markdown(line)}\n" for line in grid.caption.splitlines())
    return _laid_out(grid, "pipe", escape_markdown, "**{}**") + caption


def as_latex(grid: Grid) -> str:
    def escape(cell: str) -> str:
        pieces = re.split(f"({'|'.join(map(re.escape, grid.formulas)) or '(?!)'})", cell)
        return "".join(piece if n % 2 else escape_latex(piece) for n, piece in enumerate(pieces))

    caption = "".join(f"% {escape_latex(line)}\n" for line in grid.caption.splitlines())
    return caption + _laid_out(grid, "booktabs", escape, r"{{\bfseries\boldmath {}}}")


def as_html(grid: Grid) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        starts = [f"<{tag}>"] * grid.text_columns + [f'<{tag} class="number">'] * len(cells)
        pairs = zip(starts, cells, strict=False)
        return "<tr>" + "".join(f"{s}{cell}</{tag}>" for s, cell in pairs) + "</tr>\n"

    headers, *rows = _escaped(grid, escape_html, "<strong>{}</strong>")
    body = "".join(line("td", row) for row in rows)
    caption = "".join(
        f'<p class="caption">{escape_html(text)}</p>\n' for text in grid.caption.splitlines()
    )
    return (
        f'<div class="scroll"><table>\n<thead>{line("th", headers)}</thead>\n'
        f"<tbody>\n{body}</tbody></table></div>\n{caption}"
    )


def _csv_cell(value: object) -> str:
    if isinstance(value, float) and math.isnan(value):
        return ""
    text = to_text(value)
    # A spreadsheet would run it as a formula.
    risky = isinstance(value, str | tuple) and text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + text if risky else text


def as_csv(frame: pd.DataFrame) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(map(_csv_cell, frame.columns))
    writer.writerows([one_line(_csv_cell(v)) for v in row] for row in frame.itertuples(index=False))
    return output.getvalue()
