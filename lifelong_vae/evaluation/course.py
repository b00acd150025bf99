"""Where along a stream its tasks end and its measures are taken. No method is told of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lifelong_vae.data.streams import Drift, Stream, StreamTask
from lifelong_vae.data.tasks import Task

_MOST_TASKS = 50
"""The matrix grows with their square, and with one for each of ImageNet's classes takes days."""


@dataclass(frozen=True)
class Stretch:
    """A task of the stream that has test images."""

    name: str
    source: int
    rows: np.ndarray
    """Among its source's test images."""
    end: int
    """So many batches have arrived when it ends."""


@dataclass(frozen=True)
class Course:
    stretches: Sequence[Stretch] = ()
    points: Sequence[int] = ()
    """Evenly spaced numbers of batches."""
    has_ends: bool = False
    """Tasks that come round again have no one end."""
    is_abrupt: bool = False
    """At a task's end, no image of the next has come."""

    @property
    def ends(self) -> list[int]:
        return [each.end for each in self.stretches] if self.has_ends else []


def course_of(
    stream: Stream, sources: Sequence[Task], tasks: Sequence[StreamTask], drift: Drift, points: int
) -> Course:
    stretches, has_ends = [], points > 0 and drift.passes == 1 and not drift.mixed
    # A last task that lay wholly within a dropped batch never arrives, and has no end.
    for task, end in zip(tasks, stream.task_ends(), strict=False):
        test = sources[task.source].test
        has_ends &= task.classes is None or test.labels is not None
        if (rows := np.flatnonzero(task.holds(test))).size:
            stretches.append(Stretch(task.name, task.source, rows, end))
    # Rounded down, or a point at a task's end would count the next task's classes as seen.
    images = np.linspace(0, stream.images, points + 1)[1:].round()
    places = set((np.searchsorted(stream.edges, images, side="right") - 1).tolist()) - {0}
    has_ends &= 1 < len(stretches) <= _MOST_TASKS
    is_abrupt = not drift.fade and all(stream.edges[stream.task_ends()] <= stream.task_edges)
    return Course(stretches, sorted(places), has_ends, is_abrupt)
