"""Rules and other parts in Python on a GPU: against the CPU, and replayed."""

from typing import Any

from .rig import EXAMPLES, HERE, CheckError, Rig, side_by_side

CLASSIC = EXAMPLES / "classic_rules.py"
PARTS = HERE / "python_parts.py"
CASES: dict[str, dict[str, Any]] = {
    "a rule and a compressor": {"rule": f"{CLASSIC}:Downpour", "compression": f"{PARTS}:Halves"},
    "rounds, an attack and an aggregator": {
        "rule": f"{CLASSIC}:DiLoCo",
        "faulty": 1,
        "attack": f"{PARTS}:Shrink",
        "aggregator": f"{PARTS}:Midrange",
    },
    "a peer": {"rule": f"{CLASSIC}:Gossip"},
    "layers and replies": {"rule": f"{EXAMPLES}/streaming_diloco.py:Streaming"},
}
# The compressor may round a value the other way.
TOLERANCE = 1e-3


def python_rules(rig: Rig) -> str:
    gpu = rig.gpu()
    rig.use_python()
    import parasol

    usual: dict[str, Any] = {"data": rig.images, "model": "mlp:12", "workers": 4, "window": 8}
    usual |= {"batch_size": 10, "optimizer": "sgd", "lr": 0.02, "max_commits": 24, "quiet": True}

    def train(**settings: Any) -> parasol.Run:
        rig.seconds_left()
        return parasol.run(out=rig.new_path(), wait=True, **usual | settings)

    def gap(a: parasol.Run, b: parasol.Run) -> float:
        return float(abs(a.column("weights/final") - b.column("weights/final")).max())

    def fault(name: str) -> str:
        try:
            if name in CASES:
                found = gap(train(**CASES[name], devices=gpu), train(**CASES[name]))
            else:
                adag = f"{CLASSIC}:Adag"
                run = train(rule=adag, devices=gpu, clock="real")
                found = gap(run, parasol.replay(run, rule=adag, out=rig.new_path(), quiet=True))
        except Exception as error:
            return f"{name}: {error}"
        tolerance = TOLERANCE if name in CASES else 0
        return "" if found <= tolerance else f"{name}: a weight is {found:.3g} away"

    if faults := list(filter(None, side_by_side(fault, [*CASES, "a replay"]))):
        raise CheckError("\n".join(faults))
    return f"{len(CASES)} runs follow the CPU, and a real run replays"
