"""What every registered method must do, for every objective that it serves."""

import signal
from dataclasses import replace
from itertools import permutations

import keras
import numpy as np
import pytest

import lifelong_vae
from lifelong_vae.building.build import build
from lifelong_vae.building.resolve import resolve
from lifelong_vae.building.scripts import SCRIPTS
from tests import toy_runs
from tests.methods import pins
from tests.methods.pins import CASES, REGISTRIES, settings_of
from tests.toys import learn, random_pixels, stop_at, train

toy_world = pytest.fixture(autouse=True)(toy_runs.toy_world)


def pinned_run(case, folder):
    pins.write_shapes(folder)
    outcome = pins.train_case(case, folder / "whole")
    pin = pins.read_pins(keras.backend.backend())["-".join(case)]
    assert pins.fingerprint(outcome) == pins.within_rounding_of(pin)
    return outcome


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_every_case_has_a_pin_that_no_other_method_passes(backend):
    pinned = pins.read_pins(backend)
    assert set(pinned) == set(map("-".join, CASES))
    for (first, first_pin), (second, second_pin) in permutations(pinned.items(), 2):
        assert first_pin != pins.within_rounding_of(second_pin), f"{first} passes as {second}"


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_every_pinned_classifier_has_learned(backend):
    accuracies = [pin["accuracy"] for pin in pins.read_pins(backend).values() if "accuracy" in pin]
    assert min(accuracies) > 1.5 * 100 / pins.CLASSES


def is_main(case):
    """One objective of each method, with labels if it takes any."""
    kind, objective, name = case
    served = REGISTRIES[kind][name].Config.objectives
    return objective == ("classification" if "classification" in served else served[0])


@pytest.mark.pin
@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_it_gives_its_pinned_result(case, tmp_path):
    pinned_run(case, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("case", list(filter(is_main, CASES)), ids="-".join)
def test_the_contract(case, tmp_path, monkeypatch, capsys):
    """A second run is an empty subclass's, has other test images, and is stopped on the way."""
    kind, objective, name = case
    settings = settings_of(*case)
    whole = pinned_run(case, tmp_path)

    stages, parent = [], REGISTRIES[kind][name]
    monkeypatch.setitem(REGISTRIES[kind], "child", type("Child", (parent,), {}))
    monkeypatch.setattr(parent, "begin", lambda m, s, f=parent.begin: stages.append(s) or f(m, s))
    monkeypatch.setitem(pins.OWN_FLAGS, "child", pins.OWN_FLAGS.get(name, {}))
    child = settings_of(kind, objective, "child")
    assert replace(child, method=name) == settings
    pins.write_shapes(tmp_path, test_seed=2)
    stop = 2 * whole["metrics"]["updates"] // 3
    with monkeypatch.context() as patch:
        stop_at(patch, stop, lambda: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            train(child, tmp_path / "stopped")
    assert train(child, tmp_path / "stopped")["weights"] == whole["weights"]
    assert f"Resuming after {stop} updates" in capsys.readouterr().out

    # Each training image came once, with nothing but its label, and a stream's in even batches.
    passes = max(1, getattr(settings, "shuffled_passes", 0))
    assert sum(map(len, stages)) == (passes * 64 if kind == "stream" else 3 * 32)
    assert all(set(each.columns) <= {"pixels", "labels"} for each in stages)
    is_told = getattr(settings, "needs_boundaries", False)
    assert {len(each) for each in stages} == {8 if kind == "stream" else 32}
    assert ("given task boundaries" in whole["metrics"].get("given", ())) == is_told

    model = lifelong_vae.load(tmp_path / "stopped")
    assert model.components == whole["metrics"]["components"]
    use = model.predict_proba if objective == "classification" else model.reconstruct
    assert use(random_pixels(3, 12)[[0, 1, 0]])[[0, 1]] == pytest.approx(
        use(random_pixels(3, 12)[:2]), abs=1e-5
    )


@pytest.mark.parametrize("name", list(lifelong_vae.STREAM_METHODS))
def test_it_keeps_its_budget(name):
    chosen = {"network": "toy", "image_size": 4, "batch_size": 8, "memory_budget": 50}
    chosen["memory_budget"] *= 10 if name == "srda" else 1  # Its statistics count as bytes.
    method = build(resolve(SCRIPTS["stream"], method=name, scale="small", **chosen)).method
    if method.recipe.needs_boundaries:
        method.boundaries = [10, 20]
    for seed in range(20):
        labels = np.zeros(8, "i4") if method.network.classes else None
        learn(method, random_pixels(8, seed=seed), labels, train=False)
        assert len(method.memory) <= 50
    assert 8 * (not name.startswith(("iid", "slda", "srda"))) <= method.peak <= 50
