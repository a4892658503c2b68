"""Text, held-out sets, partitions, check, and the settings that are refused."""

import re
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import parasol as package
from parasol import torchscript
from support import networks
from support.cli import ROOT, parasol, refusal
from support.networks import blobs


@pytest.mark.parametrize("name", ["tokens.txt", "tokens.npy", "tokens.bin"])
def test_text_is_cut_into_sequences_and_its_end_held_out(train, tmp_path, spy, name):
    tokens, file = np.arange(203) + (0 if name.endswith("txt") else 1000), tmp_path / name
    if name.endswith("npy"):
        np.save(file, tokens)
    else:
        tokens.astype("u1" if name.endswith("txt") else "u2").tofile(file)
    flags = "--data.sequence-length 10 --data.test 0.1 --data.validation 0.2 --batch-size 1"
    reading = {".txt": "--data.encoding bytes", ".bin": "--data.token-type uint16", ".npy": ""}
    run = train(*spy, "--data", file, flags, reading[file.suffix], "--retire")
    means = tokens[1:201].reshape(20, 10).mean(1)
    assert sorted(run["steps/loss"]) == means[:14].tolist()
    assert run["evals/val_loss"][-1] == means[14:18].mean()
    assert run["evals/test_loss"][-1] == means[18:].mean()


def test_held_out_sets_are_apart_and_the_same_for_every_seed(train, npz, spy):
    powers = 2 ** np.arange(20)
    words = [
        *spy,
        "--data",
        npz({"x": powers, "y": powers}),
        "--batch-size 1 --data.validation 0.25",
    ]
    runs = [train(*words, "--seed", seed) for seed in (1, 2)]
    for run in runs:
        sums = [
            run["steps/loss"].sum(),
            4 * run["evals/val_loss"][0],
            4 * run["evals/test_loss"][0],
        ]
        assert [int(total).bit_count() for total in sums] == [12, 4, 4]
        assert sum(sums) == powers.sum()
    assert runs[0]["evals/test_loss"][0] == runs[1]["evals/test_loss"][0]
    subset = 2 * train(*words, "--data.eval-subset 2 --epochs 2")["evals/test_loss"]
    assert len(set(subset)) == 1
    assert (int(subset[0]) & int(4 * runs[0]["evals/test_loss"][0])).bit_count() == 2


def test_partitions_by_label(train, npz, spy):
    words = [*spy, "--data", npz(blobs()), "--workers 3 --batch-size 1 --retire --data.partition"]
    steps = train(*words, "label").table("steps")
    assert (steps.loss == steps.worker).all()
    steps = train(*words, "dirichlet --data.alpha 0.001").table("steps")
    assert steps.groupby("loss").worker.nunique().tolist() == [1, 1, 1]
    assert steps.loss.value_counts().tolist() == [20, 20, 20]


def test_check_reports_shapes_parameters_time_and_memory(tmp_path, npz):
    data = npz(blobs(200, (3, 32, 32)))
    done = parasol("check --model resnet20 --workers 10 --batch-size 8 --data", data, cwd=tmp_path)
    lines = dict(re.split(r"\s\s+", line.strip()) for line in done.stdout.splitlines())
    twin = networks.resnet20(16)
    count = sum(p.numel() for p in twin.parameters())
    assert lines["input"] == "x float32 (8, 3, 32, 32)"
    assert lines["output"] == "float32 (8, 3)"
    assert (
        lines["parameters"]
        == f"{count} trained, {sum(b.numel() for b in twin.buffers())} in buffers"
    )
    assert lines["optimizer state"] == f"{10 * 2 * 4 * count / 1e6:.3g} MB"
    assert lines["data"] == f"{400 * (3072 * 4 + 8) / 1e6:.3g} MB"
    assert {"replicas", "activations", "server", "step time"} <= lines.keys()
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize(
    "config", sorted((ROOT / "experiments/examples").glob("*.toml")), ids=lambda p: p.stem
)
def test_example_config_is_accepted(tmp_path, config):
    (tmp_path / "kjv.txt").write_text(Path(__file__).read_text())
    assert parasol("check", config, "--batch-size 8", cwd=tmp_path).stderr == ""


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model cnn", "cnn needs images"),
        ("--model lstm", "has fractions"),
        ("--model edsr --data.shape 2,3", "add --data.downscale"),
        ("--model lstm:1,2,3,4", "too many sizes"),
        ("--model resnet20 --model.dropout 0.1", "model.dropout has no effect"),
        ("--model two.pt", "y_train in {} has the label 2 in row"),
        ("--model narrow.pt", "fails on input float32 (3, 6) from x_train in {}"),
        ("--model two.pt --loss mse", "gives (2) for each example, and y_train in {} has ()"),
        ("--model two.pt --model.outputs a,b", "returns no plain tuple"),
        ("--model two.pt --loss model", "does not return one number"),
        ("--model cut.pt", "cut.pt is cut short"),
        ("--loss binary-cross-entropy", "needs 0 to 1"),
        ("--loss msr", "did you mean 'mse'"),
        ("--loss z=mse", "NAME is one of y"),
        ("--loss-weights 2", "no effect on one target"),
        ("--data.labels a", "is no table"),
        ("--data.sequence-length 5", "is no text"),
        ("--data.test 0.5", "has a test set"),
        ("--data.flip", "need images"),
        ("--data.shape 7", "give 6 values"),
        ("--data.channels-last", "has no effect"),
        ("--data.alpha 1", "under data.partition iid"),
        ("--data.partition label --loss mse", "needs one class for each example"),
    ],
)
def test_what_does_not_fit_is_refused(tmp_path, npz, flags, message):
    data = npz(blobs())
    if ".pt" in flags:
        torchscript.script(nn.Linear(6, 2)).save(tmp_path / "two.pt")
        torchscript.script(nn.Linear(5, 3)).save(tmp_path / "narrow.pt")
        (tmp_path / "cut.pt").write_bytes((tmp_path / "two.pt").read_bytes()[:-100])
    assert message.format(data) in refusal(tmp_path, "run --out run.h5 --data", data, flags)


def test_sweep_is_tuned_and_shown_by_the_models_own_metric(tmp_path, npz):
    pixels = np.random.default_rng(0).integers(0, 256, (16, 4, 4), dtype=np.uint8)
    plan = {
        "model": "edsr:1,4",
        "data": {
            "name": npz({"x_train": pixels, "x_val": pixels, "x_test": pixels}),
            "downscale": 2,
        },
        "epochs": 5,
        "grid": {"lr": [1e-6, 1e-2], "seed": [1, 2]},
        "tune": {"axes": ["lr"]},
    }
    runs = package.sweep(plan, out=tmp_path / "sweep")
    assert (runs.metric, runs.trials.metric) == ("test_psnr", "val_psnr")
    assert {run.settings["lr"] for run in runs} == {1e-2}
    psnr = runs[0].column("test_psnr")
    assert package.best(runs[0]) == psnr[runs[0].column("val_psnr").argmax()] > psnr[0]
    assert package.time_to_target(runs[0], psnr.max()) == runs[0].column("time")[psnr.argmax()]
    assert "final test psnr" in package.table(runs)
    page = package.report(runs)
    assert page.count('"title":{"text":"test psnr"}') == 3, "against time, samples and bytes"
    assert "left out" not in page
