"""Scores a stream method's density, along the stream and at its end."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from data.tasks import Task
from evaluation.evaluator import Evaluator, joined, means
from evaluation.observer import Observer, events
from methods.method import Record
from methods.streams.stream_method import StreamMethod

_CURVE_DRAWS = 50


class StreamScorer(Observer):
    def __init__(
        self,
        method: StreamMethod,
        sources: Sequence[Task],
        batches: Sequence[np.ndarray],
        curve_images: int,
        evaluate_every: int,
        test_draws: int,
    ) -> None:
        self.method = method
        self.sources = sources
        self._batches = batches
        self._evaluate_every = evaluate_every
        self._test_draws = test_draws
        self._curve_images = curve_images
        self._test = self.evaluator([each.test.pixels for each in sources], "test", curve_images)
        self._training = self.evaluator(batches, "training", curve_images)

    def evaluator(
        self, parts: Sequence[np.ndarray], name: str | int, limit: int | None = None
    ) -> Evaluator:
        method = self.method
        return Evaluator(method.mixture, method.inference, np.concatenate(parts), name, limit)

    def batch_elbo(self, number: int) -> float:
        return float(self.evaluator([self._batches[number]], f"batch {number}").elbo().mean())

    def _on_batch(self, event: str) -> list[Record]:
        if not self.method.mixture.components:
            return []
        return [{"event": event, "elbo": self.batch_elbo(self.method.stage)}]

    def before_stage(self) -> list[Record]:
        return self._on_batch("before_batch")

    def after_lessons(self) -> list[Record]:
        method, records = self.method, self._on_batch("after_batch")
        arrived = method.stage + 1
        if not records or (arrived % self._evaluate_every and arrived < len(self._batches)):
            return records
        draws = min(_CURVE_DRAWS, self._test_draws)
        curve = means(self._test.likelihood_scores(draws, method.mixture_weights()))
        curve["elbo_on_stream"] = float(self._training.elbo().mean())
        if len(memory := method.memory):
            remembered = self.evaluator([memory], "memory", self._curve_images)
            curve["elbo_on_memory"] = float(remembered.elbo().mean())
        return [*records, {"event": "curve", **curve}]

    def metrics(self) -> dict[str, Any]:
        weights = self.method.mixture_weights()
        scores = [
            self.evaluator([source.test.pixels], number).likelihood_scores(
                self._test_draws, weights
            )
            for number, source in enumerate(self.sources)
        ]
        return {
            "memory": {"long_term": len(self.method.long_term), "peak": self.method.peak},
            "tasks": [
                {"name": source.name, "images": len(each["log_likelihood"]), **means(each)}
                for source, each in zip(self.sources, scores, strict=True)
            ],
            "overall": means(joined(scores)),
        }

    def transfer(self, history: list[Record], reference: list[Record]) -> dict[str, float]:
        """§E, Eq. 43–45, against the history of a VAE that remembered everything."""
        final = {number: self.batch_elbo(number) for number in range(len(self._batches))}
        ideal, before = batch_elbos(reference, "after_batch"), batch_elbos(history, "before_batch")
        earlier = {number: elbo for number, elbo in final.items() if number < len(final) - 1}
        transfer = {"elbo_average": float(np.mean(list(final.values())))}
        for name, elbos in (("backward", earlier), ("forward", before)):
            if elbos:
                transfer[name] = float(np.mean(list(gaps(elbos, ideal).values())))
        return transfer


def batch_elbos(history: list[Record], event: str) -> dict[int, float]:
    return {record["stage"]: record["elbo"] for record in events(history, event)}


def gaps(elbos: dict[int, float], ideal: dict[int, float]) -> dict[int, float]:
    """Eq. 61–62: how far each batch's ELBO is from the reference's."""
    return {number: abs(elbo - ideal[number]) for number, elbo in elbos.items()}
