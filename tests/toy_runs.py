"""Settings for whole runs of each kind, and the toy data and networks that make them quick."""

from dataclasses import replace

import numpy as np

from evaluation import figures
from experiments.classification_job import ClassificationJob
from experiments.stream_job import StreamJob
from experiments.stream_settings import StreamSettings
from experiments.supervised_settings import SupervisedSettings
from experiments.unsupervised_job import UnsupervisedJob
from experiments.unsupervised_settings import UnsupervisedSettings
from tests.toys import classifying_network, dense_network, random_pixels

COMMON = {"scale": "tiny", "image_size": 12, "batch_size": 8, "max_components": 2}
LIMIX = UnsupervisedSettings.resolve(
    **COMMON, tasks="toy,toy+invert,toy+mirror", epochs=2, threshold=0.0
)
STREAM = StreamSettings.resolve(
    **COMMON,
    stream="toy,toy+invert",
    short_term_size=12,
    expansion_threshold=0.0,
    long_term_size=24,
    threshold=1e9,
    log_concentration=3.0,
)
GENERATE = replace(STREAM, objective="generation", method="ocm", extractor="random")
PREDICT = replace(
    STREAM, objective="classification", method="dynamic_ocm", stream="classes,classes", evict=True
)
SHIFT = replace(PREDICT, method="shift", change_threshold=0.01, trial_images=16, max_components=3)
CLASSIFY = SupervisedSettings.resolve(
    **COMMON, tasks="classes,classes+invert", epochs=2, gate="threshold"
)
ANALYSE = replace(CLASSIFY, method="replay", analysis=True, epochs=1)
TRANSLATE = SupervisedSettings.resolve(
    **COMMON | {"max_components": None}, tasks="pairs,pairs+swap", objective="translation"
)
FINETUNE = replace(LIMIX, method="finetune", tasks="toy")


def toy_world(tmp_path, monkeypatch):
    np.savez(tmp_path / "toy.npz", x_train=random_pixels(32, 12), x_test=random_pixels(5, 12))
    images, labels = random_pixels(32, 12), np.arange(32) % 3
    np.savez(tmp_path / "classes.npz", x_train=images, y_train=labels)
    np.savez(tmp_path / "pairs.npz", a_train=images, b_train=255 - images)
    monkeypatch.setattr(ClassificationJob, "network", classifying_network(side=12))
    monkeypatch.setattr(UnsupervisedJob, "network", dense_network(12))
    monkeypatch.setattr(StreamJob, "network", dense_network(12, likelihood="bernoulli"))
    monkeypatch.setattr(figures, "save", lambda *_: None)
