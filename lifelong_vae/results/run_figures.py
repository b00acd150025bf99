"""Chooses a run's figures, by what its model can do and by what its log holds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lifelong_vae.data.labels import class_names
from lifelong_vae.engine.records import events
from lifelong_vae.evaluation.evaluator import Evaluator
from lifelong_vae.methods.tasks.limix import Limix
from lifelong_vae.results import pictures, plots, risk_plots
from lifelong_vae.results.figures import COLUMNS
from lifelong_vae.results.tables import task_names

_TASK_CURVES = {
    "test_loss": "negative ELBO on test images",
    "test_mse": "mse on test images",
    "target_risk": "target risk: test error, %",
}
_STREAM_CURVES = {
    "likelihood": (
        "log-likelihood, nats",
        {"log_likelihood": "best component", "log_likelihood_mixture": "mixture"},
    ),
    "mse": ("summed squared error", {"mse": "test images"}),
    "accuracy": (
        "accuracy, %",
        {"accuracy": "all classes", "anytime accuracy": "classes seen so far"},
    ),
    "elbo": ("ELBO, nats", {"elbo_on_memory": "the memory", "elbo_on_stream": "the whole stream"}),
}
"""Each figure's axis, and the label of each of its curves."""

Figures = Iterator[tuple[str, Figure | None]]


def figures_of(evaluator: Evaluator, metrics: dict[str, Any]) -> dict[str, Figure]:
    """The figures by their names in `captions.py`. Call it after `evaluator.metrics()`."""
    of_training = _on_tasks if evaluator.learner.is_on_tasks else _on_a_stream
    figures = dict([*_of_the_model(evaluator), *of_training(evaluator, metrics)])
    if not evaluator.settings.has_vectors:
        figures["data"] = pictures.sources(evaluator.scenario.pictured_sources)
    if len(names := task_names(metrics)) > 1:
        for score, matrix in metrics.get("forgetting", {}).items():
            figures["forgetting"] = plots.task_matrix(matrix, names, score)
    return {name: figure for name, figure in figures.items() if figure}


def _of_the_model(evaluator: Evaluator) -> Figures:
    scenario, settings, network = evaluator.scenario, evaluator.settings, evaluator.mixture.network
    if scenario.test_labels:
        predictions = np.concatenate([scores["prediction"] for scores in evaluator.final_scores])
        labels, names = np.concatenate(scenario.test_labels), class_names(scenario.classes)
        yield "confusion", plots.confusion(labels, predictions, names)
    if scenario.backbone or not network.has_vae:
        return
    if scenario.can_sample:
        inference, sampler = evaluator.method.inference, evaluator.method.sampler
        yield "classes", pictures.samples_by_class(sampler, class_names(scenario.classes))
        yield "nearest", pictures.nearest(sampler, scenario.sources)
        yield "samples", pictures.samples(evaluator.mixture, inference, settings.sampling_of_prior)
    if network.family == "gan":
        return
    shown = []
    for number, source in enumerate(scenario.sources):
        images = evaluator.test_images(number, limit=COLUMNS)
        shown.append((source.name, images, evaluator.routes(number, images)[0]))
    if network.family == "translator":
        yield "translations", pictures.translations(shown)
    else:
        yield "reconstructions", pictures.reconstructions(shown)
    if settings.objective in ("reconstruction", "generation"):
        yield "interpolations", pictures.interpolations(shown)


def _on_tasks(evaluator: Evaluator, metrics: dict[str, Any]) -> Figures:
    settings, history = evaluator.settings, evaluator.learner.progress.history
    names, event = settings.sources, evaluator.metric.curve_event
    if len(points := events(history, event)) > 1:
        curves = plots.learning_curves(points, names, settings.epochs, _TASK_CURVES[event])
        yield "learning_curves", curves
    if isinstance(evaluator.method, Limix) and (decisions := events(history, "gate")):
        yield "gate", plots.gate(decisions, settings)
    if len(events(history, "source")) > 1:
        yield "source_risk", risk_plots.first_task(history, settings.epochs)
    if len(metrics.get("analysis", ())) > 1:
        yield "discrepancy", risk_plots.discrepancies(metrics["analysis"])


def _on_a_stream(evaluator: Evaluator, metrics: dict[str, Any]) -> Figures:
    history = evaluator.learner.progress.history
    for name, (axis, curves) in _STREAM_CURVES.items():
        if name == "likelihood" and metrics["components"] == 1:
            curves = {"log_likelihood": "test images"}
        yield name, plots.along_stream(history, curves, axis)
    if len(memory := evaluator.method.long_term) and not evaluator.scenario.backbone:
        yield "memory", pictures.memory(memory.pixels)
    if reference := evaluator.auxiliaries.get("reference"):
        yield "transfer", plots.transfer(history, reference.progress.history)
