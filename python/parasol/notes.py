"""What a reader of some runs' results should know about them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from parasol.groups import Group
from parasol.runfile import Run
from parasol.settings import FILE_HASHES, is_hash

NUMBER = re.compile(r"(?<![\w'])\d[\d.e+-]*")


def about_warnings(groups: Sequence[Group], names: Sequence[str]) -> Iterator[str]:
    """Each warning once, also where its numbers vary from run to run, and its rows."""
    kinds: dict[str, list[tuple[Group, Run, str]]] = defaultdict(list)
    for group in groups:
        for run in group.runs:
            for warning in run.warnings:
                kinds[NUMBER.sub("", warning)].append((group, run, warning))
    for found in kinds.values():
        count, text = len({id(run) for _, run, _ in found}), found[0][2]
        rows = list({id(group): group for group, _, _ in found}.values())
        where = f" (in {some_rows(rows, groups, names)})" if len(rows) < len(groups) else ""
        varies = any(warning != text for _, _, warning in found)
        yield f"in {count} of the runs, {text}" + " (the numbers vary)" * varies + where


def some_rows(chosen: Sequence[Group], groups: Sequence[Group], names: Sequence[str]) -> str:
    """Words for these groups: by one setting if that singles them out."""
    if len(chosen) == len(groups):
        return "every row"
    ids = {id(group) for group in chosen}
    for name in names:
        values = {group.key([name]) for group in chosen}
        singled_out = all((id(g) in ids) == (g.key([name]) in values) for g in groups)
        if singled_out and (None,) not in values:
            return "the rows of " + " and ".join(dict.fromkeys(g.label([name]) for g in chosen))
    return "the rows of " + "; ".join(group.label(names) for group in chosen)


def about_groups(groups: Sequence[Group], names: Sequence[str]) -> Iterator[str]:
    """`names` are the settings in which the groups differ."""
    files = {hashed: name for name, hashed in FILE_HASHES.items()}
    for name in filter(is_hash, names):
        cause = f"contents of {files[name]}" if name in files else "code, from another build"
        yield f"rows with another {name} ran on other {cause}"
    if "threads" in names:
        yield "under the real clock, runs on other threads are not pooled"
    if mixed := [
        group
        for group in groups
        if len({run.attrs.get("build_hash") for run in group.runs if run.started}) > 1
    ]:
        yield (
            f"in {some_rows(mixed, groups, names)}, the seeds come from several builds of the same "
            "training code, which may round differently"
        )
    averaged = [group for group in groups if len(group.runs) > 1 and not group.shortfall]
    if sharing := [group for group in averaged if group.shares_start]:
        yield (
            f"in {some_rows(sharing, averaged, names)}, all seeds start from the same weights, so "
            "the intervals leave out the effect of initialisation"
        )
