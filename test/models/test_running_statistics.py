"""Each evaluated or exported model has the statistics of its own weights, on all the data."""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as f
from torch.optim.swa_utils import update_bn

import parasol as package
from support import networks
from support.cli import Run, parasol, refusal
from support.networks import blobs, exported, set_weights
from support.reference import flat


def two_norms(momentum=0.1):
    first, second = (nn.BatchNorm1d(8, momentum=momentum) for _ in range(2))
    middle = [first, nn.ReLU(), nn.Dropout(0.5), nn.Linear(8, 8), second]
    return nn.Sequential(nn.Linear(6, 8), *middle, nn.Linear(8, 3))


def recomputed(module, weights, x):
    """By PyTorch, on one batch and without dropout."""
    twin = set_weights(copy.deepcopy(module), weights)
    for part in twin.modules():
        if isinstance(part, nn.Dropout):
            part.p = 0
    update_bn([torch.as_tensor(x)], twin)
    return twin.eval()


def statistics(module):
    return flat(buffer for buffer in module.buffers() if buffer.is_floating_point())


class Unscriptable(nn.Sequential):
    def forward(self, x):
        return (lambda: nn.Sequential.forward(self, x))()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make", [two_norms, lambda: two_norms(None), lambda: Unscriptable(*two_norms(0.001))]
)
def test_the_centre_gets_its_own(train, npz, script, make):
    arrays, module = blobs(), make()
    flags = "--rule easgd --window 2 --batch-size 5 --lr 0.05 --data.partition label"
    run = train("--model", script(module, torch.rand(4, 6)), "--data", npz(arrays), flags)
    expected = recomputed(module, run["weights/final"], arrays["x_train"])
    x, y = torch.tensor(arrays["x_test"]), torch.tensor(arrays["y_test"])
    assert torch.allclose(exported(run)(x), expected(x), atol=1e-4)
    loss = f.cross_entropy(expected(x), y).item()
    assert run["evals/test_loss"][-1] == pytest.approx(loss, rel=1e-4)


def test_each_member_gets_its_own_also_after_a_resume(train, npz, script):
    arrays, module = blobs(), two_norms()
    data, x = npz(arrays), torch.tensor(arrays["x_test"])
    flags = "--rule ensemble --batch-size 5 --lr 0.05 --keep-checkpoint"
    path = train("--model", script(module), "--data", data, flags).path
    parasol("resume", path, "--epochs 2")
    run = Run(path)
    members = [
        recomputed(module, weights, arrays["x_train"])
        for weights in run["weights/members"].reshape(4, -1)
    ]
    expected = (sum(member(x).softmax(1) for member in members) / 4).log().detach()
    assert torch.allclose(exported(run)(x), expected, atol=1e-4)
    loss = f.nll_loss(expected, torch.tensor(arrays["y_test"])).item()
    assert run["evals/test_loss"][-1] == pytest.approx(loss, rel=1e-4)
    parasol("predict", path, "--data", data, "--out", path.with_suffix(".npy"))
    assert np.allclose(np.load(path.with_suffix(".npy")), expected, atol=1e-4)
    package.load_weights(module, path.with_suffix(".pt"), member=2)
    assert np.allclose(statistics(module), statistics(members[2]), atol=1e-5)


def test_a_built_in_gets_them_without_augmentation(train, npz):
    arrays = blobs(24, (3, 8, 8))
    run = train("--model resnet20:4 --data.pad 2 --data", npz(arrays))
    expected = recomputed(networks.resnet20(), run["weights/final"], arrays["x_train"])
    assert np.allclose(statistics(exported(run)), statistics(expected), rtol=1e-3, atol=1e-4)


def test_a_sample_of_sorted_data_stands_for_all(train, npz, script):
    y = np.repeat([0, 1], 15000)
    x = (np.random.default_rng(0).normal(size=len(y)) + 10 * y).astype("f4")[:, None]
    data = npz({"x_train": x, "y_train": y, "x_test": x[::500], "y_test": y[::500]})
    module = nn.Sequential(nn.BatchNorm1d(1), nn.Linear(1, 2))
    run = train("--model", script(module), "--data", data, "--max-commits 2")
    assert run["weights/buffers"][:2] == pytest.approx([5, 26], rel=0.03)


class Kinds(nn.Module):
    def __init__(self):
        super().__init__()
        self.instance = nn.InstanceNorm1d(2, track_running_stats=True)
        self.frozen = nn.BatchNorm1d(2).eval()
        self.head = nn.Linear(6, 3)
        self.register_buffer("average", torch.zeros(2, 3))
        self.register_buffer("teacher", torch.zeros(3))

    def forward(self, x):
        if self.training:
            self.average.lerp_(x.mean(0), 0.01)
            self.teacher.lerp_(self.head.bias.detach(), 0.01)
        return self.head((self.frozen(self.instance(x)) + x - self.average).flatten(1))


def test_other_averages_of_the_data_follow_and_the_rest_stay(train, npz, script):
    arrays, module = blobs(60, (2, 3)), Kinds()
    x = arrays["x_train"]
    run = train("--model", script(module, torch.rand(4, 2, 3)), "--data", npz(arrays), "--lr 0")
    state = exported(run).state_dict()
    assert np.allclose(state["instance.running_mean"], x.mean((0, 2)), atol=1e-5)
    assert np.allclose(state["instance.running_var"], x.var(2, ddof=1).mean(0), atol=1e-5)
    assert np.allclose(state["average"], x.mean(0), atol=1e-4)
    assert state["frozen.running_var"].tolist() == [1, 1]
    assert (state["teacher"].abs() <= 0.011 * module.head.bias.abs()).all()


def test_a_model_without_statistics_refuses_the_setting(tmp_path, npz):
    said = refusal(tmp_path, "check --model.statistics running --data", npz(blobs()))
    assert "has no running statistics" in said
