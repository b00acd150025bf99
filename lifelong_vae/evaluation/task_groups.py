"""Joins a stream's tasks into a few groups, so that many classes are not scored one by one."""

from collections.abc import Sequence
from itertools import groupby
from math import ceil

import numpy as np

from lifelong_vae.evaluation.schedule import ScoredTask

MOST_GROUPS = 20


def groups_of(tasks: Sequence[ScoredTask]) -> list[list[int]]:
    """Runs of task numbers, each within one source. With few tasks, each is its own group."""
    size = max(1, ceil(len(tasks) / MOST_GROUPS))
    runs = groupby(range(len(tasks)), lambda number: (tasks[number].source, number // size))
    return [list(numbers) for _, numbers in runs]


def split_like(values: np.ndarray, parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Undoes the concatenation of `parts`, for an array with a row for each of their rows."""
    return np.split(values, np.cumsum(list(map(len, parts)))[:-1])
