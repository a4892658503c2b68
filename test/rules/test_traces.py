"""Each later rule against NumPy, on four workers of unequal speed."""

import itertools

import numpy as np
import pytest

from support import later_rules as model

COMMITS = 64
CLUSTER = (
    f"--problem tridiagonal:5 --start={','.join(map(str, model.START))} --optimizer sgd "
    f"--lr {model.LR} --cluster.jitter 0 --cluster.speeds {','.join(map(str, model.SPEEDS))}"
)
OUTER = {"window": 3, "outer_lr": 0.6, "momentum": 0.7}
CASES = [
    ("asgd", model.Asgd, {}),
    ("sync", model.Backups, {"backups": 1}),
    ("sync", model.Backups, {"backups": 2}),
    ("eamsgd", model.Eamsgd, {"window": 3, "momentum": 0.8}),
    ("eamsgd", model.Eamsgd, {"window": 1, "momentum": 0.5, "alpha": 0.3}),
    ("ensemble", model.Ensemble, {"window": 2}),
    ("ssp", model.Ssp, {"window": 2, "bound": 2}),
    ("ssp", model.Ssp, {"bound": 0}),
    ("softsync", model.Softsync, {"n": 2}),
    ("dcasgd", model.DcAsgd, {"lambda": 0.4}),
    ("dcasgd", model.DcAsgd, {"lambda": 0.5, "decay": 0.9}),
    ("gem", model.Gem, {"momentum": 0.9, "kappa": 1.5}),
    ("gem", model.Gem, {"momentum": 0.8, "kappa": 1, "keep_own": True}),
    ("gem", model.Gem, {"momentum": 0.7, "kappa": 1, "unclipped": True}),
    ("dana", model.Dana, {"momentum": 0.8}),
    ("dana", model.Dana, {"momentum": 0.7, "slim": True}),
    ("delay-adaptive", model.DelayAdaptive, {}),
    ("ringmaster", model.Ringmaster, {"threshold": 3}),
    ("ringmaster", model.Ringmaster, {"threshold": 3, "restart": True}),
    ("ringleader", model.Ringleader, {}),
    ("rennala", model.Rennala, {"batch": 3}),
    ("fedbuff", model.FedBuff, {"window": 2, "buffer": 3, "outer_lr": 1.3, "power": 0.5}),
    ("slowmo", model.SlowMo, OUTER),
    ("diloco", model.DiLoCo, OUTER),
    (
        "delayed-nesterov",
        model.DelayedNesterov,
        OUTER | {"buffer": 3, "activation": 0.1, "grace": 0},
    ),
]


def check(train, rule, reference, settings):
    flags = [
        f"--{'' if name == 'window' else 'rule.'}{name.replace('_', '-')}={value}"
        for name, value in settings.items()
    ]
    final, order = reference(**settings).run(COMMITS)
    exploded = abs(final).max() > 1e6
    run = train(CLUSTER, f"--rule {rule} --max-commits {COMMITS}", *flags, code=3 * exploded)
    assert list(run["commits/worker"]) == order
    np.testing.assert_allclose(run["weights/final"], final, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize(("rule", "reference", "settings"), CASES, ids=[c[0] for c in CASES])
def test_rule_follows_its_trace(train, rule, reference, settings):
    check(train, rule, reference, settings)


def test_no_trace_could_pass_for_another():
    finals = [reference(**settings).run(COMMITS)[0] for _, reference, settings in CASES]
    assert min(abs(a - b).max() for a, b in itertools.combinations(finals, 2)) > 1e-4


def test_slowmo_at_a_constant_rate_is_bmuf(train):
    check(train, "slowmo", model.Bmuf, OUTER)
