import shutil

import h5py
import numpy as np
import pytest

import parasol
from support import cli
from support.archives import unpack
from support.sweeps import TINY


@pytest.mark.parametrize(
    ("other", "column", "note"),
    [
        ({"data_hash": "b"}, "data_hash", "other contents of data"),
        ({"optimizer_hash": "b"}, "optimizer_hash", "other code"),
        ({"later_hash": "b"}, "later_hash", "other code"),
        ({"threads": 2}, "threads", "other threads"),
        ({"attrs": {"hardware": "b"}}, "hardware", ""),
    ],
)
def test_unlike_runs_are_not_pooled_and_the_table_says_why(write_run, other, column, note):
    usual = dict.fromkeys(["data_hash", "optimizer_hash", "later_hash"], "a")
    usual |= {"clock": "real", "threads": 1, "data": "/d.npz", "attrs": {"hardware": "a"}}
    paths = write_run([0], **usual), write_run([0], seed=1, **usual | other)
    frame = parasol.summary(*paths)
    assert list(frame)[:3] == ["rule", column, "runs"]
    assert frame.runs.tolist() == [1, 1]
    assert note in parasol.table(*paths)


def test_like_runs_are_pooled_wherever_their_files_lay_and_whoever_built_them(write_run):
    paths = [
        write_run([0], seed=n, data=f"/{n}/d.npz", data_hash="a", attrs={"build_hash": str(n)})
        for n in range(2)
    ]
    assert parasol.summary(*paths).runs.tolist() == [2]
    assert "several builds" in parasol.table(*paths)
    moved = write_run([0.5], rule="sync", data="/moved.npz", data_hash="a")
    assert parasol.summary(*paths, moved, baseline="sync").difference.tolist() == [-0.5, 0]


def test_only_what_the_program_says_decides_splits_a_row(train):
    paths = [train(TINY, f"--seed {n} --threads {n} --checkpoint-every {n}9").path for n in (1, 2)]
    assert parasol.summary(*paths).runs.tolist() == [2]


def test_a_baseline_is_never_on_other_contents_of_the_same_file(write_run):
    paths = [
        write_run([0.5], rule=rule, data="/d.npz", data_hash=contents)
        for rule, contents in [("sync", "a"), ("agn", "a"), ("agn", "b")]
    ]
    frame = parasol.summary(*paths, baseline="sync")
    assert frame.difference.isna().tolist() == [False, False, True]


def test_copies_and_replays_are_no_further_seeds(tmp_path, train):
    run = train(TINY, "--clock real").path
    copy, again, third = shutil.copy(run, tmp_path / "copy.h5"), tmp_path / "a", tmp_path / "b"
    cli.parasol("replay", run, "--eval-every 3 --out", again)
    cli.parasol("replay", again, "--out", third)
    assert [kept.path for kept in parasol.load(third, again, run, copy)] == [run]
    assert len(parasol.load(run, train(TINY, "--clock real").path)) == 2
    assert len(parasol.load(train(TINY).path, train(TINY, "--threads 1").path)) == 1


def test_repeats_with_other_results_are_not_left_out_in_silence(train):
    first, second = train(TINY).path, train(TINY).path
    assert not any("other weights" in note for note in parasol.load(first, second).source_notes)
    with h5py.File(second, "r+") as file:
        file["weights/final"][0] += 1
    assert any("other weights" in note for note in parasol.load(first, second).source_notes)


def test_another_clock_is_not_another_build(train):
    table = cli.parasol("table", train(TINY).path, train(TINY, "--clock real").path).stdout
    assert "clock" in table
    assert "another build" not in table


def test_seeds_that_share_their_start_say_so(write_run):
    def seeds(model, starts):
        for seed, start in enumerate(starts):
            path = write_run([0, 0.5 + seed / 9], model=model, seed=seed, lr=1)
            with h5py.File(path, "r+") as file:
                file["weights/initial"] = np.array([0, start], "f4")
            yield path

    runs = parasol.load(*seeds("net.pt", [1, 1]), *seeds("mlp:1", [1, 2]))
    assert parasol.summary(runs).shared_start.tolist() == [True, False]
    assert "in the rows of model=net.pt, all seeds start from the same" in parasol.table(runs)
    assert "same weights" not in parasol.table(runs.where(model="mlp:1"))
    for options in ({}, {"kind": "sensitivity", "x": "lr"}):
        assert "same weights" in parasol.plot(runs, **options).legends[0].get_title().get_text()


def test_format_1_keeps_its_meaning_and_is_not_pooled_with_new_runs(tmp_path, train):
    unpack("format-1.tar.xz", tmp_path, ("gossip.h5", "softsync.h5"))
    gossip, softsync = (parasol.Run(tmp_path / f"{rule}.h5") for rule in ("gossip", "softsync"))
    assert (gossip.settings["rule.overlap"], softsync.settings["rule.damp"]) == (False, "gradient")
    assert parasol.best(gossip) == gossip.evals.gap.min()
    (tmp_path / "old.toml").write_text(softsync.attrs["config"])
    new = train(tmp_path / "old.toml", "--seed 99").path
    assert parasol.summary(softsync, new).runs.tolist() == [1, 1]
