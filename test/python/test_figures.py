"""What it takes for a figure to go into a paper."""

import h5py
import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure

import parasol
from support import cli


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def looks(lines):
    return [(line.get_color(), line._unscaled_dash_pattern[1]) for line in lines]


@pytest.fixture
def four(write_run):
    rules = ("diloco", "demo", "sparta", "my-rule")
    return [write_run([0, n / 10], rule=rule) for n, rule in enumerate(rules)]


@pytest.mark.parametrize("rules", [1, 2, 12])
def test_twelve_lines_have_twelve_colours_and_neighbours_other_dashes(write_run, rules):
    paths = [write_run([0, n / 20], rule=f"r{n % rules}", model=f"m{n}") for n in range(12)]
    colours, dashes = zip(*looks(parasol.plot(*paths).axes[0].lines), strict=True)
    assert len(set(colours)) == 12
    assert all(dashes[n] != dashes[n + 1] for n in range(11))


def test_hue_and_style_follow_their_settings(grid):
    runs = parasol.load(grid).where(lr=0.02)
    figure = parasol.plot(runs, hue="workers", style="rule", palette={2: "red"})
    colours, dashes = zip(*looks(figure.legends[0].get_lines()), strict=True)
    assert legend(figure)[1::3] == ["agn, workers=2", "sync, workers=2"]
    assert colours[:3] == colours[3:]
    assert (len(set(colours)), colours[1]) == (3, "#ff0000")
    assert dashes[0] == dashes[2] != dashes[3] == dashes[5]


def test_facets_share_their_lines_and_each_has_its_own_runs(grid):
    runs = parasol.load(grid).where(lr=0.02)
    figure = parasol.plot(runs, col="workers", band="none")
    assert [axes.get_title() for axes in figure.axes] == [f"workers={n}" for n in (1, 2, 4)]
    assert legend(figure) == ["agn", "sync"]
    for axes, workers in zip(figure.axes, (1, 2, 4), strict=True):
        files = [cli.Run(path) for path in grid.glob(f"runs/sync_workers={workers}_lr=0.02_*.h5")]
        (line,) = (line for line in axes.lines if line.get_label() == "sync")
        assert line.get_ydata()[0] == pytest.approx(np.mean([f["evals/gap"][0] for f in files]))
        assert line.get_color() == figure.legends[0].get_lines()[1].get_color()
    figure = parasol.plot(grid, kind="sensitivity", x="lr", row="rule")
    assert legend(figure) == ["workers=1", "workers=2", "workers=4"]
    assert [axes.get_title() for axes in figure.axes] == ["agn", "sync"]


def test_the_users_axes_size_and_style(four, tmp_path):
    with mpl.rc_context():
        own = Figure()
        left, right = own.subplots(1, 2)
        assert parasol.plot(*four, ax=right, title="mine") is own
        assert (len(left.lines), len(right.lines), right.get_title()) == (0, 4, "mine")
        assert right.get_legend_handles_labels()[1] == ["diloco", "demo", "sparta", "my-rule"]
        own.savefig(tmp_path / "own.pdf")
    assert b"/Type3" not in (tmp_path / "own.pdf").read_bytes()
    assert tuple(parasol.plot(*four, figsize=(3, 2)).get_size_inches()) == (3, 2)
    with mpl.rc_context({"axes.prop_cycle": mpl.cycler(color="rgby"), "lines.linewidth": 3}):
        line = parasol.plot(*four).axes[0].lines[0]
    assert (line.get_color(), line.get_linewidth()) == ("#ff0000", 3)


def test_a_rule_looks_the_same_in_all_parts_of_a_sweep_and_calls_add_up(four):
    runs = parasol.load(*four)
    with mpl.rc_context({"axes.prop_cycle": mpl.cycler(color="rgby")}):
        whole, axes = parasol.plot(runs).axes[0], Figure().subplots()
        for rule in ("sparta", "demo"):
            parasol.plot(runs.where(rule=rule), ax=axes, labels={"diloco": "DiLoCo"})
    assert looks(axes.lines) == looks(whole.lines[2:0:-1])
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["sparta", "demo"]


def test_a_figure_shows_in_a_notebook_and_has_true_type_fonts(four, tmp_path):
    figure = parasol.plot(*four)
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    figure.savefig(tmp_path / "a.pdf")
    content = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in content
    assert b"/Type3" not in content


def test_labels(write_run):
    paths = [write_run([0, 1], rule=rule, lr=lr) for rule, lr in (("agn", 1), ("adag", 2))]
    assert legend(parasol.plot(*paths, labels=["A", "B"])) == ["A", "B"]
    words = {"adag": "ADAG", "lr": r"$\eta$"}
    assert legend(parasol.plot(*paths, labels=words)) == [r"agn, $\eta$=1", r"ADAG, $\eta$=2"]
    assert legend(parasol.plot(*paths, labels=lambda s: f"at {s['lr']}")) == ["at 1", "at 2"]
    for wrong, message in ((["A"], "give 2"), ({"adga": "A"}, "did you mean 'adag'")):
        with pytest.raises(parasol.InputError, match=message):
            parasol.plot(*paths, labels=wrong)


def test_paths_are_cut_to_what_tells_them_apart(write_run):
    files = ("/home/me/a/d.csv", "/home/me/b/d.csv", "/home/me/e.csv")
    paths = [write_run([0, 1], data=file, data_hash=str(n)) for n, file in enumerate(files)]
    assert legend(parasol.plot(*paths)) == ["data=a/d.csv", "data=b/d.csv", "data=e.csv"]
    assert "home" not in parasol.table(*paths, format="latex")
    assert parasol.summary(*paths).data.tolist() == list(files)


def test_a_legend_is_short_and_says_what_it_leaves_out(write_run):
    agn = write_run([0, 1], optimizer="adam", window=1)
    figure = parasol.plot(agn, write_run([0, 0], rule="diloco", optimizer="sgd", window=500))
    assert legend(figure) == ["agn", "diloco"]
    assert "also differ in window, optimizer" in figure.legends[0].get_title().get_text()
    figure = parasol.plot(write_run([0, 1]), write_run([0, 0], aggregator="krum"))
    assert legend(figure) == ["aggregator=mean", "aggregator=krum"]


def test_no_line_hides_another(write_run):
    below, above = parasol.plot(write_run([0, 1]), write_run([0, 1], rule="adag")).axes[0].lines
    assert below.get_linewidth() > 2 * above.get_linewidth()


def test_equal_staleness_is_drawn_once(tmp_path):
    runs = parasol.sweep(
        problem="beale", rule=["agn", "adag"], workers=[2, 4], cluster="identical", out=tmp_path
    )
    figure = parasol.plot(runs, kind="staleness")
    assert legend(figure) == ["workers=2 (mean 1.0)", "workers=4 (mean 3.0)"]
    assert figure.legends[0].get_title().get_text() == "the same for each rule"


def test_a_metric_that_is_recorded_now_and_then_is_drawn(train):
    path = train("--problem beale --rule adag --steps 2").path
    with h5py.File(path, "r+") as file:
        file["commits/scale"][:] = [np.nan, np.nan, np.nan, 5, np.nan, np.nan, np.nan, 7]
    line = parasol.plot(path, y="commits/scale", x="commits").axes[0].lines[0]
    assert line.get_xydata().tolist() == [[4, 5], [8, 7]]


def test_a_column_that_only_some_rules_have(write_run):
    peer = write_run([0, 1], rule="dsgd", evals={"consensus": [2.0, 1.0]})
    figure = parasol.plot(write_run([0, 1]), peer, y="consensus")
    assert [line.get_ydata().tolist() for line in figure.axes[0].lines] == [[2, 1]]
    assert "not shown: agn" in figure.legends[0].get_title().get_text()


def test_the_frontier_joins_the_groups_that_no_other_beats(write_run):
    results = {"a": (1, 0.5), "b": (2, 0.4), "c": (3, 0.8), "d": (3, 0.7), "e": (4, 0.6)}
    paths = [write_run([0, y], rule=r, evals={"time": [0, x]}) for r, (x, y) in results.items()]
    paths.append(write_run([0, 1], rule="f", status="diverged"))
    figure = parasol.plot(*paths, kind="frontier", x="time")
    assert figure.axes[0].lines[-1].get_xydata().tolist() == [[1, 50], [3, 80], [4, 80]]
    assert legend(figure)[-2:] == ["f (1/1 diverged)", "frontier"]


def test_flags_give_panels_and_names(grid, tmp_path):
    flags = "--where lr=0.02 --x time,bytes --figsize 6,2 --hue rule --rename agn $A$ --out"
    cli.parasol("plot", grid, flags, tmp_path / "a.svg")
    text = (tmp_path / "a.svg").read_text()
    assert all(part in text for part in ('width="432pt"', "bytes sent", "time (s)", "$A$"))
    assert "Oblique" not in text
