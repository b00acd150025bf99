"""Trains a classifier only on a generator's labelled samples, and another on as many real images.

    python -m benchmarks.labelled_samples RUN fashion_mnist

Both are scored on the source's test images. Each class gets equally many training images.
"""

import argparse
from pathlib import Path

import numpy as np

import lifelong_vae
from lifelong_vae.data.selection import Selection
from lifelong_vae.data.tasks import load_tasks

CLASSIFIERS = {
    "slda on patches": {"method": "slda"},
    "a perceptron on pixels": {
        **{"kind": "tasks", "method": "finetune", "backbone": "none", "network": "grey"},
        **{"classifier_layers": "dense_256", "epochs": 20},
    },
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.labelled_samples", description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("source")
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("--data_dir", type=Path, default=Path("datasets"))
    options = parser.parse_args()
    generator = lifelong_vae.load(options.run)
    side, _, channels = generator.image_shape
    (task,) = load_tasks([options.source], Selection(side, channels=channels), options.data_dir)
    classes, count = generator.classes, options.images // len(generator.classes)
    training_sets = {
        "samples": [
            generator.sample(count, seed=n, label=label) for n, label in enumerate(classes)
        ],
        "real images": [task.train.pixels[task.train.labels == label][:count] for label in classes],
    }
    order = np.random.default_rng(0).permutation(count * len(classes))
    for classifier, flags in CLASSIFIERS.items():
        for name, by_class in training_sets.items():
            model = lifelong_vae.Model(**flags)  # type: ignore[arg-type]
            model.partial_fit(np.concatenate(by_class)[order], np.repeat(classes, count)[order])
            accuracy = 100 * np.mean(model.predict(task.test.pixels) == task.test.labels)
            print(f"{classifier}, trained on {len(order):,} {name}: {accuracy:.1f}", flush=True)


main()
