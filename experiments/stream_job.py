"""Task-free density estimation: OCM and its baselines."""

from dataclasses import replace

import numpy as np

from data.errors import InputError
from data.streams import arrange
from evaluation import pictures, plots
from evaluation.figures import COLUMNS
from evaluation.on_streams import StreamScorer
from experiments.job import Evaluation, Job
from experiments.settings import unknown
from experiments.stream_settings import StreamSettings
from methods.method import Record
from methods.streams.admission import RULES
from methods.streams.registry import METHODS
from methods.streams.stream_method import StreamMethod
from models.networks import Network, density_network


class StreamJob(Job):
    settings: StreamSettings
    settings_type = StreamSettings
    methods = METHODS
    unit = "batch"

    def __init__(self, settings: StreamSettings) -> None:
        super().__init__(settings)
        if settings.admission not in RULES:
            raise unknown("admission", settings.admission, RULES)

    @property
    def network(self) -> Network:
        return density_network(self.settings.image_size)

    def arrange(self) -> list[np.ndarray]:
        settings = self.settings
        stream = arrange(self.tasks, settings.class_order, settings.seed)
        if METHODS[settings.method].waits_for_buffer and len(stream) < settings.short_term_size:
            raise InputError(
                f"{settings.method} learns nothing until {settings.short_term_size} images have "
                f"arrived, and this stream has {len(stream)}; lower --short_term_size"
            )
        return np.split(stream, range(settings.batch_size, len(stream), settings.batch_size))

    def observer(self, method: StreamMethod) -> StreamScorer:
        settings = self.settings
        budget = (settings.curve_images, settings.evaluate_every, settings.test_draws)
        return StreamScorer(method, self.tasks, self.stages, *budget)

    def helpers(self) -> dict[str, Job]:
        """§E's auxiliary VAE: it keeps every image, and takes OCM's steps on a full memory."""
        settings = self.settings
        if not settings.transfer:
            return {}
        full = settings.resolve(stream=settings.stream, scale=settings.scale).long_term_size
        steps = max(1, round(settings.epochs * max(1, full // settings.batch_size)))
        remembering = replace(
            settings,
            method="recent",
            long_term_size=sum(map(len, self.stages)),
            steps_per_batch=settings.steps_per_batch or steps,
            transfer=False,
        )
        reference = StreamJob(remembering)
        reference.tasks, reference.stages = self.tasks, self.stages
        return {"reference": reference}

    def evaluate(self, method: StreamMethod, history: list[Record]) -> Evaluation:
        scorer, shown = self.observer(method), []
        for number, source in enumerate(self.tasks):
            evaluator = scorer.evaluator([source.test.pixels], number, COLUMNS)
            shown.append((source.name, evaluator, evaluator.routes()[0]))
        likelihoods = {"log_likelihood": "best component", "log_likelihood_mixture": "mixture"}
        if len(method.mixture.components) == 1:
            likelihoods = {"log_likelihood": "test images"}
        elbos = {"elbo_on_memory": "the memory", "elbo_on_stream": "the whole stream"}
        metrics, figures = (
            scorer.metrics(),
            {
                "reconstructions": pictures.reconstructions(shown),
                "samples": pictures.samples(method.mixture, method.inference, "gaussian"),
                "likelihood": plots.along_stream(history, likelihoods, "log-likelihood, nats"),
                "elbo": plots.along_stream(history, elbos, "ELBO, nats"),
            },
        )
        if len(method.long_term):
            figures["memory"] = pictures.memory(method.long_term)
        if self.settings.transfer:
            reference = self.helped["reference"].history
            metrics["transfer"] = scorer.transfer(history, reference)
            figures["transfer"] = plots.transfer(history, reference)
        return metrics, figures
