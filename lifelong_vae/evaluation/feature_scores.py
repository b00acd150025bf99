"""The scores that need an extractor: of a run's samples, and of its reconstructions."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lifelong_vae.data.randomness import generator
from lifelong_vae.engine.records import Record, events
from lifelong_vae.evaluation.distances import (
    coverage,
    frechet_distance,
    inception_score,
    kernel_distance,
)
from lifelong_vae.evaluation.extractors import Extractor, warning_on_failure
from lifelong_vae.evaluation.score_cache import Scores
from lifelong_vae.evaluation.scored_images import ScoredImages, blocks
from lifelong_vae.models.component import Component
from lifelong_vae.models.routing import joined

if TYPE_CHECKING:
    from lifelong_vae.evaluation.evaluator import Evaluator

OF_SAMPLES = ("sample_fid", "sample_kid", "sample_precision", "sample_recall")
NAMES = ("inception_score", "fid", *OF_SAMPLES)
_MOST_TASKS = 50


def sample_scores(real: np.ndarray, samples: np.ndarray) -> dict[str, float]:
    """From the features of at least two real images and two samples."""
    distances = frechet_distance(real, samples), kernel_distance(real, samples)
    shares = coverage(real, samples), coverage(samples, real)
    return dict(zip(OF_SAMPLES, (*distances, *shares), strict=True))


def when_learned(evaluator: Evaluator, extractor: Extractor, number: int) -> Record:
    """For the log: the FID of a task's samples at the end of that task."""
    images = evaluator.task_samples(number + 1)
    if len(real := images.real(number)) > 1:
        with warning_on_failure(extractor.name):
            fid = frechet_distance(extractor.of_real(real), extractor(images.drawn(number))[0])
            return {"sample_fid": fid, "extractor": extractor.name}
    return {}


def add_feature_scores(metrics: dict[str, Any], evaluator: Evaluator, extractor: Extractor) -> None:
    entry: dict[str, Any] = {"name": extractor.name, "is_inception": extractor.is_inception}
    with warning_on_failure(evaluator.settings.extractor):
        entry |= _of_samples(evaluator, extractor)
        if evaluator.settings.objective == "generation":
            entry |= _of_reconstructions(evaluator, extractor)
        _insert(metrics, [entry])


def _of_samples(evaluator: Evaluator, extractor: Extractor) -> dict[str, Any]:
    tasks = evaluator.schedule.tasks if len(evaluator.schedule.tasks) <= _MOST_TASKS else ()
    images = evaluator.task_samples(len(tasks))
    scored = [number for number in range(len(tasks)) if len(images.real(number)) > 1]
    real = {number: extractor.of_real(images.real(number)) for number in scored}
    test, training, samples = images.overall(evaluator.settings.sample_images)
    if len(test) < 2:
        return {}
    test_features = extractor.of_real(test)
    overall = sample_scores(test_features, extractor(samples)[0])
    entry = {
        **overall,
        "sample_images": len(test),
        "training_images_fid": frechet_distance(test_features, extractor.of_real(training)),
    }
    if len(tasks) == len(evaluator.scenario.sources) == 1:
        return entry | {"sources": [overall]}

    drawn = {number: extractor(images.drawn(number))[0] for number in scored}
    ends = events(evaluator.learner.progress.history, "task_end")
    rows = []
    for number in scored:
        row = {"name": tasks[number].name, "images": len(real[number])}
        row |= sample_scores(real[number], drawn[number])
        if number < len(ends) and ends[number].get("extractor") == extractor.name:
            row["sample_fid_when_learned"] = ends[number]["sample_fid"]
        rows.append(row)

    def of_source(source: int) -> dict[str, float]:
        if not (numbers := [number for number in scored if tasks[number].source == source]):
            return {}
        return sample_scores(
            *(np.concatenate([side[n] for n in numbers]) for side in (real, drawn))
        )

    sources = len(evaluator.scenario.sources)
    by_source = [overall] if sources == 1 else list(map(of_source, range(sources)))
    return entry | {"sample_tasks": rows, "sources": by_source}


def _of_reconstructions(evaluator: Evaluator, extractor: Extractor) -> dict[str, Any]:
    """Compares the test images of the first `--extracted_sources` with their reconstructions."""
    parts = []
    for number in range(len(evaluator.scenario.sources[: evaluator.settings.extracted_sources])):
        images = evaluator.test_images(number)
        outputs = images.routed(images.routes()[0], partial(_reconstructed, extractor))
        parts.append({**outputs, "real": extractor.of_real(images.pixels)})
    outputs = joined(parts)
    entry = {
        "images": len(outputs["real"]),
        "fid": frechet_distance(outputs["real"], outputs["copy"]),
    }
    if outputs["logits"].size:
        # A test set may be sorted by class, and a split of one class would score low.
        logits = generator(evaluator.mixture.seed, "splits").permutation(outputs["logits"])
        entry["inception_score"] = inception_score(logits)
    return entry


def _reconstructed(extractor: Extractor, images: ScoredImages, component: Component) -> Scores:
    parts = []
    for block in map(images.take, blocks(images.everything)):
        features, logits = extractor(images.network.as_pixels(block.reconstructions(component)))
        parts.append({"copy": features, "logits": logits})
    return joined(parts)


def keep_earlier_scores(metrics: dict[str, Any], earlier_file: Path) -> None:
    """Adds the scores by other extractors. The main ones are Inception's, or else the latest."""
    entries = _taken_out(metrics)
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        names = {entry["name"] for entry in entries}
        earlier = _taken_out(json.loads(earlier_file.read_bytes()))
        entries += [entry for entry in earlier if entry["name"] not in names]
    if entries:
        _insert(metrics, sorted(entries, key=lambda entry: not entry["is_inception"]))


def _insert(metrics: dict[str, Any], entries: Sequence[dict[str, Any]]) -> None:
    """The first extractor's scores join the run's other scores."""
    main, *others = entries
    metrics["overall"] |= _popped(main)
    for row, scores in zip(metrics["tasks"], main.pop("sources", ()), strict=False):
        row |= scores
    metrics |= {"extractor": main, **({"other_extractors": others} if others else {})}


def _taken_out(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    """Undoes `_insert`."""
    if "extractor" not in metrics:
        return []
    main = metrics.pop("extractor") | _popped(metrics["overall"])
    if any(sources := list(map(_popped, metrics["tasks"]))):
        main["sources"] = sources
    return [main, *metrics.pop("other_extractors", ())]


def _popped(scores: dict[str, Any]) -> dict[str, float]:
    return {name: scores.pop(name) for name in NAMES if name in scores}
