"""Every rule on unequal parts and speeds, with batch norm. No rule is named here."""

import numpy as np
import pytest
import torch
from torch import nn

from parasol import save_model
from support.cli import rule_names, window_for
from support.networks import accuracy, exported, set_weights

ROWS, EPOCHS = 1500, 4
UNEQUAL = "--data.partition dirichlet --data.alpha 0.5 --cluster.speeds 1,0.6,0.3,0.15"


def network():
    return nn.Sequential(nn.Linear(12, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 5))


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    centres, arrays = 3 + random.normal(size=(5, 12)), {}
    for split in ("train", "test"):
        y = arrays[f"y_{split}"] = np.sort(random.integers(0, 5, ROWS))
        arrays[f"x_{split}"] = (centres[y] + random.normal(size=(ROWS, 12))).astype("f4")
    folder = tmp_path_factory.mktemp("task")
    np.savez(folder / "data.npz", **arrays)
    model = save_model(network(), folder / "model.pt")
    return arrays, ("--data", folder / "data.npz", "--model", model, "--batch-size 25", UNEQUAL)


@torch.no_grad()
def with_own_statistics(weights, arrays):
    model = set_weights(network(), weights)
    torch.optim.swa_utils.update_bn([torch.tensor(arrays["x_train"])], model)
    return model.eval()(torch.tensor(arrays["x_test"])).softmax(1)


@pytest.mark.parametrize("rule", rule_names())
def test_the_logged_score_is_that_of_a_model_with_fitting_statistics(train, task, rule):
    arrays, flags = task
    flags = *flags, f"--rule {rule} --window {window_for(rule, 5)} --lr 0.01 --eval-every 1e6"
    run = train(*flags, "--epochs", EPOCHS)
    logged = run["evals/test_accuracy"][-1]
    assert run["evals/test_loss"][-1] < run["evals/test_loss"][0]

    with torch.no_grad():
        outputs = exported(run).eval()(torch.tensor(arrays["x_test"]))
    assert accuracy(outputs, arrays["y_test"]) == pytest.approx(logged, abs=1.1 / ROWS)
    loss = nn.functional.cross_entropy(outputs, torch.tensor(arrays["y_test"]))
    assert loss.item() == pytest.approx(run["evals/test_loss"][-1], rel=1e-4)

    size = len(run["weights/final"])
    members = run.data.get("weights/members", run["weights/final"]).reshape(-1, size)
    recomputed = sum(with_own_statistics(weights, arrays) for weights in members)
    assert accuracy(recomputed, arrays["y_test"]) < logged + 0.01

    run.assert_same_bits(train(*flags, "--max-samples", EPOCHS * ROWS))
