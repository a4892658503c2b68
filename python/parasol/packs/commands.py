"""parasol pack and parasol verify."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from parasol.console import Parser, say, say_path
from parasol.errors import RunError
from parasol.packs.packing import pack
from parasol.packs.verifying import verify


def pack_command(words: Sequence[str]) -> None:
    parser = Parser("pack", "Writes one ZIP file with a sweep's runs, data, code and versions.")
    add = parser.add_argument
    add("sweep", type=Path, metavar="DIR", help="the sweep's folder")
    add("--out", type=Path, required=True, metavar="PACK.zip")
    add("--include", action="append", default=[], metavar="PATH", help="more that the code reads")
    add("--data", action=argparse.BooleanOptionalAction, default=True, help="by default packed")
    add("--check", action=argparse.BooleanOptionalAction, default=True, help="take a step from it")
    add("--force", action="store_true", help="let --out replace a file that is not a pack")
    options = vars(parser.parse_args(words))
    path = pack(options.pop("sweep"), **options)
    say_path(path)


def verify_command(words: Sequence[str]) -> None:
    parser = Parser(
        "verify",
        "Redoes some runs of a pack, and says whether their bits or, on another processor, their "
        "statistics agree. This runs the code in the pack.",
    )
    add = parser.add_argument
    add("pack", type=Path, metavar="PACK", help="the ZIP file, or its unpacked folder")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--sample", type=int, help="runs; by default one of each rule, at least 3")
    size.add_argument("--all", dest="sample", action="store_const", const=sys.maxsize)
    add("--seed", type=int, help="of the sample; by default a random one")
    add("--data", type=Path, help="where the data lie, if the pack was made without them")
    options = vars(parser.parse_args(words))
    found = verify(options.pop("pack"), **options, on_finding=lambda finding: say(str(finding)))
    if not found:
        raise RunError("the pack does not verify: see the lines that begin with FAILED")
    say(found.conclusion)
