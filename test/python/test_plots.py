import numpy as np
import pytest

import parasol
from parasol.collection import Tuning
from parasol.plotting import KINDS, render
from parasol.positions import positions
from support import cli
from support.sweeps import TINY


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "partition"])
def test_every_kind_is_drawn_with_diverged_runs_among_them(grid, kind):
    runs = parasol.load(grid)
    figure = parasol.plot(runs.where(workers=2) if kind == "timeline" else runs, kind=kind)
    assert any(axes.has_data() for axes in figure.axes)
    assert render(figure, "png", dpi=40).startswith(b"\x89PNG")


@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_formats(tmp_path, grid, suffix, start):
    cli.parasol("plot", grid, "--where workers=2 --title $^$ --out", tmp_path / f"a.{suffix}")
    assert (tmp_path / f"a.{suffix}").read_bytes().startswith(start)


def test_a_curve_is_the_mean_with_its_range(write_run):
    paths = [write_run(curve, seed=n) for n, curve in enumerate([[0, 0.2, 0.5], [0, 0.4, 0.9]])]
    (axes,) = parasol.plot(*paths).axes
    assert axes.lines[0].get_ydata() == pytest.approx([0, 30, 70])
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {0, 20, 40, 50, 90}

    figure = parasol.plot(*paths, write_run([0, 0.1], status="diverged", seed=2))
    assert [line.get_ydata()[-1] for line in figure.axes[0].lines] == [50, 90, 10]
    assert legend(figure) == ["(1/3 diverged)"]


def test_a_rule_keeps_its_colour_and_legends_name_what_differs(grid):
    runs = parasol.load(grid).where(lr=0.02)
    both, alone = parasol.plot(runs.where(workers=2)), parasol.plot(runs.where(rule="sync"))
    assert legend(both) == ["agn", "sync"]
    assert legend(alone) == ["workers=1", "workers=2", "workers=4"]
    colours = [line.get_color() for line in both.legends[0].get_lines()]
    assert colours[0] != colours[1]
    other = parasol.plot(runs.where(rule="sync", workers=2))
    assert other.axes[0].lines[0].get_color() == colours[1]


def test_a_heat_map_has_each_mean_in_its_place(grid):
    runs = parasol.load(grid).where(rule="agn")
    axes = parasol.plot(runs, kind="heatmap", x="lr", y="workers").axes[0]
    files = [cli.Run(path) for path in grid.glob("runs/agn_workers=4_lr=0.02_*.h5")]
    values = axes.images[0].get_array()
    assert values[2, 0] == pytest.approx(np.mean([run["evals/gap"][-1] for run in files]))
    assert values.mask[:, 2].all()


def test_untuned_results_beside_tuned_ones_are_not_cherry_picked(tmp_path, grid):
    plan = {"grid": {"lr": [0.1, 0.2]}, "tune": {"axes": ["lr"]}}
    tuned = parasol.sweep(plan, problem="quadratic", rule="dynsgd", steps=5, out=tmp_path)
    runs = parasol.load(tuned, parasol.load(grid).where(rule="agn"))
    labels = legend(parasol.plot(runs, kind="sensitivity", x="workers"))
    assert labels[1:] == ["agn, lr=0.02", "agn, lr=0.05", "agn, lr=1e+200"]
    assert any("not tuned alike" in note for note in runs.notes)


def test_equal_asynchronous_workers_scale_linearly(tmp_path):
    runs = parasol.sweep(
        problem="quadratic", cluster="identical", max_time=1, workers=[1, 2, 8], out=tmp_path
    )
    line = parasol.plot(runs, kind="scaling").axes[0].lines[0]
    assert line.get_ydata() == pytest.approx([1, 2, 8])


def test_rows_are_placed_by_commits_samples_and_bytes(train):
    flags = (
        "--problem quadratic --workers 2 --window 2 --steps 3 --eval-every 4 --cluster identical"
    )
    run = parasol.Run(train(flags).path)
    # The commits have 2, 2, 1 and 1 steps, and with its pull each sends four doubles.
    assert positions(run, "evals", "commits").tolist() == [0, 2, 4]
    assert positions(run, "evals", "bytes").tolist() == [0, 64, 128]
    assert positions(run, "steps", "samples").tolist() == [2, 2, 4, 4, 5, 6]
    thinned = parasol.Run(train(flags, "--log-every 3").path)
    assert positions(thinned, "evals", "bytes").tolist() == [0, 64, 128]
    assert positions(thinned, "commits", "commits").tolist() == [1, 4]
    assert positions(thinned, "steps", "commits").tolist() == [1, 2]
    with pytest.raises(parasol.InputError, match="thinned"):
        positions(thinned, "commits", "samples")


@pytest.mark.parametrize(
    ("flags", "models"),
    [
        ("--rule sync", 2 * 20),
        ("--rule sync --log-every 3", 2 * 20),
        ("--rule sync --servers 2", 2 * 20),
        ("--rule downpour --compression bf16", 1.25 * 20),
        # Each worker also pulls once to start.
        ("--rule aeasgd", 2 * 20 + 4),
        ("--rule allreduce", 1.5 * 20),
    ],
)
def test_bytes_count_commits_and_pulls(train, flags, models):
    run = parasol.Run(train("--problem tridiagonal:8 --workers 4 --steps 5", flags).path)
    assert positions(run, "evals", "bytes")[-1] == models * 8 * 8


def test_bytes_count_the_pulls_of_restarted_workers(train):
    flags = "--rule ringmaster --rule.restart --rule.threshold 2 --workers 2 --max-commits 6"
    path = train("--problem quadratic --cluster identical --cluster.speeds 1,0.01", flags).path
    # The slow worker pulls again after every second commit of the fast one.
    pulls = np.array([1, 3, 4, 6, 7, 9])
    assert (positions(parasol.Run(path), "commits", "bytes") == 16 * (range(1, 7) + pulls)).all()


def test_curves_are_averaged_where_evaluations_do_not_line_up(write_run):
    first = write_run([0, 0.4, 0.8], evals={"time": [0, 1, 4.0]})
    second = write_run([0, 0.6, 0.6], evals={"time": [0, 2, 4.0]}, seed=1)
    line = parasol.plot(first, second).axes[0].lines[0]
    assert line.get_xdata().tolist() == [0, 1, 2, 4]
    assert line.get_ydata() == pytest.approx([0, 35, (40 + 40 / 3 + 60) / 2, 70])


def test_the_test_set_does_not_pick_among_trials(write_run):
    trials = [
        parasol.Run(write_run([test], evals={"val_accuracy": [val]}, lr=lr, window=window))
        for lr in (1, 2)
        for window, val, test in [(1, 0.5, 0.9), (2, 0.6, 0.7)]
    ]
    tuning = Tuning(("lr", "window"), "final", "val_accuracy", None)
    runs = parasol.Runs(trials, tuning=tuning, trial_runs=trials, are_trials=True)
    figure = parasol.plot(runs, kind="sensitivity", x="lr", metric="test_accuracy")
    assert figure.axes[0].lines[0].get_ydata() == pytest.approx([70, 70])


def test_contours_come_from_the_problem():
    rows = cli.parasol("surface quadratic --region=0,1,2,3 --points 2").stdout
    assert rows == "4,7\n9,13\n"


def test_a_live_sweep(tmp_path, start):
    flags = "--clock real --max-time 1000 --eval-seconds 0.1 --log-every 100 --seed 1,2 --out"
    start("sweep", TINY.replace("--steps 20", ""), flags, tmp_path)
    cli.wait_until(
        lambda: any(len(cli.Run(p)["evals/gap"]) > 1 for p in tmp_path.glob("runs/*.h5"))
    )
    figure = parasol.plot(tmp_path)
    assert len(figure.axes[0].lines[0].get_xdata()) > 1
    assert legend(figure) == ["(2/2 unfinished)"]
    assert "2/2 unfinished" in parasol.table(tmp_path)
