"""Puts the training images of several sources in the order in which a stream delivers them."""

from collections.abc import Sequence

import numpy as np

from data.errors import InputError
from data.randomness import generator
from data.tasks import Task, parse_task


def arrange(sources: Sequence[Task], class_order: Sequence[int], seed: int) -> np.ndarray:
    """Source by source, then class by class: those in `class_order` first, the rest ascending.

    Within a class, and in a source that is unlabelled or shuffled, the order is random.
    """
    labels = [_ordering_labels(source) for source in sources]
    known = {label for each in labels if each is not None for label in np.unique(each).tolist()}
    if len(set(class_order)) < len(class_order):
        raise InputError("--class_order names a class twice")
    if unknown := [str(label) for label in class_order if label not in known]:
        raise InputError(f"--class_order has {', '.join(unknown)}, but no ordered source does")

    classes = [*class_order, *sorted(known.difference(class_order))]
    parts = []
    for number, (source, each) in enumerate(zip(sources, labels, strict=True)):
        rows = generator(seed, "stream", number).permutation(len(source.train.pixels))
        if each is not None:
            rows = np.concatenate([rows[each[rows] == label] for label in classes])
        parts.append(source.train.pixels[rows])
    return np.concatenate(parts)


def _ordering_labels(source: Task) -> np.ndarray | None:
    labels = source.train.labels
    if labels is None or "shuffle" in parse_task(source.name)[1]:
        return None
    if labels.size != len(labels) or labels.dtype.kind not in "iub":
        raise InputError(
            f"the labels of {source.name} are {labels.dtype} shaped {labels.shape}; a stream needs "
            "one whole number for each image, or +shuffle"
        )
    return labels.ravel()
