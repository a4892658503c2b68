"""A reproduction's report, as Markdown and as HTML, from the same blocks."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from parasol.markup import Grid, as_csv, as_html, as_markdown, escape_markdown, one_line
from parasol.page import element, page
from parasol.papers.model import Check, Finding, Item, Paper


@dataclass(frozen=True)
class Result:
    item: Item
    #: None if its runs were to be read, and are not stored.
    finding: Finding | None
    is_quick: bool = False
    is_stored: bool = False

    @property
    def cuts(self) -> list[str]:
        """Where its runs fall short of the paper's."""
        return self.item.cuts if self.is_quick else []

    @property
    def scale(self) -> str:
        return "quick" if self.cuts else "full"

    @property
    def holds(self) -> bool | None:
        """None if there is no verdict."""
        undecided = self.is_quick and any(sweep.needs_full_scale for sweep in self.item.sweeps)
        return None if self.finding is None or undecided else self.finding.holds

    @property
    def verdict(self) -> str:
        if self.finding is None:
            return "not stored"
        word = {True: "holds", False: "fails", None: "no verdict"}[self.holds]
        return f"{word} at {self.scale} scale{', stored' * self.is_stored}"

    def outcomes(self) -> list[tuple[Check, bool | None]]:
        checks = self.finding.checks if self.finding else ()
        return [(check, None if self.holds is None else bool(check.holds)) for check in checks]


#: As Markdown, and as HTML.
Block = tuple[str, str]


def _paragraph(text: str) -> Block:
    text = " ".join(text.split())
    return f"{escape_markdown(text)}\n", element("p", text)


def _heading(text: str) -> Block:
    return f"## {escape_markdown(text)}\n", element("h2", text)


def _table(grid: Grid) -> Block:
    return as_markdown(grid), as_html(grid)


def _picture(item: Item) -> Block:
    source, title = html.escape(item.picture), html.escape(item.title)
    return f"![{item.title}]({item.picture})\n", f'<p><img src="{source}" alt="{title}"></p>\n'


def tally(results: Sequence[Result]) -> str:
    def share(chosen: Sequence[Result]) -> str:
        return f"{sum(bool(result.holds) for result in chosen)} of {len(chosen)}"

    judged = [result for result in results if result.holds is not None]
    parts = []
    for scale in ("full", "quick"):
        if chosen := [result for result in judged if result.scale == scale]:
            parts.append(f"At {scale} scale, {share(chosen)} hold.")
    if 0 < len(own := [result for result in judged if result.item.is_papers_own]) < len(judged):
        parts.append(f"Of the paper's own figures and tables, {share(own)} hold.")
    if len(judged) < len(results):
        parts.append(f"There is no verdict on {len(results) - len(judged)}.")
    return " ".join(parts)


def _section(paper: Paper, result: Result, finding: Finding) -> Iterator[Block]:
    yield _heading(f"{result.item.title}: {result.verdict}")
    yield _paragraph(result.item.claim)
    if finding.figure:
        yield _picture(result.item)
    if finding.table:
        yield _table(finding.table)
    words = {True: "holds", False: "fails", None: "none"}
    rows = [[c.what, c.theirs, c.ours, words[holds]] for c, holds in result.outcomes()]
    yield _table(Grid(["check", "paper", "ours", "verdict"], rows, text_columns=4))
    if finding.remark:
        yield _paragraph(finding.remark)
    if result.holds is False and (cause := finding.cause or paper.unexplained):
        yield _paragraph(f"Why it fails: {cause}")
    if result.cuts:
        yield _paragraph(f"Cut for the quick scale: {'; '.join(result.cuts)}.")


def _blocks(paper: Paper, results: Sequence[Result], command: str, build: str) -> Iterator[Block]:
    for paragraph in paper.introduction.strip().split("\n\n"):
        yield _paragraph(paragraph)
    if any(result.is_stored for result in results):
        yield _paragraph(
            "This report is drawn from stored results of runs at full scale. Each stored file "
            "names the command and the commit that made it."
        )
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
        if result.finding:
            yield from _section(paper, result, result.finding)


def documents(paper: Paper, results: Sequence[Result], command: str, build: str) -> dict[str, str]:
    """By file name."""
    in_markdown, in_html = zip(*_blocks(paper, results, command, build), strict=True)
    verdicts = pd.DataFrame(
        {"item": result.item.key, "scale": result.scale, "check": check.what}
        | {"paper": check.theirs, "ours": check.ours, "holds": holds}
        for result in results
        for check, holds in result.outcomes()
    )
    heading = f"# {escape_markdown(paper.title)}\n"
    return {
        "report.md": "\n".join([heading, *in_markdown]),
        "report.html": page(paper.title, "".join(in_html)),
        "verdicts.csv": as_csv(verdicts),
    }
