"""A short run of every method and objective on images that can be learned, and what it must give.

Only a change that is meant may move a pin. After one, rewrite them on each backend:

    python -m tests.methods.pins
"""

import json
import tempfile
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import layers

import lifelong_vae
from lifelong_vae.building import plugins
from lifelong_vae.models import networks
from tests.toy_networks import ToyClassifier
from tests.toy_runs import toy, unoptimised_graphs
from tests.toys import ROOT, train, with_noise

plugins.load([ROOT / "examples" / name for name in ("agem.py", "hardest.py", "lwf.py")])

PINS_FILE = Path(__file__).with_name("pinned.json")
REGISTRIES = {"tasks": lifelong_vae.TASK_METHODS, "stream": lifelong_vae.STREAM_METHODS}
CASES = [
    (kind, objective, name)
    for kind, methods in REGISTRIES.items()
    for name, method in methods.items()
    for objective in method.Config.objectives
]
CLASSES, TRAINING_IMAGES = 4, 64
OWN_FLAGS = {
    "vcl": {"epochs": 12, "learning_rate": 0.02},
    "gdumb": {"epochs": 8.0},
    "iid_offline": {"epochs": 2.0},
    "frcl": {"jitter": 0.1},  # Its kernel would otherwise amplify rounding.
}


class Steady(ToyClassifier):
    """It has no bias before a normalisation. That bias's gradient would be only rounding error,
    which Adam turns into full steps, so two processors would give different weights.
    """

    def encoder_trunk(self):
        initializer = networks.seeding.kernel_initializer("glorot")
        dense = layers.Dense(8, use_bias=False, kernel_initializer=initializer)
        normalisation = layers.BatchNormalization(momentum=0.5)
        return networks.Stack([layers.Flatten(), dense, normalisation, layers.Activation("tanh")])

    decoder_trunk = classifier_trunk = encoder_trunk


lifelong_vae.NETWORKS["steady"] = Steady


def write_shapes(folder, test_seed=1):
    """Each class is a coarse pattern under noise. A pair is such an image and its negative."""
    patterns = np.random.default_rng(0).integers(2, size=(CLASSES, 3, 3, 1)) * 191 + 32
    patterns = patterns.repeat(4, axis=1).repeat(4, axis=2)
    labels = np.arange(TRAINING_IMAGES) % CLASSES
    images = with_noise(patterns[labels], 40)
    tests = with_noise(patterns[labels[:16]], 40, test_seed)
    np.savez(
        folder / "shapes.npz", x_train=images, y_train=labels, x_test=tests, y_test=labels[:16]
    )
    pairs = {"a_train": images[:16], "b_train": ~images[:16], "a_test": tests, "b_test": ~tests}
    np.savez(folder / "pairs.npz", **pairs)


def settings_of(kind, objective, name):
    """On tasks, LIMix adds a component for the second and reuses one for the third."""
    if objective == "translation":
        return toy("tasks translation", name, evaluate_every=99, optimizer="sgd")
    flags = {"network": "steady", "evaluate_every": 99, "learning_rate": 0.02}
    if kind == "tasks":
        flags["tasks"] = "shapes+classes=0-1,shapes+classes=2-3,shapes+classes=0-1+mirror"
        if objective == "classification":  # A sharp Gumbel-softmax makes a high rate chaotic.
            flags |= {"learning_rate": 0.005, "epochs": 4}
    else:
        flags["stream"] = "shapes+together=2"
    if objective == "density":  # A pixel that a whole batch shares is the bias that Steady avoids.
        flags |= {"optimizer": "sgd", "learning_rate": 0.1}
    return toy(f"{kind} {objective}", name, **flags | OWN_FLAGS.get(name, {}))


def train_case(case, folder):
    """The run's outcome. A classifier's also has its probabilities for dimmed test images."""
    outcome = train(settings_of(*case), folder)
    if case[1] == "classification":
        with np.load(folder.parent / "shapes.npz") as shapes:
            outcome["probabilities"] = lifelong_vae.load(folder).predict_proba(
                shapes["x_test"] // 2
            )
    return outcome


def fingerprint(outcome):
    """The run's size, its mean loss, its scores, and three random projections of its weights."""
    weights = np.concatenate([np.frombuffer(w, "f4") for part in outcome["weights"] for w in part])
    weights = weights[np.abs(weights) < 1e29]  # A discriminant marks an unseen class by its bias.
    directions = np.random.default_rng(0).standard_normal((3, len(weights)))
    projections = directions @ weights / np.sqrt(len(weights))
    records = map(json.loads, outcome["log"].splitlines())
    losses = [list(record.values())[1] for record in records if record["event"] == "loss"]
    metrics, probabilities = outcome["metrics"], outcome.get("probabilities")
    return {
        "updates": metrics["updates"],
        "components": metrics["components"],
        "loss": np.mean(losses),
        **{f"projection {number}": value for number, value in enumerate(projections)},
        **metrics["overall"],
        **({} if probabilities is None else {"confidence": probabilities.max(axis=1).mean()}),
    }


def read_pins(backend):
    return json.loads(PINS_FILE.read_text())[backend]


def within_rounding_of(pin):
    return pytest.approx(pin, rel=1e-3, abs=5e-4)


def write_pins(outcomes):
    """With one line for each case, so that a change shows which ones moved."""
    pins = json.loads(PINS_FILE.read_text())
    pins[keras.backend.backend()] = {
        "-".join(case): {name: float(f"{value:.6g}") for name, value in fingerprint(run).items()}
        for case, run in outcomes.items()
    }
    blocks = []
    for backend, cases in pins.items():
        lines = ",\n".join(f'  "{case}": {json.dumps(pin)}' for case, pin in cases.items())
        blocks.append(f' "{backend}": {{\n{lines}\n }}')
    PINS_FILE.write_text("{\n" + ",\n".join(blocks) + "\n}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, unoptimised_graphs():
        write_shapes(Path(scratch))
        write_pins({case: train_case(case, Path(scratch, "-".join(case))) for case in CASES})
