"""A plug-in never stands in for something else of the same name."""

import os

import pytest

from support.cli import parasol, refusal


@pytest.fixture
def plugin(plugins):
    return plugins / "named.so"


def refused(folder, plugin, model="mine", problem="mine"):
    names = {**os.environ, "MODEL": model, "PROBLEM": problem}
    return refusal(folder, "run --plugin", plugin, "--out run.h5 --model", model, env=names)


def test_built_in_names_are_taken(tmp_path, plugin):
    for name in ("mlp", "cnn", "resnet20", "edsr", "lstm", "transformer"):
        assert f"{name}, which is taken" in refused(tmp_path, plugin, model=name)
    for name in ("beale", "logistic"):
        assert f"{name}, which is taken" in refused(tmp_path, plugin, problem=name)


def test_a_model_file_of_the_same_name_is_not_passed_over(tmp_path, plugin):
    (tmp_path / "mine").touch()
    assert "write ./mine for the file" in refused(tmp_path, plugin)


def test_a_plugins_static_objects_are_destroyed_at_the_end(tmp_path, plugin):
    names = {**os.environ, "MODEL": "mine", "PROBLEM": "mine", "OWN_LOG": str(tmp_path / "log")}
    parasol("rules --plugin", plugin, env=names)
    assert (tmp_path / "log").read_text() == "loaded"
