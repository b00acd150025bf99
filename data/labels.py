"""Maps the labels of a run's tasks to the indices of a classifier's outputs."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lifelong_vae.data.errors import InputError
from lifelong_vae.data.images import Images
from lifelong_vae.data.names import as_text, folded, label_text
from lifelong_vae.data.split import NO_CLASS
from lifelong_vae.data.tasks import Task

UNSEEN = -1
"""The index given to a test class that no training image has. No prediction equals it."""

NO_LABEL = -1
"""The index that a conditional generator is given for an image that has no label."""

ARRAYS = "arrays"
"""The kind of a source passed to the Python API as arrays, and its name in a continued run."""

Class = tuple[str, float | str]
"""A pair (owner, label). The owner is the label's published set or task, or "" if it has none."""


def number_classes(
    tasks: Sequence[Task],
    by_source: bool = False,
    known: Sequence[Class] = (),
    by_task: bool = False,
    fewest: int = 2,
) -> tuple[list[np.ndarray], list[np.ndarray], list[Class]]:
    """Returns each task's training and test labels as output indices, and each output's class.

    By default, equal labels share an output, whatever task they come from. With `by_source`, each
    published set gets separate outputs for its numeric labels. With `by_task`, no two tasks share
    an output. The `known` classes keep the first outputs.
    """
    owners = [task.name if by_task else "" for task in tasks]
    if by_source and not by_task:
        known, owners = _numeric_label_owners(tasks, known)
    known_set, spellings = set(known), {_class_key(class_): class_ for class_ in reversed(known)}

    def classes(task: Task, owner: str, images: Images, part: str) -> list[Class]:
        labels = _checked_labels(task, images, part)

        def class_of(label: float | str) -> Class:
            if by_source and (task.source, label) in known_set:
                return task.source, label
            if by_task or (owner, label) in known_set:
                return owner, label
            return spellings.setdefault(_class_key((owner, label)), (owner, label))

        class_by_label = {label: class_of(label) for label in dict.fromkeys(labels)}
        return [class_by_label[label] for label in labels]

    pairs = list(zip(tasks, owners, strict=True))
    train = [classes(task, owner, task.train, "training") for task, owner in pairs]
    test = [classes(task, owner, task.test, "test") for task, owner in pairs]
    origins = [task.name if by_task else task.source if by_source else "" for task in tasks]
    first_task = {
        class_: origins.index(origin)
        for origin, task_classes in reversed(list(zip(origins, train, strict=True)))
        for class_ in set(task_classes)
    }
    new_classes = sorted(
        first_task.keys() - known_set,
        key=lambda class_: (first_task[class_], isinstance(class_[1], str), class_[1]),
    )
    if len(known) + len(new_classes) < fewest:
        raise InputError(
            f"every training image is of the class {new_classes[0][1]}; a classifier needs two"
        )
    numbers = {class_: number for number, class_ in enumerate([*known, *new_classes])}

    def numbered(labels: list[Class]) -> np.ndarray:
        return np.array([numbers.get(label, UNSEEN) for label in labels], np.int32)

    return list(map(numbered, train)), list(map(numbered, test)), list(numbers)


def optional_classes(
    tasks: Sequence[Task], by_source: bool, known: Sequence[Class]
) -> tuple[list[np.ndarray], list[Class]]:
    """As `number_classes`, for a generator, and only for the training images.

    A task whose labels are missing, or are not classes, gets `NO_LABEL`.
    """
    labelled = {
        number: replace(task, test=task.train)
        for number, task in enumerate(tasks)
        if _has_classes(task)
    }
    numbered, _, classes = number_classes(list(labelled.values()), by_source, known, fewest=0)
    labels = [np.full(len(task.train.pixels), NO_LABEL, np.int32) for task in tasks]
    for number, task_labels in zip(labelled, numbered, strict=True):
        labels[number] = task_labels
    return labels, classes


def _has_classes(task: Task) -> bool:
    try:
        _checked_labels(task, task.train, "training")
    except InputError:
        return False
    return not task.train.label_fault


def number_arriving(
    labels: np.ndarray,
    known: Sequence[Class],
    by_source: bool,
    head: str | None,
    are_optional: bool = False,
) -> tuple[np.ndarray, list[Class]]:
    """As `number_classes`, for one batch of a live stream. A `head` gets outputs of its own."""
    images = Images(labels, labels, len(labels), len(labels), "", None)
    batch = Task(head or "this batch", ARRAYS, ARRAYS, images, images)
    if are_optional:
        (outputs,), classes = optional_classes([batch], by_source, known)
    else:
        (outputs,), _, classes = number_classes([batch], by_source, known, bool(head), fewest=1)
    return outputs, classes


def _numeric_label_owners(
    tasks: Sequence[Task], known: Sequence[Class]
) -> tuple[list[Class], list[str]]:
    """Returns the known classes with owners, and the published set whose labels each task shares.

    A user's source shares the numeric labels of the last published set before it, or else the next.
    """
    published = [task.source for task in tasks if task.is_published]
    earlier = [owner for owner, _ in known if owner and owner not in published]
    owner = earlier[-1] if earlier else next(iter(published), "")
    known = [(known_owner or owner, label) for known_owner, label in known]
    return known, [owner := task.source if task.is_published else owner for task in tasks]


def known_classes(
    tasks: Sequence[Task], known: Sequence[Class]
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Like `number_classes`, but adds no output. A new source's labels mean the model's classes."""

    def output_of(task: Task, label: float | str) -> int:
        matches = [
            index
            for index, (_, known_label) in enumerate(known)
            if _class_key(("", known_label)) == _class_key(("", label))
        ]
        if (task.name, label) in known:
            return known.index((task.name, label))
        if any(source == task.source for source, _ in known):
            key = _class_key((task.source, label))
            matches = [index for index in matches if _class_key(known[index]) == key]
        if len(matches) > 1:
            sources = " and ".join(known[index][0] for index in matches)
            raise InputError(f"the label {label} of {task.name} could be that of {sources}")
        return matches[0] if matches else UNSEEN

    def numbered(task: Task, images: Images, part: str) -> np.ndarray:
        labels = _checked_labels(task, images, part)
        numbers = {label: output_of(task, label) for label in set(labels)}
        return np.array([numbers[label] for label in labels], np.int32)

    train = [numbered(task, task.train, "training") for task in tasks]
    return train, [numbered(task, task.test, "test") for task in tasks]


def _class_key(class_: Class) -> Class:
    """Returns the key for comparing classes. A name in words ignores its owner and letter case."""
    owner, label = class_
    if not isinstance(label, str):
        return class_
    if re.fullmatch(r"0|-?[1-9][0-9]*", label):  # The text "3" is the number 3.
        return owner, int(label)
    return class_ if label.isdecimal() else ("", folded(label))


def distinct_labels(classes: Sequence[Class]) -> list[float | str]:
    """Returns the bare labels. If two sources share a label, all are prefixed with their source."""
    shared = len({label for _, label in classes}) < len(classes)
    return [f"{as_text(source)} {label}" if shared else label for source, label in classes]


def class_names(classes: Sequence[Class]) -> list[str]:
    return list(map(str, distinct_labels(classes)))


def _checked_labels(task: Task, images: Images, part: str) -> list[float | str]:
    labels, subject = images.labels, f"the {part} images of {task.name}"
    if labels is None:
        raise InputError(
            f"{subject} have no labels. A classifier needs a sub-folder for each class, a table of "
            "file names and labels, or y_train and y_test. For pictures side by side, pass "
            "--objective=translation; train_unsupervised.py needs no labels"
        )
    if labels.ndim != 1:
        raise InputError(f"{subject} have labels of shape {labels.shape}; expected one class each")
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == labels.round())).all():
        raise InputError(f"{subject} have labels that are not whole numbers")
    if images.class_names and (labels == NO_CLASS).any():
        raise InputError(f"some of {subject} lie beside the class folders, and so have no label")
    if images.class_names:
        # A folder named 3 is the same class as label 3 in any other source, but 003 is not.
        names: list[float | str] = [
            int(name) if name.isdecimal() and name == str(int(name)) else name
            for name in images.class_names
        ]
        return [names[label] for label in labels]
    if labels.dtype.kind in "SU":
        return [as_text(label_text(label)) for label in labels.tolist()]
    return labels.tolist()
