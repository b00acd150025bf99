"""Task-free classification: one output over all classes, and no task known at test time."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lifelong_vae.data.labels import class_names
from lifelong_vae.evaluation import trivial
from lifelong_vae.evaluation.on_stream_classes import PredictionScorer
from lifelong_vae.methods.streams.stream_method import StreamMethod
from lifelong_vae.models.network import Network
from lifelong_vae.objectives.density import StreamJob
from lifelong_vae.objectives.job import Evaluation
from lifelong_vae.reports import plots
from lifelong_vae.training.observer import Record


class StreamClassificationJob(StreamJob):
    @property
    def classes(self) -> int:
        """Until the data is loaded, that of the named stream."""
        return len(self.outputs) or (100 if self.settings.stream.endswith("cifar100") else 10)

    @property
    def network(self) -> Network:
        settings = self.settings
        batch_norm = settings.batch_norm or settings.classifier_layers == "resnet"
        own = {"classes": self.classes, "has_vae": settings.generative, "batch_norm": batch_norm}
        return replace(super().network, kind="beside", **own)  # type: ignore[arg-type]

    def training_labels(self) -> list[np.ndarray]:
        return self.numbered_labels(by_source=True)

    def trivial(self) -> dict[str, Any]:
        return trivial.commonest_class(self.stages.labels(), np.concatenate(self.test_labels))

    def observer(self, method: StreamMethod) -> PredictionScorer:
        return PredictionScorer(method, *self.watched, self.test_labels)

    def progress_figures(self, method: StreamMethod, history: list[Record]) -> dict[str, Figure]:
        curves = {"accuracy": "all classes", "anytime accuracy": "classes seen so far"}
        return {"accuracy": plots.along_stream(history, curves, "accuracy, %")}

    def score(self, scorer: PredictionScorer, history: list[Record]) -> Evaluation:
        metrics, names = scorer.metrics(history), class_names(self.outputs)
        return metrics, {"confusion": plots.confusion(*scorer.outcomes(), names)}
