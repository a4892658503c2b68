"""An HTML page that needs no other file, and can load none."""

import base64

from parasol.markup import escape_html

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: #fff;
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd }
img { max-width: 100%; height: auto }
.scroll, pre { overflow-x: auto }
table { border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums }
th, td { padding: 0.25rem 0.7rem; text-align: left; border-bottom: 1px solid #e4e4e4;
         overflow-wrap: normal }
th { border-bottom: 2px solid #888; vertical-align: bottom }
.number { text-align: right }
td.number { white-space: nowrap }
.caption { color: #555; font-size: 0.9rem }
.note { background: #fff6dd; border-left: 4px solid #e69f00; padding: 0.4rem 0.8rem }
summary { cursor: pointer; margin: 0.6rem 0 }
.charts { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fit, minmax(17rem, 1fr)) }
.chart { height: 19rem; min-width: 0 }
.legend { display: flex; flex-wrap: wrap; gap: 0.2rem 1.2rem; font-size: 0.9rem; margin: 1rem 0 }
.legend label { cursor: pointer }
.legend svg { margin: 0 0.3rem; vertical-align: middle }
"""
POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'"


def element(tag: str, text: str, kind: str = "") -> str:
    start = f'{tag} class="{kind}"' if kind else tag
    return f"<{start}>{escape_html(text)}</{tag}>\n"


def picture(png: bytes, description: str, width: int) -> str:
    source = "data:image/png;base64," + base64.b64encode(png).decode()
    return f'<p><img width="{width}" alt="{escape_html(description)}" src="{source}"></p>\n'


def folded(title: str, content: str) -> str:
    return f"<details>{element('summary', title)}{content}</details>\n"


def page(title: str, body: str) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}; img-src data: blob:">\n'
        f"{element('title', title)}<style>{STYLE}</style>\n"
        '<link rel="icon" href="data:,">\n</head>\n'
        f"<body>\n{element('h1', title)}{body}</body>\n</html>\n"
    )
