"""What every registered method must do, for every objective that it serves."""

import json
import signal
from dataclasses import replace

import keras
import numpy as np
import pytest

import lifelong_vae
from lifelong_vae.config import plugins
from lifelong_vae.config.settings import Settings
from tests import toy_runs
from tests.toy_runs import toy, write_toys
from tests.toys import ROOT, random_pixels, stop_at, train

plugins.load([ROOT / "examples" / name for name in ("agem.py", "hardest.py", "lwf.py")])

pytestmark = pytest.mark.slow
toy_world = pytest.fixture(autouse=True)(toy_runs.toy_world)

REGISTRIES = {"tasks": lifelong_vae.TASK_METHODS, "stream": lifelong_vae.STREAM_METHODS}
CASES = [
    (kind, objective, name)
    for kind, methods in REGISTRIES.items()
    for name, method in methods.items()
    for objective in method.Config.objectives
]
PINNED = json.loads((ROOT / "tests/methods/pinned.json").read_text())[keras.backend.backend()]
"""The sum of the weights' sizes, and the scores. Only a change that is meant may move them."""


def settings_of(kind, objective, name) -> Settings:
    settings = toy(f"{kind} {objective}", name, evaluate_every=99)
    if getattr(settings, "needs_boundaries", False):  # Some compile again for each task.
        return replace(settings, stream="toy+together=2,toy+invert+shuffle")
    reuses = kind == "tasks" and "threshold" in settings.in_effect
    return replace(settings, tasks=f"{settings.tasks},toy+mirror") if reuses else settings


def assert_pinned(case, outcome):
    weights = sum(np.abs(np.frombuffer(w, "f4")).sum() for part in outcome["weights"] for w in part)
    found = {"weights": weights, **outcome["metrics"]["overall"]}
    if (name := "-".join(case)) in PINNED:
        assert found == pytest.approx(PINNED[name], rel=2e-3, abs=2e-3)
    assert np.isfinite(list(found.values())).all()


def is_main(case):
    """One objective of each method, with labels if it takes any."""
    kind, objective, name = case
    served = REGISTRIES[kind][name].Config.objectives
    return objective == ("classification" if "classification" in served else served[0])


@pytest.mark.parametrize("case", [each for each in CASES if not is_main(each)], ids="-".join)
def test_it_gives_its_pinned_result(case, tmp_path):
    assert_pinned(case, train(settings_of(*case), tmp_path / "run"))


@pytest.mark.parametrize("case", list(filter(is_main, CASES)), ids="-".join)
def test_the_contract(case, tmp_path, monkeypatch, capsys):
    """A second run is an empty subclass's, has other test images, and is stopped on the way."""
    kind, objective, name = case
    settings = settings_of(*case)
    whole = train(settings, tmp_path / "whole")
    assert_pinned(case, whole)

    stages, parent = [], REGISTRIES[kind][name]
    monkeypatch.setitem(REGISTRIES[kind], "child", type("Child", (parent,), {}))
    monkeypatch.setattr(parent, "begin", lambda m, s, f=parent.begin: stages.append(s) or f(m, s))
    child = settings_of(kind, objective, "child")
    assert replace(child, method=name) == settings
    write_toys(tmp_path, test_seed=2)
    stop = 2 * whole["metrics"]["updates"] // 3
    with monkeypatch.context() as patch:
        stop_at(patch, stop, lambda: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            train(child, tmp_path / "stopped")
    assert train(child, tmp_path / "stopped")["weights"] == whole["weights"]
    assert f"Resuming after {stop} updates" in capsys.readouterr().out

    # Each training image came once, with nothing but its label, and a stream's in even batches.
    assert sum(map(len, stages)) == 32 * len(settings.sources)
    assert all(set(each.columns) <= {"pixels", "labels"} for each in stages)
    is_told = getattr(settings, "needs_boundaries", False)
    assert ({len(each) for each in stages} == {8 if kind == "stream" else 32}) != is_told
    assert ("given task boundaries" in whole["metrics"].get("given", ())) == is_told

    model = lifelong_vae.load(tmp_path / "stopped")
    assert model.components == whole["metrics"]["components"]
    use = model.predict_proba if objective == "classification" else model.reconstruct
    assert use(random_pixels(3, 12)[[0, 1, 0]])[[0, 1]] == pytest.approx(
        use(random_pixels(3, 12)[:2]), abs=1e-5
    )


@pytest.mark.parametrize("name", list(lifelong_vae.STREAM_METHODS))
def test_it_keeps_its_budget(name, tmp_path, monkeypatch):
    from lifelong_vae.config.resolve import SCRIPTS, resolve
    from lifelong_vae.objectives.registry import job_for
    from tests.toys import learn

    chosen = {"network": "toy", "image_size": 4, "batch_size": 8, "memory_budget": 50}
    method = job_for(resolve(SCRIPTS["stream"], method=name, scale="small", **chosen)).method()
    if method.recipe.needs_boundaries:
        method.boundaries = [10, 20]
    for seed in range(20):
        labels = np.zeros(8, "i4") if method.network.classes else None
        learn(method, random_pixels(8, seed=seed), labels, train=False)
        assert len(method.memory) <= 50
    assert 8 * (not name.startswith(("iid", "slda", "srda"))) <= method.peak <= 50
