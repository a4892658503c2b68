import csv
import io
import json
import re
from html.parser import HTMLParser

import pytest

import parasol
from support import cli
from support.sweeps import sweep


def cells(text):
    return [re.split(r"\s{2,}", line) for line in text.split("\n\n")[0].splitlines()]


def test_means_intervals_and_a_baseline_by_hand(write_run):
    curves = {
        "sync": [[0, 0.1, 0.8], [0, 0.1, 0.82], [0, 0.1, 0.84]],
        "agn": [[0, 0.8, 0.81], [0, 0.8, 0.84], [0, 0.9, 0.87]],
        "adag": [[0, 0.9, 0.9], [0, 0.1, 0.9], [0, 0.1, 0.6]],
    }
    paths = [
        write_run(curve, rule=rule, seed=seed)
        for rule, own in curves.items()
        for seed, curve in enumerate(own)
    ]
    _, sync, agn, adag = cells(parasol.table(*paths, target=0.8, baseline="sync"))
    # With two degrees of freedom t is 4.303, so a standard deviation of 1 gives 2.484.
    assert sync[:2] == ["sync", "82.00 ± 4.97"]
    assert agn[1] == "84.00 ± 7.45"
    assert agn[2:] == ["1.00 ± 0.00", "1.50", "2.00\xd7 (2.00 to 2.00)", "+2.00 ± 2.48"]
    assert adag[2] == "reached 2/3"
    frame = parasol.summary(*paths, target=0.8).set_index("rule")
    assert frame.reached.tolist() == [3, 3, 2]
    assert frame.time_to_target.isna().tolist() == [False, False, True]


def test_survivors_are_never_averaged(tmp_path):
    """A rate at which Beale's function throws out some of the random starts."""
    flags = "--problem beale --optimizer sgd --workers 1 --start-spread 3 --lr 0.01 --seed 1..5"
    done = sweep(tmp_path, flags)
    diverged = len(re.findall(r"diverged .* at its step \d+, with staleness \d+", done.stdout))
    assert 0 < diverged < 5
    for format in ("text", "csv", "markdown", "latex"):
        table = cli.parasol("table", tmp_path / "out", "--format", format).stdout
        assert f"{diverged}/5 diverged" in table
        assert not re.search(r"\d\.\d", table)


def test_each_row_meets_the_baseline_with_its_own_workers(grid):
    runs = parasol.load(grid).where(lr=0.02)
    frame = parasol.summary(runs, baseline="sync").set_index(["rule", "workers"])
    for workers in (1, 2, 4):
        expected = frame.final["agn", workers] - frame.final["sync", workers]
        assert frame.difference["agn", workers] == pytest.approx(expected)


def test_a_baseline_is_never_on_another_task_and_other_differences_are_named(write_run):
    base = write_run([0.5], rule="sync", model="mlp:1", workers=1)
    alike, other = (write_run([0.7], model=model, workers=8) for model in ("mlp:1", "mlp:2"))
    frame = parasol.summary(base, alike, other, baseline="sync")
    assert frame.difference.tolist() == pytest.approx([0, 0.2, float("nan")], nan_ok=True)
    assert "differ from their baseline in workers." in parasol.table(base, alike, baseline="sync")


def test_an_unfinished_run_has_not_missed_the_target(write_run):
    paths = write_run([0.9]), write_run([0.1], status="running", seed=1)
    assert "reached" not in parasol.table(*paths, target=0.5)


def test_columns_name_what_differs_and_no_more(write_run):
    def header(*paths):
        names = list(parasol.summary(*paths))
        return names[: names.index("runs")]

    plain = write_run([0], rule_hash="a")
    adag = write_run([0], rule="adag", config='"rule.gamma" = 1', rule_hash="b")
    assert header(plain, adag) == ["rule"]
    lagging = write_run([0], rule="adag", config="cluster.latency = 1")
    assert header(plain, lagging) == ["rule", "cluster.latency"]
    edited = write_run([0], seed=1, rule_hash="c")
    assert header(plain, edited) == ["rule", "rule_hash"]


def test_rows_name_the_optimizer_and_window_that_come_with_their_rules(write_run):
    agn = write_run([0], optimizer="adam", window=1)
    diloco = write_run([0], rule="diloco", optimizer="sgd", window=500)
    assert [row[:3] for row in cells(parasol.table(agn, diloco))] == [
        ["rule", "window", "optimizer"],
        ["agn", "1", "adam"],
        ["diloco", "500", "sgd"],
    ]


def test_best_is_picked_by_validation_or_else_shown_on_request(write_run):
    curve = [0.1, 0.9, 0.6, 0.7]
    validated = write_run(curve, evals={"val_accuracy": [0.1, 0.5, 0.8, 0.7]})
    assert parasol.best(parasol.Run(validated)) == 0.6
    header, row = cells(parasol.table(validated))
    assert (header[2], row[2]) == ("best by validation", "60.00")

    plain = write_run(curve, rule="sync")
    assert "best" not in parasol.table(plain)
    rows = csv.DictReader(io.StringIO(parasol.table(validated, plain, format="csv")))
    assert [row["best"] for row in rows] == ["0.6", ""]
    asked = cli.parasol("table", plain, "--best").stdout
    assert cells(asked)[1][2] == "90.00"
    assert "picked on the test set" in asked


def test_a_time_that_evaluations_do_not_resolve_is_a_range(write_run):
    def run(rule, time):
        return write_run([0, 0.5, 0.9], rule=rule, evals={"time": time, "version": [0, 50, 100]})

    paths = run("sync", [0, 9, 10.0]), run("agn", [0, 1, 4.0])
    text = parasol.table(*paths, target=0.8, baseline="sync")
    _, sync, agn = cells(text)
    assert (sync[2], agn[2], agn[4]) == ("10.0", "1.00 to 4.00", "unresolved")
    assert "in the rows of agn, the evaluations lie too far apart" in text
    frame = parasol.summary(*paths, target=0.8)
    assert (frame.time_resolution.tolist(), frame.unresolved.tolist()) == ([1, 3], [False, True])


@pytest.mark.parametrize(
    ("curve", "time", "noted"),
    [
        ([0, 0.79, 0.78, 0.81], [0, 8, 9, 10.0], True),
        # A miss.
        ([0, 0.79, 0.78, 0.785], [0, 8, 9, 10.0], True),
        # Smooth; far from the target in its long gap; and often evaluated.
        ([0, 0.78, 0.79, 0.81], [0, 8, 9, 10.0], False),
        ([0, 0.51, 0.5, 0.81], [0, 8, 9, 10.0], False),
        ([0, 0.5, 0.7, 0.79, 0.78, 0.81], [0, 2, 4, 6, 8, 10.0], False),
    ],
)
def test_a_noisy_curve_that_may_have_touched_the_target_unseen_gets_a_note(
    write_run, curve, time, noted
):
    path = write_run(curve, evals={"time": time, "version": [50 * n for n in range(len(time))]})
    assert ("may have touched the target" in parasol.table(path, target=0.8)) == noted


def test_every_warning_reaches_the_table_once(write_run):
    columns = "".join(f"the column 'x{n}' gives the label away\n" for n in range(7))
    runs = parasol.load(
        *(write_run([0], seed=n, attrs={"warnings": f"{columns}idle for {n} s"}) for n in (1, 2)),
        write_run([0], rule="sync"),
    )
    text = parasol.table(runs)
    assert all(text.count(f"in 2 of the runs, the column 'x{n}'") == 1 for n in range(7))
    assert text.count("idle for") == 1
    assert "Note" not in parasol.table(runs.where(rule="sync"))


def test_columns_are_chosen_and_named_and_the_best_is_bold(write_run, tmp_path):
    losses = {"agn": (0.8, 2.0), "adag": (0.9, 3.0), "sync": (0.9, 4.0)}
    paths = [
        write_run([0, accuracy], rule=rule, lr=loss, evals={"test_loss": [9, loss]})
        for rule, (accuracy, loss) in losses.items()
    ]
    columns = {"rule": "Method", "final": "Top-1", "test_loss": "Loss"}
    table = parasol.table(*paths, columns=columns, labels={"adag": "ADAG"})
    assert table.frame.to_dict("list") == {
        "Method": ["agn", "ADAG", "sync"],
        "Top-1": ["80.00", "90.00", "90.00"],
        "Loss": ["2.00", "3.00", "4.00"],
    }
    assert re.findall("<strong>(.*?)<", table._repr_html_()) == ["2.00", "90.00", "90.00"]
    for _ in range(2):
        table.save(tmp_path / "t.tex")
    latex = (tmp_path / "t.tex").read_text()
    assert re.findall(r"\\(\w+rule)", latex) == ["toprule", "midrule", "bottomrule"]
    assert re.findall(r"boldmath (.*?)}", latex) == ["2.00", "90.00", "90.00"]
    for wrong, message in ((["final"], "add the column rule"), (["rule", "finl"], "'final'")):
        with pytest.raises(parasol.InputError, match=message):
            parasol.table(*paths, columns=wrong)


def test_no_choice_of_columns_hides_a_divergence_or_ranks_other_tasks(write_run):
    paths = write_run([0.5], model="a"), write_run([0.9], model="b"), write_run([1], "diverged")
    table = parasol.table(*paths, columns=["model", "time"])
    assert table.frame.iloc[2, 1] == "1/1 diverged"
    assert "strong" not in parasol.table(*paths, format="html")
    paths = [write_run([w / 4 + lr / 10], workers=w, lr=lr) for w in (1, 2) for lr in (1, 2)]
    table = parasol.table(*paths, best_within="workers", format="html")
    assert re.findall("<strong>(.*?)<", table) == ["45.00", "70.00"]


def test_the_only_row_to_reach_the_target_is_best_and_each_split_has_its_own(write_run):
    paths = [
        write_run([0, value], rule=rule, config=f"data.alpha = {alpha}")
        for alpha, values in ((1, (0.5, 0.75)), (2, (0.9, 0.8)))
        for rule, value in zip(("agn", "sync"), values, strict=True)
    ]
    bold = re.findall("<strong>(.*?)<", parasol.table(*paths, target=0.7, format="html"))
    assert bold == ["75.00", "1.00", "90.00"]


def test_formulas_are_kept_only_on_request_and_only_the_users_own(write_run):
    run, columns = write_run([0.5], name="$x$"), {"name": r"$\alpha$ & 5%", "final": None}
    assert r"\$\textbackslash{}alpha" in parasol.table(run, columns=columns).to_latex()
    latex = parasol.table(run, columns=columns, formulas=True).to_latex()
    assert r"$\alpha$ \& 5\%" in latex
    assert r"\$x\$" in latex


def test_columns_that_say_nothing_are_left_out(tmp_path):
    """The gap only falls, so that its best is its last."""
    usual = {"problem": "quadratic", "optimizer": "sgd", "lr": 0.01, "steps": 50}
    runs = parasol.sweep(rule="sync", workers=[2, 4], seed=[1, 2], out=tmp_path, **usual)
    assert list(parasol.table(runs).frame) == ["workers", "final gap"]
    assert "Means over 2 seeds" in parasol.table(runs)


def test_rows_have_names_which_change_without_a_rerun(tmp_path):
    usual = {"problem": "beale", "steps": 5, "rule": ["agn", "adag"], "out": tmp_path}
    before = parasol.sweep(name=["A", "B"], **usual)
    runs = parasol.sweep(name=["Theirs", "Ours"], workers=[4, 2], **usual)
    assert runs.one(name="Ours", workers=4).attrs["run_id"] == before[1].attrs["run_id"]
    assert parasol.table(runs).frame.iloc[:, :2].to_numpy().tolist() == [
        [name, workers] for name in ("Theirs", "Ours") for workers in "42"
    ]
    assert parasol.plot(runs).axes[0].lines[0].get_label() == "Theirs, workers=4"
    assert "name" not in parasol.summary(parasol.sweep(**usual))
    words = "sweep --problem beale --name A --name B --out s"
    assert "has the names 'A' and 'B'" in cli.refusal(tmp_path, words)


NAMES = ["=1+a_b", "R&D <b>x</b>", "50% $x$ {y} #1|~^\\"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text(write_run):
    paths = [write_run([0.5], config=f"data = '{name}'") for name in NAMES]
    rows = list(csv.DictReader(io.StringIO(parasol.table(*paths, format="csv"))))
    assert [row["data"] for row in rows] == ["'=1+a_b", *NAMES[1:]]
    latex = parasol.table(*paths, format="latex")
    assert r"=1+a\_b" in latex
    assert r"R\&D \textless{}b\textgreater{}x" in latex
    assert r"50\% \$x\$ \{y\} \#1\textbar{}\textasciitilde{}\textasciicircum{}\textback" in latex
    markdown = parasol.table(*paths, format="markdown")
    assert "R&amp;D &lt;b&gt;" in markdown
    assert r"\$x\$ {y} #1\|" in markdown
    page = Page(parasol.table(*paths, format="html"))
    assert set(NAMES) <= set(page.texts)
    assert "b" not in page.tags


def test_the_report_is_one_page_with_every_part(tmp_path):
    folders = [
        cli.Images(tmp_path / name.replace("/", ""), 40, seed).folder
        for seed, name in enumerate(NAMES)
    ]
    flags = [word for folder in folders for word in ("--data", folder)]
    sweep(tmp_path, *flags, text='[grid]\nlr = [0.01, 0.1]\nseed = [1, 2]\n[tune]\naxes = "lr"')
    cli.parasol("report", tmp_path / "out", "--title <script>")
    page = Page((tmp_path / "out/report.html").read_text())
    assert "b" not in page.tags
    assert {"<script>", "Results", "Tuning", *(f.name for f in folders)} <= set(page.texts)
    assert all(link.startswith("data:") for link in page.links)
    charts = json.loads(next(text for text in page.texts if text.startswith('[{"traces"')))
    axes = [chart["layout"]["xaxis"]["title"]["text"] for chart in charts]
    assert axes == ["time (s)", "samples", "bytes sent"] * 2
    first = next(trace for trace in charts[1]["traces"] if "name" in trace)
    files = [cli.Run(run.path) for run in parasol.load(tmp_path / "out").groups[0].runs]
    assert first["y"][-1] == pytest.approx(50 * sum(f["evals/test_accuracy"][-1] for f in files))
    assert not any("<" in trace.get("name", "") for trace in charts[0]["traces"])


def test_the_report_leaves_out_what_says_nothing(grid):
    runs = parasol.load(grid).where(lr=0.02, workers=2)
    assert 'alt="Staleness"' in parasol.report(runs)
    assert 'alt="Staleness"' not in parasol.report(runs.where(rule="sync"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("table nowhere", "there is no run file or folder nowhere"),
        ("table notes.txt", "is not a whole Parasol run file"),
        ("table GRID --metric gapp", "did you mean 'gap'"),
        ("table GRID --where wrokers=2", "did you mean 'workers'"),
        ("table GRID --baseline adag", "no run has rule=adag"),
        ("table GRID --format pdf", "invalid choice"),
        ("table GRID --out run.h5", "choose another"),
        ("plot GRID --out figure.doc", "names no format"),
        ("plot GRID --kind staleness --smooth 3 --out a.png", "--smooth has no effect"),
        ("plot GRID --y commits/stalenes --out a.png", "did you mean 'commits/staleness'"),
        ("plot GRID --kind timeline --out a.png", "choose with --where"),
    ],
)
def test_bad_input(tmp_path, grid, words, message):
    (tmp_path / "notes.txt").write_text("notes")
    assert message in cli.refusal(tmp_path, *(grid if w == "GRID" else w for w in words.split()))
