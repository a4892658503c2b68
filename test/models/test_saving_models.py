import re

import numpy as np
import pytest
import torch
from torch import nn

import parasol as package
from support import networks
from support.cli import parasol, refusal
from support.networks import accuracy, blobs


@pytest.mark.parametrize("kind", ["pt2", "module", "state dict", "old state dict"])
def test_other_formats_get_a_command_that_works(tmp_path, monkeypatch, npz, kind):
    monkeypatch.chdir(tmp_path)
    module, data = networks.mlp(6, 4, 3), npz(blobs())
    file = tmp_path / ("model.pt2" if kind == "pt2" else "weights.pt")
    if kind == "pt2":
        torch.export.save(torch.export.export(module, (torch.zeros(2, 6),)), file)
    elif kind == "module":
        torch.save(module, file)
    else:
        torch.save(module.state_dict(), file, _use_new_zipfile_serialization=kind == "state dict")
    message = refusal(tmp_path, "run --out run.h5 --model", file, "--data", data)
    assert str(file) in message
    exec(re.search("`(.*)`", message)[1], {"parasol": package, "torch": torch, "module": module})
    assert "43 trained" in parasol("check --model scripted.pt --data", data).stdout


class Unscriptable(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(6, 9), nn.BatchNorm1d(9), nn.Dropout(), nn.Linear(9, 3)
        )

    def forward(self, numbers):
        return (lambda x: self.layers(x))(numbers)


def test_module_that_cannot_be_scripted_keeps_both_modes(train, npz, script):
    arrays, module = blobs(), Unscriptable()
    run = train("--model", script(module), "--data", npz(arrays), "--epochs 5")
    assert run.stderr == ""
    assert module.training
    assert module.layers[1].num_batches_tracked == 0
    package.load_weights(module, run.path)
    assert module.layers[1].num_batches_tracked > 0
    logits = module.eval()(torch.tensor(arrays["x_test"]))
    assert accuracy(logits, arrays["y_test"]) == run["evals/test_accuracy"][-1]


class Different(nn.Linear):
    def forward(self, x):
        return x @ self.weight.t() + (1 if torch.jit.is_scripting() and self.training else 0)


class Branching(nn.Linear):
    def forward(self, x):
        return (lambda y: y if y.sum() > 0 else -y)(super().forward(x))


class Hidden(nn.Linear):
    def loss(self, x):
        return self.forward(x).sum()


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (Different(6, 3), "other outputs in train mode"),
        (nn.Embedding(3, 3, max_norm=0.1), "other outputs"),
        (Branching(6, 3), "nor traced"),
        (Hidden(6, 3), "torch.jit.export"),
        (nn.Linear(6, 3).double(), "module.float"),
        (nn.Linear(6, 3).state_dict(), "takes a module"),
    ],
)
def test_what_torchscript_would_change_is_not_saved(tmp_path, module, message):
    with pytest.raises(package.InputError, match=message):
        package.save_model(module, tmp_path / "model.pt")
    assert not list(tmp_path.iterdir())


def test_saving_leaves_the_callers_random_numbers_alone(tmp_path):
    module = nn.Bilinear(2, 2, 1)
    before = torch.get_rng_state()
    with pytest.warns(UserWarning, match="only the weights were checked"):
        package.save_model(module, tmp_path / "model.pt")
    package.save_model(module, tmp_path / "model.pt", [torch.ones(3, 2)] * 2)
    assert np.array_equal(before, torch.get_rng_state())
