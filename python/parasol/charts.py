"""The report's curves, which a reader can zoom into and switch on and off. Plotly draws them."""

import html
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from parasol.collection import Runs
from parasol.groups import Group
from parasol.labels import Labeller, Labels, short_list
from parasol.markup import escape_html, one_line
from parasol.metrics import is_accuracy
from parasol.page import element
from parasol.plots.lines import Lines
from parasol.plots.options import Options
from parasol.runfile import Array
from parasol.traces import Chart

# In pixels, for each of lines.DASHES.
DASHES = ((), (7, 3), (10, 3, 2, 3), (2, 3), (9, 2, 2, 2, 2, 2), (16, 4))
WIDTHS = {"run": 2, "mean": 2, "seed": 1.1, "tail": 0.8}
# Of all traces together. A browser would crawl under more.
MOST_POINTS = 300_000

SCRIPT = """
const boxes = [...document.querySelectorAll(".legend input")];
const places = [...document.querySelectorAll(".chart")];
const charts = JSON.parse(document.getElementById("charts").textContent);
const config = {
  responsive: true, displaylogo: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
};
function draw() {
  charts.forEach(({traces, layout}, n) => {
    const shown = traces.map((trace) => ({...trace, visible: boxes[trace.meta].checked}));
    Plotly.react(places[n], shown, layout, config);
  });
}
boxes.forEach((box) => box.addEventListener("change", draw));
draw();
"""


def _text(text: str) -> str:
    """Plotly reads some tags and entities, and %{...} as a template."""
    return html.escape(one_line(text), quote=False).replace("%", "&#37;")


def _numbers(values: Array, most: int) -> list[float | None]:
    rows = np.unique(np.linspace(0, len(values) - 1, most).round().astype(int))
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values[rows]]


def _traces(
    chart: Chart, group: Group, lines: Lines, label: str, most: int
) -> Iterator[dict[str, Any]]:
    colour = lines.style(group)["color"]
    dash = ",".join(f"{length}px" for length in DASHES[lines.dashes(group)]) or "solid"
    for trace in chart.traces(group):
        common = {"x": _numbers(trace.x, most), "mode": "lines" if len(trace.x) > 1 else "markers"}
        if trace.band:
            edge = common | {"line": {"width": 0}, "hoverinfo": "skip"}
            fill = "rgba({},{},{},0.15)".format(*bytes.fromhex(colour[1:]))
            yield edge | {"y": _numbers(trace.band[0], most)}
            yield edge | {"y": _numbers(trace.band[1], most), "fill": "tonexty", "fillcolor": fill}
        yield common | {
            "y": _numbers(trace.y, most),
            "name": _text(label),
            "line": {"color": colour, "dash": dash, "width": WIDTHS[trace.kind]},
            "marker": {"color": colour},
        }


def _layout(chart: Chart, target: float | None) -> dict[str, Any]:
    axis = {"gridcolor": "#eee", "zeroline": False, "showline": True, "automargin": True}
    y_axis = axis | {"title": {"text": _text(chart.y_label)}, "exponentformat": "power"}
    if chart.wants_log_scale:
        y_axis["type"] = "log"
        y_axis |= {"range": np.log10(chart.log_limits).tolist()} if chart.log_limits else {}
    layout = {
        "xaxis": axis | {"title": {"text": _text(chart.x_label)}, "exponentformat": "SI"},
        "yaxis": y_axis,
        "margin": {"l": 50, "r": 10, "t": 28, "b": 45},
        "hoverlabel": {"namelength": -1},
        "showlegend": False,
        # Keeps the zoom when a line is switched.
        "uirevision": 1,
    }
    if target is not None:
        level = target * (100 if is_accuracy(chart.column) else 1)
        line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": level, "y1": level}
        layout["shapes"] = [line | {"line": {"color": "#666", "width": 1}}]
    return layout


def _legend_entry(group: Group, lines: Lines, label: str) -> str:
    dashes = " ".join(map(str, DASHES[lines.dashes(group)])) or "none"
    sample = (
        f'<svg width="36" height="8"><path d="M0 4H36" stroke="{lines.style(group)["color"]}" '
        f'stroke-width="2" stroke-dasharray="{dashes}"/></svg>'
    )
    return f'<label><input type="checkbox" checked>{sample}{escape_html(label)}</label>\n'


def charts_html(
    runs: Runs, rows: Sequence[Sequence[Chart]], target: float | None, labels: Labels | None
) -> str:
    """The target is for the first row."""
    from plotly.offline import get_plotlyjs

    groups = runs.groups
    lines = Lines(runs, groups, runs.differing, Options())
    labeller = Labeller(groups, short_list(runs, groups, runs.differing), labels)
    texts = [
        (labeller.label(group) or group.rule) + f" ({group.shortfall})" * bool(group.shortfall)
        for group in groups
    ]
    most = max(50, MOST_POINTS // (3 * len(groups) * sum(map(len, rows))))
    charts = [
        {
            "traces": [
                trace | {"meta": place}
                for place, group in enumerate(groups)
                for trace in _traces(chart, group, lines, texts[place], most)
            ],
            "layout": _layout(chart, None if number else target),
        }
        for number, row in enumerate(rows)
        for chart in row
    ]
    # No text in it may end the script's element.
    data = json.dumps(charts, separators=(",", ":")).replace("<", r"\u003c")
    averaged = any(row[0].is_averaged(group) for row in rows for group in groups)
    hint = "Lines are means over seeds, and bands their range. " * averaged
    parts = [
        element("p", hint + "Drag to zoom, and double-click to go back.", "caption"),
        element("noscript", "The curves need JavaScript."),
        '<div class="legend">\n',
        *(_legend_entry(group, lines, text) for group, text in zip(groups, texts, strict=True)),
        "</div>\n",
        *(
            '<div class="charts">' + '<div class="chart"></div>' * len(row) + "</div>\n"
            for row in rows
        ),
        f'<script type="application/json" id="charts">{data}</script>\n',
        f"<script>{get_plotlyjs()}</script>\n<script>{SCRIPT}</script>\n",
    ]
    return "".join(parts)
