"""Turns the labels of a run's tasks into the numbers of a classifier's outputs."""

from collections.abc import Sequence

import numpy as np

from data.errors import InputError
from data.folders import NO_CLASS
from data.tasks import Images, Task

UNSEEN = -1
"""The number of a test image's class if no training image has it. No prediction equals it."""


def number_classes(tasks: Sequence[Task]) -> tuple[list[np.ndarray], list[np.ndarray], int]:
    """Each task's training labels, its test labels, and the number of outputs.

    Equal labels share an output, whatever task they come from.
    """
    train = [_labels(task, task.train, "training") for task in tasks]
    test = [_labels(task, task.test, "test") for task in tasks]
    ordered = sorted(set().union(*train), key=lambda label: (isinstance(label, str), label))
    numbers = {label: number for number, label in enumerate(ordered)}

    def numbered(labels: list[float | str]) -> np.ndarray:
        return np.array([numbers.get(label, UNSEEN) for label in labels], np.int32)

    return list(map(numbered, train)), list(map(numbered, test)), len(numbers)


def _labels(task: Task, images: Images, part: str) -> list[float | str]:
    labels, what = images.labels, f"the {part} images of {task.name}"
    if labels is None:
        raise InputError(
            f"{what} have no labels. A classifier needs a sub-folder for each class, or y_train "
            "and y_test; train_unsupervised.py needs neither"
        )
    if labels.ndim != 1:
        raise InputError(f"{what} have labels of shape {labels.shape}; expected one class each")
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise InputError(f"{what} have labels that are not whole numbers")
    if task.kind == "folder" and (labels == NO_CLASS).any():
        raise InputError(f"some of {what} lie beside the class folders, and so have no label")
    return (labels.astype(str) if labels.dtype.kind == "S" else labels).tolist()
