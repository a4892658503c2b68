"""Gives a run file of format 1 the attributes and settings of today's, with their old meaning.

Nothing else in the package knows of old formats.
"""

import re
from collections.abc import Iterable
from typing import Any

from parasol.settings import Settings

OPERATIONAL = (
    *("threads", "quiet", "checkpoint-every", "keep-checkpoint", "listen", "nodes", "head-trains"),
    *("advertise", "certs", "token", "insecure", "node-timeout", "join-timeout"),
)
PATHS = ("data", "init", "cluster.from", "plugin")
HASHES = ("data_hash", "model_hash", "rule_hash", "cluster_hash", "init_hash")

# The columns that Parasol's own models and problems had.
HIGHER = re.compile(r"(test|val)_(\w+_)?(accuracy|psnr)")
LOWER = re.compile(r"(test|val|train)_(\w+_)?(loss|perplexity|bpc)|loss|gap|grad_norm")
TARGETS = ("gap", "test_bpc", "test_perplexity", "test_psnr", "test_accuracy", "test_loss")


def settings_of_format_1(config: Settings) -> Settings:
    """Spells out what had no setting then."""
    rule = config.get("rule")
    implied: Settings = {"optimizer.reset": False}
    if "epochs" in config:
        implied["retire"] = True
    if rule in ("averaging", "easgd", "diloco", "slowmo"):
        implied["last-round"] = "apply"
    if config.get("clock") != "real" and not {"problem", "cluster.from"} & config.keys():
        implied["cluster.small-parts"] = "proportional"
    if "max-samples" in config:
        implied["whole-windows"] = True
    if rule == "gossip":
        implied["rule.overlap"] = False
    if rule in ("softsync", "delay-adaptive"):
        implied["rule.damp"] = "gradient"
    if rule in ("sync", "allreduce"):
        implied["rule.weigh"] = "rows"
    if config.get("schedule", "constant") != "constant" or config.get("schedule.warmup"):
        implied["schedule.pace"] = "equal"
    return implied | config


def deciding_of_format_1(settings: Settings, attrs: dict[str, Any]) -> Settings:
    deciding = {n: v for n, v in settings.items() if n not in (*OPERATIONAL, *PATHS)}
    if str(settings.get("model")).startswith("/"):
        del deciding["model"]
    if settings.get("clock") == "real" and "threads" in settings:
        deciding["threads"] = settings["threads"]
    if "cards" in attrs:
        deciding["devices"] = "cuda"
        if deciding.get("server-device") != "cpu":
            deciding.pop("server-device", None)
    else:
        deciding |= {"devices": "cpu"}
        for name in ("server-device", "deterministic"):
            deciding.pop(name, None)
    # Only the rule's code had a hash of its own, so the whole build stands for the rest.
    deciding["engine_hash"] = attrs.get("build_hash", "")
    return deciding | {name: attrs[name] for name in HASHES if name in attrs}


def metrics_of_format_1(settings: Settings, columns: Iterable[str]) -> dict[str, str]:
    """The attributes that declare them. Those of a plug-in's model were not stored."""
    names = list(columns)
    from_plugin = "plugin" in settings and not {"data", "problem"} & settings.keys()
    known = [] if from_plugin else names
    return {
        "target_metric": next((name for name in TARGETS if name in names), "test_loss"),
        "higher_is_better": "\n".join(filter(HIGHER.fullmatch, known)),
        "lower_is_better": "\n".join(filter(LOWER.fullmatch, known)),
    }
