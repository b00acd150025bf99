"""A run's parameters and its work, from its settings alone."""

import time
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from data.catalogue import FULL_SIZES
from data.examples import Examples
from data.tasks import Images, Task
from data.transforms import chosen_rows, parse_task
from experiments.config import JOBS
from experiments.settings import Settings
from methods.tasks.limix import Limix
from models.component import Component
from models.mixture import Mixture
from models.networks import DECODER, Network

_CLASSES = {"cifar100": 100, "tiny_imagenet": 200, "imagenet": 1000}
_SHARE_OF_PEAK = 1 / 3


class _Size(NamedTuple):
    parameters: int
    multiplications: int


_measured: dict[str, dict[str, _Size]] = {}


@cache
def built_parameters(settings: Any, unlike_tasks: int) -> dict[str, int]:
    """Of a task method that met so many unlike tasks, `whole` and by companion."""
    # A narrow twin shows which parts there are, without gigabytes of weights.
    job = JOBS[settings.job](replace(settings, width=1 / 64))
    method, network = job.method(), job.network
    pixels = np.zeros((2, *network.image_shape), np.uint8)
    for task in range(unlike_tasks):
        if task and isinstance(method, Limix):
            method.grow(method.active)
        else:
            method.begin(Examples(pixels, np.zeros(2, np.int32) if network.classes else None))
    sizes = _parts(JOBS[settings.job](settings).network)

    def count(components: Iterable[Component]) -> int:
        names = {id(part): name for each in components for name, part in each.parts.items()}
        return sum(sizes[name].parameters for name in names.values())

    companions = method.mixture.companions
    counted = companions.values() if settings.method in ("limix", "lgm") else ()
    counts = {name: count([each]) for name, each in companions.items()}
    return {**counts, "whole": count([*method.mixture.components, *counted])}


def operations(settings: Settings) -> float:
    """The floating-point operations of the training steps alone, on the complete sets."""
    return 2 * _multiplications(replace(settings, seed=0))


def estimated_seconds(settings: Settings) -> float:
    return operations(settings) / (_SHARE_OF_PEAK * _peak_rate())


@cache
def _multiplications(settings: Settings) -> float:
    job = JOBS[settings.job](settings)
    job.tasks = [_blank_task(name, settings) for name in settings.sources]
    job.stages = job.arrange()
    steps = sum(map(job.method().typical_steps, job.sizes))
    draws = getattr(settings, "draws", 1)
    parts = _parts(job.network).items()
    forward = sum(size.multiplications * (draws if name in DECODER else 1) for name, size in parts)
    return 3 * forward * settings.batch_size * steps  # A gradient costs two more passes.


def _parts(network: Network) -> dict[str, _Size]:
    if repr(network) not in _measured:
        component = Mixture(network).grow()
        _measured[repr(network)] = {
            name: _Size(sum(prod(w.shape) for w in part.trainable_weights), part.multiplications)
            for name, part in component.parts.items()
        }
    return _measured[repr(network)]


def _blank_task(name: str, settings: Settings) -> Task:
    source, transforms = parse_task(name)
    size, _ = settings.subsets.get(source) or FULL_SIZES[source]
    size = min(size, settings.train_images or size)
    rows, labels = chosen_rows(size, np.arange(size) % _CLASSES.get(source, 10), transforms, 0)
    images = Images(np.zeros((len(rows), 0, 0, 0), np.uint8), labels, size, size, "", None)
    return Task(name, source, "npz", images, images)


@cache
def _peak_rate() -> float:
    """This device's operations a second, in a large matrix product."""
    side = 2048
    matrix, seconds = ops.ones((side, side)), []
    for _ in range(5):
        started = time.perf_counter()
        float(ops.matmul(matrix, matrix)[0, 0])
        seconds.append(time.perf_counter() - started)
    return 2 * side**3 / min(seconds)
