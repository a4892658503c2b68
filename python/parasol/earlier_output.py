"""Tells Parasol's own earlier output, which may be replaced, from a user's files."""

import re
import zipfile
from pathlib import Path

FIGURE_MARK = "Drawn by Parasol"
PACK_MARK = b"Packed by Parasol"
# No table, figure or report is larger.
MOST_BYTES = 200_000_000

# Each is a whole file, so that a document which merely holds a table is not taken for one.
CAPTION = r"(?:Means over (?:\d+ )?seeds|One seed each|Cluster: |Note: )"
RULE = r"\\(?:hline|toprule|midrule|bottomrule)\n"
TABLES = (
    r"(?:name,)?rule,(?:.*,)?runs,status,metric,.*\n(?:.+\n)*",
    rf"(?:(?=\||.*\S  ).*\n){{2,}}(?:\n+{CAPTION}.*)+\n",
    rf"(?:% {CAPTION}.*\n)+\\begin\{{tabular\}}.*\n(?:.* \\\\\n|{RULE})+\\end\{{tabular\}}\n",
    r'<div class="scroll"><table>\n<thead><tr>.*\n</thead>\n<tbody>\n(?:<tr>.*\n)*'
    r'</tbody></table></div>\n(?:<p class="caption">.*\n)+',
)


def _text(path: Path) -> str:
    return path.read_bytes().decode("latin-1") if path.stat().st_size < MOST_BYTES else ""


def is_table(path: Path) -> bool:
    text = _text(path)
    return any(re.fullmatch(pattern, text) for pattern in TABLES)


def is_figure(path: Path) -> bool:
    return FIGURE_MARK in _text(path)


def is_page(path: Path) -> bool:
    start = r'<!doctype html>\n<html lang="en">\n<head>\n(?:<meta .*\n)+<title>[^<]*</title>\n'
    return bool(re.match(start + r"<style>\nbody \{ font: 16px/1\.5 system-ui,", _text(path)))


def is_pack(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return archive.comment == PACK_MARK


def is_reproduction(path: Path) -> bool:
    return bool(re.search(r"\nMade by .*, with:\n\n    parasol reproduce ", _text(path)))


def is_verdicts(path: Path) -> bool:
    return _text(path).startswith("item,scale,check,paper,ours,holds\n")
