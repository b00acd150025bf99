"""Turns the labels of a run's tasks into the numbers of a classifier's outputs."""

from collections.abc import Sequence

import numpy as np

from data.errors import InputError
from data.folders import NO_CLASS
from data.tasks import Images, Task

UNSEEN = -1
"""The number of a test image's class if no training image has it. No prediction equals it."""

_Class = tuple[int, bool, float | str]
"""A label, after what makes it sortable: its group of sources, and whether it is text."""


def number_classes(
    tasks: Sequence[Task], by_source: bool = False
) -> tuple[list[np.ndarray], list[np.ndarray], list[str]]:
    """Each task's training labels, its test labels, and the name of each output.

    Equal labels share an output, whatever task they come from, or `by_source` only within a source.
    """
    sources = list(dict.fromkeys(task.source for task in tasks))

    def classes(task: Task, images: Images, part: str) -> list[_Class]:
        group = sources.index(task.source) if by_source else 0
        return [(group, isinstance(label, str), label) for label in _labels(task, images, part)]

    train = [classes(task, task.train, "training") for task in tasks]
    test = [classes(task, task.test, "test") for task in tasks]
    numbers = {each: number for number, each in enumerate(sorted(set().union(*train)))}

    def numbered(labels: list[_Class]) -> np.ndarray:
        return np.array([numbers.get(label, UNSEEN) for label in labels], np.int32)

    several = by_source and len(sources) > 1
    names = [f"{sources[group]} {label}" if several else str(label) for group, _, label in numbers]
    return list(map(numbered, train)), list(map(numbered, test)), names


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
    if images.class_names:
        # A folder called 3 is the class 3 of any other source.
        names: list[float | str] = [
            int(name) if name.isdecimal() else name for name in images.class_names
        ]
        return [names[label] for label in labels]
    return (labels.astype(str) if labels.dtype.kind == "S" else labels).tolist()
