"""Whole runs behind a backbone."""

import json
import signal

import keras
import numpy as np
import pytest

import lifelong_vae
from lifelong_vae.cli import commands
from lifelong_vae.models.backbones.backbone import Backbone
from lifelong_vae.reproduction.results import of_one_run
from lifelong_vae.runs.folder import RunFolder
from tests import toy_runs
from tests.toys import outcome, random_pixels, stop_at

pytestmark = pytest.mark.slow
toy_world = pytest.fixture(autouse=True)(toy_runs.toy_world)


def stripes(classes, count=20, seed=0):
    """Class n has bright lines at every (n + 2)th row."""
    labels = np.repeat(classes, count)
    lines = np.arange(12) % (labels[:, None] + 2) == 0
    noise = random_pixels(len(labels), 12, 3, seed) // 32
    return noise + np.uint8(160) * lines[:, :, None, None], labels


@pytest.fixture
def passed(monkeypatch):
    """How many images have gone through a backbone."""
    counts, values = [], Backbone.values

    def counted(backbone, pixels, *size):
        counts.append(len(pixels))
        return values(backbone, pixels, *size)

    monkeypatch.setattr(Backbone, "values", counted)
    return counts


def test_a_discriminant_learns_resumes_and_takes_new_classes(tmp_path, monkeypatch, passed):
    flags = {"objective": "classification", "patches": 4, "mirror_patches": "no"}
    flags["stream"] = stripes([0, 1])
    model = lifelong_vae.train(**flags, run_dir=tmp_path / "a")
    assert sum(passed) == 40 + 32  # And the made-up images that it is checked on.
    assert model.metrics["overall"]["accuracy"] == 100
    assert model.metrics["memory"]["peak"] == 0
    assert "given" not in model.metrics

    with monkeypatch.context() as patch:
        stop_at(patch, 1, lambda: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            lifelong_vae.train(**flags, run_dir=tmp_path / "b")
    lifelong_vae.train(**flags, run_dir=tmp_path / "b")
    assert outcome(tmp_path / "b") == outcome(tmp_path / "a")

    later = model.learn(*stripes([2, 3]), run_dir=tmp_path / "c")
    images, labels = stripes([0, 1, 2, 3], 3, seed=1)
    assert later.predict(images).tolist() == labels.tolist()
    direct = np.asarray(later.keras_model(images))
    assert direct == pytest.approx(later.predict_proba(images), abs=1e-3)
    with pytest.raises(lifelong_vae.InputError, match="behind a backbone"):
        later.reconstruct(images)
    (tmp_path / "c/checkpoint/backbone.npz").unlink()
    with pytest.raises(lifelong_vae.InputError, match="not a readable backbone"):
        lifelong_vae.load(tmp_path / "c")


def test_a_mixture_models_and_routes_by_features(tmp_path):
    tasks = [stripes([0, 1]), stripes([2, 3])]
    flags = {"objective": "classification", "patches": 4, "min_updates": 100}
    model = lifelong_vae.train(tasks=tasks, **flags, run_dir=tmp_path / "run")
    assert model.metrics["routing"][0][1] == model.metrics["routing"][1][0] == 0
    assert model.metrics["overall"]["accuracy"] == 100
    assert model.encode(tasks[0][0], component=0).shape == (40, 32 + 4)


def test_a_registered_backbone_is_kept_and_says_that_it_is_pretrained(tmp_path, monkeypatch):
    class Mine(lifelong_vae.Network):
        pretrained = True

        def backbone(self):
            return keras.layers.Conv2D(2, 3, 3, kernel_initializer=keras.initializers.Orthogonal())

    monkeypatch.setitem(lifelong_vae.NETWORKS, "mine", Mine)
    np.savez(tmp_path / "mnist.npz", **dict(np.load(tmp_path / "toy.npz")))
    flags = {"stream": "split_mnist", "method": "er", "scale": "tiny", "backbone": "mine"}
    model = lifelong_vae.train(**flags, data_dir=tmp_path, run_dir=tmp_path / "run")
    assert model.metrics["given"] == ["given a pretrained backbone, mine"]
    assert json.loads((tmp_path / "run/config.json").read_text())["backbone"] == {"features": 162}
    assert not of_one_run(RunFolder(tmp_path / "run"))

    before = outcome(tmp_path / "run")
    monkeypatch.setattr(keras.initializers, "Orthogonal", keras.initializers.Zeros)
    monkeypatch.setattr("sys.argv", ["", str(tmp_path / "run"), f"--data_dir={tmp_path}"])
    commands.evaluate()
    assert outcome(tmp_path / "run") == before
