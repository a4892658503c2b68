"""export, predict, load_model, load_weights and --init."""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn import functional as f

import parasol as package
from support import networks
from support.cli import parasol, refusal
from support.networks import blobs, exported, set_weights


def predicted(run, data, *words, suffix=".npy"):
    out = run.path.with_suffix(suffix)
    parasol("predict", run.path, "--force --data", data, *words, "--out", out)
    return pd.read_csv(out) if suffix == ".csv" else np.load(out)


@pytest.mark.parametrize(
    ("model", "make"),
    [("mlp:7", lambda: networks.mlp(192, 7, 3)), ("resnet20:4", networks.resnet20)],
)
def test_built_in_reaches_the_users_module(train, npz, model, make):
    arrays = blobs(24, (3, 8, 8))
    data, module = npz(arrays), make().eval()
    run = train("--model", model, "--data", data, "--epochs 3")
    package.load_weights(module, run.path)
    x = torch.tensor(arrays["x_test"])
    logits = module(x).detach()
    loss = f.cross_entropy(logits, torch.tensor(arrays["y_test"])).item()
    assert loss == pytest.approx(run["evals/test_loss"][-1], rel=1e-5)
    assert torch.allclose(exported(run)(x), logits, atol=1e-5)
    for source in (run.path, run.path.with_suffix(".pt")):
        assert torch.allclose(package.load_model(source)(x), logits, atol=1e-5)
    assert np.allclose(predicted(run, data), logits, atol=1e-5)
    with pytest.raises(package.InputError, match="give the module it trained"):
        package.load_weights(nn.Linear(2, 2), run.path.with_suffix(".pt"))


def test_table_is_standardised_and_read_by_column_names(train, tmp_path):
    arrays = blobs()
    frame = pd.DataFrame(arrays["x_train"].astype(float) * 50 + 1e9, columns=list("abcdef"))
    frame["fixed"] = 0.1
    frame["label"] = np.array(["=cat", "dog", 'a "b", c'])[arrays["y_train"]]
    (tmp_path / "table").mkdir()
    frame.to_csv(tmp_path / "table/train.csv")
    frame[:20].to_csv(tmp_path / "table/test.csv")
    run = train("--model mlp:7 --data.standardize --epochs 60 --data", tmp_path / "table")
    module = networks.mlp(7, 7, 3)
    with pytest.warns(UserWarning, match="standardised"):
        done = package.load_weights(module, run.path)
    assert done.features == [*"abcdef", "fixed"]
    assert done.classes == {"y": sorted(set(frame.label))}
    x = torch.tensor(frame[done.features].to_numpy())
    assert np.allclose(done.mean["x"], x.mean(0), rtol=1e-14)
    assert np.allclose(done.std["x"], [*x.std(0, correction=0)[:6], 1], rtol=1e-6)
    logits = module(((x - done.mean["x"]) / done.std["x"]).float()).detach()
    assert torch.allclose(exported(run)(x), logits, atol=1e-5)

    frame[done.features[::-1]].to_csv(tmp_path / "new.csv", index=False)
    table = predicted(run, tmp_path / "new.csv", suffix=".csv")
    assert np.allclose(table[["y_=cat", 'y_a "b", c', "y_dog"]], logits, atol=1e-5)
    assert set(table.y_class) == {"'=cat", "dog", 'a "b", c'}
    right = table.y_class.str.lstrip("'") == frame.label
    assert right[:20].mean() == run["evals/test_accuracy"][-1] > 0.6


def test_predictions_mark_the_rows_that_the_run_held_out(train, tmp_path):
    arrays, path = blobs(200), tmp_path / "all.csv"
    frame = pd.DataFrame(arrays["x_train"], columns=list("abcdef")).assign(label=arrays["y_train"])
    frame.to_csv(path)
    run = train("--model mlp:7 --data.validation 0.25 --data", path)
    table = predicted(run, path, suffix=".csv")
    assert table.split.value_counts().to_dict() == {"train": 120, "val": 40, "test": 40}
    for name in ("test", "val"):
        rows = table.split == name
        logits = torch.tensor(table.loc[rows, ["y_0", "y_1", "y_2"]].to_numpy())
        loss = f.cross_entropy(logits, torch.tensor(frame.label[rows].to_numpy())).item()
        assert loss == pytest.approx(run[f"evals/{name}_loss"][-1], rel=1e-5)
    frame[::-1].to_csv(tmp_path / "other.csv")
    assert "split" not in predicted(run, tmp_path / "other.csv", suffix=".csv")


def test_a_sweeps_folder_is_not_taken_for_a_run(tmp_path):
    (tmp_path / "sweep/runs").mkdir(parents=True)
    assert "one of the files in sweep/runs" in refusal(tmp_path, "export sweep --out model.pt")


def test_several_outputs_and_an_ensemble(train, tmp_path, npz, script):
    arrays, module = networks.two_head_arrays(), networks.TwoHeads()
    word, numbers = (torch.tensor(arrays[f"x_test.{name}"]) for name in ("word", "numbers"))
    data = npz(arrays)
    run = train("--model", script(module, word, numbers), "--model.outputs size,kind --data", data)
    members = [run["weights/initial"] * 3, run["weights/final"]]
    with torch.no_grad():
        outputs = [set_weights(module, weights)(word, numbers) for weights in members]
    found = predicted(run, data, suffix=".npz")
    assert np.allclose(found["size"], outputs[1][0], atol=1e-6)
    assert np.allclose(found["kind"], outputs[1][1], atol=1e-6)
    assert ".npz" in refusal(tmp_path, "predict", run.path, "--data", data, "--out one.npy")

    with h5py.File(run.path, "a") as file:
        file["weights/members"] = np.concatenate(members)
    size = (outputs[0][0] + outputs[1][0]) / 2
    kind = (outputs[0][1].softmax(1) + outputs[1][1].softmax(1)) / 2
    with torch.no_grad():
        for found in (predicted(run, data, suffix=".npz"), exported(run)(word, numbers)):
            assert np.allclose(found["size"], size, atol=1e-6)
            assert np.allclose(found["kind"], kind.log(), atol=1e-5)
    with pytest.raises(package.InputError, match="2 members"):
        package.load_weights(module, run.path.with_suffix(".pt"))
    package.load_weights(module, run.path.with_suffix(".pt"), member=0)
    assert torch.allclose(module(word, numbers)[0], outputs[0][0])


def test_ensemble_of_built_ins(train, npz):
    arrays, module = blobs(), networks.mlp(6, 4, 3)
    data, x = npz(arrays), torch.tensor(arrays["x_test"])
    run = train("--model mlp:4 --data", data)
    members = [-run["weights/initial"], run["weights/final"]]
    with h5py.File(run.path, "a") as file:
        file["weights/members"] = np.concatenate(members)
    with torch.no_grad():
        mean = sum(set_weights(module, weights)(x).softmax(1) for weights in members) / 2
        assert np.allclose(predicted(run, data), mean.log(), atol=1e-5)
        assert np.allclose(exported(run)(x), mean.log(), atol=1e-5)


class Autoencoder(nn.Linear):
    @torch.jit.export
    def loss(self, x):
        return f.mse_loss(self.forward(x), x)


def test_ensemble_with_a_loss_of_its_own(train, npz, script):
    arrays, module = blobs(), Autoencoder(6, 6)
    data, x = npz(arrays, y_train=None, y_test=None), torch.tensor(arrays["x_test"])
    run = train("--rule ensemble --lr 0.1 --model", script(module), "--data", data)
    with torch.no_grad():
        outputs = [set_weights(module, w)(x) for w in run["weights/members"].reshape(4, -1)]
        assert np.allclose(exported(run)(x), sum(outputs) / 4, atol=1e-6)
    assert np.allclose(predicted(run, data), sum(outputs) / 4, atol=1e-6)
    loss = np.mean([f.mse_loss(output, x) for output in outputs])
    assert run["evals/test_loss"][-1] == pytest.approx(loss, rel=1e-5)


def test_predict_takes_a_bare_array_or_a_split_and_refuses_what_differs(train, tmp_path, npz):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 4, 4), dtype=np.uint8)
    data = npz({"x_train": pixels, "x_test": pixels[:5]})
    run = train("--model edsr:1,4 --data.downscale 2 --data", data)
    assert predicted(run, data, "--split train").shape == (12, 1, 4, 4)
    np.save(tmp_path / "small.npy", pixels / 255)
    larger = exported(run)(torch.tensor(pixels) / 255).detach()
    assert np.allclose(predicted(run, tmp_path / "small.npy"), larger, atol=1e-6)
    assert larger.shape == (12, 1, 8, 8)

    np.save(tmp_path / "bytes.npy", pixels)
    words = ["predict", run.path, "--out new.npy --data"]
    assert "divide by 255" in refusal(tmp_path, *words, "bytes.npy")
    assert "no val set" in refusal(tmp_path, *words, data, "--split val")
    assert "fixed by the run" in refusal(tmp_path, *words, data, "--lr 1")
    assert "would replace" in refusal(tmp_path, *words, data, "--force --out", data)


def test_export_takes_the_runs_own_data_or_none(train, tmp_path, npz):
    data = npz(blobs())
    run = train("--data", data)
    moved = shutil.move(data, tmp_path / "moved.npz")
    words = ["export", run.path, "--out model.pt"]
    parasol("export", run.path, "--out alone.pt", cwd=tmp_path)
    assert "differs from what" in refusal(tmp_path, *words, "--trained-on", npz(blobs(seed=1)))
    parasol(*words, "--trained-on", moved, cwd=tmp_path)
    alone, whole = (torch.jit.load(tmp_path / name) for name in ("alone.pt", "model.pt"))
    assert alone(x := torch.rand(3, 6)).equal(whole(x))
    assert "--force" in refusal(tmp_path, *words)
    assert "analytic" in refusal(tmp_path, "export", train("--problem beale").path, "--out b.pt")


def test_link_keeps_the_name_that_tells_its_format(train, tmp_path, npz):
    (tmp_path / "link.npz").symlink_to(npz(blobs()).rename(tmp_path / "blob"))
    run = train("--data", tmp_path / "link.npz")
    assert exported(run)(torch.zeros(1, 6)).shape == (1, 3)


def test_init_starts_where_a_run_ended(train, tmp_path, npz):
    words = ["--data", npz(blobs(24, (3, 8, 8))), "--model resnet20:2"]
    first = train(*words, "--epochs 3")
    second = train(*words, "--seed 5 --init", first.path)
    assert second["weights/initial"].tolist() == first["weights/final"].tolist()
    assert second["evals/test_loss"][0] == first["evals/test_loss"][-1]
    assert second.attrs["identity"] != train(*words, "--seed 5").attrs["identity"]
    assert "another model" in refusal(tmp_path, "check", *words, "--model cnn --init", first.path)


def test_a_run_cannot_replace_the_file_that_it_starts_from(train, npz, tmp_path):
    data = npz(blobs())
    first = train("--model mlp:4 --data", data)
    words = ["run --model mlp:4 --data", data, "--force --init", first.path, "--out", first.path]
    assert "init's own file" in refusal(tmp_path, *words)


def test_every_metric_declares_its_direction(train, npz):
    run = train("--eval-train --data.validation 0.25 --data", npz(blobs()))
    assert run.attrs["higher_is_better"].split("\n") == ["test_accuracy", "val_accuracy"]
    lower = ["test_loss", "val_loss", "train_loss", "grad_norm"]
    assert run.attrs["lower_is_better"].split("\n") == lower
    assert run.attrs["val_labels"] == 15
