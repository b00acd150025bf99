"""Turns the labels of a run's tasks into the numbers of a classifier's outputs."""

from collections.abc import Sequence

import numpy as np

from data.errors import InputError
from data.folders import NO_CLASS
from data.tasks import Images, Task

UNSEEN = -1
"""The number of a test image's class if no training image has it. No prediction equals it."""

ARRAYS = "arrays"
"""The name and the kind of a source that the Python API is handed."""

Class = tuple[str, float | str]
"""A label, after its source if each source has classes of its own."""


def number_classes(
    tasks: Sequence[Task], by_source: bool = False, known: Sequence[Class] = ()
) -> tuple[list[np.ndarray], list[np.ndarray], list[Class]]:
    """Each task's training labels, its test labels, and the class of each output.

    Equal labels share an output, whatever task they come from, or `by_source` only within a
    source. The `known` classes keep the first outputs, and any source may name one in text.
    """
    named: dict[float | str, Class] = {
        label: (source, label) for source, label in known if isinstance(label, str)
    }
    owned = set(known)

    def classes(task: Task, images: Images, part: str) -> list[Class]:
        source = known[-1][0] if known and task.kind == ARRAYS else task.source * by_source
        labels = ((source, label) for label in _labels(task, images, part))
        return [each if each in owned else named.get(each[1], each) for each in labels]

    train = [classes(task, task.train, "training") for task in tasks]
    test = [classes(task, task.test, "test") for task in tasks]
    sources = list(dict.fromkeys(source for each in train for source, _ in each))
    new = sorted(
        set().union(*train) - owned,
        key=lambda each: (sources.index(each[0]), isinstance(each[1], str), each[1]),
    )
    numbers = {each: number for number, each in enumerate([*known, *new])}

    def numbered(labels: list[Class]) -> np.ndarray:
        return np.array([numbers.get(label, UNSEEN) for label in labels], np.int32)

    return list(map(numbered, train)), list(map(numbered, test)), list(numbers)


def distinct_labels(classes: Sequence[Class]) -> list[float | str]:
    """The labels alone, unless two sources share one: then each comes after its source."""
    shared = len({label for _, label in classes}) < len(classes)
    return [f"{source} {label}" if shared else label for source, label in classes]


def class_names(classes: Sequence[Class]) -> list[str]:
    return list(map(str, distinct_labels(classes)))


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
