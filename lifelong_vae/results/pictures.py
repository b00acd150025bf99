"""The figures that show images: reconstructions, samples, translations and the like."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from lifelong_vae.data.images import Images
from lifelong_vae.data.names import label_text
from lifelong_vae.data.randomness import generator
from lifelong_vae.data.tasks import Task
from lifelong_vae.evaluation.neighbours import nearest_training_images
from lifelong_vae.evaluation.scored_images import ScoredImages
from lifelong_vae.models.generating import Sampler
from lifelong_vae.models.inference import Inference
from lifelong_vae.models.mixture import Mixture
from lifelong_vae.models.routing import spread
from lifelong_vae.results.figures import COLUMNS, sheet

Shown = Sequence[tuple[str, ScoredImages, np.ndarray]]
"""For each task: its name, a few test images, and each image's component."""

_MOST_ROWS = 30


def sources(tasks: Sequence[Task]) -> Figure:
    """A row for each class, or for a task that has none. A pair shows as its two pictures."""
    rows = []
    for task in {task.name: task for task in tasks}.values():
        classes = list(_rows_by_class(task.train).items())
        for number in spread(len(classes), max(2, _MOST_ROWS // len(tasks))):
            name, members = classes[number]
            pixels = task.train.pixels[members[spread(len(members), COLUMNS)]]
            label = f"{task.name}: {name}" if name and len(tasks) > 1 else name or task.name
            halves = np.split(pixels, max(1, pixels.shape[3] // 3), axis=3)
            rows += [(label, half) for half in halves]
    return sheet(rows)


def _rows_by_class(images: Images) -> dict[str, np.ndarray]:
    labels, names = images.labels, images.class_names
    if labels is None or labels.ndim != 1 or not (labels == labels).all():
        return {"": np.arange(len(images.pixels))}
    return {
        names[label] if names and label >= 0 else label_text(label): np.flatnonzero(labels == label)
        for label in np.unique(labels)[spread(len(np.unique(labels)), _MOST_ROWS)].tolist()
    }


def reconstructions(shown: Shown) -> Figure:
    rows = []
    for name, images, routes in shown:
        network, student = images.network, images.mixture.companions.get("student")
        by_component = np.stack(list(map(images.reconstructions, images.mixture.components)))
        rows.append((name, images.pixels))
        rows.append(("model", network.as_pixels(by_component[routes, images.everything])))
        if student is not None:
            rows.append(("student", network.as_pixels(images.reconstructions(student))))
    return sheet(rows)


def translations(shown: Shown) -> Figure:
    rows = []
    for name, images, routes in shown:
        sources = images.targets[images.chosen]
        component = images.mixture.components[routes[0]]
        rows.append((name, sources))
        for draw in range(3):
            outputs = images.translations(component, sources, draw)
            rows.append((f"output {draw + 1}", images.network.as_pixels(outputs)))
        rows.append(("truth", images.pixels))
    return sheet(rows)


def interpolations(shown: Shown) -> Figure:
    """From one test image's code to another's, with the two images at the ends."""
    rows = []
    for name, images, routes in shown:
        component = images.mixture.components[np.bincount(routes).argmax()]
        ends = images.pixels[[0, -1]]
        codes = images.inference.encode(component, ends)
        path = images.inference.interpolate(component, codes, COLUMNS - 2)
        rows.append((name, np.stack([ends[0], *images.network.as_pixels(path), ends[1]])))
    return sheet(rows)


def samples(mixture: Mixture, inference: Inference, sampling: str) -> Figure:
    models = {f"component {number}": model for number, model in enumerate(mixture.components)}
    if "student" in mixture.companions:
        models["student"] = mixture.companions["student"]
    rows = []
    for name, component in models.items():
        drawn = inference.sample(component, COLUMNS, generator(mixture.seed, name), sampling)
        rows.append((name, mixture.network.as_pixels(drawn)))
    return sheet(rows)


def samples_by_class(sampler: Sampler, names: Sequence[str]) -> Figure | None:
    known = np.flatnonzero(sampler.class_counts().any(axis=0)[: len(names)])
    if not len(known):
        return None
    labels = known[spread(len(known), _MOST_ROWS)]
    rng = generator(sampler.mixture.seed, "classes")
    drawn = sampler.draw(COLUMNS * len(labels), rng, np.repeat(labels, COLUMNS))
    return sheet(
        list(zip([names[label] for label in labels], np.split(drawn, len(labels)), strict=True))
    )


def nearest(sampler: Sampler, tasks: Sequence[Task]) -> Figure:
    drawn = sampler.draw(2 * COLUMNS, generator(sampler.mixture.seed, "nearest"))
    found, _ = nearest_training_images(drawn, tasks)
    halves = slice(COLUMNS), slice(COLUMNS, None)
    return sheet(
        [row for half in halves for row in (("samples", drawn[half]), ("nearest", found[half]))]
    )


def memory(pixels: np.ndarray) -> Figure:
    """Fig. 6: images spread evenly through the memory, in the order in which they are stored."""
    places = spread(len(pixels), 8 * COLUMNS)
    lines = np.split(places, range(COLUMNS, len(places), COLUMNS))
    return sheet([(f"from {line[0]}", pixels[line]) for line in lines])
