"""A reproduction's report, as Markdown and as HTML, from the same blocks."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from parasol.markup import Grid, as_csv, as_html, as_markdown, escape_markdown, one_line
from parasol.page import element, page
from parasol.papers.model import Finding, Item, Paper


@dataclass(frozen=True)
class Result:
    item: Item
    finding: Finding
    #: Where its runs fall short of the paper's.
    cuts: Sequence[str]

    @property
    def scale(self) -> str:
        return "quick" if self.cuts else "full"

    @property
    def verdict(self) -> str:
        return f"{'holds' if self.finding.holds else 'fails'} at {self.scale} scale"


#: As Markdown, and as HTML.
Block = tuple[str, str]


def _paragraph(text: str) -> Block:
    return f"{escape_markdown(text)}\n", element("p", text)


def _heading(text: str) -> Block:
    return f"## {escape_markdown(text)}\n", element("h2", text)


def _table(grid: Grid) -> Block:
    return as_markdown(grid), as_html(grid)


def _picture(item: Item) -> Block:
    source, title = html.escape(item.picture), html.escape(item.title)
    return f"![{item.title}]({item.picture})\n", f'<p><img src="{source}" alt="{title}"></p>\n'


def tally(results: Sequence[Result]) -> str:
    parts = []
    for scale in ("full", "quick"):
        if holding := [result.finding.holds for result in results if result.scale == scale]:
            parts.append(f"At {scale} scale, {sum(holding)} of {len(holding)} hold.")
    return " ".join(parts)


def _blocks(paper: Paper, results: Sequence[Result], command: str, build: str) -> Iterator[Block]:
    for paragraph in paper.introduction.strip().split("\n\n"):
        yield _paragraph(" ".join(paragraph.split()))
    yield _paragraph(f"Made by {build}, with:")
    yield f"    {one_line(command)}\n", element("pre", command)
    yield _heading("Verdicts")
    yield _paragraph(
        "A claim holds if all its checks do. Full scale is the paper's own settings, and quick "
        f"scale has the cuts that are stated with the claim. {tally(results)}"
    )
    rows = [[result.item.title, result.item.claim, result.verdict] for result in results]
    yield _table(Grid(["item", "claim", "verdict"], rows, text_columns=3))
    for result in results:
        finding = result.finding
        yield _heading(f"{result.item.title}: {result.verdict}")
        yield _paragraph(result.item.claim)
        if finding.figure:
            yield _picture(result.item)
        if finding.table:
            yield _table(finding.table)
        rows = [[c.what, c.theirs, c.ours, "holds" if c.holds else "fails"] for c in finding.checks]
        yield _table(Grid(["check", "paper", "ours", "verdict"], rows, text_columns=4))
        if finding.remark:
            yield _paragraph(" ".join(finding.remark.split()))
        if result.cuts:
            yield _paragraph(f"Cut for the quick scale: {'; '.join(result.cuts)}.")


def documents(paper: Paper, results: Sequence[Result], command: str, build: str) -> dict[str, str]:
    """By file name."""
    in_markdown, in_html = zip(*_blocks(paper, results, command, build), strict=True)
    verdicts = pd.DataFrame(
        {"item": result.item.key, "scale": result.scale, "check": check.what}
        | {"paper": check.theirs, "ours": check.ours, "holds": bool(check.holds)}
        for result in results
        for check in result.finding.checks
    )
    heading = f"# {escape_markdown(paper.title)}\n"
    return {
        "report.md": "\n".join([heading, *in_markdown]),
        "report.html": page(paper.title, "".join(in_html)),
        "verdicts.csv": as_csv(verdicts),
    }
