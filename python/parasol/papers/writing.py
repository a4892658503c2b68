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


#: A tag, and text, a table, or the result whose picture it is.
Block = tuple[str, str | Grid | Result]


def tally(results: Sequence[Result]) -> str:
    parts = []
    for scale in ("full", "quick"):
        if holding := [result.finding.holds for result in results if result.scale == scale]:
            parts.append(f"At {scale} scale, {sum(holding)} of {len(holding)} hold.")
    return " ".join(parts)


def _blocks(paper: Paper, results: Sequence[Result], command: str, build: str) -> Iterator[Block]:
    for paragraph in paper.introduction.strip().split("\n\n"):
        yield "p", " ".join(paragraph.split())
    yield "p", f"Made by {build}, with:"
    yield "pre", command
    yield "h2", "Verdicts"
    yield (
        "p",
        "A claim holds if all its checks do. Full scale is the paper's own settings, and quick "
        f"scale has the cuts that are stated with the claim. {tally(results)}",
    )
    rows = [[result.item.title, result.item.claim, result.verdict] for result in results]
    yield "table", Grid(["item", "claim", "verdict"], rows, text_columns=3)
    for result in results:
        finding = result.finding
        yield "h2", f"{result.item.title}: {result.verdict}"
        yield "p", result.item.claim
        if finding.figure:
            yield "img", result
        if finding.table:
            yield "table", finding.table
        rows = [[c.what, c.theirs, c.ours, "holds" if c.holds else "fails"] for c in finding.checks]
        yield "table", Grid(["check", "paper", "ours", "verdict"], rows, text_columns=4)
        if finding.remark:
            yield "p", " ".join(finding.remark.split())
        if result.cuts:
            yield "p", f"Cut for the quick scale: {'; '.join(result.cuts)}."


def _markdown(tag: str, content: str | Grid | Result) -> str:
    if isinstance(content, Grid):
        return as_markdown(content)
    if isinstance(content, Result):
        return f"![{content.item.title}]({content.item.picture})\n"
    if tag == "pre":
        return f"    {one_line(content)}\n"
    return {"h2": "## ", "p": ""}[tag] + escape_markdown(content) + "\n"


def _html(tag: str, content: str | Grid | Result) -> str:
    if isinstance(content, Grid):
        return as_html(content)
    if isinstance(content, Result):
        source, title = html.escape(content.item.picture), html.escape(content.item.title)
        return f'<p><img src="{source}" alt="{title}"></p>\n'
    return element(tag, content)


def documents(paper: Paper, results: Sequence[Result], command: str, build: str) -> dict[str, str]:
    """By file name."""
    blocks = list(_blocks(paper, results, command, build))
    verdicts = pd.DataFrame(
        {"item": result.item.key, "scale": result.scale, "check": check.what}
        | {"paper": check.theirs, "ours": check.ours, "holds": bool(check.holds)}
        for result in results
        for check in result.finding.checks
    )
    heading = f"# {escape_markdown(paper.title)}\n"
    return {
        "report.md": "\n".join([heading, *(_markdown(*block) for block in blocks)]),
        "report.html": page(paper.title, "".join(_html(*block) for block in blocks)),
        "verdicts.csv": as_csv(verdicts),
    }
